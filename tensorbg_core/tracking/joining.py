"""Joining the tracks of consecutive parts of a recording: the windows of a store, or the stores of a camera."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tensorbg_core.tracking.columns import (
    SIDES,
    Columns,
    Floats,
    Integers,
    boxes_of,
    centres,
    concatenate,
    extents,
    group_bounds,
    take,
)
from tensorbg_core.tracking.tables import Reason, TrackTables

OUTNUMBERED = 4  # parts of scenery for each part that is an object
REACH = 1.0  # the most by which the two parts of a track may disagree on its place, in its own size
MISMATCH = 0.5  # added for a pair of which only one is scenery, so that like joins like where there is a choice


class Seam(NamedTuple):
    """Where one part ends and the next begins, with no gap in the recording."""

    last_time: int  # of the earlier part
    first_time: int  # of the later part
    patience: int = 0  # the nanoseconds for which an object may be hidden on either side of it


def join(parts: Sequence[TrackTables], seams: Sequence[Seam | None]) -> TrackTables:
    """Make one set of tracks from one or more `parts`, given the seam after each but the last, or None for a gap.

    A joined track takes the row of its first part, and is an object if any of its parts is.
    """
    offsets = np.cumsum([0, *(len(part.tracks["reason"]) for part in parts)])
    head = np.arange(offsets[-1])  # for each row, the row of the first part of its track
    for number, seam in enumerate(seams):
        if seam:
            earlier, later = _matches(parts[number], parts[number + 1], seam)
            head[offsets[number + 1] + later] = head[offsets[number] + earlier]
    tracks, paths = concatenate([part.tracks for part in parts]), concatenate([part.paths for part in parts])
    is_head = head == np.arange(len(head))
    _fold(tracks, head, np.flatnonzero(~is_head))
    old_rows = paths["track"] + np.repeat(offsets[:-1], [len(part.paths["track"]) for part in parts])
    paths["track"] = (np.cumsum(is_head, dtype=np.int32) - 1)[head][old_rows]
    if is_head.all():
        return TrackTables(tracks, paths)
    return TrackTables(take(tracks, is_head), take(paths, np.argsort(paths["track"], kind="stable")))


def _matches(earlier: TrackTables, later: TrackTables, seam: Seam) -> tuple[Integers, Integers]:
    """Pair the tracks that end at a seam with those that begin there, by where their motion puts them."""
    from tensorbg_core.tracking.assignment import assign  # It is slow to import.

    ending = np.flatnonzero(earlier.tracks["last_time"] >= seam.last_time - seam.patience)
    beginning = np.flatnonzero(later.tracks["first_time"] <= seam.first_time + seam.patience)
    ends = np.searchsorted(earlier.paths["track"], ending.astype(np.int32), "right") - 1
    starts = np.searchsorted(later.paths["track"], beginning.astype(np.int32))
    old, new = boxes_of(take(earlier.paths, ends))[:, None], boxes_of(take(later.paths, starts))
    elapsed = (later.paths["time"][starts] - earlier.paths["time"][ends, None])[..., None]
    size, moved = np.maximum(extents(old), extents(new)), centres(new) - centres(old)
    velocities = 0, _velocities(earlier.paths, ends, -1)[:, None], _velocities(later.paths, starts, 1)
    misses = np.min([np.linalg.norm((moved - velocity * elapsed) / size, axis=2) for velocity in velocities], axis=0)
    resized = np.abs(extents(new) - extents(old)) / size
    differ = (earlier.tracks["reason"][ending, None] > 0) != (later.tracks["reason"][beginning] > 0)
    rows, columns = np.nonzero(misses <= REACH)
    costs = (misses + resized.mean(2) / 2 + MISMATCH * differ)[rows, columns]
    chosen = assign(rows, columns, costs, REACH + MISMATCH)
    return ending[rows[chosen]], beginning[columns[chosen]]


def _velocities(paths: Columns, points: Integers, step: int) -> Floats:
    """Return the pixels a nanosecond (points, 2) between each point and its neighbour, or 0 if it has none."""
    others = np.clip(points + step, 0, len(paths["track"]) - 1)
    others = np.where(paths["track"][others] == paths["track"][points], others, points)
    moved = centres(boxes_of(take(paths, others))) - centres(boxes_of(take(paths, points)))
    return step * moved / np.maximum(np.abs(paths["time"][others] - paths["time"][points]), 1)[:, None]


def _joint_reason(reasons: Integers, firsts: Integers) -> Integers:
    """A track is an object if any part is, unless that part is far outnumbered, as for a flag that flies for hours."""
    is_object = reasons == Reason.OBJECT
    objects = np.add.reduceat(is_object, firsts, dtype=int)
    scenery = np.add.reduceat(~is_object & (reasons != Reason.BRIEF), firsts, dtype=int)
    as_scenery = np.minimum.reduceat(np.where(is_object | (reasons == Reason.BRIEF), len(Reason), reasons), firsts)
    as_scenery[as_scenery == len(Reason)] = Reason.BRIEF
    return np.where(scenery < OUTNUMBERED * objects, Reason.OBJECT, as_scenery).astype(reasons.dtype)


def _fold(tracks: Columns, head: Integers, later: Integers) -> None:
    """Sum up each track that has `later` parts in the row of its first part."""
    rows = np.union1d(head[later], later)
    rows = rows[np.argsort(head[rows], kind="stable")]
    parts, (firsts, lasts) = take(tracks, rows), group_bounds(head[rows])
    best = np.lexsort((-parts["best_quality"], head[rows]))[firsts]
    whole = {name: parts[name][lasts] for name in ("last_time", "last_frame", "exit_x", "exit_y")}
    whole |= {name: parts[name][best] for name in ("best_time", "best_frame", "best_quality")}
    whole |= {name: np.minimum.reduceat(parts[name], firsts) for name in SIDES[:2]}
    whole["reason"] = _joint_reason(parts["reason"], firsts)
    # An object that comes just before midnight is too brief to be one in its first store, and has its id in the next.
    is_unlike = (parts["reason"] > 0) != np.repeat(whole["reason"] > 0, lasts - firsts + 1)
    naming = np.lexsort((is_unlike, head[rows]))[firsts]
    whole |= {name: parts[name][naming] for name in ("id", "id_store") if name in parts}
    whole |= {name: np.maximum.reduceat(parts[name], firsts) for name in ("peak_area", *SIDES[2:])}
    whole |= {name: np.add.reduceat(parts[name], firsts) for name in ("frames", "tensor_samples")}
    for name in "width", "height", "area":
        whole[name] = np.add.reduceat(parts[name] * parts["frames"], firsts) / whole["frames"]
    sums = np.add.reduceat(np.nan_to_num(parts["log_tensor"]) * parts["tensor_samples"][:, None], firsts)
    with np.errstate(invalid="ignore"):
        whole["log_tensor"] = sums / whole["tensor_samples"][:, None]
    for name, values in whole.items():
        tracks[name][rows[firsts]] = values
