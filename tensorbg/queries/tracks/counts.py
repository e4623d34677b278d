"""Count the tracks that cross lines, or that go from one region to another."""

from collections import defaultdict
from itertools import permutations
from typing import NamedTuple

import numpy as np
import pandas as pd

from tensorbg.keywords import DurationLike
from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.drawings import QueryLines
from tensorbg.queries.questions.activity import Intervals
from tensorbg.queries.questions.event_table import text_column
from tensorbg.queries.questions.events import FrameRun
from tensorbg.queries.reader import StoreReader
from tensorbg.queries.tracks.crossings import find_crossings, line_directions
from tensorbg.queries.tracks.presence import anchor_stays
from tensorbg.queries.tracks.selection import Selected, TrackFilter
from tensorbg.queries.tracks.table import STILL, track_directions
from tensorbg_core.tracking.columns import Integers
from tensorbg_storage.footage.timing import SECOND

LINE_KEYS, MOVEMENT_KEYS = ("line", "direction"), ("origin", "destination")
NEVER = np.iinfo(np.int64).max
SLOW_PERIOD = 0.55 * SECOND  # between frames. This leaves room for the jitter of two frames a second.

Passages = dict[tuple[str, str], Integers]  # the times of what is counted, by line and direction or by two regions


class Tally(NamedTuple):
    """What one camera counted, and when it could."""

    camera: StoredCamera
    observed: list[FrameRun]
    passages: Passages


def warn_of_slow_frames(camera: StoredCamera, span: range) -> None:
    """Tell the user if the frames of a store are too far apart for fast objects to be followed."""
    for reader, indices in camera.readers(span):
        if len(indices) > 1 and np.median(np.diff(reader.times[indices.start : indices.stop])) > SLOW_PERIOD:
            camera.warn(
                f"Camera {camera.name} has fewer than two frames a second, so its counts may be far too low: fast "
                "objects such as vehicles cannot be followed. Record more frames a second, or raise any --sample-fps"
            )
            return


def line_passages(selected: Selected, chosen: TrackFilter, lines: QueryLines) -> Passages:
    """Return the times of the crossings. Each line has both of its directions, even if nothing went that way."""
    tracks, camera = selected.tracks, selected.tracks.camera
    found: dict[tuple[str, str], list[Integers]] = defaultdict(list)
    for name, ends in lines.ends(camera, StoreReader(tracks.stores[-1]) if tracks.stores else camera.latest()).items():
        found.update({(name, direction): [] for direction in line_directions(ends)})
    for reader, own in tracks.by_store(selected.numbers):
        # A track is bridged through what the run ignored, but nothing was seen there.
        paths, counted = tracks.paths.of(own), chosen.regions.counted(camera, reader) & reader.processed
        for name, ends in lines.ends(camera, reader).items():
            crossings = find_crossings(paths, ends, chosen.anchor, counted)
            for direction in line_directions(ends):
                found[name, direction].append(crossings.time[crossings.direction == direction])
    return {key: np.concatenate([np.empty(0, np.int64), *times]) for key, times in found.items()}


def start_passages(selected: Selected) -> Passages:
    """Return the times at which tracks begin, by their direction, for a camera that has no line."""
    rows = selected.tracks.table.iloc[selected.numbers]
    directions, times = track_directions(rows), rows.first_time.to_numpy()
    names = {
        direction: "staying in place" if direction == STILL else direction for direction in sorted(set(directions))
    }
    return {("objects", name): times[directions == direction] for direction, name in names.items()}


def movement_passages(selected: Selected, chosen: TrackFilter) -> Passages:
    """Return the times at which tracks reach their destinations.

    A track's origin is the first region that it is in, and its destination is the last of the others.
    """
    tracks, names = selected.tracks, chosen.regions.names(selected.tracks.camera)
    entries, exits = (np.full((len(names), len(tracks.table)), value) for value in (NEVER, -NEVER))
    for reader, own in tracks.by_frames(selected.numbers):
        paths = tracks.paths.of(own)
        for number, (_, region) in enumerate(chosen.regions.masks(tracks.camera, reader)):
            stays = anchor_stays(paths, reader.times, region & reader.processed, chosen.anchor)
            np.minimum.at(entries[number], paths.track[stays.point], reader.times[stays.first])
            np.maximum.at(exits[number], paths.track[stays.point], reader.times[stays.last])
    origins, columns = entries.argmin(axis=0), np.arange(len(tracks.table))
    exits[origins, columns] = -NEVER
    destinations = exits.argmax(axis=0)
    arrivals = entries[destinations, columns]
    has_moved = (exits.max(axis=0) > -NEVER) & (arrivals > entries.min(axis=0))  # Regions may overlap.
    return {
        (names[origin], names[destination]): arrivals[has_moved & (origins == origin) & (destinations == destination)]
        for origin, destination in permutations(range(len(names)), 2)
    }


def joined_passages(batches: list[tuple[range, Passages]]) -> Passages:
    """Join what was counted in some time ranges. A track may be in two, so each keeps only its own times."""
    parts = defaultdict(list)
    for span, passages in batches:
        for key, times in passages.items():
            parts[key].append(times[(times >= span.start) & (times < span.stop)])
    return {key: np.concatenate(times) for key, times in parts.items()}


def count_table(
    tallies: list[Tally], keys: tuple[str, str], span: range, interval: DurationLike | None
) -> pd.DataFrame:
    """Return a row for each camera, key and interval, or the totals. A count is missing if nothing was observed."""
    calendar = tallies[0].camera.calendar
    intervals = Intervals.of(calendar, [run for tally in tallies for run in tally.observed], span, interval)
    tables = []
    for camera, observed, passages in tallies:
        seconds = intervals.seconds_in(observed)
        for key, times in passages.items():
            labels = {"camera": camera.name, **dict(zip(keys, key, strict=True))}
            columns = {name: text_column([label] * len(seconds)) for name, label in labels.items()}
            if interval is not None:
                columns["time"] = calendar.shown(intervals.starts)
            is_counted = (times >= camera.limits.start) & (times < camera.limits.stop)
            if camera.dataset_reader:  # A selection of frames may have holes.
                starts, deadlines = np.array([(run.start, run.deadline) for run in observed], np.int64).reshape(-1, 2).T
                is_counted &= np.searchsorted(starts, times, "right") > np.searchsorted(deadlines, times)
            counts = intervals.count_in(times[is_counted])
            columns["count"] = pd.Series(counts, dtype="Int64").where(seconds > 0)
            tables.append(pd.DataFrame(columns | {"seconds_observed": seconds}))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
