"""The papers' methods, and the default method with less detail, against MOG2 at 1080p."""

from functools import partial
from pathlib import Path

from benchmarks import footage
from benchmarks.tables import is_wanted
from benchmarks.timing.speed import compile_kernels, ratio_header, ratio_row, seconds

FRAMES = {
    "--method subspace": 1500,
    "--method gmm": 1500,
    "--method tensor-log": 1500,
    "--method tensor-log --set stride=2": 1500,
    "--scale 0.5 --sample-fps 5": 6000,
}


def report(data: Path) -> None:
    ratio_header("Command")
    for flags, count in FRAMES.items():
        if is_wanted(flags):
            compile_kernels(data, flags)
            ratio_row(f"`run {flags}`", video := footage.busy(data, count), partial(seconds, video, flags))
