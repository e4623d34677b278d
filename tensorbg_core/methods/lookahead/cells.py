"""A frame at the two sizes at which it is modelled: cells, and a sketch with half as many each way."""

import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.image.filter_kernels import slopes
from tensorbg_core.image.filters import shrink, shrink_bytes
from tensorbg_core.methods.lookahead.align.illumination_kernels import BLACK, GREY

ZERO = np.array([BLACK, GREY, GREY], np.float32)[:, None, None]


def to_cells(planes: tuple[Bytes, Bytes, Bytes], size: int) -> Bytes:
    """(3, rows, columns): the mean Y, Cb and Cr of each square of `size` pixels."""
    cells = np.empty((3, *(-(-length // size) for length in planes[0].shape)), np.uint8)
    shrink_bytes(planes[0], size, cells[0])
    for plane, out in zip(planes[1:], cells[1:], strict=True):
        shrink_bytes(plane, size // (2 - size % 2), out, doubled=size % 2 == 1)
    return cells


def sketch(cells: Bytes) -> Floats:
    """(5, rows, columns) at half size: Y above black, Cb and Cr above grey, and Y's slopes across and down."""
    out = np.empty((5, *(-(-length // 2) for length in cells.shape[1:])), np.float32)
    shrink(cells, 2, out[:3])
    out[:3] -= ZERO
    slopes(out[0], out[3], out[4])
    return out
