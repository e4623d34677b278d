"""Convert times and durations between what people type, nanoseconds, and what people read."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.daily import day_called
from tensorbg_storage.footage.archive.archive import ALWAYS
from tensorbg_storage.footage.timing import SECOND

# The spellings of a month alone and a day alone, with their lengths.
_PERIODS = {r"\d{4}[-/.]\d\d?": {"months": 1}, r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{8}": {"days": 1}}


def duration(given: Any, name: str) -> int:
    """Convert seconds, "90s", "1.5h", "2:30" or a timedelta to nanoseconds. Errors call the option `name`."""
    with suppress(ValueError, TypeError, OverflowError):
        # pandas would misread "1,5s", and take the months of "1M" for minutes.
        if isinstance(given, str) and re.search(r",|(?<![A-Za-z])M[SE]?\b", given):
            raise ValueError
        if isinstance(given, timedelta | np.timedelta64):
            found = pd.Timedelta(given)
        elif re.fullmatch(r"[\d.]+(e-?\d+)?(:[\d.]+){0,2}", text := str(given).strip().lower()):
            found = pd.Timedelta(seconds=sum(float(part) * 60**n for n, part in enumerate(text.split(":")[::-1])))
        else:
            counted = re.sub(r"^(?=[a-z])", "1", text)
            found = pd.Timedelta(re.sub(r"(?<=[\d\s])w(eeks?)?\b", "W", re.sub(r"(?<=[\d\s])d\b", "D", counted)))
        if found >= pd.Timedelta(0):
            return int(found.as_unit("ns").value)
    raise TensorbgError(f"{name}={given}: give seconds, or a length such as 0.5s, 90s, 15min, 1h or 1d")


@dataclass(frozen=True)
class Calendar:
    """How a camera's times are read and shown: clock times, in its zone if it has one, or times from the start."""

    dated: bool
    zone: str | None

    def span(self, since: Any, until: Any) -> range:
        """Return a time range in nanoseconds. `until` is excluded, but a day or a month alone counts as all of it."""
        stop = ALWAYS.stop if until is None else self.moment(until, "until", to_the_end=True)
        if self.dated and isinstance(since, str) and until is not None:  # From Monday to Friday is within one week.
            since = self._with_date(since, latest=self.shown([stop - 1])[0].date())
        start = ALWAYS.start if since is None else self.moment(since, "from")
        if stop <= start:
            raise TensorbgError(f"until {until} is not after from {since}")
        return range(start, stop)

    def moment(self, given: Any, name: str = "time", to_the_end: bool = False) -> int:
        """Convert a time to nanoseconds. With `to_the_end`, a day or a month alone stands for its end."""
        given = getattr(given, "values", given)
        given = given[()] if isinstance(given, np.ndarray) else given
        if not self.dated:
            try:
                return duration(given, name)
            except TensorbgError:
                raise TensorbgError(
                    f"{name}={given}: this footage has no clock times; give seconds, or 1:30:00"
                ) from None
        text = "" if isinstance(given, datetime | np.datetime64) else self._with_date(str(given).strip())
        with suppress(ValueError, OverflowError):
            # The year must come first, because 01/02/2026 means different days in different countries.
            if not text or re.match(r"\d{4}([-/.]\d|\d{4}($|\D))", text):
                stamp = pd.Timestamp(_respelled(text) or given)
                if isinstance(given, np.datetime64):  # xarray gives times as they are stored.
                    return int(stamp.as_unit("ns").value)
                for pattern, length in _PERIODS.items():
                    stamp += pd.DateOffset(**length) if to_the_end and re.fullmatch(pattern, text) else timedelta()
                if stamp.tz is not None and not self.zone:
                    raise TensorbgError(f"{name}={given} has a time zone and the store has none; leave it out")
                return int(self.localised(stamp, first=not to_the_end).as_unit("ns").value)
        raise TensorbgError(f"{name}={given}: write it like 2026-03-01, '2026-03-01 12:00', yesterday or monday")

    def _with_date(self, text: str, latest: date | None = None) -> str:
        """Put the date in place of a first word such as "yesterday". `latest` is as for `day_called`."""
        word, _, rest = text.strip().partition(" ")
        day = day_called(word, self.zone, latest)
        if day and not re.fullmatch(r"(\d\d?(:\d\d.*| ?[ap]m))?", rest.strip(), re.IGNORECASE):
            return text
        return f"{day} {rest}".strip() if day else text

    def localised(self, clock: Any, first: bool = True) -> Any:
        """Attach the zone to a timestamp or an index that has none.

        Of a time that occurs twice when the clocks go back, `first` chooses the earlier. A skipped time moves forward.
        """
        if clock.tz is not None or not self.zone:
            return clock
        passes = np.full(len(clock), first) if isinstance(clock, pd.Index) else first
        return clock.tz_localize(self.zone, ambiguous=passes, nonexistent="shift_forward")

    def shown(self, nanoseconds: Any) -> Any:
        """Convert times to a pandas index, in the camera's zone."""
        values = np.asarray(nanoseconds, np.int64)
        if not self.dated:
            return pd.TimedeltaIndex(values.view("m8[ns]"))
        index = pd.DatetimeIndex(values.view("M8[ns]"))
        return index.tz_localize("UTC").tz_convert(self.zone) if self.zone else index

    def stored(self, nanoseconds: Any) -> np.ndarray:
        """Convert times to the type that xarray gives those of a store, which has no zone."""
        return np.asarray(nanoseconds, np.int64).view("M8[ns]" if self.dated else "m8[ns]")

    def interval_edges(self, span: range, length: int) -> np.ndarray:
        """Return the edges of the intervals that cover `span`. They follow the clock, so a day may have 23 hours."""
        if self.zone and length > 3600 * SECOND:
            first, last = (int(clock.value) for clock in self.shown([span.start, span.stop]).tz_localize(None))
            clocks = pd.DatetimeIndex(_multiples(first - length, last + length, length, self.dated).view("M8[ns]"))
            edges = np.unique(self.localised(clocks).as_unit("ns").asi8)
        else:
            offset = int(self.shown([span.start])[0].utcoffset().total_seconds()) * SECOND if self.zone else 0
            edges = _multiples(span.start + offset, span.stop + offset, length, self.dated) - offset
        return edges[np.searchsorted(edges, span.start, "right") - 1 : np.searchsorted(edges, span.stop) + 1]


