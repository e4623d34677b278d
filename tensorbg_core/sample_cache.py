"""What units that run side by side in one process derive from the same frames, derived once."""

import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any
from weakref import WeakValueDictionary

Reader = Callable[[list[int]], Iterator[Any]]


class Share:
    """The value of one frame."""

    def __init__(self) -> None:
        self.value: Any = None
        self.is_done, self.lock = False, threading.Lock()


class SampleCache:
    """It keeps a value only while some unit holds its share, so it costs no memory."""

    def __init__(self) -> None:
        self._shares, self._lock = WeakValueDictionary[int, Share](), threading.Lock()

    def get(self, numbers: Sequence[int], read: Reader) -> dict[int, Share]:
        """`read` yields the values of rising frame numbers. What a thread fails to read is left to the others."""
        with self._lock:
            shares = {number: self._shares.setdefault(number, Share()) for number in numbers}
        while missing := [number for number in numbers if not shares[number].is_done]:
            runs = [list(run) for taken, run in groupby(missing, lambda n: shares[n].lock.locked()) if not taken]
            if not runs:
                with shares[missing[0]].lock:
                    continue
            # Reading in order is cheapest, so a second thread starts half way along what lies before the first.
            longest = max(runs, key=len)
            _fill(shares, longest if longest[0] == missing[0] else longest[len(longest) // 2 :], read)
        return shares


def _fill(shares: dict[int, Share], numbers: list[int], read: Reader) -> None:
    """Until it meets another thread's work."""
    values = read(numbers)
    for share in (shares[number] for number in numbers):
        if not share.lock.acquire(blocking=False):
            return
        try:
            if share.is_done:
                return
            share.value, share.is_done = next(values), True
        finally:
            share.lock.release()
