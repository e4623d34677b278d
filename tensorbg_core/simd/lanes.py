"""Arithmetic on a block of neighbouring pixels at once.

numba's own vectoriser gives up, in silence, at a float64 constant or a branch. So the inner formulas are written on
`Lanes`, whose operators emit LLVM vector instructions while a kernel is being compiled (see `compiler.unrolled`).
Python loops and lists in a formula unroll; numba runs the loops around it.

Every operation is exactly rounded and works lane by lane, and `a * b + c` is always one fused operation. A pixel's
result therefore depends neither on its neighbours in the block nor on the processor's vector width.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numpy.typing import DTypeLike

from tensorbg_core.simd.numba_internals import get_or_insert_function, pointer_add

Operand: TypeAlias = "Lanes | float | np.floating"
Index: TypeAlias = "Lanes | int"
_I32, _I64 = ir.IntType(32), ir.IntType(64)


def _vector(dtype: np.dtype, count: int) -> ir.VectorType:
    if dtype.kind == "f":
        return ir.VectorType(ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType(), count)
    return ir.VectorType(ir.IntType(1 if dtype.kind == "b" else 8 * dtype.itemsize), count)


def _shuffle(builder: ir.IRBuilder, first: ir.Value, second: ir.Value, order: Sequence[int]) -> ir.Value:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_I32, len(order)), list(order)))


@dataclass(frozen=True, eq=False)
class Lanes:
    """One value for each pixel of a block. Types never widen by themselves, and integers wrap."""

    builder: ir.IRBuilder
    value: ir.Value
    dtype: np.dtype
    factors: tuple[Lanes, Lanes] | None = None  # of a product, for the sum that follows it

    @classmethod
    def repeat(cls, builder: ir.IRBuilder, scalar: ir.Value, dtype: np.dtype, count: int) -> Lanes:
        one = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, 1), None), scalar, _I32(0))
        return cls(builder, _shuffle(builder, one, one, [0] * count), dtype)

    def __len__(self) -> int:
        return int(self.value.type.count)

    def like(self, other: Operand) -> Lanes:
        """`other`, a number or lanes, in the type of these lanes."""
        if isinstance(other, Lanes):
            return other.astype(self.dtype)
        return self._new(ir.Constant(self.value.type, [self.dtype.type(other).item()] * len(self)))

    def astype(self, dtype: DTypeLike) -> Lanes:
        """Convert, rounding toward zero. The values must fit the new type."""
        old, new = self.dtype, np.dtype(dtype)
        if old.kind == "f" and new.kind == "f":
            name = "fpext" if new.itemsize > old.itemsize else "fptrunc"
        elif "f" in (old.kind, new.kind):
            name = "fptosi" if old.kind == "f" else "sitofp" if old.kind == "i" else "uitofp"
        else:
            name = "trunc" if new.itemsize < old.itemsize else "sext" if old.kind == "i" else "zext"
        return self if old == new else self._new(getattr(self.builder, name)(self.value, _vector(new, len(self))), new)

    def view(self, dtype: DTypeLike) -> Lanes:
        """The same bits as another type of the same size."""
        return self._new(self.builder.bitcast(self.value, _vector(np.dtype(dtype), len(self))), np.dtype(dtype))

    def rounded(self) -> Lanes:
        """Round a product now, so that it is not fused with the sum that follows."""
        return self._new(self.value)

    def pick(self, order: Iterable[int], more: Lanes | None = None) -> Lanes:
        """The lanes numbered in `order`; those of `more` are numbered after these."""
        return self._new(_shuffle(self.builder, self.value, (self if more is None else more).value, list(order)))

    def call(self, name: str, *others: Operand) -> Lanes:
        """One of LLVM's intrinsics whose arguments and result have one type."""
        kind, values = self.value.type, [self.value, *(self.like(other).value for other in others)]
        full_name = f"llvm.{name}.v{len(self)}{kind.element.intrinsic_name}"
        signature = ir.FunctionType(kind, [kind] * len(values))
        return self._new(self.builder.call(get_or_insert_function(self.builder.module, signature, full_name), values))

    def _new(self, value: ir.Value, dtype: np.dtype | None = None) -> Lanes:
        return Lanes(self.builder, value, self.dtype if dtype is None else dtype)

    def _apply(self, name: str, other: Operand) -> Lanes:
        operation = getattr(self.builder, "f" + name if self.dtype.kind == "f" else name)
        return self._new(operation(self.value, self.like(other).value))

    def _compare(self, sign: str, other: Operand) -> Lanes:
        name = {"f": "fcmp_ordered", "i": "icmp_signed"}.get(self.dtype.kind, "icmp_unsigned")
        return self._new(getattr(self.builder, name)(sign, self.value, self.like(other).value), np.dtype(bool))

    def __add__(self, other: Operand) -> Lanes:
        other = self.like(other)
        for product, term in ((other, self), (self, other)):
            if product.factors:
                return product.factors[0].call("fma", product.factors[1], term)
        return self._apply("add", other)

    def __mul__(self, other: Operand) -> Lanes:
        product = self._apply("mul", other)
        return replace(product, factors=(self, self.like(other))) if self.dtype.kind == "f" else product

    def __neg__(self) -> Lanes:
        if self.factors:
            return -self._new(self.factors[0].value) * self.factors[1]
        return self._new((self.builder.fneg if self.dtype.kind == "f" else self.builder.neg)(self.value))

    def __sub__(self, other: Operand) -> Lanes:
        return self + -self.like(other)

    def __rsub__(self, other: float | np.floating) -> Lanes:
        return self.like(other) - self

    def __truediv__(self, other: Operand) -> Lanes:
        return self._apply("div", other)

    def __rtruediv__(self, other: float) -> Lanes:
        return self.like(other) / self

    def __abs__(self) -> Lanes:
        return self.call("fabs") if self.dtype.kind == "f" else maximum(self, -self)

    def __rshift__(self, bits: Operand) -> Lanes:
        return self._apply("ashr" if self.dtype.kind == "i" else "lshr", bits)

    def __lshift__(self, bits: Operand) -> Lanes:
        return self._apply("shl", bits)

    def __and__(self, other: Operand) -> Lanes:
        return self._apply("and_", other)

    def __or__(self, other: Operand) -> Lanes:
        return self._apply("or_", other)

    def __invert__(self) -> Lanes:
        return self._new(self.builder.not_(self.value))

    def __lt__(self, other: Operand) -> Lanes:
        return self._compare("<", other)

    def __le__(self, other: Operand) -> Lanes:
        return self._compare("<=", other)

    def __gt__(self, other: Operand) -> Lanes:
        return self._compare(">", other)

    def __ge__(self, other: Operand) -> Lanes:
        return self._compare(">=", other)

    def __bool__(self) -> bool:
        raise TypeError("lanes have no single truth value: use where()")

    __radd__, __rmul__ = __add__, __mul__
    __array_ufunc__ = None  # so that a NumPy number on the left defers to the operators above


