"""Putting together a body that the mask has in pieces. Separate objects show themselves by being apart at some time."""

import numpy as np

from tensorbg_core.simd.compiler import kernel
from tensorbg_core.tracking.columns import Floats, Integers, extents, group_bounds, ranges
from tensorbg_core.tracking.linking.tracklets import Sightings, Tracklets, components

NEAR = 0.4  # the widest gap between pieces, in the side of a square with the area of both
MOSTLY = 0.8  # the share of their common frames in which pieces are near each other
BRIEF_SECONDS = 0.25  # Blobs that are side by side for less time than this are taken for pieces.
GROWTH = 1.3  # The box around the pieces of a body is at most this many times as wide, or as high, as the body.
STACKED = 0.5  # Pieces are one above the other if they share this much of the narrower one's width.
SCRAP = 0.2  # A piece with less than this share of its neighbour's area is no object of its own.


def fuse_pieces(blobs: Sightings, tracklets: Tracklets) -> Sightings:
    """Return the blobs with the pieces of each body fused into one."""
    these, those = np.hstack([_neighbours(blobs, tracklets), _siblings(blobs, tracklets)])
    return _fused(blobs, components(len(blobs.step), these, those))


def _neighbours(blobs: Sightings, tracklets: Tracklets) -> tuple[Integers, Integers]:
    """Pair the blobs of tracklets that stay close, unless they look like two objects side by side."""
    nearest, gaps = np.full(len(blobs.step), -1), np.full(len(blobs.step), np.inf)
    _find_nearest(np.append(group_bounds(blobs.step)[0], len(nearest)), blobs.boxes, blobs.areas, nearest, gaps)
    small = np.flatnonzero(nearest >= 0)
    large = nearest[small]
    lower, higher = np.sort(tracklets.of_blob[[small, large]], axis=0)
    codes, pair, paired_frames = np.unique(lower * len(tracklets) + higher, return_inverse=True, return_counts=True)
    both = np.stack(np.divmod(codes, len(tracklets)))
    begin, end = tracklets.order[tracklets.firsts[both]].max(0), tracklets.order[tracklets.lasts[both]].min(0)

    def mean(values: Floats) -> Floats:
        return np.bincount(pair, values) / paired_frames

    is_stacked = mean(_shared_width(blobs.boxes[small], blobs.boxes[large])) > STACKED
    is_scrap = mean(blobs.areas[small] / blobs.areas[large]) < SCRAP
    # Behind a pole, the elder piece dwindles to nothing and the younger grows from nothing, with the same total.
    elder, younger = both
    totals, dwindled = blobs.areas[small] + blobs.areas[large], blobs.areas[tracklets.order[tracklets.lasts[elder]]]
    sprouted = blobs.areas[tracklets.order[tracklets.firsts[younger]]]
    is_passing = ~np.isin(elder, tracklets.parents) & ~np.isin(younger, tracklets.children)
    is_passing &= tracklets.order[tracklets.lasts[elder]] == end  # A speck that it outlives has taken nothing over.
    is_passing &= np.maximum(dwindled, sprouted) < 2 * SCRAP * mean(totals)
    is_passing &= mean(np.abs(totals / mean(totals)[pair] - 1)) < SCRAP
    is_brief = blobs.seconds[end] - blobs.seconds[begin] < BRIEF_SECONDS
    are_opposed = mean((tracklets.velocities[small] * tracklets.velocities[large]).sum(1)) < -1
    needed = MOSTLY * (blobs.step[end] - blobs.step[begin] + 1)
    stay_near = np.bincount(pair, gaps[small] < NEAR) >= needed
    are_pieces = (stay_near & (is_stacked | is_scrap | is_brief)) | (is_passing & (paired_frames >= needed))
    chosen = (are_pieces & ~are_opposed)[pair]
    return small[chosen], large[chosen]


def _siblings(blobs: Sightings, tracklets: Tracklets) -> tuple[Integers, Integers]:
    """Pair the blobs of tracklets that split from one blob, or merge into one, and stay stacked in as much room.

    These are the head and the legs of someone who walks behind a sign.
    """
    found = []
    splits = tracklets.parents, tracklets.children, tracklets.lasts
    merges = tracklets.children, tracklets.parents, tracklets.firsts
    for whole, part, ends in splits, merges:
        order = np.argsort(whole, kind="stable")
        twins = np.flatnonzero(np.diff(whole[order]) == 0)
        found.append([part[order[twins]], part[order[twins + 1]], tracklets.order[ends[whole[order[twins]]]]])
    *both, body = np.hstack(found)
    firsts, lasts = tracklets.firsts[both], tracklets.lasts[both]
    begins = blobs.step[tracklets.order[firsts]]
    pair, step = ranges(begins.max(0), blobs.step[tracklets.order[lasts]].min(0) + 1)
    these, those = tracklets.order[(firsts - begins)[:, pair] + step]
    one, other = blobs.boxes[these], blobs.boxes[those]
    room = np.maximum(one[:, 2:], other[:, 2:]) - np.minimum(one[:, :2], other[:, :2])
    fits = (room <= GROWTH * extents(blobs.boxes[body[pair]])).all(1) & (_shared_width(one, other) > STACKED)
    chosen = (np.bincount(pair, fits) >= MOSTLY * np.bincount(pair))[pair]
    return these[chosen], those[chosen]


def _shared_width(one: Floats, other: Floats) -> Floats:
    """The width that boxes have in common, as a share of the narrower one's."""
    shared = np.minimum(one[:, 2], other[:, 2]) - np.maximum(one[:, 0], other[:, 0])
    return shared / np.minimum(extents(one), extents(other))[:, 0]


def _fused(blobs: Sightings, bodies: Integers) -> Sightings:
    """Make one blob of those that have the same number in `bodies`. It takes its looks from the largest."""
    order = np.lexsort((-blobs.areas, bodies))
    firsts, _ = group_bounds(bodies[order])
    boxes, largest = blobs.boxes[order], order[firsts]
    boxes = np.hstack([np.minimum.reduceat(boxes[:, :2], firsts), np.maximum.reduceat(boxes[:, 2:], firsts)])
    areas = np.add.reduceat(blobs.areas[order], firsts)
    return Sightings._make(column[largest] for column in blobs)._replace(boxes=boxes, areas=areas)


@kernel
def _find_nearest(starts: Integers, boxes: Floats, areas: Floats, nearest: Integers, gaps: Floats) -> None:
    """Find for each blob the nearest larger one within that one's length, and the gap in the units of `NEAR`."""
    for frame in range(len(starts) - 1):
        for small in range(starts[frame], starts[frame + 1]):
            for large in range(starts[frame], starts[frame + 1]):
                if areas[large] > areas[small] or (areas[large] == areas[small] and large < small):
                    across = max(boxes[small, 0], boxes[large, 0]) - min(boxes[small, 2], boxes[large, 2])
                    down = max(boxes[small, 1], boxes[large, 1]) - min(boxes[small, 3], boxes[large, 3])
                    length = max(boxes[large, 2] - boxes[large, 0], boxes[large, 3] - boxes[large, 1])
                    gap = max(across, down) / np.sqrt(areas[small] + areas[large])
                    if max(across, down) < length and gap < gaps[small]:
                        nearest[small], gaps[small] = large, gap
