"""Giving each track a box in every frame, also while it is hidden or in a crowd."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tensorbg_core.tracking.columns import Columns, Flags, Floats, Integers, centres, extents, ranges
from tensorbg_core.tracking.linking.matching import Links
from tensorbg_core.tracking.linking.tracklets import Sightings, Tracklets, components

UNSEEN_SHARE = 2  # A track goes on in another's crowd for at most this many times as long as it was seen alone.


class _Placed(NamedTuple):
    """Boxes of tracks that come from one blob each."""

    track: Integers
    blob: Integers
    boxes: Floats


def fill(blobs: Sightings, tracklets: Tracklets, is_crowd: Flags, links: Links) -> Columns:
    """Return the `track`, `step`, `box`, `area`, `blob`, `seen` and `alone` of each track in each of its frames.

    Rows are in order of track and time. `blob` is the one that the box lies in, or -1 while the track is hidden;
    `tracklet` and `blob_box` are that blob's.
    """
    track_of = components(len(tracklets), links.earlier, links.later)
    is_taken = np.zeros(len(tracklets), bool)
    is_taken[links.crowds] = True
    extensions = list(_extensions(blobs, tracklets, is_crowd, links, track_of, is_taken))
    own = np.flatnonzero(~is_taken[tracklets.of_blob])
    placed = [_Placed(track_of[tracklets.of_blob[own]], own, blobs.boxes[own]), *extensions]
    rows = _interpolated(blobs, _Placed(*map(np.concatenate, zip(*placed, strict=True))))

    rider, place = ranges(tracklets.firsts[links.crowds], tracklets.lasts[links.crowds] + 1)
    crowd, track = tracklets.order[place], track_of[links.riders[rider]]
    start = np.searchsorted(rows["track"], track)
    riding = start + blobs.step[crowd] - rows["step"][start]
    rows["blob"][riding], rows["box"][riding] = crowd, _moved_inside(rows["box"][riding], blobs.boxes[crowd])

    seen = rows["blob"] >= 0
    alone = seen & (np.bincount(rows["blob"][seen], minlength=len(blobs.step))[rows["blob"]] == 1)
    rows["box"][alone], rows["area"][alone] = blobs.boxes[rows["blob"][alone]], blobs.areas[rows["blob"][alone]]
    tracklet = np.where(seen, tracklets.of_blob[rows["blob"]], -1)
    return rows | {"seen": seen, "alone": alone, "tracklet": tracklet, "blob_box": blobs.boxes[rows["blob"]]}


def _extensions(
    blobs: Sightings, tracklets: Tracklets, is_crowd: Flags, links: Links, track_of: Integers, is_taken: Flags
) -> Iterator[_Placed]:
    """Carry on the tracks that come from a crowd, or end in one, and mark those crowds in `is_taken`."""
    frames_seen = np.bincount(track_of, tracklets.lengths)[track_of].astype(np.int64)
    sides = (tracklets.parents, tracklets.children, links.earlier), (tracklets.children, tracklets.parents, links.later)
    for direction, (near, far, linked) in zip((1, -1), sides, strict=True):
        crowds_of: dict[int, list[int]] = defaultdict(list)
        for tracklet, crowd in zip(near[is_crowd[far]].tolist(), far[is_crowd[far]].tolist(), strict=True):
            crowds_of[tracklet].append(crowd)
        loose = np.setdiff1d(near[is_crowd[far] & ~is_crowd[near]], linked)
        for single in loose[np.argsort(-frames_seen[loose], kind="stable")].tolist():
            box = blobs.boxes[_blobs_of(tracklets, single)[::direction][-1]]
            tracklet, allowed = single, UNSEEN_SHARE * frames_seen[single]
            while tracklet in crowds_of:
                choices = {crowd: _blobs_of(tracklets, crowd)[::direction] for crowd in crowds_of[tracklet]}
                overlaps = {crowd: _overlap(box, blobs.boxes[inside[0]]) for crowd, inside in choices.items()}
                tracklet = max(overlaps, key=overlaps.__getitem__)
                inside = choices[tracklet]
                if is_taken[tracklet]:
                    allowed -= len(inside)
                    if allowed < 0:
                        break
                is_taken[tracklet], boxes = True, _carried(box, blobs.boxes[inside])
                yield _Placed(np.full(len(inside), track_of[single]), inside, boxes)
                box = boxes[-1]


def _blobs_of(tracklets: Tracklets, tracklet: int) -> Integers:
    return tracklets.order[tracklets.firsts[tracklet] : tracklets.lasts[tracklet] + 1]


def _overlap(box: Floats, other: Floats) -> float:
    left, top, right, bottom = *np.maximum(box[:2], other[:2]), *np.minimum(box[2:], other[2:])
    return max(right - left, 0) * max(bottom - top, 0)


def _carried(box: Floats, crowd: Floats) -> Floats:
    """Keep a box at the same place in each of a crowd's boxes, and at the same share of their size."""
    corners, sizes = crowd[:, None, :2], extents(crowd)[:, None]
    shares = (_moved_inside(box, crowd[0]).reshape(2, 2) - corners[0]) / sizes[0]
    return (corners + shares * sizes).reshape(-1, 4)


def _moved_inside(boxes: Floats, limits: Floats) -> Floats:
    """Shift each box by the least that puts it within its limit, and shrink it if it is too large."""
    half = np.minimum(extents(boxes), extents(limits)) / 2
    centre = np.clip(centres(boxes), limits[..., :2] + half, limits[..., 2:] - half)
    return np.concatenate([centre - half, centre + half], axis=-1)


def _interpolated(blobs: Sightings, placed: _Placed) -> Columns:
    """Add the frames between the placed boxes of each track."""
    order = np.lexsort((placed.blob, placed.track))
    track, blob, boxes = placed.track[order], placed.blob[order], placed.boxes[order]
    steps, areas = blobs.step[blob], blobs.areas[blob] * extents(boxes).prod(1) / extents(blobs.boxes[blob]).prod(1)
    following = np.arange(len(track)) + np.append(track[1:] == track[:-1], False)
    stops = np.maximum(steps[following], steps + 1)
    before, step = ranges(steps, stops)
    after, share = following[before], (step - steps[before]) / (stops - steps)[before]
    return {
        "track": track[before],
        "step": step,
        "box": boxes[before] + share[:, None] * (boxes[after] - boxes[before]),
        "area": areas[before] + share * (areas[after] - areas[before]),
        "blob": np.where(share == 0, blob[before], -1),
    }
