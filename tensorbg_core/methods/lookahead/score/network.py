"""The scorer's network, a small U-Net that is run only on the blocks that have something to decide.

The features of all other blocks are 0, as they were in training. So the work grows with what happens in the frame.
"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.methods.lookahead.constants import SCORE_BLOCK
from tensorbg_core.methods.lookahead.score import network_kernels as kernels
from tensorbg_core.methods.lookahead.score.evidence_kernels import PLANES
from tensorbg_core.methods.lookahead.score.network_kernels import FINEST_CHANNELS, Convolution, Shorts, Spans, spans_of
from tensorbg_core.simd.compiler import aligned, round_up

UNSCORED = -127  # the score of cells in blocks that are skipped

# Each layer reads the one before it. A layer that is not rectified is then enlarged, added to the last features of
# twice its size, and rectified; the next layer reads that sum. The last sum has only `FINEST_CHANNELS`, the first ones
# of the first layer, and a 3x3 layer turns it into one score for each cell.
LAYERS = (
    Convolution(len(PLANES), 16, size=1, stride=1, side=16, planar=True),
    Convolution(16, 16, size=2, stride=2, side=8),
    Convolution(16, 16, size=3, stride=2, side=4),
    Convolution(16, 16, size=3, stride=1, side=4),
    Convolution(16, 32, size=3, stride=2, side=2),
    Convolution(32, 32, size=3, stride=2, side=1),
    Convolution(32, 32, size=3, stride=1, side=1),
    Convolution(32, 32, size=3, stride=1, side=1, rectified=False),
    Convolution(32, 16, size=3, stride=1, side=2, rectified=False),
    Convolution(16, 16, size=3, stride=1, side=4, rectified=False),
    Convolution(16, FINEST_CHANNELS, size=3, stride=1, side=8, rectified=False),
)


class LayerWeights(NamedTuple):
    """A layer's result is (bias + Σ weights · inputs) >> shift."""

    weights: Shorts  # (size, size, inputs, outputs)
    bias: NDArray[np.int32]
    shift: int


Weights = tuple[LayerWeights, ...]  # for each of `LAYERS`, and then for the last layer


@cache
def read_weights(path: Path) -> Weights:
    """Read a file that `write_weights` wrote. Raise ValueError if it is for another network."""
    with np.load(path) as file:
        weights = tuple(
            LayerWeights(file[f"weights{n}"], file[f"bias{n}"], int(shift)) for n, shift in enumerate(file["shifts"])
        )
    shapes = [(layer.size, layer.size, layer.inputs, layer.outputs) for layer in LAYERS]
    if [layer.weights.shape for layer in weights[:-1]] != shapes:  # the kernels check no bounds
        raise ValueError(f"{path} holds weights for other layers or evidence; train them again")
    return weights


def write_weights(path: Path, weights: Weights) -> None:
    """Write the weights as a NumPy archive."""
    arrays = {"shifts": np.array([layer.shift for layer in weights])}
    for n, layer in enumerate(weights):
        arrays |= {f"weights{n}": layer.weights, f"bias{n}": layer.bias}
    np.savez_compressed(path, allow_pickle=False, **arrays)


def new_inputs(shape: tuple[int, ...]) -> NDArray[np.int32]:
    """Make room for the evidence of (rows, columns) cells, in the planar layout of `network_kernels`."""
    return aligned((*(round_up(length, SCORE_BLOCK) for length in shape), len(PLANES) // 2), np.int32)


class _Step(NamedTuple):
    """A layer's kernels, bound to its weights and features. They lack only the blocks to work on."""

    convolve: Callable[[Spans, Spans], None]
    add: Callable[[Spans], None] | None


class Network:
    """Scores frames of (rows, columns) cells, one after another. Write a frame's evidence to `inputs` first."""

    def __init__(self, weights: Weights, shape: tuple[int, int]) -> None:
        self.inputs, self._shape = new_inputs(shape), shape
        rows, columns = (length // SCORE_BLOCK for length in self.inputs.shape[:2])
        self._steps: list[_Step] = []
        source, by_side = self.inputs, {}
        for layer, (values, bias, shift) in zip(LAYERS, weights[:-1], strict=True):
            out = aligned((rows * layer.side + 2, columns * layer.side + 2, layer.outputs), np.int16)
            geometry = layer.side, layer.run, layer.stride, 1 if layer.size == 2 else 0
            convolve = partial(kernels.convolve, layer, geometry, source, _paired(values), bias, shift, out)
            by_side[layer.side] = features = out
            add = None
            if not layer.rectified:
                features = by_side[2 * layer.side]
                add = partial(kernels.add_enlarged, out, layer.side, features)
            self._steps.append(_Step(convolve, add))
            source = features.view(np.int32)
        values, bias, shift = weights[-1]
        self._last_layer = partial(kernels.score, features, values[..., 0], int(bias[0]), shift)
        self._scores = np.empty(self.inputs.shape[:2], np.int16)
        self._used = np.zeros((rows, columns), np.bool_)  # the blocks whose features are not 0

    def score(self, blocks: NDArray[np.bool_]) -> Shorts:
        """Score the cells of the marked blocks, from -127 to 127. Others get `UNSCORED`. The array is used again."""
        spans, stale = spans_of(blocks), spans_of(self._used & ~blocks)
        self._used[:] = blocks
        for convolve, add in self._steps:
            convolve(spans, stale)
            if add:
                add(spans)
        self._scores.fill(UNSCORED)
        self._last_layer(spans, self._scores)
        return self._scores[: self._shape[0], : self._shape[1]]


def _paired(weights: Shorts) -> Shorts:
    """Put the weights of each two neighbouring inputs side by side, as `convolve` reads them."""
    pairs = weights.reshape(len(weights), -1, 2, weights.shape[-1]).swapaxes(2, 3)
    out = aligned(pairs.shape, np.int16)
    out[:] = pairs
    return out
