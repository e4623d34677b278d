"""The look-ahead method. `docs/lookahead.md` walks through it.

It models whole frames, so the fit and the clean-up may use connected components and other things that are not local.
Segments of time share out the work.
"""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from tensorbg_core.footage import Bytes, Footage, Frame
from tensorbg_core.graphcut.cut import Mask
from tensorbg_core.image.cropping import crop
from tensorbg_core.image.filters import enlarge
from tensorbg_core.image.tiles import Box
from tensorbg_core.methods.base import DECODE_NS, Detection, Model, Unit
from tensorbg_core.methods.lookahead import masks
from tensorbg_core.methods.lookahead.align import stabiliser as shake
from tensorbg_core.methods.lookahead.align.stabiliser import STILL, Shift
from tensorbg_core.methods.lookahead.cells import to_cells
from tensorbg_core.methods.lookahead.fit import background
from tensorbg_core.methods.lookahead.fit.window import Window
from tensorbg_core.methods.lookahead.masks import Finder, in_detail
from tensorbg_core.methods.lookahead.schedule import SAMPLES, WITHIN, Schedule
from tensorbg_core.methods.lookahead.settings import Lookahead, usual_cell_size

MIN_SIZE = 6  # pixels, or two cells if that is more
CELL_NS = 45  # for one cell and frame
SAMPLE_BYTES = 40  # for one cell of one sample, while fitting


class LookaheadModel(Model):
    def __init__(self, method: Lookahead, footage: Footage) -> None:
        self.method, self.footage, self.stride = method, footage, method.stride
        self.size = (method.cell_size or usual_cell_size(footage.shape)) * method.stride
        self.shape = Box.whole(footage.shape).sampled(self.size).shape
        self.schedule = Schedule.of(footage.count, footage.rate, method.still_seconds)
        self.least_area = ((method.min_size or max(MIN_SIZE, 2 * self.size)) / self.size) ** 2  # cells

    def detect(self, unit: Unit) -> Iterator[Detection]:
        find = Finder(self.method, self.shape, self.least_area)
        frames = self.footage.frames(unit.frames)
        for samples, numbers in groupby(unit.frames, self.schedule.samples):
            held = unit.samples.get(samples, self._sampled)  # until the next window, which has most of them too
            pictures = {number: share.value for number, share in held.items() if share.value is not None}
            yield from self._in_window(pictures, zip(numbers, frames, strict=False), find)

    def _in_window(
        self, pictures: dict[int, Bytes], frames: Iterator[tuple[int, Frame]], find: Finder
    ) -> Iterator[Detection]:
        """The window's memory is free before the next one is fitted."""
        shared = Window(pictures, self.method, self.schedule.still) if pictures else None
        for number, frame in frames:
            if not frame.valid:
                yield Detection(None)
                continue
            planes = frame.yuv()
            cells = to_cells(planes, self.size)
            # With every sample damaged, the frame is all that is known of its scene.
            window = shared or Window({number: cells}, self.method, self.schedule.still)
            aligned, usual, settled = window.view(number, cells)
            mask = _moved_back(find(aligned.relit, usual, settled), aligned.shift)
            points = self._points(mask, cells[0], _moved_back(aligned.relit.ground, aligned.shift), planes[0])
            yield Detection(enlarge(points, self.stride, self.footage.shape), frame)

    def _sampled(self, numbers: list[int]) -> Iterator[Bytes | None]:
        return (to_cells(frame.yuv(), self.size) if frame.valid else None for frame in self.footage.frames(numbers))

    def _points(self, mask: Mask, luma: Bytes, ground: Bytes, pixels: Bytes) -> Mask:
        if self.size > self.stride and self.method.uses("detail"):
            return in_detail(mask, luma, ground, pixels, self.size, self.stride)
        return enlarge(mask, self.size // self.stride, Box.whole(self.footage.shape).sampled(self.stride).shape)

    def stable_frames(self, unchanged: int, count: int) -> int:
        before = Schedule.of(count, self.footage.rate, self.method.still_seconds)
        for start in range(0, unchanged, WITHIN * self.schedule.spacing):
            samples = self.schedule.samples(start)
            if samples != before.samples(start) or samples[-1] >= unchanged:
                return start
        return unchanged

    def load_kernels(self) -> None:
        pixels = np.zeros((16, 16), np.uint8)
        cells = to_cells((pixels, pixels[:8, :8], pixels[:8, :8]), 4)
        masks.rehearse(cells)
        shake.rehearse(cells)
        background.rehearse(cells)

    def memory(self, tile: Box) -> int:
        return SAMPLE_BYTES * SAMPLES * Box.whole(self.shape).area + 40 * Box.whole(self.footage.shape).area

    def seconds(self, tile: Box, frames: range) -> float:
        decoded = 1.4 * len(frames) + SAMPLES * min(self.schedule.spacing, 20)
        modelled = (len(frames) + 4 * SAMPLES) * Box.whole(self.shape).area * CELL_NS
        return 1e-9 * (modelled + decoded * Box.whole(self.footage.shape).area * DECODE_NS)


def _moved_back(picture: np.ndarray, shift: Shift) -> np.ndarray:
    """From the background's place to the frame's, by whole cells."""
    if shift == STILL:
        return picture
    down, right = map(round, shift)
    out = np.empty_like(picture)
    crop(picture, Box(-down, -right, len(picture) - down, picture.shape[1] - right), out)
    return out
