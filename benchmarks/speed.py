"""Whole commands against OpenCV's MOG2, on all cores."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from multiprocessing import get_context
from pathlib import Path

import av
import cv2

from benchmarks import footage
from benchmarks.tables import header, row
from tensorbg_flows.machine import usable_cores

PEER_FRAMES = 250  # for each process
WARM_UP = 25  # frames in which MOG2 first touches its memory


def mog2_rate(video: Path) -> float:
    cv2.setNumThreads(1)
    capture = cv2.VideoCapture(str(video), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    model = cv2.createBackgroundSubtractorMOG2()
    for number in range(WARM_UP + PEER_FRAMES):
        if number == WARM_UP:
            start = time.perf_counter()
        model.apply(capture.read()[1])
    return PEER_FRAMES / (time.perf_counter() - start)


def decoding_rate(video: Path) -> float:
    with av.open(str(video)) as container:
        container.streams.video[0].thread_count = 1
        start = time.perf_counter()
        return sum(1 for _ in islice(container.decode(video=0), 6 * PEER_FRAMES)) / (time.perf_counter() - start)


def peer_rate(peer: Callable[[Path], float], video: Path, cores: int = 0) -> float:
    """Frames a second of one single-threaded process a core, added up. Their start-up is not counted."""
    cores = cores or usable_cores()
    with ProcessPoolExecutor(cores, get_context("spawn")) as pool:
        return sum(pool.map(peer, [video] * cores))


def command(video: Path, store: Path, flags: str) -> list[str]:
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
        (640, 480): [(6000, "")],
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
