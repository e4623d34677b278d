"""Comparing a short clip with the clips around it. `comparison.py` is where to begin."""
