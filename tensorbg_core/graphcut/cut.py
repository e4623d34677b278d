"""A level set of the anisotropic total-variation solution (Xue et al. 2013, equation 14) as one minimum cut."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.graphcut import maxflow
from tensorbg_core.image.packed_masks import Mask as Mask
from tensorbg_core.simd.compiler import aligned, round_up

Scores = NDArray[np.int16]

MAX_SMOOTH = 2000  # with MAX_SCORE, this keeps every excess within 16 bits
MAX_SCORE = 8 * MAX_SMOOTH + 1
BYTES_PER_PIXEL = 17  # that a Cutter takes at worst, when the picture is all outline


class Cutter:
    """Cuts pictures of one shape, one after another, in fixed memory. Scores lie within ±MAX_SCORE."""

    def __init__(self, shape: tuple[int, int], smooth: int) -> None:
        self._shape, self._smooth = shape, smooth
        row = round_up(shape[1] + 1, maxflow.BLOCK)
        size = (shape[0] + 2) * row
        blocks = size // maxflow.BLOCK
        self._net = maxflow.Network(
            excess=aligned((size,), np.int16),
            flow=aligned((2, size), np.int16),
            label=np.zeros(size, np.int32),
            next_label=np.ones(1, np.int32),
            queue=np.zeros(size, np.uint32),
            holding=np.zeros(blocks + maxflow.BLOCK, np.uint8),
            stirred=np.zeros(blocks + maxflow.BLOCK, np.uint8),
            used=np.zeros(blocks, np.bool_),
            row=row,
            smooth=smooth,
        )
        self._net.excess[:] = maxflow.WALL
        self._excess = self._picture(self._net.excess)

    def _picture(self, padded: NDArray[Any]) -> NDArray[Any]:
        return padded.reshape(-1, self._net.row)[1:-1, : self._shape[1]]

    def _solve(self) -> Mask:
        mask = np.empty(len(self._net.excess), np.uint8)
        maxflow.solve(self._net, mask)
        return self._picture(mask.view(np.bool_))

    def cut(self, scores: Scores) -> Mask:
        """Return the mask of the smallest set S that minimises smooth·perimeter(S) − Σ_S scores."""
        return self.bracket(scores, [])[0]

    def bracket(self, scores: NDArray[Any], borders: list[Any]) -> tuple[Mask, Mask]:
        """Cut twice: with all that lies beyond `borders` held at background, and with it held at foreground.

        Each border is the index of an outer row or column. The second cut goes on from the first one's flow.
        """
        if not self._smooth:
            mask = scores > 0
            return mask, mask
        maxflow.drain(self._net)
        self._excess[:] = scores
        for border in borders:
            self._excess[border] -= self._smooth
        lower = self._solve()
        for border in borders:
            self._excess[border] += 2 * self._smooth
        return lower, self._solve() if borders else lower
