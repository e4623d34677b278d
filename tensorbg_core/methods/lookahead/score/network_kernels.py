"""The layers of the network, in exact integers.

Features are (rows, columns, channels) of int16, with a margin of one zero all round. Two neighbouring channels are
multiplied and added at once, which is one instruction on most processors. The evidence is *planar* instead: it has no
margin, and a run of `PLANAR_RUN` cells holds the first pair of channels for all of its cells, then the second pair.

A kernel works only on the blocks that it is given. `side` is the side of a block in the kernel's output.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.methods.lookahead.constants import SCORE_BLOCK
from tensorbg_core.simd.compiler import LANES, Static, inner, kernel, unrolled
from tensorbg_core.simd.lanes import Lanes, Memory, clip, total
from tensorbg_core.simd.numba_internals import alloca_once_value, for_range, intp_t

Spans = NDArray[np.int64]  # a row for each run of blocks: its row, its first column, and the column after its last
Shorts = NDArray[np.int16]

PLANAR_RUN = LANES
SUMS = 8 * LANES  # sums that are worked on together; they fill eight registers
LARGEST_FEATURE = 8191  # features are clipped to this magnitude, so that sums have a known bound
FINEST_CHANNELS = 8  # the last layer reads this many channels of each cell, which has twice as many


@dataclass(frozen=True)
class Convolution(Static):
    """The shape of a layer. A `size` of 3 is centred on its point; the others start at it."""

    inputs: int
    outputs: int
    size: int
    stride: int
    side: int
    rectified: bool = True  # negative results become 0
    planar: bool = False  # it reads the evidence

    @property
    def run(self) -> int:
        """How many neighbouring points are computed together."""
        return min(SUMS // self.outputs, self.side)

    @property
    def lanes(self) -> int:
        return self.outputs


def spans_of(blocks: NDArray[np.bool_]) -> Spans:
    """Return the runs of marked blocks. Working along them is much kinder to the caches than working block by block."""
    spans = np.empty((blocks.size, 3), np.int64)
    return spans[: _find_spans(blocks, spans)]


@kernel
def _find_spans(blocks: NDArray[np.bool_], spans: Spans) -> int:
    count = 0
    for row in range(len(blocks)):
        for column in range(blocks.shape[1]):
            if blocks[row, column]:
                if column == 0 or not blocks[row, column - 1]:
                    spans[count, 0], spans[count, 1] = row, column
                    count += 1
                spans[count - 1, 2] = column + 1
    return count


def _pair_sums(values: Lanes) -> Lanes:
    return values.pick(range(0, len(values), 2)) + values.pick(range(1, len(values), 2))


def _pair_products(first: Lanes, second: Lanes) -> Lanes:
    return _pair_sums(first.astype(np.int32) * second.astype(np.int32))


@unrolled()
def _convolve_run(
    layer: Convolution, pairs: Memory, y: Lanes, x: Lanes, weights: Memory, bias: Memory, shift: Lanes, out: Memory
) -> None:
    """`pairs` has two channels in each int32, and the first point's window starts at its row `y` and column `x`."""
    builder, width = pairs.builder, layer.size * layer.inputs // 2
    point_step, pair_step = (1, PLANAR_RUN) if layer.planar else (layer.stride * layer.inputs // 2, 1)
    first = bias.load()
    sums = [alloca_once_value(builder, first.value) for _ in range(layer.run)]
    for row in range(layer.size):
        window = pairs.at(y + row, x & -PLANAR_RUN, x & (PLANAR_RUN - 1)) if layer.planar else pairs.at(y + row, x)
        # This is a real loop. If it were unrolled, LLVM would reorder the sums and run out of registers.
        with for_range(builder, intp_t(width)) as loop:
            pair = Lanes.repeat(builder, loop.index, np.dtype(np.int64), 1)
            weight = weights.at(row, pair).load(count=2 * layer.outputs)
            values = window.at(0, 0, pair * pair_step)
            for point, held in enumerate(sums):
                both = values.load(point * point_step, count=1).pick([0] * layer.outputs)
                halves = replace(weight, value=builder.bitcast(both.value, weight.value.type))
                builder.store(builder.add(builder.load(held), _pair_products(halves, weight).value), held)
    least = 0 if layer.rectified else -LARGEST_FEATURE
    out.write(clip(replace(first, value=builder.load(held)) >> shift, least, LARGEST_FEATURE) for held in sums)


@inner
def _clear(features: Shorts, side: int, spans: Spans) -> None:
    """Set the features of some blocks to 0."""
    flat = features.reshape(len(features), -1)
    for row, first, stop in spans:
        for y in range(row * side, (row + 1) * side):
            values = flat[y + 1, (first * side + 1) * features.shape[2] :]
            for k in range((stop - first) * side * features.shape[2]):
                values[k] = 0


@kernel
def convolve(
    layer: Convolution,
    geometry: tuple[int, int, int, int],
    pairs: NDArray[np.int32],
    weights: Shorts,
    bias: NDArray[np.int32],
    shift: int,
    out: Shorts,
    spans: Spans,
    stale: Spans,
) -> None:
    """Write (bias + the convolution) >> shift, clipped, to the blocks in `spans`, and 0 to the `stale` ones.

    `geometry` repeats the layer's side, run and stride for the loops, and adds the first row and column to read.
    `pairs` is the input viewed as int32, and `weights` is (size, size · inputs / 2, outputs, 2).
    """
    side, run, stride, start = geometry
    _clear(out, side, stale)
    for row, first, stop in spans:
        for y in range(row * side, (row + 1) * side):
            for x in range(first * side, stop * side, run):
                _convolve_run(
                    layer, pairs, start + y * stride, start + x * stride, weights, bias, shift, out[y + 1, x + 1]
                )


@unrolled(FINEST_CHANNELS)
def _add_to_square(coarse: Memory, fine: Memory, y: Lanes, x: Lanes, channel: Lanes) -> None:
    added = coarse.at(y + 1, x + 1, channel).load()
    for down in (1, 2):
        for right in (1, 2):
            point = fine.at(2 * y + down, 2 * x + right, channel)
            point.store(clip(point.load() + added, 0, LARGEST_FEATURE))


@kernel
def add_enlarged(coarse: Shorts, side: int, fine: Shorts, spans: Spans) -> None:
    """Add each coarse point to its 2x2 fine points, and make negative results 0. Here `side` is the coarse one."""
    for row, first, stop in spans:
        for y in range(row * side, (row + 1) * side):
            for x in range(first * side, stop * side):
                for channel in range(0, coarse.shape[2], FINEST_CHANNELS):
                    _add_to_square(coarse, fine, y, x, channel)


@unrolled(PLANAR_RUN * FINEST_CHANNELS)
def _score_run(features: Memory, weights: Memory, bias: Lanes, shift: Lanes, y: Lanes, x: Lanes, out: Memory) -> None:
    def products(down: int, right: int) -> Lanes:
        repeated = weights.at(down, right).load(count=FINEST_CHANNELS).pick(list(range(FINEST_CHANNELS)) * PLANAR_RUN)
        cells = features.at(y + down, x + right).load(count=2 * len(repeated))
        return _pair_products(cells.pick(k for k in range(len(cells)) if k // FINEST_CHANNELS % 2 == 0), repeated)

    sums = _pair_sums(_pair_sums(total(products(down, right) for down in range(3) for right in range(3))))
    bias, shift = (number.pick(range(PLANAR_RUN)) for number in (bias, shift))
    out.at(y, x).store(clip((sums + bias) >> shift, -127, 127))


@kernel
def score(features: Shorts, weights: Shorts, bias: int, shift: int, spans: Spans, out: Shorts) -> None:
    """Apply the last layer, whose weights are (3, 3, FINEST_CHANNELS). `out` has no margin, and gets -127 to 127."""
    for row, first, stop in spans:
        for y in range(row * SCORE_BLOCK, (row + 1) * SCORE_BLOCK):
            for x in range(first * SCORE_BLOCK, stop * SCORE_BLOCK, PLANAR_RUN):
                _score_run(features, weights, bias, shift, y, x, out)
