"""Whole commands against OpenCV's MOG2, on all cores."""

import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain, islice, takewhile
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import av
import cv2

from benchmarks import footage
from benchmarks.tables import header, is_wanted, row
from benchmarks.timing.inputs import HEADLINE
from tensorbg_flows.cluster.machine import usable_cores
from tensorbg_storage.footage import open_footage

PEER_SECONDS = 3  # for each process
TENSORBG = sys.executable, "-m", "tensorbg"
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
    return [*TENSORBG, "run", str(video), "-o", str(store), "--no-prefect", *flags.split()]


def timed(*words: object, **variables: str) -> tuple[float, str]:
    """Run a command with some more environment variables, and return its seconds and its output."""
    start = time.perf_counter()
    done = subprocess.run(list(map(str, words)), env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{words} ended with status {done.returncode}:\n{done.stderr}")
    return time.perf_counter() - start, done.stdout


def seconds(video: Path, flags: str) -> float:
    """Of the whole command, with start-up and writing."""
    with tempfile.TemporaryDirectory(dir=footage.WORK) as folder:
        return timed(*command(video, Path(folder, "s.zarr"), flags))[0]


def compile_kernels(data: Path, flags: str = "") -> None:
    """Run on a short clip, so that no timed run has to compile."""
    seconds(footage.busy(data, 40, (640, 480)), flags)


def ratio_header(subject: str) -> None:
    titles = "Frames", "Frames a second", "MOG2", "Ratio", "Decoding alone, against MOG2", "Share of its rate"
    header(subject, *titles)


def ratio_row(name: str, source: Path, run: Callable[[], float]) -> None:
    """Compare the seconds that `run` returns with the peers, which are measured just before and after it."""
    count, before = open_footage([source]).count, peer_rate(mog2_rate, source)
    rate = count / run()
    mog2 = max(before, peer_rate(mog2_rate, source))  # the better, so that a noisy moment cannot flatter us
    decoding = peer_rate(decoding_rate, source)
    ratios = f"**{rate / mog2:.2f}**", f"{decoding / mog2:.1f}", f"{rate / decoding:.2f}"
    row(name, f"{count:,}", f"{rate:.0f}", f"{mog2:.0f}", *ratios)


def report_inputs(inputs: dict[str, Callable[[Path], Path]], data: Path) -> None:
    """Measure the default method on each of the wanted inputs."""
    ratio_header("Input")
    compile_kernels(data)
    for name, make in inputs.items():
        if is_wanted(name):
            ratio_row(name, source := make(data), partial(seconds, source, ""))


def report(data: Path) -> None:
    report_inputs(HEADLINE, data)
