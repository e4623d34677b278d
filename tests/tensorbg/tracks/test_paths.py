"""Crossings, stays and speeds of given paths, against answers worked out frame by frame or by hand."""

import numpy as np
import pytest

from tensorbg.queries.tracks.crossings import find_crossings
from tensorbg.queries.tracks.paths import Paths
from tensorbg.queries.tracks.presence import box_stays
from tensorbg.queries.tracks.travel import measure_travel

SECOND = 10**9
SHAPE = (200, 300)
UPRIGHT = np.array([[100.0, 50], [100, 150]])


def paths_of(*tracks):
    """Each track is a list of the feet of a box of 20 by 20, a second apart."""
    feet = np.array([foot for track in tracks for foot in track], np.float32).reshape(-1, 2)
    numbers = np.array([number for number, track in enumerate(tracks) for _ in track], np.int32)
    times = np.array([n * SECOND for track in tracks for n in range(len(track))], np.int64)
    boxes = np.hstack([feet - (10, 20), feet + np.array([10, 0])])
    return Paths(numbers, times, boxes, np.full(len(feet), 400), np.ones(len(feet), bool))


def level(*xs, y=100):
    return [(x, y) for x in xs]


@pytest.mark.parametrize(
    ("track", "expected"),
    [
        (level(20, 180), ["rightward"]),
        (level(180, 100, 100, 20), ["leftward"]),
        (level(20, 105, 92, 110, 95, 108, 180), ["rightward"]),  # dithers, and goes on
        (level(20, 105, 92, 110, 20), []),  # dithers, and turns back
        (level(20, 180, 20), ["rightward", "leftward"]),
        (level(20, 112, 112, 112, 20), ["rightward", "leftward"]),  # steps just across, and stays
        (level(20, 109, 109, 109, 91, 91, 91, 180), ["rightward"]),  # dithers slowly
        (level(97, 180), ["rightward"]),  # is first seen at the line
        (level(99, 101, 98, 101), []),  # stands on it
        (level(20, 180, y=30), []),  # passes beyond an end
        ([(20, 100), (180, 100), (180, 190), (20, 190)], ["rightward"]),  # comes back round an end
        ([(20, 30), (105, 30), (105, 60), (95, 60), (95, 30), (180, 30)], []),
        (level(20), []),
    ],
)
@pytest.mark.parametrize("ends", [UPRIGHT, UPRIGHT[::-1]])
def test_crossings(track, expected, ends):
    paths = paths_of(level(250, 200), track, level(10, 30))
    found = find_crossings(paths, ends, "foot", np.ones(SHAPE, bool))
    assert found.direction.tolist() == expected
    assert set(found.track) <= {1}


def test_a_crossing_has_its_moment_and_goes_by_the_anchor():
    paths, everywhere = paths_of([(50, 40.5), (50, 140.5)]), np.ones(SHAPE, bool)
    line = np.array([[0.0, 90], [100, 110]])
    assert list(zip(*find_crossings(paths, line, "foot", everywhere), strict=True)) == [(0, 0.6 * SECOND, "downward")]
    assert find_crossings(paths, line, "centre", everywhere).time.tolist() == [0.695 * SECOND]
    assert not len(find_crossings(paths, line, "foot", ~everywhere).time)
    assert not len(find_crossings(paths_of(), line, "foot", everywhere).time)


@pytest.mark.parametrize("seed", range(3))
def test_stays_are_the_frames_in_which_a_box_overlaps_the_region(seed):
    random = np.random.default_rng(seed)
    paths = paths_of(*random.integers(20, 190, (5, 4, 2)).tolist())
    region = np.kron(random.random((4, 6)) < 0.5, np.ones((50, 50), bool))
    times = np.unique(np.append(random.integers(0, 3 * SECOND, 300), [SECOND, 3 * SECOND]))
    found, expected = np.zeros((2, 5, len(times)))
    for point, first, last, share in zip(*box_stays(paths, times, region), strict=True):
        found[paths.track[point], first : last + 1] += share
    for track in range(5):
        own = paths.track == track
        edges = np.floor([np.interp(times, paths.time[own], side) + 0.5 for side in paths.boxes[own].T]).astype(int)
        expected[track] = [region[top:bottom, left:right].mean() for left, top, right, bottom in edges.T]
    np.testing.assert_allclose(found, expected)


def test_speed_leaves_out_the_steps_in_which_the_frame_cuts_the_box():
    paths = paths_of(level(*range(-8, 312, 4)), level(50))
    paths.boxes[:] = paths.boxes.clip(0, 300)
    distance, speed = measure_travel(paths, SHAPE, "foot")
    np.testing.assert_allclose([distance, speed], [[298, np.nan], [4, np.nan]])


def test_speed_leaves_out_a_last_sliver_that_ends_a_pixel_short_of_the_edge():
    lefts = np.arange(-55, 300, 25)  # An object of 60 pixels goes 25 pixels a second.
    boxes = np.stack([lefts.clip(1), 0 * lefts + 80, (lefts + 60).clip(max=299), 0 * lefts + 100], 1, dtype=np.float32)
    track, times = np.zeros(len(lefts), np.int32), np.arange(len(lefts)) * SECOND
    paths = Paths(track, times, boxes, track + 400, track == 0)
    np.testing.assert_allclose(measure_travel(paths, SHAPE, "foot").speed, [25])
