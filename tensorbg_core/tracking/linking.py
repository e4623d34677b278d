"""Linking the blobs of a stretch of frames into tracks."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from tensorbg_core.tracking.blobs import Blobs
from tensorbg_core.tracking.columns import SIDES, Columns, boxes_of, centres, extents, group_bounds, take
from tensorbg_core.tracking.timing import FrameTimes


def link(blobs: Blobs, clock: FrameTimes, shape: tuple[int, int]) -> Columns:
    """Return a row for each track and frame, in order of track and time."""
    rows = {name: blobs[name] for name in ("index", *SIDES, "area", "log_tensor")}
    boxes, track, stretch = boxes_of(rows), np.arange(len(blobs)), clock.stretches()[rows["index"] - clock.first]
    before = np.arange(0)
    for first, last in zip(*group_bounds(rows["index"]), strict=True):
        now = np.arange(first, last + 1)
        if (
            len(before)
            and rows["index"][first] == rows["index"][first - 1] + 1
            and stretch[first] == stretch[first - 1]
        ):
            apart = np.linalg.norm(centres(boxes[before])[:, None] - centres(boxes[now]), axis=2)
            cost = np.minimum(apart / extents(boxes[now]).max(1), 1.5)
            for old, new in zip(*linear_sum_assignment(cost), strict=True):
                if cost[old, new] < 1.5:
                    track[now[new]] = track[before[old]]
        before = now
    lasted = np.bincount(track, clock.periods[rows["index"] - clock.first])[track]
    flags = np.ones(len(track), bool)
    rows |= {"track": track, "seen": flags, "alone": flags, "reason": (lasted < 2e8).astype(np.int8)}
    return take(rows, np.argsort(track, kind="stable"))
