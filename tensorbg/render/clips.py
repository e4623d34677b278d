"""Events as videos, or as their best frames."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from tensorbg.queries.results import Results
from tensorbg.render.outputs import read_mark, save_image, writing
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.footage.archive.recordings import CLIPS_MARKER
from tensorbg_storage.footage.video.writing import Planes, write_planes
from tensorbg_storage.store.playback import Playback, SourceGone
from tensorbg_storage.store.store import Store

CRF = 18  # a clip may be evidence, and should look like its source


@dataclass
class Outcome:
    written: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)  # they were there already
    skipped: dict[str, str] = field(default_factory=dict)  # why, by id


def with_ids(events: pd.DataFrame, ids: Iterable[str] | None) -> pd.DataFrame:
    wanted, known = [name.strip() for name in ids or ()], set(events["id"])
    if unknown := [name for name in wanted if name not in known]:
        raise TensorbgError(
            f"there is no event {unknown[0]!r}; give an id from `tensorbg events`, with the same options"
        )
    return events[events["id"].isin(wanted)] if wanted else events


def clip_paths(events: pd.DataFrame, folder: Path, best_frame: bool) -> list[Path]:
    return [folder / f"{name}{'.png' if best_frame else '.mp4'}" for name in events["id"]]


def write_clips(results: Results, events: pd.DataFrame, folder: Path, best_frame: bool, overwrite: bool) -> Outcome:
    outcome, cutter, is_new = Outcome(), _Cutter(results), not folder.exists()
    for event, path in zip(events.itertuples(), clip_paths(events, folder, best_frame), strict=True):
        mark = read_mark(path)
        if os.path.lexists(path) and not overwrite and (mark is None or mark.title == _title(event)):
            outcome.kept.append(path)
            continue
        try:
            (cutter.save_best if best_frame else cutter.cut)(event, path)
            outcome.written.append(path)
            if is_new:
                (folder / CLIPS_MARKER).touch()
        except SourceGone as error:
            outcome.skipped[event.id] = str(error)
    return outcome


def _title(event: Any) -> str:
    """An event keeps its id when it grows, or is padded. Its clip is then made again."""
    return f"{event.start_time} to {event.end_time}"


class _Cutter:
    def __init__(self, results: Results) -> None:
        self._cameras = {camera.name: camera for camera in results.cameras}
        self._playback = lru_cache(len(results.cameras))(lambda store: Playback(Store.open(store)))

    def cut(self, event: Any, path: Path) -> None:
        days = self._playbacks(event, event.start_time, event.end_time)
        firsts = [event.start_frame] + [0] * len(days[1:])
        stops = [sum(record.frames for record in day.records) for day in days[:-1]] + [event.end_frame + 1]
        pieces = [(day, np.arange(first, stop)) for day, first, stop in zip(days, firsts, stops, strict=True)]
        lengths = [_lengths(*piece) for piece in pieces]  # raises if a recording is gone
        frames = (frame for piece, each in zip(pieces, lengths, strict=True) for frame in _timed(*piece, each))
        with writing(path) as partial, closing(frames):
            write_planes(partial, frames, days[0].store.provenance.frame_rate, CRF, _title(event))

    def save_best(self, event: Any, path: Path) -> None:
        [day] = self._playbacks(event, event.peak_time, event.peak_time)
        [frame] = day.frames(np.array([event.peak_frame]))
        if not frame.valid:
            raise SourceGone(f"frame {event.peak_frame} can no longer be decoded; restore the footage")
        save_image(path, Image.fromarray(frame.rgb()), _title(event))

    def _playbacks(self, event: Any, first: pd.Timestamp, last: pd.Timestamp) -> list[Playback]:
        if event.store == event.end_store:
            return [self._playback(event.store)]
        readings = self._cameras[event.camera].readings(range(first.value, last.value + 1))
        return [reading.playback for reading, _ in readings]


def _lengths(playback: Playback, numbers: np.ndarray) -> list[int]:
    """How long each frame shows in its own file."""
    files, within = playback.trace(numbers)
    parts = {number: playback.part(number) for number in np.unique(files).tolist()}
    steps = [np.diff(part.times.array, append=part.duration)[within[files == n]] for n, part in parts.items()]
    return np.concatenate(steps).tolist()


def _timed(playback: Playback, numbers: np.ndarray, lengths: list[int]) -> Iterator[tuple[Planes, int]]:
    return zip((frame.yuv() for frame in playback.frames(numbers)), lengths, strict=True)
