"""The connected components of a mask. The work grows with their outlines, and not with every pixel as in SciPy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.image import run_kernels as runs
from tensorbg_core.image.packed_masks import Mask

USUAL_RUNS = 16_384  # Room for every run that a large mask could have takes longer to get than the search itself.


class Components:
    """Pixels that share an edge are connected. Arrays have one entry for each component, in order of first pixels."""

    def __init__(self, mask: Mask) -> None:
        self._width, pixels = mask.shape[1], np.ascontiguousarray(mask).view(np.uint8)
        room, count = 0, USUAL_RUNS
        while count > room:
            room = count
            table, areas = np.empty((room, 3), np.int64), np.empty(room, np.int64)
            count, self.count = runs.label(pixels, table, areas)
        self.runs, self.areas = table[:count], areas[: self.count]

    def sums(self, values: NDArray[Any], chosen: Mask | None = None) -> NDArray[np.float64]:
        """Sum a picture of the mask's shape over each component. Components that are not `chosen` get 0."""
        out = np.zeros(self.count)
        runs.add_up(self.runs, self.areas > 0 if chosen is None else chosen, np.ascontiguousarray(values), out)
        return out

    def boxes(self) -> NDArray[np.int64]:
        """Return (count, 4) bounding boxes as left, top, right and bottom, the last two excluded."""
        boxes = np.zeros((self.count, 4), np.int64)
        runs.bound(self.runs, self._width, boxes)
        return boxes

    def centroids(self) -> NDArray[np.float64]:
        """Return (count, 2) centroids as the mean column and the mean row."""
        starts, stops, _ = self.runs.T
        (y, x), lengths = np.divmod(starts, self._width + 1), stops - starts
        sums = [
            np.bincount(self.runs[:, runs.REGION], lengths * mean, self.count) for mean in (x + (lengths - 1) / 2, y)
        ]
        return np.stack(sums, axis=1) / self.areas[:, None]

    def paint(self, mask: Mask, chosen: Mask, value: bool = True) -> None:
        """Set the pixels of the chosen components in a contiguous mask."""
        runs.paint(self.runs, chosen, value, mask)
