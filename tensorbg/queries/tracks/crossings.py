"""Find when tracks cross a line.

A track is on a side of the line where it begins, where it ends, wherever it is well clear of the line, and wherever
it is a little clear and stays for some time. Each change of side is one crossing, however often it wavers in between,
if it went through the segment and not round an end.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorbg.keywords import Anchor
from tensorbg.queries.tracks.paths import Paths, anchor_points, directions_of
from tensorbg_core.regions import Mask
from tensorbg_core.tracking.columns import Floats, Integers
from tensorbg_storage.footage.timing import SECOND

# Both are in units of an object's size, which is the geometric mean of its box's sides.
CLEARANCE = 0.75  # An object that turns back nearer to the line than this has only dithered, unless it stayed.
LEAST_STEP = 0.25  # The box of an object that stands on the line may shift by this much.
STAY = 3 * SECOND // 2  # on one side, and more than half its width from the line
END_TOLERANCE = 1.0  # pixels. People end a line at the last pixel, which is short of the frame's edge.


class Crossings(NamedTuple):
    """In order of track and time."""

    track: NDArray[np.int32]
    time: Integers
    direction: NDArray[np.object_]


def line_directions(ends: Floats) -> NDArray[np.object_]:
    """Name the two ways across a line: rightward and leftward if it is nearer upright, or else downward and upward."""
    axis = np.eye(2)[np.abs(_normal(ends)).argmax()]
    return directions_of(np.stack([axis, -axis]))


def find_crossings(paths: Paths, ends: Floats, anchor: Anchor, counted: Mask) -> Crossings:
    """Return the crossings of the line between `ends` (2, 2), at the pixels (y, x) that are `counted`."""
    points = anchor_points(paths.boxes, anchor)
    distances = (points - ends[0]) @ _normal(ends)
    sides = (distances >= 0).astype(np.int64)
    widths, heights = (paths.boxes[:, 2:] - paths.boxes[:, :2]).T
    sizes = np.sqrt(widths * heights)

    before = np.flatnonzero(sides != sides[paths.following])
    share = distances[before] / (distances[before] - distances[before + 1])
    places = points[before] + share[:, None] * (points[before + 1] - points[before])
    times = paths.time[before] + np.rint(share * (paths.time[before + 1] - paths.time[before])).astype(np.int64)
    is_sure = np.abs(distances) >= CLEARANCE * sizes
    # Each point has the number of the next time that it meets the line. Those in other tracks do not matter.
    meeting = np.searchsorted(before, np.arange(len(sides)))
    is_stay = np.concatenate([[False], (np.diff(times) >= STAY) & (np.diff(paths.track[before]) == 0), [False]])
    is_sure |= is_stay[meeting] & (np.abs(distances) > widths / 2)
    is_sure[np.concatenate(paths.bounds)] = True

    is_through = _is_on_segment(places, ends, counted)
    before, times = before[is_through], times[is_through]
    net = np.append(0, np.cumsum(sides[before + 1] - sides[before]))

    sure = np.flatnonzero(is_sure)
    start, stop = sure[:-1], sure[1:]
    changes = (sides[start] != sides[stop]) & (paths.track[start] == paths.track[stop])
    start, stop = start[changes], stop[changes]
    earliest, beyond = np.searchsorted(before, start), np.searchsorted(before, stop)
    counts = (net[beyond] - net[earliest]) * (sides[stop] - sides[start]) > 0
    counts &= np.abs(distances[stop] - distances[start]) >= LEAST_STEP * np.minimum(sizes[start], sizes[stop])
    start = start[counts]
    return Crossings(paths.track[start], times[beyond[counts] - 1], line_directions(ends)[sides[start]])


def _normal(ends: Floats) -> Floats:
    """Return the unit normal that points mostly rightward or downward."""
    x, y = ends[1] - ends[0]
    normal = np.array([y, -x]) / np.hypot(x, y)
    return normal * np.sign(normal[np.abs(normal).argmax()])


def _is_on_segment(places: Floats, ends: Floats, counted: Mask) -> Mask:
    length = np.linalg.norm(ends[1] - ends[0])
    along = (places - ends[0]) @ (ends[1] - ends[0]) / length
    x, y = places.astype(np.int64).clip(0, np.array(counted.shape[::-1]) - 1).T
    return (along >= -END_TOLERANCE) & (along <= length + END_TOLERANCE) & counted[y, x]
