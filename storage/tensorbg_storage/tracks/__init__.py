"""Tracks as a part of a store. `docs/tracking.md` describes their form, and `reading.py` is where to begin."""
