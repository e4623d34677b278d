"""Telling objects from scenery.

An object keeps its shape, so its area changes smoothly, while the blobs of leaves, water and cloth swell and shrink.
The farther a track travels, or the calmer its place, the more unsteady it may be and still count as an object.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.tracking.columns import Columns, Flags, Floats, Integers, boxes_of, centres, extents, group_bounds
from tensorbg_core.tracking.tables import Reason
from tensorbg_core.tracking.timing import SECOND, FrameTimes

BRIEF_SECONDS = 0.45  # Raindrops and moths are gone sooner.
LARGE, LARGE_BRIEF_SECONDS = 0.01, 0.19  # A track that fills this share of the frame needs only this long.
HIDES_VIEW = 1 / 3  # What covers this share of the frame on average may hide anything, so it is never set aside.
LAG_SECONDS = 0.1  # between the frames that are compared
SIZE_RANGE = 0.03, 0.4  # of the frame's side; distances are counted in the track's own size, kept within this range
ROOTED = (
    0.75  # What touches one edge of the frame for this share of its time grows out from there, and does not come in.
)
SLACK = 0.5  # sizes of travel that prove nothing
STEADY = 0.12  # the unsteadiness that an object may have for each further size that it travels
SLOW_SECONDS = 0.5  # The sides of a slow object's box take turns to move, so its travel shows only in steps this long.
CROSSING, STEADY_IF_CROSSING = 0.5, 0.4  # What travels this share of the frame's side may be this unsteady.
STEADY_IF_CALM = 0.2  # the unsteadiness that an object may have if it stays in a calm place; elsewhere it is less
UNPROVEN = 0.05  # the least unsteadiness of a track that has too few frames to measure it
CALM_SECONDS = 1  # A place is calm if the track lasts this long for itself and for each piece of scenery near it.
NEAR, NEAR_SECONDS = 0.15, 15  # a share of the frame's side, and a time
SWAY_SECONDS, SWAY_STEP = 0.3, 0.15  # What sways moves a side of its box by this share of its size in this time.
SWAY_RANGE = 3  # sizes, within which it stays
REPEATS = 5  # times that a track must sway across its range, or blink, to be scenery for that reason
BLINK_SHARE = 0.2  # of the time, for which a blinking light is off at least
FAMILIAR_SHARE = 0.45  # of a track's blobs, on average, that other clips must show to be scenery
FAMILIAR_SLACK, STEADY_IF_FAMILIAR = 2, 0.08  # in place of `SLACK` and `STEADY_IF_CALM`, for such a track
STAYING_SECONDS, STAYING_FRAMES = 10, 10  # It stays if it lasts this long or fills its clip, and has this many frames.
SPECK, SPECK_SECONDS = 0.0003, 3  # What fills less of the frame, and goes nowhere, must last this long.
TRAVEL_POINTS = 64  # of a track, between which its straight runs are measured
_COLUMNS = "area", "seen", "alone", "tracklet", "blob_box"


class _Track(NamedTuple):
    """One track, with a row for each of its frames."""

    boxes: Floats
    areas: Floats
    seen: Flags
    alone: Flags
    tracklets: Integers  # of the blob that it is in
    blob_boxes: Floats
    period: float  # seconds between frames

    def lag(self, seconds: float) -> int:
        return max(round(seconds / self.period), 1)


def judge(rows: Columns, clock: FrameTimes, shape: tuple[int, int]) -> NDArray[np.int8]:
    """Return for each of the linker's rows the `Reason` why its track is scenery, which is 0 for an object."""
    firsts, lasts = group_bounds(rows["track"])
    boxes, place = boxes_of(rows), rows["index"] - clock.first
    periods, seconds = clock.periods[place] / SECOND, (clock.times[place] - clock.times[0]) / SECOND
    is_large = np.maximum.reduceat(rows["area"], firsts) >= LARGE * shape[0] * shape[1]
    is_brief = np.add.reduceat(periods * rows["seen"], firsts) < np.where(is_large, LARGE_BRIEF_SECONDS, BRIEF_SECONDS)
    stretches = clock.stretches()
    recorded = np.bincount(stretches)[stretches[place[firsts]]]  # the frames between the gaps around each track
    is_brief &= lasts - firsts + 1 < recorded  # It may fill a short clip.
    is_familiar = np.add.reduceat(np.nan_to_num(rows["familiar"].astype(np.float64) - FAMILIAR_SHARE), firsts) > 0
    # A stalk that sways into view is in few pictures of other clips, but it comes with the wind, and keeps to the edge.
    is_windy = np.isin(stretches[place[firsts]], stretches[place[firsts[is_familiar & ~is_brief]]])
    is_at_edge = np.minimum.reduceat((boxes[:, :2] <= 0).any(1) | (boxes[:, 2:] >= shape[::-1]).any(1), firsts)
    is_stalk = (
        is_windy & is_at_edge & (np.add.reduceat(rows["area"], firsts) < LARGE * np.prod(shape) * (lasts - firsts + 1))
    )
    alone_seconds = np.add.reduceat(periods * rows["alone"], firsts)
    reasons, staying = np.where(is_brief, Reason.BRIEF, Reason.RESTLESS).astype(np.int8), {}
    for number in np.flatnonzero(~is_brief):
        own = np.s_[firsts[number] : lasts[number] + 1]
        track = _Track._make([boxes[own], *(rows[name][own] for name in _COLUMNS), periods[own.start]])
        unsteadiness, travel = _unsteadiness(track), _travel(track, shape)
        if is_stalk[number] or (
            is_familiar[number] and not _outweighs_familiarity(track, unsteadiness, travel, recorded[number])
        ):
            reasons[number] = Reason.FAMILIAR
        elif track.areas.mean() > HIDES_VIEW * shape[0] * shape[1]:
            reasons[number] = Reason.OBJECT
        elif travel < 1 and _blinks(track):
            reasons[number] = Reason.FLICKERING
        elif _sways(track, shape):
            reasons[number] = Reason.SWAYING
        elif unsteadiness < STEADY * (travel - SLACK) or (unsteadiness < STEADY_IF_CROSSING and _crosses(track, shape)):
            reasons[number] = Reason.OBJECT
        elif unsteadiness < STEADY_IF_CALM and not _is_speck(track, shape):
            staying[number] = unsteadiness

    usual = np.add.reduceat(boxes, firsts) / (lasts - firsts + 1)[:, None]
    places, radii = centres(usual), np.sqrt(extents(usual).prod(1)) / 2
    begins, ends, is_scenery = seconds[firsts], seconds[lasts], reasons != Reason.OBJECT
    for number, unsteadiness in staying.items():
        is_recent = (begins < ends[number] + NEAR_SECONDS) & (ends > begins[number] - NEAR_SECONDS)
        others = np.flatnonzero(is_scenery & is_recent)
        apart = np.linalg.norm(places[others] - places[number], axis=1) - radii[others] - radii[number]
        calm = alone_seconds[number] / np.count_nonzero(apart < NEAR * np.sqrt(shape[0] * shape[1]))
        if unsteadiness <= STEADY_IF_CALM * np.sqrt(calm / CALM_SECONDS):
            reasons[number] = Reason.OBJECT
    return np.repeat(reasons, lasts - firsts + 1)


