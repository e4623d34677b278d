"""The share of the time for which each part of the picture was foreground."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.reader import StoreReader, chunks_of
from tensorbg.queries.regions import QueryRegions
from tensorbg.queries.threads import thread_map
from tensorbg_core.errors import TensorbgError
from tensorbg_core.image.filters import count_blocks
from tensorbg_core.regions import Mask, same_proportions

TASKS = 8  # The shards of a store are divided between this many tasks, each with a sum of its own.


class BlockGrid(NamedTuple):
    """The blocks that a store's `heat` is summed in."""

    shape: tuple[int, int]  # of the frames
    side: int  # of a block, in pixels

    def edges(self, axis: int) -> np.ndarray:
        """Return the edges of the blocks along an axis, from 0 to 1. The last block may be short."""
        return np.append(np.arange(0, self.shape[axis], self.side), self.shape[axis]) / self.shape[axis]


def lazy_heatmap(camera: StoredCamera, regions: QueryRegions, span: range) -> Any:
    """Return `heatmap` as a DataArray that is computed when it is needed."""
    import dask.array
    import xarray as xr

    grid = _latest_grid(camera, span)
    y, x = (np.arange(0, size, grid.side) for size in grid.shape)
    task = dask.delayed(partial(heatmap, camera, regions, span), pure=False)()
    values = dask.array.from_delayed(task, (len(y), len(x)), float)
    return xr.DataArray(values, {"y": y, "x": x}, ("y", "x"), "heat", {"long_name": "share of the time as foreground"})


def heatmap(camera: StoredCamera, regions: QueryRegions, span: range) -> np.ndarray:
    """Return foreground pixels over observed pixels, for each block of the latest store in `span`.

    Stores of other sizes are resampled to those blocks. A block that the query ignores, even in part, is NaN.
    """
    target = _latest_grid(camera, span)
    sums: dict[BlockGrid, Any] = defaultdict(float)
    for reader, indices in camera.readers(span):
        if not same_proportions(reader.shape, target.shape):
            raise TensorbgError(
                f"the frames of camera {camera.name} change their proportions after {reader.path}, so one map cannot "
                "show them all; give a time range on one side of the change"
            )
        side, valid = reader.layout.block, reader.valid(indices)
        observed = count_blocks(reader.processed, side).astype(float) * valid.sum()
        ignored = count_blocks(~regions.counted(camera, reader), side)
        sums[BlockGrid(reader.shape, side)] += np.stack([_foreground(reader, indices, valid), observed, ignored])
    foreground, observed, ignored = np.sum([_resampled(each, grid, target) for grid, each in sums.items()], axis=0)
    return foreground / np.where((observed > 0) & (ignored == 0), observed, np.nan)


def _latest_grid(camera: StoredCamera, span: range) -> BlockGrid:
    for reader, _ in camera.readers(span, backwards=True):
        return BlockGrid(reader.shape, reader.layout.block)
    raise TensorbgError(f"camera {camera.name} has no frames in this time range")


def _resampled(sums: np.ndarray, grid: BlockGrid, target: BlockGrid) -> np.ndarray:
    """Divide each block's sums (..., rows, columns) among the target's blocks by overlap, in the target's pixels."""

    def weights(axis: int) -> np.ndarray:
        old, new = grid.edges(axis), target.edges(axis)
        overlaps = (np.minimum.outer(new[1:], old[1:]) - np.maximum.outer(new[:-1], old[:-1])).clip(0)
        return overlaps / np.diff(old) * target.shape[axis] / grid.shape[axis]

    return sums if grid == target else weights(0) @ sums @ weights(1).T


def _foreground(reader: StoreReader, indices: range, valid: Mask) -> np.ndarray:
    """Sum the foreground in each block over the valid frames. A damaged frame may have kept some of its mask."""

    def valid_parts(part: range) -> Iterator[range]:
        flags = valid[part.start - indices.start : part.stop - indices.start]
        if flags.all():
            yield part
            return
        for chunk in chunks_of(part):
            good = np.flatnonzero(flags[chunk.start - part.start : chunk.stop - part.start]).tolist()
            yield from [chunk] if len(good) == len(chunk) else (chunk[n : n + 1] for n in good)

    def summed(parts: list[range]) -> np.ndarray:
        return sum(map(reader.heat, parts), np.zeros(reader.layout.every(reader.layout.block)))

    parts = [piece for part in reader.busy(indices) for piece in valid_parts(part)]
    return np.sum(thread_map(summed, (parts[n::TASKS] for n in range(TASKS))), axis=0)
