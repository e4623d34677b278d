"""Formulas for small symmetric matrices, one for each lane.

A symmetric matrix is a list of planes: its upper triangle, row by row. A general one is a list of rows.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from tensorbg_core.simd.lanes import Lanes, Operand, dot

Planes = list[Lanes]
Rows = list[list[Lanes]]


class Resolvents(NamedTuple):
    """log x ≈ constant + Σ weight / (x + shift) on some range of x; see `geometry.rational_log`."""

    constant: Operand
    weights: Sequence[Operand]
    shifts: Sequence[Operand]


def triangle(size: int) -> list[tuple[int, int]]:
    return [(i, j) for i in range(size) for j in range(i, size)]


def positions(planes: Sequence[Lanes]) -> list[tuple[int, int]]:
    """Row and column of each plane."""
    return triangle(math.isqrt(2 * len(planes)))


def rows(planes: Planes) -> Rows:
    entries = dict(zip(positions(planes), planes, strict=True))
    size = math.isqrt(2 * len(planes))
    return [[entries[min(i, j), max(i, j)] for j in range(size)] for i in range(size)]


def square(planes: Planes) -> Rows:
    """A general matrix from all its entries, row by row."""
    size = math.isqrt(len(planes))
    return [planes[start : start + size] for start in range(0, len(planes), size)]


def flat(a: Rows) -> Planes:
    return [entry for row in a for entry in row]


def shifted(a: Planes, shift: Operand) -> Planes:
    """A + shift·I."""
    return [x + shift if i == j else x for (i, j), x in zip(positions(a), a, strict=True)]


def coordinates(a: Planes, scale: Operand = 1.0) -> Planes:
    """Coordinates in which the Frobenius norm is the Euclidean one: off-diagonal entries count √2 times."""
    off_diagonal = scale * math.sqrt(2)
    return [x * (scale if i == j else off_diagonal) for (i, j), x in zip(positions(a), a, strict=True)]


def sweep(a: Planes, k: int) -> Planes:
    """One step of symmetric elimination, on the k-th diagonal entry."""
    column = rows(a)[k]
    reciprocal = 1 / column[k]
    ratios = [-reciprocal if i == k else x * reciprocal for i, x in enumerate(column)]
    return [
        ratios[i + j - k] if k in (i, j) else x - ratios[i] * column[j]
        for (i, j), x in zip(positions(a), a, strict=True)
    ]


def negated_inverse(a: Planes) -> Planes:
    """−A⁻¹, by sweeping on each diagonal entry in turn. A positive definite matrix needs no pivoting."""
    return reduce(sweep, range(len(rows(a))), a)


def logm(a: Planes, fit: Resolvents) -> Planes:
    """log A = constant·I + Σ weight·(A + shift·I)⁻¹.

    The inverses share A's eigenvectors, so the error in each eigenvalue is that of the scalar fit. There is no
    iteration, and equal eigenvalues are no special case.
    """
    inverses = [negated_inverse(shifted(a, shift)) for shift in fit.shifts]
    weights = [-weight for weight in fit.weights]
    return shifted([dot(entries, weights) for entries in zip(*inverses, strict=True)], fit.constant)


def commuting_product(a: Planes, b: Planes) -> Planes:
    """AB for matrices that commute, which is symmetric."""
    left, right = rows(a), rows(b)
    return [dot(left[i], right[j]) for i, j in positions(a)]


def expm(a: Planes, degree: int) -> Planes:
    """exp A for a small A, by its Taylor polynomial."""
    result = shifted([x * (1 / math.factorial(degree)) for x in a], 1 / math.factorial(degree - 1))
    for power in reversed(range(degree - 1)):
        result = shifted(commuting_product(a, result), 1 / math.factorial(power))
    return result


def transposed(a: Rows) -> Rows:
    return [list(column) for column in zip(*a, strict=True)]


def product(a: Rows, b: Rows) -> Rows:
    return [[dot(row, column) for column in transposed(b)] for row in a]


def congruence(w: Rows, a: Planes) -> Planes:
    """W A Wᵀ."""
    left = product(w, rows(a))
    return [dot(left[i], w[j]) for i, j in positions(a)]


def whitener(a: Planes) -> Rows:
    """A matrix W with W A Wᵀ = I: the inverse of A's Cholesky factor, by elimination."""
    rest = rows(a)
    size = len(rest)
    w = [[a[0].like(i == j) for j in range(size)] for i in range(size)]
    for k in range(size):
        scale = 1 / rest[k][k].call("sqrt")
        column = [x * scale for x in rest[k]]
        w[k][: k + 1] = [x * scale for x in w[k][: k + 1]]
        for i in range(k + 1, size):
            w[i][: k + 1] = [x - column[i] * y for x, y in zip(w[i][: k + 1], w[k], strict=False)]
            rest[i] = [x - column[i] * y for x, y in zip(rest[i], column, strict=True)]
    return w
