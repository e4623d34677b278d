"""Find the frames in which tracks are in a region, without visiting each frame of each track.

An object's pixels are taken to be spread evenly over its box. Between two points of a path, the box stays within the
box around both. If that lies wholly inside or outside the region, all those frames are settled at once. Otherwise the
frames are divided and tried again.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorbg.keywords import Anchor
from tensorbg.queries.questions.area import EMPTY, bounding_box
from tensorbg.queries.reader import StoreReader
from tensorbg.queries.tracks.paths import Paths, anchor_points
from tensorbg_core.image.tiles import Box
from tensorbg_core.regions import Mask
from tensorbg_core.tracking.columns import Flags, Floats, Integers, ranges

BRANCHES = 8  # the parts into which unsettled frames are divided
CHECKED_FRAMES = 3  # of a track that may only have passed by: those in which most of its box is in the region


class Stays(NamedTuple):
    """Runs of frames in which a track is in a region, in no order. A track has several, which may adjoin."""

    point: Integers  # the point of the path that the run follows
    first: Integers  # index of the first frame
    last: Integers
    share: Floats  # of the box that is in the region

    def take(self, rows: Flags | Integers) -> "Stays":
        return Stays(self.point[rows], self.first[rows], self.last[rows], self.share[rows])


def all_stays(paths: Paths, times: Integers, points: Integers | None = None) -> Stays:
    """Return the frames from each point, or from each of `points`, to the next. The frames have these `times`."""
    points = np.arange(len(paths.time)) if points is None else points
    starts, ends = paths.time[points], paths.time[paths.following[points]]
    first, last = np.searchsorted(times, starts), np.searchsorted(times, np.maximum(ends, starts + 1)) - 1
    return Stays(points, first, last, np.ones(len(first))).take(first <= last)


def box_stays(paths: Paths, times: Integers, region: Mask) -> Stays:
    """Return when the boxes overlap a region (y, x), in the frames that have these `times`."""
    if region.all():
        return all_stays(paths, times)
    unsettled = all_stays(paths, times, np.flatnonzero(_may_touch(paths, bounding_box(region) or EMPTY)))
    sums = np.pad(region.cumsum(1, np.int32).cumsum(0, np.int32), ((1, 0), (1, 0)))
    settled = [unsettled.take(np.arange(0))]
    while len(unsettled.point):
        unsettled = unsettled._replace(share=_shares_of_hulls(paths, times, unsettled, sums))
        unsettled = unsettled.take(unsettled.share > 0)
        is_settled = (unsettled.share == 1) | (unsettled.first == unsettled.last)
        settled.append(unsettled.take(is_settled))
        unsettled = _divided(unsettled.take(~is_settled))
    return Stays._make(map(np.concatenate, zip(*settled, strict=True)))


def anchor_stays(paths: Paths, times: Integers, region: Mask, anchor: Anchor) -> Stays:
    """Return when the anchors of the boxes are in a region."""
    points = anchor_points(paths.boxes, anchor)
    return box_stays(replace(paths, boxes=np.hstack([points - 0.5, points + 0.5], dtype=np.float32)), times, region)


def region_stays(paths: Paths, reader: StoreReader, region: Mask, least: float) -> Stays:
    """Return when the boxes overlap a region, for the tracks that really enter it.

    The corners of a box are mostly empty. So a track needs half of its box, or `least` pixels, in the region at some
    time; and unless the middle of its box gets there too, the masks must show some of it there.
    """
    stays = box_stays(paths, reader.times, region)
    if region.all():
        return stays
    well_in = stays.take((stays.share >= 0.5) | (stays.share * paths.area[stays.point] >= least))
    tracks = paths.track[well_in.point]
    boxes = whole_pixels(paths.interpolate(paths.boxes, well_in.point, reader.times[well_in.first]))
    boxes = boxes.clip(0, 2 * [region.shape[1], region.shape[0]])
    x, y = ((boxes[:, :2] + boxes[:, 2:] - 1) // 2).clip(0).T
    entered = set(np.unique(tracks[region[y, x]]).tolist())

    doubtful = np.flatnonzero(~np.isin(tracks, list(entered)) & paths.seen[well_in.point])
    doubtful = doubtful[np.lexsort((-well_in.share[doubtful], tracks[doubtful]))]
    for rows in np.split(doubtful, np.flatnonzero(np.diff(tracks[doubtful])) + 1):
        for row in rows[:CHECKED_FRAMES]:
            left, top, right, bottom = boxes[row].tolist()
            box, index = Box(top, left, bottom, right), int(well_in.first[row])
            if (reader.masks(range(index, index + 1), box) & region[box.slices]).any():
                entered.add(int(tracks[row]))
                break
    return stays.take(np.isin(paths.track[stays.point], list(entered)))


def whole_pixels(boxes: Floats) -> NDArray[np.int32]:
    """Round boxes so that none loses its width or height."""
    return np.floor(boxes + 0.5).astype(np.int32)


def _may_touch(paths: Paths, box: Box) -> Flags:
    """Rule out, cheaply, the points that lie beyond the same side of `box` as the next point."""
    left, top, right, bottom = paths.boxes.T
    sides = right <= box.left, bottom <= box.top, left >= box.right, top >= box.bottom
    return ~np.any([is_beyond & is_beyond[paths.following] for is_beyond in sides], axis=0)


def _shares_of_hulls(paths: Paths, times: Integers, stays: Stays, sums: NDArray[np.int32]) -> Floats:
    """Return the share in the region of the box around each run's boxes. `sums` is the region's summed-area table."""
    one = other = whole_pixels(paths.interpolate(paths.boxes, stays.point, times[stays.first]))
    if (stays.first < stays.last).any():
        other = whole_pixels(paths.interpolate(paths.boxes, stays.point, times[stays.last]))
    size = np.array(sums.shape[::-1]) - 1
    left, top = np.minimum(one[:, :2], other[:, :2]).clip(0, size).T
    right, bottom = np.maximum(one[:, 2:], other[:, 2:]).clip(0, size).T
    inside = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    return inside / np.maximum((right - left) * (bottom - top), 1)


def _divided(stays: Stays) -> Stays:
    lengths = stays.last - stays.first + 1
    counts = np.minimum(lengths, BRANCHES)
    owners, part = ranges(np.zeros_like(counts), counts)
    parts, lengths, counts = stays.take(owners), lengths[owners], counts[owners]
    first, stop = (parts.first + number * lengths // counts for number in (part, part + 1))
    return parts._replace(first=first, last=stop - 1)
