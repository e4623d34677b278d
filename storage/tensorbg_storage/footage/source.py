"""Files and image folders on one timeline."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tensorbg_core.footage import Frame
from tensorbg_storage.backends.paths import Place
from tensorbg_storage.footage.frames import Shape
from tensorbg_storage.footage.packed import Integers, Packed, read_only
from tensorbg_storage.footage.timing import SECOND

CHECKPOINT = 1024  # packets or images


@dataclass(frozen=True)
class Part(ABC):
    """One indexed file or image folder. Its frames and times count from its own start."""

    path: Place
    size: int
    fingerprint: str
    checkpoints: tuple[int, ...]  # see `checkpoints`
    shape: Shape
    rate: float
    times: Packed
    notes: tuple[str, ...]
    losses: tuple[str, ...]  # what is damaged or missing

    @property
    def count(self) -> int:
        return self.times.shape[0]

    @property
    def duration(self) -> int:
        """Nanoseconds until the frame after the last is due."""
        return int(self.times.array[-1]) + round(SECOND / self.rate)

    @abstractmethod
    def read(self, numbers: Integers, shape: Shape) -> Iterator[Frame]:
        """The frames with these rising numbers, scaled to `shape`."""


def checkpoints(checksums: Integers) -> tuple[int, ...]:
    """Of the first packet, then of each whole run of CHECKPOINT. They show how much of a changed file is the same."""
    runs = [checksums[n - CHECKPOINT : n] for n in range(CHECKPOINT, len(checksums), CHECKPOINT)]
    return tuple(zlib.crc32(run.astype("<i8").tobytes()) for run in (checksums[:1], *runs))


@dataclass(frozen=True)
class Stretch:
    """The frames of a part that a timeline uses."""

    key: str  # of its recording
    part: Part
    frames: range
    start: int  # the time of the part's frame 0, in nanoseconds
    named: int | None  # the same by its name alone; None if there is no clock


@dataclass(frozen=True, eq=False, repr=False)
class Source:
    """Footage on disk, from `open_footage`. It holds no open file, so threads can share it and it pickles."""

    stretches: tuple[Stretch, ...]
    notes: list[str]  # one-line remarks for the user
    faults: dict[str, str]  # what is wrong with each recording that is damaged or was passed over

    @property
    def count(self) -> int:
        return int(self.bounds[-1])

    @property
    def shape(self) -> Shape:
        return self.stretches[0].part.shape

    @property
    def rate(self) -> float:
        """The first part's rate, so that footage added later does not change it."""
        return self.stretches[0].part.rate

    @property
    def dated(self) -> bool:
        return self.stretches[0].named is not None

    @cached_property
    def bounds(self) -> Integers:
        """The first frame of each stretch, and then the count."""
        return np.cumsum([0, *(len(stretch.frames) for stretch in self.stretches)])

    @cached_property
    def times(self) -> Integers:
        """Each frame's time in nanoseconds, strictly rising: since 1970 if `dated`, and else from the first."""
        times = np.concatenate([s.part.times.array[s.frames.start : s.frames.stop] + s.start for s in self.stretches])
        # A camera whose rate is a little off runs into its next file, whose first frames then bunch up.
        steps = np.arange(len(times)) * (1 if len(self.stretches) == 1 else 1000)
        return read_only(np.maximum.accumulate(times - steps) + steps)

    def trace(self, numbers: Integers) -> tuple[Integers, Integers]:
        """The stretch of each frame, and its number in that stretch's file."""
        places = np.searchsorted(self.bounds, numbers, "right") - 1
        firsts = np.array([stretch.frames.start for stretch in self.stretches])
        return places, numbers - self.bounds[places] + firsts[places]

    def frames(self, numbers: Iterable[int]) -> Iterator[Frame]:
        """One frame for each of the strictly rising `numbers`, with the pixels of decoding in order."""
        wanted = checked_numbers(numbers, self.count)
        cuts = np.searchsorted(wanted, self.bounds)
        for i in np.flatnonzero(np.diff(cuts)):
            stretch = self.stretches[i]
            yield from stretch.part.read(
                wanted[cuts[i] : cuts[i + 1]] - self.bounds[i] + stretch.frames.start, self.shape
            )

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Source, (self.stretches, [], {})  # all that a worker needs

    def __repr__(self) -> str:
        more = f" and {len(self.stretches) - 1} more" if len(self.stretches) > 1 else ""
        return f"<Source {self.stretches[0].part.path}{more}: {self.count} frames of {self.shape[1]}x{self.shape[0]}>"


def checked_numbers(numbers: Iterable[int], count: int) -> Integers:
    wanted = np.fromiter(numbers, np.int64)
    if (np.diff(wanted) <= 0).any():
        raise ValueError("frame numbers must rise strictly")
    if len(wanted) and (wanted[0] < 0 or wanted[-1] >= count):
        raise IndexError(f"frames {wanted[0]} to {wanted[-1]} were asked for, but there are only 0 to {count - 1}")
    return wanted
