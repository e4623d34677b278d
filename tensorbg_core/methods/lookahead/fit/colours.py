"""The Gaussian of each cell's colour, from the samples that are kept there."""

from typing import NamedTuple

import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_core.graphcut.cut import Mask
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.image.filters import blur
from tensorbg_core.methods.lookahead.align.illumination_kernels import BLACK
from tensorbg_core.methods.lookahead.fit import colour_kernels as gaussians
from tensorbg_core.methods.lookahead.fit.colour_kernels import LIGHT, LUMA_NOISE, Gaussians

WIDE = 3  # cells to each side


class Distances(NamedTuple):
    """In standard deviations."""

    usual: Floats
    sharp: Floats  # with no allowance for light: for small things with clear edges, which light does not imitate


def widened(cells: np.ndarray) -> Floats:
    """The brightness around each cell. It tells a plain object from ripples or leaves that span its colour."""
    return blur(cells[0], WIDE)


def fit(pictures: Bytes, wide: list[Floats], kept: Mask) -> Gaussians:
    """Every cell must keep a sample. A few dozen give a rough covariance, so neighbours pool theirs."""
    sums = np.zeros((12, *kept.shape[1:]), np.float32)
    for cells, around, here in zip(pictures, wide, kept, strict=True):
        gaussians.add_moments(cells, around, here, np.empty((4, kept.shape[2]), np.float32), sums)
    gaussians.centre(sums.reshape(len(sums), -1))
    freedom = np.maximum(blur(sums[0], 1) - 1, 1)
    covariance = np.stack([blur(plane, 1) / freedom for plane in (*sums[4:10], sums[11])])
    mean, shape = sums[1:4].copy(), sums.shape[1:]
    floor = LUMA_NOISE**2 + np.square(LIGHT * (mean[0] - BLACK))
    calm = covariance[6] + floor
    restless = np.clip(2.5 * (0.8 - np.sqrt(calm / (covariance[0] + floor))), 0, 1)
    fitted = Gaussians(mean, np.empty((9, *shape), np.float32), np.stack([sums[10], 1 / np.sqrt(calm), restless]))
    gaussians.factorise(mean.reshape(3, -1), covariance.reshape(7, -1), fitted.axes.reshape(9, -1))
    return fitted


def distances(cells: Bytes, wide: Floats, fitted: Gaussians) -> Distances:
    out = np.empty((2, *cells.shape[1:]), np.float32)
    gaussians.distances(cells, wide, fitted, out)
    return Distances(*out)
