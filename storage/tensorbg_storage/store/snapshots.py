"""The file that holds the snapshots of one shard.

Brightness is rounded to steps of about 2%, and chroma to steps of 2. A value that is within one step of the value
before it is stored as unchanged. What is left is stored as differences, which are mostly zero and so compress well.
"""

import io
import zlib
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tensorbg_storage.backends.folder import SNAPSHOTS

# The values that Y can have, and the place among them of each byte. These are a part of the store's format.
_LEVELS = np.r_[0:76, 77:126:2, 128:177:3, 180:225:4, 229:255:5].astype(np.uint8)
_STEPS = np.abs(np.arange(256)[:, None] - _LEVELS).argmin(axis=1)


def snapshots_key(shard: range) -> str:
    return f"{SNAPSHOTS}/{shard.start:010}"


def encode_snapshots(snapshots: Mapping[int, NDArray[np.uint8]]) -> bytes:
    """Pack one or more snapshots, given by frame. Packing them again after `decode_snapshots` loses nothing more."""
    planes = np.stack(list(snapshots.values())).transpose(0, 3, 1, 2).astype(np.int16)
    planes[:, 0], planes[:, 1:] = _STEPS[planes[:, 0]], planes[:, 1:] // 2
    for earlier, later in pairwise(planes):
        np.copyto(later, earlier, where=np.abs(later - earlier) <= 1)
    differences = np.diff(np.diff(planes, axis=0, prepend=0), axis=-1, prepend=0)
    differences[0, 0] = np.diff(differences[0, 0], axis=0, prepend=0)
    content = io.BytesIO()
    np.save(content, np.array(list(snapshots), "<i8"))
    np.save(content, np.ascontiguousarray(differences.astype(np.uint8)))  # They wrap around, and so do their sums.
    packer = zlib.compressobj(strategy=zlib.Z_RLE)  # This looks only for runs, which suits such data.
    return packer.compress(content.getvalue()) + packer.flush()


def decode_snapshots(content: bytes) -> dict[int, NDArray[np.uint8]]:
    """Return the snapshots in a file by frame. Raises `ValueError` if it is damaged."""
    try:
        file = io.BytesIO(zlib.decompress(content))
    except zlib.error as error:
        raise ValueError(error) from None
    frames, planes = np.load(file), np.load(file)
    planes[0, 0] = planes[0, 0].cumsum(axis=0, dtype=np.uint8)
    for earlier, later in pairwise(planes):
        later += earlier
    planes = planes.cumsum(axis=-1, dtype=np.uint8)
    planes[:, 0], planes[:, 1:] = _LEVELS[planes[:, 0]], 2 * planes[:, 1:]
    return dict(zip(frames.tolist(), planes.transpose(0, 2, 3, 1), strict=True))
