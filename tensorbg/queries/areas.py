"""The foreground pixels of each frame within a region, exactly, from as few masks as can be.

A cell's count bounds what lies in the region: at most the region's part of the cell, and at least what does not fit in
the rest. Masks are read only for frames whose bounds leave the question open.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from tensorbg.queries.reading import Reading, chunks_of
from tensorbg_core.image.filters import count_blocks
from tensorbg_core.image.tiles import Box
from tensorbg_core.regions import Mask
from tensorbg_flows.cluster.machine import usable_cores
from tensorbg_storage.store.schema import CHUNK_FRAMES

T = TypeVar("T")

MOST_THREADS = 6  # each holds some chunks of masks


def side_by_side(work: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    threads = ThreadPoolExecutor(min(usable_cores() + 1, MOST_THREADS))
    try:
        return list(threads.map(work, items))
    finally:
        threads.shutdown(cancel_futures=True)


def box_of(mask: Any) -> Box | None:
    rows, columns = (np.flatnonzero(mask.any(axis)).tolist() for axis in (1, 0))
    return Box(rows[0], columns[0], rows[-1] + 1, columns[-1] + 1) if rows else None


def pixels_of(cells: Box, size: int, within: Box) -> Box:
    return Box(*(edge * size for edge in cells)).clipped(within)


class Peak(NamedTuple):
    area: int
    time: int
    box: Box


class Areas:
    """For some places of a reading. `lower` and `upper` have an entry for each, and meet once its mask is read."""

    def __init__(self, reading: Reading, places: range, region: Mask) -> None:
        self._reading, self._places, self._region = reading, places, region
        self._box, self._is_whole = box_of(region) or Box(0, 0, 0, 0), bool(region.all())
        inside, total = (_cell_counts(mask, reading.cell) for mask in (region, np.ones_like(region)))
        self._cells = box_of(inside > 0) or Box(0, 0, 0, 0)
        self._inside, self._rest = inside[self._cells.slices], (total - inside)[self._cells.slices]
        self.lower, self.upper = np.zeros((2, len(places)), np.int32)
        self._occupied: dict[int, Box] = {}  # where the masks of each chunk need be read
        self._masks = lru_cache(MOST_THREADS)(self._read)
        side_by_side(self._bound, reading.busy(places))

    def reaching(self, area: int) -> Mask:
        """Which frames have at least so many pixels."""
        self._measure_all((self.lower < area) & (self.upper >= area))
        return self.lower >= area

    def exact(self) -> NDArray[np.int32]:
        self._measure_all(self.lower < self.upper)
        return self.lower

    def any_reaches(self, frames: slice, area: float) -> bool:
        while self.lower[frames].max() < area <= self.upper[frames].max():
            self._measure(frames.start + int(self.upper[frames].argmax()))
        return bool(self.lower[frames].max() >= area)

    def peak(self, frames: slice) -> Peak:
        """The first of the frames that have most."""
        while self.lower[best := frames.start + int(self.upper[frames].argmax())] < self.upper[best]:
            self._measure(best)
        masks, chunk, box = self._masks((place := self._places[best]) // CHUNK_FRAMES)
        found = box_of(masks[place - chunk.start])
        if found is None:
            raise self._reading.damaged("mask")
        moved = Box(found.top + box.top, found.left + box.left, found.bottom + box.top, found.right + box.left)
        return Peak(int(self.lower[best]), int(self._reading.times[place]), moved)

    def _bound(self, part: range) -> None:
        counts = self._reading.counts(part)[(slice(None), *self._cells.slices)]
        most = np.minimum(counts, self._inside)
        self.upper[self._within(part)] = upper = most.sum((1, 2))
        self.lower[self._within(part)] = upper if self._is_whole else (counts - self._rest).clip(0).sum((1, 2))
        for chunk in chunks_of(part) if upper.any() else ():
            if found := box_of(most[chunk.start - part.start : chunk.stop - part.start].any(0)):
                top, left = self._cells[:2]
                cells = Box(found.top + top, found.left + left, found.bottom + top, found.right + left)
                known = self._occupied.get(chunk.start // CHUNK_FRAMES)  # if `busy` has divided this chunk
                box = self._box if known else pixels_of(cells, self._reading.cell, self._box)
                self._occupied[chunk.start // CHUNK_FRAMES] = box

    def _measure_all(self, open_: Mask) -> None:
        frames = np.flatnonzero(open_)
        _, firsts = np.unique((frames + self._places.start) // CHUNK_FRAMES, return_index=True)
        side_by_side(self._measure, frames[firsts].tolist())

    def _measure(self, frame: int) -> None:
        """And the others of its chunk, which cost nothing more to read."""
        masks, chunk, _ = self._masks(self._places[frame] // CHUNK_FRAMES)
        areas, within = np.array([np.count_nonzero(mask) for mask in masks]), self._within(chunk)
        if (areas < self.lower[within]).any():
            raise self._reading.damaged("mask")
        self.upper[within] = self.lower[within] = areas

    def _read(self, number: int) -> tuple[Mask, range, Box]:
        first, box = number * CHUNK_FRAMES, self._occupied[number]
        chunk = range(max(first, self._places.start), min(first + CHUNK_FRAMES, self._places.stop))
        masks = self._reading.masks(chunk, box)
        return masks if self._is_whole else masks & self._region[box.slices], chunk, box

    def _within(self, part: range) -> slice:
        return slice(part.start - self._places.start, part.stop - self._places.start)


def _cell_counts(mask: Mask, size: int) -> NDArray[np.int32]:
    return (count_blocks(mask, size) if size < max(mask.shape) else np.array([[mask.sum()]])).astype(np.int32)
