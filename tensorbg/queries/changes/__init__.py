"""Lasting changes of the scene. `tensorbg_core.changes` has the mathematics.

- `series` reads a camera's snapshots, or what stands in for them in older stores.
- `finding` times each candidate, and decides whether it is more than a change of light.
- `table` lists the changes.
"""
