"""One short video of a time range: a synopsis of its objects, or its events one after another."""

import logging
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from math import inf
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from PIL import Image

from tensorbg.keywords import EventKeywords, RegionLike, TrackKeywords
from tensorbg.queries.regions import QueryRegions
from tensorbg.queries.results import Results
from tensorbg.queries.times import clock_text, length_text
from tensorbg.queries.tracks.loading import warn_of_empty_answer
from tensorbg.queries.tracks.selection import TrackFilter
from tensorbg.reel.stage import Stage
from tensorbg.reel.synopsis import act_frames, acts_of, background_of, cut_out, plan_act
from tensorbg.render import outputs
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.paths import Location
from tensorbg_storage.footage.archive.recordings import NOT_FOOTAGE
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.footage.video.writing import SUFFIXES, write_video

log = logging.getLogger("tensorbg")

CRF = 21
MOST_OBJECTS = 20_000  # Their reel would last for hours.
LONGEST_PLAIN = 48 * 3600 * SECOND
SLOWEST, FASTEST = 0.25, 1000
PLAIN_ONLY = ("threshold", "merge", "pad")

Id = int | str
Frames = Iterator[tuple[Image.Image, list[Id]]]  # each picture, with the ids of what it shows


@dataclass
class Programme:
    """What a reel is to show. Its frames are made only as they are read."""

    stage: Stage
    start_times: dict[Id, int]  # of the objects or events, by id
    frames: Frames
    shown: dict[Id, range] = field(default_factory=dict)  # the frames of the reel that have each, so far


def write_reel(
    results: Results,
    output: Location,
    *,
    plain: bool,
    speed: float | None,
    overwrite: bool,
    region: RegionLike | None,
    ignore: RegionLike | None,
    rules: EventKeywords,
) -> pd.DataFrame:
    """See `tensorbg.make_reel`."""
    if len(results.cameras) > 1:
        names = ", ".join(camera.name for camera in results.cameras)
        raise TensorbgError(f"a reel shows one camera, and there are {names}; choose one with --camera")
    if speed is not None and not SLOWEST <= speed <= FASTEST:
        raise TensorbgError(f"speed={speed}: give a number from {SLOWEST} to {FASTEST}, such as 2 for twice as fast")
    path = outputs.checked_file(
        output, SUFFIXES, overwrite=overwrite, footage=outputs.recorded_footage(results.cameras)
    )
    programme = (_events if plain else _synopsis)(results, speed, region, ignore, rules)
    if programme is None:
        return pd.DataFrame(columns=["id", "start_time", "reel_start", "reel_end"])
    _encode(programme, path)
    if missing := len(programme.start_times) - len(programme.shown):
        log.warning("The reel lacks %s of %s: %s", missing, len(programme.start_times), programme.stage.fault)
    return _contents(programme)


def _synopsis(
    results: Results, speed: float | None, region: RegionLike | None, ignore: RegionLike | None, rules: EventKeywords
) -> Programme | None:
    given: dict[str, Any] = {name: value for name, value in rules.items() if value is not None}
    if unfit := [name for name in PLAIN_ONLY if name in given]:
        raise TensorbgError(f"{unfit[0]} is for events, and a synopsis shows objects; leave it out, or add --plain")
    [camera], span = results.cameras, results.span
    chosen = TrackFilter.of(results.cameras, region, ignore, cast(TrackKeywords, given))
    selected = chosen.select(camera, span)
    tracks, firsts = selected.tracks, selected.tracks.table.first_time.to_numpy().clip(span.start)
    numbers = selected.numbers[np.argsort(firsts[selected.numbers], kind="stable")]
    if len(numbers) > MOST_OBJECTS:
        raise TensorbgError(
            f"there are {len(numbers):,} objects, and a reel holds {MOST_OBJECTS:,}; choose a shorter time range"
        )
    if not len(numbers):
        warn_of_empty_answer(camera, "objects", selected.set_aside)
        return None
    last = min(int(tracks.table.last_time.iloc[numbers].max()), span.stop - 1)
    stage = Stage.of(camera, chosen.regions, range(int(firsts[numbers[0]]), last + 1))
    ids = dict(zip(numbers.tolist(), tracks.ids(numbers), strict=True))

    def frames() -> Frames:
        for act in acts_of(numbers):
            showings = plan_act(stage, tracks, act, span, speed)
            cut_out(stage, showings)
            if any(showing.cutouts for showing in showings):
                for picture, present in act_frames(background_of(stage, showings), showings):
                    yield picture, [ids[showing.number] for showing in present]

    return Programme(stage, {id: int(firsts[number]) for number, id in ids.items()}, frames())


