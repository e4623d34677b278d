"""Telling objects from scenery.

An object keeps its shape, so its area changes smoothly, while the blobs of leaves, water and cloth swell and shrink.
The farther a track travels, or the calmer its place, the more unsteady it may be and still count as an object.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.tracking.columns import Columns, Flags, Floats, boxes_of, centres, extents, group_bounds
from tensorbg_core.tracking.tables import Reason
from tensorbg_core.tracking.timing import SECOND, FrameTimes

BRIEF_SECONDS = 0.45  # Raindrops and moths are gone sooner.
LARGE, LARGE_BRIEF_SECONDS = 0.01, 0.19  # A track that fills this share of the frame needs only this long.
LAG_SECONDS = 0.1  # between the frames that are compared
SIZE_RANGE = 0.03, 0.2  # of the frame's side; travel is counted in the track's own size, kept within this range
CREEP = 0.1  # sizes a second. Clouds and shadows move no faster, so this much is taken off the travel.
STEADY = 0.11  # the greatest unsteadiness of an object that stays in a restless place
STEADY_IF_CALM = 0.25  # the same in a calm place
CALM_SECONDS = 0.5  # A place is calm if the track lasts this long for itself and for each piece of scenery near it.
NEAR, NEAR_SECONDS = 0.15, 15  # a share of the frame's side, and a time
SWAY_SECONDS, SWAY_STEP = 0.3, 0.15  # What sways moves a side of its box by this share of its size in this time.
SWAY_RANGE, SWAY_LAPS = 3, 5  # It stays within so many sizes, and covers that distance so many times.
TRAVEL_POINTS = 64  # of a track, between which its straight runs are measured


class Behaviour(NamedTuple):
    travel: float  # its best straight run, in its own size
    unsteadiness: float  # how far its area departs from a smooth course, as a share of the area
    sways: bool


def judge(rows: Columns, clock: FrameTimes, shape: tuple[int, int]) -> NDArray[np.int8]:
    """Return for each of the linker's rows the `Reason` why its track is scenery, which is 0 for an object."""
    firsts, lasts = group_bounds(rows["track"])
    boxes, place = boxes_of(rows), rows["index"] - clock.first
    periods, seconds = clock.periods[place] / SECOND, (clock.times[place] - clock.times[0]) / SECOND
    is_large = np.maximum.reduceat(rows["area"], firsts) >= LARGE * shape[0] * shape[1]
    is_brief = np.add.reduceat(periods * rows["seen"], firsts) < np.where(is_large, LARGE_BRIEF_SECONDS, BRIEF_SECONDS)
    reasons = np.where(is_brief, Reason.BRIEF, Reason.RESTLESS).astype(np.int8)
    doubtful = []
    for track in np.flatnonzero(~is_brief):
        own = np.s_[firsts[track] : lasts[track] + 1]
        areas, is_clear = (rows["area"] * rows["seen"])[own], (rows["alone"] | ~rows["seen"])[own]
        behaviour = _behaviour(boxes[own], areas, is_clear, periods[firsts[track]], shape)
        if behaviour.sways:
            reasons[track] = Reason.SWAYING
        elif behaviour.unsteadiness < STEADY * max(behaviour.travel, 1):
            reasons[track] = Reason.OBJECT
        elif behaviour.unsteadiness < STEADY_IF_CALM:
            doubtful.append(track)

    usual = np.add.reduceat(boxes, firsts) / (lasts - firsts + 1)[:, None]
    places, radii = centres(usual), np.sqrt(extents(usual).prod(1)) / 2
    begins, ends, is_scenery = seconds[firsts], seconds[lasts], reasons != Reason.OBJECT
    alone_seconds = np.add.reduceat(periods * rows["alone"], firsts)
    for track in doubtful:
        is_recent = (begins < ends[track] + NEAR_SECONDS) & (ends > begins[track] - NEAR_SECONDS)
        others = np.flatnonzero(is_scenery & is_recent)
        apart = np.linalg.norm(places[others] - places[track], axis=1) - radii[others] - radii[track]
        if alone_seconds[track] >= CALM_SECONDS * np.count_nonzero(apart < NEAR * np.sqrt(shape[0] * shape[1])):
            reasons[track] = Reason.OBJECT
    return np.repeat(reasons, lasts - firsts + 1)


def _behaviour(boxes: Floats, areas: Floats, is_clear: Flags, period: float, shape: tuple[int, int]) -> Behaviour:
    """Measure a track, whose area is 0 while it is hidden. It is not `clear` while it shares a blob."""
    lag = max(round(LAG_SECONDS / period), 1)
    before, now, after = np.s_[: -2 * lag], np.s_[lag:-lag], np.s_[2 * lag :]
    greatest = np.maximum(np.maximum(areas[before], areas[after]), areas[now])
    usable = is_clear[before] & is_clear[now] & is_clear[after] & (greatest > 0)
    if usable.any():
        bends = np.abs(areas[before] - 2 * areas[now] + areas[after])[usable] / greatest[usable]
        unsteadiness = bends.mean() / np.sqrt(max(period / LAG_SECONDS, 1))  # More happens between slower frames.
    elif is_clear.all():
        unsteadiness = 1 - areas.min() / areas.max() if period < BRIEF_SECONDS else 0
    else:
        unsteadiness = 1
    is_alone = is_clear & (areas > 0)
    return Behaviour(_travel(boxes, is_alone, lag, period, shape), unsteadiness, _sways(boxes, period))


def _travel(boxes: Floats, is_alone: Flags, lag: int, period: float, shape: tuple[int, int]) -> float:
    """Find the greatest distance between two moments, less the detours and the `CREEP` between them."""
    if len(boxes) <= lag:
        return 0
    moves = boxes[lag:] - boxes[:-lag]
    is_cut = np.hstack([boxes[:, :2] <= 0, boxes[:, 2:] >= shape[::-1]])
    moves = np.where(is_cut[lag:] | is_cut[:-lag], np.roll(moves, 2, axis=1), moves)
    # Only what opposite sides do together is motion. The rest is a change of shape.
    rigid = np.clip(0, np.minimum(moves[:, :2], moves[:, 2:]), np.maximum(moves[:, :2], moves[:, 2:]))
    sizes = np.clip(np.sqrt(extents(boxes[lag:]).prod(1)), *np.multiply(SIZE_RANGE, np.sqrt(shape[0] * shape[1])))
    steps = np.vstack([[0, 0], rigid * ((is_alone[lag:] & is_alone[:-lag]) / sizes / lag)[:, None]])
    every = -(-len(steps) // TRAVEL_POINTS)
    points = steps.cumsum(0)[::every]
    spent = (np.linalg.norm(steps, axis=1) + CREEP * period).cumsum()[::every]
    return float((2 * np.linalg.norm(points[:, None] - points, axis=2) - np.abs(spent[:, None] - spent)).max())


def _sways(boxes: Floats, period: float) -> bool:
    """Tell whether a box moves nearly all the time and gets nowhere."""
    lag = max(round(SWAY_SECONDS / period), 1)
    if len(boxes) <= lag:
        return False
    size = np.sqrt(extents(boxes).prod(1).mean())
    moves, span = np.abs(boxes[lag:] - boxes[:-lag]).max(1), np.ptp(boxes, axis=0).max()
    is_confined = span < SWAY_RANGE * size and moves.sum() / lag > SWAY_LAPS * span
    return bool(is_confined and np.median(moves) > SWAY_STEP * size)
