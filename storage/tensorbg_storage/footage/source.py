"""Files and image folders on one timeline."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tensorbg_core.footage import GAP_SECONDS, Frame, Gaps
from tensorbg_storage.backends.paths import AnyPath
from tensorbg_storage.footage.archive.cards import is_card_clip
from tensorbg_storage.footage.archive.stamps import Stamp
from tensorbg_storage.footage.frames import Shape
from tensorbg_storage.footage.packed import Integers, Packed, read_only
from tensorbg_storage.footage.timing import SECOND

CHECKPOINT = 1024  # packets or images


@dataclass(frozen=True)
class Part(ABC):
    """One indexed file or image folder. Its frames and times count from its own start."""

    path: AnyPath
    size: int  # in bytes
    fingerprint: str  # a checksum of all its packets or images
    checkpoints: tuple[int, ...]  # see `checkpoints`
    shape: Shape
    rate: float
    times: Packed
    notes: tuple[str, ...]
    losses: tuple[str, ...]  # what is damaged or missing
    frame_checksums: bytes = field(default=b"", kw_only=True, repr=False)  # see `checksums`

    @property
    def is_dated_images(self) -> bool:
        """Whether it is an hour of images that each have a time of their own."""
        return False

    @property
    def first_file(self) -> AnyPath:
        return self.path

    @property
    def checksums(self) -> NDArray[np.uint32]:
        """The checksum of each frame's packet or image. It is empty for a recording that is gone."""
        return np.frombuffer(self.frame_checksums, "<u4")

    @property
    def keyframes(self) -> Integers:
        """The numbers of the frames at which decoding can start."""
        return np.arange(self.count)

    @property
    def count(self) -> int:
        return self.times.shape[0]

    @property
    def duration(self) -> int:
        """Nanoseconds until the frame after the last is due."""
        return int(self.times.array[-1]) + round(SECOND / self.rate)

    def for_reading(self) -> Self:
        """A copy to send to workers, without what serves only to compare recordings."""
        return self

    @abstractmethod
    def read(self, numbers: Integers, shape: Shape) -> Iterator[Frame]:
        """Yield the frames with these rising numbers, scaled to `shape`, which is (height, width).

        Raises `TransientError` if a file cannot be read now, or has changed since it was indexed.
        """


def combined_checksum(checksums: ArrayLike) -> int:
    """One checksum for a sequence of them."""
    return zlib.crc32(np.asarray(checksums, "<i8").tobytes())


def checkpoints(checksums: Integers) -> tuple[int, ...]:
    """Checksums of the first packet and of each whole run of CHECKPOINT, to show where a changed file first differs."""
    runs = [checksums[n - CHECKPOINT : n] for n in range(CHECKPOINT, len(checksums), CHECKPOINT)]
    return tuple(combined_checksum(run) for run in (checksums[:1], *runs))


@dataclass(frozen=True)
class Stretch:
    """Some frames of an indexed recording, placed in time."""

    key: str  # of its recording
    part: Part
    frames: range
    start: int  # the time of the part's frame 0, in nanoseconds
    named: int | None  # that time as the file's name gives it, before any adjustment; None without clock times
    stamp: Stamp | None = None  # what was read from the name
    left_out: str = ""  # why some of its frames are not used, if they differ from those that are

    @classmethod
    def whole(cls, key: str, part: Part, named: int | None, stamp: Stamp | None = None) -> "Stretch":
        """All the frames of a recording at the time that its name gives, before it is fitted in among others."""
        return cls(key, part, range(part.count), named or 0, named, stamp)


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
    def rates(self) -> NDArray[np.float64]:
        """For each frame, the usual rate of its own file, in frames a second."""
        return np.repeat([stretch.part.rate for stretch in self.stretches], np.diff(self.bounds))

    @property
    def keyframes(self) -> Integers:
        """The rising numbers of the frames at which decoding can start, and of the first frame used of each file."""
        found = [self.bounds[:-1]]
        for stretch, first in zip(self.stretches, self.bounds, strict=False):
            keys = stretch.part.keyframes - stretch.frames.start
            found.append(first + keys[(keys >= 0) & (keys < len(stretch.frames))])
        return np.unique(np.concatenate(found))

    @property
    def dated(self) -> bool:
        """Whether the frames have clock times."""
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

    @cached_property
    def gaps(self) -> Gaps:
        """The gaps between recordings and within them. A recording that is gone still knows how long it was."""
        is_filmed = np.repeat([not stretch.part.is_dated_images for stretch in self.stretches], np.diff(self.bounds))
        resumes, end = set((np.flatnonzero(is_filmed[1:] != is_filmed[:-1]) + 1).tolist()), None
        for stretch, first in zip(self.stretches, self.bounds.tolist(), strict=False):
            part, times = (
                stretch.part,
                stretch.start + stretch.part.times.array[stretch.frames.start : stretch.frames.stop],
            )
            longest = SECOND * (GAP_SECONDS + (0 if part.is_dated_images else 2 / part.rate))
            steps = np.diff(times, prepend=times[0] if end is None else end)
            resumes.update((first + np.flatnonzero(steps > longest)).tolist())
            end = stretch.start + part.duration if stretch.frames.stop == part.count else times[-1]
        for stretch, stop in zip(self.stretches[:-1], self.bounds[1:].tolist(), strict=False):
            if stretch.named is None and is_card_clip(stretch.part.path, stretch.part.duration / SECOND):
                resumes.add(stop)
        if is_filmed.all() or not resumes:
            return Gaps(tuple(sorted(resumes)))
        return Gaps(
            tuple(sorted(resumes)), (self.times - self.times[0]) / SECOND, is_filmed if is_filmed.any() else None
        )

    def trace(self, numbers: Integers) -> tuple[Integers, Integers]:
        """For each frame number, return the index of its stretch and its number within that stretch's file."""
        places = np.searchsorted(self.bounds, numbers, "right") - 1
        firsts = np.array([stretch.frames.start for stretch in self.stretches])
        return places, numbers - self.bounds[places] + firsts[places]

    def frames(self, numbers: Iterable[int]) -> Iterator[Frame]:
        """Yield a frame for each of the strictly rising `numbers`. Its pixels do not depend on where reading began."""
        wanted = checked_numbers(numbers, self.count)
        cuts = np.searchsorted(wanted, self.bounds)
        for i in np.flatnonzero(np.diff(cuts)):
            stretch = self.stretches[i]
            yield from stretch.part.read(
                wanted[cuts[i] : cuts[i + 1]] - self.bounds[i] + stretch.frames.start, self.shape
            )

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Pickle only what a worker needs."""
        return Source, (tuple(replace(s, part=s.part.for_reading(), stamp=None) for s in self.stretches), [], {})

    def __repr__(self) -> str:
        more = f" and {len(self.stretches) - 1} more" if len(self.stretches) > 1 else ""
        return f"<Source {self.stretches[0].part.path}{more}: {self.count} frames of {self.shape[1]}x{self.shape[0]}>"


def checked_numbers(numbers: Iterable[int], count: int) -> Integers:
    """Return frame numbers as an array, and raise unless they rise strictly and lie below `count`."""
    wanted = np.fromiter(numbers, np.int64)
    if (np.diff(wanted) <= 0).any():
        raise ValueError("frame numbers must rise strictly")
    if len(wanted) and (wanted[0] < 0 or wanted[-1] >= count):
        raise IndexError(f"frames {wanted[0]} to {wanted[-1]} were asked for, but there are only 0 to {count - 1}")
    return wanted
