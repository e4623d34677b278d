"""List events as a table, with their ids and their places in the footage."""

import re
import zlib
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.questions.events import Event, Findings
from tensorbg.queries.reader import StoreReader
from tensorbg.queries.times import Calendar
from tensorbg_storage.footage.packed import Integers
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.regions import WHOLE

BOX_COLUMNS = ("left", "top", "right", "bottom")
SLOWEST_VIDEO = 1  # frames a second. Images that are no faster are photographs.
SEARCHED = 3600 * SECOND  # A frame is looked for in the stores that come within this time of it.


def event_table(camera: StoredCamera, found: Findings, pad: int) -> pd.DataFrame:
    """Return a row for each event of a camera, lengthened by `pad` nanoseconds at both ends within its recording."""
    names = [name for name, events in found.events.items() for _ in events]
    events = [event for events in found.events.values() for event in events]
    peaks = [event.peak for event in events]
    starts = [max(event.run.start - pad, event.recording.start) for event in events]
    first, peak_frames = locate_frames(camera, [starts, [peak.time for peak in peaks]], after=True)
    [last] = locate_frames(camera, [[min(event.run.last + pad, event.recording.last) for event in events]], after=False)
    columns = {
        "id": text_column([_event_id(camera, name, event) for name, event in zip(names, events, strict=True)]),
        "camera": text_column([camera.name] * len(events)),
        "region": text_column(names),
        "start_time": camera.calendar.shown(first["time"]),
        "end_time": camera.calendar.shown(last["time"]),
        "duration": np.round((last["stop"] - first["time"]) / SECOND, 3),
        "start_frame": first["frame"],
        "end_frame": last["frame"],
        "peak_time": camera.calendar.shown(peak_frames["time"]),
        "peak_frame": peak_frames["frame"],
        "peak_area": np.array([peak.area for peak in peaks], np.int64),
        **{edge: np.array([getattr(peak.box, edge) for peak in peaks], np.int64) for edge in BOX_COLUMNS},
        "source": text_column(first["source"]),
        "source_frame": first["source_frame"],
        "source_seconds": np.round(first["offset"] / SECOND, 3),
        "store": text_column(first["store"]),
        "end_store": text_column(last["store"]),
        "tracks": text_column([event.tracks for event in events]),
    }
    return pd.DataFrame(columns)


def text_column(values: Any) -> pd.Series:
    """Keep names as Python objects, because the name of a file need not be valid Unicode."""
    return pd.Series(values, dtype=object)


def locate_frames(camera: StoredCamera, times: ArrayLike, after: bool) -> list[dict[str, np.ndarray]]:
    """Describe the first frame at or `after` each time, or else the last frame at or before it.

    `times` has several rows, so that the stores are read once for all. The result has some columns for each row.
    """
    wanted = np.array(times, np.int64)
    pending = np.ones(wanted.shape, np.bool_)
    columns = {name: np.zeros(wanted.shape, np.int64) for name in ("time", "stop", "frame", "source_frame", "offset")}
    columns |= {name: np.empty(wanted.shape, object) for name in ("source", "store")}
    span = range(wanted.min() - SEARCHED, wanted.max() + SEARCHED) if wanted.size else None
    for reader, _ in camera.readers(span, backwards=not after) if span else ():
        indices = np.searchsorted(reader.times, wanted) if after else np.searchsorted(reader.times, wanted, "right") - 1
        here = pending & (indices >= 0) & (indices < len(reader.times))
        if not here.any():
            continue
        indices, pending = indices[here], pending & ~here
        files, numbers = reader.trace(indices)
        sources = [reader.store.provenance.sources[file] for file in files]
        columns["time"][here] = reader.times[indices]
        columns["stop"][here] = reader.ends(indices)
        columns["frame"][here] = reader.frames[indices]
        columns["source_frame"][here] = numbers
        columns["offset"][here] = reader.times[indices] - [source.start for source in sources]
        columns["source"][here] = [source.path for source in sources]
        columns["store"][here] = reader.path
        _name_photographs(reader, files, np.nonzero(here), columns)
    return [{name: column[row] for name, column in columns.items()} for row in range(len(wanted))]


def _name_photographs(reader: StoreReader, files: Integers, places: Any, columns: dict[str, np.ndarray]) -> None:
    """Give each photograph as a file of its own, and not as a frame of its folder. Numbered video frames stay so."""
    images = cache(lambda file: reader.playback.images(file))  # A playback is slow to open, and video needs none.
    for file, place in zip(files.tolist(), zip(*places, strict=True), strict=True):
        record = reader.store.provenance.sources[file]
        if (record.is_photographs or record.rate <= SLOWEST_VIDEO) and images(file):
            columns["source"][place] = images(file)[columns["source_frame"][place] - record.first]
            columns["source_frame"][place] = columns["offset"][place] = 0


def clip_name(event_id: str, calendar: Calendar) -> str:
    """Name an event's file as its id does, but with the time on the camera's clock, and that clock's offset."""

    def on_the_clock(found: re.Match[str]) -> str:
        time = calendar.shown([pd.Timestamp(found[1]).value])[0]
        return f"_{time:%Y%m%dT%H%M%S}.{time.microsecond // 1000:03}{time:%z}"

    return re.sub(r"_(\d{8}T\d{6}\.\d{3})Z", on_the_clock, event_id)


def _event_id(camera: StoredCamera, region: str, event: Event) -> str:
    """Name an event after its camera, unpadded start and region. The id is safe as the name of a file."""
    name = moment_id(camera, event.run.start)
    return name if region == WHOLE else f"{name}_{safe_name(region)}"


def moment_id(camera: StoredCamera, time: int) -> str:
    """Name a moment of a camera, to the millisecond."""
    start = time // 10**6
    if camera.calendar.dated:
        moment = re.sub("[-:]", "", str(np.datetime64(start, "ms"))) + ("Z" if camera.calendar.zone else "")
    else:
        minutes, milliseconds = divmod(start, 60_000)
        moment = f"{minutes // 60:02}{minutes % 60:02}{milliseconds / 1000:06.3f}"
    return f"{safe_name(camera.name)}_{moment}"


def safe_name(name: str) -> str:
    """Keep only letters, digits and hyphens. A name that this changes gets a checksum, so that it stays distinct."""
    safe = re.sub(r"[^\w-]+", "-", name).strip("-")[:40]
    return safe if safe == name else f"{safe}-{zlib.crc32(ascii(name).encode()):08x}".lstrip("-")
