"""The structure tensor T = Gaussian * (v vᵀ) + εI of v = [Ix, Iy, R, G, B] (Caseiro et al. 2010, section 2)."""

from dataclasses import dataclass

import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_core.geometry.rational_log import log_blocks, model_resolvents
from tensorbg_core.image.cropping import PictureBatch
from tensorbg_core.image.feature_kernels import STRIP, Floats, GaussianWindow, Grid, Workspace, tensor_field
from tensorbg_core.image.tiles import Box
from tensorbg_core.simd.compiler import LANES, aligned, round_up
from tensorbg_core.simd.matrices import triangle

CHANNELS = ("Ix", "Iy", "R", "G", "B")
COMPONENTS = tuple(f"{CHANNELS[i]}_{CHANNELS[j]}" for i, j in triangle(5))
LARGEST_TRACE = 3 * 255**2 + 2 * 127.5**2  # of v vᵀ


def from_blocks(blocks: Floats, columns: int) -> Floats:
    """Rearrange the kernels' (rows, blocks, planes, lanes) as (rows, columns, planes)."""
    return blocks.transpose(0, 1, 3, 2).reshape(len(blocks), -1, blocks.shape[2])[:, :columns]


@dataclass(frozen=True)
class StructureTensor:
    """Computes tensors with a Gaussian of `sigma` pixels, cut off at 3σ. Beyond its border a picture repeats."""

    sigma: float
    epsilon: float

    @property
    def radius(self) -> int:
        return int(3 * self.sigma + 0.5)

    @property
    def reach(self) -> int:
        """How far from a pixel its tensor looks: the Gaussian, and one more for the gradient."""
        return self.radius + 1

    def window(self, stride: int) -> GaussianWindow:
        taps = np.exp(-0.5 * (np.arange(-self.radius, self.radius + 1) / self.sigma) ** 2)
        return GaussianWindow(tuple((taps / taps.sum()).astype(np.float32)), np.float32(self.epsilon), stride)

    def workspace(self, stride: int, length: int) -> Workspace:
        blocks = round_up(STRIP * stride + 2 * self.radius, LANES) // LANES
        return Workspace(
            aligned((length, 2 * self.radius + 1, blocks, 5, LANES)),
            aligned((15, blocks * LANES)),
            aligned((STRIP // LANES, length, 15, LANES)),
        )

    def field(self, picture: Bytes, points: Box, stride: int) -> Floats:
        """The tensors of an RGB picture at `points` of a grid, as (rows, columns, 15) upper triangles."""
        return from_blocks(self._blocks(picture, points, stride), points.shape[1])

    def log_field(self, picture: Bytes, points: Box, stride: int) -> Floats:
        """The logarithms of `field`'s tensors as (15, rows, columns), scaled so that distances are Log-Euclidean."""
        blocks = self._blocks(picture, points, stride)
        flat = blocks.reshape(-1, *blocks.shape[2:])
        log_blocks(flat, model_resolvents(self.epsilon, self.epsilon + LARGEST_TRACE), flat)
        blocks *= np.array([[1 if i == j else 2**0.5] * LANES for i, j in triangle(5)], np.float32)
        return blocks.transpose(2, 0, 1, 3).reshape(15, len(blocks), -1)[..., : points.shape[1]]

    def _blocks(self, picture: Bytes, points: Box, stride: int) -> Floats:
        rows, columns = points.shape
        pictures = PictureBatch(points, stride, self.reach, 1)
        pictures.add(picture)
        blocks = aligned((rows, round_up(columns, STRIP) // LANES, 15, LANES))
        tensor_field(Grid(stride), self.window(stride), pictures.take(), self.workspace(stride, 1), blocks)
        return blocks
