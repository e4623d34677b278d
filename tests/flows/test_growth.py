"""Stores that take in footage as it arrives, changes and is deleted."""

import shutil
from datetime import date, datetime, timedelta

import numpy as np
import pytest

import tensorbg
from archives import FRAMES, NOON, record, record_run
from runs import assert_same_values, contents, open_plainly, receipts, stored_values
from tensorbg.api import request_for
from tensorbg_core.errors import COMPLETE, FAILED, PARTIAL
from tensorbg_core.methods.lookahead import timetable
from tensorbg_flows.run.execution import execute
from tensorbg_storage.backends.disk import Disk
from tensorbg_storage.footage import write_image

# Short windows and segments, so that 1,500 frames hold many.
SETTINGS = {
    "lookahead": {"still_seconds": 3, "tensor_every": 70},
    "thinned": {"still_seconds": 3, "sample_fps": 4, "tensor_every": 70},
    "tensor-log": {"method": "tensor-log", "segment": 220, "lead_in": 30},
    "subspace": {"method": "subspace"},
}


@pytest.fixture
def footage(tmp_path):
    return tmp_path / "in"


@pytest.fixture
def run(footage, tmp_path):
    def run(store="s.zarr", kind="lookahead", **options):
        return execute(request_for(footage, tmp_path / store, SETTINGS[kind] | options))

    return run


@pytest.mark.parametrize("kind", SETTINGS)
def test_three_runs_equal_one(footage, run, tmp_path, kind):
    for first, stop in (0, 100), (100, 1100), (1100, 1500):
        record_run(footage, first, stop)
        last = run(kind=kind)
    whole = run("whole.zarr", kind)
    assert_same_values(stored_values(tmp_path / "s.zarr"), stored_values(tmp_path / "whole.zarr"))
    assert 0 < last.computed <= whole.computed / 2
    before = contents(tmp_path / "s.zarr")
    assert run(kind=kind).computed == 0
    assert contents(tmp_path / "s.zarr") == before


def test_many_files_give_the_masks_of_one_and_each_frame_can_be_traced(footage, run, tmp_path):
    files = record_run(footage, 0, 400, each=70)
    run()
    ds = open_plainly(tmp_path / "s.zarr")
    np.testing.assert_array_equal(ds.mask, tensorbg.segment(FRAMES[:400], source_fps=10, still_seconds=3))
    np.testing.assert_array_equal(ds.time, np.datetime64(NOON, "ns") + np.arange(400) * np.timedelta64(100, "ms"))
    frame = ds.sel(time="2026-03-01 12:00:15.3")
    assert (ds.attrs["sources"][int(frame.source)]["path"], frame.source_frame) == (str(files[2]), 13)


@pytest.mark.parametrize("change", ["late", "longer", "mended"])
def test_a_change_is_taken_in_from_its_place_on(footage, run, tmp_path, monkeypatch, change):
    # These two minutes stand for a long recording. A clip is compared as a whole, and so is computed again as a whole.
    monkeypatch.setattr(timetable, "LONGEST_CLIP_SECONDS", 5)
    path = record_run(footage, 0, 1200)[10]
    if change == "late":
        path.unlink()
    elif change == "mended":
        path.write_bytes(b"")
    elif change == "longer":
        record(footage, 100, FRAMES[1000:1040])
    assert run().status == (PARTIAL if change == "mended" else COMPLETE)
    record(footage, 100, FRAMES[1000:1100])
    again = run()
    run("whole.zarr")
    assert_same_values(stored_values(tmp_path / "s.zarr"), stored_values(tmp_path / "whole.zarr"))
    assert again.status == COMPLETE
    assert again.computed <= 600


def test_one_file_that_grows_is_not_computed_from_its_start(footage, run, tmp_path):
    frames = np.concatenate([FRAMES, FRAMES[::-1]])[:, :8, :8]
    for count in 2200, 2500:
        record(footage, 0, frames[:count], "live.mkv")
        computed = run(kind="subspace").computed
    run("whole.zarr", "subspace")
    assert_same_values(stored_values(tmp_path / "s.zarr"), stored_values(tmp_path / "whole.zarr"))
    assert computed <= 1600


