"""What else than its name tells when a file was recorded: its metadata, and its modification time."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from itertools import pairwise
from statistics import median
from typing import Literal

from tensorbg_core.errors import TransientError
from tensorbg_storage.backends.paths import AnyPath
from tensorbg_storage.footage.archive.clock import Clock
from tensorbg_storage.footage.archive.listing import is_image
from tensorbg_storage.footage.archive.metadata import Metadata
from tensorbg_storage.footage.archive.stamps import Stamp
from tensorbg_storage.footage.timing import SECOND

SAMPLE = 6  # files whose headers are read to judge all that are named like them
EARLY_SECONDS = 3  # A witness may be this much before a start, since cards round times to two seconds.
LATE_SECONDS = 20  # A witness may be this much after an end, for the time that saving a file takes.
MOST = 0.75  # the share of files that must agree

Witness = Literal["metadata", "modified"]
WITNESSES: tuple[Witness, ...] = ("metadata", "modified")
DESCRIPTIONS = {"metadata": "the times in their metadata", "modified": "their modification times"}


class Witnesses:
    """Looks up the times of files, each at most once, and compares them with stamps.

    `read` returns a file's metadata, and `measure` the seconds of a video whose header does not give them.
    """

    def __init__(self, clock: Clock, read: Callable[[AnyPath], Metadata], measure: Callable[[AnyPath], float]) -> None:
        self.clock, self._read, self._measure = clock, read, measure
        self.metadata, self.modified = cache(self._metadata), cache(self._modified)
        self.unreadable: dict[AnyPath, str] = {}  # why the header of a file could not be read

    def length(self, path: AnyPath) -> float:
        """The seconds that a file lasts."""
        return 0 if is_image(path) else self.metadata(path).seconds or self._measure(path)

    def time(self, witness: Witness, path: AnyPath) -> datetime | None:
        """What a witness says of a file, if anything."""
        return self.modified(path) if witness == "modified" else self.metadata(path).created

    def seconds(self, moment: datetime) -> float:
        """Convert a time to seconds since 1970."""
        return self.clock.nanoseconds(self.clock.in_name_zone(moment)) / SECOND

    def lags(self, witness: Witness, stamps: Mapping[AnyPath, Stamp]) -> dict[AnyPath, float]:
        """The seconds by which a witness is later than the stamp, for those files of a sample that it knows."""
        times = {path: self.time(witness, path) for path in sample_of(list(stamps))}
        return {path: self.seconds(time) - self.seconds(stamps[path].time) for path, time in times.items() if time}

    def agrees(self, witness: Witness, stamps: Mapping[AnyPath, Stamp], in_any_zone: bool = False) -> bool:
        """Whether a witness gives a time within the recording, for most files, if they start at their `stamps`."""
        if not (lags := self.lags(witness, stamps)):
            return False
        shifts = {0.0}
        if in_any_zone:
            first = stamps[next(iter(lags))].time
            shifts.add(self.seconds(first.replace(tzinfo=UTC)) - self.seconds(first))
            if len(lags) > 1 or not self.clock.timezone:  # One file alone would too often agree by chance.
                shifts |= {round(lag / 1800) * 1800 for lag in lags.values() if abs(lag) <= 14.25 * 3600}

        def is_within(path: AnyPath, lag: float) -> bool:
            return -EARLY_SECONDS <= lag <= self.metadata(path).seconds + stamps[path].precision + LATE_SECONDS

        return any(sum(is_within(p, lag - shift) for p, lag in lags.items()) >= MOST * len(lags) for shift in shifts)

    def is_credible(self, witness: Witness, paths: Sequence[AnyPath]) -> bool:
        """Whether a witness spaces the files as a camera would. Copying or converting them gives nearly one time."""
        times = sorted(self.seconds(time) for path in paths if (time := self.time(witness, path)))
        if len(times) < MOST * len(paths):
            return False
        if not (steps := [after - before for before, after in pairwise(times)]):
            return True
        if is_image(paths[0]):  # Photographs come in bursts.
            if witness == "metadata":
                return len(set(times)) > len(times) / 30
            return sum(step >= 10 for step in steps) >= len(steps) / 12 and times[-1] - times[0] >= 60
        shortest = min(self.metadata(path).seconds for path in sample_of(paths))
        fitting = sum(step >= max(0.9 * shortest - 1, 1) for step in steps)
        return fitting >= MOST * len(steps) and (witness == "metadata" or times[-1] - times[0] >= 60)

    def usual_length(self, paths: Sequence[AnyPath]) -> float:
        """The seconds that most of some files last."""
        return median(self.length(path) for path in sample_of(paths))

    def _metadata(self, path: AnyPath) -> Metadata:
        try:
            return self._read(path)
        except TransientError as error:
            if isinstance(error.__cause__, ConnectionError):  # The whole server is down.
                raise
            self.unreadable[path] = str(error)
            return Metadata()

    def _modified(self, path: AnyPath) -> datetime | None:
        """Without a zone, or with one for the camera's clock, this is the time that this machine shows for the file."""
        with suppress(OSError, OverflowError, ValueError):
            is_instant = self.clock.timezone and not self.clock.name_timezone
            return datetime.fromtimestamp(path.stat().st_mtime, UTC if is_instant else None)
        return None


def sample_of(paths: Sequence[AnyPath]) -> list[AnyPath]:
    """A few files from the first to the last."""
    count = min(SAMPLE, len(paths))
    return [paths[n * (len(paths) - 1) // max(count - 1, 1)] for n in range(count)]
