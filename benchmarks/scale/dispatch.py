"""A simulation: how many cores the driver and the scheduler could keep busy, if units took no time.

All else is real: listing, leases, coordinates, planning, TLS, publishing. The footage is a stand-in with no pixels.
"""

import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timedelta
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks import footage
from benchmarks.scale.clusters import local_cluster
from benchmarks.tables import header, row
from benchmarks.timing.speed import seconds
from tensorbg.api import request_for
from tensorbg_flows.cluster import driver
from tensorbg_flows.cluster.machine import usable_cores
from tensorbg_flows.config.files import spelled
from tensorbg_flows.run import stages
from tensorbg_flows.run.execution import execute
from tensorbg_flows.run.outcome import Summary
from tensorbg_storage.footage.archive import index
from tensorbg_storage.footage.packed import Packed
from tensorbg_storage.footage.source import Part
from tensorbg_storage.store.store import Totals
from tensorbg_storage.store.update.resume import ResumePlan

DAYS, UNITS = 112, 1800  # a day
FILES = 24  # a day
FRAMES = 86_400 * footage.RATE // UNITS  # of a unit: what a day is divided into for 1,800 cores
THREADS = 64  # of each of two workers
SHAPE = 90, 160  # small, or the planner would find no memory for so many threads


class Blank(Part):
    def read(self, *_: object) -> Any:
        raise TypeError("it has no pixels")


def unit(*_: object) -> dict[int, list[str]]:
    return {}


def _blank(path: Path, *_: object) -> Blank:
    times = Packed(np.arange(86_400 * footage.RATE // FILES) * 10**9 // footage.RATE)
    return Blank(path, 1, path.name, (0,), SHAPE, footage.RATE, times, (), ())


def _drive(folder: Path, flags: str) -> tuple[float, list[int]]:
    """In a process of its own. Returns the seconds, and its peak memory after each day."""
    words, peaks = flags.split(), []
    options = {spelled(key[2:]): value for key, value in zip(words[::2], words[1::2], strict=True)}
    request = request_for(folder / "in", folder / "out/{date}.zarr", options | {"segment": FRAMES, "prefect": False})

    def summary(resume: ResumePlan, *_: object) -> Summary:
        """The units have left no receipts to sum up."""
        assert resume.new.published() == resume.new.layout.count == UNITS * FRAMES
        peaks.append(int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024)
        return Summary(resume.new.folder.path, Totals(resume.new.layout.count, 0, 0), resume.new.layout.count, 1, 0, [])

    with (
        patch.object(driver, "unit", unit),
        patch.object(index, "index_video", _blank),
        patch.object(index.Index, "prepare", lambda *_: None),
        patch.dict(index._KINDS, Blank=Blank),
        patch.object(stages, "publish", summary),
    ):
        start = time.perf_counter()
        outcome = execute(request)
    assert not outcome.failures and len(peaks) == DAYS, outcome
    return time.perf_counter() - start, peaks


def report(data: Path) -> None:
    with tempfile.TemporaryDirectory(dir=footage.WORK) as name, local_cluster(2, THREADS, "1TB") as (_, flags):
        (folder := Path(name)).joinpath("in").mkdir()
        for file in range(DAYS * FILES):
            (folder / f"in/{datetime(2026, 1, 1) + timedelta(file / FILES):%Y%m%d_%H%M%S}.mp4").write_bytes(b"0")
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            elapsed, peaks = process.submit(_drive, folder, flags).result()
    seconds(footage.busy(data, 10), "")  # compiles
    # What a unit would take: the default method on 1080p, on one core of this machine.
    unit_seconds = FRAMES * usable_cores() * seconds(footage.busy(data, 1500), "") / 1500
    rate = DAYS * UNITS / elapsed
    header("Units", "Camera-days", "Units a second", "Seconds of a real unit", "Cores kept busy", "Driver's peak, MiB")
    memory = ", ".join(f"{peaks[day - 1] / 2**20:.0f} after {day} days" for day in (DAYS // 10, DAYS // 2, DAYS))
    row(f"{DAYS * UNITS:,}", DAYS, f"{rate:.0f}", f"{unit_seconds:.1f}", f"**{rate * unit_seconds:,.0f}**", memory)
