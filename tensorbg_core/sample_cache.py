"""Sample frames, decoded and prepared once for all the units that run side by side in one process."""

import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any
from weakref import WeakValueDictionary

ReadSamples = Callable[[list[int]], Iterator[Any]]


class Sample:
    """What a model keeps of one frame. A thread claims it by holding its lock while it reads the frame."""

    def __init__(self) -> None:
        self.value: Any = None
        self.is_done, self.lock = False, threading.Lock()


class SampleCache:
    """Keeps a sample only while some unit refers to it, so the cache itself takes no memory."""

    def __init__(self) -> None:
        self._samples, self._lock = WeakValueDictionary[int, Sample](), threading.Lock()

    def get(self, numbers: Sequence[int], read: ReadSamples) -> dict[int, Sample]:
        """Return the samples of the rising frame `numbers`, reading those that no unit holds.

        `read` takes rising frame numbers and yields a value for each. If it raises, other threads read those frames.
        Keep the result until after the next call, so that the samples which both calls need are not read again.
        """
        with self._lock:
            samples = {number: self._samples.setdefault(number, Sample()) for number in numbers}
        while missing := [number for number in numbers if not samples[number].is_done]:
            free = [list(run) for claimed, run in groupby(missing, lambda n: samples[n].lock.locked()) if not claimed]
            if not free:
                with samples[missing[0]].lock:  # wait for the thread that is reading it
                    continue
            longest = max(free, key=len)
            if longest[0] != missing[0]:
                # Another thread is reading toward these frames, so leave it the first half.
                longest = longest[len(longest) // 2 :]
            _fill(samples, longest, read)
        return samples


def values_of(samples: dict[int, Sample]) -> dict[int, Any]:
    """Return the values of the samples that have one. Those of damaged frames do not."""
    return {number: sample.value for number, sample in samples.items() if sample.value is not None}


def _fill(samples: dict[int, Sample], numbers: list[int], read: ReadSamples) -> None:
    """Read these frames in order, and stop at the first that another thread has claimed."""
    values = read(numbers)
    for sample in (samples[number] for number in numbers):
        if not sample.lock.acquire(blocking=False):
            return
        try:
            if sample.is_done:
                return
            sample.value, sample.is_done = next(values), True
        finally:
            sample.lock.release()
