"""Snapshots: their values, what they must not show, and their place among a store's results."""

import shutil

import numpy as np
import pytest
from scipy import ndimage

import tensorbg
from clips import write_video
from runs import QUICK, restless_scene
from tensorbg.cli import main
from tensorbg_core.snapshots import mean_colours, snapshot_grid, snapshot_of
from tensorbg_storage.backends.folder import SNAPSHOTS
from tensorbg_storage.footage import ArrayFootage
from tensorbg_storage.store.snapshots import decode_snapshots, encode_snapshots
from tensorbg_storage.store.store import Store


def stored(path):
    return Store.open(path).files.snapshots(range(60))


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("snapshots") / "clip.mp4", restless_scene(60))


@pytest.fixture(scope="module")
def store(footage):
    tensorbg.run(footage, footage.with_suffix(".zarr"), method=QUICK, tile=1000, workers=1)
    return footage.with_suffix(".zarr")


@pytest.mark.parametrize("shape", [(46, 70), (49, 65), (3, 5)])
def test_a_snapshot_is_the_blurred_mean_of_the_square_around_each_point(shape):
    [frame] = ArrayFootage(np.random.default_rng(0).integers(0, 256, (1, *shape, 3), np.uint8)).frames([0])
    grid, luma = snapshot_grid(shape, 4), frame.yuv()[0]
    means = np.zeros(grid.shape)
    for row, column in np.ndindex(grid.shape):
        means[row, column] = luma[max(8 * row - 4, 0) : 8 * row + 4, max(8 * column - 4, 0) : 8 * column + 4].mean()
    sums, weights = (
        ndimage.convolve(each, np.outer([1, 2, 1], [1, 2, 1]), mode="constant") for each in (means, means**0)
    )
    snapshot = snapshot_of(mean_colours(frame, grid), np.zeros(grid.shape, bool))
    np.testing.assert_allclose(snapshot[..., 0], sums / weights, atol=0.501)


def test_packing_loses_little_and_only_once():
    walk = np.random.default_rng(0).integers(-3, 4, (6, 20, 30, 3)).cumsum(0)
    snapshots = (np.linspace(0, 255, 30)[:, None] + walk).clip(0, 255).astype(np.uint8)
    content = encode_snapshots(dict(enumerate(snapshots)))
    errors = np.abs(np.stack(list(decode_snapshots(content).values())) - snapshots.astype(int))
    assert (errors <= np.maximum(0.04 * snapshots, 3)).all()
    assert encode_snapshots(decode_snapshots(content)) == content


def test_tiles_change_no_snapshot(footage, store, tmp_path):
    tensorbg.run(footage, tmp_path / "s.zarr", method=QUICK, tile=32, workers=1)
    assert list(stored(store)) == [0, 50]
    np.testing.assert_equal(stored(tmp_path / "s.zarr"), stored(store))


def test_an_ignored_region_leaves_no_trace(footage, store, tmp_path):
    copy = shutil.copytree(store, tmp_path / "s.zarr")
    tensorbg.run(footage, copy, method=QUICK, ignore="0,0,20,46", overwrite=True, workers=1)
    assert not stored(copy)[50][:, :4].any()
    assert stored(copy)[50][:, 5:].all()


@pytest.mark.parametrize("way", ["upgrade", "overwrite"])
def test_snapshots_go_with_the_tensor_fields(footage, store, tmp_path, way):
    copy = shutil.copytree(store, tmp_path / "s.zarr")
    if way == "upgrade":
        main(["upgrade", str(copy), "--remove-fields"])
    else:
        tensorbg.run(footage, copy, method=QUICK, tensor_every=0, overwrite=True, workers=1)
    assert not list((copy / SNAPSHOTS).glob("*"))
    main(["verify", str(copy)])


def test_verify_finds_a_lost_snapshot_and_a_run_restores_it(footage, store, tmp_path):
    copy = shutil.copytree(store, tmp_path / "s.zarr")
    shutil.rmtree(copy / SNAPSHOTS)
    with pytest.raises(SystemExit):
        main(["verify", str(copy)])
    tensorbg.run(footage, copy, method=QUICK, workers=1)
    np.testing.assert_equal(stored(copy), stored(store))
