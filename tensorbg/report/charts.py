"""The numbers behind the charts, which the page's script draws. Lists of series follow the order of the findings."""

from typing import Any

import numpy as np
import pandas as pd

from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.questions.activity import activity_table
from tensorbg.queries.questions.events import Findings
from tensorbg.queries.results import Results
from tensorbg.queries.times import clock_text, length_text
from tensorbg_storage.footage.timing import SECOND

MOST_BARS = 370  # a year by the day
MINUTE, HOUR, DAY = 60, 3600, 86_400
LENGTHS = (0.1, 0.5, 1, 2, 5, 10, 30, *(n * MINUTE for n in (1, 2, 5, 10, 30)), *(n * HOUR for n in (1, 3, 6, 12)))
LENGTHS_IN_DAYS = (1, 7, 28, 364)
MEASURES = {"observed": "seconds_observed", "active": "seconds_active", "events": "events"}


def timeline(results: Results, findings: list[tuple[StoredCamera, Findings]], extent: range) -> dict[str, Any] | None:
    """Return the bars of the activity chart, at the shortest round interval that gives few enough of them."""
    if not extent:
        return None
    seconds = (extent.stop - extent.start) / SECOND
    length = next(n for n in (*LENGTHS, *(DAY * n for n in LENGTHS_IN_DAYS)) if seconds / n <= MOST_BARS)
    tables = _by_series(activity_table(findings, results.span, length))
    times = pd.Index(tables[0].time)
    edges = np.append(times.as_unit("ns").asi8, extent.stop).clip(extent.start, extent.stop)
    labels = [clock_text(time, int(length < 1)) for time in times]
    return {
        "interval": length_text(round(length * SECOND)),
        "edges": (edges // 10**6).tolist(),
        "labels": [label[:10] for label in labels] if results.calendar.dated and length >= DAY else labels,
        "ticks": _ticks(times, seconds, results.calendar.dated),
        "series": [{key: _plain(table[name]) for key, name in MEASURES.items()} for table in tables],
    }


def hours(results: Results, findings: list[tuple[StoredCamera, Findings]], extent: range) -> dict[str, Any] | None:
    """Return 24 cells for each day. When the clocks go back, one cell holds two hours."""
    if not extent or not results.calendar.dated:
        return None
    tables = _by_series(activity_table(findings, results.span, HOUR))
    clock = pd.DatetimeIndex(tables[0].time).tz_localize(None)
    seen = clock[np.any([table.seconds_observed > 0 for table in tables], axis=0)]
    if seen.empty:
        return None
    days = pd.date_range(seen.min().normalize(), seen.max().normalize())
    cells = pd.date_range(days[0], periods=24 * len(days), freq="h")
    sums = [table[list(MEASURES.values())].groupby(clock.floor("h")).sum().reindex(cells) for table in tables]
    return {
        "days": [f"{day:%Y-%m-%d}" for day in days],
        "weekdays": [f"{day:%a}" for day in days],
        "series": [{key: _plain(table[name]) for key, name in MEASURES.items()} for table in sums],
    }


def _by_series(activity: pd.DataFrame) -> list[pd.DataFrame]:
    return [table for _, table in activity.groupby(["camera", "region"], sort=False)]


def _plain(column: pd.Series) -> list[float]:
    """Convert a column for JSON. NaN becomes 0, since the seconds observed already show where nothing was seen."""
    return [int(value) if value.is_integer() else value for value in column.fillna(0).astype(float).tolist()]


def _ticks(times: pd.Index, seconds: float, dated: bool) -> list[tuple[int, str]]:
    """Choose up to twelve bars that begin at round times, and return their numbers with their labels."""
    clock = times.tz_localize(None) if dated else times
    if dated and seconds > 90 * DAY:
        units, form = (clock.year * 12 + clock.month - 1).to_numpy(), "%b %Y"
    else:
        steps = (*LENGTHS, *(DAY * n for n in (1, 2, 7, 14, 28, 364)))
        step = next(n for n in steps if n >= 1 and seconds / n <= 12)
        units = clock.as_unit("ns").asi8 // round(step * SECOND)
        form = "%d %b" if step >= DAY else "%a %H:%M" if seconds > DAY else "%H:%M" if step >= MINUTE else "%H:%M:%S"
    bars = (np.flatnonzero(np.diff(units)) + 1).tolist() or [0]
    return [(n, f"{clock[n]:{form}}" if dated else clock_text(clock[n])) for n in bars[:: -(-len(bars) // 12)]]
