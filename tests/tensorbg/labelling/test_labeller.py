"""Labelling real footage with a function that goes by colour."""

import numpy as np
import pytest

import tensorbg
from clips import write_video
from tensorbg.cli import main

COLOURS = {"red": (220, 30, 30), "blue": (30, 30, 220)}


def record(folder, start, colour):
    """Write six seconds in which a block of a colour crosses the picture."""
    frames = np.random.default_rng(0).integers(100, 140, (48, 96, 1), np.uint8) * np.ones((60, 1, 1, 3), np.uint8)
    for frame, left in enumerate(range(2, 84, 3), 15):
        frames[frame, 16:30, left : left + 10] = COLOURS[colour]
    folder.mkdir(exist_ok=True)
    return write_video(folder / f"2026-03-01_{start}.mp4", frames, rate=10, crf=10)


def by_colour(picture):
    """Find the coloured block. A better detection in the corner must be passed over."""
    red, _, blue = np.asarray(picture, int).transpose(2, 0, 1)
    rows, columns = np.nonzero(abs(red - blue) > 100)
    box = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    return [("Cat", 1.0, (0, 0, 3, 3)), ("Red" if red.sum() > blue.sum() else "Blue", 0.9, box)]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one")
    tensorbg.run(record(folder, "12-00-00", "red"), folder / "s.zarr", workers=1)
    return tensorbg.open_results(folder / "s.zarr")


def test_labels_survive_growth_and_only_new_tracks_are_looked_at(tmp_path):
    footage, store = tmp_path / "footage", tmp_path / "s.zarr"
    first = record(footage, "12-00-00", "red")
    tensorbg.run(footage, store, workers=1)
    assert str(tensorbg.open_results(store).label(by_colour)) == "Labelled 1 track: 1 red."

    record(footage, "11-00-00", "blue")  # A late file gives the red block another id, and other frame numbers.
    tensorbg.run(footage, store, workers=1)
    results = tensorbg.open_results(store)
    assert results.tracks().label.tolist() == ["", "red"]
    first.unlink()
    summary = results.label(by_colour)
    assert (summary.labelled, summary.kept, summary.model_calls) == (1, 1, 1)
    assert results.label(by_colour).model_calls == 0

    summary = tensorbg.open_results(store).label(lambda _: "car", overwrite=True)
    assert "is gone" in str(summary)
    assert results.tracks().label.tolist() == ["car", "red"]


@pytest.mark.parametrize(
    ("answers", "label"),
    [
        ([[], None, []], "unknown"),
        ([("dog", 0.4)] * 3, "unknown"),
        ([("dog", 0.8), ("cat", 0.6), {"label": "cat", "score": 0.6}], "cat"),
    ],
)
def test_an_unsure_model_sees_three_views_which_vote(results, answers, label):
    remaining = iter(answers)
    assert results.label(lambda _: next(remaining), overwrite=True).model_calls == 3
    assert results.tracks().label.tolist() == [label]


@pytest.mark.parametrize("answer", [3, [("dog", 90)], [(1, 0.5)], [("dog", 0.5, (1, 2))], [{"name": "dog"}]])
def test_an_answer_that_cannot_be_read_is_shown(results, answer):
    with pytest.raises(tensorbg.TensorbgError, match="it must return a list of"):
        results.label(lambda _: answer, overwrite=True)


def test_without_the_extra_the_command_says_how_to_get_it(results, monkeypatch, capsys):
    monkeypatch.setattr("tensorbg.labelling.detectors.find_spec", lambda _: None)
    with pytest.raises(SystemExit):
        main(["label", str(results.cameras[0].stores[0].path)])
    assert "uv sync --extra label" in capsys.readouterr().err
