"""Deciding which tracklet continues which, for a whole window at once.

A tracklet into which others merge, or which splits, is a crowd. The others are singles. A single may continue as
one that comes out of the crowds that it went into, or as one that appears soon afterwards where it was heading.
"""

from typing import NamedTuple

import numpy as np

from tensorbg_core.tracking.assignment import assign
from tensorbg_core.tracking.columns import Flags, Floats, Integers, centres, extents, ranges
from tensorbg_core.tracking.linking.tracklets import Sightings, Tracklets

END_SECONDS = 0.8  # at each end of a tracklet, over which its size and velocity are measured
HIDDEN_SECONDS = 3.0  # the longest that an object may be out of sight
MOST_CROWDS = 12  # that an object is followed through, one after another
MOST_ROUTES = 100  # for each tracklet, on average; the search stops there in a scene that is all one tangle
WORST = 2.5  # the cost of leaving a tracklet with no successor
DRIFT = 0.4  # sizes a second by which an object strays from a straight course
TENSOR_DISTANCE = 1.0  # Two views of one object are mostly nearer than this, and those of two objects farther.
TENSOR_WEIGHT = 1.5
GLIMPSE_SECONDS = 0.35  # A tracklet between two junctions that is shorter than this says too little to be matched.
THROUGH_CROWDS = 0.4  # scales the cost of a route through crowds, since the object has to come out somewhere
EDGE = 0.01  # of the frame's width or height. A box that is nearer than this to the frame's edge touches it.
LEAVING = 1.0  # sizes a second, at which an object that crosses the frame's edge is not just lingering there


class Ends(NamedTuple):
    """The state of each tracklet at its first or its last blob."""

    seconds: Floats
    centres: Floats
    extents: Floats
    velocities: Floats  # pixels a second


class Links(NamedTuple):
    """The chosen successors, and the crowds between them."""

    earlier: Integers
    later: Integers
    riders: Integers  # Each of these tracklets goes on inside the matching one of `crowds`.
    crowds: Integers


def find_crowds(blobs: Sightings, tracklets: Tracklets) -> Flags:
    """Tell which tracklets hold more than one object, or are mere glimpses on the way between such."""
    merged, split = (np.bincount(side, minlength=len(tracklets)) for side in (tracklets.children, tracklets.parents))
    first, last = blobs.seconds[tracklets.order[[tracklets.firsts, tracklets.lasts]]]
    return (merged > 1) | (split > 1) | ((merged > 0) & (split > 0) & (last - first < GLIMPSE_SECONDS))


def match(blobs: Sightings, tracklets: Tracklets, is_crowd: Flags, shape: tuple[int, int]) -> Links:
    """Choose the successors of the singles so that the sum of the costs is least."""
    heads, tails = find_ends(blobs, tracklets, at_first=True), find_ends(blobs, tracklets, at_first=False)
    source, node, previous = _routes(tracklets, is_crowd)
    exits = np.flatnonzero(~is_crowd[node])
    hidden = np.stack(_reappearances(blobs, tracklets, heads, tails, is_crowd))
    hidden = hidden[:, ~_are_oncoming(blobs, tracklets, heads, tails, hidden, shape)]
    earlier, later = np.append(source[exits], hidden[0]), np.append(node[exits], hidden[1])
    costs = _costs(heads, tails, earlier, later) + _unlikeness(blobs, tracklets, earlier, later)
    costs[: len(exits)] *= THROUGH_CROWDS
    chosen = assign(earlier, later, costs, WORST)

    steps = [previous[exits[chosen[chosen < len(exits)]]]]
    while len(steps[-1]):
        steps[-1] = steps[-1][steps[-1] >= 0]
        steps.append(previous[steps[-1]])
    ridden = np.concatenate(steps)
    return Links(earlier[chosen], later[chosen], source[ridden], node[ridden])


def find_ends(blobs: Sightings, tracklets: Tracklets, at_first: bool) -> Ends:
    """Measure each tracklet at its first blob, or at its last."""
    seconds, boxes = blobs.seconds[tracklets.order], blobs.boxes[tracklets.order]
    periods = (seconds[tracklets.lasts] - seconds[tracklets.firsts]) / np.maximum(tracklets.lengths - 1, 1)
    reach = np.minimum(np.ceil(END_SECONDS / np.maximum(periods, 1e-6)).astype(np.int64), tracklets.lengths - 1)
    start = tracklets.firsts if at_first else tracklets.lasts - reach
    stop = start + reach
    sums = np.vstack([np.zeros(2), np.cumsum(extents(boxes), axis=0)])
    velocities = (centres(boxes[stop]) - centres(boxes[start])) / np.maximum(reach * periods, 1e-6)[:, None]
    end = start if at_first else stop
    return Ends(seconds[end], centres(boxes[end]), (sums[stop + 1] - sums[start]) / (reach + 1)[:, None], velocities)


