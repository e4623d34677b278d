"""Scoring masks against ground truth, and events against a list that someone typed."""
