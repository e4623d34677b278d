"""The answers about a day: its events, and what crossed a line. They are those of `events` and `count`."""

from collections import Counter
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from tensorbg.queries.drawings import QueryLines
from tensorbg.queries.questions.event_rules import EventRules
from tensorbg.queries.questions.event_table import event_table
from tensorbg.queries.questions.events import Findings, find_events
from tensorbg.queries.regions import QueryRegions
from tensorbg.queries.times import clock_text
from tensorbg.queries.tracks.counts import line_passages
from tensorbg.queries.tracks.labels import stored_label_names
from tensorbg.queries.tracks.selection import TrackFilter
from tensorbg.report.charts import empty_axis
from tensorbg.viewer.camera import ViewedCamera, labels_by_id
from tensorbg.viewer.requests import MILLISECOND, AxisRequest, DayRequest, ExportRequest
from tensorbg_core.errors import TensorbgError
from tensorbg_core.plurals import counted
from tensorbg_storage.daily import split_date
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.regions import WHOLE
from tensorbg_storage.store.labels import LABELS

MOST_DAYS = 400  # at once. The page holds all their events.


def time_axis(camera: ViewedCamera, asked: AxisRequest) -> dict[str, Any]:
    """Return the bars of the timeline, the `days` to ask about, their `times`, and `windows` of the chosen hours."""
    extent, days = _extent(camera, camera.span(asked.first, asked.last)), [None]
    if camera.calendar.dated and asked.first and asked.last:
        if (count := (asked.last - asked.first).days + 1) > MOST_DAYS:
            raise TensorbgError(f"the page shows at most {MOST_DAYS} days at once, not {count:,}; choose fewer")
        days = pd.date_range(asked.first, asked.last).date.tolist()
    times = np.clip([(span.start, span.stop) for span in map(camera.span, days)], extent.start, extent.stop)
    has_hours = camera.calendar.dated and (asked.from_hour or asked.until_hour)
    return empty_axis(camera.calendar, extent, asked.bars) | {
        "days": [day and str(day) for day in days],
        "times": (times // MILLISECOND).tolist(),
        "windows": [edge // MILLISECOND for day in days for edge in _hours(camera, day, asked)] if has_hours else None,
    }


def _extent(camera: ViewedCamera, span: range) -> range:
    """Narrow some days to the footage if that is a single store, since it may be a clip of a few seconds."""
    if len(camera.stored.stores) > 1 or (camera.calendar.dated and camera.stored.stores[0].day):
        return span
    reader = camera.stored.latest()
    if not len(reader.times):
        return (
            span
            if camera.calendar.dated
            else range(reader.layout.count * round(SECOND / reader.store.provenance.frame_rate))
        )
    [end] = reader.ends(np.array([len(reader.times) - 1])).tolist()
    return range(max(span.start, int(reader.times[0])), min(span.stop, end)) or span


def _hours(camera: ViewedCamera, day: date | None, asked: AxisRequest) -> list[int]:
    """Return the start and the stop of the chosen hours of a day or, if they span the night, of both their parts."""
    span = camera.span(day)
    start = camera.calendar.moment(f"{day} {asked.from_hour}") if asked.from_hour else span.start
    stop = camera.calendar.moment(f"{day} {asked.until_hour}", to_the_end=True) if asked.until_hour else span.stop
    return [start, stop] if start < stop else [span.start, stop, start, span.stop]


def found_events(
    camera: ViewedCamera, day: date | None, asked: DayRequest | ExportRequest
) -> tuple[Findings, pd.DataFrame]:
    """Find the events of a day in the region that is asked for, or else in the whole frame."""
    regions = QueryRegions.of([camera.stored], asked.drawn or WHOLE, asked.ignore)
    found = find_events(camera.stored, regions, EventRules.of(label=asked.label), camera.span(day), peaks=True)
    return found, event_table(camera.stored, found, pad=0)


def day_events(camera: ViewedCamera, asked: DayRequest) -> dict[str, Any]:
    """Return the `events` of a day, the times that were `observed`, the `labels` that occur, and any `notices`."""
    found, events = found_events(camera, asked.day, asked)
    labels = stored_label_names(reader.store for reader in camera.readers(asked.day) if reader.store.folder.has(LABELS))
    by_id = {}
    if labels and len(events):
        tracks = camera.tracks(asked.day)
        by_id = labels_by_id(tracks, np.flatnonzero(tracks.is_object))
    span = camera.span(asked.day)
    observed = [(max(run.start, span.start), min(run.stop, span.stop)) for run in found.observed]
    return {
        "events": [_described(event, by_id) for event in events.itertuples()],
        "observed": [(start // MILLISECOND, stop // MILLISECOND) for start, stop in observed if start < stop],
        "labels": labels,
        "notices": _notices(camera, asked.day) + (_unlabelled(camera, asked.day) if asked.label else []),
        "setAside": found.set_aside,
    }


def day_crossings(camera: ViewedCamera, asked: DayRequest) -> dict[str, Any]:
    """Return the times at which objects crossed a line on a day, for each of its two directions."""
    cameras, span = [camera.stored], camera.span(asked.day)
    chosen = TrackFilter.of(cameras, None, asked.ignore, {"label": asked.label})
    passages = line_passages(chosen.select(camera.stored, span), chosen, QueryLines.of(cameras, asked.drawn))
    return {
        "crossings": {
            direction: (np.sort(times[(times >= span.start) & (times < span.stop)]) // MILLISECOND).tolist()
            for (_, direction), times in passages.items()
        }
    }


def _described(event: Any, labels: dict[int | str, str]) -> dict[str, Any]:
    counts = Counter(filter(None, map(labels.get, event.tracks)))
    return {
        "id": event.id,
        "time": event.start_time.value // MILLISECOND,
        "last": event.end_time.value // MILLISECOND,
        "peak": event.peak_time.value // MILLISECOND,
        "when": clock_text(event.start_time),
        "seconds": event.duration,
        "area": event.peak_area,
        "box": (event.left, event.top, event.right, event.bottom),
        "objects": len(event.tracks),
        "labels": ", ".join(name if count == 1 else f"{name} ×{count}" for name, count in counts.most_common()),
    }


def _notices(camera: ViewedCamera, day: date | None) -> list[str]:
    """Say which parts of a day are missing because of its run, and not because the camera was down."""
    notices, name = [], str(day or "This store")
    for reader in camera.readers(day):
        if day and split_date(reader.store.folder.path)[0] not in (day, None) and len(camera.stored.stores) > 1:
            continue  # It belongs to the day before or after, and shares a recording that crosses midnight.
        if (done := reader.store.published()) < reader.layout.count:
            notices.append(
                f"{name} is unfinished: its run has done {done:,} of {reader.layout.count:,} frames. The rest shows as "
                "not observed. Reload this page once the run has gone on."
            )
        if reader.damage.shards:
            notices.append(f"{name} has damaged results, which show as not observed until the next run mends them.")
    return notices


def _unlabelled(camera: ViewedCamera, day: date | None) -> list[str]:
    """Say how many objects a filter by label cannot judge, so that they do not pass for an empty scene."""
    tracks = camera.tracks(day)
    count = int((tracks.touching(camera.span(day)) & tracks.is_object & (tracks.labels.label == "").to_numpy()).sum())
    text = f"The filter leaves out {counted(count, 'object')} of {day or 'this store'} without a label."
    return [f"{text} Run `tensorbg label`, and reload this page."] if count else []
