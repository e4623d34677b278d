"""Models that fit each whole grey frame with some training frames, and score the signed residual (Xue et al. 2013)."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.footage import Bytes, Footage, Frame
from tensorbg_core.graphcut import cut
from tensorbg_core.image.cropping import crop
from tensorbg_core.image.feature_kernels import Grid
from tensorbg_core.image.filters import enlarge
from tensorbg_core.image.tiles import Box
from tensorbg_core.methods.base import DECODE_NS, Detection, Model, Unit
from tensorbg_core.methods.subspace import kernels as fitting
from tensorbg_core.methods.subspace.kernels import LANES, SCORE_SCALE
from tensorbg_core.methods.subspace.settings import Fitted
from tensorbg_core.simd.compiler import aligned, round_up


def training_numbers(frame: int, count: int, samples: int, spacing: int) -> list[int]:
    """Choose the training frames of `frame`: the last `samples` multiples of `spacing` before it.

    The first frames have too little past, so they borrow from the future: they all use the first `samples` multiples.
    A clip too short for those gets a finer grid. No frame trains on itself.
    """
    spacing = max(1, min(spacing, count // samples))
    first = max(0, (frame - 1) // spacing - samples + 1)
    return [number for number in range(first * spacing, count, spacing)[:samples] if number != frame]


def rounded(values: np.ndarray) -> np.ndarray:
    """Round a result of LAPACK, whose last bits vary between processors."""
    return np.rint(values * 2**16) / 2**16


class FittedModel(Model):
    """Fits whole frames. A model holds its training frames, so it serves one unit at a time."""

    nanoseconds: ClassVar[float]  # for one cell and frame

    def __init__(self, method: Fitted, footage: Footage) -> None:
        self.method, self.footage = method, footage
        self.stride, self.smooth = method.stride, round(SCORE_SCALE * method.smooth)
        self.threshold = round(SCORE_SCALE * (method.threshold + method.sparsity))
        self.shape = Box.whole(footage.shape).sampled(self.stride).shape
        self.padded = self.shape[0], round_up(self.shape[1], fitting.GROUP * LANES)

    @abstractmethod
    def train(self, frames: dict[int, Bytes]) -> None:
        """Take a new set of training frames, by number. There is at least one."""

    @abstractmethod
    def fill_scores(self, grey: Bytes, scores: NDArray[np.int16]) -> None:
        """Fit a grey frame with the training frames, and fill the (2, rows, columns) scores of its residual."""

    def grey(self, frame: Frame) -> Bytes | None:
        """Return the frame in grey at the model's size, or None if it is damaged."""
        if not frame.valid:
            return None
        box = Box(0, 0, self.padded[0] * self.stride, self.padded[1] * self.stride + self.stride)
        luma, grey = np.empty(box.shape, np.uint8), aligned(self.padded, np.uint8, np.empty)
        crop(frame.yuv()[0], box, luma)
        fitting.shrink(Grid(self.stride), luma, grey)
        grey[:, self.shape[1] :] = 0
        return grey

    def detect(self, unit: Unit) -> Iterator[Detection]:
        """Cut what is brighter than the background and what is darker, each by itself, and take their union."""
        cutter = cut.Cutter(self.shape, self.smooth)
        for frame, scores in self.score(unit):
            if scores is None:
                yield Detection(None)
            else:
                brighter, darker = map(cutter.cut, scores)
                yield Detection(enlarge(brighter | darker, self.stride, self.footage.shape), frame)

    def score(self, unit: Unit) -> Iterator[tuple[Frame, NDArray[np.int16] | None]]:
        """Yield each frame with its (2, rows, columns) scores for being brighter and darker, or None if damaged."""
        scores = aligned((2, *self.padded), np.int16)
        trained: list[int] = []
        for number, frame in zip(unit.frames, self.footage.frames(unit.frames), strict=True):
            wanted = training_numbers(number, self.footage.count, self.method.samples, self.method.spacing)
            samples = unit.samples.get(wanted, lambda numbers: map(self.grey, self.footage.frames(numbers)))
            training = {other: sample.value for other, sample in samples.items() if sample.value is not None}
            # This frame may train the next one, so it goes into the cache too, where it need not be decoded again.
            current = unit.samples.get([number], partial(self._grey_once, frame))
            grey = current[number].value
            if grey is None:
                yield frame, None
                continue
            if not training:
                scores[:] = -1
            else:
                if list(training) != trained:
                    self.train(training)
                    trained = list(training)
                self.fill_scores(grey, scores)
            yield frame, scores[..., : self.shape[1]]

    def _grey_once(self, frame: Frame, _numbers: list[int]) -> Iterator[Bytes | None]:
        yield self.grey(frame)

    def stable_frames(self, unchanged: int, count: int) -> int:
        """The first frames train on later ones, so none is stable unless all of those are unchanged."""
        return unchanged if unchanged >= self.method.samples * self.method.spacing else 0

    def memory(self, tile: Box) -> int:
        return (3 * self.method.samples + 16 + cut.BYTES_PER_PIXEL + self.stride**2) * self.padded[0] * self.padded[1]

    def seconds(self, tile: Box, frames: range) -> float:
        decoded = len(frames) + self.method.samples * self.method.spacing
        fitted = len(frames) * Box.whole(self.shape).area * self.nanoseconds
        return 1e-9 * (fitted + decoded * Box.whole(self.footage.shape).area * DECODE_NS)
