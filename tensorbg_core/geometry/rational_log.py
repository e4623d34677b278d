"""The matrix logarithm as a short sum of inverses.

log x = ∫ (1/(1 + s) − 1/(x + s)) ds over s > 0. On a known range of x, a few well-placed shifts s replace the integral.
"""

from functools import cache
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ellipj, ellipkm1

from tensorbg_core.simd import matrices
from tensorbg_core.simd.compiler import kernel, unrolled
from tensorbg_core.simd.lanes import Memory
from tensorbg_core.simd.matrices import Resolvents

MODEL_TOLERANCE = 1e-3  # in each eigenvalue's logarithm: a fortieth of the mixture's least standard deviation


def _shifts(ratio: float, terms: int) -> NDArray[np.float64]:
    """Space the shifts evenly in Zolotarev's elliptic variable for [1, ratio], which is nearly optimal."""
    places = (np.arange(terms) + 0.75) / (terms + 0.5)
    sn, cn, _, _ = ellipj(np.minimum(places, 1 - places) * ellipkm1(1 / ratio), 1 - 1 / ratio)
    return np.where(places > 0.5, ratio * (cn / sn) ** 2, (sn / cn) ** 2)


@cache
def fit(ratio: float, tolerance: float) -> tuple[float, NDArray[np.float64], NDArray[np.float64]]:
    """Return the constant, weights and shifts of the shortest sum within `tolerance` of log x on [1, `ratio`]."""
    x = np.geomspace(1, ratio, 400)
    for terms in count(2):
        shifts = _shifts(ratio, terms)
        basis = np.column_stack([np.ones_like(x), shifts / (x[:, None] + shifts)])
        weights = np.linalg.lstsq(basis, np.log(x))[0]
        if np.abs(basis @ weights - np.log(x)).max() < tolerance:
            break
    return weights[0], weights[1:] * shifts, shifts


def model_resolvents(low: float, high: float) -> Resolvents:
    """Fit the logarithm for eigenvalues from `low` to `high`, in float32, where all processors agree."""
    constant, weights, shifts = fit(high / low, MODEL_TOLERANCE)
    single: Any = np.float32
    return Resolvents(single(constant + np.log(low)), tuple(single(weights * low)), tuple(single(shifts * low)))


@unrolled()
def _log_block(tensors: Memory, resolvents: Resolvents, out: Memory) -> None:
    out.write(matrices.logm(tensors.read(15), resolvents))


@kernel
def log_blocks(tensors: NDArray[np.float32], resolvents: Resolvents, out: NDArray[np.float32]) -> None:
    """The logarithms of (blocks, 15, LANES) tensors, exactly as the mixture takes them."""
    for block in range(len(tensors)):
        _log_block(tensors[block], resolvents, out[block])
