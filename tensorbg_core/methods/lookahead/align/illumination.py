"""Undoing changes of exposure and light."""

from typing import NamedTuple

import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.image.filters import shrink
from tensorbg_core.methods.lookahead.align import illumination_kernels as kernels
from tensorbg_core.methods.lookahead.align.illumination_kernels import ENERGY, GAIN, ToneLine
from tensorbg_core.methods.lookahead.cells import COLOURS, Y, half_size_features
from tensorbg_core.methods.lookahead.constants import DARK, LIGHT_BLOCK, LIGHT_STEP

RATIO_BINS = 256


class Relit(NamedTuple):
    """A picture with its light undone."""

    cells: Bytes  # (3, rows, columns), in the reference's light
    ground: Bytes  # (rows, columns): the reference's Y in the picture's light
    gains: Floats  # for each block, apart from the exposure of the whole picture


class IlluminationModel:
    """Gives pictures the light of a reference, which is (3, rows, columns) of cells."""

    def __init__(self, reference: Bytes) -> None:
        self._reference, self._features = reference, half_size_features(reference)
        self._blocks = self._summary(self._features)

    def undo(self, cells: Bytes, features: Floats) -> Relit:
        """Undo the light of a picture, given its cells and their half-size features."""
        new, old = self._summary(features), self._blocks
        rows, columns = new.shape[1:]
        trusted = _trusted(new, old)
        line, explained = _tone_line(new, old, trusted)
        if explained < 0.7:  # the patterns may all be dark, and so say little about bright water or sky
            other, more = _tone_line(new, old, trusted + np.float32(1))
            line = other if more > 0.85 else line
        field, work = np.empty((rows, columns, 4), np.float32), np.empty((3, rows, columns, 4), np.float32)
        field[:] = 1, line.blue_tint, line.red_tint, 0
        kernels.refine_field(new, old, trusted, line, work, np.empty(4 * columns + 16, np.float32), field)
        relit = Relit(np.empty_like(cells), np.empty_like(cells[Y]), field[..., GAIN])
        widened = np.empty((3, rows, cells.shape[2]), np.float32)
        kernels.relight(cells, self._reference, line, field, widened, relit.cells, relit.ground)
        return relit

    def _summary(self, features: Floats) -> Floats:
        products = np.empty((2, *features.shape[1:]), np.float32)
        kernels.gradient_products(features, self._features, products)
        blocks = np.empty((5, *(-(-2 * length // LIGHT_BLOCK) for length in features.shape[1:])), np.float32)
        shrink(features[COLOURS], LIGHT_BLOCK // 2, blocks[COLOURS])
        shrink(products, LIGHT_BLOCK // 2, blocks[ENERGY:])
        return blocks


def _trusted(new: Floats, old: Floats) -> Floats:
    """Return, from 0 to 1, how surely each block shows the scene."""
    trusted = np.empty(new.shape[1:], np.float32)
    kernels.trust(new, old, trusted)
    # In a scene with no pattern, a large object would pass for a change of exposure. If there are new edges,
    # which light does not make, trust the blocks that have kept their colour.
    if trusted.mean() < 0.05 and (new[ENERGY] > 4 * old[ENERGY] + 25).mean() > 0.01:
        same = (np.abs(new[COLOURS] - old[COLOURS]).max(axis=0) < 2) & (old[Y] > 16) & (old[Y] < 200)
        if same.mean() > 0.1:
            trusted[same] = 1
    return trusted


def _tone_line(new: Floats, old: Floats, weights: Floats) -> tuple[ToneLine, float]:
    """Return the tone line, and the share of the blocks that lie near it."""
    scratch = np.zeros(RATIO_BINS, np.float32), np.empty(weights.size, np.float32)
    fitted = kernels.tone(new.reshape(5, -1), old.reshape(5, -1), weights.ravel(), *scratch)
    line = ToneLine(*map(np.float32, fitted))
    near = np.abs(new[Y] - line.slope * old[Y] - line.offset) < LIGHT_STEP * (new[Y] + 4 * DARK)
    return line, np.count_nonzero(near) / near.size
