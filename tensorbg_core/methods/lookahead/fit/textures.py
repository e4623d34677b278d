"""Telling a scene that sways from one that an object has entered, by structure tensors over wide windows.

Foliage and water move their colours and edges about, and keep the mixture of them. An object brings another.
"""

import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_core.graphcut.cut import Mask
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.image.filters import shrink_bytes
from tensorbg_core.image.structure_tensor import StructureTensor
from tensorbg_core.image.tiles import Box

TENSOR = StructureTensor(sigma=3, epsilon=50)  # on the sketch's grid: the window is about three blocks wide
SAME = 0.5  # Log-Euclidean distance
TYPICAL = 1.5  # times the median distance


def _logarithms(cells: Bytes) -> Floats:
    half = np.empty((3, *(-(-length // 2) for length in cells.shape[1:])), np.uint8)
    shrink_bytes(cells, 2, half)
    half[1:] = 2 * half[1:].clip(64, 191) - 128
    # The tensor takes its slopes mostly from the middle colour.
    return TENSOR.log_field(np.dstack([half[1], half[0], half[2]]), Box.whole(half.shape[1:]).sampled(2), 2)


def by_texture(pictures: Bytes, shown: Mask) -> tuple[Mask, Mask]:
    """For each sample and block: it is typical of those in which the scene is `shown`, and it has their very texture.

    Where the scene never repeats itself, `shown` has let objects in, and their tensors stand out from the rest.
    """
    logs = [_logarithms(cells) for cells in pictures]
    distances = _from_mean(logs, shown)
    ranked = np.sort(np.where(shown, distances, np.inf), axis=0)
    median = np.take_along_axis(ranked, shown.sum(axis=0, keepdims=True) // 2, axis=0)
    typical = shown & (distances <= np.maximum(TYPICAL * median, SAME))
    return typical, _from_mean(logs, typical) < SAME


def _from_mean(logs: list[Floats], chosen: Mask) -> Floats:
    """The distance of each sample's tensor from the Fréchet mean of the chosen ones."""
    weights = chosen / chosen.sum(axis=0, dtype=np.float32)
    mean = sum(log * weight for log, weight in zip(logs, weights, strict=True))
    return np.sqrt([np.square(log - mean).sum(axis=0) for log in logs])
