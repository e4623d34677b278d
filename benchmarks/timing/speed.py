"""Whole commands against OpenCV's MOG2, on all cores."""

import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import chain, islice, takewhile
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import av
import cv2

from benchmarks import footage
from benchmarks.tables import header, row
from tensorbg_flows.cluster.machine import usable_cores

PEER_SECONDS = 4  # for each process
WARM_UP = 25  # frames in which MOG2 first touches its memory


def _files(source: Path) -> list[Path]:
    return sorted(source.iterdir()) if source.is_dir() else [source]


def _pictures(file: Path) -> Iterator[Any]:
    if file.suffix == ".jpg":
        yield cv2.imread(str(file))
        return
    capture = cv2.VideoCapture(str(file), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    while (picture := capture.read()[1]) is not None:
        yield picture


def _decoded(file: Path) -> Iterator[Any]:
    if file.suffix == ".jpg":
        yield from _pictures(file)
        return
    with av.open(str(file)) as container:
        container.streams.video[0].thread_count = 1
        yield from container.decode(video=0)


def _rate(work: Iterator[Any], seconds: float) -> float:
    deque(islice(work, WARM_UP), 0)
    start = time.perf_counter()
    count = sum(1 for _ in takewhile(lambda _: time.perf_counter() < start + seconds, work))
    return (count + 1) / (time.perf_counter() - start)


def mog2_rate(source: Path) -> float:
    cv2.setNumThreads(1)
    pictures = chain.from_iterable(map(_pictures, _files(source)))
    return _rate(map(cv2.createBackgroundSubtractorMOG2().apply, pictures), PEER_SECONDS)


def decoding_rate(source: Path) -> float:
    return _rate(chain.from_iterable(map(_decoded, _files(source))), PEER_SECONDS / 2)


def peer_rate(peer: Callable[[Path], float], video: Path, cores: int = 0) -> float:
    """Frames a second of one single-threaded process a core, added up. Their start-up is not counted."""
    cores = cores or usable_cores()
    with ProcessPoolExecutor(cores, get_context("spawn")) as pool:
        return sum(pool.map(peer, [video] * cores))


def command(video: Path | str, store: Path | str, flags: str) -> list[str]:
    return [sys.executable, "-m", "tensorbg", "run", str(video), "-o", str(store), "--no-prefect", *flags.split()]


def seconds(video: Path, flags: str) -> float:
    """Of the whole command, with start-up and writing."""
    with tempfile.TemporaryDirectory(dir=footage.WORK) as folder:
        start = time.perf_counter()
        subprocess.run(command(video, Path(folder, "s.zarr"), flags), check=True, capture_output=True)
        return time.perf_counter() - start


def report(data: Path) -> None:
    runs = {
        footage.FULL_HD: [
            (6000, ""),
            (6000, "--scale 0.5 --sample-fps 5"),
            (1500, "--method tensor-log"),
            (1500, "--method tensor-log --set stride=2"),
            (1500, "--method subspace"),
            (1500, "--method gmm"),
        ],
    }
    header("Command", "Footage", "Frames a second", "MOG2", "Ratio", "Time against decoding alone")
    for size, cases in runs.items():
        decoding = peer_rate(decoding_rate, footage.busy(data, 1500, size))
        for count, flags in cases:
            video = footage.busy(data, count, size)
            seconds(footage.busy(data, 10, size), flags)  # compiles
            before, rate = peer_rate(mog2_rate, video), count / seconds(video, flags)
            mog2 = max(before, peer_rate(mog2_rate, video))  # the better, so that a noisy moment cannot flatter us
            cells = f"{rate:.1f}", f"{mog2:.1f}", f"**{rate / mog2:.2f}**", f"{decoding / rate:.2f}"
            row(f"`run {flags}`".replace(" `", "`"), f"{count:,} frames of {size[1]}p", *cells)
