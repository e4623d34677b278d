"""The background of one scene in one window, fitted to its samples."""

from typing import NamedTuple

import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_core.image.components import Components
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.image.filters import blur, dilate, enlarge
from tensorbg_core.image.packed_masks import Mask
from tensorbg_core.methods.lookahead.align.illumination import IlluminationModel, Relit
from tensorbg_core.methods.lookahead.align.stabiliser import STILL, Shift, Stabiliser
from tensorbg_core.methods.lookahead.cells import ZERO, Y, half_size_features
from tensorbg_core.methods.lookahead.constants import (
    FEWEST_KEPT,
    FIT_ROUNDS,
    OUTLIER,
    PATCH_BLOCK,
    SMALL_AREA,
    SMALL_OUTLIER,
    UNEVEN_LIGHT,
)
from tensorbg_core.methods.lookahead.fit import backdrop, colours
from tensorbg_core.methods.lookahead.fit import colour_kernels as gaussians
from tensorbg_core.methods.lookahead.fit.colour_kernels import Gaussians
from tensorbg_core.methods.lookahead.fit.patches import Patches, expose, exposures
from tensorbg_core.methods.lookahead.fit.textures import by_texture
from tensorbg_core.methods.lookahead.settings import Lookahead


class Aligned(NamedTuple):
    """A picture in the background's place and light, and the shift that was undone."""

    relit: Relit
    shift: Shift


class Samples:
    """Sample pictures, stabilised against their median and evened out in exposure, ready to be compared."""

    def __init__(self, pictures: Bytes, method: Lookahead) -> None:
        self.originals, self.pictures = pictures, pictures.copy()
        self.features = np.stack([half_size_features(cells) for cells in pictures])
        if method.uses("shake"):
            few = pictures[:: -(-len(pictures) // 16)]
            stabiliser = Stabiliser(median_picture(few))
            for cells, half_size in zip(self.pictures, self.features, strict=True):
                if (shift := stabiliser.shift(cells, half_size)) != STILL:
                    cells[:] = stabiliser.undo(cells, shift)
                    half_size[:] = half_size_features(cells)
        self.gains = exposures(self.features) if method.uses("light") else np.ones(len(pictures), np.float32)
        expose(self.features, self.gains)
        self.patches = Patches(self.features)

    def mean(self, kept: Mask) -> Bytes:
        """Return the mean picture, counting only the cells of each sample that are `kept`."""
        total = np.zeros(self.pictures.shape[1:], np.float32)
        for cells, gain, here in zip(self.pictures, self.gains, kept, strict=True):
            values = cells - ZERO
            expose(values[None], gain[None])
            values *= here
            total += values
        return np.rint(total / kept.sum(axis=0, dtype=np.float32) + ZERO).clip(0, 255).astype(np.uint8)


class Background:
    """The background of one scene.

    `reference` is the picture that frames are aligned to, and `pictures` are the samples, aligned to it.
    `colours` are fitted to the cells of the samples that are marked in `kept`.
    """

    def __init__(self, samples: Samples, method: Lookahead) -> None:
        shape = samples.pictures.shape[2:]
        shown = _showing_scene(samples.features, samples.patches, method)
        self.reference = samples.mean(_cells_of(shown, shape))
        self._stabiliser = Stabiliser(self.reference) if method.uses("shake") else None
        self._illumination = IlluminationModel(self.reference) if method.uses("light") else None
        aligned = [self.align(cells).relit for cells in samples.originals]
        self.pictures = np.stack([sample.cells for sample in aligned])
        if np.median([sample.gains.std() for sample in aligned]) > UNEVEN_LIGHT:
            features = np.stack([half_size_features(cells) for cells in self.pictures])
            shown = _showing_scene(features, Patches(features), method)
        shown, same = by_texture(self.pictures, shown) if method.uses("tensors") else (shown, np.zeros_like(shown))
        self.colours, self.kept = _without_objects(self.pictures, _cells_of(shown, shape), _cells_of(same, shape))

    def align(self, cells: Bytes) -> Aligned:
        """Undo the shake and the light of a picture."""
        half_size = half_size_features(cells)
        shift = self._stabiliser.shift(cells, half_size) if self._stabiliser else STILL
        if self._stabiliser and shift != STILL:
            cells = self._stabiliser.undo(cells, shift)
            half_size = half_size_features(cells)
        if self._illumination:
            return Aligned(self._illumination.undo(cells, half_size), shift)
        return Aligned(Relit(cells, self.reference[Y], np.ones(1, np.float32)), shift)

    def settled(self, sample: int, still: int) -> Floats:
        """Return the mean colours, but with those of the objects that have become background by this sample.

        An object has done so when `still` samples have shown it. Others may hide it in between. An object that
        stands from the first sample on is taken to have come long before, so its later samples count too.
        """
        mean, past = self.colours.mean.copy(), self.pictures[: sample + 1]
        cells = np.flatnonzero((~self.kept).sum(axis=0, dtype=np.uint8) >= still)
        # Several samples are tried as the object's picture, because something may pass in front in any one of them.
        for anchor in sample, 2 * sample // 3, sample // 3:
            cells = cells[: gaussians.settle(past, anchor, cells, self.colours.axes, still, mean)]
        gaussians.settle(self.pictures, 0, cells, self.colours.axes, still, mean)
        return mean


def median_picture(pictures: Bytes) -> Bytes:
    """Return the upper median, by a selection sort of whole pictures. `np.sort` is slow on so many short rows."""
    rest = list(pictures)
    for _ in range(len(pictures) - len(pictures) // 2):
        largest = rest.pop()
        for n, other in enumerate(rest):
            rest[n], largest = np.minimum(other, largest), np.maximum(other, largest)
    return largest.copy()


def _showing_scene(features: Floats, patches: Patches, method: Lookahead) -> Mask:
    if method.uses("patches"):
        return backdrop.alike(patches, backdrop.by_agreement(features, patches, method.uses("outlines")))
    return backdrop.alike(patches, backdrop.by_median(features))


def _cells_of(blocks: Mask, shape: tuple[int, ...]) -> Mask:
    return np.stack([enlarge(mask, PATCH_BLOCK, shape) for mask in blocks])


def _without_objects(pictures: Bytes, shown: Mask, same: Mask) -> tuple[Gaussians, Mask]:
    """Fit the colours, and return them with the cells of each sample that were kept.

    The first fit uses the cells that are `shown` or have the `same` texture as the scene. Later ones use all cells,
    except solid patches of outliers with another texture.
    """
    kept, wide = shown | same, [colours.widened(cells) for cells in pictures]
    for _ in range(FIT_ROUNDS):
        fitted = colours.fit(pictures, wide, kept)
        for cells, around, here, safe in zip(pictures, wide, kept, same, strict=True):
            far, sharp = colours.distances(cells, around, fitted)
            np.logical_or(safe, ~dilate(blur(np.minimum(far, 2 * OUTLIER), 2) > OUTLIER, 2), out=here)
            # Small objects hardly change the tensors. If they were kept, they would raise the variance and hide.
            spots = Components(dilate(blur(sharp, 1) > SMALL_OUTLIER, 1))
            spots.paint(here, (spots.areas <= SMALL_AREA) & (spots.sums(fitted.restless) < 0.5 * spots.areas), False)
        kept |= shown & (kept.sum(axis=0, dtype=np.uint8) < FEWEST_KEPT)
    return colours.fit(pictures, wide, kept), kept
