"""Snapshots: tiny blurred pictures of the scene, from which lasting changes are found without the footage.

A snapshot has the colour of a coarse tensor field and none of its other entries, on the same grid and with the same
blur. That makes it about a hundredth of the size, so a store can keep one for every few seconds.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.footage import Bytes, Frame
from tensorbg_core.image.packed_masks import Mask
from tensorbg_core.settings import coarse_stride
from tensorbg_core.tensor_fields import Field, FieldGrid, blurred

SNAPSHOT_EVERY = 50  # frames
HIDDEN = 0  # the value of all three channels in and near an ignored region

Snapshot = Bytes  # (rows, columns, 3): Y, Cb and Cr, as in video

_RED, _GREEN, _BLUE = 9, 12, 14  # the places of R_R, G_G and B_B among the components of a tensor
_BT601 = np.array([[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]) / 255
_BLACK = np.array([16, 128, 128])


def snapshot_grid(frame_shape: tuple[int, int], tensor_stride: int) -> FieldGrid:
    """Return the points of a store's snapshots, which are never closer than those of its tensor fields."""
    return FieldGrid(frame_shape, max(coarse_stride(frame_shape), tensor_stride), coarse=True)


def mean_colours(frame: Frame, grid: FieldGrid) -> NDArray[np.float32]:
    """Return the mean Y, Cb and Cr of the square around each point, as (rows, columns, 3)."""
    luma, blue, red = frame.yuv()
    means = _square_means(luma, grid, 1), _square_means(blue, grid, 2), _square_means(red, grid, 2)
    return np.stack(means, axis=-1).astype(np.float32)


def snapshot_of(colours: NDArray[np.floating], hidden: Mask) -> Snapshot:
    """Blur and round the result of `mean_colours`. The `hidden` points leave no trace in it."""
    return np.where(hidden[..., None], HIDDEN, np.rint(blurred(colours, ~hidden)).clip(1, 255)).astype(np.uint8)


def snapshot_of_field(field: Field, field_stride: int, epsilon: float, grid: FieldGrid) -> Snapshot:
    """Make a snapshot from a tensor field, whose diagonal holds the squares of R, G and B. This is for older stores."""
    rgb = np.sqrt(np.maximum(field[..., [_RED, _GREEN, _BLUE]] - epsilon, 0))
    planes = np.moveaxis(rgb @ _BT601.T + _BLACK, -1, 0)
    colours = np.stack([_square_means(plane, grid, field_stride) for plane in planes], axis=-1)
    return snapshot_of(colours, np.isnan(colours[..., 0]))


def _square_means(plane: NDArray[np.number], grid: FieldGrid, step: int) -> NDArray[np.float64]:
    """Average a plane, which has a value for every `step`-th pixel, over the square around each point of a grid."""
    ys, xs = (
        -(-(np.arange(points + 1) * grid.stride - grid.radius).clip(0, pixels) // step)
        for points, pixels in zip(grid.shape, grid.frame_shape, strict=True)
    )
    exact = np.uint32 if plane.dtype == np.uint8 else np.float64
    bands = np.stack([plane[top:bottom, : xs[-1]].sum(0, exact) for top, bottom in pairwise(ys)])
    return np.add.reduceat(bands, xs[:-1], axis=1) / np.outer(np.diff(ys), np.diff(xs))
