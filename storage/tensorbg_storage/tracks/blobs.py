"""The blobs of a shard."""

import numpy as np

from tensorbg_core.tracking.blobs import BLOB, Blobs, find_blobs
from tensorbg_storage.store.reading import CheckedFiles
from tensorbg_storage.store.schema import SHARD_FRAMES
from tensorbg_storage.store.shard import decode_shard


def read_blobs(files: CheckedFiles, frames: range) -> Blobs:
    """Return the blobs of the first `frames` of a shard."""
    number = frames.start // SHARD_FRAMES
    results = decode_shard(files.layout, frames, files.of_variable("mask", number) | files.of_variable("valid", number))
    return np.concatenate([np.empty(0, BLOB), *(find_blobs(r.frame, r.mask) for r in results if r.valid)])
