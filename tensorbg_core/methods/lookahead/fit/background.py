"""The background of one scene in one window, fitted to its samples."""

import math
from typing import NamedTuple

import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_core.graphcut.cut import Mask
from tensorbg_core.image.components import Regions
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.image.filters import blur, dilate, enlarge
from tensorbg_core.methods.lookahead.align.illumination import Relighter, Relit
from tensorbg_core.methods.lookahead.align.stabiliser import STILL, Shift, Steadier
from tensorbg_core.methods.lookahead.cells import ZERO, sketch
from tensorbg_core.methods.lookahead.fit import backdrop, colours
from tensorbg_core.methods.lookahead.fit import colour_kernels as gaussians
from tensorbg_core.methods.lookahead.fit.colour_kernels import Gaussians
from tensorbg_core.methods.lookahead.fit.patches import BLOCK, Patches, expose, exposures
from tensorbg_core.methods.lookahead.fit.textures import by_texture
from tensorbg_core.methods.lookahead.schedule import STILL_SHARE
from tensorbg_core.methods.lookahead.settings import Lookahead

OUTLIER = 3.5  # standard deviations
SPOT, SMALL = 2.4, 64  # the mean distance over nine cells, and cells with a margin
ROUNDS = 2
FEWEST_KEPT = 3
UNEVEN = 0.04  # spread of a field of gains, past which plain patches stop matching


class Aligned(NamedTuple):
    relit: Relit  # in the background's place and light
    shift: Shift


class Samples:
    """Sample pictures, steadied against their median and evened out in exposure, ready to be compared."""

    def __init__(self, pictures: Bytes, method: Lookahead) -> None:
        self.originals, self.pictures = pictures, pictures.copy()
        self.sketches = np.stack([sketch(cells) for cells in pictures])
        if method.uses("shake"):
            few = pictures[:: -(-len(pictures) // 16)]
            steadier = Steadier(_median(few))
            for cells, drawn in zip(self.pictures, self.sketches, strict=True):
                if (shift := steadier.shift(cells, drawn)) != STILL:
                    cells[:] = steadier.undo(cells, shift)
                    drawn[:] = sketch(cells)
        self.gains = exposures(self.sketches) if method.uses("light") else np.ones(len(pictures), np.float32)
        expose(self.sketches, self.gains)
        self.patches = Patches(self.sketches)

    def mean(self, kept: Mask) -> Bytes:
        total = np.zeros(self.pictures.shape[1:], np.float32)
        for cells, gain, here in zip(self.pictures, self.gains, kept, strict=True):
            values = cells - ZERO
            expose(values[None], gain[None])
            values *= here
            total += values
        return np.rint(total / kept.sum(axis=0, dtype=np.float32) + ZERO).clip(0, 255).astype(np.uint8)


class Background:
    def __init__(self, samples: Samples, method: Lookahead) -> None:
        shape = samples.pictures.shape[2:]
        shown = _showing_scene(samples.sketches, samples.patches, method)
        self._reference = samples.mean(_cells_of(shown, shape))
        self._steadier = Steadier(self._reference) if method.uses("shake") else None
        self._relighter = Relighter(self._reference) if method.uses("light") else None
        aligned = [self.align(cells, fully=False).relit for cells in samples.originals]
        self._pictures = np.stack([sample.cells for sample in aligned])
        if np.median([sample.field.std() for sample in aligned]) > UNEVEN:
            sketches = np.stack([sketch(cells) for cells in self._pictures])
            shown = _showing_scene(sketches, Patches(sketches), method)
        shown, same = by_texture(self._pictures, shown) if method.uses("tensors") else (shown, np.zeros_like(shown))
        self.colours, self._kept = _without_objects(self._pictures, _cells_of(shown, shape), _cells_of(same, shape))

    def align(self, cells: Bytes, fully: bool = True) -> Aligned:
        drawn = sketch(cells)
        shift = self._steadier.shift(cells, drawn) if self._steadier else STILL
        if self._steadier and shift != STILL:
            cells = self._steadier.undo(cells, shift)
            drawn = sketch(cells)
        if self._relighter:
            return Aligned(self._relighter(cells, drawn, fully), shift)
        return Aligned(Relit(cells, self._reference[0], np.ones(1, np.float32), 1), shift)

    def settled(self, sample: int, still: int) -> Gaussians | None:
        """The colours with those objects in it that have stood for `still` samples at this one, if there are any.

        What stands from the first sample on is taken to have come long before, if it stays that long.
        """
        span = math.ceil(still / STILL_SHARE)
        first = max(0, sample + 1 - span)
        if len(self._kept) < still:
            return None
        recent = np.s_[first : max(sample + 1, still)]
        cells = np.flatnonzero((~self._kept[recent]).sum(axis=0, dtype=np.uint8) >= still)
        if not len(cells):
            return None
        mean = self.colours.mean.copy()
        gaussians.settle(self._pictures[recent], cells, self.colours.axes, OUTLIER * 2**0.5, still, mean)
        wide = self.colours.wide.copy()
        wide[0] += colours.widened(mean - self.colours.mean)
        return Gaussians(mean, self.colours.axes, wide)


def rehearse(cells: Bytes) -> None:
    planes = cells.astype(np.float32)
    gaussians.settle(cells[None], np.zeros(0, np.int64), planes, 1.0, 1, planes)


def _median(pictures: Bytes) -> Bytes:
    """The upper one. Whole pictures are sorted past each other, as `np.sort` is slow on so many short rows."""
    rest = list(pictures)
    for _ in range(len(pictures) - len(pictures) // 2):
        largest = rest.pop()
        for n, other in enumerate(rest):
            rest[n], largest = np.minimum(other, largest), np.maximum(other, largest)
    return largest.copy()


def _showing_scene(sketches: Floats, patches: Patches, method: Lookahead) -> Mask:
    if method.uses("patches"):
        return backdrop.alike(patches, backdrop.by_agreement(sketches, patches, method.uses("outlines")))
    return backdrop.alike(patches, backdrop.by_median(sketches))


def _cells_of(blocks: Mask, shape: tuple[int, ...]) -> Mask:
    return np.stack([enlarge(mask, BLOCK, shape) for mask in blocks])


def _without_objects(pictures: Bytes, shown: Mask, same: Mask) -> tuple[Gaussians, Mask]:
    """The colours, and the cells of each sample that gave them: all but solid patches of outliers of other texture."""
    kept, wide = shown | same, [colours.widened(cells) for cells in pictures]
    for _ in range(ROUNDS):
        fitted = colours.fit(pictures, wide, kept)
        for cells, around, here, safe in zip(pictures, wide, kept, same, strict=True):
            far, sharp = colours.distances(cells, around, fitted)
            np.logical_or(safe, ~dilate(blur(np.minimum(far, 2 * OUTLIER), 2) > OUTLIER, 2), out=here)
            # Small things leave the tensors as they were, and raise the variance that should show them up.
            spots = Regions(dilate(blur(sharp, 1) > SPOT, 1))
            spots.paint(here, (spots.areas <= SMALL) & (spots.sums(fitted.wide[2]) < 0.5 * spots.areas), False)
        kept |= shown & (kept.sum(axis=0, dtype=np.uint8) < FEWEST_KEPT)
    return colours.fit(pictures, wide, kept), kept
