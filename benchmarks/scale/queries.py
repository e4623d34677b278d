"""Questions about generated days of 1080p results."""

import json
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from benchmarks import footage
from benchmarks.scale.memory import PEAK
from benchmarks.tables import header, row
from benchmarks.timing.speed import seconds
from stores import begin_store
from tensorbg_core.detector import Result
from tensorbg_storage.backends.folder import RECEIPTS
from tensorbg_storage.backends.opening import folder_at
from tensorbg_storage.store.receipts import Receipt, read_receipts
from tensorbg_storage.store.schema import SHARD_FRAMES
from tensorbg_storage.store.shard import write_shard
from tensorbg_storage.store.update.replacement import finish, locked

SHAPE, FRAMES = footage.FULL_HD[::-1], 2_000_100
KINDS, EVERY, LENGTH = 12, 10, 150  # of visits; one in every tenth shard, for half of it: 5% of the frames
GATE = "gate=700,380,1180,420,1240,860,640,800"


def _visit(kind: int) -> Iterator[Result]:
    """An ellipse that swells and shrinks crosses the frame, by way of the gate."""
    random, (y, x) = np.random.default_rng(kind), np.ogrid[-1:1:401j, -1:1:401j]
    first, rows, size = random.integers(SHARD_FRAMES - LENGTH), random.integers(250, 650, 2), random.uniform(0.4, 1, 2)
    for number in range(SHARD_FRAMES):
        mask = np.zeros(SHAPE, bool)
        if 0 <= (share := (number - first) / LENGTH) < 1:
            top, left = round(np.interp(share, (0, 1), rows)), round(share * (SHAPE[1] - 401))
            mask[top : top + 401, left : left + 401] = (y / size[0]) ** 2 + (x / size[1]) ** 2 < 0.8 + 0.2 * np.sin(
                number
            )
        yield Result(number, True, mask, {})


def _day(path: Path, day: date, kinds: Path) -> None:
    """Each shard is a copy of one of a few that were written in earnest."""
    minutes = [(f"{day}T{n // 60:02}:{n % 60:02}", min(1500, FRAMES - 1500 * n)) for n in range(-(-FRAMES // 1500))]
    with locked(folder := folder_at(path)):
        plan = begin_store(folder, SHAPE, minutes, footage.RATE)
        receipts = [
            read_receipts(folder_at(kinds / str(kind)), plan.pending[:1]).popitem()[1] for kind in range(KINDS + 1)
        ]
        for number, shard in enumerate(plan.pending):
            kind = KINDS if number % EVERY else number // EVERY % KINDS
            keys = {key: re.sub("/c/0", f"/c/{number}", key) for key in receipts[kind].values}
            for old, new in keys.items():
                (path / new).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(kinds / str(kind) / old, path / new)
            files = {new: receipts[kind].files[old] for old, new in keys.items()}
            receipt = Receipt(shard.start, shard.stop, 0, receipts[kind].foreground, files)
            (path / RECEIPTS / f"{shard.start:010}-{shard.stop:010}.json").write_text(json.dumps(receipt._asdict()))
        finish(plan)


def _archive(folder: Path) -> None:
    for kind in range(KINDS + 1):
        with locked(sample := folder_at(folder / ".kinds" / str(kind))):
            layout = begin_store(sample, SHAPE, [(None, SHARD_FRAMES)], footage.RATE).new.layout
            empty = (Result(number, True, np.zeros(SHAPE, bool), {}) for number in range(SHARD_FRAMES))
            write_shard(sample, layout, range(SHARD_FRAMES), _visit(kind) if kind < KINDS else empty)
    for day in (date(2026, 3, 1) + timedelta(n) for n in range(30)):
        _day(folder / f"gate/{day}.zarr", day, folder / ".kinds")


def _asked(*words: object) -> tuple[float, float, int]:
    """Seconds of the whole command, its peak in GiB, and the rows of its table."""
    start, arguments = time.perf_counter(), [*map(str, words), "--region", GATE, "--all-motion", "--format=csv"]
    out = subprocess.run([sys.executable, "-c", PEAK, *arguments], capture_output=True, text=True, check=True).stdout
    return (
        time.perf_counter() - start,
        int(re.findall(r"VmHWM:\s*(\d+)", out)[0]) / 2**20,
        len(re.findall("^gate", out, re.MULTILINE)),
    )


def report(data: Path) -> None:
    seconds(footage.busy(data, 10), "")  # compiles
    archive, rate = footage.kept("archive", _archive), 6000 / seconds(footage.busy(data, 6000), "")
    header("Command", "Days", "Rows", "Seconds", "Peak, GiB", "Times as fast as `run`")
    for name, days in ("events", 1), ("activity", 3), ("activity", 10), ("activity", 30):
        elapsed, peak, rows = _asked(name, archive, "--until", date(2026, 3, days))
        row(
            f"`{name}`",
            days,
            f"{rows:,}",
            f"{elapsed:.1f}",
            f"{peak:.2f}",
            f"**{days * FRAMES / rate / elapsed:,.0f}**",
        )