def _outweighs_familiarity(track: _Track, unsteadiness: float, travel: float, recorded: int) -> bool:
    """Someone who is in many clips is familiar too, but keeps a shape, and goes somewhere or stays all the time."""
    stays = len(track.areas) >= max(min(0.9 * recorded, track.lag(STAYING_SECONDS)), STAYING_FRAMES)
    return unsteadiness < STEADY * (travel - FAMILIAR_SLACK) or (stays and unsteadiness < STEADY_IF_FAMILIAR)


def _unsteadiness(track: _Track) -> float:
    """The sum of |a(t - τ) - 2a(t) + a(t + τ)| over that of the greatest of these areas, while the track is alone."""
    lag, areas = track.lag(LAG_SECONDS), track.areas
    before, now, after = np.s_[: -2 * lag], np.s_[lag:-lag], np.s_[2 * lag :]
    usable = track.alone[before] & track.alone[now] & track.alone[after]
    if usable.any():
        greatest = np.maximum(np.maximum(areas[before], areas[after]), areas[now])
        bends = np.abs(areas[before] - 2 * areas[now] + areas[after])
        share = bends[usable].sum() / greatest[usable].sum()  # So the jitter of a far and tiny car counts little.
        return share / np.sqrt(max(track.period / LAG_SECONDS, 1))  # Slower frames differ more.
    if track.period >= BRIEF_SECONDS:  # One or two photographs cannot tell, and to miss an object is the worse error.
        return 0
    return max(1 - areas.min() / areas.max(), UNPROVEN) if track.alone.all() else np.inf


