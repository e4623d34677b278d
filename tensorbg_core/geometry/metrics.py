"""The three metrics of Caseiro et al. 2010, mostly on blocks. Numbers in brackets are the paper's equations."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tensorbg_core.errors import TensorbgError
from tensorbg_core.geometry.blocks import dexp, distances, dlog, exp, log, means, norm, pack, unwhiten, whiten
from tensorbg_core.geometry.kernels import AFFINE, EUCLID, LOG
from tensorbg_core.geometry.packing import Doubles

MEAN_TOLERANCE = 1e-6  # on the gradient's norm; ten times the logarithm's own error
MEAN_STEPS = 500  # enough for condition numbers of 1e10; near 1e12, rounding keeps the gradient above the tolerance


def _average(a: Doubles, count: int) -> Doubles:
    return a.reshape(count, -1, *a.shape[1:]).mean(axis=0)


class Euclidean:
    samples_at_once = 2**16  # in one pass of a mean, which may have to copy them

    def distance(self, x: ArrayLike, y: ArrayLike) -> Doubles:
        return distances(EUCLID, x, y)  # (4)

    def log_map(self, x: Doubles, y: Doubles) -> Doubles:
        return y - x

    def exp_map(self, x: Doubles, v: Doubles) -> Doubles:
        return x + v

    def geodesic(self, x: Doubles, y: Doubles, t: float) -> Doubles:
        return (1 - t) * x + t * y

    def mean(self, runs: NDArray[Any], start: int, stop: int) -> Doubles:
        """The mean over the first axis of `runs[:, start:stop]`, which are whole matrices."""
        return means(EUCLID, runs, start, stop)


class LogEuclidean(Euclidean):
    def distance(self, x: ArrayLike, y: ArrayLike) -> Doubles:
        return distances(LOG, x, y)  # (15)

    def log_map(self, x: Doubles, y: Doubles) -> Doubles:
        start = log(x)
        return dexp(start, log(y) - start)  # (13)

    def exp_map(self, x: Doubles, v: Doubles) -> Doubles:
        return exp(log(x) + dlog(x, v))  # (12)

    def geodesic(self, x: Doubles, y: Doubles, t: float) -> Doubles:
        return exp((1 - t) * log(x) + t * log(y))  # (14)

    def mean(self, runs: NDArray[Any], start: int, stop: int) -> Doubles:
        return exp(means(LOG, runs, start, stop))  # (16)


class AffineInvariant(Euclidean):
    """The paper whitens by X^-½. Any other whitener gives the same results, and Cholesky's is cheaper."""

    samples_at_once = 2**13  # the iteration holds several arrays of them

    def distance(self, x: ArrayLike, y: ArrayLike) -> Doubles:
        return distances(AFFINE, x, y) * math.sqrt(0.5)  # (8)

    def log_map(self, x: Doubles, y: Doubles) -> Doubles:
        return unwhiten(x, log(y, x))  # (7)

    def exp_map(self, x: Doubles, v: Doubles) -> Doubles:
        return unwhiten(x, exp(whiten(x, v)))  # (6)

    def geodesic(self, x: Doubles, y: Doubles, t: float) -> Doubles:
        return unwhiten(x, exp(t * log(y, x)))  # (24)

    def mean(self, runs: NDArray[Any], start: int, stop: int) -> Doubles:
        """Iterate (9), with a shorter step where the tensors lie far apart, since the full step diverges there.

        The curvature of the cost lies between 1 and the mean of h·coth h, where h = |log| / √2, and the best step is
        the inverse of the middle of that range. Blocks leave the iteration as they converge.
        """
        tensors, count = pack(runs, start, stop), len(runs)
        runs = tensors.reshape(count, -1, *tensors.shape[1:])
        result = runs.mean(axis=0)
        busy = np.arange(len(result))
        for _ in range(MEAN_STEPS):
            mean = result[busy]
            logs = log(runs.reshape(-1, *tensors.shape[1:]), mean)
            gradient, h = _average(logs, count), np.maximum(norm(logs) * math.sqrt(0.5), MEAN_TOLERANCE)
            step = 2 / (1 + _average(h / np.tanh(h), count))
            result[busy] = unwhiten(mean, exp(step[:, None] * gradient))
            unsettled = (norm(gradient) > MEAN_TOLERANCE).any(axis=1)
            if not unsettled.any():
                return result
            if not unsettled.all():
                busy, runs = busy[unsettled], runs.compress(unsettled, axis=1)
        raise TensorbgError("the affine-invariant mean did not converge: the tensors are too close to singular")


METRICS = {"log": LogEuclidean(), "affine": AffineInvariant(), "euclid": Euclidean()}
