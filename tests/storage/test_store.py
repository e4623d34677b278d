import json
import shutil
import zlib
from contextlib import contextmanager, suppress

import numpy as np
import pytest
import xarray as xr
import zarr

import tensorbg
from archive_life import failing_disk
from clips import write_images, write_video
from runs import contents, open_plainly, receipts
from tensorbg_core.detector import COMPONENTS, Piece, Result
from tensorbg_core.errors import TensorbgError
from tensorbg_core.settings import Settings
from tensorbg_storage.backends.disk import Disk
from tensorbg_storage.footage import open_footage
from tensorbg_storage.footage.archive.archive import Archive
from tensorbg_storage.store import schema
from tensorbg_storage.store.schema import Layout
from tensorbg_storage.store.scratch import Scratch
from tensorbg_storage.store.shard import write_shard
from tensorbg_storage.store.store import Store
from tensorbg_storage.store.update.replacement import begin, existing, finish, locked
from tensorbg_storage.store.update.resume import plan_resume

COUNT, SHAPE = 610, (10, 14)
LAYOUT = Layout(COUNT, SHAPE, ("tensor",), tuple(COMPONENTS), tensor_every=250, tensor_stride=4)
SETTINGS = {"method": "gmm", "tensor_every": 250, "tensor_stride": 4}

MASKS = np.random.default_rng(0).random((COUNT, *SHAPE)) < 0.3
MASKS[40:100] = MASKS[300:600] = False  # chunks, and a whole shard, that are not stored
FIELDS = np.random.default_rng(1).random((3, 3, 4, 15), np.float32)


@pytest.fixture
def video(tmp_path):
    return write_video(tmp_path / "a.mp4", np.zeros((COUNT, *SHAPE), np.uint8), rate=30000 / 1001)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.zarr"


@contextmanager
def begun(path, video, settings=SETTINGS, overwrite=False):
    """Yields the store to write shards to. Once they all have receipts, the run is finished."""
    folder, selection = Disk(path), Archive([video]).select()
    with locked(folder):
        plan = plan_resume(folder, existing(folder), selection, Settings.parse(settings), overwrite=overwrite)
        store = Store(begin(plan), plan.new.provenance)
        yield store
        if not store.pending():
            finish(plan)


