"""The whole-frame cut from cuts of tiles.

Total variation couples the whole frame, so no fixed halo is exact. But the cut grows with its surroundings: the true
answer lies between the cut of a haloed tile with the outside held at background and the cut with it held at
foreground. Where the two agree a pixel is proven. The scores of the others travel with the tile, and one more cut, with
the proven pixels held fixed, settles them.
"""

from collections.abc import Sequence

import numpy as np

from tensorbg_core.graphcut.cut import MAX_SCORE, Cutter, Scores
from tensorbg_core.image.packed_masks import Mask, TileMask, packed, packed_size, unpacked
from tensorbg_core.image.tiles import Box

__all__ = ["HALO", "TileCutter", "join", "packed"]

HALO = 16  # cells. Any halo gives the exact cut; with this one, few pixels are left unproven


class TileCutter:
    """Cuts `tile`, given the scores of the `haloed` box around it, in a frame of `shape`."""

    def __init__(self, tile: Box, haloed: Box, shape: tuple[int, int], smooth: int) -> None:
        self._inside = tile.within(haloed).slices
        self._cutter = Cutter(haloed.shape, smooth)
        sides = np.s_[0, :], np.s_[:, 0], np.s_[-1, :], np.s_[:, -1]
        self._borders = [side for side, a, b in zip(sides, haloed, Box.whole(shape), strict=True) if a != b]

    def __call__(self, scores: Scores) -> TileMask:
        """Return the tile's mask if every pixel of it is proven.

        Otherwise return bytes: the proven foreground as bits, the unproven pixels as bits, and the latter's scores.
        """
        lower, upper = self._cutter.bracket(scores, self._borders)
        proven = lower[self._inside]
        if upper is lower or not (unproven := upper[self._inside] ^ proven).any():
            return np.ascontiguousarray(proven)
        return packed(proven) + packed(unproven) + scores[self._inside][unproven].astype("<i2").tobytes()


def join(shape: tuple[int, int], tiles: Sequence[Box], cuts: Sequence[TileMask], smooth: int) -> Mask:
    """Return the cut of a whole frame of `shape`, from what `TileCutter` gave for `tiles` that cover it."""
    mask = np.empty(shape, np.bool_)
    places, scores = [], []
    for tile, cut in zip(tiles, cuts, strict=True):
        if not isinstance(cut, bytes):
            mask[tile.slices] = cut
            continue
        size = packed_size(tile.shape)
        mask[tile.slices] = unpacked(cut[:size], tile.shape)
        if len(cut) > size:
            rows, columns = np.divmod(np.flatnonzero(unpacked(cut[size : 2 * size], tile.shape)), tile.shape[1])
            places.append(np.array([rows + tile.top, columns + tile.left], np.int32))
            scores.append(np.frombuffer(cut[2 * size :], "<i2"))
    if places:
        rows, columns = np.concatenate(places, axis=1)
        _settle(mask, rows, columns, np.concatenate(scores), smooth)
    return mask


def _settle(mask: Mask, rows: np.ndarray, columns: np.ndarray, scores: Scores, smooth: int) -> None:
    """Cut the unproven pixels at `rows` and `columns`, with the rest of `mask` held fixed."""
    box = Box(rows.min(), columns.min(), rows.max() + 1, columns.max() + 1).grown(1).clipped(Box.whole(mask.shape))
    held = np.where(mask[box.slices], np.int16(MAX_SCORE), np.int16(-MAX_SCORE))
    held[rows - box.top, columns - box.left] = scores
    mask[box.slices] = Cutter(held.shape, smooth).cut(held)