def clock_text(time: pd.Timestamp | pd.Timedelta, decimals: int = 0) -> str:
    """Format a time as a clock in its zone shows it, or as hours, minutes and seconds from the start."""
    if isinstance(time, pd.Timedelta):
        minutes, seconds = divmod(time.value // SECOND, 60)
        text = f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    else:
        text = datetime.isoformat(time, " ", "seconds")[:19]
    fraction = f"{time.value % SECOND:09}"[:decimals]
    return f"{text}.{fraction}" if fraction else text


def length_text(nanoseconds: int) -> str:
    """Format a duration in its two largest units, such as "2 h 5 min"."""
    if (seconds := round(nanoseconds / SECOND, 1)) < 60:
        return f"{seconds:g} s"
    whole = round(seconds)
    parts = [(whole // 86_400, "d"), (whole // 3600 % 24, "h"), (whole // 60 % 60, "min"), (whole % 60, "s")]
    first = next(n for n, (number, _) in enumerate(parts) if number)
    return " ".join(f"{number} {unit}" for number, unit in parts[first : first + 2] if number)


def _respelled(text: str) -> str:
    """Respell what pandas would misread: UTC+1, which it takes for an hour behind, and months such as 2026/03."""
    text = re.sub(
        r"\s*(?:UTC|GMT)([-+])(\d\d?):?(\d\d)?$", lambda m: f"{m[1]}{m[2]:0>2}:{m[3] or '00'}", text, flags=re.I
    )
    return re.sub(r"^(\d{4})[/.](\d\d?)$", r"\1-\2", text)


def _multiples(first: int, last: int, length: int, dated: bool) -> np.ndarray:
    """Return the multiples of `length` that enclose `first` and `last`. Whole weeks start on Mondays."""
    monday = 4 * 86_400 * SECOND if dated and length % (7 * 86_400 * SECOND) == 0 else 0  # 1970 began on a Thursday
    return np.arange((first - monday) // length, (last - monday) // length + 2) * length + monday


def offset_text(time: pd.Timestamp | pd.Timedelta) -> str:
    """Format what follows a clock time to give its zone, such as "+01:00". It is empty for a time with no zone."""
    offset = f"{time:%z}" if isinstance(time, pd.Timestamp) else ""
    return offset and f"{offset[:3]}:{offset[3:5]}"
