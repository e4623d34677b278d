"""Tracks in stores: their form, their joins, and the promises that they keep."""

import shutil

import numpy as np
import pandas as pd
import pytest

import tensorbg
from archives import FRAMES, record, record_run
from runs import contents, open_plainly
from stores import begin_store, blocks, write_store
from tensorbg_core.detector import Result
from tensorbg_core.errors import TensorbgError
from tensorbg_flows.run import tracking
from tensorbg_storage.backends.opening import folder_at
from tensorbg_storage.store.receipts import read_receipts, write_receipt
from tensorbg_storage.store.shard import write_shard
from tensorbg_storage.store.store import Store
from tensorbg_storage.store.update.damage import confirm_damage, find_damage
from tensorbg_storage.store.update.replacement import locked
from tensorbg_storage.tracks import windows
from tensorbg_storage.tracks.reading import joined_tracks, read_tracks
from tensorbg_storage.tracks.updating import has_current_tracks, update_tracks


@pytest.fixture
def short_windows(monkeypatch):
    monkeypatch.setattr(windows, "WINDOW_FRAMES", 300)
    monkeypatch.setattr(windows, "MARGIN_FRAMES", 300)


def walker(count, first, last, step=1, shape=(40, 120)):
    visits = [(n, n, 5 + step * (n - first), 10, 15 + step * (n - first), 30) for n in range(first, last + 1)]
    return blocks(count, *visits, shape=shape)


def test_a_walker_is_one_row_with_a_short_path_that_gives_back_every_box(tmp_path):
    store = Store.open(write_store(tmp_path / "s", walker(100, 10, 69)))
    tracks = read_tracks(store)
    [row] = tracks.table.itertuples()
    assert (row.id, row.kind, row.first_frame, row.last_frame, row.entry_x, row.exit_x) == (1, "object", 10, 69, 10, 69)
    assert (row.width, row.height, row.area, len(tracks.paths)) == (10, 20, 200, 3)
    boxes = tracks.boxes(store)
    assert boxes.frame.tolist() == list(range(10, 70))
    assert boxes.left.tolist() == list(range(5, 65))
    assert tracks.boxes(store, range(20, 22))["index"].tolist() == [20, 21]
    assert tracks.boxes(store, range(0, 5)).empty


def test_xarray_opens_the_store_and_its_tracks_with_no_warning(tmp_path):
    path = write_store(tmp_path / "s", walker(100, 10, 69), [("2026-05-01T12:00", 100)])
    for consolidated in True, False:
        assert open_plainly(path, consolidated=consolidated).mask.any()
        table = open_plainly(path / "tracks", consolidated=consolidated)
        assert table.first_time.values.tolist() == [pd.Timestamp("2026-05-01T12:00:01").value]
        assert open_plainly(path / "tracks/paths", consolidated=consolidated).left.values[0] == 5


def test_a_store_with_no_tracks_gives_the_same_and_is_not_changed(tmp_path):
    stored, bare = (write_store(tmp_path / str(flag), walker(100, 10, 69), tracks=flag) for flag in (True, False))
    before = contents(bare)
    pd.testing.assert_frame_equal(read_tracks(Store.open(bare)).table, read_tracks(Store.open(stored)).table)
    assert contents(bare) == before


def test_a_store_with_no_foreground_has_empty_tables(tmp_path):
    store = Store.open(write_store(tmp_path / "s", blocks(20)))
    for tracks in read_tracks(store), joined_tracks([store, store]), joined_tracks([]):
        assert tracks.table.empty and tracks.paths.empty and tracks.boxes(store).empty
    assert open_plainly(tmp_path / "s/tracks").sizes["track"] == 0


def test_a_track_crosses_midnight_but_no_gap(tmp_path):
    masks = walker(100, 10, 69)
    first = Store.open(write_store(tmp_path / "a", masks[:40], [("2026-05-01T23:59:56", 40)]))
    second = Store.open(write_store(tmp_path / "b", masks[40:], [("2026-05-02T00:00:00", 60)]))
    late = Store.open(write_store(tmp_path / "c", masks[40:], [("2026-05-02T00:00:05", 60)]))
    tracks = joined_tracks([first, second])
    [row] = tracks.table.itertuples()
    assert (row.store, row.id, row.frames, row.entry_x, row.exit_x) == (0, 1, 60, 10, 69)
    assert np.array_equal(tracks.boxes(second).left, range(35, 65))
    assert joined_tracks([first, late]).table.store.tolist() == [0, 1]


def same_tracks(store, expected):
    found = read_tracks(Store.open(store))
    pd.testing.assert_frame_equal(found.table, expected.table, check_exact=True)
    pd.testing.assert_frame_equal(found.paths, expected.paths, check_exact=True)
    np.testing.assert_array_equal(found.log_tensors, expected.log_tensors)


def test_two_who_cross_at_the_seam_of_two_windows_are_joined_rightly(tmp_path, short_windows):
    masks = walker(700, 255, 344)
    masks |= np.roll(masks[:, :, ::-1], 3, axis=1)
    table = read_tracks(Store.open(write_store(tmp_path / "s", masks))).table
    assert len(list((tmp_path / "s/_tensorbg/work/tracks").glob("0*"))) == 2
    assert sorted(zip(table.entry_x, table.exit_x, table.frames, strict=True)) == [(10, 99, 90), (110, 21, 90)]


