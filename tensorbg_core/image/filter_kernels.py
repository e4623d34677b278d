"""Means over blocks and boxes. Beyond its border a picture repeats its edge.

These loops, and those in `lookahead`, are plain enough for LLVM to vectorise: they run along whole rows from index 0,
and every constant is a float32, since any other would widen the arithmetic.
"""

from typing import Any

import numpy as np
from numba import float32
from numpy.typing import NDArray

from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.simd.compiler import inner, kernel, unrolled
from tensorbg_core.simd.lanes import Lanes, Memory, total

WORD_RUN = 16  # squares that `word_means` takes at once


@inner
def _sum_rows(source: NDArray[Any], doubled: int, first: int, count: int, out: NDArray[Any]) -> None:
    """Sum `count` rows from `first` on into `out`. Adding two rows at a time halves the passes over it."""
    last, odd = len(source) - 1, count % 2
    row = source[min(max(first >> doubled, 0), last)]
    for x in range(len(row)):
        out[x] = row[x] if odd else 0
    for y in range(first + odd, first + count, 2):
        row, below = source[min(max(y >> doubled, 0), last)], source[min(max(y + 1 >> doubled, 0), last)]
        for x in range(len(row)):
            out[x] = out[x] + row[x] + below[x]


@kernel
def block_sums(
    planes: NDArray[Any], doubled: int, size: int, scale: float, offset: float, lines: NDArray[Any], outs: NDArray[Any]
) -> None:
    """Fill `outs` with scale·(the sum of each square of `size` pixels) + offset.

    If `doubled` is 1, each value of `planes` stands for 2x2 pixels. `lines` is two rows of scratch space, each `size`
    times as long as a row of `outs`.
    """
    for number in range(len(outs) * outs.shape[1]):
        plane, i = divmod(number, outs.shape[1])
        source, out = planes[plane], outs[plane]
        line, spare, left = lines[0], lines[1], size
        _sum_rows(source, doubled, i * size, size, line)
        if doubled:
            for x in range(source.shape[1]):
                spare[2 * x] = spare[2 * x + 1] = line[x]
            line, spare = spare, line
        for x in range(source.shape[1] << doubled, len(line)):
            line[x] = line[x - 1]
        while left % 2 == 0:  # adding pairs or triples vectorises, which a sum of unknown length does not
            left //= 2
            for x in range(left * out.shape[1]):
                spare[x] = line[2 * x] + line[2 * x + 1]
            line, spare = spare, line
        if left == 3:
            for x in range(out.shape[1]):
                spare[x] = line[3 * x] + line[3 * x + 1] + line[3 * x + 2]
            line, left = spare, 1
        if left > 1:
            for x in range(out.shape[1]):
                line[x] = line[x * left]
                for step in range(1, left):
                    line[x] += line[x * left + step]
        row = out[i]
        for x in range(len(row)):
            row[x] = float32(line[x]) * float32(scale) + float32(offset)


@unrolled(WORD_RUN)
def _word_means(words: Memory, y: Lanes, x: Lanes, out: Memory) -> None:
    size = words.dtype.itemsize
    even_bytes = int("00ff" * (size // 2), 16)
    rows = [words.at(y * size + row, x).load() for row in range(size)]
    sums = total((row & even_bytes) + ((row >> 8) & even_bytes) for row in rows)  # in each 16 bits of a word
    for bits in (32, 16):
        if bits < 8 * size:
            sums = sums + (sums >> bits)
    out.at(y, x).store((sums + size**2 // 2) >> int(np.log2(size**2)))


@kernel
def word_means(words: NDArray[Any], out: NDArray[np.uint8]) -> None:
    """Fill `out` with the rounded means of squares of bytes, each of whose rows is one word of 2, 4 or 8 bytes.

    This reads each frame once, where `block_sums` makes several passes. `out` is at least `WORD_RUN` wide.
    """
    for y in range(len(out)):
        for x in range(0, out.shape[1], WORD_RUN):
            _word_means(words, y, min(x, out.shape[1] - WORD_RUN), out)


@kernel
def box_means(source: Floats, radius: int, depth: int, line: Floats, out: Floats) -> None:
    """Means within `radius` ≥ 1, for rows of `depth` numbers a pixel. `line` has room for the margins."""
    width, margin, side = source.shape[1], radius * depth, 2 * radius + 1
    share = float32(1 / side**2)
    for y in range(len(source)):
        _sum_rows(source, 0, y - radius, side, line[margin:])
        for x in range(margin):
            line[margin - 1 - x] = line[margin - 1 - x + depth]
            line[margin + width + x] = line[margin + width + x - depth]
        for x in range(width + 2 * margin):
            line[x] *= share
        row, after, next_ = out[y], line[depth:], line[2 * depth :]
        for x in range(width):
            row[x] = line[x] + after[x] + next_[x]
        for step in range(3, side, 2):
            after, next_ = line[step * depth :], line[(step + 1) * depth :]
            for x in range(width):
                row[x] = row[x] + after[x] + next_[x]


@kernel
def slopes(picture: Floats, across: Floats, down: Floats) -> None:
    """Fill `across` and `down` with the gradients, as central differences. `across` is 0 in the outer columns."""
    for y in range(len(picture)):
        above, below = picture[max(y - 1, 0)], picture[min(y + 1, len(picture) - 1)]
        left, right, inside = picture[y], picture[y, 2:], across[y, 1:]
        across[y, 0] = across[y, -1] = 0
        for x in range(len(right)):
            inside[x] = (right[x] - left[x]) * float32(0.5)
        for x in range(len(above)):
            down[y, x] = (below[x] - above[x]) * float32(0.5)
