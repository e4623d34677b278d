"""What `changes` lists on real clips, and on three drawn days whose footage is deleted first."""

import shutil
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import tensorbg
from benchmarks import footage
from benchmarks.accuracy.yard import DAY, THEFT, Yard
from benchmarks.tables import header, row
from tensorbg.queries.times import clock_text
from tensorbg_storage.backends.folder import SNAPSHOTS

CLIPS = "videos/abandoned_object.avi", "videos/clouds.mp4", "empty/*"
FIRST_DAY = pd.Timestamp("2026-03-06")
YARD_RATE = Fraction(1, 5)


def clip_store(source: Path) -> Path:
    return footage.kept(f"changes-{source.stem}.zarr", partial(_run, source))


def yard_stores() -> Path:
    return footage.kept("changes-yard", _run_on_yard)


def _run(source: Path, path: Path) -> None:
    tensorbg.run(source, path, workers=1)


def _run_on_yard(path: Path) -> None:
    yard, recordings = Yard(), path / "footage"
    recordings.mkdir(parents=True, exist_ok=True)
    for start in range(0, 3 * DAY, DAY // 4):
        name = f"{FIRST_DAY + pd.Timedelta(seconds=start):%Y-%m-%d_%H-%M-%S}.mp4"
        times = np.arange(start, start + DAY // 4, float(1 / YARD_RATE))
        footage.encode(recordings / name, yard.frames(times), YARD_RATE, preset="ultrafast", crf="28", threads="1")
    # At so low a rate the default fits a background for every 16 frames. These settings make that six times as fast.
    tensorbg.run(recordings, path / "yard" / "{date}.zarr", workers=1, still_seconds=1800, stride=2)
    shutil.rmtree(recordings)


def _described(changes: pd.DataFrame) -> Iterator[str]:
    for each in changes.itertuples():
        times = f"{clock_text(each.before_time)} to {clock_text(each.after_time)}"
        yield f"{each.kind} at {each.left},{each.top},{each.right},{each.bottom}, {times}"


def _snapshot_share(path: Path) -> float:
    sizes = {file: file.stat().st_size for file in path.rglob("*") if file.is_file()}
    return sum(size for file, size in sizes.items() if SNAPSHOTS in file.as_posix()) / sum(sizes.values())


def report(data: Path) -> None:
    header("Footage", "Changes", "Snapshots' share of the store")
    stores = {source.name: clip_store(source) for pattern in CLIPS for source in sorted(data.glob(pattern))}
    stores[f"Three days, with a theft at {FIRST_DAY + pd.Timedelta(seconds=THEFT)}"] = yard_stores()
    for name, path in stores.items():
        row(name, "; ".join(_described(tensorbg.open_results(path).changes())) or "none", _snapshot_share(path))
