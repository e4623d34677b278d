"""The look-ahead method. `docs/lookahead.md` walks through it.

It models whole frames, so the fit and the clean-up may use connected components and other things that are not local.
Segments of time share out the work.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from tensorbg_core.footage import Bytes, Footage, Frame
from tensorbg_core.image.filters import enlarge
from tensorbg_core.image.packed_masks import Mask
from tensorbg_core.image.tiles import Box
from tensorbg_core.methods.base import DECODE_NS, Detection, Model, Unit
from tensorbg_core.methods.lookahead.align import stabiliser
from tensorbg_core.methods.lookahead.cells import Y, to_cells
from tensorbg_core.methods.lookahead.constants import MIN_SIZE, OUTLINE_COST, SAMPLES, WITHIN
from tensorbg_core.methods.lookahead.masks import Segmenter, moved, refined
from tensorbg_core.methods.lookahead.schedule import Schedule
from tensorbg_core.methods.lookahead.score.evidence import EvidenceSource
from tensorbg_core.methods.lookahead.score.network import read_weights
from tensorbg_core.methods.lookahead.settings import WEIGHTS_FILE, Lookahead, usual_cell_size

# Estimates for the planner.
CELL_NS = 45  # for one cell and frame
SAMPLE_BYTES = 40  # for one cell of one sample, while fitting


class _ReadFrame(NamedTuple):
    """A frame with all that is needed to judge it, apart from the samples."""

    number: int
    frame: Frame
    pixels: Bytes | None  # its Y; None if it is damaged
    nearby: dict[int, Bytes]  # the cells of the undamaged frames around it and of itself, by number


class LookaheadModel(Model):
    """Fits one window after another, and for each frame gathers evidence, scores it and cuts the scores."""

    def __init__(self, method: Lookahead, footage: Footage) -> None:
        self.method, self.footage, self.stride = method, footage, method.stride
        self.size = (method.cell_size or usual_cell_size(footage.shape)) * method.stride
        self.shape = Box.whole(footage.shape).sampled(self.size).shape
        self.schedule = Schedule.of(footage.count, footage.rate, method.still_seconds)
        self.least_area = ((method.min_size or max(MIN_SIZE, 2 * self.size)) / self.size) ** 2  # cells
        self.weights = read_weights(WEIGHTS_FILE)

    def detect(self, unit: Unit) -> Iterator[Detection]:
        outline_cost = OUTLINE_COST if self.method.uses("cut") else 0
        segmenter = Segmenter(self.weights, self.shape, outline_cost, self.least_area)
        for samples, frames in groupby(self._read(unit.frames), lambda read: self.schedule.samples(read.number)):
            held = unit.samples.get(samples, self._sampled)  # until the next window, which has most of them too
            pictures = {number: share.value for number, share in held.items() if share.value is not None}
            yield from self._in_window(pictures, frames, segmenter)

    def _read(self, numbers: range) -> Iterator[_ReadFrame]:
        """Yield each of these frames once its later neighbour has been read too."""
        gap = self.schedule.gap
        wanted = range(max(numbers.start - gap, 0), min(numbers.stop + gap, self.footage.count))
        decoded = zip(wanted, self.footage.frames(wanted), strict=True)
        waiting: dict[int, tuple[Frame, Bytes | None]] = {}
        nearby: dict[int, Bytes] = {}
        for number in numbers:
            while min(number + gap, wanted[-1]) not in waiting:
                later, frame = next(decoded)
                waiting[later] = frame, None
                if frame.valid:
                    planes = frame.yuv()
                    waiting[later], nearby[later] = (frame, planes[Y]), to_cells(planes, self.size)
            waiting = {other: held for other, held in waiting.items() if other >= number}
            nearby = {other: cells for other, cells in nearby.items() if other >= number - gap}
            yield _ReadFrame(number, *waiting[number], nearby)

    def _sampled(self, numbers: list[int]) -> Iterator[Bytes | None]:
        return (to_cells(frame.yuv(), self.size) if frame.valid else None for frame in self.footage.frames(numbers))

    def _in_window(
        self, samples: dict[int, Bytes], frames: Iterator[_ReadFrame], segmenter: Segmenter
    ) -> Iterator[Detection]:
        """This is a generator of its own so that a window's memory is free before the next one is fitted."""
        shared = EvidenceSource(samples, self.method, self.schedule) if samples else None
        for number, frame, pixels, nearby in frames:
            if pixels is None:
                yield Detection(None)
                continue
            # If every sample is damaged, the frame is all that is known of its scene.
            source = shared or EvidenceSource({number: nearby[number]}, self.method, self.schedule)
            evidence = source.evidence(number, nearby)
            ground = moved(evidence.ground, evidence.shift)
            yield Detection(self._on_pixels(segmenter.mask(evidence), nearby[number][Y], ground, pixels), frame)

    def _on_pixels(self, mask: Mask, luma: Bytes, ground: Bytes, pixels: Bytes) -> Mask:
        if not mask.any():
            return np.zeros(self.footage.shape, np.bool_)
        if self.size > self.stride and self.method.uses("detail"):
            points = refined(mask, luma, ground, pixels, self.size, self.stride)
            return enlarge(points, self.stride, self.footage.shape)
        return enlarge(mask, self.size, self.footage.shape)

    def stable_frames(self, unchanged: int, count: int) -> int:
        before = Schedule.of(count, self.footage.rate, self.method.still_seconds)
        stable = unchanged
        if not unchanged == count == self.footage.count:
            stable = max(0, unchanged - self.schedule.gap)  # the last frames have another later neighbour
        for start in range(0, stable, WITHIN * self.schedule.spacing):
            samples = self.schedule.samples(start)
            if samples != before.samples(start) or samples[-1] >= unchanged:
                return start
        return stable

    def load_kernels(self) -> None:
        pixels = np.zeros((16, 16), np.uint8)
        cells = to_cells((pixels, pixels[:8, :8], pixels[:8, :8]), 4)
        refined(np.ones(cells.shape[1:], np.bool_), cells[Y], cells[Y], pixels, 4, 1)
        stabiliser.load_kernels(cells)

    def memory(self, tile: Box) -> int:
        return SAMPLE_BYTES * SAMPLES * Box.whole(self.shape).area + 40 * Box.whole(self.footage.shape).area

    def seconds(self, tile: Box, frames: range) -> float:
        decoded = 1.4 * len(frames) + SAMPLES * min(self.schedule.spacing, 20)
        modelled = (len(frames) + 4 * SAMPLES) * Box.whole(self.shape).area * CELL_NS
        return 1e-9 * (modelled + decoded * Box.whole(self.footage.shape).area * DECODE_NS)
