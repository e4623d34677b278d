"""What the methods need to know of a source of frames."""

from collections.abc import Iterable, Iterator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]


class Frame(Protocol):
    """One upright picture. It is converted on request; the arrays may be read-only and have padded rows."""

    @property
    def valid(self) -> bool:
        """False for a damaged frame, whose pixels must not be used."""

    def rgb(self) -> Bytes:
        """The picture as (height, width, 3), on a scale of 0 to 255."""

    def yuv(self) -> tuple[Bytes, Bytes, Bytes]:
        """The planes Y, Cb and Cr as most video stores them: Y from 16 to 235, chroma at half size, rounded up."""


class Footage(Protocol):
    """A timeline of `count` frames of one size, numbered from 0."""

    @property
    def count(self) -> int: ...

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width of the upright frame."""

    @property
    def rate(self) -> float:
        """The usual number of frames a second."""

    def frames(self, numbers: Iterable[int]) -> Iterator[Frame]:
        """Yield a frame for each of the strictly rising `numbers`. Several of these iterators may be open at once."""
