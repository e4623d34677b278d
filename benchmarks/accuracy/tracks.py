"""Tracks and the events that come from them: false alarms, misses, identities, counts and cost."""

import json
import re
import subprocess
import sys
import time
import zlib
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import tensorbg
from benchmarks import footage
from benchmarks.scale.memory import PEAK
from benchmarks.tables import header, row
from stores import begin_store
from tensorbg.evaluation.masks import labels
from tensorbg.evaluation.mot_files import read_mot
from tensorbg.evaluation.track_scores import Boxes, score_tracks
from tensorbg.queries.tracks.crossings import find_crossings
from tensorbg.queries.tracks.paths import Paths
from tensorbg_core.tracking.blobs import Blobs
from tensorbg_core.tracking.columns import boxes_of, take
from tensorbg_core.tracking.linking import link
from tensorbg_core.tracking.timing import FrameTimes
from tensorbg_storage.backends.opening import folder_at
from tensorbg_storage.store.receipts import Receipt, receipt_key
from tensorbg_storage.store.shard import blobs_key
from tensorbg_storage.store.store import Store
from tensorbg_storage.store.update.replacement import finish, locked
from tensorbg_storage.tracks.blobs import read_blobs
from tensorbg_storage.tracks.updating import update_tracks
from tensorbg_storage.tracks.windows import frame_times

PETS_LINES = range(200, 601, 100)
MOTORWAY_LINE = np.array([330, 250, 639, 250])
DAY_FRAMES, LOOP_FRAMES = 24 * 3600 * footage.RATE, 750


def store_of(source: Path, name: str | None = None) -> Path:
    """The store of some footage. Its masks are computed once, and its tracks again whenever their version changes."""
    path = footage.kept(f"tracks-{name or source.stem}.zarr", partial(_run, source))
    with locked(folder_at(path)):
        update_tracks(Store.open(path))
    return path


def _run(source: Path, path: Path) -> None:
    tensorbg.run(source, path, tensor_every=0)


def in_event(path: Path) -> np.ndarray:
    """Whether each frame of a store lies in an event."""
    flags = np.zeros(Store.open(path).layout.count, bool)
    for event in tensorbg.open_results(path).events().itertuples():
        flags[event.start_frame : event.end_frame + 1] = True
    return flags


def blobs_of(store: Store) -> Blobs:
    return np.concatenate([read_blobs(store.files, shard) for shard in store.layout.shards])


def scenery(data: Path) -> None:
    header("Empty scene", "Frames", "Share in an event")
    found = {path.stem: in_event(store_of(path)) for path in sorted(data.glob("empty/*.*"))}
    for name, flags in (found | {"all": np.concatenate(list(found.values()))}).items():
        row(name, len(flags), flags.mean())


def labelled(data: Path) -> None:
    header("Sequence", "Frames with an object", "Share in an event")
    found = {}
    for folder in sorted(data.glob("labelled/*/"), key=lambda path: path.name.lower()):
        flags = in_event(store_of(next(folder.glob("input*")), folder.name))
        found[folder.name] = flags[[number for number, truth in labels(folder) if (truth == 255).any()]]
    for name, flags in (found | {"all": np.concatenate(list(found.values()))}).items():
        row(name, len(flags), flags.mean())


def _crossings(boxes: Boxes, shape: tuple[int, int]) -> Iterable[int]:
    """Count the crossings of each line and direction, by the rule of `tensorbg count`."""
    order = np.lexsort((boxes.frames, boxes.ids))
    ones = np.ones(len(order), bool)
    paths = Paths(boxes.ids[order], boxes.frames[order], boxes.edges[order], ones, ones)
    for x in PETS_LINES:
        found = find_crossings(paths, np.array([[x, 0.0], [x, shape[0]]]), "centre", np.ones(shape, bool))
        yield from (np.count_nonzero(found.direction == way) for way in ("rightward", "leftward"))


def identities(data: Path) -> None:
    path, truth = store_of(data / "tracks/PETS09/input.avi", "PETS09"), read_mot(data / "tracks/PETS09/gt.txt")
    store, table = Store.open(path), tensorbg.open_results(path).boxes()
    shape, blobs = store.layout.shape, blobs_of(store)
    blobs["log_tensor"] = np.nan
    rows = link(blobs, frame_times(store), shape)
    rows = take(rows, rows["reason"] == 0)
    found = {
        "as stored": Boxes(table.frame.to_numpy() + 1, pd.factorize(table["id"])[0], boxes_of(table)),
        "without appearance": Boxes(rows["index"] + 1, rows["track"], boxes_of(rows)),
    }
    header("PETS09", "IDF1", "Tracks", "True crossings", "Errors, summed over lines and directions")
    expected = np.fromiter(_crossings(truth, shape), int)
    for name, boxes in found.items():
        errors = np.abs(np.fromiter(_crossings(boxes, shape), int) - expected).sum()
        row(name, score_tracks(truth, boxes)["idf1"], len(set(boxes.ids)), expected.sum(), errors)


