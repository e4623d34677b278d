"""Comparing the patches of all samples at once. Samples are on the last axis, which is the one that vectorises."""

import numpy as np
from numba import float32
from numpy.typing import NDArray

from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.methods.lookahead.constants import PATTERN_TOLERANCE
from tensorbg_core.simd.compiler import kernel


@kernel
def distances(features: NDArray[np.int8], chosen: NDArray[np.int64], line: NDArray[np.int16], out: Floats) -> None:
    """Write the L1 distance of each sample from the `chosen` one, for (blocks, features, samples)."""
    for block in range(len(features)):
        for n in range(len(line)):
            line[n] = 0
        for k in range(features.shape[1]):
            values = features[block, k]
            own = values[chosen[block]]
            for n in range(len(line)):
                line[n] += np.uint8(max(values[n], own) - min(values[n], own))
        row = out[block]
        for n in range(len(row)):
            row[n] = line[n]


@kernel
def vote(apart: Floats, voter: int, textures: Floats, noise: float, matches: Floats, support: Floats) -> None:
    """Add one sample's vote for each other that it matches. All arrays are (blocks, samples)."""
    for block in range(len(apart)):
        d, texture, matched, supported = apart[block], textures[block], matches[block], support[block]
        d[voter] = 1e6
        for n in range(len(d)):
            ratio = d[n] / (float32(noise) + float32(PATTERN_TOLERANCE) * texture[n])
            ratio *= ratio
            match = float32(1) / (float32(1) + ratio * ratio)
            pattern = max(texture[n] - d[n], float32(0)) / (texture[n] + float32(noise))
            matched[n] += match
            supported[n] += match * pattern
