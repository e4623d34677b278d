"""Tracklets: chains of blobs in consecutive frames, which end wherever blobs merge or split."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tensorbg_core.simd.compiler import inner, kernel
from tensorbg_core.tracking.columns import Floats, Integers, group_bounds
from tensorbg_core.tracking.linking.slow_frames import likely_successors

MINOR = 0.2  # A merge or a split is passed over if its lesser overlap is below this share of the greater.
HANDOVER = 1.25  # the least factor by which the areas of two blobs change when an object passes between them
LEAP = 2.5  # lengths that a blob may move in one frame
FAINT = 1e-3  # scales the likeness of blobs that do not overlap, so that any real overlap wins
MEMORY = 0.6  # the share of its velocity that a blob keeps from one frame to the next
NEXT, BEFORE, RIVAL = range(3)  # the partners of a blob


class Sightings(NamedTuple):
    """Blobs in order of time."""

    step: Integers  # Consecutive frames have consecutive steps, unless the recording has a gap between them.
    seconds: Floats
    boxes: Floats  # (blobs, 4)
    areas: Floats
    log_tensors: Floats  # (blobs, 15), or NaN
    familiar: Floats  # the share that other clips show to be scenery, or NaN


@dataclass(frozen=True)
class Tracklets:
    """Tracklets, numbered in order of their first blobs, and the merges and splits between them."""

    of_blob: Integers
    order: Integers  # the blobs in order of tracklet and time
    firsts: Integers  # for each tracklet, the place in `order` of its first blob
    lasts: Integers
    parents: Integers  # Each of these tracklets runs into the matching one of `children`.
    children: Integers
    velocities: Floats  # of each blob, in pixels a frame

    def __len__(self) -> int:
        return len(self.firsts)

    @property
    def lengths(self) -> Integers:
        return self.lasts - self.firsts + 1


def find_tracklets(blobs: Sightings) -> Tracklets:
    """Chain each blob to the one in the next frame that overlaps it most, where there is no rival."""
    count = len(blobs.step)
    partners, likeness, velocities = np.full((3, count), -1), np.zeros((3, count)), np.zeros((count, 2))
    starts = np.append(group_bounds(blobs.step)[0], count)
    likely = likely_successors(blobs.step, blobs.seconds, blobs.boxes, blobs.areas)
    _pair(starts, blobs.step, blobs.boxes, likely, partners, likeness, velocities)
    (successor, predecessor, rival), (onward, backward, rivalry) = partners, likeness
    leads = np.flatnonzero((successor >= 0) & (onward >= MINOR * backward[successor]))
    follows = np.flatnonzero((predecessor >= 0) & (backward >= MINOR * onward[predecessor]))
    is_mutual = predecessor[successor[leads]] == leads
    leads = leads[is_mutual | (onward[leads] > FAINT)]
    follows = follows[(successor[predecessor[follows]] != follows) & (backward[follows] > FAINT)]
    # An object may pass from one blob to another with no frame alone. Then one shrinks, and the other grows.
    areas, remainder = blobs.areas, successor[rival]
    takes = (rivalry > FAINT) & (areas > HANDOVER * areas[predecessor]) & (areas[rival] > HANDOVER * areas[remainder])
    takers = np.flatnonzero(takes & (predecessor[remainder] == rival))
    earlier = np.concatenate([leads, predecessor[follows], rival[takers]])
    later = np.concatenate([successor[leads], follows, takers])

    is_plain = (np.bincount(earlier)[earlier] == 1) & (np.bincount(later)[later] == 1)
    of_blob = components(count, earlier[is_plain], later[is_plain])
    order = np.argsort(of_blob, kind="stable")
    junctions = of_blob[earlier[~is_plain]], of_blob[later[~is_plain]]
    return Tracklets(of_blob, order, *group_bounds(of_blob[order]), *junctions, velocities)


def components(count: int, these: Integers, those: Integers) -> Integers:
    """Label `count` items so that each of `these` shares its label with the matching one of `those`.

    Labels count from 0 in the order of their first items.
    """
    graph = coo_array((np.ones(len(these), bool), (these, those)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


@kernel
def _pair(
    starts: Integers,
    steps: Integers,
    boxes: Floats,
    likely: Integers,
    partners: Integers,
    likeness: Floats,
    velocities: Floats,
) -> None:
    """Find each blob's likeliest partner in the next frame, and its likeliest two in the frame before.

    A blob that has a `likely` successor is taken to move onto it.
    """
    for frame in range(1, len(starts) - 1):
        if steps[starts[frame]] != steps[starts[frame - 1]] + 1:
            continue
        for old in range(starts[frame - 1], starts[frame]):
            for axis in range(2 if likely[old] >= 0 else 0):
                onto = boxes[likely[old], axis] + boxes[likely[old], axis + 2]
                velocities[old, axis] = (onto - boxes[old, axis] - boxes[old, axis + 2]) / 2
        for new in range(starts[frame], starts[frame + 1]):
            for old in range(starts[frame - 1], starts[frame]):
                value = _likeness(boxes[old], velocities[old], boxes[new])
                if value > likeness[NEXT, old]:
                    partners[NEXT, old], likeness[NEXT, old] = new, value
                if value > likeness[BEFORE, new]:
                    partners[RIVAL, new], likeness[RIVAL, new] = partners[BEFORE, new], likeness[BEFORE, new]
                    partners[BEFORE, new], likeness[BEFORE, new] = old, value
                elif value > likeness[RIVAL, new]:
                    partners[RIVAL, new], likeness[RIVAL, new] = old, value
            old = partners[BEFORE, new]
            for axis in range(2 if old >= 0 else 0):
                # A merge moves one side of a box, so the side that moved less tells its motion.
                low, high = boxes[new, axis] - boxes[old, axis], boxes[new, axis + 2] - boxes[old, axis + 2]
                moved = max(min(low, high), min(max(low, high), 0.0))
                kept = MEMORY if partners[BEFORE, old] >= 0 else 0.0
                velocities[new, axis] = kept * velocities[old, axis] + (1 - kept) * moved


@inner
def _likeness(old: Floats, velocity: Floats, new: Floats) -> float:
    """The intersection over union of the `new` box and the `old` one moved on; below `FAINT` if they are only near."""
    across = min(old[2] + velocity[0], new[2]) - max(old[0] + velocity[0], new[0])
    down = min(old[3] + velocity[1], new[3]) - max(old[1] + velocity[1], new[1])
    old_area, new_area = (old[2] - old[0]) * (old[3] - old[1]), (new[2] - new[0]) * (new[3] - new[1])
    if across > 0 and down > 0:
        return across * down / (old_area + new_area - across * down)
    if min(old_area, new_area) < max(old_area, new_area) / 2:
        return 0.0
    return FAINT * (1 + min(across, down) / ((LEAP - 1) * max(new[2] - new[0], new[3] - new[1])))
