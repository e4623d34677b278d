"""A frame at the two sizes at which it is modelled: cells, and features with half as many points each way."""

import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.image.filter_kernels import slopes
from tensorbg_core.image.filters import shrink, shrink_bytes
from tensorbg_core.methods.lookahead.constants import BLACK, GREY

ZERO = np.array([BLACK, GREY, GREY], np.float32)[:, None, None]
# The planes of the half-size features.
Y, CB, CR, ACROSS, DOWN = range(5)
COLOURS, GRADIENTS = slice(Y, ACROSS), slice(ACROSS, None)


def to_cells(planes: tuple[Bytes, Bytes, Bytes], size: int) -> Bytes:
    """Average the planes of `Frame.yuv` over squares of `size` pixels, as (3, rows, columns) of Y, Cb and Cr."""
    cells = np.empty((3, *(-(-length // size) for length in planes[0].shape)), np.uint8)
    shrink_bytes(planes[0], size, cells[0])
    for plane, out in zip(planes[1:], cells[1:], strict=True):
        shrink_bytes(plane, size // (2 - size % 2), out, doubled=size % 2 == 1)
    return cells


def half_size_features(cells: Bytes) -> Floats:
    """Return (5, rows / 2, columns / 2): Y above black, Cb and Cr above grey, and Y's gradients across and down."""
    out = np.empty((5, *(-(-length // 2) for length in cells.shape[1:])), np.float32)
    shrink(cells, 2, out[COLOURS])
    out[COLOURS] -= ZERO
    slopes(out[Y], out[ACROSS], out[DOWN])
    return out
