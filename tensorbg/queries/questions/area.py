"""Count the foreground pixels of each frame within a region, exactly, while reading as few masks as possible.

A cell's count bounds what lies in the region: at most the region's part of the cell, and at least what does not fit in
the rest of the cell. Masks are read only for the frames whose bounds leave the question open.
"""

from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.reader import StoreReader, chunks_of
from tensorbg.queries.regions import QueryRegions
from tensorbg.queries.threads import MOST_THREADS, thread_map
from tensorbg.queries.times import Calendar, offset_text
from tensorbg_core.errors import TensorbgError
from tensorbg_core.image.tiles import Box
from tensorbg_core.regions import Mask
from tensorbg_storage.store.schema import CHUNK_FRAMES

EMPTY = Box(0, 0, 0, 0)
# A piece of foreground is a speck if it has less than this share of the largest piece's area, and lies farther from
# the larger pieces than this share of the largest one's longer side. Nearer ones are mostly heads and feet.
SPECK_AREA = 0.25
SPECK_DISTANCE = 0.25


class Peak(NamedTuple):
    """The frame that has most foreground in a region."""

    area: int  # pixels
    share: float  # the same as a share of the frame, which can be compared between frame sizes
    time: int
    box: Box


class MaskChunk(NamedTuple):
    masks: Mask  # (frames, y, x) within `box`, and false outside the region
    indices: range
    box: Box


