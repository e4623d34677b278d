"""What a store records of its sources, and the stand-ins for those that are gone."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from tensorbg_core.footage import Frame
from tensorbg_storage.backends.paths import place
from tensorbg_storage.footage.frames import Damaged, Shape
from tensorbg_storage.footage.packed import Integers, Packed
from tensorbg_storage.footage.source import CHECKPOINT, Part, Stretch

REORDERED = 64  # frames before a changed packet that may be shown after it, with a wide margin


class Record(BaseModel, frozen=True):
    """One stretch of the timeline."""

    path: str
    key: str  # the path, with the hour for dated images
    size: int
    fingerprint: str
    checkpoints: tuple[int, ...]
    rate: float
    duration: int  # of the whole file, in nanoseconds
    first: int  # the first of its frames that is used
    frames: int  # how many are
    start: int  # the time of its frame 0, in nanoseconds
    named: int | None  # the same by its name alone

    @classmethod
    def of(cls, stretch: Stretch) -> "Record":
        part = stretch.part
        return cls(
            path=str(part.path),
            key=stretch.key,
            size=part.size,
            fingerprint=part.fingerprint,
            checkpoints=part.checkpoints,
            rate=part.rate,
            duration=part.duration,
            first=stretch.frames.start,
            frames=len(stretch.frames),
            start=stretch.start,
            named=stretch.named,
        )

    @property
    def name(self) -> str:
        return place(self.key).name

    def same_frames(self, other: "Record") -> int:
        """How many of its frames come first in `other` too, at the same times. Names and paths do not count."""
        if (self.first, self.start, self.rate) != (other.first, other.start, other.rate):
            return 0
        if (self.fingerprint, self.size) == (other.fingerprint, other.size):
            return min(self.frames, other.frames)
        pairs = [*zip(self.checkpoints, other.checkpoints, strict=False), (0, 1)]
        runs = next(n for n, (ours, theirs) in enumerate(pairs) if ours != theirs) - 1
        # Packets may be fields, two to a frame.
        return min(max(runs * CHECKPOINT // 2 - REORDERED - self.first, 0), self.frames, other.frames)

    def stretch(self, part: Part | None, shape: Shape) -> Stretch:
        """In its recorded place, with a stand-in if there is no part."""
        if part is None:
            numbers = Packed(np.arange(self.first + self.frames))
            facts = place(self.path), self.size, self.fingerprint, self.checkpoints, shape, self.rate
            part = Gone(*facts, numbers, (), (), self.duration)
        return Stretch(self.key, part, range(self.first, self.first + self.frames), self.start, self.named)


@dataclass(frozen=True)
class Gone(Part):
    """A recording that has been deleted. Only the store knows the times of its frames."""

    length: int

    @property
    def duration(self) -> int:
        return self.length

    def read(self, numbers: Integers, shape: Shape) -> Iterator[Frame]:
        return (Damaged(shape) for _ in numbers)
