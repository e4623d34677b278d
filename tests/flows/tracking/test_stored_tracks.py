"""Tracks in stores whose masks are drawn."""

import numpy as np
import pandas as pd

from runs import contents, open_plainly
from stores import blocks, write_store
from tensorbg_storage.store.store import Store
from tensorbg_storage.tracks.reading import joined_tracks, read_tracks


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
