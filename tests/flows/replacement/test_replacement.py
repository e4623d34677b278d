"""A finished result gives way only to a finished replacement, from the same footage, which can be read now."""

import shutil
from datetime import timedelta

import pytest

import barcodes
from archive_life import failing_disk, live
from barcodes import expected, minute, shown
from clips import moving_pattern, write_video
from runs import assert_same_values, contents, faults_of, open_plainly, receipts, stored_values
from tensorbg import TensorbgError
from tensorbg.api import request_for
from tensorbg.cli.verify import verify_all
from tensorbg_core.errors import COMPLETE, PARTIAL
from tensorbg_flows.run.execution import execute
from tensorbg_storage.backends.disk import Disk
from tensorbg_storage.store.store import read_root


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("methods", [["write"], ["write", "remove", "discard", "take_from"]], ids=["full", "killed"])
def test_a_late_file_and_a_failure_at_any_moment_lose_nothing(record, run, store, tmp_path, methods, overwrite):
    """The recorder then deletes everything, and `verify` needs no footage."""
    record(0, 0), record(2, 2)
    run()
    record(1, 1, 150)
    old, clean = shown(store), shutil.copytree(store, tmp_path / "clean.zarr")
    run(clean)
    states = set()
    for survived in range(1 + overwrite, 200, 3 if len(methods) == 1 else 11):
        copy = shutil.copytree(store, tmp_path / f"{survived}.zarr")
        with failing_disk(survived, *methods):
            try:
                run(copy, overwrite=overwrite)
                break
            except (TensorbgError, OSError):
                pass
        states.add(installing := read_root(Disk(copy)).is_installing)
        assert shown(copy).items() <= shown(clean).items() if installing else shown(copy) in (old, shown(clean))
        alone = shutil.copytree(copy, tmp_path / f"{survived}-alone.zarr")
        assert verify_all(str(alone)) == 0
        assert shown(alone) in (old, shown(clean))
        run(copy, overwrite=overwrite)
        assert_same_values(stored_values(copy), stored_values(clean))
        assert not (copy / "_tensorbg/work/replacement").exists()
    assert states == ({False} if methods == ["write"] else {False, True})
    assert 5 < survived < 185


def test_readers_see_the_old_results_while_new_ones_are_computed(record, run, store, tmp_path):
    record(0, 0), record(2, 2, 400)
    run()
    record(1, 1)
    old, seen = shown(store), []
    request = request_for(tmp_path / "in", store, {"method": "barcode", "tensor_every": 170})
    execute(request, lambda done, total: seen.append(shown(store) == old))
    assert seen and all(seen)
    assert len(shown(store)) == 800


def test_an_interrupted_replacement_resumes_unless_its_footage_has_changed(record, run, store, tmp_path):
    record(0, 0, 400), record(3, 3, 400)
    run()
    record(2, 2, 400)

    def interrupt(done, total):
        if len(receipts(store / "_tensorbg/work/replacement")) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        execute(request_for(tmp_path / "in", store, {"method": "barcode", "tensor_every": 170}), interrupt)
    same = shutil.copytree(store, tmp_path / "same.zarr")
    assert (len(shown(same)), run(same).computed, len(shown(same))) == (800, 0, 1200)
    record(1, 1, 10)
    assert run().computed == 910
    assert shown(store) == shown(same) | expected(minute(1), 1, 10)


def test_a_late_recording_does_not_displace_results_of_the_same_time(record, run, store, tmp_path):
    record(1, 1)
    run()
    late = barcodes.record(tmp_path / "in", minute(1) - timedelta(seconds=5), 2, 200)
    for overwrite in False, True:
        assert run(overwrite=overwrite).status == PARTIAL
        assert shown(store) == expected(minute(1) - timedelta(seconds=5), 2, 50) | expected(minute(1), 1, 200)
        assert late.name in faults_of(store)


def test_results_of_an_earlier_version_stay_and_the_store_grows_with_the_new(record, run, store, monkeypatch):
    record(0, 0), record(2, 2, 150)
    run()
    before = contents(store)
    monkeypatch.setattr(barcodes.Barcode, "version", 2)
    monkeypatch.setattr(barcodes.BarcodeModel, "stable_frames", lambda *_: 0)
    assert run().computed == 0
    assert contents(store) == before

    detect = barcodes.BarcodeModel.detect
    monkeypatch.setattr(
        barcodes.BarcodeModel, "detect", lambda *given: (d._replace(mask=d.mask | True) for d in detect(*given))
    )
    old = open_plainly(store)
    for grow in (lambda: record(2, 2, 200)), (lambda: record(3, 3)), (lambda: record(1, 1)):
        grow()
        outcome, ds = run(), open_plainly(store)
        assert ds.mask[:350].equals(old.mask) and ds.mask[350:].all() and ds.tensor[:3].equals(old.tensor)
        assert ds.attrs["tensorbg_earlier_methods"] == [{"start": 0, "stop": 350, "method_version": 1}]
        assert ds.attrs["settings"]["method_version"] == 2
    assert (outcome.status, ds.sizes["time"]) == (PARTIAL, 600)
    assert "came late, but an earlier version" in faults_of(store)
    assert run(overwrite=True).computed == 800
    assert open_plainly(store).attrs["tensorbg_earlier_methods"] == []


def test_a_file_with_b_frames_may_grow_across_an_upgrade_of_the_method(run, store, tmp_path, monkeypatch):
    (tmp_path / "in").mkdir()
    path = write_video(tmp_path / "in/cam_20260301_120000.ts", moving_pattern(90), 10, bf=3, b_strategy=0)
    whole, version = path.read_bytes(), 1
    for share in 0.5, 0.52, 0.54, 0.56, 1:
        path.write_bytes(whole[: int(len(whole) * share) // 188 * 188])
        monkeypatch.setattr(barcodes.Barcode, "version", version := version + 1)
        run()
    run(tmp_path / "fresh.zarr")
    assert open_plainly(store).mask.equals(open_plainly(tmp_path / "fresh.zarr").mask)


def test_deleting_a_late_file_that_was_cut_to_fit_moves_no_other(record, run, store, tmp_path):
    record(1, 1)
    run()
    late = barcodes.record(tmp_path / "in", minute(1) - timedelta(seconds=5), 2, 200)
    run()
    before = shown(store)
    late.unlink()
    assert (run().status, shown(store)) == (PARTIAL, before)


def test_a_run_finishes_the_interrupted_installation_of_a_day_whose_footage_is_gone(record, run, tmp_path):
    daily, day = tmp_path / "out/{date}.zarr", tmp_path / "out/2026-03-01.zarr"
    files = [record(1, 1), record(24 * 60, 2, 20)]
    run(daily)
    files[1] = record(0, 0)
    with failing_disk(3, "take_from"):
        run(daily)
    assert not shown(day)
    for path in files:
        path.unlink()
    assert run(daily).status == COMPLETE
    assert len(shown(day)) == 400


@pytest.mark.parametrize("seed", [0, 1])
def test_an_archive_loses_nothing_in_its_life(seed):
    counts = live(40, seed)
    assert counts["results at the end of a life"] > 300
