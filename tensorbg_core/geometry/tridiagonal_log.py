"""The logarithm of any positive definite matrices, to float64's range, by way of their tridiagonal form.

The models' `matrices.logm` knows its spectrum in advance, and a few whole inverses serve it. Here a fit may have dozens
of terms, each of which is far cheaper on a tridiagonal matrix.

`fits` is a table of fits of the logarithm on [1 / ratio, 1] for rising ratios (see `rational_log.fit`). A row has the
ratio, the number of terms, the constant, then each term's weight and shift. A block takes the first that suits it.
"""

from __future__ import annotations

import math
from functools import reduce
from operator import and_, mul
from typing import NamedTuple

import numpy as np

from tensorbg_core.geometry.packing import WIDTH, Doubles, MatrixForm, exceeds, frobenius
from tensorbg_core.simd import matrices
from tensorbg_core.simd.compiler import inner, kernel, unrolled
from tensorbg_core.simd.lanes import Lanes, Memory, dot, where
from tensorbg_core.simd.matrices import Planes, Rows

RATIO, TERMS, CONSTANT, FIRST_TERM = range(4)  # the columns of `fits`
GROUP = 4  # terms of a fit that are summed at once; every fit has a multiple of this many
BATCH = 8  # blocks that go through each stage of the logarithm together, so that the processor overlaps their waits
NEGLIGIBLE = 1e-290  # a squared length whose reciprocal might overflow


@inner
def choose_fit(fits: Doubles, ratios: Doubles) -> int:
    """Find the first fit that covers the ratios of all the matrices in a block."""
    row = 0
    while row < len(fits) - 1 and exceeds(ratios, fits[row, RATIO]):
        row += 1
    return row


def _scalar_log(x: Lanes) -> Lanes:
    """log x = e·log 2 + 2·atanh((m − 1) / (m + 1)) for x = 2ᵉm, with m within √2 of 1."""
    exponent = ((x * math.sqrt(2)).view(np.int64) >> 52) - 1023
    mantissa = x * ((1023 - exponent) << 52).view(np.float64)
    z = (mantissa - 1) / (mantissa + 1)
    series = z.like(2 / 15)
    for power in range(13, 0, -2):
        series = series * (z * z) + 2 / power
    return series * z + exponent.astype(np.float64) * math.log(2)


def _reflect(a: Rows, v: Planes, scale: Lanes) -> None:
    """Replace the trailing square B of side len(v) by H B H, where H = I − scale·v vᵀ."""
    first = len(a) - len(v)
    p = [dot(row[first:], v) * scale for row in a[first:]]
    half = dot(p, v) * (scale * 0.5)
    w = [x - half * y for x, y in zip(p, v, strict=True)]
    for i, j in matrices.triangle(len(v)):
        a[first + i][first + j] = a[first + j][first + i] = a[first + i][first + j] - v[i] * w[j] - w[i] * v[j]


def _minors(diagonal: Planes, off_diagonal: Planes) -> Rows:
    """The leading principal minors of T + sI for a tridiagonal T, from order 0.

    Each is a monic polynomial in s, given as its other coefficients from the constant up. All are positive if T is
    positive definite, so the sums that use them do not cancel.
    """
    minors = [[], [diagonal[0]]]
    for d, e in zip(diagonal[1:], off_diagonal, strict=True):
        before, last = minors[-2:]
        minor = [d * x for x in last] + [d]
        minor[1:] = [x + y for x, y in zip(minor[1:], last, strict=True)]
        for k, x in enumerate([*(x * (e * e) for x in before), e * e]):
            minor[k] -= x
        minors.append(minor)
    return minors


def _apply(polynomial: Planes, moments: Planes) -> Lanes:
    """A monic polynomial with `moments[k]` in the place of sᵏ."""
    return sum((x * y for x, y in zip(polynomial, moments, strict=False)), moments[len(polynomial)])


class LogState(NamedTuple):
    """What the logarithm keeps about one block."""

    norm: Memory
    offset: Memory  # the multiple of I in the result
    diagonal: Memory
    off_diagonal: Memory
    determinant: Memory  # of T + sI, as `_minors` gives it
    moments: Memory  # Σ weight·shiftᵏ / det(T + shift·I)
    reflections: Memory

    @classmethod
    def of(cls, form: MatrixForm, scratch: Memory) -> LogState:
        return cls(*(scratch.after(i * form.size) for i in range(len(cls._fields))))


def log_scratch(form: MatrixForm) -> tuple[int, int]:
    """The blocks and planes that `logs` works in."""
    return BATCH, len(LogState._fields) * form.size + form.planes


@unrolled(WIDTH)
def _tridiagonalise(form: MatrixForm, source: Memory, scratch: Memory) -> None:
    """Householder's reduction of A / |A| to T."""
    planes, work = source.read(form.planes), LogState.of(form, scratch)
    a, off_diagonal, reflections = matrices.rows(planes), [], []
    for k in range(form.size - 2):
        v = a[k][k + 1 :]
        square = dot(v, v)
        length = square.call("sqrt").call("copysign", v[0])
        scale = where(square > NEGLIGIBLE, 1 / (length * v[0] + square), 0)
        v[0] += length
        _reflect(a, v, scale)
        off_diagonal.append(-length)
        reflections += [*v, scale]
    if form.size > 1:
        off_diagonal.append(a[-2][-1])
    work.norm[0] = norm = frobenius(planes)
    work.diagonal.write(a[i][i] * (1 / norm) for i in range(form.size))
    work.off_diagonal.write(x * (1 / norm) for x in off_diagonal)
    work.reflections.write(reflections)


