"""Lasting changes of the scene. `tensorbg_core.changes` has the mathematics.

- `series` reads a camera's snapshots, or what stands in for them in older stores.
- `looks` reads the snapshots around a candidate, to time it and to see whether it stays.
- `finding` decides which candidates are real changes.
- `table` lists the changes.
"""
