"""The events of a typed list, on the cameras' timeline."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tensorbg.evaluation.rows import Row, read_rows
from tensorbg.evaluation.spelling import Spelling, frame_number, has_date
from tensorbg.queries.cameras import Camera
from tensorbg.queries.reading import Reading
from tensorbg.queries.times import Calendar
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.store.store import Store

LONGEST_OVERNIGHT = 12 * 3600 * SECOND  # an end with no date that would make an event longer is a slip


class Listed(NamedTuple):
    line: int
    camera: str | None  # None is any
    region: str | None
    start: int
    end: int  # included


def read_listed(
    path: Path, cameras: Mapping[str, Camera], regions: list[str], calendar: Calendar, seen: range
) -> list[Listed]:
    """`seen` are the times from the first frame to the last."""
    names = {"camera": list(cameras), "region": regions}
    rows = read_rows(path, {role: {name.lower() for name in known} for role, known in names.items()})
    texts = (text for row in rows for role, text in row.cells.items() if role not in names)
    reader = _Reader(path, cameras, names, calendar, Spelling(texts, calendar, seen))
    return [reader.listed(row) for row in rows]


class _Reader:
    def __init__(
        self,
        path: Path,
        cameras: Mapping[str, Camera],
        names: dict[str, list[str]],
        calendar: Calendar,
        spelling: Spelling,
    ) -> None:
        self._path, self._cameras, self._names = path, cameras, names
        self._calendar, self._spelling = calendar, spelling
        self._reading = cache(self._only_store)

    def listed(self, row: Row) -> Listed:
        camera, region = (self._name(row, role) for role in ("camera", "region"))
        if "start_frame" in row.cells and "start" not in row.cells:
            texts = row.cells["start_frame"], row.cells.get("end_frame", row.cells["start_frame"])
            start, end = (self._read(row, text, lambda text: self._frame_time(camera, text)) for text in texts)
        else:
            start, end = self._times(row)
        if end < start:
            text = _joined(row, "end") or row.cells["end_frame"]
            raise self._fault(row, text, "it is before the start; correct it, and write decimals with a point")
        return Listed(row.line, camera, region, start, end)

    def _times(self, row: Row) -> tuple[int, int]:
        first, last, dated = _joined(row, "start"), _joined(row, "end"), self._calendar.dated
        if not first:
            raise TensorbgError(f"{self._path} line {row.line} has no start; give it one, or put '# ' before it")
        start = end = self._read(row, first, self._spelling.clock if dated else self._spelling.length)
        if last and not (dated and "end" not in row.cells and ":" not in last):
            end = self._read(row, last, (lambda text: self._end(text, start)) if dated else self._spelling.length)
        elif "duration" in row.cells:
            end += self._read(row, row.cells["duration"], self._spelling.length)
        # In a list that has no seconds, 12:05 is any time in that minute.
        return start, end + (60 * SECOND - 1) * (dated and not self._spelling.has_seconds and end >= start)

    def _end(self, text: str, start: int) -> int:
        day = self._calendar.shown([start])[0].date()
        if (end := self._spelling.clock(text, day)) >= start or has_date(text):
            return end
        overnight = self._spelling.clock(text, day + timedelta(days=1))
        return overnight if overnight - start < LONGEST_OVERNIGHT else end

    def _frame_time(self, camera: str | None, text: str) -> int:
        """Also of a frame that sampling left out, or that lies beyond the end."""
        number, reading = frame_number(text), self._reading(camera)
        place = max(0, int(np.searchsorted(reading.frames, number, "right")) - 1)
        beyond = (number - int(reading.frames[place])) * SECOND / reading.store.provenance.frame_rate
        return int(reading.times[place]) + round(min(beyond, 2**60))

    def _only_store(self, camera: str | None) -> Reading:
        stores = [path for name, each in self._cameras.items() if camera in (None, name) for _, path in each.stores]
        if len(stores) != 1 or not len((reading := Reading(Store.open(stores[0]))).times):
            raise ValueError("frames are numbered within one store; give a single store that has frames, or list times")
        return reading

    def _name(self, row: Row, role: str) -> str | None:
        """`events --format csv` puts an apostrophe before a name that looks like a formula."""
        if (text := row.cells.get(role)) is None:
            return None
        known, spellings = self._names[role], (text.lower(), text.lower().removeprefix("'"))
        close = [name for name in known if " ".join(name.lower().split()) in spellings]
        if text in known or len(close) == 1:
            return text if text in known else close[0]
        drawn = ", or draw it with --region" * (role == "region")
        raise self._fault(row, text, f"there is no such {role}; use one of {', '.join(known)}{drawn}")

    def _read(self, row: Row, text: str, reader: Callable[[str], int]) -> int:
        try:
            return reader(text)
        except ValueError as error:
            raise self._fault(row, text, str(error)) from None

    def _fault(self, row: Row, text: str, remedy: str) -> TensorbgError:
        return TensorbgError(f"{self._path} line {row.line}: {text!r:.60}: {remedy}")


def _joined(row: Row, side: str) -> str:
    """The date and the time, which may have a column each. A spreadsheet gives a date alone the time 00:00."""
    day, time = row.cells.get(f"{side}_date", ""), row.cells.get(side, "")
    return time if day and time and has_date(time) and ":" in time else f"{day} {time}".strip()
