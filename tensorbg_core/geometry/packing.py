"""Symmetric matrices in float64, as arrays of (blocks, planes, WIDTH).

A formula also gives its differential: hand it the matrix's planes followed by those of a direction, and the direction
is carried through as a dual number.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.simd import matrices
from tensorbg_core.simd.compiler import LANES, Static, kernel, unrolled
from tensorbg_core.simd.lanes import Lanes, Memory, dot, minimum
from tensorbg_core.simd.matrices import Planes

Doubles = NDArray[np.float64]
WIDTH = LANES // 2  # one register of float64


@dataclass(frozen=True)
class Dual:
    """value + slope·δ, with δ² = 0."""

    value: Lanes
    slope: Lanes

    def __add__(self, other: Any) -> Dual:
        if isinstance(other, Dual):
            return Dual(self.value + other.value, self.slope + other.slope)
        return Dual(self.value + other, self.slope)

    def __mul__(self, other: Any) -> Dual:
        if isinstance(other, Dual):
            return Dual(self.value * other.value, self.value * other.slope + self.slope * other.value)
        return Dual(self.value * other, self.slope * other)

    def __neg__(self) -> Dual:
        return Dual(-self.value, -self.slope)

    def __sub__(self, other: Dual) -> Dual:
        return self + -other

    def __rtruediv__(self, other: float) -> Dual:
        value = other / self.value
        return Dual(value, -self.slope * (value / self.value))


@dataclass(frozen=True)
class MatrixForm(Static):
    """Symmetric matrices of one size, with or without a direction."""

    size: int
    dual: bool = False

    @property
    def planes(self) -> int:
        return self.size * (self.size + 1) // 2

    def read(self, memory: Memory) -> list[Any]:
        values = memory.read(self.planes)
        return list(map(Dual, values, memory.after(self.planes).read(self.planes))) if self.dual else list(values)

    def write(self, memory: Memory, a: list[Any]) -> None:
        memory.write([x.value for x in a] + [x.slope for x in a] if self.dual else a)


@unrolled(WIDTH)
def _pack(form: MatrixForm, source: Memory, first: Lanes, last: Lanes, out: Memory) -> None:
    rows = [source.at(minimum(first + lane, last)) for lane in range(WIDTH)]
    for plane, (i, j) in enumerate(matrices.triangle(form.size)):
        parts = [row.load(i * form.size + j, count=1) for row in rows]
        while len(parts) > 1:
            parts = [a.pick(range(2 * len(a)), b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        out[plane] = parts[0]


@kernel
def pack(form: MatrixForm, source: NDArray[Any], start: int, stop: int, out: Doubles) -> None:
    """The upper triangles of `source[:, start:stop]`, (runs, count, size²). Each run's last matrix fills its block."""
    for run in range(len(out)):
        for block in range(out.shape[1]):
            _pack(form, source[run], start + block * WIDTH, stop - 1, out[run, block])


@kernel
def unpack(a: Doubles, planes: NDArray[np.uint64], out: Doubles) -> None:
    """Whole matrices, (count, size²), given the plane of each entry."""
    for index in range(len(out)):
        for entry in range(len(planes)):
            out[index, entry] = a[index // WIDTH, planes[entry], index % WIDTH]


def frobenius(a: Planes) -> Lanes:
    entries = list(zip(matrices.positions(a), a, strict=True))
    on, off = [x for (i, j), x in entries if i == j], [x for (i, j), x in entries if i != j]
    return (dot(on, on) + dot(off, off) * 2 if off else dot(on, on)).call("sqrt")


@unrolled(WIDTH)
def exceeds(plane: Memory, limit: Lanes) -> Lanes:
    return plane[0] > limit
