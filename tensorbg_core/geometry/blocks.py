"""Fields of symmetric matrices in the kernels' layout, (blocks, planes, lanes), and the functions on them.

A *run* is a flat sequence of matrices, (count, n, n). A mean takes one run for each of its samples.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tensorbg_core.errors import TensorbgError
from tensorbg_core.geometry import kernels, packing, rational_log, tridiagonal_log
from tensorbg_core.geometry.packing import WIDTH, Doubles, MatrixForm
from tensorbg_core.simd.compiler import aligned, round_up

TOLERANCE = 1e-7  # in each eigenvalue's logarithm: the precision of a stored float32 tensor
SLOPE_TOLERANCE = 1e-10  # for the differential: the slope of a fit's error is some hundred times its size
RATIOS = (32, 512, 8192, 1e5, 1e7, 1e10, 1e14)  # past the last, a matrix is singular in float64
LARGEST_SIZE = 8  # the formulas are unrolled, and their code grows with the cube of the size
CHUNK = 4096  # matrices in one pass: enough to hide Python's overhead, and few enough to stay in the cache


@cache
def _fit_table(tolerance: float) -> Doubles:
    """Build the table of fits that `tridiagonal_log` describes."""
    rows = []
    for ratio in RATIOS:
        constant, weights, shifts = rational_log.fit(ratio, tolerance)
        terms = np.tile([0.0, 1.0], (round_up(len(shifts), tridiagonal_log.GROUP), 1))  # spare terms have no weight
        terms[: len(shifts)] = np.column_stack([weights, shifts]) / ratio
        rows.append([ratio, len(terms), constant - math.log(ratio), *terms.flat])
    return np.array([np.resize(row, len(rows[-1])) for row in rows])


@cache
def _form(planes: int, dual: bool = False) -> MatrixForm:
    return MatrixForm(math.isqrt(2 * planes), dual)


@cache
def _planes(size: int) -> NDArray[np.uint64]:
    """The plane of each entry of a flattened matrix."""
    return from_components(np.arange(MatrixForm(size).planes, dtype=np.uint64)).ravel()


def _empty(*shape: int) -> Doubles:
    return aligned((*shape, WIDTH), np.float64, np.empty)


def _like(a: Doubles) -> Doubles:
    return _empty(*a.shape[:-1])


def as_matrices(array: ArrayLike) -> NDArray[Any]:
    found = np.asarray(array)
    if found.ndim < 2 or found.shape[-1] != found.shape[-2] or not 1 <= found.shape[-1] <= LARGEST_SIZE:
        hint = "; use from_components() on a stored tensor field" if found.shape[-1:] == (15,) else ""
        raise TensorbgError(f"expected matrices (..., n, n) with n up to {LARGEST_SIZE}, found {found.shape}{hint}")
    if found.dtype.kind not in "fiu":
        raise TensorbgError(f"expected real matrices, found {found.dtype}")
    return found


def _source(runs: NDArray[Any], start: int, stop: int, dtype: DTypeLike) -> tuple[NDArray[Any], int]:
    """Return a contiguous (runs, count, size²) array that holds `runs[:, start:stop]`, and their start in it."""
    if not (runs.flags.c_contiguous and runs.flags.aligned and runs.dtype == dtype):
        runs, start = np.array(runs[:, start:stop], dtype, order="C"), 0
    source = runs.reshape(*runs.shape[:2], -1)
    source.flags.writeable = False  # Otherwise numba compiles once for writable arrays and once for read-only ones.
    return source, start


def _precision(*arrays: NDArray[Any]) -> DTypeLike:
    """Choose the type in which the kernels read these arrays."""
    return np.float32 if all(array.dtype == np.float32 for array in arrays) else np.float64


def _blocks(count: int) -> int:
    return -(-count // WIDTH)


def pack(runs: NDArray[Any], start: int, stop: int) -> Doubles:
    """`runs[:, start:stop]` of (runs, count, n, n) as blocks. Each run is filled up with its last matrix."""
    form, count = MatrixForm(runs.shape[-1]), min(stop, runs.shape[1]) - start
    source, start = _source(runs, start, stop, _precision(runs))
    out = _empty(len(runs), _blocks(count), form.planes)
    packing.pack(form, source, start, start + count, out)
    return out.reshape(-1, form.planes, WIDTH)


def unpack(a: Doubles, out: Doubles) -> None:
    """Fill a contiguous (count, n, n) from blocks."""
    packing.unpack(a, _planes(out.shape[-1]), out.reshape(len(out), out.shape[-1] ** 2))


def from_components(components: ArrayLike) -> NDArray[Any]:
    """Matrices (..., n, n) from upper triangles (..., n(n + 1)/2), row by row, as the store keeps tensors."""
    found = np.asarray(components)
    size = math.isqrt(2 * found.shape[-1]) if found.ndim else 0
    if not size or MatrixForm(size).planes != found.shape[-1]:
        raise TensorbgError(f"expected upper triangles on the last axis, such as (..., 15), found {found.shape}")
    index = np.zeros((size, size), np.intp)
    index[np.triu_indices(size)] = np.arange(found.shape[-1])
    return found.take(np.maximum(index, index.T), axis=-1)


def to_components(matrices: ArrayLike) -> NDArray[Any]:
    """The inverse of `from_components`."""
    found = as_matrices(matrices)
    rows, columns = np.triu_indices(found.shape[-1])
    return found[..., rows, columns]


def _broadcast(*arrays: ArrayLike) -> tuple[tuple[int, ...], list[NDArray[Any]]]:
    """The common shape of fields, and each as one run (1, count, n, n)."""
    given = [as_matrices(array) for array in arrays]
    if len({array.shape[-1] for array in given}) == 1:
        with suppress(ValueError):
            shape = np.broadcast_shapes(*(array.shape for array in given))
            return shape, [np.broadcast_to(array, shape).reshape(1, -1, *shape[-2:]) for array in given]
    raise TensorbgError(f"the fields' shapes do not match: {[array.shape for array in given]}")


def each(function: Callable[..., Doubles], *arrays: ArrayLike) -> Doubles:
    """Apply a function of blocks to broadcast fields."""
    shape, runs = _broadcast(*arrays)
    out = np.empty(runs[0].shape[1:])
    for start in range(0, len(out), CHUNK):
        unpack(function(*(pack(run, start, start + CHUNK) for run in runs)), out[start : start + CHUNK])
    return out.reshape(shape)


def _buffers(form: MatrixForm) -> kernels.Buffers:
    first, second = _empty(2, 1, tridiagonal_log.BATCH, form.planes)
    return kernels.Buffers(first, second, _empty(*tridiagonal_log.log_scratch(form)), _empty(tridiagonal_log.BATCH))


def distances(metric: int, x: ArrayLike, y: ArrayLike) -> Doubles:
    """`kernels.distances` of broadcast fields."""
    shape, runs = _broadcast(x, y)
    form, count, dtype = MatrixForm(shape[-1]), runs[0].shape[1], _precision(*runs)
    buffers, out = _buffers(form), _empty(_blocks(count), 1)
    for start in range(0, count, CHUNK):
        first, second = (_source(run[:, start : start + CHUNK], 0, CHUNK, dtype)[0] for run in runs)
        part = out[start // WIDTH : (start + CHUNK) // WIDTH]
        kernels.distances(form, metric, _fit_table(TOLERANCE), first, second, buffers, part)
    found = out.ravel()[:count]
    if metric != kernels.EUCLID and (failed := ~np.isfinite(found)).any():
        culprits = [run[0, failed] for run in runs]
        for part in culprits:
            each(log, part)  # raises, unless NaN was given
        if metric == kernels.AFFINE:
            each(log, *reversed(culprits))
    return found.reshape(shape[:-2])


def means(metric: int, runs: NDArray[Any], start: int, stop: int) -> Doubles:
    """The mean over runs of `runs[:, start:stop]`, or of their logarithms, as blocks."""
    form, count = MatrixForm(runs.shape[-1]), min(stop, runs.shape[1]) - start
    source, first = _source(runs, start, stop, _precision(runs))
    out = aligned((_blocks(count), form.planes, WIDTH), np.float64)
    kernels.add_means(form, metric, _fit_table(TOLERANCE), source, first, _buffers(form), out)
    if metric == kernels.LOG and (failed := np.isnan(out[:, 0]).ravel()[:count]).any():
        each(log, runs[:, start:stop][:, failed])  # raises, unless NaN was given
    return out


def norm(a: Doubles) -> Doubles:
    """Frobenius norms, as (blocks, lanes)."""
    kernels.norms(_form(a.shape[1]), a, out := _empty(len(a)))
    return out


def _first(a: Doubles, chosen: NDArray[np.bool_]) -> str:
    block, lane = np.argwhere(chosen)[0]
    return np.array2string(from_components(a[block, :, lane]), precision=4).replace("\n", "")


def _known(a: Doubles) -> NDArray[np.bool_]:
    """Find the matrices without NaN. NaN marks a damaged frame or an ignored region, and is no error."""
    return np.logical_not(np.isnan(a).any(axis=1))


def _log(a: Doubles) -> tuple[Doubles, Doubles]:
    """Logarithms, and bounds on the ratios of the eigenvalues, which are NaN where there is no logarithm."""
    form, ratios, out = _form(a.shape[1]), _empty(len(a)), _like(a)
    tridiagonal_log.logs(form, _fit_table(TOLERANCE), a, _empty(*tridiagonal_log.log_scratch(form)), ratios, False, out)
    return out, ratios


def _checked_log(a: Doubles) -> tuple[Doubles, Doubles]:
    out, ratios = _log(a)
    if (failed := np.isnan(ratios)).any() and (failed := failed & _known(a)).any():
        raise TensorbgError(f"a matrix is singular or not positive definite: {_first(a, failed)}; add ε·I to it")
    return out, ratios


def log(a: Doubles, base: Doubles | None = None) -> Doubles:
    """log A, or the logarithm of `whiten(base, a)`."""
    if base is None:
        return _checked_log(a)[0]
    out, ratios = _log(_whiten(base, a))
    if (failed := np.isnan(ratios)).any():
        _checked_log(np.concatenate([a, base]))
        if (failed := failed & _known(a) & np.resize(_known(base), failed.shape)).any():
            raise TensorbgError(f"two matrices differ too much for float64, one being {_first(a, failed)}; add ε·I")
    return out


def dlog(at: Doubles, direction: Doubles) -> Doubles:
    """∂ log at `at`, applied to `direction`."""
    ratios, both = _checked_log(at)[1], np.concatenate([at, direction], axis=1)
    out = np.zeros_like(at)
    kernels.add_dlogs(_form(at.shape[1], True), _fit_table(SLOPE_TOLERANCE), both, ratios, _like(both[0]), out)
    return out


def _exps(a: Doubles, planes: int) -> Doubles:
    out = _like(a)
    kernels.exps(_form(planes, a.shape[1] > planes), a, np.empty(WIDTH), out)
    return out


def exp(a: Doubles) -> Doubles:
    return _exps(a, a.shape[1])


def dexp(at: Doubles, direction: Doubles) -> Doubles:
    """∂ exp at `at`, applied to `direction`."""
    return _exps(np.concatenate([at, direction], axis=1), at.shape[1])[:, at.shape[1] :].copy()


def inverse(a: Doubles) -> Doubles:
    out = _like(a)
    kernels.inverses(_form(a.shape[1]), a, out)
    return out


def _whiten(base: Doubles, a: Doubles) -> Doubles:
    out = _like(a)
    kernels.whiten(_form(a.shape[1]), base, a, out)
    return out


def whiten(base: Doubles, a: Doubles) -> Doubles:
    """L⁻¹ A L⁻ᵀ, where L Lᵀ = base. `a` may hold several runs as long as `base`."""
    _checked_log(base)
    return _whiten(base, a)


def unwhiten(base: Doubles, a: Doubles) -> Doubles:
    """Undo `whiten`: L A Lᵀ, where L Lᵀ = base."""
    out = _like(a)
    kernels.unwhiten(_form(a.shape[1]), base, a, out)
    return out
