"""Choosing, among pictures of other clips, those that show a clip's view in like light."""

from functools import cached_property

import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.image.filters import blur, shrink
from tensorbg_core.methods.lookahead.align.illumination import IlluminationModel
from tensorbg_core.methods.lookahead.align.stabiliser import STILL, Stabiliser
from tensorbg_core.methods.lookahead.cells import CB, Y, half_size_features
from tensorbg_core.methods.lookahead.constants import COLOUR_WEIGHTS
from tensorbg_core.methods.lookahead.fit.scenes import is_grey

MOST_PEERS = 12  # pictures; more cost time and change little
ENOUGH_PEERS = 6  # With fewer in the same mode, daylight and infrared pictures are compared too, by brightness alone.
THUMBNAIL_CELLS = 4, 16  # on the side of a point. The finer knows a view in any light, and the coarser in any wind.
SAME_VIEW = 0.25  # the mean correlation of two pictures' thumbnails from which they show the same view
LOCAL_TINT = 6  # levels of Cb or Cr by which the light may differ in one part of the picture
MISFIT = 6  # levels by which a peer may fit worse than twice as badly as the good ones


class ClipPicture:
    """The (3, rows, columns) cells of a picture, with what is needed to compare it quickly with many others."""

    def __init__(self, cells: Bytes) -> None:
        self.cells, self.is_grey = cells, is_grey(cells)

    @cached_property
    def thumbnails(self) -> list[np.ndarray]:
        """Its local contrast, limited so that light and objects change it little. Whole numbers keep sums exact.

        Each ends in a 1, so that two pictures with no pattern at all count as alike.
        """
        smalls = (shrink(self.cells[Y], side) for side in THUMBNAIL_CELLS)
        return [np.append(np.rint(small - blur(small, 3)).clip(-3, 3), 1).astype(np.int32) for small in smalls]


class Aligner:
    """Puts pictures in the place and the light of a reference."""

    def __init__(self, reference: ClipPicture) -> None:
        self._reference = reference
        self._stabiliser, self._illumination = Stabiliser(reference.cells), IlluminationModel(reference.cells)

    def __call__(self, cells: Bytes) -> Bytes:
        if is_grey(cells) != self._reference.is_grey:
            cells = np.concatenate([cells[:CB], self._reference.cells[CB:]])
        features = half_size_features(cells)
        if (shift := self._stabiliser.shift(cells, features)) != STILL:
            cells = self._stabiliser.undo(cells, shift)
            features = half_size_features(cells)
        relit = self._illumination.undo(cells, features).cells
        # The field of light would paint in a coloured thing that is as bright as its ground, so its tints are limited.
        tints = relit[CB:].astype(np.int16) - cells[CB:]
        usual = np.median(tints[:, ::4, ::4], axis=(1, 2), keepdims=True).astype(np.int16)
        relit[CB:] = (cells[CB:] + tints.clip(usual - LOCAL_TINT, usual + LOCAL_TINT)).clip(0, 255)
        return relit


def like_pictures(own: ClipPicture, others: list[ClipPicture], align: Aligner) -> list[Bytes]:
    """Return the `others` that are most like a clip's `own` picture, aligned to it. There may be none."""
    likeness = _likeness(own, others)
    order = np.argsort(-likeness, kind="stable")
    least = max(SAME_VIEW, likeness[order[:3][-1]] / 2)
    chosen = [others[number] for number in order if likeness[number] >= least]
    same_mode = [other for other in chosen if other.is_grey == own.is_grey]
    if len(same_mode) < ENOUGH_PEERS:
        same_mode += [other for other in chosen if other.is_grey != own.is_grey]
    peers = [align(other.cells) for other in same_mode[:MOST_PEERS]]
    misfits = [float(np.median(difference(peer[:, ::3, ::3], own.cells[:, ::3, ::3]))) for peer in peers]
    most = 2 * max(sorted(misfits)[:3], default=0) + MISFIT
    return [peer for peer, misfit in zip(peers, misfits, strict=True) if misfit <= most]


def difference(cells: Bytes, other: Bytes) -> Floats:
    """Return the levels by which two pictures differ in colour around each cell."""
    luma, blue, red = np.abs(cells.astype(np.int16) - other)
    return blur(COLOUR_WEIGHTS[0] * luma + COLOUR_WEIGHTS[1] * blue + COLOUR_WEIGHTS[2] * red, 1)


def _likeness(own: ClipPicture, others: list[ClipPicture]) -> np.ndarray:
    correlations = []
    for scale, ours in enumerate(own.thumbnails):
        theirs = np.stack([other.thumbnails[scale] for other in others])
        correlations.append(theirs @ ours / np.sqrt(np.square(theirs).sum(axis=1) * float(ours @ ours)))
    return np.mean(correlations, axis=0)
