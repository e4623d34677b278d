"""The Gaussian of each cell's colour, from the samples that are kept there."""

from typing import NamedTuple

import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.image.filters import blur
from tensorbg_core.image.packed_masks import Mask
from tensorbg_core.methods.lookahead.cells import Y
from tensorbg_core.methods.lookahead.constants import BLACK, LIGHT_NOISE, LUMA_NOISE, WIDE
from tensorbg_core.methods.lookahead.fit import colour_kernels as gaussians
from tensorbg_core.methods.lookahead.fit.colour_kernels import (
    COUNT,
    MOMENTS,
    PRODUCTS,
    SUMS,
    WIDE_SQUARES,
    WIDE_SUM,
    Gaussians,
)


class Distances(NamedTuple):
    """Mahalanobis distances of cells from the background, in standard deviations."""

    usual: Floats  # with allowance for light; where the scene is restless, the wide brightness may raise it
    sharp: Floats  # with no such allowance, for small things with clear edges


def widened(cells: np.ndarray) -> Floats:
    """Return the mean brightness around each cell, which shows a plain object even among ripples of its colour."""
    return blur(cells[Y], WIDE)


def fit(pictures: Bytes, wide: list[Floats], kept: Mask) -> Gaussians:
    """Fit Gaussians to (samples, 3, rows, columns) pictures, given their wide brightness and the cells to keep.

    Every cell must keep a sample. A few dozen samples give only a rough covariance, so neighbours pool theirs.
    """
    sums = np.zeros((MOMENTS, *kept.shape[1:]), np.float32)
    for cells, around, here in zip(pictures, wide, kept, strict=True):
        gaussians.add_moments(cells, around, here, np.empty((4, kept.shape[2]), np.float32), sums)
    gaussians.centre(sums.reshape(len(sums), -1))
    freedom = np.maximum(blur(sums[COUNT], 1) - 1, 1)
    covariance = np.stack([blur(plane, 1) / freedom for plane in sums[PRODUCTS:WIDE_SUM]])
    mean = sums[SUMS:PRODUCTS].copy()
    floor = LUMA_NOISE**2 + np.square(LIGHT_NOISE * (mean[Y] - BLACK))
    wide_variance = blur(sums[WIDE_SQUARES], 1) / freedom + floor
    restless = np.clip(2.5 * (0.8 - np.sqrt(wide_variance / (covariance[Y] + floor))), 0, 1)
    axes = np.empty((9, *mean.shape[1:]), np.float32)
    gaussians.factorise(mean.reshape(3, -1), covariance.reshape(6, -1), axes.reshape(9, -1))
    return Gaussians(mean, axes, sums[WIDE_SUM].copy(), 1 / np.sqrt(wide_variance), restless)


def distances(cells: Bytes, wide: Floats, fitted: Gaussians) -> Distances:
    """Measure how far a picture's cells lie from the background. `wide` is `widened(cells)`."""
    out = np.empty((2, *cells.shape[1:]), np.float32)
    gaussians.distances(cells, wide, fitted, out)
    return Distances(*out)