@unrolled(WIDTH)
def _bound(form: MatrixForm, limit: Lanes, scratch: Memory, ratios: Memory) -> None:
    """The trace of T⁻¹ bounds the ratio of 1 to the least eigenvalue. NaN marks a T that has no logarithm."""
    work = LogState.of(form, scratch)
    minors = _minors(work.diagonal.read(form.size), work.off_diagonal.read(form.size - 1))
    work.determinant.write(minors[-1])
    constant, linear, *_ = [*minors[-1], minors[-1][0].like(1)]
    usable = reduce(and_, (minor[0] > 0 for minor in minors[1:]), linear <= limit * constant)
    ratios[0] = where(usable, linear / constant, np.nan)


@unrolled(WIDTH)
def _begin_terms(form: MatrixForm, constant: Lanes, ratios: Memory, scratch: Memory) -> None:
    work = LogState.of(form, scratch)
    work.offset[0] = where(ratios[0] > 0, _scalar_log(work.norm[0]) + constant, np.nan)
    work.moments.write([constant.like(0)] * form.size)


@unrolled(WIDTH)
def _add_terms(form: MatrixForm, terms: Memory, scratch: Memory) -> None:
    work = LogState.of(form, scratch)
    moments, coefficients = work.moments.read(form.size), work.determinant.read(form.size)
    for term in range(GROUP):
        weight, shift = (terms.load(2 * term + i, count=1).pick([0] * WIDTH) for i in range(2))
        determinant = shift + coefficients[-1]
        for coefficient in reversed(coefficients[:-1]):
            determinant = determinant * shift + coefficient
        share = weight / determinant
        moments[0] += share
        for k in range(1, form.size):
            moments[k] += (share := share * shift)
    work.moments.write(moments)


def _tridiagonal_log(form: MatrixForm, work: LogState) -> Planes:
    """Σ weight·(T + shift·I)⁻¹ + offset·I.

    Entry (i, j) of (T + sI)⁻¹ is the minor before i, times −T's off-diagonal from i to j, times the minor after j,
    over the determinant. Summing that over the fit's terms puts the moments in the place of the powers of s.
    """
    diagonal, off_diagonal = work.diagonal.read(form.size), work.off_diagonal.read(form.size - 1)
    before, after = _minors(diagonal, off_diagonal), _minors(diagonal[::-1], off_diagonal[::-1])[-2::-1]
    moments = work.moments.read(form.size)
    columns = [[_apply(after[j], moments[k:]) for k in range(j + 1)] for j in range(form.size)]
    entries = []
    for i, j in matrices.triangle(form.size):
        entry = _apply(before[i], columns[j])
        entries.append(entry * reduce(mul, (-e for e in off_diagonal[i:j])) if j > i else entry)
    return matrices.shifted(entries, work.offset[0])


@unrolled(WIDTH)
def _end_norm(form: MatrixForm, scratch: Memory, out: Memory) -> None:
    out[0] = frobenius(_tridiagonal_log(form, LogState.of(form, scratch)))


@unrolled(WIDTH)
def _end_log(form: MatrixForm, scratch: Memory, out: Memory) -> None:
    """Undo the reflections."""
    work = LogState.of(form, scratch)
    a = matrices.rows(_tridiagonal_log(form, work))
    for k in reversed(range(form.size - 2)):
        *v, scale = work.reflections.after(sum(form.size - i for i in range(k))).read(form.size - k)
        for row in a[: k + 1]:
            along = dot(row[k + 1 :], v) * scale
            row[k + 1 :] = [x - along * y for x, y in zip(row[k + 1 :], v, strict=True)]
        _reflect(a, v, scale)
        a = matrices.rows([a[i][j] for i, j in matrices.triangle(form.size)])
    out.write(a[i][j] for i, j in matrices.triangle(form.size))


@kernel
def logs(
    form: MatrixForm, fits: Doubles, a: Doubles, scratch: Doubles, ratios: Doubles, norm_only: bool, out: Doubles
) -> None:
    """log A, or only its norm. The result and its ratio are NaN where no fit covers the eigenvalues.

    For a tridiagonal matrix the fit's inverses have a closed form: a term costs one division and 3·size products.
    """
    for first in range(0, len(a), BATCH):
        count = min(BATCH, len(a) - first)
        for i in range(count):
            _tridiagonalise(form, a[first + i], scratch[i])
        for i in range(count):
            _bound(form, fits[-1, RATIO], scratch[i], ratios[first + i])
        for i in range(count):
            fit = fits[choose_fit(fits, ratios[first + i])]
            _begin_terms(form, fit[CONSTANT], ratios[first + i], scratch[i])
            for term in range(0, int(fit[TERMS]), GROUP):
                _add_terms(form, fit[FIRST_TERM + 2 * term :], scratch[i])
        for i in range(count):
            if norm_only:
                _end_norm(form, scratch[i], out[first + i])
            else:
                _end_log(form, scratch[i], out[first + i])
