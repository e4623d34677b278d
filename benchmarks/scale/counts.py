"""Questions that are answered from the tracks of busy days of 1080p.

The days are those of `queries.py`. Their tracks are replaced by drawn ones, since no footage that busy is at hand.
"""

from datetime import date
from pathlib import Path

import numpy as np

from benchmarks import footage
from benchmarks.scale import queries
from benchmarks.tables import header, row
from tensorbg_core.tracking.columns import SIDES
from tensorbg_core.tracking.tables import TrackTables
from tensorbg_storage.store.store import Store
from tensorbg_storage.tracks.group import write_group

OBJECTS, SCENERY = 20_000, 20_000  # tracks in a day
FRAMES, POINTS = 150, 30  # of a track, and of its stored path
LINE = "--line=gate=960,0,960,1080"


def write_busy_tracks(store: Store, objects: int = OBJECTS, scenery: int = SCENERY) -> None:
    """Give a store objects that cross the frame with wobbling boxes, and scenery that stays in place."""
    random, count = np.random.default_rng(0), objects + scenery
    is_object = random.permutation(count) < objects
    steps = np.linspace(0, FRAMES - 1, POINTS).astype(int)
    frames = np.sort(random.integers(store.layout.count - FRAMES, size=count))[:, None] + steps
    ends = random.uniform((0, 200), (100, 900), (2, count, 2))
    ends[random.integers(2, size=count), np.arange(count), 0] += 1600 * is_object
    corners = ends[0, :, None] + (ends[1] - ends[0])[:, None] * (steps / FRAMES)[:, None]
    boxes = np.dstack([corners, corners + random.uniform((140, 90), (160, 110), corners.shape)]).astype(np.int32)
    times, empty = store.array("time")[:][frames], TrackTables.empty()
    paths = dict(zip(SIDES, boxes.reshape(-1, 4).T, strict=True))
    paths |= {"track": np.arange(count, dtype=np.int32).repeat(POINTS), "time": times.ravel(), "frame": frames.ravel()}
    paths |= {"area": random.integers(9000, 12000, frames.size, np.int32), "seen": np.ones(frames.size, bool)}
    tracks = {name: np.ones((count, *column.shape[1:]), column.dtype) for name, column in empty.tracks.items()}
    for name, point in ("first", 0), ("best", POINTS // 2), ("last", -1):
        tracks |= {f"{name}_time": times[:, point], f"{name}_frame": frames[:, point]}
    tracks["reason"][is_object], tracks["frames"][:] = 0, FRAMES
    tracks["id"] = np.where(is_object, np.cumsum(is_object), -np.cumsum(~is_object)).astype(np.int32)
    write_group(store, TrackTables(tracks, paths))


def report(data: Path) -> None:
    archive = footage.kept("archive", queries._archive)
    for path in (archive / "gate").glob("*.zarr"):
        write_busy_tracks(Store.open(path))
    header("Command", "Days", "Rows", "Seconds", "Peak, GiB")
    for words in ["events"], ["count", LINE, "--interval=15min"]:
        for days in 1, 3, 10:
            place = [archive / "gate/2026-03-01.zarr"] if days == 1 else [archive, "--until", date(2026, 3, days)]
            elapsed, peak, rows = queries._asked(words[0], *place, *words[1:])
            row(f"`{words[0]}`", days, f"{rows:,}", f"{elapsed:.1f}", f"{peak:.2f}")
