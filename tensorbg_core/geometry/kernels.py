"""The float64 kernels behind `blocks`: matrix functions, distances and means of positive definite matrices."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.geometry.packing import WIDTH, Doubles, MatrixForm, exceeds, frobenius, pack
from tensorbg_core.geometry.tridiagonal_log import FIRST_TERM, TERMS, choose_fit, logs
from tensorbg_core.simd import matrices
from tensorbg_core.simd.compiler import kernel, unrolled
from tensorbg_core.simd.lanes import Lanes, Memory, dot, where
from tensorbg_core.simd.matrices import Planes, Rows

EUCLID, LOG, AFFINE = range(3)
SMALL = 0.25  # the norm at which a Taylor polynomial of degree 10 is exact to rounding


@unrolled(WIDTH)
def _distance(form: MatrixForm, a: Memory, b: Memory, out: Memory) -> None:
    out[0] = frobenius([x - y for x, y in zip(a.read(form.planes), b.read(form.planes), strict=True)])


@unrolled(WIDTH)
def _measure(form: MatrixForm, a: Memory, out: Memory) -> None:
    out[0] = frobenius(a.read(form.planes))


@kernel
def norms(form: MatrixForm, a: Doubles, out: Doubles) -> None:
    """Fill `out` with the Frobenius norm of each matrix."""
    for block in range(len(a)):
        _measure(form, a[block], out[block])


@unrolled(WIDTH)
def _normalise(form: MatrixForm, a: Memory, out: Memory) -> None:
    scale = 1 / frobenius(a.read(form.planes))
    form.write(out, [x * scale for x in form.read(a)])


@unrolled(WIDTH)
def _add_slope(form: MatrixForm, a: Memory, weight: Lanes, shift: Lanes, out: Memory) -> None:
    negated: list[Any] = matrices.negated_inverse(matrices.shifted(form.read(a), shift))
    out.write([x - term.slope * weight for x, term in zip(out.read(form.planes), negated, strict=True)])


@kernel
def add_dlogs(form: MatrixForm, fits: Doubles, a: Doubles, ratios: Doubles, scaled: Doubles, out: Doubles) -> None:
    """Add the logarithm's differential to `out`, given the ratios from `logs`.

    It inverts whole matrices, since the reflections have no differential where a column is already zero.
    """
    for block in range(len(a)):
        fit = fits[choose_fit(fits, ratios[block])]
        _normalise(form, a[block], scaled)
        for term in range(int(fit[TERMS])):
            _add_slope(form, scaled, fit[FIRST_TERM + 2 * term], fit[FIRST_TERM + 2 * term + 1], out[block])


@unrolled(WIDTH)
def _begin_exp(form: MatrixForm, a: Memory, halvings: Memory, out: Memory) -> None:
    """Halve each matrix until it is small, count the halvings, and take the exponential."""
    norm = frobenius(a.read(form.planes))
    exponent = ((norm * (1 / SMALL)).view(np.int64) >> 52) - 1022
    count = where((exponent > 0) & (norm < np.inf), exponent, 0)
    halvings[0] = count
    scale = ((1023 - count) << 52).view(np.float64)
    form.write(out, matrices.expm([x * scale for x in form.read(a)], degree=10))


@unrolled(WIDTH)
def _square(form: MatrixForm, halvings: Memory, done: Lanes, a: Memory) -> None:
    before = a.read(form.planes * (1 + form.dual))
    form.write(a, matrices.commuting_product(form.read(a), form.read(a)))
    a.write([where(halvings[0] > done, a[plane], old) for plane, old in enumerate(before)])


@kernel
def exps(form: MatrixForm, a: Doubles, halvings: Doubles, out: Doubles) -> None:
    """exp A by scaling and squaring. Each lane has its own count, so no result depends on its neighbours."""
    for block in range(len(a)):
        _begin_exp(form, a[block], halvings, out[block])
        done = 0
        while exceeds(halvings, done):
            _square(form, halvings, done, out[block])
            done += 1


@unrolled(WIDTH)
def _invert(form: MatrixForm, a: Memory, out: Memory) -> None:
    out.write(-x for x in matrices.negated_inverse(a.read(form.planes)))


@kernel
def inverses(form: MatrixForm, a: Doubles, out: Doubles) -> None:
    for block in range(len(a)):
        _invert(form, a[block], out[block])


def _factors(a: Planes) -> tuple[Rows, Planes]:
    """A = U D Uᵀ: the rows of the unit triangle U, left of the diagonal, and D^-½, which is not finite unless D > 0."""
    rest = matrices.rows(a)
    lower: Rows = [[] for _ in rest]
    for k, pivot_row in enumerate(rest):
        for i in range(k + 1, len(rest)):
            lower[i].append(pivot_row[i] * (1 / pivot_row[k]))
            rest[i] = [x - lower[i][k] * y for x, y in zip(rest[i], pivot_row, strict=True)]
    return lower, [(1 / row[k]).call("sqrt") for k, row in enumerate(rest)]


def _solve(lower: Rows, b: Planes) -> Planes:
    """U⁻¹ b, by substitution."""
    x: Planes = []
    for row, value in zip(lower, b, strict=True):
        x.append(sum((-factor * known for factor, known in zip(row, x, strict=True)), value))
    return x


@unrolled(WIDTH)
def _transport(form: MatrixForm, base: Memory, a: Memory, out: Memory) -> None:
    """L⁻¹ A L⁻ᵀ, where L = U D^½ and L Lᵀ is the base."""
    lower, scales = _factors(base.read(form.planes))
    half = matrices.transposed([_solve(lower, row) for row in matrices.rows(a.read(form.planes))])
    whole = [_solve(lower, row) for row in half]
    out.write(whole[j][i] * scales[i] * scales[j] for i, j in matrices.triangle(form.size))


@unrolled(WIDTH)
def _transport_back(form: MatrixForm, base: Memory, a: Memory, out: Memory) -> None:
    """L A Lᵀ."""
    lower, scales = _factors(base.read(form.planes))
    roots = [1 / x for x in scales]
    factor = [[*(x * root for x, root in zip(row, roots, strict=False)), roots[i]] for i, row in enumerate(lower)]
    half = [[dot(row, column[: len(row)]) for column in matrices.rows(a.read(form.planes))] for row in factor]
    out.write(dot(half[i][: j + 1], factor[j]) for i, j in matrices.triangle(form.size))


@kernel
def whiten(form: MatrixForm, base: Doubles, a: Doubles, out: Doubles) -> None:
    """Move `a` by the congruence that takes `base` to the identity. A shorter `base` repeats."""
    for block in range(len(a)):
        _transport(form, base[block % len(base)], a[block], out[block])


@kernel
def unwhiten(form: MatrixForm, base: Doubles, a: Doubles, out: Doubles) -> None:
    for block in range(len(a)):
        _transport_back(form, base[block % len(base)], a[block], out[block])


class Buffers(NamedTuple):
    """Space for a few blocks, in which whole computations stay inside the L1 cache."""

    first: Doubles  # (1, blocks, planes, WIDTH), as `pack` fills it
    second: Doubles
    scratch: Doubles
    ratios: Doubles


@kernel
def distances(
    form: MatrixForm, metric: int, fits: Doubles, x: NDArray[Any], y: NDArray[Any], buffers: Buffers, out: Doubles
) -> None:
    """|Y − X|, |log Y − log X| or |log(X^-½ Y X^-½)| of two runs (1, count, size²), as (blocks, 1, WIDTH)."""
    a, b = buffers.first[0], buffers.second[0]
    for first in range(0, len(out), len(a)):
        count = min(len(a), len(out) - first)
        pack(form, x, first * WIDTH, x.shape[1], buffers.first)
        pack(form, y, first * WIDTH, y.shape[1], buffers.second)
        if metric == AFFINE:
            whiten(form, a, b, b)
            logs(form, fits, b[:count], buffers.scratch, buffers.ratios, True, out[first:])
            continue
        if metric == LOG:
            logs(form, fits, a, buffers.scratch, buffers.ratios, False, a)
            logs(form, fits, b, buffers.scratch, buffers.ratios, False, b)
        for block in range(count):
            _distance(form, a[block], b[block], out[first + block])


@unrolled(WIDTH)
def _accumulate(form: MatrixForm, a: Memory, weight: Lanes, out: Memory) -> None:
    out.write([total + x * weight for total, x in zip(out.read(form.planes), a.read(form.planes), strict=True)])


@kernel
def add_means(
    form: MatrixForm, metric: int, fits: Doubles, runs: NDArray[Any], start: int, buffers: Buffers, out: Doubles
) -> None:
    """Add to `out` the mean over runs of `runs[:, start:]`, or under the LOG metric of their logarithms."""
    a = buffers.first[0]
    for first in range(0, len(out), len(a)):
        count = min(len(a), len(out) - first)
        for run in range(len(runs)):
            pack(form, runs[run : run + 1], start + first * WIDTH, runs.shape[1], buffers.first)
            if metric == LOG:
                logs(form, fits, a[:count], buffers.scratch, buffers.ratios, False, a)
            for block in range(count):
                _accumulate(form, a[block], 1 / len(runs), out[first + block])
