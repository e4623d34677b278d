"""Choose the frames that show a track best, and ask a detector what is in the track's box."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from tensorbg.labelling.detectors import Detection, Detector
from tensorbg.queries.tracks.labels import overlaps
from tensorbg.queries.tracks.paths import Paths
from tensorbg_core.footage import Bytes
from tensorbg_core.tracking.columns import Integers, extents

MOST_VIEWS = 3
CONTEXT = 3  # A crop is this many times as wide as the box's longer side, since detectors learn from whole scenes.
LEAST_CROP = 64  # pixels
CUT_OFF = 0.1  # what a view is worth if the edge of the frame cuts it

# A track's box may hold a shadow, several people or half a lorry, so a detection need only fit it roughly.
GOOD_OVERLAP = 0.3
LEAST_OVERLAP = 0.1  # if one of the two boxes lies mostly within the other
MOSTLY = 0.7


class View(NamedTuple):
    """A track's box in one frame."""

    time: int
    box: tuple[int, int, int, int]


def in_every_frame(path: Paths, frame_times: Integers) -> Paths:
    """Give one track's path a point at each of these rising times that it spans. A steady mover has only two."""
    times = np.union1d(path.time, frame_times[slice(*np.searchsorted(frame_times, path.time[[0, -1]]))])
    points = np.searchsorted(path.time, times, "right") - 1
    boxes, areas = (path.interpolate(values, points, times) for values in (path.boxes, path.area))
    return Paths(path.track[points], times, boxes.astype(np.float32), areas.astype(np.int32), path.seen[points])


def best_views(path: Paths, best_time: int, shape: tuple[int, int]) -> list[View]:
    """Return the best frame of one track's path, and then its largest whole view in each other third of its time."""
    is_cut = (path.boxes[:, :2] <= 0).any(1) | (path.boxes[:, 2:] >= shape[::-1]).any(1)
    quality = np.where(path.time == best_time, np.inf, path.area * path.seen * np.where(is_cut, CUT_OFF, 1))
    elapsed = path.time - path.time[0]
    thirds = elapsed * MOST_VIEWS // (elapsed[-1] + 1)
    ranked = np.argsort(-quality, kind="stable")
    points = ranked[np.sort(np.unique(thirds[ranked], return_index=True)[1])]
    return [View(int(path.time[n]), tuple(path.boxes[n].astype(int).tolist())) for n in points if quality[n] > 0]


def detect_in(view: View, picture: Bytes, detector: Detector) -> Detection | None:
    """Show the detector the surroundings of the view's box in a picture (y, x, 3), and return what best fits it."""
    box, size = np.array(view.box, float), np.array(picture.shape[1::-1])
    sides = np.minimum(max(round(CONTEXT * extents(box).max()), LEAST_CROP), size)
    left, top = np.rint((box[:2] + box[2:] - sides) / 2).clip(0, size - sides).astype(int)
    crop = Image.fromarray(picture[top : top + sides[1], left : left + sides[0]])
    fits = [(_fit(found, box - [left, top, left, top]), found) for found in detector(crop)]
    fitting = [(found.score * fit**0.5, found) for fit, found in fits if fit]
    return max(fitting, key=lambda pair: pair[0])[1] if fitting else None


def _fit(found: Detection, box: np.ndarray) -> float:
    """Return the intersection over union of a detection and a track's box, or 0 if it is of something else."""
    if found.box is None:
        return 1
    overlap, areas = float(overlaps(np.array(found.box), box)), extents(np.array([found.box, box])).prod(1)
    shared = overlap * areas.sum() / (1 + overlap)
    return overlap if overlap >= (LEAST_OVERLAP if shared >= MOSTLY * areas.min() else GOOD_OVERLAP) else 0
