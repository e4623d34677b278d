"""How kernels are compiled: numba's options, its disk cache, and the bridge to formulas on `Lanes`."""

import hashlib
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, njit, types
from numba.extending import NativeValue, intrinsic, models, register_model, unbox
from numpy.typing import DTypeLike, NDArray

from tensorbg_core.simd.lanes import Lanes, Memory
from tensorbg_core.simd.numba_internals import NO_REFERENCE_COUNTS, as_dtype, cache_on_disk, unpack_tuple


def cpu_features() -> str:
    """Return the features of the processor that numba compiles for, as in "+avx2,-avx512f"."""
    if config.CPU_FEATURES is not None:
        return str(config.CPU_FEATURES)
    try:
        return str(binding.get_host_cpu_features().flatten()) if config.ENABLE_AVX else ""
    except RuntimeError:  # LLVM cannot tell on this platform
        return ""


LANES = 16 if "+avx512f" in cpu_features() else 8  # pixels in a block: one register of float32, since more would spill
CACHE_LINE = 64

# Kernels allocate nothing, so they need no reference counts, and a view of an array costs one addition.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **NO_REFERENCE_COUNTS}
_CORE = Path(__file__).parents[1]


@cache
def _source_hash(module: str) -> str:
    """Hash all the code that a kernel of this module can call: the shared folders, and its own method's folder."""
    _, *names = module.split(".")
    own = ["/".join(names[:2])] if names[:1] == ["methods"] else []
    folders = ["simd", "image", "geometry", "graphcut", *own]
    paths = sorted(path for folder in folders for path in (_CORE / folder).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep the code on disk."""
    compiled = njit(**_OPTIONS)(function)
    # numba by itself notices changes only in the function's own file, and not in what the function calls.
    cache_on_disk(compiled, _source_hash(function.__module__))
    return compiled


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return njit(**_OPTIONS, no_cpython_wrapper=True, forceinline=True)(function)


def aligned(shape: tuple[int, ...], dtype: DTypeLike = np.float32, make: Any = np.zeros) -> NDArray[Any]:
    """An array that starts on a cache line, so that no block straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = make(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def round_up(number: int, step: int) -> int:
    return -(-number // step) * step


@dataclass(frozen=True)
class Static:
    """An argument that is known when compiling. Formulas get the object itself; each value has its own code."""

    @property
    def lanes(self) -> int | None:
        """The block width of the formulas that take this argument, if not their own."""
        return None

    @property
    def _numba_type_(self) -> "_StaticType":
        """numba's dispatcher reads this attribute. Its general way to find a type takes twenty times as long."""
        return _static_type(self)


class _StaticType(types.Dummy):
    def __init__(self, value: Static) -> None:
        self.value = value
        super().__init__(repr(value))


register_model(_StaticType)(models.OpaqueModel)
_static_type = cache(_StaticType)
unbox(_StaticType)(lambda _type, _object, c: NativeValue(c.context.get_dummy_value()))


def _argument(context: Any, builder: ir.IRBuilder, kind: Any, value: ir.Value, lanes: int) -> Any:
    if isinstance(kind, _StaticType):
        return kind.value
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        return Memory(builder, array.data, unpack_tuple(builder, array.strides), as_dtype(kind.dtype), lanes)
    if isinstance(kind, types.BaseTuple):
        pairs = zip(kind, unpack_tuple(builder, value), strict=True)
        items = [_argument(context, builder, *pair, lanes) for pair in pairs]
        return kind.instance_class(*items) if isinstance(kind, types.BaseNamedTuple) else items
    return Lanes.repeat(builder, value, as_dtype(kind), lanes)


def unrolled(lanes: int = LANES) -> Callable[[Callable[..., Lanes | None]], Any]:
    """Make a formula on `Lanes` callable from kernels.

    Arrays arrive as `Memory`, and numbers, also inside tuples, as `Lanes`. If the formula returns a condition, the
    kernel gets it as an integer with one bit for each lane.
    """

    def decorate(formula: Callable[..., Lanes | None]) -> Any:
        def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> ir.Value:
            widths = [kind.value.lanes for kind in signature.args if isinstance(kind, _StaticType)]
            width = next(filter(None, widths), lanes)
            pairs = zip(signature.args, values, strict=True)
            condition = formula(*(_argument(context, builder, *pair, width) for pair in pairs))
            if condition is None:
                return ir.IntType(64)(0)
            return builder.zext(builder.bitcast(condition.value, ir.IntType(len(condition))), ir.IntType(64))

        def declare(_context: Any, *kinds: Any) -> Any:
            return types.uint64(*kinds), emit

        first = inspect.Parameter("_context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        declare.__signature__ = inspect.Signature([first, *inspect.signature(formula).parameters.values()])  # type: ignore[attr-defined]
        declare.__name__ = formula.__name__
        return intrinsic(declare)

    return decorate
