"""Indexing, decoding and writing single video files."""
