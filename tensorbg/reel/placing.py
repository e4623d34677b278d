"""Choosing when each object of a synopsis appears, so that none hides another and the video is short.

An object's *tube* is the room that it takes in each of its frames, as boxes (frames, 4) of left, top, right and bottom.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from tensorbg_core.tracking.columns import Integers, centres


def clashing_delays(first: Integers, second: Integers) -> Integers:
    """Return each number of frames by which the tube `second` cannot start after `first` without touching it."""
    one, other = first[:, None], second[None]
    touches = (one[..., 0] < other[..., 2]) & (other[..., 0] < one[..., 2])
    touches &= (one[..., 1] < other[..., 3]) & (other[..., 1] < one[..., 3])
    in_first, in_second = np.nonzero(touches)
    return np.flatnonzero(np.bincount(in_first - in_second + len(second))) - len(second)


def place(tubes: Sequence[Integers]) -> list[int]:
    """Return the frame at which each tube starts. They are given in order of time.

    Each in turn takes the earliest start that is free. Objects that go opposite ways on one path must wait for each
    other, so they are also tried in order of direction, and that is used if it is clearly shorter.
    """

    @cache
    def clashes(first: int, second: int) -> Integers:
        return clashing_delays(tubes[first], tubes[second]) if first < second else -clashes(second, first)

    def starts_for(order: Sequence[int]) -> list[int]:
        starts: dict[int, int] = {}
        for number in order:
            taken = np.concatenate([[-1], *(start + clashes(other, number) for other, start in starts.items())])
            starts[number] = int(np.append(np.bincount(taken[taken >= 0]), 0).argmin())
        return [starts[number] for number in range(len(tubes))]

    by_time = starts_for(range(len(tubes)))
    by_direction = starts_for(sorted(range(len(tubes)), key=lambda number: (_way(tubes[number]), len(tubes[number]))))
    return by_direction if length_of(tubes, by_direction) < 0.9 * length_of(tubes, by_time) else by_time


def length_of(tubes: Sequence[Integers], starts: Sequence[int]) -> int:
    """Return the number of frames until the last tube ends."""
    return max(start + len(tube) for tube, start in zip(tubes, starts, strict=True))


def _way(tube: Integers) -> int:
    """Number the four directions of the picture, and return the one in which a tube mostly goes."""
    across, down = np.diff(centres(tube[[0, -1]].astype(np.float64)), axis=0)[0]
    return int(across < 0) if abs(across) >= abs(down) else 2 + int(down < 0)