def where(condition: Lanes, yes: Lanes, no: Operand) -> Lanes:
    return Lanes(yes.builder, yes.builder.select(condition.value, yes.value, yes.like(no).value), yes.dtype)


def minimum(a: Lanes, b: Operand) -> Lanes:
    """The smaller; `b` if either is NaN."""
    return where(a < b, a, b)


def maximum(a: Lanes, b: Operand) -> Lanes:
    """The larger; `b` if either is NaN."""
    return where(a > b, a, b)


def clip(a: Lanes, low: Operand, high: Operand) -> Lanes:
    return minimum(maximum(a, low), high)


def total(terms: Iterable[Lanes]) -> Lanes:
    """The sum, from left to right."""
    first, *rest = terms
    return sum(rest, first)


def dot(a: Iterable[Lanes], b: Iterable[Operand]) -> Lanes:
    return total(x * y for x, y in zip(a, b, strict=True))


def difference(a: Lanes, b: Lanes) -> Lanes:
    """|a − b|, also for unsigned lanes."""
    return maximum(a, b) - minimum(a, b)


@dataclass(frozen=True)
class Memory:
    """An array as a formula sees it. Nothing checks bounds: callers pad their arrays to whole blocks.

    `memory[i]` is the i-th *plane*: the i-th run of `count` consecutive elements.
    """

    builder: ir.IRBuilder
    pointer: ir.Value
    strides: Sequence[ir.Value]
    dtype: np.dtype
    count: int

    def at(self, *index: Index) -> Memory:
        """The array from this element on. Axes left out at the end start at 0; lanes index by their first."""
        pointer = self.pointer
        for position, stride in zip(index, self.strides, strict=False):
            pointer = pointer_add(self.builder, pointer, self.builder.mul(self._index(position), stride))
        return replace(self, pointer=pointer)

    def after(self, planes: int) -> Memory:
        return replace(self, pointer=self.builder.gep(self.pointer, [_I64(planes * self.count)]))

    def load(self, offset: int = 0, step: int = 1, count: int | None = None) -> Lanes:
        """Every `step`-th element from `offset` on. It reads `step` whole blocks."""
        span = (count or self.count) * step
        lanes = Lanes(self.builder, self.builder.load(self._address(_I64(offset), span), align=1), self.dtype)
        return lanes if step == 1 else lanes.pick(range(0, span, step))

    def store(self, lanes: Lanes, offset: int = 0) -> None:
        self.builder.store(lanes.astype(self.dtype).value, self._address(_I64(offset), len(lanes)), align=1)

    def read(self, planes: int) -> list[Lanes]:
        return [self[i] for i in range(planes)]

    def write(self, planes: Iterable[Lanes]) -> None:
        for i, lanes in enumerate(planes):
            self[i] = lanes

    def __getitem__(self, plane: int) -> Lanes:
        return self.load(plane * self.count)

    def __setitem__(self, plane: int, lanes: Lanes) -> None:
        self.store(lanes, plane * self.count)

    def _index(self, index: Index) -> Any:
        if isinstance(index, int):
            return _I64(index)
        return self.builder.extract_element(index.astype(np.int64).value, _I32(0))

    def _address(self, offset: ir.Value, count: int) -> ir.Value:
        return self.builder.bitcast(self.builder.gep(self.pointer, [offset]), _vector(self.dtype, count).as_pointer())
