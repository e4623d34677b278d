"""Events, activity and objects as tables."""

import re
import zlib
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from tensorbg.queries.areas import box_of, pixels_of, side_by_side
from tensorbg.queries.cameras import Camera
from tensorbg.queries.events import Event, Findings, Span
from tensorbg.queries.reading import Reading, chunks_of
from tensorbg.queries.times import Calendar
from tensorbg_core.image.components import Regions
from tensorbg_core.image.tiles import Box
from tensorbg_core.regions import Mask
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.regions import WHOLE

EDGES = ("left", "top", "right", "bottom")


def event_table(camera: Camera, found: Findings, pad: int, calendar: Calendar) -> pd.DataFrame:
    names = [name for name, events in found.events.items() for _ in events]
    events = [event for events in found.events.values() for event in events]
    peaks = [event.peak for event in events]
    starts = _frames_at(camera, [max(e.span.start - pad, e.recording.start) for e in events], after=True)
    ends = _frames_at(camera, [min(e.span.last + pad, e.recording.last) for e in events], after=False)
    bests = _frames_at(camera, [peak.time for peak in peaks], after=True)
    columns = {
        "id": _texts([_event_id(camera, name, event) for name, event in zip(names, events, strict=True)]),
        "camera": _texts([camera.name] * len(events)),
        "region": _texts(names),
        "start_time": calendar.shown(starts["time"]),
        "end_time": calendar.shown(ends["time"]),
        "duration": np.round((ends["stop"] - starts["time"]) / SECOND, 3),
        "start_frame": starts["frame"],
        "end_frame": ends["frame"],
        "peak_time": calendar.shown(bests["time"]),
        "peak_frame": bests["frame"],
        "peak_area": np.array([peak.area for peak in peaks], np.int64),
        **{edge: np.array([getattr(peak.box, edge) for peak in peaks], np.int64) for edge in EDGES},
        "source": _texts(starts["source"]),
        "source_frame": starts["source_frame"],
        "source_seconds": np.round(starts["offset"] / SECOND, 3),
        "store": _texts(starts["store"]),
        "end_store": _texts(ends["store"]),
    }
    return pd.DataFrame(columns)


def _texts(values: Any) -> Any:
    return pd.Series(values, dtype=object)  # file names need not be valid Unicode


def _frames_at(camera: Camera, times: list[int], after: bool) -> dict[str, np.ndarray]:
    """Facts of the first frame at or `after` each time, or else of the last at or before it."""
    wanted, open_ = np.array(times, np.int64), np.ones(len(times), np.bool_)
    facts = {name: np.zeros(len(times), np.int64) for name in ("time", "stop", "frame", "source_frame", "offset")}
    facts |= {name: np.empty(len(times), object) for name in ("source", "store")}
    slack = 3600 * SECOND
    for reading, _ in camera.readings(range(min(times) - slack, max(times) + slack)) if times else ():
        places = np.searchsorted(reading.times, wanted, "left" if after else "right") - (not after)
        here = open_ & (places >= 0) & (places < len(reading.times))
        if not here.any():
            continue
        places, open_ = places[here], open_ & ~(here & after)  # going back, a later store may hold a nearer frame
        files, numbers = reading.playback.trace(frames := reading.frames[places])
        records = [reading.playback.records[file] for file in files]
        offsets = reading.times[places] - [record.start for record in records]
        values: Any = (
            reading.times[places],
            reading.ends(places),
            frames,
            numbers,
            offsets,
            [r.path for r in records],
            reading.path,
        )
        for column, value in zip(facts.values(), values, strict=True):
            column[here] = value
    return facts


def _event_id(camera: Camera, region: str, event: Event) -> str:
    """From the time at which it starts, unpadded. It is safe as the name of a file."""
    start = event.span.start // 10**6
    if camera.calendar.dated:
        moment = re.sub("[-:]", "", str(np.datetime64(start, "ms"))) + "Z" * bool(camera.calendar.zone)
    else:
        minutes, milliseconds = divmod(start, timedelta(minutes=1) // timedelta(milliseconds=1))
        moment = f"{minutes // 60:02}{minutes % 60:02}{milliseconds / 1000:06.3f}"
    return "_".join([safe_name(camera.name), moment, *[safe_name(region)] * (region != WHOLE)])


def safe_name(name: str) -> str:
    """Letters, digits and hyphens. Names that differ stay different."""
    safe = re.sub(r"[^\w-]+", "-", name).strip("-")[:40]
    return safe if safe == name else f"{safe}-{zlib.crc32(ascii(name).encode()):08x}".lstrip("-")


def activity_table(
    camera: Camera, found: Findings, span: range, edges: np.ndarray, calendar: Calendar
) -> Iterator[pd.DataFrame]:
    clipped = edges.clip(span.start, span.stop)
    observed = _seconds_within(found.observed, clipped)
    for name, events in found.events.items():
        active = _seconds_within([burst.span for event in events for burst in event.bursts], clipped)
        begun = np.diff(np.searchsorted([event.span.start for event in events], clipped))
        yield pd.DataFrame(
            {
                "camera": _texts([camera.name] * len(observed)),
                "region": _texts([name] * len(observed)),
                "time": calendar.shown(edges[:-1]),
                "seconds_observed": observed,
                "seconds_active": np.where(observed > 0, active, np.nan),
                "events": np.where(observed > 0, begun, np.nan),
            }
        )


def _seconds_within(spans: list[Span], edges: np.ndarray) -> np.ndarray:
    """Of rising spans, between each edge and the next."""
    starts, stops = (
        np.array([(edges[0], edges[0]), *((s.start, s.stop) for s in spans)], np.int64).clip(edges[0], edges[-1]).T
    )
    stops = np.minimum(stops, np.append(starts[1:], edges[-1]))
    latest = np.searchsorted(starts, edges, "right") - 1
    until = np.cumsum(stops - starts)[latest] - (stops[latest] - edges).clip(0)
    return np.round(np.diff(until) / SECOND, 3)


def object_table(
    reading: Reading, places: range, region: Mask, heeded: Mask, least: float, most: float
) -> pd.DataFrame:
    """With times in nanoseconds. An object that touches `region` counts whole."""
    valid, whole = reading.valid(places), Box.whole(reading.shape)

    def objects(part: range) -> list[np.ndarray]:
        counts, rows = reading.counts(part), []
        for chunk in chunks_of(part):
            if not (cells := box_of(counts[chunk.start - part.start : chunk.stop - part.start].any(0))):
                continue
            box = pixels_of(cells, reading.cell, whole)
            if not (watched := region[box.slices]).any():
                continue
            for place, mask in zip(chunk, reading.masks(chunk, box) & heeded[box.slices], strict=True):
                found = Regions(mask)
                corner = np.array([box.left, box.top])
                table = np.column_stack(
                    [
                        np.full(found.count, place),
                        found.areas,
                        found.boxes() + np.tile(corner, 2),
                        found.centroids() + corner,
                    ]
                )
                fits = (found.areas >= least) & (found.areas <= most) & valid[place - places.start]
                rows.append(table[fits & (found.sums(watched.view(np.uint8)) > 0)])
        return rows

    rows = np.concatenate(
        [np.empty((0, 8)), *(rows for part in side_by_side(objects, reading.busy(places)) for rows in part)]
    )
    place, area, *edges = rows[:, :6].astype(np.int64).T
    columns = {
        "time": reading.times[place],
        "frame": reading.frames[place],
        "area": area,
        **dict(zip(EDGES, edges, strict=True)),
    }
    return pd.DataFrame(columns | {"x": rows[:, 6], "y": rows[:, 7]})
