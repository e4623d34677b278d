"""The numbers behind the charts, which the page's script draws. Lists of series follow the order of the findings."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tensorbg.keywords import DurationLike
from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.questions.activity import activity_table, extent_of
from tensorbg.queries.questions.events import Findings, observed_runs
from tensorbg.queries.results import Results
from tensorbg.queries.times import Calendar, clock_text, duration, length_text, offset_text
from tensorbg_storage.footage.timing import SECOND

MOST_BARS = 370  # a year by the day
MOST_COUNT_BARS = 48  # Counts are small numbers, which need wider bars to show a pattern.
MINUTE, HOUR, DAY = 60, 3600, 86_400
LENGTHS = (0.1, 0.5, 1, 2, 5, 10, 30, *(n * MINUTE for n in (1, 2, 5, 10, 30)), *(n * HOUR for n in (1, 3, 6, 12)))
LENGTHS_IN_DAYS = (1, 7, 28, 364)
MEASURES = {"observed": "seconds_observed", "active": "seconds_active", "events": "events"}


def timeline(results: Results, findings: list[tuple[StoredCamera, Findings]], extent: range) -> dict[str, Any] | None:
    """Return the bars of the activity chart, at the shortest round interval that gives few enough of them."""
    if not extent:
        return None
    length = _round_length(extent, MOST_BARS)
    tables = _by_series(activity_table(findings, results.span, length))
    series = [{key: _plain(table[name]) for key, name in MEASURES.items()} for table in tables]
    return _time_axis(pd.Index(tables[0].time), extent, length, results.calendar) | {"series": series}


def count_bars(
    results: Results, ask: Callable[..., pd.DataFrame], extent: range, interval: DurationLike | None = None
) -> dict[str, Any] | None:
    """Return the bars of a chart of counts. `ask` takes an `interval` and gives a table like `Results.counts`."""
    if not extent:
        return None
    length = _round_length(extent, MOST_COUNT_BARS) if interval is None else duration(interval, "interval") / SECOND
    table = ask(interval=length)
    if table.empty:
        return None
    keys = [name for name in table if name not in ("time", "count", "seconds_observed")]
    groups = dict(list(table.groupby(keys, sort=False)))
    axis = _time_axis(pd.Index(next(iter(groups.values())).time), extent, length, results.calendar)
    seconds, series = np.maximum(np.diff(axis["edges"]), 1) / 1000, []
    for (camera, first, second), rows in groups.items():
        title = f"{first} to {second}" if "origin" in keys else f"{first}, {second}"
        series.append(
            {
                "title": f"{camera}: {title}" if len(results.cameras) > 1 else title,
                "counts": _plain(rows["count"]),
                "shares": (np.ceil(100 * rows.seconds_observed / seconds) / 100).tolist(),  # of each bar, observed
            }
        )
    return axis | {"series": series}


def empty_axis(calendar: Calendar, extent: range, most: int) -> dict[str, Any]:
    """Return the time axis of a chart of at most about so many bars, for a script that fills them itself."""
    length = _round_length(extent, most)
    return _time_axis(
        calendar.shown(calendar.interval_edges(extent, round(length * SECOND))[:-1]), extent, length, calendar
    )


def observed_extent(results: Results) -> range:
    """Return the time range, with the start or end of the footage in place of an open end."""
    return extent_of([run for camera in results.cameras for run in observed_runs(camera, results.span)], results.span)


def _round_length(extent: range, most: int) -> float:
    """Return the shortest round number of seconds that divides `extent` into at most so many bars."""
    seconds = (extent.stop - extent.start) / SECOND
    lengths = (*LENGTHS, *(DAY * n for n in LENGTHS_IN_DAYS))
    return next((length for length in lengths if seconds / length <= most), lengths[-1])


def _time_axis(times: pd.Index, extent: range, length: float, calendar: Calendar) -> dict[str, Any]:
    edges = np.append(times.as_unit("ns").asi8, extent.stop).clip(extent.start, extent.stop)
    labels = [clock_text(time, int(length < 1)) for time in times]
    offsets = [f"UTC{offset_text(time)}" for time in calendar.shown(edges[:-1])] if calendar.zone else []
    if calendar.dated and length >= DAY:
        labels = [label[:10] for label in labels]
    elif len(set(offsets)) > 1:  # When the clocks go back, only the offset tells two bars apart.
        labels = [f"{label} {offset}" for label, offset in zip(labels, offsets, strict=True)]
    return {
        "clock": _clock_name(calendar, offsets),
        "interval": length_text(round(length * SECOND)),
        "edges": (edges // 10**6).tolist(),
        "labels": labels,
        "ticks": _ticks(times, (extent.stop - extent.start) / SECOND, calendar.dated),
    }


def _clock_name(calendar: Calendar, offsets: list[str]) -> str:
    if calendar.zone:
        return f"{calendar.zone}, {' and '.join(dict.fromkeys(offsets))}"
    return "the camera's clock" if calendar.dated else "from the start of the footage"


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
        step = next((n for n in steps if n >= 1 and seconds / n <= 12), steps[-1])
        units = clock.as_unit("ns").asi8 // round(step * SECOND)
        form = "%d %b" if step >= DAY else "%a %H:%M" if seconds > DAY else "%H:%M" if step >= MINUTE else "%H:%M:%S"
    bars = (np.flatnonzero(np.diff(units)) + 1).tolist()
    if len(bars) == len(units) - 1 or not bars:  # The first bar is as round as any.
        bars.insert(0, 0)
    return [(n, f"{clock[n]:{form}}" if dated else clock_text(clock[n])) for n in bars[:: -(-len(bars) // 12)]]
