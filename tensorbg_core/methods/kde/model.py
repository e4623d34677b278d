"""Kernel density estimation, run over a tile."""

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.footage import Bytes, Footage
from tensorbg_core.image.feature_kernels import Grid
from tensorbg_core.image.tiles import Box
from tensorbg_core.methods.base import Unit
from tensorbg_core.methods.kde import kernels as density
from tensorbg_core.methods.kde.kernels import BLOCK
from tensorbg_core.methods.kde.settings import Kde
from tensorbg_core.methods.per_pixel import PerPixelModel
from tensorbg_core.simd.compiler import aligned, round_up


class KernelDensity(PerPixelModel):
    """The samples are the undamaged ones of the last `window` frames, so no result depends on where a unit starts."""

    batch_length = 32
    nanoseconds = 50

    def __init__(self, method: Kde, footage: Footage) -> None:
        self.method, self.footage = method, footage
        self.stride, self.smooth, self.lead_in = method.stride, method.smooth, method.window
        self.channels = density.Channels(5 if method.gradients else 3)

    def first_frame(self, unit: Unit) -> int:
        return unit.frames.start - self.lead_in

    def new_state(self, cells: Box) -> Bytes:
        blocks = round_up(cells.shape[1], BLOCK) // BLOCK
        return aligned((cells.shape[0], blocks, self.method.window + 1, self.channels.count, BLOCK), np.uint8)

    def state_bytes(self) -> int:
        return (self.method.window + 1) * self.channels.count

    def learn(self, state: Bytes, pictures: Bytes, seen: NDArray[np.int64], scores: NDArray[np.int16]) -> None:
        method, count = self.method, self.channels.count
        places = np.arange(len(seen) - len(pictures), len(seen))
        counts = places - np.searchsorted(seen, seen[places] - method.window)
        past = density.SampleRing(
            places % state.shape[2], counts, np.float32(method.least_change), np.float32(method.threshold)
        )
        small, work = aligned((2, count, BLOCK), np.uint8), aligned((1 + 2 * count, BLOCK))
        density.estimate(self.channels, Grid(self.stride), past, pictures, state, small, work, scores)
