"""Linking the blobs of a window of frames into tracks. `link` calls the steps in order."""

import numpy as np

from tensorbg_core.tracking.blobs import Blobs
from tensorbg_core.tracking.columns import SIDES, Columns
from tensorbg_core.tracking.linking.filling import fill
from tensorbg_core.tracking.linking.matching import HIDDEN_SECONDS, find_crowds, match
from tensorbg_core.tracking.linking.pieces import fuse_pieces
from tensorbg_core.tracking.linking.scenery import judge
from tensorbg_core.tracking.linking.swarms import gather_swarms
from tensorbg_core.tracking.linking.tracklets import Sightings, find_tracklets
from tensorbg_core.tracking.timing import SECOND, FrameTimes

FUSING_PASSES = 2  # Pieces that are put together make longer tracklets, which show further pieces.


def link(blobs: Blobs, clock: FrameTimes, shape: tuple[int, int]) -> Columns:
    """Find the tracks among one or more blobs, in order of time, of frames with this (height, width).

    Returns a row for each track and frame, in order of track and time. The columns are `track`, `index`, the four
    sides of the box, `area`, `seen`, `alone` (in its blob), `log_tensor`, `familiar`, and the track's `reason` for
    being scenery.
    """
    # A gap in the recording is made longer than any object may be hidden, so that nothing is linked across it.
    stretches = clock.stretches()
    steps = np.arange(len(stretches)) + stretches
    seconds = (clock.times - clock.times[0]) / SECOND + HIDDEN_SECONDS * stretches
    place = blobs["index"] - clock.first
    boxes, areas = blobs["box"].astype(np.float64), blobs["area"].astype(np.float64)
    sightings = Sightings(steps[place], seconds[place], boxes, areas, blobs["log_tensor"], blobs["familiar"])

    tracklets = find_tracklets(sightings)
    for _ in range(FUSING_PASSES):
        sightings = fuse_pieces(sightings, tracklets)
        tracklets = find_tracklets(sightings)
    is_crowd = find_crowds(sightings, tracklets)
    rows = fill(sightings, tracklets, is_crowd, match(sightings, tracklets, is_crowd, shape), shape)

    boxes = rows.pop("box")
    corners = np.floor(boxes[:, :2] + 0.5)
    boxes = np.hstack([corners, np.maximum(np.floor(boxes[:, 2:] + 0.5), corners + 1)]).astype(np.int32)
    rows |= dict(zip(SIDES, boxes.T, strict=True))
    rows["index"], rows["area"] = clock.first + np.searchsorted(steps, rows.pop("step")), np.ceil(rows["area"])
    rows["familiar"] = np.where(rows["seen"], sightings.familiar[rows["blob"]], np.nan)
    rows["log_tensor"] = np.where(rows["alone"][:, None], sightings.log_tensors[rows.pop("blob")], np.nan)
    return gather_swarms(rows | {"reason": judge(rows, clock, shape)}, clock)
