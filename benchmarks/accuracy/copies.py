"""The default method on altered copies of the labelled sequences, to show what only suits the originals.

The shipped weights were trained on these scenes. `python -m training cross-validate` scores unseen ones.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

import tensorbg
from benchmarks import footage
from benchmarks.accuracy.scoring import f_header, f_row, ours, outcomes, pool
from benchmarks.footage import Sequence
from tensorbg.evaluation.confusion import Confusion
from tensorbg.evaluation.masks import evaluate
from tensorbg_core.footage import Bytes


def _each(sequence: Sequence, frame: Callable[[Bytes], Bytes], truth: Callable[[Bytes], Bytes]) -> Sequence:
    frames = np.stack([frame(picture) for picture in sequence.frames])
    return Sequence(sequence.name, frames, {number: truth(mask) for number, mask in sequence.truths.items()})


def _labels(truth: Bytes, size: tuple[int, int]) -> Bytes:
    return cv2.resize(truth, size, interpolation=cv2.INTER_NEAREST_EXACT)


def _turned(sequence: Sequence) -> Sequence:
    return _each(sequence, np.rot90, np.rot90)


def _reversed(sequence: Sequence) -> Sequence:
    last = len(sequence.frames) - 1
    return Sequence(sequence.name, sequence.frames[::-1], {last - n: mask for n, mask in sequence.truths.items()})


def _halved(sequence: Sequence) -> Sequence:
    size = sequence.frames.shape[2] // 2, sequence.frames.shape[1] // 2
    return _each(sequence, lambda f: cv2.resize(f, size, interpolation=cv2.INTER_AREA), lambda t: _labels(t, size))


def _grey(sequence: Sequence) -> Sequence:
    return _each(sequence, lambda frame: cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), lambda truth: truth)


def _compressed(sequence: Sequence) -> Sequence:
    video = footage.kept(f"{sequence.name}-crf33.mp4", lambda path: footage.encode(path, sequence.frames, crf="33"))
    return Sequence(sequence.name, np.stack(list(footage.frames_of(video))), sequence.truths)


def _enlarged(sequence: Sequence) -> Confusion:
    """Score a copy with 1,080 lines, as H.264, through `tensorbg.run`."""
    size = 2 * round(540 * sequence.frames.shape[2] / sequence.frames.shape[1]), 1080
    video = footage.kept(
        f"{sequence.name}-1080.mp4", lambda p: footage.encode(p, footage.resized(sequence.frames, size))
    )
    with tempfile.TemporaryDirectory(dir=footage.WORK) as folder:
        tensorbg.run(video, Path(folder, "s.zarr"), prefect=False)
        return evaluate(Path(folder, "s.zarr"), ((n, _labels(truth, size)) for n, truth in sequence.truths.items()))[0]


def report(data: Path) -> None:
    sequences = footage.sequences(data)
    f_header("F on copies", sequences)
    f_row("1,080 lines, H.264", map(_enlarged, sequences))
    copies = {"turned": _turned, "reversed": _reversed, "half size": _halved, "grey": _grey, "CRF 33": _compressed}
    with pool() as workers:
        for title, alter in copies.items():
            found = outcomes(workers, ours(), [alter(sequence) for sequence in sequences])
            f_row(title, (outcome.counts for outcome in found.values()))
