"""Placing the events of a user's list on the cameras' timeline."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tensorbg.evaluation.csv_rows import Row, read_rows
from tensorbg.evaluation.time_parser import TimeParser, frame_number, has_date
from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.reader import StoreReader
from tensorbg.queries.times import Calendar
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.store.store import Store

LONGEST_OVERNIGHT = 12 * 3600 * SECOND  # An end with no date is taken for the next day only within this time.


class ListedEvent(NamedTuple):
    line: int
    camera: str | None  # None stands for any camera, or any region.
    region: str | None
    start: int  # nanoseconds
    end: int  # included


def read_listed(
    path: Path, cameras: Mapping[str, StoredCamera], regions: list[str], calendar: Calendar, observed: range
) -> list[ListedEvent]:
    """Read a CSV list of events, in any of the forms that docs/scoring.md describes.

    The list may name the given `cameras` and `regions`. `observed` runs from the time of the first frame to that of
    the last, in nanoseconds. A cell that is wrong or ambiguous raises a `TensorbgError` with its line and the remedy.
    """
    names = {"camera": list(cameras), "region": regions}
    rows = read_rows(path, names)
    texts = (text for row in rows for role, text in row.cells.items() if role not in names)
    reader = _RowReader(path, cameras, names, TimeParser(texts, calendar, observed))
    return [reader.listed(row) for row in rows]


@dataclass
class _RowReader:
    path: Path
    cameras: Mapping[str, StoredCamera]
    names: dict[str, list[str]]
    parser: TimeParser
    readers: dict[str | None, StoreReader] = field(default_factory=dict)  # by camera

    def listed(self, row: Row) -> ListedEvent:
        camera, region = (self._name(row, role) for role in ("camera", "region"))
        if "start_frame" in row.cells and "start" not in row.cells:
            texts = row.cells["start_frame"], row.cells.get("end_frame", row.cells["start_frame"])
            start, end = (self._read(row, text, lambda text: self._frame_time(camera, text)) for text in texts)
        else:
            start, end = self._times(row)
        if end < start:
            text = _joined(row, "end") or row.cells["end_frame"]
            raise self._error(row, text, "it is before the start; correct it, and write decimals with a point")
        return ListedEvent(row.line, camera, region, start, end)

    def _times(self, row: Row) -> tuple[int, int]:
        first, last, dated = _joined(row, "start"), _joined(row, "end"), self.parser.calendar.dated
        if not first:
            raise TensorbgError(f"{self.path} line {row.line} has no start; give it one, or put '# ' before it")
        start = end = self._read(row, first, self.parser.clock if dated else self.parser.length)
        if last and not (dated and "end" not in row.cells and ":" not in last):
            end = self._read(row, last, (lambda text: self._end(text, start)) if dated else self.parser.length)
        elif "duration" in row.cells:
            end += self._read(row, row.cells["duration"], self.parser.length)
        if dated and not self.parser.has_seconds and end >= start:  # Then 12:05 is any time in that minute.
            end += 60 * SECOND - 1
        return start, end

    def _end(self, text: str, start: int) -> int:
        day = self.parser.calendar.shown([start])[0].date()
        if (end := self.parser.clock(text, day)) >= start or has_date(text):
            return end
        overnight = self.parser.clock(text, day + timedelta(days=1))
        return overnight if overnight - start < LONGEST_OVERNIGHT else end

    def _frame_time(self, camera: str | None, text: str) -> int:
        """Return the time of a frame, even if sampling left it out or it lies beyond the end."""
        if camera not in self.readers:
            self.readers[camera] = self._only_store(camera)
        number, reader = frame_number(text), self.readers[camera]
        place = max(0, int(np.searchsorted(reader.frames, number, "right")) - 1)
        beyond = (number - int(reader.frames[place])) * SECOND / reader.store.provenance.frame_rate
        return int(reader.times[place]) + round(min(beyond, 2**60))

    def _only_store(self, camera: str | None) -> StoreReader:
        stores = [path for name, each in self.cameras.items() if camera in (None, name) for _, path in each.stores]
        if len(stores) != 1 or not len((reader := StoreReader(Store.open(stores[0]))).times):
            raise ValueError("frames are numbered within one store; give a single store that has frames, or list times")
        return reader

    def _name(self, row: Row, role: str) -> str | None:
        """Match a name in any case, and without the apostrophe that `events --format csv` puts before a formula."""
        if (text := row.cells.get(role)) is None:
            return None
        known, spellings = self.names[role], (text.lower(), text.lower().removeprefix("'"))
        close = [name for name in known if " ".join(name.lower().split()) in spellings]
        if text in known or len(close) == 1:
            return text if text in known else close[0]
        drawn = ", or draw it with --region" if role == "region" else ""
        raise self._error(row, text, f"there is no such {role}; use one of {', '.join(known)}{drawn}")

    def _read(self, row: Row, text: str, reader: Callable[[str], int]) -> int:
        try:
            return reader(text)
        except ValueError as error:
            raise self._error(row, text, str(error)) from None

    def _error(self, row: Row, text: str, remedy: str) -> TensorbgError:
        return TensorbgError(f"{self.path} line {row.line}: {text!r:.60}: {remedy}")


def _joined(row: Row, side: str) -> str:
    """Join the date and the time of the start or end, which may have a column each."""
    day, time = row.cells.get(f"{side}_date", ""), row.cells.get(side, "")
    if time:
        day = re.sub(r"[ T]0?0:00(:00)?$", "", day)  # Spreadsheets add midnight to a date.
    return time if day and time and has_date(time) and ":" in time else f"{day} {time}".strip()