def _travel(track: _Track, shape: tuple[int, int], step_seconds: float = LAG_SECONDS) -> float:
    """The greatest distance between two moments, less the detours between them, in sizes.

    In a crowd, the motion of the whole crowd counts.
    """
    boxes, lag = track.blob_boxes, track.lag(step_seconds)
    if len(boxes) <= lag:
        return 0
    moves = boxes[lag:] - boxes[:-lag]
    is_cut = np.hstack([boxes[:, :2] <= 0, boxes[:, 2:] >= shape[::-1]])
    # While the frame's edge cuts a box that comes or goes, the opposite side tells its motion.
    is_cut &= is_cut.mean(0) < ROOTED
    moves = np.where(is_cut[lag:] | is_cut[:-lag], np.roll(moves, 2, axis=1), moves)
    # Only what opposite sides do together is motion. The rest is a change of shape.
    steps = np.clip(0, np.minimum(moves[:, :2], moves[:, 2:]), np.maximum(moves[:, :2], moves[:, 2:])) / lag
    is_same_blob = (track.tracklets[lag:] == track.tracklets[:-lag]) & track.seen[lag:]
    steps *= ((is_same_blob | (track.alone[lag:] & track.alone[:-lag])) / _sizes(boxes[lag:], shape))[:, None]
    scaled = np.column_stack([steps, np.linalg.norm(steps, axis=1)])
    sums = np.vstack([np.zeros(3), scaled]).cumsum(0)[:: -(-len(boxes) // TRAVEL_POINTS)]
    across, down, spent = np.abs(sums[:, None] - sums).T
    return float((2 * np.hypot(across, down) - spent).max())


def _crosses(track: _Track, shape: tuple[int, int]) -> bool:
    """Tell whether a track goes straight across much of the frame."""
    pixels = _travel(track, shape, SLOW_SECONDS) * _sizes(track.boxes, shape).mean()
    return bool(pixels > CROSSING * np.sqrt(shape[0] * shape[1]))


def _sways(track: _Track, shape: tuple[int, int]) -> bool:
    """Tell whether a box moves nearly all the time and gets nowhere."""
    boxes, lag = track.boxes, track.lag(SWAY_SECONDS)
    size, span = _sizes(boxes, shape).mean(), np.ptp(boxes, axis=0).max()
    if len(boxes) <= lag or span > SWAY_RANGE * size or track.period >= BRIEF_SECONDS:
        return False
    moves = np.abs(boxes[lag:] - boxes[:-lag]).max(1)
    return bool(moves.sum() / lag > REPEATS * span and np.median(moves) > SWAY_STEP * size)


def _is_speck(track: _Track, shape: tuple[int, int]) -> bool:
    """Tell whether a track of a video is tiny and short-lived, as the scraps are that a codec leaves behind objects."""
    is_short = track.period < BRIEF_SECONDS and len(track.areas) < track.lag(SPECK_SECONDS)
    return bool(is_short and track.areas.mean() < SPECK * shape[0] * shape[1])


def _blinks(track: _Track) -> bool:
    returns = np.count_nonzero(track.seen[1:] > track.seen[:-1])
    return bool(returns >= REPEATS and 1 - track.seen.mean() > BLINK_SHARE)


def _sizes(boxes: Floats, shape: tuple[int, int]) -> Floats:
    least, most = np.multiply(SIZE_RANGE, np.sqrt(shape[0] * shape[1]))
    return np.sqrt(extents(boxes).prod(1)).clip(least, most)
