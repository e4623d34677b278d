"""Models that keep a state for each cell, and update it with one frame after another."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.footage import Bytes
from tensorbg_core.image.cropping import Pictures
from tensorbg_core.image.feature_kernels import STRIP, Floats
from tensorbg_core.image.tiles import Box
from tensorbg_core.methods.base import DECODE_NS, Model, Request, Scored
from tensorbg_core.simd.compiler import aligned, round_up


class OnlineModel(Model):
    """Frames are gathered into runs, so that a block's state is fetched once a run. Damaged frames are passed over."""

    run_length: ClassVar[int]  # it changes no result
    nanoseconds: ClassVar[float]  # for one cell and frame
    lead_in: int

    @property
    def reach(self) -> int:
        """How many pixels a cell's features look to each side."""
        return 1

    @abstractmethod
    def first_frame(self, request: Request) -> int:
        """Where the model starts; it may be before frame 0."""

    @abstractmethod
    def new_state(self, cells: Box) -> NDArray[Any]: ...

    @abstractmethod
    def state_bytes(self) -> int:
        """For one cell."""

    @abstractmethod
    def learn(self, state: NDArray[Any], pictures: Bytes, seen: NDArray[np.int64], gains: NDArray[np.int16]) -> None:
        """Update the state and fill `gains` (rows, time, columns). `seen` numbers all pictures so far, these too."""

    def background(self, state: NDArray[Any], rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Floats | None:
        """The background tensor at the cells `rows` × `columns`, if the model has one."""
        return None

    def score(self, request: Request) -> Iterator[Scored]:
        cells = request.cells
        state, pictures = self.new_state(cells), Pictures(cells, self.stride, self.reach, self.run_length)
        gains = aligned((cells.shape[0], self.run_length, round_up(cells.shape[1], STRIP)), np.int16)
        numbers = range(max(0, self.first_frame(request)), request.frames.stop)
        seen, age = np.empty(len(numbers), np.int64), 0
        run: list[tuple[int, int | None]] = []  # frames, and their places among the pictures
        for number, frame in zip(numbers, self.footage.frames(numbers), strict=True):
            run.append((number, pictures.count if frame.valid else None))
            if frame.valid:
                pictures.add(frame.rgb())
                seen[age], age = number, age + 1
            if len(run) < self.run_length and number != numbers[-1] and number not in request.fields:
                continue
            self.learn(state, pictures.take(), seen[:age], gains)
            for waiting, place in run:
                scored = Scored(None if place is None else gains[None, :, place, : cells.shape[1]])
                if place is not None and waiting in request.fields:
                    scored = Scored(scored.gains, frame, self.background(state, *request.points))
                if waiting in request.frames:
                    yield scored
            run.clear()

    def memory(self, cells: Box) -> int:
        padded = cells.shape[0] * round_up(cells.shape[1], STRIP)
        rows, columns = Pictures.shape(cells, self.stride, self.reach)
        return self.state_bytes() * padded + self.run_length * (3 * rows * columns + 2 * padded)

    def seconds(self, cells: Box, frames: range) -> float:
        count = len(frames) + min(frames.start, self.lead_in)
        return 1e-9 * count * (cells.area * self.nanoseconds + Box.whole(self.footage.shape).area * DECODE_NS)
