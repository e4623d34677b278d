"""Arrays with an entry for every frame, compressed because they are sent to the workers."""

import zlib
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

Integers = NDArray[np.int64]


class Packed:
    """Integers compressed as differences along their last axis. Times and frame numbers shrink a hundredfold."""

    def __init__(self, values: ArrayLike) -> None:
        steps = np.diff(np.asarray(values, np.int64), prepend=0)
        self.shape = steps.shape
        self._data = zlib.compress(steps.astype("<i8").tobytes())

    @cached_property
    def array(self) -> Integers:
        """The values, read-only."""
        return read_only(np.frombuffer(zlib.decompress(self._data), "<i8").reshape(self.shape).cumsum(axis=-1))

    def __getstate__(self) -> dict[str, object]:
        return {"shape": self.shape, "_data": self._data}


def read_only(array: Integers) -> Integers:
    array.flags.writeable = False
    return array
