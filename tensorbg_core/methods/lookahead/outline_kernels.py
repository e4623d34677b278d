"""Placing the outline of a mask of cells on the pixels of the frame."""

from typing import Any

import numpy as np
from numba import float32
from numpy.typing import NDArray

from tensorbg_core.footage import Bytes
from tensorbg_core.methods.lookahead.constants import FAINT, PIXEL_WEIGHT
from tensorbg_core.simd.compiler import inner, kernel

Square = tuple[float, float, float, float]  # the values of 2x2 cells, row by row


@inner
def _contrast(mask: NDArray[np.bool_], luma: Bytes, ground: Bytes, row: int, column: int) -> tuple[float, float]:
    """Return the largest difference from the ground among the object's cells nearby, and the ground's range there."""
    contrast, low, high = float32(0), float32(255), float32(0)
    for y in range(max(row - 1, 0), min(row + 3, len(mask))):
        for x in range(max(column - 1, 0), min(column + 3, mask.shape[1])):
            difference = (float32(luma[y, x]) - float32(ground[y, x])) * float32(mask[y, x])
            contrast = difference if abs(difference) > abs(contrast) else contrast
            low, high = min(low, float32(ground[y, x])), max(high, float32(ground[y, x]))
    return contrast, high - low


@inner
def _square(cells: NDArray[Any], y: int, x: int) -> Square:
    return float32(cells[y, x]), float32(cells[y, x + 1]), float32(cells[y + 1, x]), float32(cells[y + 1, x + 1])


@inner
def _interpolate(square: Square, down: float, right: float) -> float:
    top_left, top_right, bottom_left, bottom_right = square
    upper, lower = top_left + (top_right - top_left) * right, bottom_left + (bottom_right - bottom_left) * right
    return upper + (lower - upper) * down


@kernel
def refine(
    mask: NDArray[np.bool_],
    luma: Bytes,
    ground: Bytes,
    corners: NDArray[np.int64],
    size: int,
    stride: int,
    pixels: Bytes,
    out: NDArray[np.bool_],
) -> None:
    """Decide the points of `out` between the centres of four cells that disagree. `corners` are the top left cells.

    A cell is `size` points wide, and a point `stride` pixels. A point is judged by its position among the cells,
    and by whether its brightness is nearer to the object's or the ground's. For faint objects, position counts more.
    """
    step = float32(1 / size)
    for corner in corners:
        row, column = divmod(corner, mask.shape[1])
        if column == mask.shape[1] - 1:
            continue
        contrast, clutter = _contrast(mask, luma, ground, row, column)
        weight = float32(PIXEL_WEIGHT) * contrast**2 / (contrast**2 + clutter**2 + float32(FAINT**2))
        reach = float32(1) / contrast if contrast else float32(0)
        grounds, inside = _square(ground, row, column), _square(mask, row, column)
        top, left = row * size + size // 2, column * size + size // 2
        for y in range(top, min(top + size, len(out))):
            line = pixels[min(y * stride + stride // 2, len(pixels) - 1)]
            down = (float32(y) + float32(0.5)) * step - float32(row + 0.5)
            for x in range(left, min(left + size, out.shape[1])):
                right = (float32(x) + float32(0.5)) * step - float32(column + 0.5)
                value = float32(line[min(x * stride + stride // 2, len(line) - 1)])
                share = min(max((value - _interpolate(grounds, down, right)) * reach, float32(0)), float32(1))
                out[y, x] = _interpolate(inside, down, right) + weight * (share - float32(0.5)) > float32(0.5)
