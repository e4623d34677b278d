"""Reading the blobs of a shard."""

import logging
import zlib

import numpy as np

from tensorbg_core.image.components import Components
from tensorbg_core.tracking.blobs import BLOB, Blobs, find_blobs
from tensorbg_storage.store.reading import CheckedFiles, read_checked
from tensorbg_storage.store.schema import SHARD_FRAMES
from tensorbg_storage.store.shard import blobs_key, decode_shard

log = logging.getLogger("tensorbg")


def read_blobs(files: CheckedFiles, frames: range) -> Blobs:
    """Return the blobs of the first `frames` of a shard. Versions 0.1 and 0.2 listed none, so their masks are read."""
    key, checksums = blobs_key(frames), files.receipt(frames.start).files
    if key in checksums:
        found, faults = read_checked(files.folder, {key: checksums[key]})
        if not faults:
            blobs = np.frombuffer(zlib.decompress(found[key]), BLOB)
            return blobs[blobs["index"] < frames.stop]
        log.warning("%s/%s is %s, so those frames are tracked without appearance", files.folder.path, key, faults[key])
    number = frames.start // SHARD_FRAMES
    results = decode_shard(files.layout, frames, files.of_variable("mask", number) | files.of_variable("valid", number))
    listed = (find_blobs(result.frame, Components(result.mask)) for result in results if result.valid)
    return np.concatenate([np.empty(0, BLOB), *listed])
