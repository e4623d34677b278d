"""(2D)²PCA (Xue et al. 2013, equations 9 to 13)."""

from functools import reduce

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import eigsh

from tensorbg_core.footage import Bytes, Footage
from tensorbg_core.geometry.packing import Doubles
from tensorbg_core.image.tiles import Box
from tensorbg_core.methods.subspace import kernels as fitting
from tensorbg_core.methods.subspace.model import FittedModel, rounded
from tensorbg_core.methods.subspace.settings import Subspace
from tensorbg_core.simd.compiler import aligned

NEGLIGIBLE = 1e-9  # an eigenvalue under this fraction of the largest is rounding, and its vector is arbitrary
EXACT_TERMS = 1024  # products of numbers up to 128 that float32 adds up without rounding
DENSE_UP_TO = 64  # rows; above it, iteration beats a full decomposition


def leading_eigenvectors(matrix: Doubles, count: int) -> Doubles:
    """Return the `count` leading eigenvectors of a positive semidefinite matrix, or fewer if its rank is lower."""
    if not matrix.trace():
        return np.zeros((len(matrix), 0))
    if len(matrix) <= max(DENSE_UP_TO, 3 * count):
        values, vectors = np.linalg.eigh(matrix)
    else:
        values, vectors = eigsh(matrix, count, which="LA", tol=1e-12, rng=0)
    kept = vectors[:, values > NEGLIGIBLE * values[-1]][:, -count:]
    return rounded(kept)


def _scatters(a: NDArray[np.floating]) -> list[NDArray[np.floating]]:
    return [a @ a.T, a.T @ a]


def _frame_scatters(grey: Bytes) -> list[NDArray[np.int32]]:
    """Compute A Aᵀ and Aᵀ A for the frame less mid-grey. Sums of float32 parts are exact, and faster than float64."""
    a = grey.astype(np.float32) - 128
    parts = ([side[:, n : n + EXACT_TERMS] for n in range(0, side.shape[1], EXACT_TERMS)] for side in (a, a.T))
    return [reduce(np.add, ((part @ part.T).astype(np.int32) for part in side)) for side in parts]


class TwoDirectional(FittedModel):
    """The scatter matrices are sums of whole numbers, exact in float64, so they can be updated frame by frame."""

    method: Subspace
    nanoseconds = 16

    def __init__(self, method: Subspace, footage: Footage) -> None:
        super().__init__(method, footage)
        self._terms: dict[int, list[NDArray[np.integer]]] = {}  # for each training frame: itself and its scatters

    def train(self, frames: dict[int, Bytes]) -> None:
        if not self._terms:
            self._sums = [np.zeros(self.padded), *(np.zeros((n, n)) for n in self.shape)]
        for number in self._terms.keys() - frames.keys():
            for total, term in zip(self._sums, self._terms.pop(number), strict=True):
                total -= term
        for number in frames.keys() - self._terms.keys():
            self._terms[number] = [frames[number], *_frame_scatters(frames[number][:, : self.shape[1]])]
            for total, term in zip(self._sums, self._terms[number], strict=True):
                total += term
        added, *scatters = self._sums
        self._mean = (added / len(frames)).astype(np.float32)
        left, right = (
            leading_eigenvectors(len(frames) * total - of_total, self.method.eigenvectors)
            for total, of_total in zip(scatters, _scatters(added[:, : self.shape[1]] - 128 * len(frames)), strict=True)
        )
        self._left = np.ascontiguousarray(left, np.float32)
        self._right = np.pad(right, ((0, self.padded[1] - self.shape[1]), (0, 0)))

    def fill_scores(self, grey: Bytes, scores: NDArray[np.int16]) -> None:
        projected = aligned((self._left.shape[1], self.padded[1]))
        fitting.project(grey, self._mean, self._left, projected)
        right = np.ascontiguousarray(projected @ self._right @ self._right.T, np.float32)
        fitting.low_rank_scores(grey, self._mean, self._left, right, aligned(self.padded[1:]), self.threshold, scores)

    def memory(self, tile: Box) -> int:
        scatters = (40 + 4 * self.method.samples) * sum(n * n for n in self.shape)
        return super().memory(tile) + 32 * Box.whole(self.padded).area + scatters
