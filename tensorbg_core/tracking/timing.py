"""When the frames were taken, and where the recording has gaps."""

from typing import NamedTuple

import numpy as np

from tensorbg_core.tracking.columns import Flags, Integers

SECOND = 10**9


class FrameTimes(NamedTuple):
    """Consecutive frames of a store. Times are in nanoseconds."""

    first: int  # the index of the first of them along the store's time axis
    times: Integers
    periods: Integers  # the usual time from each to the next
    frames: Integers  # their numbers in the footage

    def part(self, indices: range) -> "FrameTimes":
        within = np.s_[indices.start - self.first : indices.stop - self.first]
        return FrameTimes(indices.start, self.times[within], self.periods[within], self.frames[within])

    def stretches(self) -> Integers:
        """Number the stretches of unbroken recording from 0, and return the number for each frame."""
        return np.cumsum(np.append(False, is_gap(np.diff(self.times), self.periods[:-1])))


def is_gap(steps: Integers, periods: Integers) -> Flags:
    """Tell whether steps between frames are gaps. A second is allowed on top, as file names drop its fractions."""
    return steps > SECOND + 2 * periods
