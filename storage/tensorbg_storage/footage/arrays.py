"""Footage held in memory."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from tensorbg_core.errors import TensorbgError
from tensorbg_core.footage import Frame, Gaps
from tensorbg_storage.footage.frames import Picture, Shape, check_size, from_pixels
from tensorbg_storage.footage.packed import Integers
from tensorbg_storage.footage.source import checked_numbers
from tensorbg_storage.footage.timing import DEFAULT_RATE, check_rate, steady_times


class ArrayFootage:
    """uint8 frames as (time, height, width, 3) in RGB order, or (time, height, width) in grey. They are not copied."""

    def __init__(self, frames: ArrayLike, rate: float = DEFAULT_RATE) -> None:
        try:
            pixels = np.asarray(frames)
        except ValueError as error:
            raise TensorbgError("frames differ in shape; give frames of one size") from error
        if pixels.ndim < 3 or pixels.shape[3:] not in ((), (3,)) or not pixels.size:
            raise TensorbgError(
                f"frames has shape {pixels.shape}; "
                "give a non-empty array of (time, height, width, 3) or (time, height, width)"
            )
        if pixels.dtype != np.uint8:
            raise TensorbgError(f"frames has dtype {pixels.dtype}; scale it to 0-255 and convert it to uint8")
        check_rate("rate", rate)
        self._pixels = pixels
        self.count: int = len(pixels)
        self.shape: Shape = pixels.shape[1], pixels.shape[2]
        self.rate, self.gaps = float(rate), Gaps()
        check_size("the array", self.shape)

    @property
    def times(self) -> Integers:
        return steady_times(self.count, self.rate)

    def frames(self, numbers: Iterable[int]) -> Iterator[Frame]:
        for number in checked_numbers(numbers, self.count):
            yield Picture(from_pixels(self._pixels[number]), self.shape)
