"""Laying recordings on one timeline: gaps stay gaps, and where they overlap the earlier one is used."""

from collections.abc import Sequence

import numpy as np

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.paths import Location
from tensorbg_storage.footage.archive.archive import Archive, Entry, Selection
from tensorbg_storage.footage.archive.clock import Clock
from tensorbg_storage.footage.archive.index import Index
from tensorbg_storage.footage.frames import size_text
from tensorbg_storage.footage.source import Source, Stretch
from tensorbg_storage.footage.timing import SECOND


def open_footage(inputs: Sequence[Location], source_fps: float | None = None, clock: Clock | None = None) -> Source:
    """Index video files, folders of them and folders of images as one timeline.

    `source_fps` is the rate of whatever has no timestamps: images and raw streams.
    """
    return lay_out(Archive(inputs, clock, Index(source_fps)).select())


def lay_out(selection: Selection, fixed: Sequence[Stretch] = ()) -> Source:
    """The timeline of the `fixed` stretches, and then of the selection's entries."""
    layer = _Layer(selection, fixed)
    for entry in selection.entries:
        layer.add(entry)
    if not layer.stretches:
        reasons = [*selection.faults.values(), *selection.notes, "there is no footage"]
        raise TensorbgError(
            reasons[0] + (f" (and {len(selection.faults) - 1} more)" if len(selection.faults) > 1 else "")
        )
    used = sum(len(stretch.frames) for stretch in layer.stretches)
    if sum(layer.rivals.values()) > used / 4:
        raise TensorbgError(
            f"{next(iter(layer.rivals))} cover the same time, as from two cameras; give each its own run"
        )
    if layer.repeated > used:
        raise TensorbgError(
            f"most frames overlap others ({layer.notes[0]}); if the names are not start times, give "
            "--time-format or --start, and if the recordings are of several cameras, give each its own run"
        )
    shape, notes, faults = layer.stretches[0].part.shape, [*selection.notes, *layer.notes], dict(selection.faults)
    for stretch in layer.stretches:
        part = stretch.part
        notes += [f"{part.path.name}: {note}" for note in part.notes]
        if part.shape != shape:
            notes.append(f"{part.path.name}: frames of {size_text(part.shape)} are scaled to {size_text(shape)}")
        if part.losses:
            faults[stretch.key] = f"{part.path}: {'; '.join(part.losses)}"
    return Source(tuple(layer.stretches), notes, faults)


class _Layer:
    """Which frames are used goes by the names' times alone, so that days agree on it whichever is laid out first."""

    def __init__(self, selection: Selection, fixed: Sequence[Stretch]) -> None:
        self.stretches, self.notes, self.repeated = list(fixed), list[str](), 0
        self.rivals: dict[str, int] = {}  # pairs of files that may be of two cameras, and the frames left out
        self._span = selection.span
        self._reach = max((s.named + s.part.duration for s in fixed if s.named is not None), default=None)
        self._last: Entry | None = None

    @property
    def _end(self) -> int | None:
        return self.stretches[-1].start + self.stretches[-1].part.duration if self.stretches else None

    def add(self, entry: Entry) -> None:
        recording, named, part = entry
        if named is None:
            self.stretches.append(Stretch(recording.key, part, range(part.count), self._end or 0, None))
            return
        times, half = named + part.times.array, round(SECOND / part.rate / 2)
        precision = round(SECOND * recording.stamp.precision) if recording.stamp else SECOND
        first, stop = np.searchsorted(times, [self._span.start, self._span.stop]).tolist()
        if self._reach is not None and recording.image_stamps:  # the rest of an hour whose first images are gone
            first = int(np.searchsorted(times, self._reach).clip(first, stop))
        elif self._reach is not None and self._overlaps(entry, precision - half):
            kept = int(np.searchsorted(times, self._reach - half).clip(first, stop))
            self._tell(entry, kept - first)
            first = kept
        if first < stop:
            # Names drop the fraction of a second, so a file that seems to start just too early follows straight on.
            delay = (
                0
                if self._end is None or recording.image_stamps
                else min(max(self._end - int(times[first]), 0), precision)
            )
            self.stretches.append(Stretch(recording.key, part, range(first, stop), named + delay, named))
            self._last = entry
        self._reach = max(self._reach or named, named + part.duration)

    def _overlaps(self, entry: Entry, least: int) -> bool:
        assert entry.start is not None and self._reach is not None
        return self._reach - entry.start >= max(least, 1) or self._is_copy(entry)

    def _is_copy(self, entry: Entry) -> bool:
        return bool(
            self._last and (self._last.start, self._last.part.fingerprint) == (entry.start, entry.part.fingerprint)
        )

    def _tell(self, entry: Entry, dropped: int) -> None:
        name, other = (
            entry.recording.path.name,
            self.stretches[-1].part.path.name if self.stretches else "an earlier file",
        )
        if self._is_copy(entry):
            self.notes.append(f"{name} is a copy of {other}, and is left out")
            return
        cameras = {e.recording.stamp.camera for e in (entry, self._last) if e and e.recording.stamp}
        elsewhere = self._last and self._last.recording.path.parent != entry.recording.path.parent
        together = self._last and self._last.start == entry.start
        if (len(cameras) > 1 or elsewhere or together) and 2 * dropped > entry.part.count:
            self.rivals[f"{entry.recording.path} and {self.stretches[-1].part.path}"] = dropped
        if dropped:
            self.repeated += dropped
            self.notes.append(f"{name} overlaps {other}, so {dropped:,} of its frames are left out")