@pytest.mark.parametrize("kind", ["lookahead", "thinned", "tensor-log"])
@pytest.mark.parametrize("deleted", [3, 8])
def test_results_stay_when_their_sources_are_deleted(footage, run, tmp_path, kind, deleted, caplog):
    files = record_run(footage, 0, 800)
    run(kind=kind)
    before = open_plainly(tmp_path / "s.zarr")
    for path in files[:deleted]:
        path.unlink()
    if deleted < len(files):
        assert run(kind=kind).computed == 0
    record_run(footage, 800, 1000)
    assert run(kind=kind).status == COMPLETE
    after, kept = open_plainly(tmp_path / "s.zarr"), int((before.frame < 100 * deleted).sum())
    assert after.isel(time=slice(kept), tensor_time=slice(kept // 250), heat_time=slice(kept // 300)).equals(
        before.isel(time=slice(kept), tensor_time=slice(kept // 250), heat_time=slice(kept // 300))
    )
    assert after.valid.all()
    assert after.frame[-1] >= 997
    assert after.mask[-50:].any()
    assert "Some sources are gone" in caplog.text


def test_a_late_file_before_deleted_ones_is_told_and_changes_nothing(footage, run, tmp_path):
    files = record_run(footage, 0, 400)
    late = files[1].rename(tmp_path / "late")
    run()
    before = stored_values(tmp_path / "s.zarr")
    files[2].unlink()
    late.rename(files[1])
    outcome = run()
    assert outcome.status == PARTIAL
    assert "came late, but some recordings from then on are gone" in outcome.summaries[None].news[0]
    assert_same_values(stored_values(tmp_path / "s.zarr"), before)


def test_a_crash_at_any_write_of_a_growth_loses_nothing(footage, run, tmp_path, monkeypatch):
    files = record_run(footage, 0, 380, each=190)
    run("old.zarr", "subspace")
    kept = open_plainly(tmp_path / "old.zarr").mask
    for path in files:
        path.unlink()
    record_run(footage, 380, 420)
    shutil.copytree(tmp_path / "old.zarr", tmp_path / "clean.zarr")
    run("clean.zarr", "subspace")
    write, left = Disk.write, [0]

    def mortal(folder, *arguments, **options):
        left[0] -= 1
        if left[0] < 0:
            raise OSError(28, "No space left on device")
        write(folder, *arguments, **options)

    for survived in range(40):
        left[0], store = survived, shutil.copytree(tmp_path / "old.zarr", tmp_path / f"{survived}.zarr")
        with monkeypatch.context() as patch:
            patch.setattr(Disk, "write", mortal)
            try:
                run(store.name, "subspace")
                break
            except tensorbg.TensorbgError:
                np.testing.assert_array_equal(open_plainly(store).mask[:380], kept)
        run(store.name, "subspace")
        assert_same_values(stored_values(store), stored_values(tmp_path / "clean.zarr"))
    assert 8 < survived < 39


def test_results_stay_as_dated_images_roll_over(footage, run, tmp_path):
    footage.mkdir()
    paths = [footage / f"{NOON + timedelta(minutes=5 * n):%F_%H-%M-%S}.png" for n in range(30)]
    for first, stop in (0, 8), (3, 10), (5, 10), (9, 20), (26, 30), (26, 30):
        for n, path in enumerate(paths[:stop]):
            path.unlink(missing_ok=True) if n < first else path.exists() or write_image(path, FRAMES[n])
        assert run().status == COMPLETE
    minutes = (open_plainly(tmp_path / "s.zarr").time - np.datetime64(NOON)) / np.timedelta64(5, "m")
    assert minutes.values.tolist() == [*range(20), *range(26, 30)]
    with pytest.raises(tensorbg.TensorbgError, match="is gone"):
        run(overwrite=True)


def test_a_file_that_was_only_away_leaves_no_trace(footage, run, tmp_path):
    first = record_run(footage, 0, 400)[0]
    run()
    receipts(tmp_path / "s.zarr")[0].unlink()
    away = first.rename(tmp_path / "away")
    assert run().status == PARTIAL
    away.rename(first)
    assert [run().status, run().computed, run("whole.zarr").status] == [COMPLETE, 0, COMPLETE]
    assert_same_values(stored_values(tmp_path / "s.zarr"), stored_values(tmp_path / "whole.zarr"))


def test_a_file_that_is_renamed_when_it_is_closed_is_not_gone(footage, run, tmp_path):
    record_run(footage, 0, 100)
    unfinished = record(footage, 10, FRAMES[100:130])
    unfinished = unfinished.rename(f"{unfinished}.part")
    run()
    unfinished.unlink()
    record(footage, 10, FRAMES[100:200])
    run(), run("whole.zarr")
    assert_same_values(stored_values(tmp_path / "s.zarr"), stored_values(tmp_path / "whole.zarr"))


def test_files_timed_by_their_folder_keep_their_times_but_those_timed_by_start_cannot(footage, run, tmp_path):
    parts = [record(footage, 0, FRAMES[20 * n :][:20], f"%F_%H-%M-%S/part{n}.mkv") for n in range(2)]
    run(), run("started.zarr", start="2026-01-01")
    parts[0].unlink()
    record(footage, 0, FRAMES[40:60], "%F_%H-%M-%S/part2.mkv")
    run()
    assert open_plainly(tmp_path / "s.zarr").time[-1] == np.datetime64("2026-03-01T12:00:05.9")
    with pytest.raises(tensorbg.TensorbgError, match="some are gone"):
        run("started.zarr", start="2026-01-01")


def test_other_footage_is_refused_and_moved_footage_is_not(footage, run, tmp_path):
    files = record_run(footage, 0, 200)
    run()
    with pytest.raises(tensorbg.TensorbgError, match=r"120010\.mkv is not among the sources"):
        tensorbg.run(files[0], tmp_path / "s.zarr", **SETTINGS["lookahead"])
    with pytest.raises(tensorbg.TensorbgError, match="timezone was not set and is now UTC"):
        run(timezone="utc")
    moved = footage.rename(tmp_path / "moved")
    assert execute(request_for(moved, tmp_path / "s.zarr", SETTINGS["lookahead"])).computed == 0
    assert str(moved) in open_plainly(tmp_path / "s.zarr").attrs["sources"][0]["path"]


def test_a_name_that_the_recorder_uses_again_is_not_a_change(footage, run):
    record(footage, 0, FRAMES[:30], "loop.mkv")
    run()
    record(footage, 0, FRAMES[30:60], "loop.mkv")
    with pytest.raises(tensorbg.TensorbgError, match=r"loop\.mkv is another recording"):
        run()


@pytest.fixture
def three_days(footage):
    return [record(footage, datetime(2026, 3, day, 23, 59, 58), FRAMES[40 * day : 40 * day + 40]) for day in (1, 2)]


def test_a_late_file_touches_only_its_own_day(footage, run, tmp_path, three_days):
    assert run("out/{date}.zarr", timezone="Europe/Berlin").computed == 80
    before = {path.name: contents(path) for path in (tmp_path / "out").glob("*.zarr")}
    assert sorted(before) == ["2026-03-01.zarr", "2026-03-02.zarr", "2026-03-03.zarr"]
    assert open_plainly(tmp_path / "out/2026-03-02.zarr").time[0] == np.datetime64("2026-03-01T23:00")
    record(footage, datetime(2026, 3, 2, 9), FRAMES[:10])
    assert [s.computed for s in run("out/{date}.zarr", timezone="Europe/Berlin").summaries.values()] == [0, 50, 0]
    assert [name for name in before if contents(tmp_path / "out" / name) != before[name]] == ["2026-03-02.zarr"]


def test_from_and_until_choose_days_that_equal_those_of_a_whole_run(footage, tmp_path, three_days):
    some = tensorbg.run(footage, tmp_path / "some/{date}.zarr", from_date="2026-03-02", until_date="20260302")
    every = tensorbg.run(footage, tmp_path / "all/{date}.zarr")
    assert list(some) == [date(2026, 3, 2)]
    assert some[date(2026, 3, 2)].identical(every[date(2026, 3, 2)])
    with pytest.raises(tensorbg.TensorbgError, match="no footage in the days"):
        tensorbg.run(footage, tmp_path / "some/{date}.zarr", from_date="2027-01-01")


def test_a_day_that_fails_does_not_stop_the_others(run, tmp_path, three_days):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/2026-03-02.zarr").write_text("mine")
    outcome = run("out/{date}.zarr")
    assert (outcome.status, outcome.computed) == (FAILED, 40)
    assert "2026-03-02.zarr is not a tensorbg store" in str(outcome)
