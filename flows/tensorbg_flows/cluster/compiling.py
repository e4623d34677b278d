"""Compiling a method's kernels once a machine, however many workers start on it together."""

import os
import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import locket

from tensorbg_core.detector import Detector
from tensorbg_core.methods.base import Method

_ready: set[Method] = set()
_busy = threading.Lock()


def cache_folder() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "tensorbg"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def compile_once(detector: Detector, announce: Callable[[], None] = lambda: None) -> None:
    """A process that finds a kernel missing waits for its turn, and then loads what the others have compiled."""

    def wait_for_turn() -> None:
        announce()
        with suppress(OSError, RuntimeError):  # no home folder: each compiles for itself
            stack.enter_context(locket.lock_file(str(cache_folder() / f"compile-{socket.gethostname()}.lock")))

    with _busy, ExitStack() as stack:
        if detector.settings.method not in _ready:
            detector.compile(wait_for_turn)
            _ready.add(detector.settings.method)
