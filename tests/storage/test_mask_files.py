"""Masks and their summaries, written from runs and read back by Zarr."""

import numpy as np
import pytest

from tensorbg_core.image.components import Components
from tensorbg_storage.store import schema
from tensorbg_storage.store.mask_files import MaskFiles
from tensorbg_storage.store.schema import Layout, MemoryArray
from tensorbg_storage.store.shard import Summaries


def square_sums(masks, side):
    padded = np.pad(masks, [(0, 0), *((0, -length % side) for length in masks.shape[1:])])
    return padded.reshape(len(masks), -1, side, padded.shape[2] // side, side).sum(axis=(2, 4))


@pytest.mark.parametrize("shape", [(7, 9), (31, 1001)], ids=str)
def test_zarr_reads_what_was_written_from_runs(shape, monkeypatch):
    monkeypatch.setattr(schema, "MASK_BLOCK", (20, 400))
    layout, shard, random = Layout(367, shape), range(300, 367), np.random.default_rng(0)
    masks = random.random((len(shard), *shape)) < random.choice([0, 0.01, 0.9, 1], (len(shard), 1, 1))
    masks[20:40] = masks[:, 16:, :334] = False  # a chunk of time with no foreground, and a whole block
    encoder, summaries = MaskFiles(layout, shard), Summaries(layout, shard)
    for frame, mask in zip(shard, masks, strict=True):
        encoder.add(frame, Components(mask).runs)
        summaries.add(frame, Components(mask))
    files = {key: bytes(content) for key, content in (encoder.files() | summaries.take()).items()}

    def read(name):
        return MemoryArray(layout, name, files).array

    np.testing.assert_array_equal(read("mask")[300:], masks)
    np.testing.assert_array_equal(read("foreground_count")[300:], square_sums(masks, layout.cell))
    np.testing.assert_array_equal(read("heat")[1], square_sums(masks, layout.block).sum(axis=0))
    np.testing.assert_array_equal(summaries.foreground(), masks.sum(axis=(1, 2)))
    assert "mask/c/1/1/0" not in files
