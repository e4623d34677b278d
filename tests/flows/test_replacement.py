"""A finished result gives way only to a finished replacement, from the same footage, which can be read now."""

import errno
import json
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import barcodes
import tensorbg
from archive_life import failing_disk, live
from barcodes import expected, shown
from clips import moving_pattern, write_video
from runs import assert_same_values, contents, open_plainly, receipts, stored_values
from tensorbg import TensorbgError
from tensorbg.api import request_for
from tensorbg.cli.verify import upgrade_all, verify_all
from tensorbg_core.errors import COMPLETE, PARTIAL
from tensorbg_core.methods import METHODS
from tensorbg_flows.run.execution import execute
from tensorbg_storage.backends.disk import Disk
from tensorbg_storage.footage import write_image
from tensorbg_storage.store import store as store_module
from tensorbg_storage.store.store import Store, find_stores, read_root

NOON = datetime(2026, 3, 1, 12)


def minute(number):
    return NOON + timedelta(minutes=number)


@pytest.fixture(autouse=True)
def barcode_method(monkeypatch):
    monkeypatch.setitem(METHODS, "barcode", barcodes.Barcode)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "s.zarr"


@pytest.fixture
def record(tmp_path):
    return lambda number, take, count=200, **options: barcodes.record(
        tmp_path / "in", minute(number), take, count, **options
    )


@pytest.fixture
def run(tmp_path, store):
    def run(output=store, source=tmp_path / "in", **options):
        return execute(request_for(source, output, {"method": "barcode", "tensor_every": 170} | options))

    return run


def faults_of(store):
    return " ".join(open_plainly(store).attrs["faults"].values())


def spoil(path, how, record):
    if how == "cut":
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 10 // 188 * 188])
    elif how == "emptied":
        path.write_bytes(b"")
    elif how == "deleted":
        path.unlink()
    else:
        record(1, 9, {"shorter recording": 50, "equal recording": 200, "longer recording": 400}[how])


SPOILT = ["cut", "emptied", "shorter recording", "equal recording", "longer recording"]


@pytest.mark.parametrize("how", SPOILT)
def test_results_stay_when_their_file_is_spoilt_and_the_run_says_so(record, run, store, how):
    record(0, 0)
    spoil_me = record(1, 1)
    run()
    spoil(spoil_me, how, record)
    record(2, 2)
    assert [run().status, run().status] == [PARTIAL, PARTIAL]
    assert shown(store) == expected(minute(0), 0, 200) | expected(minute(1), 1, 200) | expected(minute(2), 2, 200)
    assert spoil_me.name in faults_of(store)
    record(1, 1)
    assert run().status == COMPLETE


def test_another_recording_that_opens_with_the_same_picture_is_not_taken_for_growth(record, run, store, tmp_path):
    path = record(0, 0)
    run()
    other = barcodes.record(tmp_path / "other", minute(0), 7, 400).read_bytes()
    path.write_bytes(path.read_bytes()[: 30 * 188] + other[30 * 188 :])
    assert run().status == PARTIAL
    assert shown(store) == expected(minute(0), 0, 200)


@pytest.mark.parametrize("given", ["the same footage", "other footage"])
@pytest.mark.parametrize("how", [*SPOILT, "deleted"])
def test_overwrite_spares_results_that_cannot_be_made_again(record, run, store, tmp_path, how, given):
    record(0, 0)
    spoil_me = record(1, 1)
    run()
    spoil(spoil_me, how, record)
    source = tmp_path / "in" if given == "the same footage" else barcodes.record(tmp_path / "other", NOON, 5, 20)
    before = contents(store)
    with pytest.raises(TensorbgError, match=rf"will not replace .*{spoil_me.name}"):
        run(source=source, overwrite=True)
    with pytest.raises(TensorbgError, match=r"threshold was 128 and is now 99\); give another store$") as refusal:
        run(threshold=99)
    assert "--overwrite" not in str(refusal.value)
    assert contents(store) == before