def _routes(tracklets: Tracklets, is_crowd: Flags) -> tuple[Integers, Integers, Integers]:
    """Search onward from every single, through crowds only.

    Returns a row for each tracklet that is reached: the single, that tracklet, and the row before it or -1.
    """
    by_parent = np.argsort(tracklets.parents, kind="stable")
    parents, children = tracklets.parents[by_parent], tracklets.children[by_parent]
    source = node = np.flatnonzero(~is_crowd)
    rows, levels, total = np.full(len(node), -1), [], 0
    for _ in range(MOST_CROWDS + 1):
        owner, edge = ranges(np.searchsorted(parents, node), np.searchsorted(parents, node, "right"))
        _, once = np.unique(source[owner] * len(tracklets) + children[edge], return_index=True)
        source, node = source[owner[once]], children[edge[once]]
        levels.append((source, node, rows[owner[once]]))
        goes_on = np.flatnonzero(is_crowd[node])
        source, node, rows, total = source[goes_on], node[goes_on], total + goes_on, total + len(node)
        if total > MOST_ROUTES * len(tracklets):
            break
    source, node, previous = map(np.concatenate, zip(*levels, strict=True))
    return source, node, previous


def _reappearances(
    blobs: Sightings, tracklets: Tracklets, heads: Ends, tails: Ends, is_crowd: Flags
) -> tuple[Integers, Integers]:
    """List the pairs of singles of which one begins soon after the other ends, and not far from it.

    Neither may be hidden for much longer than it was seen, or the specks of rain would make tracks.
    """
    singles = np.flatnonzero(~is_crowd & (tracklets.lengths > 1))
    patience = np.minimum(2 * (tails.seconds - heads.seconds), HIDDEN_SECONDS)
    starts = heads.seconds[singles]
    first, stop = (np.searchsorted(starts, tails.seconds[singles] + wait, "right") for wait in (0, patience[singles]))
    owner, place = ranges(first, np.minimum(stop, first + MOST_ROUTES))
    earlier, later = singles[owner], singles[place]
    elapsed = heads.seconds[later] - tails.seconds[earlier]
    fits = (elapsed <= patience[later]) & (_misses(heads, tails, earlier, later) < WORST)
    return earlier[fits], later[fits]


def _are_oncoming(
    blobs: Sightings, tracklets: Tracklets, heads: Ends, tails: Ends, pairs: Integers, shape: tuple[int, int]
) -> Flags:
    """Tell of (2, pairs) tracklets whether the earlier leaves the frame, and the later comes in against it.

    On a road these are two vehicles, although their velocities cancel, so that one begins just where both lead.
    """
    (earlier, later), size = pairs, np.array(shape[::-1])
    last, out, back = (
        blobs.boxes[tracklets.order[tracklets.lasts[earlier]]],
        tails.velocities[earlier],
        heads.velocities[later],
    )
    is_at_edge = np.where(out < 0, last[:, :2], size - last[:, 2:]) <= EDGE * size
    is_quick = np.abs(out) > LEAVING * _sizes(heads, tails, earlier, later)[:, None]
    return (is_at_edge & is_quick & (out * back < 0)).any(axis=1)


def _misses(heads: Ends, tails: Ends, earlier: Integers, later: Integers) -> Floats:
    """How far the later tracklets begin from where the motion of both leads, in units of what is usual."""
    elapsed = heads.seconds[later] - tails.seconds[earlier]
    expected = (tails.velocities[earlier] + heads.velocities[later]) / 2 * elapsed[:, None]
    missed = np.linalg.norm(heads.centres[later] - tails.centres[earlier] - expected, axis=1)
    return missed / (_sizes(heads, tails, earlier, later) * DRIFT * (1 + elapsed))


def _sizes(heads: Ends, tails: Ends, earlier: Integers, later: Integers) -> Floats:
    return np.sqrt(np.maximum(tails.extents[earlier], heads.extents[later]).prod(1))


def _costs(heads: Ends, tails: Ends, earlier: Integers, later: Integers) -> Floats:
    """Add up the changes of course, of velocity and of size, and the time between."""
    before, after = tails.velocities[earlier], heads.velocities[later]
    speeds = np.linalg.norm(before, axis=1) + np.linalg.norm(after, axis=1)
    turned = np.linalg.norm(after - before, axis=1) / (speeds + DRIFT * _sizes(heads, tails, earlier, later))
    old, new = tails.extents[earlier], heads.extents[later]
    resized = (np.abs(new - old) / np.maximum(old, new)).sum(1)
    waited = np.minimum((heads.seconds[later] - tails.seconds[earlier]) / HIDDEN_SECONDS, 1)
    return _misses(heads, tails, earlier, later) + 2 * turned + resized + waited


def _unlikeness(blobs: Sightings, tracklets: Tracklets, earlier: Integers, later: Integers) -> Floats:
    """Score the Log-Euclidean distances between mean tensors, from -1 for the same to 1, or 0 if one is unknown."""
    measured = np.flatnonzero(~np.isnan(blobs.log_tensors[:, 0]))
    owners = tracklets.of_blob[measured]
    sums = [np.bincount(owners, component, len(tracklets)) for component in blobs.log_tensors[measured].T]
    with np.errstate(invalid="ignore"):
        means = np.stack(sums, axis=1) / np.bincount(owners, minlength=len(tracklets))[:, None]
    distances = np.linalg.norm(means[earlier] - means[later], axis=1)
    return np.nan_to_num(np.minimum(distances / TENSOR_DISTANCE - 1, 1)) * TENSOR_WEIGHT
