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


class Intervals(NamedTuple):
    """Consecutive intervals of time, in nanoseconds."""

    starts: np.ndarray  # on the clock
    edges: np.ndarray  # the same with the end added, but within the times that were asked for

    @classmethod
    def of(
        cls, calendar: Calendar, observed: list[FrameRun], span: range, interval: DurationLike | None
    ) -> "Intervals":
        """Divide the `extent_of` the observed frames. With no `interval`, it is all one."""
        extent = extent_of(observed, span)
        if interval is None:
            return cls(np.array([extent.start]), np.array([extent.start, extent.stop]))
        length = duration(interval, "interval")
        if extent and (not length or (extent.stop - extent.start) // length > MOST_INTERVALS):
            raise TensorbgError(f"interval={interval} makes more than {MOST_INTERVALS:,} rows; give a longer one")
        edges = calendar.interval_edges(extent, length) if extent else np.zeros(1, np.int64)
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


def extent_of(observed: list[FrameRun], asked: range) -> range:
    """Return the times that were asked for, with the start or end of the footage in place of an open end."""
    within = [run for run in observed if run.stop > asked.start and run.start < asked.stop]
    start = min((run.start for run in within), default=None) if asked.start == ALWAYS.start else asked.start
    stop = max((run.stop for run in within), default=None) if asked.stop == ALWAYS.stop else asked.stop
    return range(0) if start is None or stop is None else range(start, stop)
