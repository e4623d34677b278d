"""Telling a scene that sways from one that an object has entered, by structure tensors over wide windows.

Foliage and water move their colours and edges about, but keep the same mixture of them. An object changes the mixture.
"""

import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.image.filters import shrink_bytes
from tensorbg_core.image.packed_masks import Mask
from tensorbg_core.image.structure_tensor import StructureTensor
from tensorbg_core.image.tiles import Box
from tensorbg_core.methods.lookahead.constants import SAME_TEXTURE, TENSOR_EPSILON, TENSOR_SIGMA, TYPICAL_TEXTURE

TENSOR = StructureTensor(TENSOR_SIGMA, TENSOR_EPSILON)


def _logarithms(cells: Bytes) -> Floats:
    half = np.empty((3, *(-(-length // 2) for length in cells.shape[1:])), np.uint8)
    shrink_bytes(cells, 2, half)
    half[1:] = 2 * half[1:].clip(64, 191) - 128
    luma, blue, red = half
    # The tensor expects RGB, and takes its gradients mostly from the middle colour.
    return TENSOR.log_field(np.dstack([blue, luma, red]), Box.whole(luma.shape).sampled(2), 2)


def by_texture(pictures: Bytes, shown: Mask) -> tuple[Mask, Mask]:
    """Compare each sample's texture with that of the samples which are marked as showing the scene.

    `pictures` is (samples, 3, rows, columns) of cells, and `shown` is (samples, rows, columns) of blocks. Returns two
    masks like `shown`: its blocks that have a typical texture, and all blocks that have nearly the mean texture.
    The first matters where the scene never repeats itself, because matching patches then lets objects in.
    """
    logs = [_logarithms(cells) for cells in pictures]
    distances = _from_mean(logs, shown)
    ranked = np.sort(np.where(shown, distances, np.inf), axis=0)
    median = np.take_along_axis(ranked, shown.sum(axis=0, keepdims=True) // 2, axis=0)
    typical = shown & (distances <= np.maximum(TYPICAL_TEXTURE * median, SAME_TEXTURE))
    return typical, _from_mean(logs, typical) < SAME_TEXTURE


def _from_mean(logs: list[Floats], chosen: Mask) -> Floats:
    """Return the distance of each sample's tensor from the Fréchet mean of the chosen ones."""
    weights = chosen / chosen.sum(axis=0, dtype=np.float32)
    mean = sum(log * weight for log, weight in zip(logs, weights, strict=True))
    return np.sqrt([np.square(log - mean).sum(axis=0) for log in logs])
