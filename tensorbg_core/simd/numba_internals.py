"""Every use of numba beyond its public API. `tests/core/simd/test_numba_internals.py` tests each of them."""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache
from typing import Any

import numba
from llvmlite import binding
from numba.core import event
from numba.core.caching import CompileResultCacheImpl, FunctionCache, IndexDataCacheFile
from numba.core.cgutils import alloca_once_value, for_range, get_or_insert_function, intp_t, pointer_add, unpack_tuple
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.np.numpy_support import as_dtype

__all__ = [
    "NO_REFERENCE_COUNTS",
    "alloca_once_value",
    "as_dtype",
    "cache_on_disk",
    "for_range",
    "get_or_insert_function",
    "intp_t",
    "on_first_compile",
    "pointer_add",
    "trailing_zeros",
    "unpack_tuple",
]

NO_REFERENCE_COUNTS = {"_nrt": False}  # an option of `njit`, for functions that allocate nothing


class _FilePerKey(IndexDataCacheFile):
    """Keeps each compiled form of a function in a file that is named after all that went into it.

    numba numbers these files, and lists them in an index that it rewrites without a lock. Two processes that save at
    once take the same number, and the index may then point one's processor or argument types at the other's code.
    """

    def save(self, key: object, data: object) -> None:
        with suppress(OSError):  # a full disk costs only the time to compile again
            self._save_data(self._file_name(key), data)

    def load(self, key: object) -> Any:
        try:
            return self._load_data(self._file_name(key))
        except OSError:
            return None

    def _file_name(self, key: object) -> str:
        """numba's key holds the argument types, and the processor's name and features."""
        digest = hashlib.sha256(repr((numba.__version__, self._source_stamp, key)).encode()).hexdigest()
        return f"{self._index_name.removesuffix('.nbi')}.{digest[:24]}.nbc"


class _QuickFormat(CompileResultCacheImpl):
    """Loads a kernel's machine code alone. Most of the time would go into the rest of what numba saves with it."""

    def reduce(self, compiled: object) -> tuple[Any, ...]:
        """Leave out the Python globals of the functions that it calls. Loading them imports much of the compiler."""
        *needed, _environments = super().reduce(compiled)
        return *needed, ()

    def rebuild(self, target_context: object, payload: tuple[Any, ...]) -> Any:
        """Put off parsing its LLVM bitcode until another kernel that calls it is compiled.

        To load it, numba reads only the names that the bitcode defines, and Python calls only one of them.
        """
        (name, kind, (code, bitcode)), function, *rest = payload
        entry = binding.parse_assembly(f'define void @"{function.llvm_cpython_wrapper_name}"() {{ ret void }}')
        compiled = super().rebuild(target_context, ((name, kind, (code, entry.as_bitcode())), function, *rest))
        compiled.library._get_module_for_linking = cache(lambda: binding.parse_bitcode(bitcode))
        return compiled


class _QuickCache(FunctionCache):
    """Loads code without first setting up numba's compiler and its allocator, which takes a third of a second.

    Kernels allocate nothing, so their code needs neither. numba sets both up by itself if it has to compile.
    """

    _impl_class = _QuickFormat

    def load_overload(self, sig: object, target_context: object) -> Any:
        return self._load_overload(sig, target_context)


def cache_on_disk(dispatcher: Any, source_hash: str) -> None:
    """Keep the code of a `njit` function on disk, for as long as `source_hash` and its own file stay the same."""
    try:
        saved = _QuickCache(dispatcher.py_func)
    except RuntimeError:  # no folder can be written, so each process compiles for itself
        return
    stamp = source_hash, saved._impl.locator.get_source_stamp()
    saved._cache_file = _FilePerKey(saved.cache_path, saved._impl.filename_base, stamp)
    dispatcher._cache = saved


class _FirstEvent(event.Listener):
    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback, self._called = callback, False

    def on_start(self, _: object) -> None:
        if not self._called:
            self._called = True
            self._callback()

    def on_end(self, _: object) -> None:
        pass


def on_first_compile(callback: Callable[[], None]) -> AbstractContextManager[Any]:
    """Within this context, call `callback` once, before numba first compiles something that is not in its cache."""
    listening: AbstractContextManager[Any] = event.install_listener("numba:compile", _FirstEvent(callback))
    return listening
