"""A verdict for each clip or photograph. `table.py` is where to begin."""
