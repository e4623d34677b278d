"""Footage at fewer frames a second."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from tensorbg_core.footage import Footage, Frame
from tensorbg_storage.footage.packed import Integers, Packed
from tensorbg_storage.footage.source import checked_numbers
from tensorbg_storage.footage.timing import SECOND

DAY = 86_400 * SECOND


def sampled_frames(times: Integers, rate: ArrayLike, sample_fps: float | None) -> Integers:
    """Choose the first frame in each 1/`sample_fps` of a second. Adding footage later changes none of the choices.

    `times` are the frames' rising times in nanoseconds. `rate` is in frames a second: one number, or for each frame
    the rate of its own file (`Source.rates`). A file that is no faster than `sample_fps` keeps all its frames.
    Returns the numbers of the chosen frames.
    """
    if sample_fps is None:
        return np.arange(len(times))
    rates = np.asarray(rate, np.float64)
    is_slow = rates <= sample_fps
    # Containers round timestamps, often to milliseconds, so a frame may come a little before its interval.
    slack = 0.25 / np.maximum(rates, sample_fps)
    intervals = np.floor(((times - times[0] // DAY * DAY) / SECOND + slack) * sample_fps)
    is_first = np.diff(np.maximum.accumulate(intervals), prepend=-1) > 0
    return np.flatnonzero(is_first | is_slow)


class Thinned:
    """The frames of some footage that have the given `numbers`, numbered afresh."""

    def __init__(self, footage: Footage, numbers: Integers, sample_fps: float) -> None:
        self._footage, self._numbers = footage, Packed(numbers)
        self.count, self.shape, self.rate = len(numbers), footage.shape, min(footage.rate, sample_fps)
        self.gaps = footage.gaps.among(numbers)

    def frames(self, numbers: Iterable[int]) -> Iterator[Frame]:
        return self._footage.frames(self._numbers.array[checked_numbers(numbers, self.count)].tolist())
