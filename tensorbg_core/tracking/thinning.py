"""Thinning a track's boxes to the few from which the others can be interpolated."""

import numpy as np

from tensorbg_core.simd.compiler import kernel
from tensorbg_core.tracking.columns import SIDES, Columns, Flags, Floats, boxes_of, extents

BOX_TOLERANCE = 0.1  # of the box's width or height, or a pixel if that is more
FRAME_TOLERANCE = 0.006  # of the frame's longer side. Outlines jitter by this much, so small boxes are allowed it,
SMALL_BOX_TOLERANCE = 0.3  # up to this share of their own size.
AREA_TOLERANCE = 0.4
SCENERY_TOLERANCE = 5  # times as much; its outline changes with every frame, and nobody follows it


def thinned(rows: Columns, kept: Flags, shape: tuple[int, int]) -> Flags:
    """Choose the points of each path, given boxes in order of track and time, and those that must be `kept`."""
    kept = kept.copy()
    changes = (rows["track"][1:] != rows["track"][:-1]) | (rows["seen"][1:] != rows["seen"][:-1])
    kept[1:] |= changes
    kept[:-1] |= changes
    kept[:1] = kept[-1:] = True
    values = np.stack([rows[name] for name in (*SIDES, "area")], axis=1).astype(np.float64)
    sides = extents(boxes_of(rows))
    sides = np.clip(FRAME_TOLERANCE * max(shape), BOX_TOLERANCE * sides, SMALL_BOX_TOLERANCE * sides)
    tolerances = np.column_stack([sides, sides, AREA_TOLERANCE * rows["area"]])
    tolerances[rows["reason"] > 0] *= SCENERY_TOLERANCE
    times = (rows["time"] - rows["time"][:1]).astype(np.float64)
    _thin(times, values, np.maximum(tolerances, 1), np.empty((2, values.shape[1])), kept)
    return kept


@kernel
def _thin(times: Floats, values: Floats, tolerances: Floats, slopes: Floats, kept: Flags) -> None:
    """Extend a line from the last kept point for as long as its slope stays in the range that fits all it passes."""
    anchor, least, most = 0, slopes[0], slopes[1]
    for row in range(1, len(times)):
        for k in range(values.shape[1]):
            slope = (values[row, k] - values[anchor, k]) / (times[row] - times[anchor])
            if not least[k] <= slope <= most[k]:
                kept[row - 1] = True
        if kept[row - 1]:
            anchor = row - 1
        for k in range(values.shape[1]):
            if anchor == row - 1:
                least[k], most[k] = -np.inf, np.inf
            rise, run = values[row, k] - values[anchor, k], times[row] - times[anchor]
            least[k] = max(least[k], (rise - tolerances[row, k]) / run)
            most[k] = min(most[k], (rise + tolerances[row, k]) / run)