def test_a_gap_at_the_seam_of_two_windows_ends_a_track(tmp_path, short_windows):
    files = [("2026-05-01T12:00:00", 300), ("2026-05-01T12:00:32", 100)]
    store = Store.open(write_store(tmp_path / "s", blocks(400, (280, 320)), files))
    assert read_tracks(store).table.first_frame.tolist() == [280, 300]


@pytest.mark.parametrize("pattern", ["tracks/paths/left/c/0", "_tensorbg/work/tracks/*", "tracks/id/zarr.json"])
@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: path.write_bytes(b"junk")])
def test_lost_or_damaged_tracks_are_worked_out_again(tmp_path, pattern, harm):
    path = write_store(tmp_path / "s", walker(100, 10, 69))
    expected, before = read_tracks(Store.open(path)), contents(path)
    for file in path.glob(pattern):
        harm(file)
    same_tracks(path, expected)
    update_tracks(Store.open(path))
    assert contents(path) == before


def test_the_tracks_of_other_masks_are_not_served(tmp_path):
    ours, other = (write_store(tmp_path / str(last), walker(100, 10, last)) for last in (69, 50))
    for name in "tracks", "_tensorbg/work/tracks":
        shutil.rmtree(ours / name)
        shutil.copytree(other / name, ours / name)
    assert not has_current_tracks(Store.open(ours))
    assert read_tracks(Store.open(ours)).table.last_frame.tolist() == [69]


def test_a_shard_with_known_damage_has_no_tracks_and_unknown_damage_is_an_error(tmp_path):
    path = write_store(tmp_path / "s", blocks(400, (10, 30), (350, 380)), tracks=False)
    (path / "_tensorbg/receipts/blobs/0000000000").unlink()
    assert read_tracks(Store.open(path)).table.first_frame.tolist() == [10, 350], "the masks give the blobs again"
    (path / "mask/c/0/0/0").unlink()
    with pytest.raises(TensorbgError, match="mask/c/0/0/0 is missing"):
        read_tracks(Store.open(path))
    confirm_damage(Store.open(path), find_damage(Store.open(path)))
    assert read_tracks(Store.open(path)).table.first_frame.tolist() == [350]


def test_masks_alone_give_the_same_tracks_as_listed_blobs(tmp_path):
    path = write_store(tmp_path / "s", walker(400, 260, 340), tracks=False)
    expected, store = read_tracks(Store.open(path)), Store.open(path)
    for receipt in read_receipts(store.folder, store.layout.shards).values():  # as version 0.2 wrote them
        write_receipt(
            store.folder, receipt._replace(files={k: v for k, v in receipt.files.items() if "blobs" not in k})
        )
    shutil.rmtree(path / "_tensorbg/receipts/blobs")
    same_tracks(path, expected)


def test_any_workers_and_order_of_growth_give_the_same_tracks_and_old_windows_stay(tmp_path, short_windows):
    footage, grown, saved = tmp_path / "in", tmp_path / "grown", []
    for first, stop in (0, 1100), (1100, 1300):
        record_run(footage, first, stop)
        tensorbg.run(footage, grown, still_seconds=3, workers=1)
        saved.append({path: path.stat().st_mtime_ns for path in (grown / windows.WINDOWS).glob("0*")})
    assert (len(saved[0].items() & saved[1].items()), len(saved[1])) == (2, 5)
    tensorbg.run(footage, tmp_path / "whole", still_seconds=3, workers=3)
    expected = read_tracks(Store.open(tmp_path / "whole"))
    assert expected.table.tensor_samples.any()
    same_tracks(grown, expected)
    assert has_current_tracks(Store.open(grown))


def test_a_run_that_dies_before_tracking_leaves_no_old_tracks_and_the_next_needs_no_new_masks(tmp_path, monkeypatch):
    video, path = record(tmp_path, 0, FRAMES[:60]), tmp_path / "s"
    tensorbg.run(video, path)
    assert read_tracks(Store.open(path)).table.left.min() == 0

    def die(*arguments):
        raise TensorbgError("died")

    options = {"ignore": {"left": "0,0 16,0 16,24 0,24"}}
    with monkeypatch.context() as patch, pytest.raises(TensorbgError, match="died"):
        patch.setattr(tracking, "track", die)
        tensorbg.run(video, path, overwrite=True, **options)
    assert not (path / "tracks").exists()
    expected = read_tracks(Store.open(path))
    assert expected.table.left.min() >= 16
    tensorbg.run(video, path, **options)
    assert has_current_tracks(Store.open(path))
    same_tracks(path, expected)


def test_an_unfinished_store_has_the_tracks_of_its_published_frames(tmp_path):
    masks = blocks(400, (10, 30), (350, 380))
    with locked(folder := folder_at(tmp_path / "s")):
        store = begin_store(folder, masks.shape[1:], [(None, 400)]).new
        assert read_tracks(store).table.empty
        write_shard(folder, store.layout, range(300), (Result(n, True, masks[n], {}) for n in range(300)))
        store.publish(300)
        update_tracks(store)
    assert read_tracks(store).table.first_frame.tolist() == [10]
    assert not (tmp_path / "s/tracks").exists()
