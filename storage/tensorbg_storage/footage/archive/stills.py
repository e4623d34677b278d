"""Grouping dated images into runs that can each be one recording."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import timedelta
from itertools import groupby, pairwise
from statistics import mode
from typing import NamedTuple

from tensorbg_storage.backends.paths import AnyPath
from tensorbg_storage.footage.archive.clock import Clock
from tensorbg_storage.footage.archive.stamps import Stamp

_NUMBER = re.compile(r"(\d+)")
_BEFORE_CHANNEL = re.compile(r"(?:cam(?:era)?|ch(?:annel)?|monitor|^\.)[-_ ]?$", re.IGNORECASE)


class Run(NamedTuple):
    """The images of one folder and hour that no video comes between."""

    stamps: dict[AnyPath, Stamp]  # in order of time
    follows_video: bool  # an earlier run has the first images of the hour


def of_one_camera(stamps: Mapping[AnyPath, Stamp]) -> dict[AnyPath, Stamp]:
    """Keep the images whose names start as most do. A number there that counts up is an event's, not a camera's."""
    ordered = dict(sorted(stamps.items(), key=lambda pair: pair[1].time.isoformat()))
    cameras = {path: stamp.camera for path, stamp in ordered.items()}
    pieces = {path: _NUMBER.split(text) for path, text in cameras.items()}  # The numbers have the odd places.
    numbers: dict[int, dict[AnyPath, int]] = defaultdict(dict)  # by their place from the end
    for path, own in pieces.items():
        for place in (place for place in range(-2, -len(own), -2) if not _BEFORE_CHANNEL.search(own[place - 1])):
            numbers[place][path] = int(own[place])
    place = max(numbers, key=lambda place: len(set(numbers[place].values())), default=0)
    steps = [after - before for before, after in pairwise(numbers[place].values())]
    # Cameras take turns, so their numbers fall as often as they rise. Event numbers fall only on a restart.
    if 2 * sum(step < 0 for step in steps) <= sum(step > 0 for step in steps) and not _coincide(ordered):
        cameras |= {path: "".join(pieces[path][:place] + pieces[path][place + 1 :]) for path in numbers[place]}
    usual = mode(cameras.values() or [""])
    return {path: stamp for path, stamp in ordered.items() if cameras[path] == usual}


def _coincide(ordered: Mapping[AnyPath, Stamp]) -> bool:
    """Whether a few names keep sharing their times, as those of cameras that take pictures together do."""
    shared = sum(a.time == b.time and a.camera != b.camera for a, b in pairwise(ordered.values()))
    return shared > 1 and len({stamp.camera for stamp in ordered.values()}) <= len(ordered) / 2


def in_runs(stamps: Mapping[AnyPath, Stamp], video_starts: Sequence[int], clock: Clock) -> list[Run]:
    """Divide images that are in order of time by folder and hour, and at the rising `video_starts` (nanoseconds).

    Images with the same time are spread over that second or minute, in the order in which they are given.
    """
    hours: dict[object, dict[int, dict[AnyPath, Stamp]]] = defaultdict(lambda: defaultdict(dict))
    for time, group in groupby(stamps.items(), lambda pair: pair[1].time):
        burst = list(group)
        videos_before = bisect_right(video_starts, clock.nanoseconds(time) - 1)
        for n, (path, stamp) in enumerate(burst):
            exact = stamp._replace(time=time + timedelta(seconds=stamp.precision * n / len(burst)))
            hours[path.parent, f"{time:%F %H %z}"][videos_before][path] = exact
    return [Run(run, n > 0) for runs in hours.values() for n, run in enumerate(runs.values())]
