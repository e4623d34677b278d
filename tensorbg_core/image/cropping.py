"""Batches of RGB pictures, cropped for the kernels that work on a grid of pixels."""

import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_core.image.feature_kernels import STRIP
from tensorbg_core.image.tiles import Box
from tensorbg_core.simd.compiler import round_up


def crop(picture: Bytes, box: Box, out: Bytes) -> None:
    """Copy `box` into `out`, repeating the picture's edge where the box reaches past it."""
    source = box.clipped(Box.whole(picture.shape[:2]))
    inside = source.within(box)
    out[inside.slices] = picture[source.slices]
    rows = out[inside.top : inside.bottom]
    rows[:, : inside.left] = rows[:, inside.left, None]
    rows[:, inside.right :] = rows[:, inside.right - 1, None]
    out[: inside.top] = out[inside.top]
    out[inside.bottom :] = out[inside.bottom - 1]


class PictureBatch:
    """Up to `length` pictures around the grid points `cells`, with `reach` more pixels on every side."""

    def __init__(self, cells: Box, stride: int, reach: int, length: int) -> None:
        top, left, bottom, right = (edge * stride for edge in cells)
        self._box = Box(top, left, bottom - stride + 1, right - stride + 1).grown(reach)
        self._buffer = np.zeros((length, *self.shape(cells, stride, reach), 3), np.uint8)
        self.count = 0

    @staticmethod
    def shape(cells: Box, stride: int, reach: int) -> tuple[int, int]:
        """Rows and columns of one picture. Kernels read whole strips, and whole blocks past a strip's end."""
        rows, columns = cells.shape
        return (rows - 1) * stride + 1 + 2 * reach, round_up(columns, STRIP) * stride + round_up(2 * reach, 16) + 2

    def add(self, picture: Bytes) -> None:
        crop(picture, self._box, self._buffer[self.count, :, : self._box.shape[1]])
        self.count += 1

    def take(self) -> Bytes:
        """Return the pictures added since the last call, as (time, row, 3·column)."""
        count, self.count = self.count, 0
        return self._buffer[:count].reshape(count, self._buffer.shape[1], 3 * self._buffer.shape[2])
