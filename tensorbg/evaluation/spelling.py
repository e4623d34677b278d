"""Dates, clock times and seconds as people and spreadsheets spell them.

Each function raises ValueError with the remedy, to which the caller adds the line and the value.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date

import pandas as pd

from tensorbg.evaluation.rows import MONTH
from tensorbg.queries.times import Calendar, duration
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.footage.timing import SECOND

ISO = "write it like 2026-03-01 12:00:05"

_CLOCK = re.compile(
    r"(?i)(?:^|(?<=[\sT_,]))(?P<hour>\d\d?)(?::|(?<=\s\d\d)[.h]|(?<=\s\d)[.h])(?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?P<zone>z|utc|gmt|[+-]\d\d(?::?\d\d)?)?$"
)
_YEAR_LAST = re.compile(r"(?<![\d/.-])(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[,. ']\d{3})+")


class Spelling:
    """One list's way of writing. What one cell leaves open, another may settle."""

    def __init__(self, cells: Iterable[str], calendar: Calendar, seen: range) -> None:
        """`seen` are the times from the first frame to the last."""
        texts, self._calendar, self._seen = list(cells), calendar, seen
        pairs = [(int(found[1]), int(found[3])) for text in texts if (found := _YEAR_LAST.search(text))]
        self._day_first = {first > 12 for first, second in pairs if max(first, second) > 12}
        self._has_decimal_commas = any(re.search(r"(,(\d\d?|\d{4,})|(\b0|\d{4}|:\d\d),\d+)$", text) for text in texts)
        self.has_seconds = any(found["second"] for text in texts if (found := _CLOCK.search(_spread(text))))
        self._days = [time.date() for time in calendar.shown([seen[0], seen[-1]])] if calendar.dated and seen else []

    def length(self, text: str) -> int:
        """Nanoseconds from seconds, m:ss or h:mm:ss."""
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text) and not self._has_decimal_commas:
            if (whole := int(text.replace(",", ""))) * SECOND in self._seen:
                raise ValueError(f"it is ambiguous; write {text.replace(',', '.')} or {whole}")
        elif found := re.fullmatch(
            r"(\d{1,3}(?:,\d{3})+(?=\.)|\d{1,3}(?:\.\d{3})+(?=,)|\d{1,3}(?:[ ']\d{3})+)(.*)", text
        ):
            text = re.sub(r"\D", "", found[1]) + found[2]
        if not re.search(r":([6-9]\d|\d{3})", text) and re.fullmatch(r"\+?[.,]?\d([^+]|(?<=[eE])\+)*", text):
            with suppress(TensorbgError):
                return duration(text.replace(",", ".").replace("+", ""), "")
        clockless = "this footage has no clock times; " * (not self._calendar.dated)
        raise ValueError(f"{clockless}write seconds, m:ss or h:mm:ss")

    def clock(self, text: str, day: date | None = None) -> int:
        """A time without a date is on `day`, or else on the only day that there is footage of."""
        if not (found := _CLOCK.search(text := _spread(text))):
            raise ValueError(f"it is not a clock time; {ISO}")
        if written := text[: found.start()].strip(" T_,").removesuffix(" at"):
            day = self._date(written)
        elif not day and len(set(self._days)) != 1:
            raise ValueError(f"it has no date, and the footage is not of one day; {ISO}")
        hour, second = int(found["hour"]), (found["second"] or "00").replace(",", ".")
        if found["half"] and hour <= 12:
            hour = hour % 12 + 12 * (found["half"].lower() == "p")
        zone = re.sub("[a-zA-Z]+", "Z", found["zone"] or "")
        try:
            stamp = pd.Timestamp(f"{day or self._days[0]}T{hour:02}:{found['minute']}:{second}{zone}").as_unit("ns")
        except ValueError:
            raise ValueError(f"there is no such time; {ISO}") from None
        if zone and not self._calendar.zone:
            raise ValueError("it has a time zone and the store has none; leave it out")
        first, second_pass = (self._calendar.localised(stamp, first) for first in (True, False))
        if first != second_pass:
            raise ValueError(f"the clocks showed it twice; write {first.isoformat()} or {second_pass.isoformat()}")
        return int(first.value)

    def _date(self, text: str) -> date:
        text = re.sub(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]*\s*|\s0?0:00(:00)?$", "", text)
        if found := _YEAR_LAST.fullmatch(text):
            text = self._year_first(found)
        elif not re.fullmatch(rf"(?i)\d{{4}}([-/.]\d\d?){{2}}|\d{{8}}|(?=.*\d\D+\d\d).*{MONTH}.*", text):
            raise ValueError(f"its date cannot be read; {ISO}")
        try:
            return pd.Timestamp(text).date()
        except ValueError:
            raise ValueError(f"there is no such date; {ISO}") from None

    def _year_first(self, found: re.Match[str]) -> str:
        first, second, year = int(found[1]), int(found[3]), int(found[4]) + 2000 * (len(found[4]) == 2)
        if len(found[4]) == 2 and self._days and not self._days[0].year <= year <= self._days[-1].year:
            raise ValueError(f"its year is in doubt; {ISO}")
        spelled = {True: f"{year}-{second:02}-{first:02}", False: f"{year}-{first:02}-{second:02}"}
        orders = self._day_first or ({True} if found[2] == "." else {True, False})  # nobody puts dots after a month
        if max(first, second) > 12 or first == second:
            return spelled[first > 12]
        if len(orders) > 1:
            raise ValueError(f"its date is ambiguous; write {spelled[True]} or {spelled[False]}")
        return spelled[min(orders)]


def has_date(text: str) -> bool:
    return not _CLOCK.match(text)


def frame_number(text: str) -> int:
    if not re.fullmatch(r"\d{1,12}", plain := re.sub(r"\D" if _GROUPED.fullmatch(text) else r"[.,]0+$", "", text)):
        raise ValueError("write a whole number of frames, counted from 0")
    return int(plain)


def _spread(text: str) -> str:
    """20260301_120005, as in the names of files, with its punctuation."""
    return re.sub(r"^(\d{8})[T_ -]?(\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4", text)
