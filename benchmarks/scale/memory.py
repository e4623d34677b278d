"""The peak memory of whole commands, against the planner's estimate."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from dask.utils import parse_bytes

from benchmarks import footage
from benchmarks.tables import header, row
from benchmarks.timing.speed import command

# A child's own count of its peak would include what it inherited from this process.
PEAK = "from tensorbg.cli import main; main(); print(open('/proc/self/status').read())"


def measured(video: Path, flags: str) -> tuple[int, int, float]:
    """The peak bytes, the planner's estimate, and the seconds."""
    with tempfile.TemporaryDirectory(dir=footage.WORK) as folder:
        arguments, start = command(video, Path(folder, "s.zarr"), flags)[3:], time.perf_counter()
        done = subprocess.run([sys.executable, "-c", PEAK, *arguments], capture_output=True, text=True, check=True)
        elapsed = time.perf_counter() - start
    estimate = parse_bytes(re.findall(r"needs up to (.*) of memory", done.stderr)[0])
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", done.stdout)[0]), estimate, elapsed


def report(data: Path) -> None:
    header("Command", "Footage", "Peak, GiB", "Estimate, GiB")
    for flags, size, counts in (
        ("", footage.FULL_HD, (6000,)),
        ("--method tensor-log --scale 0.5 --segment 300 --set lead_in=0", (640, 480), (600, 6000)),  # the same plan
        ("--method tensor-log", footage.FULL_HD, (100,)),
    ):
        for count in counts:
            sizes = (f"{size / 2**30:.2f}" for size in measured(footage.busy(data, count, size), flags)[:2])
            row(f"`run {flags}`".replace(" `", "`"), f"{count:,} frames of {size[1]}p", *sizes)
