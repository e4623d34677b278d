"""Events of all motion: foreground that is found only now and then, and specks beside it."""

import pytest

import tensorbg
from stores import blocks, write_store


def events_of(tmp_path, masks, **options):
    return tensorbg.open_results(write_store(tmp_path / "s.zarr", masks, rate=25)).events(all_motion=True, **options)


@pytest.mark.parametrize(("every", "expected"), [(2, [[50, 248]]), (3, [[50, 248]]), (12, [])])
def test_an_object_that_is_missed_in_some_frames_counts_and_a_pulse_at_keyframes_does_not(tmp_path, every, expected):
    masks = blocks(400, *((frame, frame) for frame in range(50, 250, every)), (300, 300), (302, 302))
    assert events_of(tmp_path, masks)[["start_frame", "end_frame"]].values.tolist() == expected


def test_frames_add_up_across_midnight(tmp_path):
    for day, start, active in (1, "2026-03-01T23:59:58", (44, 46, 48)), (2, "2026-03-02T00:00:00", (1, 3)):
        masks = blocks(50, *((frame, frame) for frame in active))
        write_store(tmp_path / f"2026-03-0{day}.zarr", masks, [(start, 50)], rate=25)
    assert tensorbg.open_results(tmp_path).events(all_motion=True).duration.tolist() == [0.4]


@pytest.mark.parametrize(
    ("other", "box"),
    [
        ((55, 35, 58, 38), [10, 10, 20, 22]),  # a distant speck
        ((13, 6, 16, 9), [10, 6, 20, 22]),  # a head that is not joined to its body
        ((50, 30, 58, 38), [10, 10, 58, 38]),  # a second object
    ],
)
def test_the_box_leaves_out_only_distant_specks(tmp_path, other, box):
    events = events_of(tmp_path, blocks(40, (10, 30), (20, 20, *other)))
    assert events[["left", "top", "right", "bottom"]].values.tolist() == [box]
