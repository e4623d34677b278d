"""The tensor fields that a store keeps beside its masks.

A tensor's diagonal holds the squares of R, G and B, so a field is also a picture of the frame. A fine field has the
tensors of single pixels, and is a small photograph. A coarse field averages them over a window that is wider than its
grid, and keeps only the scene's layout. Points that could see into an ignored region are NaN in both.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.image.packed_masks import Mask
from tensorbg_core.image.tiles import Box

Field = NDArray[np.float32]  # (rows, columns, 15): the upper triangle of a 5x5 tensor at each point
TensorSource = Callable[[Box, int], Field]  # gives the tensors at a box of points, on a grid with the given stride

_ROWS, _COLUMNS = np.triu_indices(5)
COMPONENT_COUNT = len(_ROWS)


class FieldGrid(NamedTuple):
    """The points of a field. Point (i, j) lies at pixel (i·stride, j·stride) of a frame of `frame_shape`."""

    frame_shape: tuple[int, int]
    stride: int
    coarse: bool

    @property
    def shape(self) -> tuple[int, int]:
        return Box.whole(self.frame_shape).sampled(self.stride).shape

    @property
    def radius(self) -> int:
        """How many pixels to each side of a point `sample` reads the tensors of."""
        return self.stride // 2 if self.coarse else 0

    def sample(self, tile: Box, tensors: TensorSource) -> Field:
        """Return the part of a field whose points lie in a tile of pixels.

        A fine point is the tensor of its pixel. A coarse one is the mean tensor of the square of `stride` pixels around
        it, as far as that lies in the frame.
        """
        points = tile.sampled(self.stride)
        part = np.empty((*points.shape, COMPONENT_COUNT), np.float32)
        if not points.area:
            return part
        if not self.coarse:
            return np.ascontiguousarray(tensors(points, self.stride))
        ys = (np.arange(points.top, points.bottom + 1) * self.stride - self.radius).clip(0, self.frame_shape[0])
        xs = (np.arange(points.left, points.right + 1) * self.stride - self.radius).clip(0, self.frame_shape[1])
        for row, top, bottom in zip(part, ys[:-1].tolist(), ys[1:].tolist(), strict=True):
            band = tensors(Box(top, int(xs[0]), bottom, int(xs[-1])), 1).mean(axis=0, dtype=np.float64)
            row[:] = np.add.reduceat(band, xs[:-1] - xs[0]) / np.diff(xs)[:, None]
        return part

    def hidden_points(self, ignored: Mask, reach: int) -> Mask:
        """Find the points that may depend on an ignored pixel, if a pixel's tensor looks `reach` pixels around it."""
        from scipy.ndimage import maximum_filter  # It is slow to import, and most runs ignore no region.

        # Video shares chroma between pixels, and converting it to RGB interpolates. That carries a colour up to 8
        # pixels, or further where a smaller recording has been enlarged to the size of the frame.
        bleed = max(8, max(self.frame_shape) // 120)
        near: Mask = maximum_filter(ignored, 2 * (self.radius + reach + bleed) + 1)
        return near[:: self.stride, :: self.stride].copy()

    def finish(self, field: Field, hidden: Mask, epsilon: float) -> Field:
        """Return a field as it is stored, given the joined parts from `sample` and the ε on their diagonals."""
        if self.coarse:
            field = _rounded(blurred(field, ~hidden), epsilon)
        return np.where(hidden[..., None], np.float32(np.nan), field)

    def memory(self, tile: Box) -> int:
        """Estimate the peak bytes that sampling one field of a tile takes, or finishing that of a whole frame."""
        values = 3 * tile.sampled(self.stride).area
        if self.coarse:  # the work is in float64, and a band of pixels is held too
            values = 4 * values + 4 * self.stride * tile.grown(self.radius).shape[1]
        return 4 * COMPONENT_COUNT * values


def blurred(field: NDArray[np.floating], visible: Mask) -> NDArray[np.float64]:
    """Average the visible points with binomial weights over 3x3 points, which makes the squares a smooth window."""
    weights = visible[..., None].astype(np.float64)
    sums = np.where(visible[..., None], field, 0).astype(np.float64)
    return _binomial_sums(sums) / np.maximum(_binomial_sums(weights), 1)


def _binomial_sums(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Weigh each point and its neighbours by 1, 2, 1 along the first two axes. SciPy's filter is slow to import."""
    padded = np.pad(values, ((1, 1), (1, 1), (0, 0)))
    down = 2 * padded[1:-1] + (padded[:-2] + padded[2:])
    return 2 * down[:, 1:-1] + (down[:, :-2] + down[:, 2:])


def _rounded(field: NDArray[np.float64], epsilon: float) -> Field:
    """Round away the low bits, which hold only noise and would double the size of the compressed field.

    No entry moves by more than ε/8, so no eigenvalue moves by more than 5ε/8. They were all at least ε, so every
    tensor stays positive definite. The gradients' own entries are small, and keep three more bits.
    """
    step = 2.0 ** math.floor(math.log2(epsilon / 4)) * np.where(_COLUMNS < 2, 1 / 8, 1)
    diagonal = epsilon * (_ROWS == _COLUMNS)
    return (np.rint((field - diagonal) / step) * step + diagonal).astype(np.float32)
