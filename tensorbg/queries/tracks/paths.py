"""The paths of tracks: points in time between which a box moves steadily. Times are in nanoseconds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tensorbg.keywords import Anchor
from tensorbg_core.tracking.columns import Flags, Floats, Integers, centres, group_bounds, ranges

DIRECTIONS = np.array(
    ["rightward", "down-right", "downward", "down-left", "leftward", "up-left", "upward", "up-right"], object
)


@dataclass(frozen=True)
class Paths:
    """A row for each point, in order of track and time."""

    track: NDArray[np.int32]
    time: Integers
    boxes: NDArray[np.float32]  # (points, 4): left, top, right and bottom
    area: NDArray[np.int32]
    seen: Flags

    def of(self, tracks: Integers) -> "Paths":
        """Return the paths of some tracks, whose numbers rise."""
        numbers = tracks.astype(self.track.dtype)
        _, rows = ranges(np.searchsorted(self.track, numbers), np.searchsorted(self.track, numbers, "right"))
        return Paths(self.track[rows], self.time[rows], self.boxes.take(rows, 0), self.area[rows], self.seen[rows])

    @cached_property
    def bounds(self) -> tuple[Integers, Integers]:
        """The first and the last point of each track."""
        return group_bounds(self.track)

    @cached_property
    def following(self) -> Integers:
        """The next point of each point's track. For a track's last point, that point itself."""
        following = np.arange(1, len(self.track) + 1)
        following[self.bounds[1]] -= 1
        return following

    def point_before(self, owners: Integers, times: Integers) -> Integers:
        """Return the last point at or before each time, in the track that has that place among these paths."""
        steps = np.maximum(self.time[self.following] - self.time, 1)
        elapsed = np.cumsum(steps) - steps  # as if the tracks came one after another
        firsts = self.bounds[0][owners]
        return np.searchsorted(elapsed, elapsed[firsts] + times - self.time[firsts], "right") - 1

    def interpolate(self, values: NDArray[np.number], points: Integers, times: Integers) -> Floats:
        """Interpolate `values`, which has a row for each point, at times between `points` and the points after them."""
        following, start = self.following[points], self.time[points]
        share = (times - start) / np.maximum(self.time[following] - start, 1)
        before, after = values.take(points, 0), values.take(following, 0)
        return before + (share[:, None] if values.ndim > 1 else share) * (after - before)


def anchor_points(boxes: NDArray[np.floating], anchor: Anchor) -> Floats:
    """Return the x and y (n, 2) that stand for the place of each box: its centre, or the middle of its lowest row."""
    points = centres(boxes.astype(np.float64))
    if anchor == "foot":
        points[:, 1] = boxes[:, 3] - 0.5
    return points


def directions_of(steps: Floats) -> NDArray[np.object_]:
    """Name the nearest of the picture's eight directions for each step (n, 2) in x and y."""
    turns = np.arctan2(steps[:, 1], steps[:, 0]) / (2 * np.pi)
    return DIRECTIONS[np.rint(turns * len(DIRECTIONS)).astype(np.int64) % len(DIRECTIONS)]
