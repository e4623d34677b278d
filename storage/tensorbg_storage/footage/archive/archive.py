"""Recordings with the times at which they start, to be taken all together or a day at a time."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from itertools import groupby

from tensorbg_core.errors import TensorbgError, TransientError
from tensorbg_storage.backends.paths import AnyPath, Location
from tensorbg_storage.footage.archive.cards import is_on_card, is_time_lapse
from tensorbg_storage.footage.archive.clock import Clock
from tensorbg_storage.footage.archive.dating import Dating
from tensorbg_storage.footage.archive.index import Index, Unreadable
from tensorbg_storage.footage.archive.leaps import Neighbours, without_leaps
from tensorbg_storage.footage.archive.listing import names_text
from tensorbg_storage.footage.archive.recordings import NOT_FOOTAGE, VIDEO, Recording, list_recordings
from tensorbg_storage.footage.archive.witnesses import Witnesses
from tensorbg_storage.footage.source import Part, Stretch
from tensorbg_storage.footage.thinning import DAY
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.footage.video.file import may_be_footage

LOOK_BACK = 3  # recordings before a day that may reach into it; more than one, since some are broken
OPEN_SECONDS = 300  # the newest file may still be open if it was written to within this time
RESET_DAYS = 5 * 365
ALWAYS = range(-(2**62), 2**62)


@dataclass
class Selection:
    """The recordings for one store, indexed."""

    inputs: list[AnyPath]
    clock: Clock
    span: range  # the times that belong to it
    entries: list[Stretch] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)  # the reason for each recording left out, by its key
    # Finds the videos of any day that have a size in bytes.
    of_size: Callable[[int], Iterable[Stretch]] = field(default=lambda size: (), repr=False, compare=False)


class Archive:
    """The recordings at some files and folders, in order of time. A file is indexed only once it is needed.

    With `needs_times`, files are dated by their metadata even where times from the start would otherwise do.
    """

    def __init__(
        self,
        inputs: Sequence[Location],
        clock: Clock | None = None,
        index: Index | None = None,
        needs_times: bool = False,
    ) -> None:
        self.clock, self.index = clock or Clock(), index or Index()
        witnesses = Witnesses(self.clock, self.index.metadata, self.index.seconds)
        dating = Dating(witnesses, needs_times, has_rate=self.index.source_fps is not None)
        listing = list_recordings(inputs, dating)
        self.explanations = listing.explanations  # where the times come from
        self.inputs, self.notes, found = listing.inputs, listing.notes, listing.recordings
        self.faults = listing.faults  # of footage that belongs to no day
        self._extensions = VIDEO | {r.path.suffix.lower() for r in found if r.asked_for}
        stamped = [recording for recording in found if recording.stamp]
        self._dated_extensions = {recording.path.suffix.lower() for recording in stamped if not recording.images}
        videos = [recording for recording in found if recording.stamp or self._is_video(recording)]
        self.dated = bool(self.clock.start) or bool(stamped and 2 * len(stamped) >= len(videos))
        self.starts: list[tuple[int | None, Recording]] = [(None, recording) for recording in found]
        if self.clock.start:
            self.starts = list(self._in_a_row(found, self.clock.nanoseconds(self.clock.start)))
        elif self.dated:
            self.starts = list(self._by_names(stamped))
            for stray in (recording for recording in found if not recording.stamp):
                reason = f"{stray.path} has no time in its name, as the other files have"
                self._leave_out(stray, dating.why_undated(stray.path) or reason)
            self.notes += self._reset_notes()
        elif self.clock.time_format:
            raise TensorbgError(f"--time-format {self.clock.time_format} fits no name, such as {found[-1].path}")
        elif unreadable := [reason for path, reason in witnesses.unreadable.items() if is_on_card(path)]:
            raise TransientError(unreadable[0])
        elif asked := [name for name, value in self.clock.record().items() if value not in (None, "none")]:
            raise self.undated(f"--{asked[-1].replace('_', '-')}")
        used = {recording.path for recording in found}  # a subfolder may be an input too
        for path, reason in listing.unused.items():
            if path not in used:
                self._leave_out(Recording(path), reason)

    def undated(self, asker: str) -> TensorbgError:
        """The error to raise when the option `asker` needs clock times and the footage has none."""
        example = self.starts[0][1].path
        if is_time_lapse(example) and not self.index.source_fps:
            return TensorbgError(
                f"{asker} needs clock times, and {example} is a time-lapse; give --source-fps, such as 0.1 for a "
                "picture every 10 s"
            )
        return TensorbgError(
            f"{asker} needs clock times, and none was found in names such as {example} or in their metadata; give "
            "--time-format or --start, or --time-from modified if the files have kept their modification times"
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
        """The start and recording of those that start on `day`, or of all if it is None."""
        span = self._span(day)
        return self.starts[self._place(span.start) : self._place(span.stop)]

    def select(self, day: date | None = None) -> Selection:
        """Index the recordings that have frames on `day`, or all if it is None."""
        span = self._span(day)
        chosen = Selection(self.inputs, self.clock, span, of_size=self._of_size)
        if day is None:
            chosen.notes, chosen.faults = list(self.notes), dict(self.faults)
        chosen.entries = list(self._before(span.start))
        for start, recording in self.starts[: self._place(span.start)][-1:]:
            # The last recording of the day before may reach into this one.
            if span.start - (start or 0) < DAY and isinstance(reason := self.index.part(recording), Unreadable):
                chosen.faults[recording.key] = reason
        self.index.prepare(recording for _, recording in self.within(day))
        places = range(self._place(span.start), self._place(span.stop))
        parts = [(*self.starts[place], self._part(place)) for place in places]
        self._extensions |= {recording.path.suffix.lower() for _, recording, part in parts if isinstance(part, Part)}
        for start, recording, part in parts:
            if isinstance(part, Part):
                chosen.entries.append(Stretch.whole(recording.key, part, start, recording.stamp))
            elif isinstance(part, Unreadable):
                chosen.faults[recording.key] = part
            elif self._is_open(start, recording):
                chosen.notes.append(f"{recording.path.name} is still being written, and is left for the next run")
            elif self._is_video(recording) and not part.endswith(NOT_FOOTAGE):
                chosen.faults[recording.key] = part
            else:
                chosen.notes.append(f"skipped: {part}")
        return chosen

    def idle_seconds(self) -> float:
        """Seconds since any of the newest recordings was last written to."""
        return time.time() - max(_modified(recording) for _, recording in self.starts[-LOOK_BACK:])

    def _of_size(self, size: int) -> Iterator[Stretch]:
        for start, recording in self._by_size.get(size, ()):
            if isinstance(part := self.index.part(recording), Part):
                yield Stretch.whole(recording.key, part, start, recording.stamp)

    @cached_property
    def _by_size(self) -> dict[int, list[tuple[int | None, Recording]]]:
        found: dict[int, list[tuple[int | None, Recording]]] = {}
        for start, recording in self.starts:
            with suppress(OSError):
                found.setdefault(recording.path.stat().st_size, []).append((start, recording))
        return found

    def _span(self, day: date | None) -> range:
        return range(self.clock.midnight(day), self.clock.midnight(day + timedelta(days=1))) if day else ALWAYS

    def _place(self, moment: int) -> int:
        return bisect_left(self.starts, moment, key=lambda pair: pair[0] or 0)

    def _before(self, moment: int) -> Iterator[Stretch]:
        """The recordings that start before a moment and last beyond it."""
        for place in range(max(0, self._place(moment) - LOOK_BACK), self._place(moment)):
            (start, recording), part = self.starts[place], self._part(place)
            if start is not None and isinstance(part, Part) and start + part.times.array[-1] >= moment:
                yield Stretch.whole(recording.key, part, start, recording.stamp)

    def _part(self, place: int) -> Part | str:
        """Index the recording at a place in `starts`, and close the leaps in its times that its neighbours refute."""
        start, recording = self.starts[place]
        part = self.index.part(recording)
        if start is None or not isinstance(part, Part) or recording.images or self.clock.start:
            return part
        before = start - (self.starts[place - 1][0] or 0) if place else None
        after = (self.starts[place + 1][0] or 0) - start if place + 1 < len(self.starts) else None
        return without_leaps(part, Neighbours(before, after, lambda: round(_modified(recording) * SECOND) - start))

    def _reset_notes(self) -> list[str]:
        """Mention the files that are years older than most, as after a power cut that reset the camera's clock."""
        middle = self.starts[len(self.starts) // 2][0] or 0
        early = [recording.path.name for start, recording in self.starts if middle - (start or 0) > RESET_DAYS * DAY]
        return [f"years earlier than the rest, as if the clock was reset: {names_text(early)}"] if early else []

    def _reaches(self, moment: int) -> bool:
        return any(self._before(moment))

    def _is_video(self, recording: Recording) -> bool:
        return bool(recording.images) or recording.path.suffix.lower() in self._extensions

    def _leave_out(self, recording: Recording, reason: str) -> None:
        """Report a file that has no place in the timeline, and so is never indexed."""
        is_like_the_rest = self._is_video(recording) or recording.path.suffix.lower() in self._dated_extensions
        if recording.images or (is_like_the_rest and may_be_footage(recording.path)):
            self.faults[recording.key] = reason
        else:
            self.notes.append(f"skipped: {reason}")

    def _is_open(self, start: int | None, recording: Recording) -> bool:
        recent = start is not None and time.time() - start / SECOND < 26 * 3600  # whatever the zone of its name
        return recent and recording is self.starts[-1][1] and time.time() - _modified(recording) < OPEN_SECONDS

    def _duration(self, recording: Recording) -> int:
        part = self.index.part(recording)
        return part.duration if isinstance(part, Part) else 0

    def _in_a_row(self, recordings: Sequence[Recording], start: int) -> Iterator[tuple[int, Recording]]:
        """Place recordings back to back from `start`. Those after one that cannot be read now have no known time."""
        for n, recording in enumerate(recordings, 1):
            yield start, recording
            if n == len(recordings):
                return
            if isinstance(self.index.part(recording), Unreadable):
                for later in recordings[n:]:
                    reason = f"{later.path} is timed from the end of {recording.path.name}, which cannot be read"
                    self._leave_out(later, reason)
                return
            start += self._duration(recording)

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
        """Whether a file from the hour that repeats, when the clocks go back, belongs to the second pass.

        Its modification time decides. A copy has lost that, and goes second if the first pass has its time already.
        """
        begun = _modified(recording) * SECOND - self._duration(recording)
        if min(abs(begun - start), abs(begun - later)) < (later - start) / 4:
            return abs(begun - later) < abs(begun - start)
        guess = "files from the hour that repeats have lost their modification times, so the two passes may be mixed up"
        if guess not in self.notes:
            self.notes.append(guess)
        if not previous:
            return False
        length = self._duration(previous[1])
        return previous[0] + length - start > min(2 * SECOND, length / 2)


def _modified(recording: Recording) -> float:
    try:
        return (recording.images[-1] if recording.images else recording.path).stat().st_mtime
    except OSError:
        return 0
