"""Recordings with the times at which they start, to be taken all together or a day at a time."""

import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import groupby
from typing import NamedTuple

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.paths import Location, Place
from tensorbg_storage.footage.archive.clock import Clock
from tensorbg_storage.footage.archive.index import Index
from tensorbg_storage.footage.archive.recordings import NOT_FOOTAGE, VIDEO, Recording, list_recordings
from tensorbg_storage.footage.source import Part
from tensorbg_storage.footage.timing import SECOND

LOOK_BACK = 3  # recordings before a day that may reach into it; more than one, since some are broken
OPEN_SECONDS = 300  # since it was last written, within which the newest file may still be open
ALWAYS = range(-(2**62), 2**62)


class Entry(NamedTuple):
    recording: Recording
    start: int | None  # by the clock
    part: Part


@dataclass
class Selection:
    """The recordings for one store, indexed."""

    inputs: list[Place]
    clock: Clock
    span: range  # the times that belong to it
    entries: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)  # why each recording that was passed over is, by its key


class Archive:
    def __init__(self, inputs: Sequence[Location], clock: Clock | None = None, index: Index | None = None) -> None:
        self.clock, self.index = clock or Clock(), index or Index()
        listing = list_recordings(inputs, self.clock.time_format)
        self.inputs, self.notes, found = listing.inputs, listing.notes, listing.recordings
        self.faults: dict[str, str] = {}  # of recordings that belong to no day
        self._extensions = VIDEO | {r.path.suffix.lower() for r in found if r.asked_for}
        stamped = [recording for recording in found if recording.stamp]
        videos = [recording for recording in found if recording.stamp or self._is_video(recording)]
        self.dated = bool(self.clock.start) or bool(stamped and 2 * len(stamped) >= len(videos))
        self.starts: list[tuple[int | None, Recording]] = [(None, recording) for recording in found]
        if self.clock.start:
            self.starts = list(self._in_a_row(found, self.clock.nanoseconds(self.clock.start)))
        elif self.dated:
            self.starts = list(self._by_names(stamped))
            for stray in (recording for recording in found if not recording.stamp):
                self._pass_over(stray, f"{stray.path} has no time in its name, as the other files have", self)
        elif self.clock.timezone:
            raise self.undated("--timezone")

    def undated(self, asker: str) -> TensorbgError:
        example = self.starts[0][1].path
        return TensorbgError(
            f"{asker} needs clock times, and none was found in names such as {example}; give --time-format or --start"
        )

    def days(self, first: date | None = None, last: date | None = None) -> Iterator[date]:
        """The days from `first` to `last` in which a recording starts, and those into which one may reach."""
        begun = sorted({self.clock.local(start or 0).date() for start, _ in self.starts})
        for day, following in zip(begun, [*begun[1:], date.max], strict=True):
            while (last is None or day <= last) and (first is None or following > first):
                if first is None or day >= first:
                    yield day
                day += timedelta(days=1)
                if day == following or not self._reaches(self.clock.midnight(day)):
                    break

    def within(self, day: date | None) -> list[tuple[int | None, Recording]]:
        """The recordings that start in a day, or all."""
        span = self._span(day)
        return self.starts[self._place(span.start) : self._place(span.stop)]

    def select(self, day: date | None = None) -> Selection:
        span = self._span(day)
        chosen = Selection(self.inputs, self.clock, span)
        if day is None:
            chosen.notes, chosen.faults = list(self.notes), dict(self.faults)
        chosen.entries = list(self._before(span.start))
        self.index.prepare(recording for _, recording in self.within(day))
        parts = [(start, recording, self.index.part(recording)) for start, recording in self.within(day)]
        self._extensions |= {recording.path.suffix.lower() for _, recording, part in parts if isinstance(part, Part)}
        for start, recording, part in parts:
            if isinstance(part, Part):
                chosen.entries.append(Entry(recording, start, part))
            elif self._is_open(start, recording):
                chosen.notes.append(f"{recording.path.name} is still being written, and is left for the next run")
            else:
                self._pass_over(recording, part, chosen)
        return chosen

    def idle_seconds(self) -> float:
        """Since any of the last recordings was written."""
        return time.time() - max(_modified(recording) for _, recording in self.starts[-LOOK_BACK:])

    def _span(self, day: date | None) -> range:
        return range(self.clock.midnight(day), self.clock.midnight(day + timedelta(days=1))) if day else ALWAYS

    def _place(self, moment: int) -> int:
        return bisect_left(self.starts, moment, key=lambda pair: pair[0] or 0)

    def _before(self, moment: int) -> Iterator[Entry]:
        """The recordings that start before a moment and last beyond it."""
        for start, recording in self.starts[max(0, self._place(moment) - LOOK_BACK) : self._place(moment)]:
            part = self.index.part(recording)
            if start is not None and isinstance(part, Part) and start + part.times.array[-1] >= moment:
                yield Entry(recording, start, part)

    def _reaches(self, moment: int) -> bool:
        return any(self._before(moment))

    def _is_video(self, recording: Recording) -> bool:
        return bool(recording.images) or recording.path.suffix.lower() in self._extensions

    def _pass_over(self, recording: Recording, reason: str, told: "Selection | Archive") -> None:
        if self._is_video(recording) and not reason.endswith(NOT_FOOTAGE):
            told.faults[recording.key] = reason
        else:
            told.notes.append(f"skipped: {reason}")

    def _is_open(self, start: int | None, recording: Recording) -> bool:
        recent = start is not None and time.time() - start / SECOND < 26 * 3600  # whatever the zone of its name
        return recent and recording is self.starts[-1][1] and time.time() - _modified(recording) < OPEN_SECONDS

    def _duration(self, recording: Recording) -> int:
        part = self.index.part(recording)
        return part.duration if isinstance(part, Part) else 0

    def _in_a_row(self, recordings: Sequence[Recording], start: int) -> Iterator[tuple[int, Recording]]:
        for recording in recordings:
            yield start, recording
            start += self._duration(recording) if len(recordings) > 1 else 0

    def _by_names(self, stamped: list[Recording]) -> list[tuple[int, Recording]]:
        def moment(recording: Recording, fold: int = 0) -> int:
            assert recording.stamp
            return self.clock.nanoseconds(recording.stamp.time, fold)

        starts: list[tuple[int, Recording]] = []
        previous = None  # the last of the first pass through an hour that repeats
        for start, group in groupby(sorted(stamped, key=moment), moment):
            together = list(group)
            if all(r.stamp and r.stamp.of_folder and r.path.parent == together[0].path.parent for r in together):
                starts += self._in_a_row(together, start)
                continue
            for recording in together:
                later = moment(recording, fold=1)
                if later > start and self._is_second_pass(recording, start, later, previous):
                    starts.append((later, recording))
                else:
                    starts.append(previous := (start, recording))
        return sorted(starts, key=lambda pair: pair[0])

    def _is_second_pass(
        self, recording: Recording, start: int, later: int, previous: tuple[int, Recording] | None
    ) -> bool:
        """By when the file was written; or, if it is a copy, by whether the first pass has this time already."""
        begun = _modified(recording) * SECOND - self._duration(recording)
        if min(abs(begun - start), abs(begun - later)) < (later - start) / 4:
            return abs(begun - later) < abs(begun - start)
        guess = "files from the hour that repeats have lost their modification times, so the two passes may be mixed up"
        self.notes += [guess] * (guess not in self.notes)
        if not previous:
            return False
        length = self._duration(previous[1])
        return previous[0] + length - start > min(2 * SECOND, length / 2)


def _modified(recording: Recording) -> float:
    try:
        return (recording.images[-1] if recording.images else recording.path).stat().st_mtime
    except OSError:
        return 0
