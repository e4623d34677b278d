"""Statistics of fields of positive definite matrices (Caseiro et al. 2010, section 4).

A field is an array (..., n, n) with n up to 8. Leading axes broadcast, only the upper triangle is read, and results are
float64. `metric` is "log" (Log-Euclidean), "affine" or "euclid". NaN passes through. Where a metric needs positive
definite matrices, any other matrix raises `TensorbgError`.
"""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from tensorbg_core.errors import TensorbgError
from tensorbg_core.geometry import blocks
from tensorbg_core.geometry.blocks import as_matrices, each, from_components, to_components
from tensorbg_core.geometry.metrics import METRICS, Euclidean
from tensorbg_core.geometry.packing import WIDTH, Doubles

__all__ = [
    "coordinates",
    "covariance",
    "density",
    "dexpm",
    "distance",
    "dlogm",
    "exp_map",
    "expm",
    "from_components",
    "geodesic",
    "inverse",
    "log_density",
    "log_map",
    "logm",
    "mean",
    "to_components",
]


def _metric(name: str) -> Euclidean:
    if name not in METRICS:
        raise TensorbgError(f"unknown metric {name!r}: use one of {', '.join(METRICS)}")
    return METRICS[name]


def logm(x: ArrayLike) -> Doubles:
    """The matrix logarithm, to 1e-7 in each eigenvalue."""
    return each(blocks.log, x)


def expm(a: ArrayLike) -> Doubles:
    """The exponential of symmetric matrices."""
    return each(blocks.exp, a)


def inverse(x: ArrayLike) -> Doubles:
    """The inverse of positive definite matrices. It does not check that they are."""
    return each(blocks.inverse, x)


def dlogm(x: ArrayLike, direction: ArrayLike) -> Doubles:
    """The differential of the logarithm at X, applied to a symmetric direction."""
    return each(blocks.dlog, x, direction)


def dexpm(a: ArrayLike, direction: ArrayLike) -> Doubles:
    """The differential of the exponential at A (equations 17 and 18). Equal eigenvalues are no special case."""
    return each(blocks.dexp, a, direction)


def distance(x: ArrayLike, y: ArrayLike, metric: str = "log") -> Doubles:
    """|log Y − log X|, |log(X^-½ Y X^-½)| / √2 or |Y − X|, in the Frobenius norm (equations 15, 8 and 4).

    Parameters
    ----------
    x, y : (..., n, n) array
        Positive definite matrices X and Y.
    metric : {"log", "affine", "euclid"}

    Returns
    -------
    (...) array
    """
    return _metric(metric).distance(x, y)


def log_map(x: ArrayLike, y: ArrayLike, metric: str = "log") -> Doubles:
    """The velocity at X of the geodesic that reaches Y at time 1 (equations 13 and 7).

    Parameters
    ----------
    x, y : (..., n, n) array
        Positive definite matrices X and Y.
    metric : {"log", "affine", "euclid"}

    Returns
    -------
    (..., n, n) array
    """
    return each(_metric(metric).log_map, x, y)


def exp_map(x: ArrayLike, velocity: ArrayLike, metric: str = "log") -> Doubles:
    """Where the geodesic that leaves X with this velocity is at time 1 (equations 12 and 6).

    Parameters
    ----------
    x : (..., n, n) array
        Positive definite matrices X.
    velocity : (..., n, n) array
        Symmetric matrices, as `log_map` returns them.
    metric : {"log", "affine", "euclid"}

    Returns
    -------
    (..., n, n) array
    """
    return each(_metric(metric).exp_map, x, velocity)


def geodesic(x: ArrayLike, y: ArrayLike, t: float, metric: str = "log") -> Doubles:
    """The point a fraction t of the way from X to Y (equations 14 and 24).

    Parameters
    ----------
    x, y : (..., n, n) array
        Positive definite matrices X and Y.
    t : float
        0 gives X, and 1 gives Y.
    metric : {"log", "affine", "euclid"}

    Returns
    -------
    (..., n, n) array
    """
    return each(partial(_metric(metric).geodesic, t=float(t)), x, y)


def _samples(tensors: ArrayLike, axis: int) -> Doubles:
    """The field with the axis of its samples first. A negative axis counts back from the matrices."""
    found = as_matrices(tensors)
    leading = found.ndim - 2
    if not -leading <= axis < leading or not found.shape[axis % leading]:
        raise TensorbgError(f"a field of shape {found.shape} has no samples on axis {axis}")
    return np.moveaxis(found, axis % leading, 0)