def _line(scale: int) -> str:
    return "road=" + ",".join(map(str, MOTORWAY_LINE * scale))


def counts(data: Path) -> None:
    road, mouse, visits = (
        tensorbg.open_results(store_of(data / f"videos/{name}.mp4"))
        for name in ("road_motorway", "lab_mouse_arena", "one-by-one-person-detection")
    )
    header("Video", "Found", "True")
    row("Vehicles down the motorway", road.counts(_line(1)).set_index("direction")["count"]["downward"], "36 ± 1")
    row("Tracks of the mouse", len(mouse.tracks()), 1)
    row("Events of the visitors", len(visits.events()), 6)


def slow_frames(data: Path) -> None:
    """Link only every n-th frame's blobs, starting at three different frames."""
    store = Store.open(store_of(data / "videos/road_motorway.mp4"))
    blobs, clock, shape = blobs_of(store), frame_times(store), store.layout.shape
    blobs["log_tensor"] = np.nan

    def counted(step: int, first: int) -> int:
        kept = blobs[blobs["index"] % step == first]
        kept["index"] //= step
        slow = FrameTimes(0, clock.times[first::step], step * clock.periods[first::step], clock.frames[first::step])
        rows = link(kept, slow, shape)
        rows = take(rows, rows["reason"] == 0)
        paths = Paths(rows["track"], slow.times[rows["index"]], boxes_of(rows), rows["area"], rows["seen"])
        found = find_crossings(paths, MOTORWAY_LINE.reshape(2, 2).astype(float), "foot", np.ones(shape, bool))
        return int(np.count_nonzero(found.direction == "downward"))

    header("Frames a second", "Vehicles down the motorway")
    for step in 1, 8, 12, 25:
        row(f"{25 / step:.2g}", float(np.mean([counted(step, first) for first in {0, step // 3, 2 * step // 3}])))


def _busy_day(road: Store, path: Path) -> None:
    """Write a day of 1080p whose blobs are the motorway's first 30 s, enlarged and repeated. It has no masks."""
    loop = blobs_of(road)
    loop = loop[loop["index"] < LOOP_FRAMES]
    loop["box"], loop["area"] = 3 * loop["box"], 9 * loop["area"]
    hours = [(f"2026-03-01T{hour:02}", DAY_FRAMES // 24) for hour in range(24)]
    with locked(folder := folder_at(path)):
        plan = begin_store(folder, footage.FULL_HD[::-1], hours, footage.RATE)
        for shard in plan.pending:
            blobs = loop.copy()
            blobs["index"] = shard.start + (loop["index"] - shard.start) % LOOP_FRAMES
            blobs = blobs[blobs["index"] < shard.stop]
            content = zlib.compress(blobs[np.argsort(blobs["index"], kind="stable")].tobytes(), 1)
            checksums = {blobs_key(shard): zlib.crc32(content)}
            receipt = json.dumps(Receipt(shard.start, shard.stop, 0, int(blobs["area"].sum()), checksums)._asdict())
            folder.write({blobs_key(shard): content, receipt_key(shard): receipt.encode()}, durable=False)
        finish(plan)
        update_tracks(plan.new)


def cost(data: Path) -> None:
    road = Store.open(store_of(data / "videos/road_motorway.mp4"))
    day = footage.kept("tracks-day.zarr", partial(_busy_day, road))
    header("A busy day of 1080p", "Seconds", "Peak, GiB")
    for command in ["count", str(day), "--line", _line(3), "--interval=15min"], ["events", str(day)]:
        start = time.perf_counter()
        out = subprocess.run([sys.executable, "-c", PEAK, *command], capture_output=True, text=True, check=True).stdout
        row(f"`{command[0]}`", time.perf_counter() - start, int(re.findall(r"VmHWM:\s*(\d+)", out)[0]) / 2**20)


def report(data: Path) -> None:
    for part in scenery, labelled, identities, counts, slow_frames, cost:
        part(data)
