"""Questions about tracks. They read only the stored paths, and no mask.

- `loading` reads a camera's tracks, and `paths` interpolates their boxes.
- `labels` gives each stored label to its track.
- `presence` finds when a box is in a region, which gives events and `selection` its tracks.
- `table` lists tracks, with the speeds from `travel`. `counts` sums up `crossings` and movements between regions.
"""
