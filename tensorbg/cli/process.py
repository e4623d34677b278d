"""The process of a command: starting and ending it quickly, and stopping it on a signal."""

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tensorbg_flows.prefect.shutdown import exiting_promptly

REPEAT_SECONDS = 2.0  # `timeout` and others send SIGTERM twice, and the second must not break off the clean-up.
RESEND_SECONDS = 0.05


@contextmanager
def whole_process() -> Iterator[None]:
    """Wrap a command that has its process to itself, before it has imported NumPy."""
    # OpenBLAS starts a thread for each core, which spins for a while. Our own threads use the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    modules = 0

    def freeze_imports(phase: str, _: object) -> None:
        """What imports make lasts as long as the process, so the garbage collector need look at it only once."""
        nonlocal modules
        if phase == "stop" and modules != len(sys.modules):
            modules = len(sys.modules)
            gc.freeze()

    gc.callbacks.append(freeze_imports)
    try:
        with exiting_promptly():
            yield
    finally:
        gc.callbacks.remove(freeze_imports)
        gc.freeze()  # Python would collect several times as it exits.


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Make Ctrl-C or SIGTERM end the block with a `KeyboardInterrupt`, whose argument is the number of a SIGTERM.

    Python raises that wherever the main thread happens to be. In a finaliser, or in a callback from C such as numba
    has while it loads kernels, Python prints it and goes on. In an import, it may come out as another error.
    """
    terminated: float | None = None

    def terminate(number: int, _: object) -> None:
        nonlocal terminated
        if terminated is None or time.monotonic() - terminated > REPEAT_SECONDS:
            terminated = time.monotonic()
            raise KeyboardInterrupt(number)

    def resend_if_dropped(dropped: Any) -> None:
        nonlocal terminated
        if not isinstance(dropped.exc_value, KeyboardInterrupt):
            previous_hook(dropped)
            return
        terminated, number = None, stopping_signal(dropped.exc_value)
        timer = threading.Timer(RESEND_SECONDS, signal.pthread_kill, (threading.main_thread().ident, number))
        timer.daemon = True
        timer.start()

    previous_handler = signal.signal(signal.SIGTERM, terminate)
    previous_hook, sys.unraisablehook = sys.unraisablehook, resend_if_dropped
    try:
        yield
    except Exception as error:
        if terminated is not None:
            raise KeyboardInterrupt(signal.SIGTERM) from None
        if _follows_interruption(error):
            raise KeyboardInterrupt from None
        raise
    finally:
        sys.unraisablehook = previous_hook
        signal.signal(signal.SIGTERM, previous_handler)


def stopping_signal(stop: KeyboardInterrupt) -> int:
    """Return the number of the signal that caused an interruption."""
    return int(stop.args[0]) if stop.args else signal.SIGINT


def _follows_interruption(error: BaseException | None) -> bool:
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None
