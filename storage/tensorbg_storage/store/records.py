"""What a store records of how it was made: its settings and its sources."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from tensorbg_core.footage import Frame
from tensorbg_storage.backends.paths import parse_path
from tensorbg_storage.footage.frames import Damaged, Shape
from tensorbg_storage.footage.packed import Integers, Packed
from tensorbg_storage.footage.source import CHECKPOINT, Part, Stretch
from tensorbg_storage.store.schema import Layout

REORDERED = 64  # frames before a changed packet that may be shown after it, with a wide margin


class SourceRecord(BaseModel, frozen=True):
    """A recording, and which of its frames the store holds."""

    path: str
    key: str  # the path, with the hour added for dated images
    size: int
    fingerprint: str
    checkpoints: tuple[int, ...]
    rate: float
    duration: int  # in nanoseconds: of the whole file or, if it was cut to fit before another, up to there
    first: int  # the first of its frames that is used
    frames: int  # how many of its frames are used
    start: int  # the time of its frame 0, in nanoseconds
    named: int | None  # that time as its name gives it, before it was fitted to the file before
    left_out: str = ""  # why some of its frames are not used, if they differ from those that are

    @classmethod
    def of(cls, stretch: Stretch) -> "SourceRecord":
        part, stop = stretch.part, stretch.frames.stop
        is_cut_to_fit = stretch.left_out and stop < part.count
        return cls(
            path=str(part.path),
            key=stretch.key,
            size=part.size,
            fingerprint=part.fingerprint,
            checkpoints=part.checkpoints,
            rate=part.rate,
            duration=int(part.times.array[stop]) if is_cut_to_fit else part.duration,
            first=stretch.frames.start,
            frames=len(stretch.frames),
            start=stretch.start,
            named=stretch.named,
            left_out=stretch.left_out,
        )

    @property
    def name(self) -> str:
        return parse_path(self.key).name

    @property
    def is_photographs(self) -> bool:
        """Whether it is an hour of images that each have a time of their own."""
        return self.key != self.path

    @property
    def used(self) -> range:
        """The numbers, in its file, of the frames that are used."""
        return range(self.first, self.first + self.frames)

    def same_frames(self, other: "SourceRecord") -> int:
        """How many of its first frames `other` has too, at the same times. Names and paths do not count."""
        if (self.first, self.start, self.rate) != (other.first, other.start, other.rate):
            return 0
        if self.fingerprint == other.fingerprint:
            return min(self.frames, other.frames)
        pairs = [*zip(self.checkpoints, other.checkpoints, strict=False), (0, 1)]
        runs = next(n for n, (ours, theirs) in enumerate(pairs) if ours != theirs) - 1
        # Packets may be fields, two to a frame.
        return min(max(runs * CHECKPOINT // 2 - REORDERED - self.first, 0), self.frames, other.frames)

    def stretch(self, part: Part | None, shape: Shape) -> Stretch:
        """The recording in the place that the store gave it, with a stand-in if there is no `part` to read."""
        if part is None:
            facts = parse_path(self.path), self.size, self.fingerprint, self.checkpoints, shape, self.rate
            part = Gone(*facts, Packed(np.arange(self.used.stop)), (), (), self.duration)
        return Stretch(self.key, part, self.used, self.start, self.named, left_out=self.left_out)


def same_frames(old: Sequence[SourceRecord], new: Sequence[SourceRecord]) -> int:
    """How many frames two timelines are known to share from their start."""
    same = 0
    for before, now in zip(old, new, strict=False):
        same += (common := before.same_frames(now))
        if not before.frames == common == now.frames:
            break
    return same


@dataclass(frozen=True)
class Gone(Part):
    """Stands in for a recording that can no longer be read. Only the store knows the times of its frames."""

    recorded_duration: int

    @property
    def duration(self) -> int:
        return self.recorded_duration

    def read(self, numbers: Integers, shape: Shape) -> Iterator[Frame]:
        return (Damaged(shape) for _ in numbers)


class EarlierMethod(BaseModel, frozen=True):
    """Places along `time` whose results an earlier version of the method made."""

    start: int
    stop: int
    method_version: int | str


class Provenance(BaseModel, frozen=True):
    """The attributes of the root group. `docs/store.md` describes each."""

    tensorbg_format: int
    tensorbg_version: str
    settings: dict[str, Any]
    sources: list[SourceRecord]
    frame_rate: float
    layout: Layout
    notes: list[str]
    faults: dict[str, str]  # by the key of the recording
    incomplete_from: int | None = None  # the first frame that was computed while some source was missing
    # New attributes have our prefix, as users may have added their own.
    camera: str | None = Field(None, alias="tensorbg_camera")
    regions: dict[str, str] = Field({}, alias="tensorbg_regions")  # to watch
    lines: dict[str, str] = Field({}, alias="tensorbg_lines")  # to count at
    ground: str | None = Field(None, alias="tensorbg_ground")
    earlier_methods: list[EarlierMethod] = Field([], alias="tensorbg_earlier_methods")

    @model_validator(mode="after")
    def _check_count(self) -> Self:
        """Damage may leave the root as valid JSON."""
        frames = sum(record.frames for record in self.sources)
        if not 0 < self.layout.count <= frames or (self.layout.count < frames and not self.settings.get("sample_fps")):
            raise ValueError("the sources do not give the frames of the layout")
        return self

    @property
    def drawings(self) -> list[str]:
        """The texts of all that was drawn on the camera's view: regions, lines and ground points."""
        tables = self.regions, self.settings.get("ignore", {}), self.lines
        texts = [text for table in tables for text in table.values()]
        return [*texts, self.ground] if self.ground else texts

    def attributes(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)

    def continues(self, earlier: "Provenance") -> bool:
        """Whether the store still has the `earlier` one's frames in the same places, made with the same settings."""

        def places(provenance: Provenance) -> list[tuple[int, int, int]]:
            return [(record.start, record.first, record.checkpoints[0]) for record in provenance.sources]

        counts = [[record.frames for record in each.sources[: len(earlier.sources) - 1]] for each in (self, earlier)]
        return (
            places(self)[: len(earlier.sources)] == places(earlier)
            and counts[0] == counts[1]
            and replace(self.layout, count=earlier.layout.count) == earlier.layout
            and self.settings == earlier.settings
        )
