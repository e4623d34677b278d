"""Running detectors on labelled sequences, one sequence to a core."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any, NamedTuple

import numpy as np

import tensorbg
from benchmarks.footage import Sequence
from benchmarks.tables import header, row
from tensorbg.evaluation.confusion import Confusion
from tensorbg_core.footage import Bytes
from tensorbg_flows.cluster.machine import usable_cores

Detector = Callable[[Bytes], np.ndarray]


class Outcome(NamedTuple):
    counts: Confusion
    nanoseconds: float  # for each pixel, on one core


def ours(**options: Any) -> Detector:
    return partial(tensorbg.segment, workers=1, **options)


def _outcome(detector: Detector, sequence: Sequence) -> Outcome:
    detector(sequence.frames[:2, :32, :32])  # so that loading is not timed
    start = time.process_time()
    masks = detector(sequence.frames)
    return Outcome(sequence.score(masks), 1e9 * (time.process_time() - start) / masks.size)


def pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(usable_cores(), get_context("spawn"))


def outcomes(workers: ProcessPoolExecutor, detector: Detector, sequences: list[Sequence]) -> dict[str, Outcome]:
    longest_first = sorted(sequences, key=lambda sequence: -sequence.frames.size)
    futures = {sequence.name: workers.submit(_outcome, detector, sequence) for sequence in longest_first}
    return {sequence.name: futures[sequence.name].result() for sequence in sequences}


def f_header(title: str, sequences: list[Sequence], *more: str) -> None:
    header(title, *(sequence.name for sequence in sequences), "Mean", *more)


def f_row(title: str, counts: Iterable[Confusion], *more: object) -> None:
    scores = [confusion.f for confusion in counts]
    row(title, *scores, f"**{np.mean(scores):.3f}**", *more)
