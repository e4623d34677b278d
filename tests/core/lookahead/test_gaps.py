"""The timetable of footage with gaps, and the search for familiar scenery."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from cards import yard
from tensorbg_core.footage import Gaps
from tensorbg_core.methods.lookahead.clips import familiar
from tensorbg_core.methods.lookahead.schedule import Schedule
from tensorbg_core.methods.lookahead.timetable import Timetable


def timetable(lengths, photographs=False, still=None):
    """With `photographs="some"`, the recordings of over 7 frames are videos."""
    ends = np.cumsum(lengths)
    seconds = np.arange(ends[-1]) + 900.0 * np.repeat(np.arange(len(lengths)), lengths)
    gaps = Gaps(tuple(ends[:-1].tolist()), seconds if photographs and len(lengths) > 1 else None)
    if photographs == "some":
        is_filmed = np.repeat(np.greater(lengths, 7), lengths)
        gaps = (
            Gaps(gaps.resumes) if is_filmed.all() else gaps._replace(is_filmed=is_filmed if is_filmed.any() else None)
        )
    return Timetable(int(ends[-1]), 1, gaps, still)


def reads(table, frame):
    """All that decides a frame's result."""
    window, first = table.window(frame), table.recording(frame).start
    peers = table.peers(first)
    compared = peers and (peers, list(table.clip_samples(first)))
    return list(window.samples), window.schedule.neighbours(frame), window.schedule.still, compared


def test_footage_without_gaps_has_the_plain_schedule():
    assert Timetable(9000, 25, Gaps(), None).window(5000).schedule == Schedule.of(9000, 25, None)


def test_video_reads_no_sample_or_neighbour_across_a_gap():
    table = timetable([30, 500, 7])
    for frame in 0, 29, 30, 529, 530:
        samples, neighbours, *_ = reads(table, frame)
        assert {*samples, *neighbours} <= set(table.recording(frame))
    assert (table.peers(0), table.peers(30)) == ([530, 536], [])


def test_only_photographs_with_no_video_between_them_share_their_samples():
    table = timetable([1, 30, 1, 1, 3, 1, 20], photographs="some")
    assert [table.window(frame).samples for frame in (0, 5, 32, 40)] == [
        range(1),
        range(1, 31),
        range(31, 37),
        range(37, 57),
    ]
    assert table.peers(0) and not table.peers(32)


def test_still_seconds_outlasts_a_burst_of_photographs():
    assert timetable([3] * 40, photographs=True, still=60).window(50).schedule.still == 4


@pytest.mark.parametrize("photographs", [False, True, "some"])
def test_stable_frames_read_the_same_after_any_change(photographs):
    random, stayed = np.random.default_rng(1), 0
    for _ in range(40):
        lengths = random.choice([1, 3, 8, 400], random.integers(1, 130), p=[0.3, 0.4, 0.28, 0.02]).tolist()
        old, new = (
            [
                *lengths[:-1],
                lengths[-1] + random.choice([0, 0, 2, 400]) * (photographs != "some"),
                *[3] * random.choice([0, 0, 1, 30]),
            ]
            for _ in range(2)
        )
        if old == new or sum(old) == sum(new) == sum(lengths):
            continue
        before, after = timetable(old, photographs), timetable(new, photographs)
        stayed += (stable := after.stable_frames(sum(lengths), sum(old)))
        for frame in {*range(0, stable, 7), *range(max(stable - 3, 0), stable)}:
            assert reads(before, frame) == reads(after, frame), (old, new, frame)
    assert stayed > 1000


def test_the_nearest_patch_matches_a_plain_search():
    random, side, shifts = np.random.default_rng(2), familiar.PATCH, familiar.SHIFTS
    frame, pictures = (
        random.integers(256, size=(3, 20, 20), dtype="u1"),
        random.integers(256, size=(2, 3, 52, 52), dtype="u1"),
    )
    points, out = np.array([[0, 13], [13, 2]]), np.empty((2, 2), np.int64)
    familiar._nearest(frame, pictures, points, np.empty(shifts, np.uint16), out)
    patches = sliding_window_view(pictures.astype(int), (side, side), (2, 3))
    for (y, x), found in zip(points, out, strict=True):
        apart = patches[:, :, y : y + shifts, x : x + shifts] - frame[:, None, None, y : y + side, x : x + side]
        assert np.array_equal(found, np.abs(apart).sum(axis=(1, 4, 5)).min(axis=(1, 2)))


def test_swaying_scenery_is_familiar_and_an_animal_in_it_is_not():
    scene = np.moveaxis(yard(), 2, 0).astype(np.uint8)
    scenery = familiar.FamiliarScenery([np.roll(scene, 2 * n, axis=2) for n in range(-3, 3)])
    frame, mask = np.roll(scene, 8, axis=2), np.zeros(scene.shape[1:], bool)
    mask[20:36, 24:40] = mask[40:56, 56:72] = True
    frame[:, 40:56, 56:72] = 200
    found = scenery.recognise(mask, frame)
    assert found[20:36, 24:40].all()
    assert not found[40:].any()
