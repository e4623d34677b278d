"""Answering questions from stores, without the footage."""
