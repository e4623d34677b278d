"""Laying recordings on one timeline: gaps stay gaps, and where they overlap the earlier one is used."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.errors import TensorbgError, TransientError
from tensorbg_storage.backends.paths import Location
from tensorbg_storage.footage.archive.archive import Archive, Selection
from tensorbg_storage.footage.archive.clock import Clock
from tensorbg_storage.footage.archive.index import Index, Unreadable
from tensorbg_storage.footage.frames import size_text
from tensorbg_storage.footage.source import Part, Source, Stretch
from tensorbg_storage.footage.timing import SECOND


def open_footage(inputs: Sequence[Location], source_fps: float | None = None, clock: Clock | None = None) -> Source:
    """Index video files, folders of them and folders of images as one timeline.

    `inputs` are paths or s3:// addresses. `source_fps` is the frames a second of whatever has no timestamps: images
    and raw streams. `clock` says how to read clock times. Footage that is left out is named in the result's `faults`.
    """
    return lay_out(Archive(inputs, clock, Index(source_fps)).select())


def lay_out(selection: Selection, fixed: Sequence[Stretch] = (), stored: Mapping[str, Stretch] | None = None) -> Source:
    """Build the timeline of the `fixed` stretches, followed by the selection's entries.

    `stored` maps the key of each recording that has results already to the stretch of it that has them. Those
    frames give way only to the very same packets. Any other recording that overlaps them is cut short or left out.
    """
    builder = _TimelineBuilder(selection, fixed, stored or {})
    for n in range(len(selection.entries)):
        builder.add(n)
    if not builder.stretches:
        reason, *_ = *selection.faults.values(), *builder.faults.values(), *selection.notes, "there is no footage"
        more = f" (and {len(selection.faults) - 1} more)" if len(selection.faults) > 1 else ""
        raise (TransientError if isinstance(reason, Unreadable) else TensorbgError)(reason + more)
    used = sum(len(stretch.frames) for stretch in builder.stretches)
    if sum(builder.rivals.values()) > used / 4:
        raise TensorbgError(
            f"{next(iter(builder.rivals))} cover the same time, as from two cameras; give each its own run"
        )
    if sum(builder.overlaps.values()) > used:
        raise TensorbgError(
            f"most frames overlap others ({next(iter(builder.overlaps))}); if the names are not start times, "
            "give --time-format or --start, and if the recordings are of several cameras, give each its own run"
        )
    shape, notes, faults = (
        builder.stretches[0].part.shape,
        [*selection.notes, *builder.notes],
        selection.faults | builder.faults,
    )
    for stretch in builder.stretches:
        part = stretch.part
        notes += [f"{part.path.name}: {note}" for note in part.notes]
        if part.shape != shape:
            notes.append(f"{part.path.name}: frames of {size_text(part.shape)} are scaled to {size_text(shape)}")
        losses = [f"{part.path}: {'; '.join(part.losses)}"] if part.losses else []
        if losses or stretch.left_out:
            faults[stretch.key] = "; ".join(filter(None, [*losses, stretch.left_out]))
    return Source(tuple(builder.stretches), notes, faults)


class _Cover(NamedTuple):
    """The time that a recording takes up, and that later ones must therefore leave to it."""

    end: int  # in nanoseconds, going by the start in its name
    key: str
    part: Part
    checksums: NDArray[np.uint32]  # of its frames until then


class _TimelineBuilder:
    """Adds recordings in order of time.

    Overlaps are judged by the times in the names alone, so that days agree on them whichever is laid out first.
    """

    def __init__(self, selection: Selection, fixed: Sequence[Stretch], stored: Mapping[str, Stretch]) -> None:
        self.stretches = list(fixed)
        self.notes: list[str] = []
        self.faults: dict[str, str] = {}
        self.overlaps: dict[str, int] = {}  # pairs of files that overlap, and the frames left out
        self.rivals: dict[str, int] = {}  # the same for those that may be of two cameras
        self._entries, self._span, self._stored = selection.entries, selection.span, stored
        self._fixed = {stretch.key for stretch in fixed}
        self._covers = [_cover(s.key, s.part, s.named, s.frames.stop) for s in fixed if s.named is not None]
        self._last: Stretch | None = None

    @property
    def _end(self) -> int | None:
        """The time at which the timeline so far ends."""
        if not self.stretches:
            return None
        last = self.stretches[-1]
        return _cover(last.key, last.part, last.start, last.frames.stop).end

    def add(self, n: int) -> None:
        """Add the frames of entry `n` that lie in the span and that no other recording has a better right to."""
        entry = self._entries[n]
        named, part = entry.named, entry.part
        if named is None:
            self.stretches.append(replace(entry, start=self._end or 0))
            return
        times = named + part.times.array
        first, stop = np.searchsorted(times, [self._span.start, self._span.stop]).tolist()
        self._covers = [cover for cover in self._covers if cover.end > named]
        first = self._skip_overlap(entry, range(first, stop))
        limit = self._limit(n, range(first, stop))
        if first < min(stop, limit):
            # Names drop the fraction of a second, so a file that seems to start just too early follows straight on.
            delay = 0
            if self._end is not None and not part.is_dated_images:
                delay = min(max(self._end - int(times[first]), 0), _precision(entry))
            used, left_out = range(first, min(stop, limit)), self.faults.get(entry.key, "")
            self.stretches.append(replace(entry, frames=used, start=named + delay, left_out=left_out))
            self._last = entry
        if first < limit or limit == part.count:
            self._covers.append(_cover(entry.key, part, named, limit))

    def _skip_overlap(self, entry: Stretch, frames: range) -> int:
        """Return the first of `frames` that is used, and report those that earlier recordings displace."""
        if not self._covers:
            return frames.start
        is_copy = self._is_copy(entry)
        covered = entry.part.count if is_copy else _covered(entry, self._covers)
        first = min(max(covered, frames.start), frames.stop)
        if entry.key in self._fixed:  # the rest of an hour whose first images are gone
            return first
        if self._displaces_results(entry, first, self._covers):
            first = max(self._stored[entry.key].frames.start, frames.start)
        if is_copy and first > frames.start:
            self.notes.append(
                f"{entry.part.path.name} is a copy of {self.stretches[-1].part.path.name}, and is left out"
            )
        elif first > frames.start:
            self._report_overlap(entry, range(frames.start, first))
        return first

    def _limit(self, n: int, frames: range) -> int:
        """Return the frame before which entry `n` must end, so as to displace no later frames that have results."""
        entry = self._entries[n]
        named, part = entry.named, entry.part
        assert named is not None
        cover = _cover(entry.key, part, named, part.count)
        for later in takewhile(lambda entry: (entry.named or 0) < cover.end, self._after(n)):
            if not self._displaces_results(later, _covered(later, [cover]), [cover]):
                continue
            moment = (later.named or 0) + later.part.times.array[self._stored[later.key].frames.start]
            limit = int(np.searchsorted(named + part.times.array, moment))
            limit = max(limit, self._stored_frames(entry).stop)
            if lost := range(max(limit, frames.start), frames.stop):
                self.faults[entry.key] = (
                    f"{entry.part.path} overlaps {later.part.path.name}, which has results already, "
                    f"so {len(lost):,} of its frames are left out; give it a run of its own"
                )
            return min(limit, part.count)
        return part.count

    def _stored_frames(self, entry: Stretch) -> range:
        return self._stored[entry.key].frames if entry.key in self._stored else range(0)

    def _after(self, n: int) -> Iterator[Stretch]:
        return (self._entries[later] for later in range(n + 1, len(self._entries)))

    def _displaces_results(self, entry: Stretch, first: int, covers: Sequence[_Cover]) -> bool:
        """Whether starting at frame `first` would drop frames that have results and that `covers` do not repeat."""
        stored = self._stored_frames(entry)
        dropped = slice(stored.start, min(first, stored.stop))
        return dropped.start < dropped.stop and not _repeated(entry.part, covers)[dropped].all()

    def _is_copy(self, entry: Stretch) -> bool:
        if not self.stretches:
            return False
        last = self.stretches[-1]
        same = (last.named, last.part.fingerprint) == (entry.named, entry.part.fingerprint)
        return same and last.key != entry.key

    def _report_overlap(self, entry: Stretch, dropped: range) -> None:
        """Frames that repeat earlier packets get a note. Frames that differ are lost footage, which is a fault."""
        other = max(self._covers, key=lambda cover: cover.end)
        pair = f"{entry.part.path.name} overlaps {other.part.path.name}"
        distinct = np.count_nonzero(~_repeated(entry.part, self._covers)[dropped.start : dropped.stop])
        # Once the earlier file is gone there is nothing to compare with, but the run that stored both has done so.
        judged_before = not len(other.checksums) and entry.key in self._stored
        if judged_before and self._stored[entry.key].left_out:
            self.faults[entry.key] = self._stored[entry.key].left_out
        elif distinct and not judged_before:
            self.faults[entry.key] = (
                f"{entry.part.path} overlaps {other.part.path.name}, so {distinct:,} frames that are not known to "
                "repeat it are left out; check the camera's clock and --timezone, or give the file a run of its own"
            )
        else:
            self.notes.append(f"{pair}, so {len(dropped):,} of its frames are left out")
        if other.key in self._stored:  # a late file must not stop a store that was sound without it
            return
        self.overlaps[pair] = self.overlaps.get(pair, 0) + len(dropped)
        if self._last and _may_be_two_cameras(entry, self._last) and 2 * len(dropped) > entry.part.count:
            self.rivals[f"{entry.part.path} and {self._last.part.path}"] = len(dropped)


def _cover(key: str, part: Part, start: int, stop: int) -> _Cover:
    """The cover of a part that begins at the time `start` and is used up to frame `stop`."""
    length = int(part.times.array[stop]) if stop < part.count else part.duration
    return _Cover(start + length, key, part, part.checksums[:stop])


def _precision(entry: Stretch) -> int:
    """The nanoseconds by which a recording may start later than its name says."""
    return round(SECOND * entry.stamp.precision) if entry.stamp else SECOND


def _repeated(part: Part, covers: Sequence[_Cover]) -> NDArray[np.bool_]:
    """For each frame of `part`, whether one of `covers` holds the very same packet or image."""
    return np.isin(part.checksums, np.concatenate([cover.checksums for cover in covers]))


def _covered(entry: Stretch, covers: Sequence[_Cover]) -> int:
    """Count the first frames of a recording that fall in the time of earlier ones."""
    times = entry.part.times.array
    overlap = max(cover.end for cover in covers) - (entry.named or 0)
    if entry.part.is_dated_images:
        return int(np.searchsorted(times, overlap))
    half_frame, precision = round(SECOND / entry.part.rate / 2), _precision(entry)
    if overlap < max(precision - half_frame, 1):
        return 0
    count = int(np.searchsorted(times, overlap - half_frame))
    # A pre-roll seems longer than it is, since the name drops the fraction of a second. Keep what follows the repeat.
    new = np.flatnonzero(~_repeated(entry.part, covers)[:count])
    if len(new) and new[0] > 0 and overlap - times[new[0]] <= precision:
        return int(new[0])
    return count


def _may_be_two_cameras(one: Stretch, other: Stretch) -> bool:
    cameras = {entry.stamp.camera for entry in (one, other) if entry.stamp}
    return len(cameras) > 1 or one.part.path.parent != other.part.path.parent or one.named == other.named
