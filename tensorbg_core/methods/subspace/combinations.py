"""Backgrounds that are linear combinations of the training frames (Xue et al. 2013, section 2)."""

from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.footage import Bytes
from tensorbg_core.geometry.packing import Doubles
from tensorbg_core.methods.subspace import kernels as fitting
from tensorbg_core.methods.subspace.kernels import LANES
from tensorbg_core.methods.subspace.model import FittedModel, rounded
from tensorbg_core.methods.subspace.settings import Pca, Sparse
from tensorbg_core.simd.compiler import aligned

NEGLIGIBLE = 1e-6  # a direction with under this fraction of the largest variance is float32 rounding


class Combination(FittedModel):
    """Fits a frame with a weighted sum of the training frames.

    The algebra uses terms Z. These are the first training frame, each other training frame less the first, and last
    the frame to be fitted, less the first too.
    """

    def train(self, frames: dict[int, Bytes]) -> None:
        self._stack = np.stack([*frames.values(), np.empty(self.padded, np.uint8)])

    def gram(self, coefficients: Doubles) -> Doubles:
        """Sum the products of the terms over the pixels, each weighted by 1 / |Σ coefficient·Z|, or alike for zeros."""
        n = len(self._stack)
        terms, sums = aligned((n + 3, fitting.GROUP * LANES)), aligned((n, n, LANES))
        lanes = aligned((n, n, LANES), np.float64)
        fitting.weighted_gram(self._stack, coefficients.astype(np.float32), terms, sums, lanes)
        upper = lanes.sum(axis=2)
        return upper + np.triu(upper, 1).T

    @abstractmethod
    def weights(self, count: int) -> Doubles:
        """The weight of each of the `count` training frames in the background."""

    def fill_scores(self, grey: Bytes, scores: NDArray[np.int16]) -> None:
        self._stack[-1] = grey
        weights = rounded(self.weights(len(self._stack) - 1)).astype(np.float32)
        fitting.combination_scores(self._stack, weights, aligned(self.padded[1:]), self.threshold, scores)


class Eigenbackgrounds(Combination):
    """Equations 2 to 5. The eigenvectors come from the N x N products of the frames, not the pixels' covariance."""

    method: Pca
    nanoseconds = 10

    def weights(self, count: int) -> Doubles:
        gram = self.gram(np.zeros(count + 1))
        gram[0], gram[:, 0] = 0, 0  # this subtracts the first frame from itself too; centring cancels the shift
        centring = np.eye(count + 1) - np.append(np.full(count, 1 / count), 0)
        centred = centring @ gram @ centring.T
        values, vectors = np.linalg.eigh(centred[:-1, :-1])
        kept = np.flatnonzero(values > NEGLIGIBLE * max(values[-1], 1))[-self.method.eigenvectors :]
        shares = vectors[:, kept] @ (centred[-1, :-1] @ vectors[:, kept] / values[kept])
        return shares - shares.mean() + 1 / count


class LeastAbsolute(Combination):
    """Equation 8, by iteratively reweighted least squares, starting from plain least squares."""

    method: Sparse
    nanoseconds = 90

    def weights(self, count: int) -> Doubles:
        residual = np.zeros(count + 1)
        for _ in range(self.method.iterations):
            gram = self.gram(residual)
            scale = 1 / np.sqrt(np.maximum(gram.diagonal()[:-1], 1e-9))  # a term may be all zeros
            normal = gram[:-1, :-1] * scale * scale[:, None] + NEGLIGIBLE * np.eye(count)  # or equal to another term
            fitted = rounded(scale * np.linalg.solve(normal, scale * gram[-1, :-1]))
            residual = np.append(-fitted, 1)
        return np.append(1 + fitted[0] - fitted[1:].sum(), fitted[1:])
