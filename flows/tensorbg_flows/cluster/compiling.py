"""Compiling a method's kernels once on each machine, however many workers start on it together."""

import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import platformdirs

from tensorbg_core.detector import Detector
from tensorbg_core.methods.base import Method
from tensorbg_storage.backends.locks import file_lock

_compiled: set[Method] = set()
_compiling = threading.Lock()


def cache_folder() -> Path:
    """Return this user's cache folder for tensorbg, and create it if need be."""
    return platformdirs.user_cache_path("tensorbg", appauthor=False, ensure_exists=True)


def compile_once(detector: Detector, announce: Callable[[], None] = lambda: None) -> None:
    """Make the detector's kernels ready in this process.

    If a kernel is not in numba's cache, call `announce` and take a machine-wide lock. The first process then compiles,
    and the others load its results.
    """

    def lock_machine() -> None:
        announce()
        with suppress(OSError, RuntimeError):  # Without a cache folder, each process compiles for itself.
            stack.enter_context(file_lock(cache_folder() / f"compile-{socket.gethostname()}.lock", wait=True))

    with _compiling, ExitStack() as stack:
        if detector.settings.method not in _compiled:
            detector.compile(lock_machine)
            _compiled.add(detector.settings.method)