def mean(tensors: ArrayLike, metric: str = "log", axis: int = 0) -> Doubles:
    """The Fréchet mean along an axis: the tensor that minimises the mean squared distance (equations 2, 9 and 16).

    Parameters
    ----------
    tensors : (..., n, n) array
        Positive definite matrices T.
    metric : {"log", "affine", "euclid"}
    axis : int
        The axis of the samples. Only leading axes count, so -1 is the last before the matrices.

    Returns
    -------
    (..., n, n) array, without `axis`
    """
    space, samples = _metric(metric), _samples(tensors, axis)
    count, matrix = len(samples), samples.shape[-2:]
    flat = samples.reshape(count, -1, *matrix)
    out = np.empty(flat.shape[1:])
    step = WIDTH * max(1, space.samples_at_once // (WIDTH * count))
    for start in range(0, len(out), step):
        blocks.unpack(space.mean(flat, start, start + step), out[start : start + step])
    return out.reshape(samples.shape[1:])


def coordinates(a: ArrayLike) -> Doubles:
    """The chart φ: the upper triangle, row by row, with off-diagonal entries times √2 so that norms are kept."""
    found = as_matrices(a)
    return to_components(found) * to_components(np.sqrt(2 - np.eye(found.shape[-1])))


def covariance(tensors: ArrayLike, metric: str = "log", axis: int = 0, centre: ArrayLike | None = None) -> Doubles:
    """Λ = mean of φ(β) φ(β)ᵀ with β = log_map(centre, T), as (..., 15, 15) for 5x5 tensors (equation 2).

    The centre is the Fréchet mean unless given.

    Parameters
    ----------
    tensors : (..., n, n) array
        Positive definite matrices T.
    metric : {"log", "affine", "euclid"}
    axis : int
        The axis of the samples. Only leading axes count, so -1 is the last before the matrices.
    centre : (..., n, n) array
        The mean of the distribution.

    Returns
    -------
    (..., m, m) array, without `axis`, where m = n(n + 1)/2
    """
    samples = _samples(tensors, axis)
    centre = mean(samples, metric) if centre is None else centre
    vectors = np.moveaxis(coordinates(log_map(centre, samples, metric)), 0, -1)
    return vectors @ vectors.swapaxes(-1, -2) / len(samples)


def log_density(tensors: ArrayLike, centre: ArrayLike, covariance: ArrayLike, metric: str = "log") -> Doubles:
    """The logarithm of `density`, which in 15 dimensions easily leaves the range of a float."""
    vectors, spread = coordinates(log_map(centre, tensors, metric)), np.asarray(covariance, np.float64)
    size = vectors.shape[-1]
    if spread.shape[-2:] != (size, size):
        raise TensorbgError(f"expected covariances (..., {size}, {size}), found {spread.shape}")
    try:
        np.broadcast_shapes(vectors.shape[:-1], spread.shape[:-2])
    except ValueError:
        raise TensorbgError(f"covariances {spread.shape} do not match a field of {vectors.shape[:-1]}") from None
    try:
        factor = np.linalg.cholesky(spread)
    except np.linalg.LinAlgError:
        remedy = f"use more than {size} varied samples, or add a floor to its diagonal"
        raise TensorbgError(f"a covariance is singular: {remedy}") from None
    whitened = (np.linalg.inv(factor) @ vectors[..., None])[..., 0]
    log_root = np.log(factor.diagonal(axis1=-2, axis2=-1)).sum(axis=-1)
    return -0.5 * ((whitened**2).sum(axis=-1) + size * math.log(2 * math.pi)) - log_root


def density(tensors: ArrayLike, centre: ArrayLike, covariance: ArrayLike, metric: str = "log") -> Doubles:
    """The Gaussian law exp(−½ φ(β)ᵀ Λ⁻¹ φ(β)) / √((2π)ⁿ |Λ|), with β = log_map(centre, T) (equation 3).

    Parameters
    ----------
    tensors : (..., n, n) array
        Positive definite matrices T.
    centre : (..., n, n) array
        The mean of the distribution.
    covariance : (..., m, m) array
        Λ, with m = n(n + 1)/2.
    metric : {"log", "affine", "euclid"}

    Returns
    -------
    (...) array
    """
    return np.exp(log_density(tensors, centre, covariance, metric))
