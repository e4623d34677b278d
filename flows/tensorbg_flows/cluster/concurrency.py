"""Working on stores one after the other, or on several at once."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import copy_context

PATIENCE_SECONDS = 0.2  # of any wait, so that Ctrl-C is heeded
LEAVING_SECONDS = 8  # that an interrupted command waits for its stores

Work = Callable[[Callable[[], None]], None]  # it calls its argument once it has submitted its last unit


class Turns:
    """Stores one after the other."""

    def run(self, prepare: Callable[[], Work | None]) -> None:
        """`prepare` is called on this thread, and its work perhaps on another."""
        if work := prepare():
            work(lambda: None)


class Overlapping(Turns):
    """A store is opened as soon as one before it has submitted its last unit, so that the queue never runs dry."""

    def __init__(
        self,
        start: Callable[[Callable[[], None]], None],
        waiting: threading.Semaphore,
        open_: threading.Semaphore,
        heed: Callable[[], None],
    ) -> None:
        self._start, self._waiting, self._open, self._heed = start, waiting, open_, heed

    def run(self, prepare: Callable[[], Work | None]) -> None:
        with ExitStack() as held:
            turn = held.enter_context(ExitStack())
            for permits, stack in (self._open, held), (self._waiting, turn):
                while not permits.acquire(timeout=PATIENCE_SECONDS):
                    self._heed()
                stack.callback(permits.release)
            self._heed()
            if work := prepare():
                handed = held.pop_all()

                def call() -> None:
                    with handed:
                        work(turn.close)

                self._start(call)


@contextmanager
def thread_group(most: int, stopping: threading.Event) -> Iterator[Callable[[Callable[[], None]], None]]:
    """Yields the function that starts a call on a thread. An interruption sets `stopping`, which they heed."""
    threads: list[threading.Thread] = []
    errors, permits = list[BaseException](), threading.Semaphore(most)

    def guarded(call: Callable[[], None]) -> None:
        try:
            with permits:
                call()
        except BaseException as error:
            errors.append(error)

    def start(call: Callable[[], None]) -> None:
        # Prefect's run is in the context. A daemon, since a call to a frozen server must not keep the process alive.
        thread = threading.Thread(target=copy_context().run, args=(guarded, call), name="tensorbg-store", daemon=True)
        threads[:] = [*filter(threading.Thread.is_alive, threads), thread]
        thread.start()

    try:
        yield start
        for thread in threads:
            thread.join()
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt):
            stopping.set()
        deadline = time.monotonic() + LEAVING_SECONDS
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0) if stopping.is_set() else None)
        raise
    if errors:
        raise errors[0]