def _events(
    results: Results, speed: float | None, region: RegionLike | None, ignore: RegionLike | None, rules: EventKeywords
) -> Programme | None:
    events, span = results.events(region, ignore=ignore, **rules), results.span
    if events.empty:
        return None
    starts = np.array([time.value for time in events.start_time]).clip(span.start)
    lasts = np.array([time.value for time in events.end_time]).clip(max=span.stop - 1)
    regions, ids = QueryRegions.of(results.cameras, region, ignore), events["id"].to_numpy()
    stage = Stage.of(results.cameras[0], regions, range(int(starts[0]), int(lasts.max()) + 1))
    stride = round(stage.step * (speed or 1))
    if (length := int((lasts - starts).sum() / (speed or 1))) > LONGEST_PLAIN:
        raise TensorbgError(
            f"these events would play for {length_text(length)}, and the limit is {length_text(LONGEST_PLAIN)}; "
            "choose a shorter time range, or give --speed"
        )
    # The events of different regions may overlap, and each moment is shown once.
    times, reached = [], -inf
    for start, last in zip(starts.tolist(), lasts.tolist(), strict=True):
        times.append(np.arange(start if start > reached else min(int(reached) + stride, last), last + 1, stride))
        reached = max(reached, last)
    wanted = np.unique(np.concatenate(times))

    @lru_cache(1)
    def caption(second: int) -> Image.Image:
        return stage.caption(clock_text(results.calendar.shown([second * SECOND])[0]))

    def frames() -> Frames:
        for _, _, shot in stage.shots(wanted):
            picture = shot.picture.resize(stage.size)
            for time in wanted[shot.rows].tolist():
                picture.paste(caption(time // SECOND), (0, picture.height - caption(time // SECOND).height))
                yield picture, ids[(starts <= time) & (time <= lasts)].tolist()

    return Programme(stage, dict(zip(ids, starts.tolist(), strict=True)), frames())


def _encode(programme: Programme, path: Path) -> None:
    stage, shown = programme.stage, programme.shown

    def pictures() -> Iterator[Image.Image]:
        for number, (picture, ids) in enumerate(programme.frames):
            shown.update({id: range(shown[id].start if id in shown else number, number + 1) for id in ids})
            yield picture

    with outputs.writing(path) as temporary, closing(cast(Any, programme.frames)):
        frames = map(stage.output, pictures())
        if (first := next(frames, None)) is None:
            raise stage.nothing_to_show()
        write_video(temporary, chain([first], frames), SECOND / stage.step, crf=CRF, tags={"comment": NOT_FOOTAGE})


def _contents(programme: Programme) -> pd.DataFrame:
    stage, frames = programme.stage, [programme.shown.get(id) for id in programme.start_times]
    return pd.DataFrame(
        {
            "id": list(programme.start_times),
            "start_time": stage.camera.calendar.shown(list(programme.start_times.values())),
            "reel_start": [round(own.start * stage.step / SECOND, 3) if own else np.nan for own in frames],
            "reel_end": [round(own.stop * stage.step / SECOND, 3) if own else np.nan for own in frames],
        }
    )
