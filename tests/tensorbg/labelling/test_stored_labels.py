"""Which track a stored label belongs to, and questions that are narrowed by label."""

import shutil

import numpy as np
import pytest

import tensorbg
from stores import write_store
from tensorbg.cli import main
from tensorbg_storage.store.labels import LABELS, Label, add_labels, recordings_at
from tensorbg_storage.store.store import Store

FILES = [("2026-03-01T12:00", 200)]


def crossing(*walkers):
    """Masks with a block for each walker, given its first frame and its top."""
    masks = np.zeros((200, 60, 120), bool)
    for first, top in walkers:
        for frame, left in enumerate(range(2, 111, 3), first):
            masks[frame, top : top + 12, left : left + 8] = True
    return masks


def give_labels(path, names):
    store, labels = Store.open(path), []
    for track, name in zip(tensorbg.open_results(path).tracks().itertuples(), names, strict=False):
        time, box = track.best_time.value, (track.left, track.top, track.right, track.bottom)
        labels.append(Label(name, 0.9, time, *box, time, int(recordings_at(store, np.array([time]))[0]), "test"))
    add_labels(store, labels, classes=["person", "car", "dog"])


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    """A person and a car cross side by side. A third object, which comes later, has no label."""
    path = write_store(tmp_path_factory.mktemp("street") / "s.zarr", crossing((60, 4), (62, 40), (150, 20)), FILES)
    give_labels(path, ["person", "car"])
    return path


def test_every_question_about_objects_takes_a_label(street, caplog, capsys):
    results = tensorbg.open_results(street)
    assert results.tracks().label.tolist() == ["person", "car", ""]
    assert results.tracks(label="Vehicle")[["id", "label_score"]].values.tolist() == [[2, 0.9]]
    assert "have no label" in caplog.text
    assert results.events(label="person")[["start_frame", "tracks"]].values.tolist() == [[60, [1]]]
    assert results.counts("60,0,60,59", label=["person, car"])["count"].sum() == 2
    main(["events", str(street), "--label", "car", "--label", "dog", "--format", "csv"])
    assert capsys.readouterr().out.splitlines()[1].endswith(",2")


def test_an_empty_answer_says_which_labels_there_are(street, caplog):
    assert tensorbg.open_results(street).events(label="persons").empty
    assert "did you mean 'person'" in caplog.text
    assert "3 objects without that label (1 person, 1 car, 1 not labelled)" in caplog.text


@pytest.mark.parametrize("options", [{"label": 3}, {"label": " "}, {"label": "car", "all_motion": True}])
def test_a_label_that_cannot_be_meant_is_refused(street, options):
    with pytest.raises(tensorbg.TensorbgError, match="label"):
        tensorbg.open_results(street).tracks(**options)


def test_labels_follow_their_objects_when_the_tracks_change(street, tmp_path):
    """An earlier object has taken the first id, and the person is gone."""
    other = write_store(tmp_path / "s.zarr", crossing((5, 4), (62, 40)), FILES)
    with pytest.raises(tensorbg.TensorbgError, match="no labels yet"):
        tensorbg.open_results(other).counts("60,0,60,59", label="car")
    shutil.copy(street / LABELS, other / LABELS)
    assert tensorbg.open_results(other).tracks().label.tolist() == ["", "car"]


def test_labels_do_not_go_to_other_footage_at_the_same_times(street, tmp_path):
    files = [("2026-03-01T11:59:59", 10), ("2026-03-01T12:00", 190)]
    other = write_store(tmp_path / "s.zarr", crossing((70, 4), (72, 40)), files)
    shutil.copy(street / LABELS, other / LABELS)
    assert tensorbg.open_results(other).tracks().label.tolist() == ["", ""]


def test_damaged_labels_are_reported_and_can_be_made_again(street, tmp_path, caplog):
    copy = shutil.copytree(street, tmp_path / "s.zarr")
    (copy / LABELS).write_bytes((copy / LABELS).read_bytes()[:-5])
    assert not tensorbg.open_results(copy).tracks().label.any()
    assert "are damaged" in caplog.text
    give_labels(copy, ["dog"])
    assert tensorbg.open_results(copy).tracks(label="animal").id.tolist() == [1]
