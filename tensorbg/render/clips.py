"""Saving events as short videos, or as their best frames."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from tensorbg.queries.questions.event_table import clip_name
from tensorbg.queries.reader import StoreReader
from tensorbg.queries.regions import QueryRegions
from tensorbg.queries.results import Results
from tensorbg.render import outputs
from tensorbg_core.errors import TensorbgError
from tensorbg_core.regions import mask_text
from tensorbg_storage.footage.archive.recordings import CLIPS_MARKER, NOT_FOOTAGE
from tensorbg_storage.footage.video.writing import OutputFrame, write_video
from tensorbg_storage.store.playback import Playback, SourceGone
from tensorbg_storage.store.store import Store
from tensorbg_storage.tracks.windows import digest

CRF = 18  # A clip may serve as evidence, and should look like its source.


@dataclass
class SavedClips:
    written: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)  # files that were there already
    skipped: dict[str, str] = field(default_factory=dict)  # the reason, by the name of the event or track


class StoreFrames(NamedTuple):
    """The source frames of an event that belong to one store. An event that crosses midnight has two of these."""

    playback: Playback
    numbers: np.ndarray


def with_ids(events: pd.DataFrame, ids: Iterable[str] | None) -> pd.DataFrame:
    """Return the events that have these ids, or all of them if no id is given."""
    wanted, known = [name.strip() for name in ids or ()], set(events["id"])
    if unknown := [name for name in wanted if name not in known]:
        raise TensorbgError(
            f"there is no event {unknown[0]!r}; give an id from `tensorbg events`, with the same options"
        )
    return events[events["id"].isin(wanted)] if wanted else events


def write_clips(
    results: Results,
    events: pd.DataFrame,
    folder: Path,
    best_frame: bool,
    overwrite: bool,
    regions: QueryRegions,
) -> SavedClips:
    """Save each event in `folder` under its `clip_name`, as an MP4 video or, with `best_frame`, as a PNG image.

    Without `overwrite`, a file that exists is kept, unless it is our own and its title shows that it is out of date.
    What `regions` ignores is blanked, as is what the store's run or the camera's latest run ignores.
    """
    suffix, save = (".png", _save_best_frame) if best_frame else (".mp4", _save_clip)
    paths = [outputs.outside_stores(folder / f"{clip_name(name, results.calendar)}{suffix}") for name in events["id"]]
    outputs.refuse_footage(paths, outputs.recorded_footage(results.cameras))
    saved, finder, is_new = SavedClips(), _FrameFinder(results, regions), not folder.exists()
    for event, path in zip(events.itertuples(), paths, strict=True):
        pieces = finder.peak(event) if best_frame else finder.whole(event)
        if outputs.is_kept(path, title := _title(event, pieces), overwrite):
            saved.kept.append(path)
            continue
        try:
            save(pieces, path, title)
        except SourceGone as error:
            saved.skipped[event.id] = str(error)
            continue
        saved.written.append(path)
        if is_new:
            (folder / CLIPS_MARKER).touch()
    return saved


def _title(event: Any, pieces: list[StoreFrames]) -> str:
    """Describe what the file shows. An event keeps its id when it grows, is padded or has a region ignored."""
    title = f"{event.start_time} to {event.end_time}"
    blanked = [mask_text(mask) for piece in pieces if (mask := piece.playback.blanked) is not None]
    return f"{title} ({digest(' '.join(blanked))[:8]})" if blanked else title


class _FrameFinder:
    """Finds the source frames of events, and keeps the stores that it used last open."""

    def __init__(self, results: Results, regions: QueryRegions) -> None:
        self._cameras = {camera.name: camera for camera in results.cameras}
        self._playback = lru_cache(len(results.cameras))(
            lambda camera, store: regions.playback(self._cameras[camera], StoreReader(Store.open(store)))
        )

    def whole(self, event: Any) -> list[StoreFrames]:
        days = self._playbacks(event, event.start_time, event.end_time)
        firsts = [event.start_frame] + [0] * len(days[1:])
        stops = [sum(record.frames for record in day.records) for day in days[:-1]] + [event.end_frame + 1]
        return [StoreFrames(day, np.arange(first, stop)) for day, first, stop in zip(days, firsts, stops, strict=True)]

    def peak(self, event: Any) -> list[StoreFrames]:
        [day] = self._playbacks(event, event.peak_time, event.peak_time)
        return [StoreFrames(day, np.array([event.peak_frame]))]

    def _playbacks(self, event: Any, first: pd.Timestamp, last: pd.Timestamp) -> list[Playback]:
        if event.store == event.end_store:
            return [self._playback(event.camera, event.store)]
        readers = self._cameras[event.camera].readers(range(first.value, last.value + 1))
        return [self._playback(event.camera, reader.path) for reader, _ in readers]


def _save_clip(pieces: list[StoreFrames], path: Path, title: str) -> None:
    durations = [_durations(piece) for piece in pieces]  # This raises before any work if a recording is gone.
    frames = (frame for pair in zip(pieces, durations, strict=True) for frame in _output_frames(*pair))
    rate = pieces[0].playback.store.provenance.frame_rate
    with outputs.writing(path) as temporary, closing(frames):
        write_video(temporary, frames, rate, crf=CRF, tags={"comment": NOT_FOOTAGE, "title": title})


def _save_best_frame(pieces: list[StoreFrames], path: Path, title: str) -> None:
    [(playback, numbers)] = pieces
    [frame] = playback.frames(numbers)
    if not frame.valid:
        raise SourceGone(f"frame {numbers[0]} can no longer be decoded; restore the footage")
    outputs.save_image(path, Image.fromarray(frame.rgb()), title)


def _durations(piece: StoreFrames) -> list[int]:
    """Return the nanoseconds for which each frame is shown in its own recording."""
    recordings, within = piece.playback.trace(piece.numbers)
    parts = {number: piece.playback.part(number) for number in np.unique(recordings).tolist()}
    steps = [np.diff(part.times.array, append=part.duration)[within[recordings == n]] for n, part in parts.items()]
    return np.concatenate(steps).tolist()


def _output_frames(piece: StoreFrames, durations: list[int]) -> Iterator[OutputFrame]:
    planes = (frame.yuv() for frame in piece.playback.frames(piece.numbers))
    return map(OutputFrame, planes, durations, piece.playback.displays(piece.numbers))
