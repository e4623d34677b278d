"""The connected regions of a mask. The work grows with their outlines, where SciPy's `label` visits every pixel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.cut import Mask
from tensorbg_core.kernels import runs


class Regions:
    """Pixels that share an edge are connected. Arrays have one entry for each region, in order of first pixels."""

    def __init__(self, mask: Mask) -> None:
        flat = np.zeros(1 + len(mask) * (mask.shape[1] + 1), np.bool_)
        flat[1:].reshape(len(mask), -1)[:, :-1] = mask
        self._starts, self._stops = np.flatnonzero(flat[1:] != flat[:-1]).reshape(-1, 2).T.copy()
        self._labels = np.empty_like(self._starts)
        self.count = runs.connect(self._starts, self._stops, mask.shape[1] + 1, self._labels)
        self._row = mask.shape[1] + 1
        self.areas = np.bincount(self._labels, self._stops - self._starts, self.count)

    def sums(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Of a picture of the mask's shape."""
        out = np.zeros(self.count)
        runs.add_up(self._starts, self._stops, self._labels, np.ascontiguousarray(values), out)
        return out

    def boxes(self) -> NDArray[np.int64]:
        """Rows of left, top, right and bottom, the last two excluded."""
        y, x = np.divmod(self._starts, self._row)
        edges = np.stack([x, y, -(x + self._stops - self._starts), -(y + 1)], axis=1)
        least = np.full((self.count, 4), np.iinfo(np.int64).max)
        np.minimum.at(least, self._labels, edges)
        return np.abs(least)

    def centroids(self) -> NDArray[np.float64]:
        """Rows of the mean column and row."""
        (y, x), lengths = np.divmod(self._starts, self._row), self._stops - self._starts
        sums = [np.bincount(self._labels, lengths * middle, self.count) for middle in (x + (lengths - 1) / 2, y)]
        return np.stack(sums, axis=1) / self.areas[:, None]

    def paint(self, mask: Mask, chosen: NDArray[np.bool_], value: bool = True) -> None:
        """Set the pixels of the chosen regions in a contiguous mask."""
        wanted = chosen[self._labels]
        runs.paint(self._starts[wanted], self._stops[wanted], value, mask)