class RegionAreas:
    """The foreground within a region of some frames of a store. Frames are counted from the first of those.

    `lower` and `upper` bound each frame's area, and become equal once its mask has been read.
    """

    def __init__(self, reader: StoreReader, indices: range, region: Mask) -> None:
        self._reader, self._indices, self._region = reader, indices, region
        self._box, self._is_whole = bounding_box(region) or EMPTY, bool(region.all())
        inside, total = (_cell_counts(mask, reader.cell) for mask in (region, np.ones_like(region)))
        self._cells = bounding_box(inside > 0) or EMPTY
        self._inside, self._outside = inside[self._cells.slices], (total - inside)[self._cells.slices]
        self.lower, self.upper = np.zeros((2, len(indices)), np.int32)
        self._occupied: dict[int, Box] = {}  # by the number of a chunk, the part of its masks that may have foreground
        self._chunk = lru_cache(MOST_THREADS)(self._read_chunk)
        thread_map(self._set_bounds, reader.busy(indices))

    def at_least(self, area: int) -> Mask:
        """Return whether each frame has at least `area` pixels."""
        self._measure_frames((self.lower < area) & (self.upper >= area))
        return self.lower >= area

    def exact(self) -> NDArray[np.int32]:
        """Return the area of each frame."""
        self._measure_frames(self.lower < self.upper)
        return self.lower

    def any_at_least(self, frames: slice, area: float) -> bool:
        """Return whether any of `frames` has at least `area` pixels."""
        while self.lower[frames].max() < area <= self.upper[frames].max():
            self._measure_chunk(frames.start + int(self.upper[frames].argmax()))
        return bool(self.lower[frames].max() >= area)

    def peak(self, frames: slice) -> Peak:
        """Return the first of `frames` that has the largest area."""
        while self.lower[best := frames.start + int(self.upper[frames].argmax())] < self.upper[best]:
            self._measure_chunk(best)
        index, area = self._indices[best], int(self.lower[best])
        chunk = self._chunk(index // CHUNK_FRAMES)
        if not (mask := chunk.masks[index - chunk.indices.start]).any():
            raise self._reader.damage_error("`mask`")
        box = _moved(_box_without_specks(mask), chunk.box)
        return Peak(area, area / self._region.size, int(self._reader.times[index]), box)

    def _set_bounds(self, part: range) -> None:
        counts = self._reader.counts(part)[(slice(None), *self._cells.slices)]
        most = np.minimum(counts, self._inside)
        self.upper[self._relative(part)] = upper = most.sum((1, 2))
        self.lower[self._relative(part)] = upper if self._is_whole else (counts - self._outside).clip(0).sum((1, 2))
        for chunk in chunks_of(part) if upper.any() else ():
            if cells := bounding_box(most[chunk.start - part.start : chunk.stop - part.start].any(0)):
                number = chunk.start // CHUNK_FRAMES
                box = cells_to_pixels(_moved(cells, self._cells), self._reader.cell, self._box)
                # A chunk comes twice if it lies across two parts, and then the whole region is read.
                self._occupied[number] = self._box if number in self._occupied else box

    def _measure_frames(self, wanted: Mask) -> None:
        frames = np.flatnonzero(wanted)
        _, firsts = np.unique((frames + self._indices.start) // CHUNK_FRAMES, return_index=True)
        thread_map(self._measure_chunk, frames[firsts].tolist())

    def _measure_chunk(self, frame: int) -> None:
        """Count the pixels of a frame, and of the others in its chunk, which cost nothing more to read."""
        chunk = self._chunk(self._indices[frame] // CHUNK_FRAMES)
        within = self._relative(chunk.indices)
        self.upper[within] = self.lower[within] = [np.count_nonzero(mask) for mask in chunk.masks]

    def _read_chunk(self, number: int) -> MaskChunk:
        first, box = number * CHUNK_FRAMES, self._occupied[number]
        indices = range(max(first, self._indices.start), min(first + CHUNK_FRAMES, self._indices.stop))
        masks = self._reader.masks(indices, box)
        return MaskChunk(masks if self._is_whole else masks & self._region[box.slices], indices, box)

    def _relative(self, part: range) -> slice:
        return slice(part.start - self._indices.start, part.stop - self._indices.start)


def lazy_area(camera: StoredCamera, regions: QueryRegions, span: range) -> Any:
    """Return the area of each frame in `span` as a DataArray, with a Dask chunk for each store."""
    import dask.array
    import xarray as xr

    if len(names := regions.names(camera)) != 1:
        raise TensorbgError(f"`area` is for one region, not {', '.join(names)}")
    times, chunks = [np.empty(0, np.int64)], [dask.array.empty(0)]
    for reader, indices in camera.readers(span):
        times.append(own := reader.times[indices.start : indices.stop])
        task = dask.delayed(partial(_areas, camera, regions, range(own[0], own[-1] + 1)), pure=False)()
        chunks.append(dask.array.from_delayed(task, own.shape, float))
    coordinates = _time_coordinates(camera.calendar, np.concatenate(times))
    attributes = {"long_name": "foreground pixels", "region": names[0]}
    return xr.DataArray(dask.array.concatenate(chunks), coordinates, "time", "area", attributes)


def _time_coordinates(calendar: Calendar, times: NDArray[np.int64]) -> dict[str, Any]:
    """Return `time` as the store has it and, if that is UTC, `local_time` too. Plots take their labels from these."""
    if not calendar.zone:
        return {"time": calendar.stored(times)}
    shown = calendar.shown(times)
    offsets = " to ".join(dict.fromkeys(f"UTC{offset_text(time)}" for time in (*shown[:1], *shown[-1:])))
    return {
        "time": ("time", calendar.stored(times), {"long_name": "time (UTC)"}),
        "local_time": ("time", shown.tz_localize(None).to_numpy(), {"long_name": f"{calendar.zone} ({offsets})"}),
    }


def _areas(camera: StoredCamera, regions: QueryRegions, span: range) -> NDArray[np.float64]:
    return np.concatenate(
        [
            np.where(reader.valid(indices), RegionAreas(reader, indices, mask).exact(), np.nan)
            for reader, indices in camera.readers(span)
            for _, mask in regions.masks(camera, reader)
        ]
    )


def bounding_box(mask: Any) -> Box | None:
    """Return the box of the true values of a 2-D array, or None if it has none."""
    rows, columns = (np.flatnonzero(mask.any(axis)).tolist() for axis in (1, 0))
    return Box(rows[0], columns[0], rows[-1] + 1, columns[-1] + 1) if rows else None


def cells_to_pixels(cells: Box, side: int, within: Box) -> Box:
    return Box(*(edge * side for edge in cells)).clipped(within)


def _box_without_specks(mask: Mask) -> Box:
    from tensorbg_core.image.components import Components

    pieces = Components(mask)
    left, top, right, bottom = pieces.boxes().T
    largest = pieces.areas.argmax()
    large = pieces.areas >= SPECK_AREA * pieces.areas[largest]
    reach = SPECK_DISTANCE * max((right - left)[largest], (bottom - top)[largest])
    near = (right >= left[large].min() - reach) & (left <= right[large].max() + reach)
    near &= (bottom >= top[large].min() - reach) & (top <= bottom[large].max() + reach)
    return Box(int(top[near].min()), int(left[near].min()), int(bottom[near].max()), int(right[near].max()))


def _moved(box: Box, origin: Box) -> Box:
    """Convert a box that is relative to the corner of `origin` to the coordinates that `origin` is in."""
    return Box(box.top + origin.top, box.left + origin.left, box.bottom + origin.top, box.right + origin.left)


def _cell_counts(mask: Mask, side: int) -> NDArray[np.int32]:
    from tensorbg_core.image.filters import count_blocks

    return (count_blocks(mask, side) if side < max(mask.shape) else np.array([[mask.sum()]])).astype(np.int32)