def results(shard):
    for frame in shard:
        yield Result(frame, frame != 50, MASKS[frame], {} if frame % 250 else {"tensor": FIELDS[frame // 250]})


def write(store, *shards):
    for index in shards:
        write_shard(store.folder, LAYOUT, LAYOUT.shards[index], results(LAYOUT.shards[index]), lambda: None)
    store.publish(next((shard.start for shard in store.pending()), COUNT))


@pytest.fixture
def finished(path, video):
    with begun(path, video) as store:
        write(store, 0, 1, 2)
    return path


@pytest.mark.parametrize("block", [(540, 960), (4, 5)])
@pytest.mark.parametrize("consolidated", [None, True, False])
def test_xarray_reads_what_was_written(path, video, consolidated, block, monkeypatch):
    monkeypatch.setattr(schema, "MASK_BLOCK", block)
    monkeypatch.setattr(schema, "FIELD_BLOCK", (block[0] // 2, block[1] // 2))
    with begun(path, video) as store:
        write(store, 0, 1, 2)
    ds, times = open_plainly(path, consolidated=consolidated), open_footage([video]).times

    np.testing.assert_array_equal(ds.mask, MASKS, strict=True)
    np.testing.assert_array_equal(ds.time, times.astype("m8[ns]"), strict=True)
    np.testing.assert_array_equal(ds.foreground_fraction, MASKS.mean((1, 2)).astype("f4"), strict=True)
    np.testing.assert_array_equal(ds.tensor.sel(component=COMPONENTS[5]), FIELDS[..., 5], strict=True)
    np.testing.assert_array_equal(ds.tensor_time, ds.time[::250])
    assert ds.frame[~ds.valid].values.tolist() == [50]
    assert ds.tensor_frame.values.tolist() == [0, 250, 500]
    assert ds.tensor_x.values.tolist() == [0, 4, 8, 12]


def test_readers_see_only_the_frames_before_the_first_gap(path, video):
    with begun(path, video) as store:
        seen = []
        for shard in (2, 0, 1):
            write(store, shard)
            seen.append((open_plainly(path).sizes["time"], open_plainly(path, consolidated=False).sizes["tensor_time"]))
    assert seen == [(0, 0), (300, 2), (610, 3)]


@pytest.mark.filterwarnings("error")
def test_private_files_raise_no_warning_in_a_walk_of_the_whole_tree(path, video):
    with begun(path, video) as store, (scratch := Scratch(store.folder, "run")).opened(b""):
        scratch.spill(0, [Piece(0, True, b"x", {})], 100)
        write(store, 0)
        assert xr.open_datatree(path, engine="zarr").groups == ("/",)
        assert "mask" in dict(zarr.open_group(path, mode="r", use_consolidated=False).members(max_depth=None))


def test_a_shard_that_is_cut_short_leaves_no_mask_and_no_receipt(path, video):
    with begun(path, video) as store:
        with pytest.raises(ValueError, match="shorter"):
            write_shard(store.folder, LAYOUT, range(300), results(range(299)), lambda: None)
        assert store.pending() == LAYOUT.shards
    assert not (path / "mask/c").exists()


def test_writing_twice_changes_no_byte_and_receipts_list_the_files(finished, video):
    before = contents(finished)
    with begun(finished, video) as store:
        write(store, 1, 0)
    assert contents(finished) == before
    listed = json.loads(receipts(finished)[0].read_text())["files"]
    assert set(listed) == {
        "mask/c/0/0/0",
        "foreground_count/c/0/0/0",
        "heat/c/0/0/0",
        "valid/c/0",
        "foreground_fraction/c/0",
        "tensor/c/0/0/0/0",
        "tensor/c/1/0/0/0",
        "_tensorbg/receipts/blobs/0000000000",
    }
    assert all(zlib.crc32((finished / key).read_bytes()) == crc for key, crc in listed.items())


def test_a_crash_at_any_write_of_a_first_run_is_mended_by_the_next(finished, video, tmp_path):
    for survived in range(1, 100, 2):
        path = tmp_path / f"{survived}.zarr"
        with suppress(OSError, TensorbgError), failing_disk(survived, "write", "remove", "discard"):
            with begun(path, video) as store:
                write(store, 0, 1, 2)
            break
        with begun(path, video) as store:
            write(store, *(shard.start // 300 for shard in store.pending()))
        assert contents(path) == contents(finished)
    assert 10 < survived < 99


def test_resuming_restores_consolidated_metadata_and_keeps_added_attributes(finished, video):
    zarr.open_group(finished, use_consolidated=False).attrs["camera"] = "gate"
    with begun(finished, video):
        assert open_plainly(finished).attrs["camera"] == "gate"


def test_totals(finished):
    totals = Store.open(finished).totals()
    assert (totals.frames, totals.damaged, totals.foreground_fraction) == (COUNT, 1, MASKS.mean())


def test_other_settings_and_sources_are_refused_by_name(finished, video, tmp_path):
    before = contents(finished)
    other = write_video(tmp_path / "b.mp4", np.zeros((5, *SHAPE), np.uint8))
    with (
        pytest.raises(TensorbgError, match="stride was 1 and is now 2"),
        begun(finished, video, SETTINGS | {"stride": 2}),
    ):
        pass
    with pytest.raises(TensorbgError, match=r"a\.mp4 is not among the sources"), begun(finished, other):
        pass
    assert contents(finished) == before


def test_a_second_run_is_refused_until_the_first_ends(path, video):
    with begun(path, video), pytest.raises(TensorbgError, match="another run"), begun(path, video, overwrite=True):
        pass
    with begun(path, video) as store:
        assert store.pending() == LAYOUT.shards


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("name", ["notes.txt", "zarr.json", "mask/mine.png", ".git/config"])
def test_a_folder_that_is_not_a_store_is_never_touched(path, video, name, overwrite):
    (path / name).parent.mkdir(parents=True)
    (path / name).write_text("{}")
    before = contents(path)
    with pytest.raises(TensorbgError, match="not a tensorbg store"), begun(path, video, overwrite=overwrite):
        pass
    assert contents(path) == before


def test_results_that_lost_their_root_and_its_copy_are_not_taken_for_an_empty_folder(finished, video):
    (finished / "_tensorbg/receipts/root.zlib").unlink()
    (finished / "zarr.json").unlink()
    with pytest.raises(TensorbgError, match="not a tensorbg store"), begun(finished, video):
        pass


def test_overwrite_spares_a_store_that_holds_other_files(finished, video):
    (finished / "labels.csv").write_text("mine")
    with pytest.raises(TensorbgError, match=r"labels\.csv"), begun(finished, video, overwrite=True):
        pass


def test_overwrite_spares_results_whose_source_is_gone_but_not_those_whose_source_moved(finished, video, tmp_path):
    other = write_video(tmp_path / "b.mp4", np.full((COUNT, *SHAPE), 200, np.uint8))
    moved = shutil.move(video, tmp_path / "moved.mp4")
    with pytest.raises(TensorbgError, match=r"a\.mp4 is gone"), begun(finished, other, overwrite=True):
        pass
    with begun(finished, moved) as store:
        assert not store.pending()
    with begun(finished, moved, overwrite=True) as store:
        assert store.pending()


@pytest.mark.parametrize("number", [1, 2, 4])
def test_overwrite_spares_results_whose_images_are_gone(path, tmp_path, number):
    images = write_images(tmp_path / "images", np.arange(4, dtype=np.uint8)[:, None, None] + np.zeros(SHAPE, np.uint8))
    tensorbg.run(images, path, method="gmm")
    (images / f"in{number:06}.png").unlink()
    with pytest.raises(TensorbgError, match="will not replace"):
        tensorbg.run(images, path, method="gmm", overwrite=True)


def test_a_run_that_never_begins_leaves_no_trace(tmp_path, video):
    with locked(Disk(tmp_path / "new/deep.zarr")):
        pass
    assert list(tmp_path.iterdir()) == [video]


def test_a_later_format_is_refused(finished):
    zarr.open_group(finished, use_consolidated=False).attrs["tensorbg_format"] = 99
    with pytest.raises(TensorbgError, match="format 99"):
        Store.open(finished)


def test_pieces_come_back_from_scratch_as_they_went_in(path, video):
    random = np.random.default_rng(2)
    pieces = [
        Piece(n, n != 3, random.bytes(100 * (n != 3)), {"tensor": random.random((n % 2, 4, 15), np.float32)})
        for n in range(9)
    ]
    with begun(path, video) as store:
        with (scratch := Scratch(store.folder, "run")).opened(b""):
            keys = scratch.spill(0, pieces, limit=500)
            assert len(keys) > 2
            for found, piece in zip(scratch.pieces(keys), pieces, strict=True):
                assert found[:3] == piece[:3]
                np.testing.assert_array_equal(found.fields["tensor"], piece.fields["tensor"], strict=True)
            assert scratch.is_open()
        assert not scratch.is_open()
    assert not (path / "_tensorbg/work/scratch").exists()
