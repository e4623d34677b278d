"""Undoing changes of exposure and light."""

from typing import NamedTuple

import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.image.filters import shrink
from tensorbg_core.methods.lookahead.align import illumination_kernels as light
from tensorbg_core.methods.lookahead.cells import sketch

RATIO_BINS = 256
LEAST_GAIN = 0.6  # differences in a darker picture count for no more than at this gain, since its noise is no smaller


class Relit(NamedTuple):
    cells: Bytes  # in the reference's light
    ground: Bytes  # the reference's Y in the picture's light
    field: Floats  # the gain in each block, apart from the exposure
    doubt: float  # how many times too large the differences from the reference are


class Relighter:
    """Gives pictures the light of a reference."""

    def __init__(self, reference: Bytes) -> None:
        self._reference, self._sketch = reference, sketch(reference)
        self._blocks = self._summary(self._sketch)

    def __call__(self, cells: Bytes, drawn: Floats, fully: bool = True) -> Relit:
        """`drawn` is the picture's sketch. Unless `fully`, there is no doubt, and objects in the dark turn faint."""
        blocks, old = self._summary(drawn), self._blocks
        rows, columns = blocks.shape[1:]
        trusted = np.empty((rows, columns), np.float32)
        light.trust(blocks, old, trusted)
        # With no pattern to go by, a large object would pass for a change of exposure. Its edges give it away.
        if trusted.mean() < 0.05 and (blocks[3] > 4 * old[3] + 25).mean() > 0.01:
            same = (np.abs(blocks[:3] - old[:3]).max(axis=0) < 2) & (old[0] > 16) & (old[0] < 200)
            trusted[same & (same.mean() > 0.1)] = 1
        line, explained = _tone(blocks, old, trusted)
        if explained < 0.7:  # the patterns may all be dark, and say little of bright water or sky
            other, more = _tone(blocks, old, trusted + np.float32(1))
            line = other if more > 0.85 else line
        field, work = np.empty((rows, columns, 4), np.float32), np.empty((3, rows, columns, 4), np.float32)
        field[:] = 1, line[3], line[4], 0
        light.field(blocks, old, trusted, line, work, np.empty(4 * columns + 16, np.float32), field)
        out = np.empty((4, *cells.shape[1:]), np.uint8)
        doubt = max(1, LEAST_GAIN / max(float(line[0]), 0.05)) if fully else 1.0
        wide = np.empty((3, rows + 1, cells.shape[2]), np.float32)
        light.relight(cells, self._reference, line, field, LEAST_GAIN / doubt, wide, out)
        return Relit(out[:3], out[3], field[..., 0], doubt)

    def _summary(self, drawn: Floats) -> Floats:
        products = np.empty((2, *drawn.shape[1:]), np.float32)
        light.products(drawn, self._sketch, products)
        blocks = np.empty((5, *(-(-2 * length // light.BLOCK) for length in drawn.shape[1:])), np.float32)
        shrink(drawn[:3], light.BLOCK // 2, blocks[:3])
        shrink(products, light.BLOCK // 2, blocks[3:])
        return blocks


def _tone(new: Floats, old: Floats, weights: Floats) -> tuple[Floats, float]:
    """The tone line, and the share of the blocks that lie near it."""
    bins = np.zeros(RATIO_BINS, np.float32)
    line = np.array(light.tone(new.reshape(5, -1), old.reshape(5, -1), weights.ravel(), bins), np.float32)
    near = np.abs(new[0] - line[0] * old[0] - line[1]) < light.STEP * (new[0] + 4 * light.DARK)
    return line, np.count_nonzero(near) / near.size
