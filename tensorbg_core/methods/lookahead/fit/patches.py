"""The samples of a window as small overlapping patches, which can be compared whatever the exposure."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.image.filters import blur, shrink
from tensorbg_core.methods.lookahead.cells import GRADIENTS, Y
from tensorbg_core.methods.lookahead.constants import (
    DARK,
    FLAT_WORTH,
    LEAST_PATCH_NOISE,
    PATCH_BLOCK,
    PATCH_WEIGHTS,
    SAME_PATTERN,
)
from tensorbg_core.methods.lookahead.fit import patch_kernels as patches

WEIGHTS = np.array(PATCH_WEIGHTS, np.float32)[:, None, None]
CENTRE = np.array([64, 0, 0, 0, 0], np.float32)[:, None, None]  # so that the weighted values fit signed bytes
POINTS = (PATCH_BLOCK // 2) ** 2  # half-size points in a block


def _squares(planes: NDArray[np.generic], side: int) -> NDArray[np.generic]:
    """Cut (samples, planes, rows, columns) into squares, as (rows, columns, values, samples). The edge is repeated."""
    padded = np.pad(planes, ((0, 0), (0, 0), *((0, -length % side) for length in planes.shape[2:])), "edge")
    count, depth, rows, columns = padded.shape
    split = padded.reshape(count, depth, rows // side, side, columns // side, side)
    return split.transpose(2, 4, 1, 3, 5, 0).reshape(rows // side, columns // side, -1, count)


def likeness(gradients: Floats, others: Floats) -> Floats:
    """Return, from 0 to 1 for each block, how surely two (2, rows, columns) fields of gradients show one pattern."""
    products = np.stack(
        [(a * b).sum(axis=0) for a, b in ((gradients, others), (gradients, gradients), (others, others))]
    )
    cross, first, second = np.moveaxis(blur(_squares(products[:, None], 2).mean(axis=2), 1), 2, 0)
    return np.clip((_correlation(cross, first, second) - SAME_PATTERN) / 0.3, 0, 1)


def _correlation(cross: Floats, first: Floats, second: Floats) -> Floats:
    flat = 1  # the squared gradient under which there is no pattern
    return cross / np.sqrt((first + flat) * (second + flat))


def exposures(features: Floats) -> Floats:
    """Return the gain for each sample that best evens out the brightness of the patterns which it shares with others.

    No sample need show the whole scene, so this works where objects hide most of it.
    """
    count, side = len(features), 6
    # With whole numbers, the matrix products below are exact, and so the same on every processor.
    gradients = np.rint(_squares(features[:, GRADIENTS], side)).reshape(-1, 2 * side**2, count)
    levels = np.log(_squares(features[:, Y, None], side).mean(axis=2, dtype=np.float64).clip(0) + DARK).reshape(
        -1, count
    )
    weights, pulls = np.full((count, count), 0.001), np.zeros(count)
    for part in np.array_split(np.arange(len(gradients)), -(-len(gradients) // 32)):  # pieces that fit the cache
        cross = gradients[part].swapaxes(1, 2) @ gradients[part] / np.float32(side**2)
        energy = cross.diagonal(axis1=1, axis2=2)
        # The weight rises steeply, since a patch that is partly hidden still correlates.
        shared = _correlation(cross, energy[:, None], energy[:, :, None]).clip(0.5) - 0.5
        shared = np.square(np.square(np.square(2 * shared)))
        weights += shared.sum(axis=0)
        pulls += (levels[part] * shared.sum(axis=2)).sum(axis=0) - np.einsum("pij,pj->i", shared, levels[part])
    logs = np.linalg.solve(np.diag(weights.sum(axis=1) + 1e-4) - weights, pulls)
    return (np.rint(256 * np.exp(np.median(logs) - logs)).clip(16, 4096) / 256).astype(np.float32)


def expose(values: Floats, gains: Floats) -> None:
    """Apply `gains` to (samples, planes, rows, columns) values above black and grey, in place."""
    values *= gains[:, None, None, None]
    values[:, Y] += DARK * (gains[:, None, None] - 1)


class Patches:
    """Compares samples, given their half-size features.

    Results are (rows, columns) of blocks, with the samples on the last axis. Distances are in levels for a point.
    """

    def __init__(self, features: Floats) -> None:
        self._weighted = np.stack([np.rint(s * WEIGHTS - CENTRE).clip(-128, 127).astype(np.int8) for s in features])
        blocks = np.ascontiguousarray(_squares(self._weighted, 2))
        self.count, self.shape = len(features), blocks.shape[:2]
        self._blocks = blocks.reshape(-1, *blocks.shape[2:])
        self.textures = blur(np.abs(blocks[:, :, -2 * POINTS :].astype(np.int16)).sum(axis=2), 1) / POINTS

    def distances(self, chosen: NDArray[np.int64] | int) -> Floats:
        """Return the distance of each sample from the one that is chosen in each block."""
        out = np.empty((*self.shape, self.count), np.float32)
        index = np.broadcast_to(chosen, self.shape).astype(np.int64).ravel()
        patches.distances(self._blocks, index, np.empty(self.count, np.int16), out.reshape(-1, self.count))
        out *= 1 / POINTS
        return blur(out, 1)

    def between(self, first: int, second: int) -> Floats:
        """Return the distance between two samples in each block."""
        change = np.abs(self._weighted[first].astype(np.int16) - self._weighted[second]).sum(axis=0, dtype=np.int16)
        return blur(shrink(change.astype(np.float32), 2), 1)

    @cached_property
    def noise(self) -> float:
        """The usual distance between views of the same thing: to the third nearest sample, in the quieter blocks."""
        rank = min(3, self.count - 1)
        nearest = [np.sort(self.distances(n), axis=2)[..., rank] for n in range(0, self.count, -(-self.count // 16))]
        return max(float(np.quantile(np.min(nearest, axis=0), 0.1)), LEAST_PATCH_NOISE)

    def votes(self) -> tuple[Floats, Floats]:
        """Return how many others match each sample, and the same count with patterned matches weighted up."""
        matches, support = np.zeros((2, *self.textures.shape), np.float32)
        textures, *totals = (array.reshape(-1, self.count) for array in (self.textures, matches, support))
        for voter in range(self.count):
            apart = self.distances(voter).reshape(-1, self.count)
            patches.vote(apart, voter, textures, 1 + self.noise, *totals)
        return matches, support + matches * (FLAT_WORTH + np.square(matches / self.count))
