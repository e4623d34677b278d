"""Clock times, lengths of time and frame numbers as people and spreadsheets write them.

Each function raises a ValueError that gives the remedy. The caller adds the line and the value.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone

import pandas as pd
from dateutil.parser import parse

from tensorbg.queries.times import Calendar, duration
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.footage.timing import SECOND

USE_ISO = "write it like 2026-03-01 12:00:05"
HAS_TIME = re.compile(r"\d:\d\d|\d{8}[T_ ]?\d{6}")
YEAR_LAST = re.compile(r"(?<![\d/.:-])(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?)(?P=mark) ?\d{2,4}\b")
THOUSANDS = re.compile(r"^\d{1,3}(?:(?:,\d{3})+(?=\.)|(?:\.\d{3})+(?=,)|(?:[ ']\d{3})+)")


class TimeParser:
    """Reads the times of one list. Where a cell is ambiguous, the list's other cells may settle it."""

    def __init__(self, cells: Iterable[str], calendar: Calendar, observed: range) -> None:
        """`observed` runs from the time of the footage's first frame to that of its last, in nanoseconds."""
        texts, self.calendar, self._observed = list(cells), calendar, observed
        dates = [(int(found["first"]), int(found["second"])) for text in texts if (found := YEAR_LAST.search(text))]
        self._day_first = {first > 12 for first, second in dates if max(first, second) > 12}
        self._has_decimal_commas = any(re.search(r"(,(\d\d?|\d{4,})|(\b0|\d{4}|:\d\d),\d+)$", text) for text in texts)
        self.has_seconds = any(re.search(r":\d\d:\d\d|\d{8}[T_ ]?\d{6}", text) for text in texts)
        ends = calendar.shown([observed[0], observed[-1]]) if calendar.dated and observed else []
        self._days = sorted({end.date() for end in ends})

    def length(self, text: str) -> int:
        """Return the nanoseconds in a number of seconds, m:ss or h:mm:ss."""
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text) and not self._has_decimal_commas:
            whole = int(text.replace(",", ""))
            if whole * SECOND in self._observed:
                raise ValueError(f"it is ambiguous; write {text.replace(',', '.')} or {whole}")
        text = THOUSANDS.sub(lambda found: re.sub(r"\D", "", found[0]), text).replace(",", ".")
        # `duration` is more lenient: it would take 1:75, a word or a sum.
        if re.fullmatch(r"\+?\.?\d[\d.]*(:[0-5]?\d(\.\d+)?){0,2}([eE][-+]?\d+)?( ?[a-z][a-z\d. ]*)?", text):
            with suppress(TensorbgError):
                return duration(text.replace("+", ""), "")
        reason = "" if self.calendar.dated else "this footage has no clock times; "
        raise ValueError(f"{reason}write seconds, m:ss or h:mm:ss")

    def clock(self, text: str, day: date | None = None) -> int:
        """Return a clock time in nanoseconds. One without a date is on `day`, or else on the footage's only day."""
        if not HAS_TIME.search(text):
            raise ValueError(f"it is not a clock time; {USE_ISO}")
        if not has_date(text) and not day and len(self._days) != 1:
            raise ValueError(f"it has no date, and the footage is not of one day; {USE_ISO}")
        moment = self._with_date(text) if has_date(text) else _parsed(text, day or self._days[0])
        if moment.tzinfo and not self.calendar.zone:
            raise ValueError("it has a time zone and the store has none; leave it out")
        first, second = (self.calendar.localised(pd.Timestamp(moment).as_unit("ns"), first) for first in (True, False))
        if first != second:
            raise ValueError(f"the clocks showed it twice; write {first.isoformat()} or {second.isoformat()}")
        return int(first.value)

    def _with_date(self, text: str) -> datetime:
        orders = {False}
        if found := YEAR_LAST.search(text):
            orders = self._day_first or ({True} if found["mark"] == "." else {True, False})
        moment, *others = sorted({_parsed(text, day_first=day_first) for day_first in orders})
        if others:
            raise ValueError(f"its date is ambiguous; write {others[0].date()} or {moment.date()}")
        is_near_footage = not self._days or self._days[0].year <= moment.year <= self._days[-1].year
        if not (is_near_footage or str(moment.year) in text):
            raise ValueError(f"its year is in doubt; {USE_ISO}")
        return moment


def has_date(text: str) -> bool:
    """Whether a clock time has anything before its hour."""
    return not re.match(r"\d\d?:", text)


def frame_number(text: str) -> int:
    """Read a whole number, which may have marks between its thousands or zeros after its point."""
    is_grouped = re.fullmatch(r"[1-9]\d{0,2}(?:[,. ']\d{3})+", text)
    if not re.fullmatch(r"\d{1,12}", digits := re.sub(r"\D" if is_grouped else r"[.,]0+$", "", text)):
        raise ValueError("write a whole number of frames, counted from 0")
    return int(digits)


def _parsed(text: str, day: date | None = None, day_first: bool = False) -> datetime:
    """Parse a time on `day`, or one with a whole date of its own."""
    # dateutil would read UTC+1 as an hour behind, and fills in any part of the date that is missing from its default.
    text = re.sub(r"(?i)(UTC|GMT)(?=[-+])", "", text).replace("_", " ")
    defaults = [day] if day else [date(2000, 1, 1), date(2004, 3, 3)]
    try:
        moment, *others = {
            parse(text, default=datetime.combine(each, time()), dayfirst=day_first, tzinfos=_zone) for each in defaults
        }
    except (ValueError, OverflowError):
        raise ValueError(f"there is no such date or time; {USE_ISO}") from None
    if others:
        raise ValueError(f"its date is incomplete; {USE_ISO}")
    return moment


def _zone(name: str | None, offset: int | None) -> timezone | None:
    """Refuse abbreviations such as IST, which stand for several zones."""
    if name and offset is None:
        raise ValueError(name)
    return None if offset is None else timezone(timedelta(seconds=offset))
