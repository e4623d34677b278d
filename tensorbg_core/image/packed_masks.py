"""Masks packed as bits, which is how a unit of work passes them to the task that stores its frames."""

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
TileMask = Mask | bytes  # a mask, or a tile's cut as `graphcut.seams` encodes it


def packed(mask: TileMask) -> bytes:
    """Return a (rows, columns) mask as bits, with each row starting on a new byte. Bytes are returned as they are."""
    return mask if isinstance(mask, bytes) else np.packbits(mask, axis=1).tobytes()


def packed_size(shape: tuple[int, int]) -> int:
    """Count the bytes of a packed mask of `shape`."""
    return shape[0] * -(-shape[1] // 8)


def unpacked(bits: bytes, shape: tuple[int, int]) -> Mask:
    """Return the mask of `shape` that `packed` turned into `bits`."""
    rows = np.frombuffer(bits, np.uint8).reshape(shape[0], -(-shape[1] // 8))
    return np.unpackbits(rows, axis=1, count=shape[1]).view(np.bool_)
