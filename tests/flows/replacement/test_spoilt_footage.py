"""Results stay when their footage is cut short, replaced or out of reach."""

import errno
import shutil
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

import barcodes
from barcodes import NOON, expected, minute, shown
from runs import assert_same_values, contents, faults_of, open_plainly, stored_values
from tensorbg import TensorbgError
from tensorbg_core.errors import COMPLETE, PARTIAL
from tensorbg_storage.footage import write_image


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
