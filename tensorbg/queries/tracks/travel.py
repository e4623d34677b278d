"""How far and how fast tracks go, in the picture and on the ground."""

from typing import NamedTuple

import numpy as np

from tensorbg.keywords import Anchor
from tensorbg.queries.tracks.paths import Paths, anchor_points
from tensorbg_core.ground import GroundPlane
from tensorbg_core.tracking.columns import Flags, Floats, Integers, centres, ranges
from tensorbg_storage.footage.timing import SECOND

STEP = SECOND  # Over shorter steps, the wobble of a box would add to the distance.
LEAST_STEPS = 8  # A short track still needs some steps that are clear of the frame's edges.
EDGE = 0.1  # of a track's largest box, or one pixel if more. Paths are exact only to this, so a nearer box may be cut.
# A place is too far off to measure if a pixel there is more than so many metres, and so many times its track's least.
COARSE_PIXEL, COARSE_RATIO = 0.5, 4


class Travel(NamedTuple):
    """A value for each track, which is NaN if it has no step that can be measured."""

    distance: Floats  # in pixels or metres
    speed: Floats  # the same, each second


def measure_travel(paths: Paths, shape: tuple[int, int], anchor: Anchor, plane: GroundPlane | None = None) -> Travel:
    """Measure the paths in frames of `shape`: their centres in pixels, or their anchors on a `plane` in metres.

    A box that the frame's edge cuts moves at half its object's speed, and near the horizon a pixel is many metres. So
    the speed is taken from the other steps, if there are any. The distance is that of all steps.
    """
    starts, ends = (paths.time[points] for points in paths.bounds)
    counts = np.maximum((ends - starts) // STEP, LEAST_STEPS)
    owners, step = ranges(np.zeros_like(counts), counts + 1)
    times = starts[owners] + ((ends - starts)[owners] * (step / counts[owners])).astype(np.int64)
    boxes = paths.interpolate(paths.boxes, paths.point_before(owners, times), times)
    places = plane.metres(_ground_points(boxes, anchor)) if plane else centres(boxes)
    lengths, seconds = np.linalg.norm(np.diff(places, axis=0), axis=1), np.diff(times) / SECOND
    is_step = (owners[1:] == owners[:-1]) & np.isfinite(lengths)
    firsts = np.flatnonzero(step == 0)
    is_clear = _is_whole(boxes, np.maximum.reduceat(boxes[:, 2:] - boxes[:, :2], firsts)[owners], shape)
    if plane:
        pixel = np.linalg.norm(plane.metres(_ground_points(boxes, anchor) + np.array([0, 1])) - places, axis=1)
        finest = np.fmin.reduceat(pixel, firsts)
        is_clear &= pixel <= np.maximum(COARSE_PIXEL, COARSE_RATIO * finest[owners])

    def speeds(used: Flags) -> Floats:
        distance, time = (_sums(owners[1:][used], values[used], len(counts)) for values in (lengths, seconds))
        return distance / np.where(time > 0, time, np.nan)

    speed = speeds(is_step & is_clear[1:] & is_clear[:-1])
    speed = np.where(np.isnan(speed), speeds(is_step), speed)
    return Travel(speeds(is_step) * (ends - starts) / SECOND, speed)


def _ground_points(boxes: Floats, anchor: Anchor) -> Floats:
    """An object touches the ground at the lower edge of its lowest row."""
    return anchor_points(boxes, anchor) + np.array([0, 0.5 if anchor == "foot" else 0])


def _is_whole(boxes: Floats, sizes: Floats, shape: tuple[int, int]) -> Flags:
    """The margin goes by the object's size, since the last sliver of it often ends a pixel short of the edge."""
    margins = np.maximum(EDGE * sizes, 1)
    return ((boxes[:, :2] >= margins) & (boxes[:, 2:] <= shape[::-1] - margins)).all(axis=1)


def _sums(owners: Integers, values: Floats, count: int) -> Floats:
    return np.bincount(owners, values, count).astype(np.float64)
