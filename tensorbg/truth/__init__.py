"""Checking events against a list of times that someone typed."""
