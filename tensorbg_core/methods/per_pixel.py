"""Models that keep a state for each pixel, and so can work on one tile of the frame at a time.

Such a model scores the cells of a grid, which has every `stride`-th pixel. A positive score speaks for foreground.
The mask is the minimum cut of the scores, which `graphcut.seams` makes exact across the borders of tiles.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.footage import Bytes, Frame
from tensorbg_core.graphcut import cut, seams
from tensorbg_core.image.cropping import PictureBatch
from tensorbg_core.image.feature_kernels import STRIP
from tensorbg_core.image.filters import enlarge
from tensorbg_core.image.packed_masks import Mask, TileMask
from tensorbg_core.image.tiles import Box
from tensorbg_core.methods.base import DECODE_NS, Detection, Model, Unit
from tensorbg_core.simd.compiler import aligned, round_up
from tensorbg_core.tensor_fields import TensorSource


class Scored(NamedTuple):
    """The scores of one frame. The arrays are overwritten when the next frame is asked for."""

    scores: NDArray[np.int16] | None  # (rows, columns), or None for a damaged frame
    frame: Frame | None = None  # this and the state are given only for frames whose tensor fields are stored
    state: NDArray[Any] | None = None


class PerPixelModel(Model):
    """Frames are learnt in batches, so that a block's state is fetched once a batch. Damaged frames are passed over."""

    tiled = True
    batch_length: ClassVar[int]  # frames; it changes no result
    nanoseconds: ClassVar[float]  # for one cell and frame
    stride: int  # pixels from cell to cell
    smooth: int  # the cut's cost for one cell of outline, in units of score
    lead_in: int  # frames that the model learns from before those that it scores

    @property
    def reach(self) -> int:
        """How many pixels a cell's features look to each side."""
        return 1

    @property
    def grid(self) -> Box:
        """All the cells of a frame."""
        return Box.whole(self.footage.shape).sampled(self.stride)

    @abstractmethod
    def first_frame(self, unit: Unit) -> int:
        """Return the frame at which learning starts. A negative number means frame 0."""

    @abstractmethod
    def new_state(self, cells: Box) -> NDArray[Any]:
        """Make the state of cells that have seen no frame."""

    @abstractmethod
    def state_bytes(self) -> int:
        """Count the bytes of one cell's state."""

    @abstractmethod
    def learn(self, state: NDArray[Any], pictures: Bytes, seen: NDArray[np.int64], scores: NDArray[np.int16]) -> None:
        """Update the state with a batch of pictures, and fill `scores` (rows, time, columns).

        `seen` holds the frame numbers of all the pictures so far, and ends with those of this batch.
        """

    def background(self, state: NDArray[Any], cells: Box) -> TensorSource | None:
        """Return a function that reads the background's tensors from the state of `cells`, if the model has any."""
        return None

    def detect(self, unit: Unit) -> Iterator[Detection]:
        cells = self._haloed(unit.tile, unit.field_grid.radius if unit.field_grid else 0)
        cutter = seams.TileCutter(unit.tile.sampled(self.stride), cells, self.grid.shape, self.smooth)
        for scores, frame, state in self.score(unit, cells):
            background = None if state is None else self.background(state, cells)
            yield Detection(None if scores is None else cutter(scores), frame, background)

    def score(self, unit: Unit, cells: Box) -> Iterator[Scored]:
        """Yield the scores of `cells` for each of `unit.frames`. No cell's score depends on the choice of cells."""
        state, pictures = self.new_state(cells), PictureBatch(cells, self.stride, self.reach, self.batch_length)
        scores = aligned((cells.shape[0], self.batch_length, round_up(cells.shape[1], STRIP)), np.int16)
        numbers = range(max(0, self.first_frame(unit)), unit.frames.stop)
        seen, age = np.empty(len(numbers), np.int64), 0
        batch: dict[int, int | None] = {}  # the place of each frame among the pictures, or None if it is damaged
        for number, frame in zip(numbers, self.footage.frames(numbers), strict=True):
            batch[number] = pictures.count if frame.valid else None
            if frame.valid:
                pictures.add(frame.rgb())
                seen[age], age = number, age + 1
            # A frame with fields or a snapshot ends its batch, since they show it, and the state just after it.
            is_shown = number in unit.field_frames or number in unit.snapshot_frames
            if len(batch) < self.batch_length and number != numbers[-1] and not is_shown:
                continue
            self.learn(state, pictures.take(), seen[:age], scores)
            for learnt, place in batch.items():
                if learnt not in unit.frames:
                    continue
                found = None if place is None else scores[:, place, : cells.shape[1]]
                if learnt in unit.field_frames:
                    yield Scored(found, frame, state)
                else:
                    yield Scored(found, frame if learnt in unit.snapshot_frames else None)
            batch.clear()

    def join(self, tiles: Sequence[Box], masks: Sequence[TileMask]) -> Mask:
        """Settle the seams between the tiles, and give each pixel the label of the nearest cell."""
        cells = seams.join(self.grid.shape, [tile.sampled(self.stride) for tile in tiles], masks, self.smooth)
        return enlarge(cells, self.stride, self.footage.shape, (self.stride - 1) // 2)

    def memory(self, tile: Box) -> int:
        cells = self._haloed(tile)
        padded = cells.shape[0] * round_up(cells.shape[1], STRIP)
        rows, columns = PictureBatch.shape(cells, self.stride, self.reach)
        cutter = (cut.BYTES_PER_PIXEL + 8) * cells.area
        return self.state_bytes() * padded + self.batch_length * (3 * rows * columns + 2 * padded) + cutter

    def join_memory(self) -> int:
        """Allow for a quarter of the cells to be unproven. On real footage it is under 0.001%."""
        return (cut.BYTES_PER_PIXEL + 13) * self.grid.area

    def seconds(self, tile: Box, frames: range) -> float:
        count = len(frames) + min(frames.start, self.lead_in)
        each = self._haloed(tile).area * self.nanoseconds + Box.whole(self.footage.shape).area * DECODE_NS
        return 1e-9 * count * each

    def _haloed(self, tile: Box, field_radius: int = 0) -> Box:
        """Return the cells that a unit scores: the tile's, and those around it that the cut and the fields read."""
        halo = max(seams.HALO if self.smooth else 0, 1 + field_radius // self.stride)
        return tile.sampled(self.stride).grown(halo).clipped(self.grid)
