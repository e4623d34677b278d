"""A tiny clip on which the kernels are loaded, or compiled, before any real work starts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from tensorbg_core.footage import Bytes, Frame, Gaps

SIDE = 48


@dataclass(frozen=True)
class WarmupClip:
    """A coloured square crosses a chessboard."""

    rate: float
    count = 8
    shape = (SIDE, SIDE)
    gaps = Gaps()

    def frames(self, numbers: Iterable[int]) -> Iterator[Frame]:
        return map(_Picture, numbers)


@dataclass(frozen=True)
class _Picture:
    number: int
    valid = True

    def rgb(self) -> Bytes:
        y, x = np.indices(WarmupClip.shape)
        picture = np.dstack([60 + 40 * ((y // 5 + x // 7) % 2)] * 3).astype(np.uint8)
        picture[16:28, 6 * self.number : 6 * self.number + 12] = 230, 200, 40
        return picture

    def yuv(self) -> tuple[Bytes, Bytes, Bytes]:
        red, green, blue = np.moveaxis(self.rgb(), 2, 0)
        return green.copy(), blue[::2, ::2].copy(), red[::2, ::2].copy()
