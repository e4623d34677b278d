"""Sum the time observed, the time active and the events over regular intervals."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tensorbg.keywords import DurationLike
from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.questions.event_table import text_column
from tensorbg.queries.questions.events import Findings, FrameRun
from tensorbg.queries.times import Calendar, duration
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.footage.archive.archive import ALWAYS
from tensorbg_storage.footage.timing import SECOND

MOST_INTERVALS = 5_000_000  # for one camera and region: ten years by the minute
LONGEST_OUTAGE = 365 * 86_400 * SECOND  # that is listed interval by interval


class Intervals(NamedTuple):
    """Consecutive intervals of time, in nanoseconds."""

    starts: np.ndarray  # on the clock
    edges: np.ndarray  # the same with the end added, but within the times that were asked for

    @classmethod
    def of(
        cls, calendar: Calendar, observed: list[FrameRun], span: range, interval: DurationLike | None
    ) -> "Intervals":
        """Divide the `extent_of` the observed frames. With no `interval`, it is all one.

        A year or more without footage stays one interval, since a camera whose clock was reset leaves decades.
        """
        extent = extent_of(observed, span)
        if interval is None:
            return cls(np.array([extent.start]), np.array([extent.start, extent.stop]))
        length = duration(interval, "interval")
        periods = _periods(observed, extent) if span.start == ALWAYS.start or span.stop == ALWAYS.stop else [extent]
        if extent and (not length or sum(p.stop - p.start for p in periods) // length > MOST_INTERVALS):
            raise TensorbgError(f"interval={interval} makes more than {MOST_INTERVALS:,} rows; give a longer one")
        edges = np.zeros(1, np.int64)
        if extent:
            edges = np.unique(np.concatenate([calendar.interval_edges(period, length) for period in periods]))
        return cls(edges[:-1], edges.clip(extent.start, extent.stop))

    def count_in(self, times: ArrayLike) -> np.ndarray:
        """Return how many of `times` are in each interval."""
        return np.diff(np.searchsorted(np.sort(np.asarray(times, np.int64)), self.edges))

    def seconds_in(self, runs: list[FrameRun]) -> np.ndarray:
        """Return the seconds that `runs`, which are in order of time, cover of each interval."""
        edges = self.edges
        pairs = [(edges[0], edges[0]), *((run.start, run.stop) for run in runs)]
        starts, stops = np.array(pairs, np.int64).clip(edges[0], edges[-1]).T
        stops = np.minimum(stops, np.append(starts[1:], edges[-1]))
        latest = np.searchsorted(starts, edges, "right") - 1
        covered = np.cumsum(stops - starts)[latest] - (stops[latest] - edges).clip(0)  # up to each edge
        return np.round(np.diff(covered) / SECOND, 3)


def activity_table(findings: list[tuple[StoredCamera, Findings]], span: range, interval: DurationLike) -> pd.DataFrame:
    """Return a row for each camera, region and interval. All get the same intervals, so that outages show."""
    calendar, tables = findings[0][0].calendar, []
    intervals = Intervals.of(calendar, [run for _, found in findings for run in found.observed], span, interval)
    for camera, found in findings:
        observed = intervals.seconds_in(found.observed)
        for name, events in found.events.items():
            active = intervals.seconds_in([burst.run for event in events for burst in event.bursts])
            begun = intervals.count_in([event.run.start for event in events])
            columns = {
                "camera": text_column([camera.name] * len(observed)),
                "region": text_column([name] * len(observed)),
                "time": calendar.shown(intervals.starts),
                "seconds_observed": observed,
                "seconds_active": np.where(observed > 0, active, np.nan),
                "events": np.where(observed > 0, begun, np.nan),
            }
            tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def _periods(observed: list[FrameRun], extent: range) -> list[range]:
    """Cut the outages that are longer than `LONGEST_OUTAGE` out of an extent."""
    periods, start, latest = [], extent.start, None
    for run in sorted((r for r in observed if r.stop > extent.start and r.start < extent.stop), key=lambda r: r.start):
        if latest is not None and run.start - latest > LONGEST_OUTAGE:
            periods.append(range(start, latest))
            start = run.start
        latest = run.stop if latest is None else max(latest, run.stop)
    return [*periods, range(start, extent.stop)]


def extent_of(observed: list[FrameRun], asked: range) -> range:
    """Return the times that were asked for, with the start or end of the footage in place of an open end."""
    within = [run for run in observed if run.stop > asked.start and run.start < asked.stop]
    start = min((run.start for run in within), default=None) if asked.start == ALWAYS.start else asked.start
    stop = max((run.stop for run in within), default=None) if asked.stop == ALWAYS.stop else asked.stop
    return range(0) if start is None or stop is None else range(start, stop)
