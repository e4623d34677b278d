"""Many files against one: planning, a run with nothing new, and the rate on one-minute files."""

import shutil
import subprocess
import time
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks import footage
from benchmarks.tables import header, row
from benchmarks.timing.speed import command, seconds
from tensorbg_storage.footage import open_footage

SMALL = 160, 120


def _folder(name: str, video: Path, count: int) -> Path:
    """Copies of a video, a minute apart."""

    def write(folder: Path) -> None:
        for minute in range(count):
            path = folder / f"{datetime(2026, 3, 1) + timedelta(minutes=minute):%F/%H/%M.%S}.mp4"
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(video, path)

    return footage.kept(name, write)


def report(data: Path) -> None:
    small = footage.busy(data, 5, SMALL)
    header("Files of five frames", "Listing and indexing, ms a file")
    for count in 1000, 10_000:
        folder, start = _folder(f"small-{count}", small, count), time.perf_counter()
        open_footage([folder])
        row(f"{count:,}", f"{1000 * (time.perf_counter() - start) / count:.2f}")

    header("10,000 such files", "First run, s", "With nothing new, s", "Share")
    shutil.rmtree(stores := footage.WORK / "days", ignore_errors=True)
    times = []
    for _ in range(2):
        start = time.perf_counter()
        subprocess.run(command(folder, stores / "{date}.zarr", ""), check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    row("a store a day", f"{times[0]:.1f}", f"{times[1]:.1f}", f"**{times[1] / times[0]:.1%}**")

    header("6,000 frames of 480p", "One file, s", "One-minute files, s", "Ratio of rates")
    minutes = _folder("minutes", footage.busy(data, 1500, (640, 480)), 4)
    one, many = seconds(footage.busy(data, 6000, (640, 480)), ""), seconds(minutes, "")
    row("`run`", f"{one:.1f}", f"{many:.1f}", f"**{one / many:.2f}**")
