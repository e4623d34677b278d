"""List tracks, and their boxes in each frame, as tables."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from tensorbg.queries.drawings import QueryLines, ground_in
from tensorbg.queries.questions.event_table import locate_frames, text_column
from tensorbg.queries.tracks.crossings import find_crossings
from tensorbg.queries.tracks.paths import directions_of
from tensorbg.queries.tracks.presence import all_stays, anchor_stays, whole_pixels
from tensorbg.queries.tracks.selection import Selected, TrackFilter, durations
from tensorbg.queries.tracks.travel import measure_travel
from tensorbg_core.tracking.columns import SIDES, Floats, ranges
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.regions import WHOLE

STILL = "none"  # the direction of a track that ends within half its size of where it began
KMH = 3.6  # in a metre a second


def track_table(selected: Selected, chosen: TrackFilter, lines: QueryLines, ground: str | None) -> pd.DataFrame:
    """Return a row for each selected track. `ground` is the text of a plane, in place of the camera's own."""
    tracks, numbers, camera = selected.tracks, selected.numbers, selected.tracks.camera
    rows, paths = tracks.table.iloc[numbers].reset_index(drop=True), tracks.paths.of(numbers)
    best_times = rows.best_time.to_numpy()
    best_boxes = paths.interpolate(paths.boxes, paths.point_before(np.arange(len(rows)), best_times), best_times)
    [best] = locate_frames(camera.unlimited(), [best_times], after=True)
    directions, (across, down) = track_directions(rows), _displacements(rows).T
    columns = {
        "id": pd.Series(tracks.ids(numbers)),
        "camera": text_column([camera.name] * len(rows)),
        "kind": text_column(rows.kind),
        "reason": text_column(rows.reason),
        "label": text_column(tracks.labels.label.to_numpy()[numbers]),
        "label_score": tracks.labels.score.to_numpy()[numbers],
        "start_time": camera.calendar.shown(rows.first_time),
        "end_time": camera.calendar.shown(rows.last_time),
        "duration": np.round(durations(tracks)[numbers] / SECOND, 3),
        "start_frame": rows.first_frame,
        "end_frame": rows.last_frame,
        **{name: rows[name].astype(float).round(1) for name in ("entry_x", "entry_y", "exit_x", "exit_y")},
        "direction": text_column(directions),
        "heading": np.where(directions == STILL, np.nan, np.degrees(np.arctan2(across, -down)).round() % 360),
        **{name: rows[name].astype(float).round(1) for name in ("width", "height", "area")},
        "peak_area": rows.peak_area.astype(np.int64),
        **_travel_columns(selected, chosen, ground),
        **_region_columns(selected, chosen),
        **_line_columns(selected, chosen, lines),
        "best_time": camera.calendar.shown(best_times),
        "best_frame": rows.best_frame,
        **dict(zip(SIDES, whole_pixels(best_boxes).astype(np.int64).T, strict=True)),
        "source": text_column(best["source"]),
        "source_frame": best["source_frame"],
        "source_seconds": np.round(best["offset"] / SECOND, 3),
        "store": text_column(best["store"]),
    }
    return pd.DataFrame(columns)


def box_table(selected: Selected, span: range) -> pd.DataFrame:
    """Return a row for each selected track in each frame of `span`, in order of time."""
    camera, paths = selected.tracks.camera, selected.tracks.paths.of(selected.numbers)
    parts = [np.empty((3, 0), np.int64)]
    for reader, indices in camera.readers(span):
        stays = all_stays(paths, reader.times)
        rows, index = ranges(stays.first.clip(indices.start), (stays.last + 1).clip(max=indices.stop))
        parts.append(np.stack([stays.point[rows], reader.times[index], reader.frames[index]]))
    columns = np.hstack(parts)
    points, times, frames = columns[:, np.argsort(columns[1], kind="stable")]
    ids = pd.Series(selected.tracks.ids(selected.numbers)).to_numpy()
    boxes = whole_pixels(paths.interpolate(paths.boxes, points, times)).astype(np.int64)
    return pd.DataFrame(
        {
            "camera": text_column([camera.name] * len(times)),
            "time": camera.calendar.shown(times),
            "frame": frames,
            "id": ids[np.searchsorted(selected.numbers, paths.track[points])],
            **dict(zip(SIDES, boxes.T, strict=True)),
            "area": np.rint(paths.interpolate(paths.area, points, times)).astype(np.int64),
            "seen": paths.seen[points],
        }
    )


def track_directions(rows: pd.DataFrame) -> np.ndarray:
    """Name the direction from entry to exit of each of some rows of `CameraTracks.table`."""
    steps = _displacements(rows)
    return np.where(np.hypot(*steps.T) >= np.sqrt(rows.width * rows.height) / 2, directions_of(steps), STILL)


def _displacements(rows: pd.DataFrame) -> Floats:
    return rows[["exit_x", "exit_y"]].to_numpy(float) - rows[["entry_x", "entry_y"]].to_numpy(float)


def _travel_columns(selected: Selected, chosen: TrackFilter, ground: str | None) -> dict[str, Any]:
    tracks = selected.tracks
    names = ["distance", "speed", *(["distance_m", "speed_kmh"] if ground or tracks.camera.ground else [])]
    columns = {name: np.full(len(tracks.table), np.nan) for name in names}
    for reader, own in tracks.by_store(selected.numbers):
        paths = tracks.paths.of(own)
        columns["distance"][own], columns["speed"][own] = measure_travel(paths, reader.shape, chosen.anchor)
        if plane := ground_in(ground, tracks.camera, reader):
            metres, speed = measure_travel(paths, reader.shape, chosen.anchor, plane)
            columns["distance_m"][own], columns["speed_kmh"][own] = metres, KMH * speed
    return {name: column[selected.numbers].round(2) for name, column in columns.items()}


def _line_columns(selected: Selected, chosen: TrackFilter, lines: QueryLines) -> dict[str, pd.Series]:
    """Give the direction in which each track first crossed each line, or an empty text."""
    tracks, camera = selected.tracks, selected.tracks.camera
    crossed = {name: np.full(len(tracks.table), "", object) for name in lines.names(camera)}
    for reader, own in tracks.by_store(selected.numbers):
        for name, ends in lines.ends(camera, reader).items():
            found = find_crossings(tracks.paths.of(own), ends, chosen.anchor, chosen.regions.counted(camera, reader))
            numbers, firsts = np.unique(found.track, return_index=True)
            crossed[name][numbers] = found.direction[firsts]
    return {f"crossed_{name}": text_column(column[selected.numbers]) for name, column in crossed.items()}


def _region_columns(selected: Selected, chosen: TrackFilter) -> dict[str, Floats]:
    tracks, names = selected.tracks, [name for name in chosen.regions.names(selected.tracks.camera) if name != WHOLE]
    seconds: dict[str, Floats] = defaultdict(lambda: np.zeros(len(tracks.table)))
    for reader, own in tracks.by_frames(selected.numbers) if names else ():
        paths = tracks.paths.of(own)
        for name, region in chosen.regions.masks(tracks.camera, reader):
            stays = anchor_stays(paths, reader.times, region, chosen.anchor)
            lengths = (reader.ends(stays.last) - reader.times[stays.first]) / SECOND
            seconds[name] += np.bincount(paths.track[stays.point], lengths, len(tracks.table))
    return {f"seconds_in_{name}": seconds[name][selected.numbers].round(3) for name in names}
