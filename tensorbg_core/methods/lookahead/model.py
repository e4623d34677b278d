"""The look-ahead method. `docs/lookahead.md` walks through it.

It models whole frames, so the fit and the clean-up may use connected components and other things that are not local.
Segments of time share out the work.
"""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from tensorbg_core.footage import Bytes, Footage, Frame
from tensorbg_core.image.filters import enlarge, load_word_kernels
from tensorbg_core.image.packed_masks import Mask
from tensorbg_core.image.tiles import Box
from tensorbg_core.methods.base import DECODE_NS, Detection, Model, Unit
from tensorbg_core.methods.lookahead.align import stabiliser
from tensorbg_core.methods.lookahead.cells import Y, to_cells
from tensorbg_core.methods.lookahead.clips import familiar
from tensorbg_core.methods.lookahead.clips.comparison import ClipComparer, Comparison
from tensorbg_core.methods.lookahead.constants import MIN_SIZE, OUTLINE_COST, SAMPLES
from tensorbg_core.methods.lookahead.masks import Segmenter, moved, refined
from tensorbg_core.methods.lookahead.schedule import Schedule
from tensorbg_core.methods.lookahead.score.evidence import EvidenceSource
from tensorbg_core.methods.lookahead.score.network import read_weights
from tensorbg_core.methods.lookahead.settings import WEIGHTS_FILE, Lookahead, usual_cell_size
from tensorbg_core.methods.lookahead.timetable import Timetable
from tensorbg_core.sample_cache import values_of

# Estimates for the planner.
CELL_NS = 45  # for one cell and frame
SAMPLE_BYTES = 40  # for one cell of one sample, while fitting
PEER_BYTES = 700  # for one cell of the pictures of other clips, all together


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
        self.timetable = Timetable(footage.count, footage.rate, footage.gaps, method.still_seconds)
        self.least_area = ((method.min_size or max(MIN_SIZE, 2 * self.size)) / self.size) ** 2  # cells
        self.weights = read_weights(WEIGHTS_FILE)

    def detect(self, unit: Unit) -> Iterator[Detection]:
        outline_cost = OUTLINE_COST if self.method.uses("cut") else 0
        segmenter = Segmenter(self.weights, self.shape, outline_cost, self.least_area)
        clips = ClipComparer(self.timetable, self.method.sensitivity, partial(unit.samples.get, read=self._sampled))
        for window, frames in groupby(self._read(unit.frames), lambda read: self.timetable.window(read.number)):
            held = unit.samples.get(window.samples, self._sampled)  # until the next window, which has most of them too
            yield from self._in_window(values_of(held), window.schedule, frames, segmenter, clips)

    def _read(self, numbers: range) -> Iterator[_ReadFrame]:
        """Yield each of these frames once its later neighbour has been read too."""
        gap = self.timetable.gap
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
        self,
        samples: dict[int, Bytes],
        schedule: Schedule,
        frames: Iterator[_ReadFrame],
        segmenter: Segmenter,
        clips: ClipComparer,
    ) -> Iterator[Detection]:
        """This is a generator of its own so that a window's memory is free before the next one is fitted."""
        if not self.timetable.has_photographs and (comparison := clips.around(schedule.start)):
            samples = comparison.cleared(samples)
        shared = EvidenceSource(samples, self.method, schedule) if samples else None
        for number, frame, pixels, nearby in frames:
            if pixels is None:
                yield Detection(None)
                continue
            # If every sample is damaged, the frame is all that is known of its scene.
            source = shared or EvidenceSource({number: nearby[number]}, self.method, schedule)
            evidence = source.evidence(number, nearby)
            ground = moved(evidence.ground, evidence.shift)
            mask = segmenter.mask(evidence)
            found = Detection(self._on_pixels(mask, nearby[number][Y], ground, pixels), frame)
            comparison = clips.around(number)
            yield self._compared(found, comparison, number, mask, nearby[number]) if comparison else found

    def _compared(self, found: Detection, comparison: Comparison, number: int, mask: Mask, cells: Bytes) -> Detection:
        """Add to a frame's detection what other clips tell, given its mask of cells and those cells."""
        place = number - self.timetable.recording(number).start
        if not place:
            found = found._replace(standing=enlarge(comparison.standing, self.size, self.footage.shape))
        if mask.any() and place % (2 * self.timetable.gap - 1) == 0:  # about five times a second
            known = comparison.scenery.recognise(mask, cells)
            found = found._replace(familiar=enlarge(known, self.size, self.footage.shape))
        return found

    def _on_pixels(self, mask: Mask, luma: Bytes, ground: Bytes, pixels: Bytes) -> Mask:
        if not mask.any():
            return np.zeros(self.footage.shape, np.bool_)
        if self.size > self.stride and self.method.uses("detail"):
            points = refined(mask, luma, ground, pixels, self.size, self.stride)
            return enlarge(points, self.stride, self.footage.shape)
        return enlarge(mask, self.size, self.footage.shape)

    def stable_frames(self, unchanged: int, count: int) -> int:
        return self.timetable.stable_frames(unchanged, count)

    def load_kernels(self) -> None:
        pixels = np.zeros((16, 16), np.uint8)
        cells = to_cells((pixels, pixels[:8, :8], pixels[:8, :8]), 4)
        refined(np.ones(cells.shape[1:], np.bool_), cells[Y], cells[Y], pixels, 4, 1)
        stabiliser.load_kernels(cells)
        familiar.load_kernels(cells)
        load_word_kernels()

    def memory(self, tile: Box) -> int:
        cell_bytes = SAMPLE_BYTES * SAMPLES + (PEER_BYTES if self.footage.gaps.resumes else 0)
        return cell_bytes * Box.whole(self.shape).area + 40 * Box.whole(self.footage.shape).area

    def seconds(self, tile: Box, frames: range) -> float:
        decoded = 1.4 * len(frames) + SAMPLES * min(self.timetable.window(frames.start).schedule.spacing, 20)
        modelled = (
            (len(frames) + 4 * SAMPLES * self.timetable.schedules_in(frames)) * Box.whole(self.shape).area * CELL_NS
        )
        return 1e-9 * (modelled + decoded * Box.whole(self.footage.shape).area * DECODE_NS)