def test_a_file_in_cold_storage_counts_as_gone(record, run, store, monkeypatch):
    """Its size and its times can be had, so the index is trusted, but its bytes cannot."""
    cold, real_open = record(0, 0), Path.open
    run()

    def open_unless_cold(path, *arguments, **options):
        if path == cold:
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return real_open(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", open_unless_cold)
    with pytest.raises(TensorbgError, match=r"will not replace .* may not be read"):
        run(overwrite=True)
    record(1, 1)
    assert [run().status, run().status] == [COMPLETE, COMPLETE]
    assert shown(store) == expected(minute(0), 0, 200) | expected(minute(1), 1, 200)


def test_overwrite_takes_other_footage_while_the_old_can_be_read(record, run, store, tmp_path):
    record(0, 0, 400)
    run()
    assert run(source=barcodes.record(tmp_path / "other", NOON, 5, 20), overwrite=True, tensor_every=0).computed == 20
    assert shown(store) == expected(NOON, 5, 20)
    run(tmp_path / "fresh.zarr", tmp_path / "other", tensor_every=0)
    assert contents(store).keys() - {Path("_tensorbg/work/index")} >= set(map(Path, ["mask/c/0/0/0", "zarr.json"]))
    assert not (store / "tensor").exists() and not (store / "mask/c/1/0/0").exists()
    assert open_plainly(store, consolidated=False).identical(open_plainly(tmp_path / "fresh.zarr"))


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


@pytest.mark.parametrize("kind", ["videos", "images"])
def test_a_swapped_card_at_the_same_path_is_not_passed_over(record, run, store, tmp_path, kind):
    def fill(take, seconds):
        shutil.rmtree(tmp_path / "in", ignore_errors=True)
        barcodes.record(tmp_path / "in", NOON + timedelta(seconds=seconds), take, 200 - 20 * seconds)
        if kind == "images":
            next((tmp_path / "in").iterdir()).unlink()
            for n in range(seconds, 6):
                write_image(tmp_path / f"in/{minute(n):%F_%H-%M-%S}.png", np.full((16, 32), 100 * take + n, np.uint8))

    fill(1, 0)
    run()
    before = stored_values(store)
    fill(2, 2)
    assert run().status == PARTIAL
    assert_same_values(stored_values(store), before)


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


@pytest.mark.parametrize("mend", ["verify", "run"])
@pytest.mark.parametrize(
    "content", [None, b"", b'{"attributes": {"tensorbg_for', b"[]", b'{"attributes": {}}', "count"]
)
def test_a_damaged_root_is_restored_from_the_store_itself(record, run, store, content, mend, caplog):
    record(0, 0, 400)
    run(timezone="Europe/Berlin")
    root = json.loads((store / "zarr.json").read_text())
    root["attributes"]["site"] = "gate"
    (store / "zarr.json").write_text(json.dumps(root))
    run(timezone="Europe/Berlin")
    before = open_plainly(store)
    if content == "count":
        content = (store / "zarr.json").read_bytes().replace(b'"count": 400', b'"count": 200')
    (store / "zarr.json").unlink() if content is None else (store / "zarr.json").write_bytes(content)
    assert Store.open(store).totals().frames == 400
    assert "`tensorbg verify` restores it" in caplog.text
    assert verify_all(str(store)) == 0 if mend == "verify" else run(timezone="Europe/Berlin").computed == 0
    assert open_plainly(store).identical(before)


@pytest.mark.parametrize("how", ["deleted", "changed"])
@pytest.mark.parametrize("name", ["mask", "valid", "foreground_fraction", "foreground_count", "heat", "tensor", "time"])
def test_our_own_reads_never_take_a_lost_file_for_background(record, run, store, name, how):
    record(0, 0, 400)
    run()
    path = max(path for path in (store / name / "c").rglob("*") if path.is_file())
    path.unlink() if how == "deleted" else path.write_bytes(path.read_bytes()[:-1] + b"?")
    with pytest.raises(TensorbgError, match=rf"is damaged: .*{name}.*run `tensorbg verify`"):
        Store.open(store).array(name)[:]


def test_a_reader_is_told_if_a_run_moves_its_frames_but_not_if_it_adds_some(record, run, store, monkeypatch):
    monkeypatch.setattr(store_module, "FRESH_SECONDS", 0)
    record(0, 0), record(2, 2)
    run()
    mask = Store.open(store).array("mask")
    before = mask[:]
    record(3, 3)
    run()
    np.testing.assert_array_equal(mask[:], before)
    record(1, 1)
    run()
    with pytest.raises(TensorbgError, match="open it again"):
        mask[:]


def test_a_link_to_a_store_does_not_list_it_twice(record, run, tmp_path):
    record(0, 0, 20)
    run(tmp_path / "out/{date}.zarr")
    for name in "latest", "0-first":
        (tmp_path / "out" / name).symlink_to("2026-03-01.zarr")
    assert find_stores(tmp_path / "out") == [tmp_path / "out/2026-03-01.zarr"]


def test_fields_can_be_removed_and_the_store_still_grows(record, run, store, tmp_path):
    record(0, 0, 400)
    run()
    assert upgrade_all(str(store), without_fields=True) == verify_all(str(store)) == 0
    assert not list(store.glob("tensor*"))
    record(1, 1)
    grown = tensorbg.run(tmp_path / "in", store, method="barcode")
    assert "tensor" not in grown and len(shown(store)) == 600


def test_regions_follow_a_change_of_resolution_between_days(record, run, tmp_path):
    options = {"ignore": {"top": "0,0,32,4"}, "regions": {"left": "0,0,8,16"}}
    first = record(0, 0, 300)
    run(tmp_path / "out/{date}.zarr", **options)
    first.unlink()
    record(24 * 60, 0xFF00, 300, scale=2)
    for _ in range(2):
        assert run(tmp_path / "out/{date}.zarr", **options).status == COMPLETE
    ds = open_plainly(tmp_path / "out/2026-03-02.zarr")
    assert not ds.mask[:, :8].any() and ds.mask[:, 8:16].any()
    assert ds.attrs["tensorbg_regions"]["left"].endswith("@32x16")


def test_a_new_region_is_refused_where_it_may_have_been_drawn_on_either_size(record, run, tmp_path):
    record(0, 0, 20)
    run(daily := tmp_path / "out/{date}.zarr", ignore={"top": "0,0,32,4"})
    record(24 * 60, 0xFF00, 20, scale=2)
    [failure] = run(daily, ignore={"top": "0,0,64,8"}, from_date="2026-03-02").failures
    assert "ending it in ' @64x32' or ' @32x16'" in str(failure)
    assert run(daily, ignore={"top": "0,0,64,8 @64x32"}, from_date="2026-03-02").status == COMPLETE


def test_a_run_never_writes_inside_another_store(record, run, store):
    record(0, 0, 20)
    run()
    for inner in "inner.zarr", "mask/c/7", "days/{date}.zarr":
        with pytest.raises(TensorbgError, match="is within the store"):
            run(store / inner)


def test_a_file_that_is_cut_and_written_on_keeps_its_results(record, run, store, tmp_path):
    path = record(0, 0, 400)
    run()
    other = barcodes.record(tmp_path / "other", minute(0), 7, 600).read_bytes()
    cut = path.stat().st_size * 9 // 10 // 188 * 188
    path.write_bytes(path.read_bytes()[:cut] + other[cut:])
    assert run().status == PARTIAL
    assert shown(store) == expected(minute(0), 0, 400)


def numbered(folder, numbers):
    folder.mkdir(exist_ok=True)
    for n in numbers:
        write_image(folder / f"{n:04}.jpg", np.random.default_rng(n).integers(0, 255, (16, 32, 3), np.uint8))


def test_results_of_lost_images_stay_though_the_folder_has_grown(run, store, tmp_path):
    numbered(tmp_path / "in", range(8))
    run()
    before = stored_values(store)
    (tmp_path / "in/0003.jpg").unlink()
    numbered(tmp_path / "in", range(8, 12))
    assert run().status == PARTIAL
    assert_same_values(stored_values(store), before)


def test_an_image_that_was_half_written_does_not_stop_a_folder_from_growing(run, store, tmp_path):
    numbered(tmp_path / "in", range(4))
    last = tmp_path / "in/0003.jpg"
    last.write_bytes(last.read_bytes()[: last.stat().st_size * 3 // 4])
    run()
    numbered(tmp_path / "in", range(3, 8))
    assert run().status == COMPLETE
    assert open_plainly(store).valid.values.tolist() == [True] * 8


@pytest.mark.parametrize("state", ["cut in a packet", "padded", "damaged"])
def test_a_file_that_is_finished_or_restored_is_the_same_recording(record, run, store, state):
    path = record(0, 0)
    whole = path.read_bytes()
    half = len(whole) // 2
    unsound = {
        "cut in a packet": whole[: half + 100],
        "padded": whole[:half].ljust(3 * len(whole), b"\0"),
        "damaged": whole[:half] + bytes(3000) + whole[half + 3000 :],
    }
    path.write_bytes(unsound[state])
    run()
    path.write_bytes(whole)
    assert run().status == COMPLETE
    assert shown(store) == expected(minute(0), 0, 200)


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


def test_a_fault_ends_when_its_cause_is_removed_unless_footage_is_missing(record, run, tmp_path):
    record(0, 0, 20), record(2, 2, 20)
    stray = record(3, 3, 20).rename(tmp_path / "in/current.ts")
    assert run().status == PARTIAL
    stray.rename(tmp_path / "in/cam_20260301_120300.ts")
    assert run().status == COMPLETE
    (broken := record(1, 1, 20)).write_bytes(b"junk")
    assert run().status == PARTIAL
    broken.unlink()
    assert run().status == PARTIAL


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
