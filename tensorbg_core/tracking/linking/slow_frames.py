"""Pairing the blobs of slow frames, between which an object may move by several times its size.

Overlap then says little, since the next car may stand where this one stood. But three views of one object lie on a
line, with steps and sizes that grow together as it comes nearer, and others take the same steps at the same place.
"""

import numpy as np

from tensorbg_core.tracking.assignment import assign
from tensorbg_core.tracking.columns import Floats, Integers, centres, ranges

# A blob's size is the root of its area.
SLOW_SECONDS = 0.3, 2.5  # between frames. In faster ones objects overlap, and in slower ones no course is straight.
MOST_BLOBS, MOST_CANDIDATES = 24, 6  # the largest blobs of a frame, and the likeliest successors of each
FASTEST = 12  # sizes a second
FAR = 1  # sizes. A shorter step is left to the overlaps, which also show merges and splits.
RESIZING = 0.25  # the usual change in the logarithm of an object's size
STRAYING, TURNING = 0.3, 0.1  # An object is usually off its course by these shares of its size and of its step.
SAME_PLACE, SAME_STEP = 3, 0.4  # Moves are alike within this many usual sizes, and this share of their length.
LIKE_MOVES, USUAL, RAREST = 3, 1, 2.4  # A move's rarity is the distance to the last of its nearest, up to a limit.
PASSES = 2  # in which the chosen moves show which are usual
DISTANCE_COST, RARITY_COST = 0.15, 2  # for each size that a blob moves, and for each unit of rarity above `USUAL`
UNCONFIRMED = 2.0  # the cost of a pair's past, or of its future, if no third blob is in line with it
WORST = 4.0  # the cost of leaving a blob without a successor


def likely_successors(steps: Integers, seconds: Floats, boxes: Floats, areas: Floats) -> Integers:
    """Return for each blob, in order of time, the one in the next frame to which it has leapt, or else -1."""
    points, sizes, successors = centres(boxes), np.sqrt(areas), np.full(len(steps), -1)
    earlier, later, costs = _candidates(steps, seconds, points, sizes)
    first, second = ranges(np.searchsorted(earlier, later), np.searchsorted(earlier, later, "right"))
    bends = _bends(np.stack([earlier[first], later[first], later[second]]), seconds, points, sizes)
    for pairs in first, second:
        best = np.full(len(earlier), UNCONFIRMED)
        np.minimum.at(best, pairs, bends)
        costs += best
    if not len(chosen := assign(earlier, later, costs, WORST)):
        return successors
    from scipy.spatial import KDTree  # It is slow to import, and footage at a usual rate never gets here.

    moves = (points[later] - points[earlier]) / np.sqrt(sizes[earlier] * sizes[later])[:, None]
    places = (points[earlier] + points[later]) / 2 / np.median(sizes[earlier[chosen]])
    habits = np.hstack([places / SAME_PLACE, np.arcsinh(moves) / SAME_STEP])
    for _ in range(PASSES):
        distances, _ = KDTree(habits[chosen]).query(habits, [LIKE_MOVES], distance_upper_bound=RAREST)
        chosen = assign(earlier, later, costs + RARITY_COST * (distances[:, 0].clip(max=RAREST) - USUAL), WORST)
    leaps = chosen[np.linalg.norm(moves[chosen], axis=1) >= FAR]
    successors[earlier[leaps]] = later[leaps]
    return successors


def _candidates(steps: Integers, seconds: Floats, points: Floats, sizes: Floats) -> tuple[Integers, Integers, Floats]:
    """List the pairs that may be one object, in order of the earlier blob, with costs for distance and size."""
    waits = seconds[np.searchsorted(steps, steps + 1).clip(max=len(steps) - 1)] - seconds
    large = _least(steps, -sizes, MOST_BLOBS)
    leading = large[(waits[large] >= SLOW_SECONDS[0]) & (waits[large] <= SLOW_SECONDS[1])]
    owner, place = ranges(*(np.searchsorted(steps[large], steps[leading] + 1, side) for side in ("left", "right")))
    earlier, later = leading[owner], large[place]
    lengths = np.linalg.norm(points[later] - points[earlier], axis=1) / np.sqrt(sizes[earlier] * sizes[later])
    costs = DISTANCE_COST * lengths + np.abs(np.log(sizes[later] / sizes[earlier]))
    near = np.flatnonzero(lengths <= FASTEST * waits[earlier])
    kept = near[_least(earlier[near], costs[near], MOST_CANDIDATES)]
    return earlier[kept], later[kept], costs[kept]


def _least(groups: Integers, values: Floats, count: int) -> Integers:
    """Return the rising places of the `count` least values of each group. The `groups` are sorted."""
    ranks = np.arange(len(groups)) - np.searchsorted(groups, groups)
    return np.sort(np.lexsort((values, groups))[ranks < count])


def _bends(triples: Integers, seconds: Floats, points: Floats, sizes: Floats) -> Floats:
    """How far the middle of three blobs (3, n) is from a steady course between the others, in units of what is usual.

    At a steady speed on the ground, 1 / size and place / size both change linearly with time.
    """
    before, now, after = triples
    share = (seconds[now] - seconds[before]) / (seconds[after] - seconds[before])
    weights = np.stack([(1 - share) / sizes[before], share / sizes[after]])
    size = 1 / weights.sum(0)
    place = (weights[..., None] * points[[before, after]]).sum(0) * size[:, None]
    usual = STRAYING * size + TURNING * np.linalg.norm(points[after] - points[before], axis=1) / 2
    return (np.linalg.norm(points[now] - place, axis=1) / usual + np.abs(np.log(sizes[now] / size)) / RESIZING) / 2
