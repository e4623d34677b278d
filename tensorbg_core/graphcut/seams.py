"""The whole-frame cut from cuts of tiles.

Total variation couples the whole frame, so no fixed halo is exact. But the cut grows with its surroundings: the true
answer lies between the cut of a haloed tile with the outside held at background and the cut with it held at
foreground. Where the two agree a pixel is proven. The gains of the others travel with the tile, and one more cut, with
the proven pixels held fixed, settles them.
"""

from collections.abc import Sequence
from functools import reduce
from io import BytesIO

import numpy as np

from tensorbg_core.graphcut.cut import MAX_GAIN, Cutter, Gains, Mask
from tensorbg_core.image.tiles import Box

Cut = bytes | Mask

MARGIN = 16  # of the halo. Any margin is exact; with this one, repairs are rare and small


class TileCutter:
    """Cuts `tile`, given the gains of the `region` around it, in a frame of `shape`."""

    def __init__(self, tile: Box, region: Box, shape: tuple[int, int], smooth: int, is_alone: bool = False) -> None:
        self._inside = tile.within(region).slices
        self._is_whole = is_alone
        self._cutter = Cutter(region.shape, smooth)
        sides = np.s_[0, :], np.s_[:, 0], np.s_[-1, :], np.s_[:, -1]
        self._borders = [side for side, a, b in zip(sides, region, Box.whole(shape), strict=True) if a != b]

    def __call__(self, gains: np.ndarray) -> Cut:
        """Encode the cuts of (layers, rows, columns) gains.

        Each layer gives its proven foreground as bits and the number of unproven pixels; then, if there are any,
        their bits and their gains. A tile that is alone has no seams, and gives its mask.
        """
        if self._is_whole:
            return reduce(np.logical_or, (self._cutter.cut(layer) for layer in gains)).copy()
        parts = []
        for layer in gains:
            lower, upper = self._cutter.bracket(layer, self._borders)
            parts.append(np.packbits(lower[self._inside], axis=1).tobytes())
            doubtful = lower[:0] if upper is lower else upper[self._inside] ^ lower[self._inside]
            count = int(np.count_nonzero(doubtful))
            parts.append(count.to_bytes(4, "little"))
            if count:
                parts.append(np.packbits(doubtful, axis=1).tobytes())
                parts.append(layer[self._inside][doubtful].astype("<i2").tobytes())
        return b"".join(parts)


def packed(cut: Cut) -> bytes:
    """For a file. A mask becomes one layer with no unproven pixel."""
    return cut if isinstance(cut, bytes) else np.packbits(cut, axis=1).tobytes() + bytes(4)


def _read_bits(stream: BytesIO, tile: Box) -> Mask:
    rows, columns = tile.shape
    width = -(-columns // 8)
    bits = np.frombuffer(stream.read(rows * width), np.uint8).reshape(rows, width)
    return np.unpackbits(bits, axis=1, count=columns).view(np.bool_)


def join(shape: tuple[int, int], tiles: Sequence[Box], cuts: Sequence[Cut], smooth: int) -> Mask:
    """The union of the layers' whole-frame cuts, from what `TileCutter` gave for tiles that cover the frame."""
    if not isinstance(cuts[0], bytes):
        return cuts[0]
    streams = [BytesIO(packed(cut)) for cut in cuts]
    masks = [_join_layer(shape, tiles, streams, smooth)]
    while streams[0].tell() < len(cuts[0]):
        masks.append(_join_layer(shape, tiles, streams, smooth))
    return reduce(np.logical_or, masks)


def _join_layer(shape: tuple[int, int], tiles: Sequence[Box], streams: Sequence[BytesIO], smooth: int) -> Mask:
    mask = np.empty(shape, np.bool_)
    places, gains = [], []
    for tile, stream in zip(tiles, streams, strict=True):
        mask[tile.slices] = _read_bits(stream, tile)
        if count := int.from_bytes(stream.read(4), "little"):
            rows, columns = np.divmod(np.flatnonzero(_read_bits(stream, tile)), tile.shape[1])
            places.append(np.array([rows + tile.top, columns + tile.left], np.int32))
            gains.append(np.frombuffer(stream.read(2 * count), "<i2"))
    if places:
        rows, columns = np.concatenate(places, axis=1)
        _settle(mask, rows, columns, np.concatenate(gains), smooth)
    return mask


def _settle(mask: Mask, rows: np.ndarray, columns: np.ndarray, gains: Gains, smooth: int) -> None:
    box = Box(rows.min(), columns.min(), rows.max() + 1, columns.max() + 1).grown(1).clipped(Box.whole(mask.shape))
    held = np.where(mask[box.slices], np.int16(MAX_GAIN), np.int16(-MAX_GAIN))
    held[rows - box.top, columns - box.left] = gains
    mask[box.slices] = Cutter(held.shape, smooth).cut(held)
