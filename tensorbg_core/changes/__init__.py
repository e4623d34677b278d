"""Finding lasting changes in a series of snapshots. `docs/changes.md` describes the method.

- `light` turns a snapshot into a picture in which a change of light is simple, and fits that change.
- `scene` remembers how each point looked, and finds the places that have come to look otherwise.
- `view` tells whether two pictures are of the same view.
- `watcher` joins these, and is where to begin.
"""
