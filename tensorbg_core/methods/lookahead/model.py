"""The look-ahead method. `docs/lookahead.md` walks through it.

It models whole frames, so the fit and the clean-up may use connected components and other things that are not local.
Segments of time share out the work.
"""

from collections.abc import Iterator
from functools import partial
from itertools import groupby

import numpy as np

from tensorbg_core.footage import Bytes, Footage
from tensorbg_core.image.filters import enlarge, load_word_kernels
from tensorbg_core.image.packed_masks import Mask
from tensorbg_core.image.tiles import Box
from tensorbg_core.methods.base import DECODE_NS, Detection, Model, Unit
from tensorbg_core.methods.lookahead.align import stabiliser
from tensorbg_core.methods.lookahead.cells import Y, to_cells
from tensorbg_core.methods.lookahead.clips import familiar
from tensorbg_core.methods.lookahead.clips.comparison import ClipComparer, Comparison
from tensorbg_core.methods.lookahead.constants import MIN_SIZE, OUTLINE_COST, SAMPLES
from tensorbg_core.methods.lookahead.masks import Segmenter, refined
from tensorbg_core.methods.lookahead.nearby import NearbyFrames
from tensorbg_core.methods.lookahead.schedule import Schedule
from tensorbg_core.methods.lookahead.score.evidence import EvidenceSource
from tensorbg_core.methods.lookahead.score.network import read_weights
from tensorbg_core.methods.lookahead.settings import WEIGHTS_FILE, Lookahead, usual_cell_size
from tensorbg_core.methods.lookahead.skipping import Judge, Judgement
from tensorbg_core.methods.lookahead.timetable import Timetable
from tensorbg_core.sample_cache import values_of

# Estimates for the planner.
CELL_NS = 45  # for one cell and frame
SAMPLE_BYTES = 40  # for one cell of one sample, while fitting
FRAME_BYTES, MASK_BYTES = 3, 16  # for one pixel of each frame that is held, and of the masks
PEER_BYTES = 700  # for one cell of the pictures of other clips, all together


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
        reach = self.timetable.reach
        read = range(max(unit.frames.start - reach, 0), min(unit.frames.stop + reach, self.footage.count))
        frames = NearbyFrames(self.footage, read, self.size)
        for window, numbers in groupby(unit.frames, self.timetable.window):
            held = unit.samples.get(window.samples, self._sampled)  # until the next window, which has most of them too
            yield from self._in_window(values_of(held), window.schedule, numbers, frames, segmenter, clips)

    def _sampled(self, numbers: list[int]) -> Iterator[Bytes | None]:
        return (to_cells(frame.yuv(), self.size) if frame.valid else None for frame in self.footage.frames(numbers))

    def _in_window(
        self,
        samples: dict[int, Bytes],
        schedule: Schedule,
        numbers: Iterator[int],
        frames: NearbyFrames,
        segmenter: Segmenter,
        clips: ClipComparer,
    ) -> Iterator[Detection]:
        """This is a generator of its own so that a window's memory is free before the next one is fitted."""
        if not self.timetable.is_photograph(schedule.start) and (comparison := clips.around(schedule.start)):
            samples = comparison.cleared(samples)

        def judge_by(samples: dict[int, Bytes]) -> Judge:
            return Judge(EvidenceSource(samples, self.method, schedule), frames, segmenter, self.size)

        shared, judgement = judge_by(samples) if samples else None, None
        for number in numbers:
            before, after = schedule.probes(number) if shared and self.method.uses("skipping") else (number, number)
            frames.hold(range(before - schedule.gap, after + schedule.gap + 1), is_busy=judgement is not None)
            if number not in frames:
                yield Detection(None)
                continue
            # If every sample is damaged, the frame is all that is known of its scene.
            judgement = (shared or judge_by({number: frames[number]})).judge(number, before, after)
            found = Detection(self._on_pixels(judgement, frames, number), frames.frame(number))
            if comparison := clips.around(number):
                found = self._compared(found, comparison, number, judgement, frames)
            yield found

    def _compared(
        self, found: Detection, comparison: Comparison, number: int, judgement: Judgement | None, frames: NearbyFrames
    ) -> Detection:
        """Add to a frame's detection what other clips tell."""
        place = number - self.timetable.recording(number).start
        if not place and comparison.is_telling:
            found = found._replace(standing=enlarge(comparison.standing, self.size, self.footage.shape))
        gap = self.timetable.window(number).schedule.gap
        if judgement and place % (2 * gap - 1) == 0:  # about five times a second
            known = comparison.scenery.recognise(judgement.mask, frames[number])
            found = found._replace(familiar=enlarge(known, self.size, self.footage.shape))
        return found

    def _on_pixels(self, judgement: Judgement | None, frames: NearbyFrames, number: int) -> Mask:
        if judgement is None:
            return np.zeros(self.footage.shape, np.bool_)
        mask, ground = judgement
        if self.size > self.stride and self.method.uses("detail"):
            points = refined(mask, frames[number][Y], ground, frames.luma(number), self.size, self.stride)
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
        pixel_bytes = MASK_BYTES + FRAME_BYTES * (self.timetable.reach + self.timetable.gap + 2)
        return cell_bytes * Box.whole(self.shape).area + pixel_bytes * Box.whole(self.footage.shape).area

    def seconds(self, tile: Box, frames: range) -> float:
        decoded = 1.4 * len(frames) + SAMPLES * min(self.timetable.window(frames.start).schedule.spacing, 20)
        modelled = (
            (len(frames) + 4 * SAMPLES * self.timetable.schedules_in(frames)) * Box.whole(self.shape).area * CELL_NS
        )
        return 1e-9 * (modelled + decoded * Box.whole(self.footage.shape).area * DECODE_NS)
