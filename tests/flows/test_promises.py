"""The four promises, for every method."""

import os
import shutil
import signal
import subprocess

import numpy as np
import pytest

import tensorbg
from runs import (
    QUICK,
    SHAPE,
    assert_same_values,
    command,
    contents,
    flags_for,
    open_plainly,
    receipts,
    restless_scene,
    settings_for,
    started,
    stored_values,
    wait_until,
)
from tensorbg.api import request_for
from tensorbg_core.methods import METHODS
from tensorbg_flows.cluster import driver
from tensorbg_flows.run.execution import execute

every_method = pytest.mark.parametrize("method", METHODS)


@every_method
@pytest.mark.parametrize(("tile", "workers"), [(None, 3), (31, 2)], ids=["planned", "ragged"])
def test_tiles_and_workers_change_no_stored_value(clip, reference, tmp_path, method, tile, workers):
    tensorbg.run(clip, tmp_path / "s.zarr", tile=tile, workers=workers, **settings_for(method))
    assert_same_values(stored_values(tmp_path / "s.zarr"), reference(method))


@every_method
def test_tiles_narrower_than_the_halo_change_no_stored_value(short_clip, tmp_path, method):
    for tile, workers in (1000, 1), (11, 4):
        tensorbg.run(short_clip, tmp_path / f"{tile}.zarr", tile=tile, workers=workers, **settings_for(method))
    assert_same_values(stored_values(tmp_path / "11.zarr"), stored_values(tmp_path / "1000.zarr"))


@every_method
def test_tiles_that_miss_the_grids_of_model_and_fields_change_nothing(short_clip, tmp_path, method):
    stride = {"stride": 2} if "stride" in METHODS[method].model_fields else {}
    settings = {"method": method, "tensor_every": 9, "tensor_stride": 32, **stride}
    for tile in (1000, 23):  # the last column of tiles is one pixel wide
        tensorbg.run(short_clip, tmp_path / f"{tile}.zarr", tile=tile, **settings)
    assert_same_values(stored_values(tmp_path / "23.zarr"), stored_values(tmp_path / "1000.zarr"))


@every_method
def test_plain_xarray_gives_sound_values(reference, method):
    values = reference(method)
    assert values["mask"].shape == (650, *SHAPE)
    assert 0.02 < values["mask"].mean() < 0.5
    assert values["valid"].all()
    assert np.isfinite(values["tensor"]).all()
    np.testing.assert_array_equal(values["foreground_fraction"], values["mask"].mean((1, 2)).astype("f4"))


@every_method
def test_a_reader_never_sees_an_unfinished_frame(clip, reference, tmp_path, method, monkeypatch):
    monkeypatch.setattr(driver, "PUBLISH_SECONDS", 0)
    store, lengths, whole = tmp_path / "s.zarr", set(), reference(method)

    def read(done, total):
        ds = open_plainly(store, chunks=None)
        lengths.add(ds.sizes["time"])
        np.testing.assert_array_equal(ds.mask, whole["mask"][: ds.sizes["time"]])
        np.testing.assert_array_equal(ds.tensor, whole["tensor"][: ds.sizes["tensor_time"]])

    execute(request_for(clip, store, {"workers": 1, "tile": 1000, **settings_for(method)}), read)
    assert {0, 650} < lengths <= {0, 300, 600, 650}


@every_method
def test_resuming_computes_only_what_has_no_receipt(clip, reference, tmp_path, method):
    store, source = tmp_path / "s.zarr", clip.read_bytes()
    tensorbg.run(clip, store, **settings_for(method))
    receipts(store)[1].unlink()
    shutil.rmtree(store / "mask/c/1")
    kept = (store / "mask/c/0/0/0").stat().st_ino

    assert execute(request_for(clip, store, {"tile": 40, **settings_for(method)})).computed == 300
    assert execute(request_for(clip, store, settings_for(method))).computed == 0
    assert_same_values(stored_values(store), reference(method))
    assert (store / "mask/c/0/0/0").stat().st_ino == kept
    assert clip.read_bytes() == source


