"""Working on stores one after the other, or on several at once."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import copy_context

PATIENCE_SECONDS = 0.2  # the longest that any wait blocks, so that Ctrl-C is noticed
LEAVING_SECONDS = 8  # how long an interrupted command waits for its stores to stop


class Turn:
    """The two signals with which the work on one store tells the queue that the next store may start."""

    def __init__(self, on_submitted: Callable[[], None] = lambda: None) -> None:
        self.is_indexed = threading.Event()
        self.submitted = on_submitted  # to be called once the store's last unit is submitted

    def indexed(self) -> None:
        self.is_indexed.set()


StoreWork = Callable[[Turn], None]


class OverlappingStores:
    """Works on several stores at once, so that the cluster always has tasks. They are indexed in order."""

    def __init__(self, most_waiting: int, most_open: int, check_stopped: Callable[[], None]) -> None:
        """A store counts as waiting until it has submitted its last unit. `check_stopped` raises after Ctrl-C."""
        self._waiting, self._open = threading.Semaphore(most_waiting), threading.Semaphore(most_open)
        self._check_stopped = check_stopped

    def start(self, start_thread: Callable[[Callable[[], None]], None], work: StoreWork) -> None:
        """Wait for room, start the work on a thread, and return when it has indexed its footage."""
        with ExitStack() as permits:
            waiting = permits.enter_context(ExitStack())
            for semaphore, stack in (self._open, permits), (self._waiting, waiting):
                while not semaphore.acquire(timeout=PATIENCE_SECONDS):
                    self._check_stopped()
                stack.callback(semaphore.release)
            self._check_stopped()
            turn, handed_over = Turn(waiting.close), permits.pop_all()

        def call() -> None:
            with handed_over:
                handed_over.callback(turn.indexed)
                work(turn)

        start_thread(call)
        while not turn.is_indexed.wait(PATIENCE_SECONDS):
            self._check_stopped()


@contextmanager
def thread_group(most: int, stopping: threading.Event) -> Iterator[Callable[[Callable[[], None]], None]]:
    """Yield a function that starts a call on a thread. An interruption sets `stopping`, which the calls must check."""
    threads: list[threading.Thread] = []
    errors, permits = list[BaseException](), threading.Semaphore(most)

    def guarded(call: Callable[[], None]) -> None:
        try:
            with permits:
                call()
        except BaseException as error:
            errors.append(error)

    def start(call: Callable[[], None]) -> None:
        # The context carries Prefect's run. As a daemon, a thread stuck on a frozen server lets the process exit.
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
