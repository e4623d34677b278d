"""From a frame's evidence to its mask: first on cells, and then on pixels."""

import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_core.graphcut.cut import Cutter
from tensorbg_core.image.components import Components
from tensorbg_core.image.cropping import crop
from tensorbg_core.image.filters import enlarge, frozen
from tensorbg_core.image.packed_masks import Mask
from tensorbg_core.image.tiles import Box
from tensorbg_core.methods.lookahead import outline_kernels
from tensorbg_core.methods.lookahead.align.stabiliser import STILL, Shift
from tensorbg_core.methods.lookahead.score.evidence import Evidence
from tensorbg_core.methods.lookahead.score.network import Network, Weights


class Segmenter:
    """Scores and cuts frames of (rows, columns) cells, one after another.

    `outline_cost` is the cut's cost for one cell of outline. Components of fewer than `least_area` cells are dropped.
    """

    def __init__(self, weights: Weights, shape: tuple[int, int], outline_cost: int, least_area: float) -> None:
        self._network, self._cutter = Network(weights, shape), Cutter(shape, outline_cost)
        self._least_area = least_area

    def mask(self, evidence: Evidence, blocks: Mask) -> Mask:
        """Return the foreground cells, in the frame's place. Only the marked `blocks` are scored."""
        evidence.describe(blocks, self._network.inputs)
        mask = np.ascontiguousarray(self._cutter.cut(self._network.score(blocks)))
        components = Components(mask)
        components.paint(mask, components.areas < self._least_area, False)
        return moved(mask, evidence.shift)


def moved(picture: np.ndarray, shift: Shift) -> np.ndarray:
    """Move a (rows, columns) picture from the background's place to the frame's, by whole cells."""
    if shift == STILL:
        return np.ascontiguousarray(picture)
    down, right = map(round, shift)
    out = np.empty(picture.shape, picture.dtype)
    crop(picture, Box(-down, -right, len(picture) - down, picture.shape[1] - right), out)
    return out


def refined(mask: Mask, luma: Bytes, ground: Bytes, pixels: Bytes, size: int, stride: int) -> Mask:
    """Enlarge a mask of cells, and place its outline by the frame's own pixels.

    `luma` and `ground` are the Y of the frame's cells and of the background's, and `pixels` is the frame's Y.
    A cell is `size` pixels wide. The result has one point for every `stride` pixels each way.
    """
    points = np.ascontiguousarray(enlarge(mask, size // stride, tuple(-(-length // stride) for length in pixels.shape)))
    flat, width = mask.ravel(), mask.shape[1]  # NumPy is far faster on one long run than on many rows
    first = flat[: -width - 1]
    corners = ((first != flat[1:-width]) | (first != flat[width:-1]) | (first != flat[width + 1 :])).nonzero()[0]
    outline_kernels.refine(mask, luma, ground, corners, size // stride, stride, frozen(pixels), points)
    return points
