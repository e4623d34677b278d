"""What the methods need to know of a source of frames."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

# A shorter break in a recording leaves the scene as it was. Many recorders lose a few seconds between their files.
GAP_SECONDS = 10
LONGEST_CLIP_SECONDS = 300  # Footage that runs on for longer without a gap is a continuous recording, and not a clip.
FEWEST_FILES = 5  # that can be one another's backgrounds. Fewer may all show the same animal.


class Gaps(NamedTuple):
    """Where the camera recorded nothing for more than `GAP_SECONDS`, or changed between photographs and video."""

    resumes: tuple[int, ...] = ()  # the rising numbers of the frames that follow a gap
    photograph_seconds: NDArray[np.float64] | None = None  # each frame's time, if any is a dated photograph
    is_filmed: NDArray[np.bool_] | None = None  # whether each frame is from a video, if there are both kinds

    def among(self, numbers: NDArray[np.int64]) -> "Gaps":
        """Return the gaps of the footage that has only the frames with these rising numbers."""
        places = np.unique(np.searchsorted(numbers, self.resumes))
        seconds = None if self.photograph_seconds is None else self.photograph_seconds[numbers]
        is_filmed = None if self.is_filmed is None else self.is_filmed[numbers]
        return Gaps(tuple(places[(places > 0) & (places < len(numbers))].tolist()), seconds, is_filmed)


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

    @property
    def gaps(self) -> Gaps: ...

    def frames(self, numbers: Iterable[int]) -> Iterator[Frame]:
        """Yield a frame for each of the strictly rising `numbers`. Several of these iterators may be open at once."""
