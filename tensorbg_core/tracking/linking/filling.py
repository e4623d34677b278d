"""Giving each track a box in every frame, also while it is hidden or in a crowd."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tensorbg_core.tracking.columns import Columns, Flags, Floats, Integers, centres, extents, ranges
from tensorbg_core.tracking.linking.matching import EDGE, HIDDEN_SECONDS, Links, find_ends
from tensorbg_core.tracking.linking.tracklets import Sightings, Tracklets, components

UNSEEN_SHARE = 2  # A track goes on in another's crowd for at most this many times as long as it was seen alone.


class _Placed(NamedTuple):
    """Boxes of tracks that come from one blob each."""

    track: Integers
    blob: Integers
    boxes: Floats


def fill(blobs: Sightings, tracklets: Tracklets, is_crowd: Flags, links: Links, shape: tuple[int, int]) -> Columns:
    """Return the `track`, `step`, `box`, `area`, `blob`, `seen` and `alone` of each track in each of its frames.

    Rows are in order of track and time. `blob` is the one that the box lies in, or -1 while the track is hidden;
    `tracklet` and `blob_box` are that blob's.
    """
    track_of = components(len(tracklets), links.earlier, links.later)
    is_taken = np.zeros(len(tracklets), bool)
    is_taken[links.crowds] = True
    extensions = list(_extensions(blobs, tracklets, is_crowd, links, track_of, is_taken, shape))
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
    blobs: Sightings,
    tracklets: Tracklets,
    is_crowd: Flags,
    links: Links,
    track_of: Integers,
    is_taken: Flags,
    shape: tuple[int, int],
) -> Iterator[_Placed]:
    """Carry on the tracks that come from a crowd, or end in one, and mark those crowds in `is_taken`."""
    frames_seen = np.bincount(track_of, tracklets.lengths)[track_of].astype(np.int64)
    sides = (tracklets.parents, tracklets.children, links.earlier), (tracklets.children, tracklets.parents, links.later)
    for direction, (near, far, linked) in zip((1, -1), sides, strict=True):
        crowds_of: dict[int, list[int]] = defaultdict(list)
        for tracklet, crowd in zip(near[is_crowd[far]].tolist(), far[is_crowd[far]].tolist(), strict=True):
            crowds_of[tracklet].append(crowd)
        velocities = find_ends(blobs, tracklets, at_first=direction < 0).velocities
        loose = np.setdiff1d(near[is_crowd[far] & ~is_crowd[near]], linked)
        for single in loose[np.argsort(-frames_seen[loose], kind="stable")].tolist():
            last = _blobs_of(tracklets, single)[::direction][-1]
            box, tracklet, allowed = blobs.boxes[last], single, UNSEEN_SHARE * frames_seen[single]
            parts = []
            while tracklet in crowds_of:
                choices = {crowd: _blobs_of(tracklets, crowd)[::direction] for crowd in crowds_of[tracklet]}
                overlaps = {crowd: _overlap(box, blobs.boxes[inside[0]]) for crowd, inside in choices.items()}
                tracklet = max(overlaps, key=overlaps.__getitem__)
                inside = choices[tracklet]
                if is_taken[tracklet]:
                    allowed -= len(inside)
                    if allowed < 0:
                        break
                parts.append(
                    _Placed(np.full(len(inside), track_of[single]), inside, _carried(box, blobs.boxes[inside]))
                )
                box = parts[-1].boxes[-1]
            if not parts:
                continue
            carried = _Placed(*map(np.concatenate, zip(*parts, strict=True)))
            if not (leaving := _way_out(blobs, last, velocities[single], carried, shape)):
                is_taken[tracklets.of_blob[carried.blob]] = True
            yield leaving or carried


def _way_out(blobs: Sightings, last: int, velocity: Floats, carried: _Placed, shape: tuple[int, int]) -> _Placed | None:
    """Return a track's steady course from its `last` blob, if that leaves the frame and its crowds would turn it back.

    Such a track is a car that goes out of view behind an oncoming bus. Backwards in time, it is one that comes in so.
    """
    box, size, elapsed = blobs.boxes[last], np.array(shape[::-1]), blobs.seconds[carried.blob] - blobs.seconds[last]
    course = box + np.tile(velocity, 2) * elapsed[:, None]
    points, crowds = centres(course), blobs.boxes[carried.blob]
    is_outside = (np.minimum(points, size - points) < EDGE * size).any(axis=1)
    outside = np.flatnonzero(is_outside & (np.abs(elapsed) <= HIDDEN_SECONDS))
    if not len(outside) or not velocity.any():
        return None
    stop, heading = outside[0], np.sign(elapsed[0]) * velocity / np.linalg.norm(velocity)
    is_turned_back = (centres(box) - centres(carried.boxes[-1])) @ heading > np.sqrt(extents(box).prod())
    if not is_turned_back or ((points < crowds[:, :2]) | (points > crowds[:, 2:]))[:stop].any():
        return None
    boxes = _moved_inside(course[:stop].clip(0, np.tile(size, 2)), crowds[:stop])
    return _Placed(carried.track[:stop], carried.blob[:stop], boxes)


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