@every_method
def test_a_store_is_replaced_only_on_request(short_clip, tmp_path, method):
    store = tmp_path / "s.zarr"
    tensorbg.run(short_clip, store, method=method)
    before = contents(store)
    with pytest.raises(tensorbg.TensorbgError, match=r"tensor_every was \d+ and is now 0"):
        tensorbg.run(short_clip, store, method=method, tensor_every=0)
    with pytest.raises(tensorbg.TensorbgError, match="memory"):
        tensorbg.run(short_clip, store, method=method, overwrite=True, memory="1MB")
    assert contents(store) == before
    assert "tensor" not in tensorbg.run(short_clip, store, method=method, tensor_every=0, overwrite=True)


@every_method
def test_segment_gives_the_masks_of_run(clip, reference, method):
    masks = tensorbg.segment(restless_scene(650), tile=47, workers=2, **settings_for(method))
    np.testing.assert_array_equal(masks, reference(method)["mask"], strict=True)


@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if not method.recursive])
def test_the_segment_changes_nothing_for_fitted_methods(clip, reference, tmp_path, method):
    tensorbg.run(clip, tmp_path / "s.zarr", **settings_for(method) | {"segment": 333})
    assert_same_values(stored_values(tmp_path / "s.zarr"), reference(method))


@pytest.mark.parametrize("lost", ["mask/c/1/0/0", "_tensorbg/receipts/0000000300-0000000600.json"])
def test_a_shard_that_has_lost_a_file_is_computed_again(clip, reference, tmp_path, lost):
    store = tmp_path / "s.zarr"
    tensorbg.run(clip, store, **settings_for())
    (store / lost).unlink() if "mask" in lost else (store / lost).write_text("")
    assert execute(request_for(clip, store, settings_for())).computed == 300
    assert_same_values(stored_values(store), reference())


def test_one_unbroken_recursion_resumes_across_a_stored_shard(clip, tmp_path):
    store = tmp_path / "s.zarr"
    tensorbg.run(clip, store, method="tensor-log", segment=0)
    expected = stored_values(store)
    for receipt in receipts(store)[::2]:
        receipt.unlink()
    tensorbg.run(clip, store, method="tensor-log", segment=0, tile=40)
    assert_same_values(stored_values(store), expected)


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize(("name", "status"), [("SIGKILL", -9), ("SIGINT", 130), ("SIGTERM", 143)])
def test_a_stopped_run_resumes_to_the_same_values(clip, reference, tmp_path, name, status):
    store = tmp_path / "s.zarr"
    # Many small tiles make the run last long enough to be stopped well before its end.
    slow = command("run", clip, "-o", store, "--tile=14", "--workers=1", *flags_for(settings_for(QUICK)))
    heeding = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}  # a background job ignores it
    with started(slow, stderr=subprocess.PIPE, **heeding) as process:
        wait_until((store / "zarr.json").exists, process)
        with pytest.raises(tensorbg.TensorbgError, match="another run is writing"):
            tensorbg.run(clip, store, **settings_for(QUICK))
        wait_until(lambda: receipts(store), process)
        process.send_signal(getattr(signal, name))
        told = process.communicate()[1].splitlines()
    assert process.returncode == status
    assert name == "SIGKILL" or told[-1] == "tensorbg: stopped; the same command resumes"
    assert not any("Traceback" in line or "distributed" in line for line in told)
    seen = open_plainly(store).mask
    np.testing.assert_array_equal(seen, reference(QUICK)["mask"][: len(seen)])

    assert 0 < execute(request_for(clip, store, settings_for(QUICK))).computed < 650
    assert_same_values(stored_values(store), reference(QUICK))
    assert not (store / "_tensorbg/work/scratch").exists()
