"""Masks as horizontal runs of foreground. A run is a row of a table, with its start, its stop and its component.

Starts and stops index the flattened mask, with one extra background pixel at the end of each row.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.footage import Bytes
from tensorbg_core.simd.compiler import inner, kernel, unrolled
from tensorbg_core.simd.lanes import Lanes, Memory
from tensorbg_core.simd.numba_internals import trailing_zeros

Runs = NDArray[np.int64]
START, STOP, REGION = range(3)
WORD = 32  # pixels that are looked at together


@unrolled(WORD)
def _word(mask: Memory, y: Lanes, x: Lanes) -> Lanes:
    return mask.at(y, x).load() > 0


@inner
def _find(mask: Bytes, runs: Runs) -> int:
    edges, width = 0, mask.shape[1]
    for y in range(len(mask)):
        before: Any = 0
        for x in range(0, width + 1, WORD):
            bits: Any = 0
            if x + WORD <= width:
                bits = np.int64(_word(mask, y, x))
            else:
                for k in range(width - x):
                    bits |= np.int64(mask[y, x + k]) << k
            changes = (bits ^ (bits << 1 | before)) & (2**WORD - 1)
            before = bits >> (WORD - 1)
            while changes:
                runs[min(edges >> 1, len(runs) - 1), edges & 1] = y * (width + 1) + x + trailing_zeros(changes)
                edges += 1
                changes &= changes - 1
    return edges >> 1


@inner
def _root(runs: Runs, run: int) -> int:
    while runs[run, REGION] != run:
        runs[run, REGION] = runs[runs[run, REGION], REGION]
        run = runs[run, REGION]
    return run


@kernel
def label(mask: Bytes, runs: Runs, areas: NDArray[np.int64]) -> tuple[int, int]:
    """Find the runs, and give those that share an edge one component, numbered in order. Returns the count of each.

    If there are more runs than the table holds, only their count is right.
    """
    count, row, above = _find(mask, runs), mask.shape[1] + 1, 0
    if count > len(runs):
        return count, 0
    for run in range(count):
        runs[run, REGION] = run
        while runs[above, STOP] + row <= runs[run, START]:
            above += 1
        other = above
        while runs[other, START] + row < runs[run, STOP]:
            a, b = _root(runs, other), _root(runs, run)
            runs[max(a, b), REGION] = min(a, b)
            other += 1
    components = 0
    for run in range(count):  # A run's parent comes before it, and so is numbered already.
        if runs[run, REGION] == run:
            runs[run, REGION], areas[components] = components, 0
            components += 1
        else:
            runs[run, REGION] = runs[runs[run, REGION], REGION]
        areas[runs[run, REGION]] += runs[run, STOP] - runs[run, START]
    return count, components


@inner
def extent(runs: Runs, run: int, width: int) -> tuple[int, int, int]:
    """The row of a run, its first column, and the one after its last."""
    y, x = divmod(runs[run, START], width + 1)
    return y, x, x + runs[run, STOP] - runs[run, START]


@kernel
def add_up(runs: Runs, chosen: NDArray[np.bool_], values: NDArray[Any], out: NDArray[np.float64]) -> None:
    for run in range(len(runs)):
        if chosen[runs[run, REGION]]:
            y, left, right = extent(runs, run, values.shape[1])
            total = 0.0
            for value in values[y, left:right]:
                total += value
            out[runs[run, REGION]] += total


@kernel
def paint(runs: Runs, chosen: NDArray[np.bool_], value: bool, mask: NDArray[np.bool_]) -> None:
    for run in range(len(runs)):
        if chosen[runs[run, REGION]]:
            y, left, right = extent(runs, run, mask.shape[1])
            row = mask[y, left:right]
            for place in range(len(row)):
                row[place] = value


@kernel
def paint_blocks(
    runs: Runs, width: int, slot: int, value: bool, blocks: NDArray[np.bool_], touched: NDArray[np.bool_]
) -> None:
    """Set the runs' pixels in one frame of `blocks`, which is (block row, block column, slot, row, column).

    The blocks that they reach get the same value in `touched`.
    """
    rows, columns = blocks.shape[3:]
    for run in range(len(runs)):
        y, left, right = extent(runs, run, width)
        for block in range(left // columns, (right - 1) // columns + 1):
            touched[y // rows, block] = value
            row = blocks[y // rows, block, slot, y % rows, max(left - block * columns, 0) : right - block * columns]
            for place in range(len(row)):
                row[place] = value


@kernel
def count_squares(runs: Runs, width: int, side: int, counts: NDArray[np.uint32]) -> None:
    """Add to `counts` the number of the runs' pixels in each square of `side` pixels."""
    for run in range(len(runs)):
        y, left, right = extent(runs, run, width)
        row = counts[y // side, left // side : (right - 1) // side + 1]
        for place in range(len(row)):
            row[place] += side
        row[0] -= left % side
        row[-1] -= -right % side


@kernel
def bound(runs: Runs, width: int, boxes: NDArray[np.int64]) -> None:
    """Grow boxes, which begin as zeros, around the runs of their components. Runs come from the top down."""
    for run in range(len(runs)):
        y, left, right = extent(runs, run, width)
        box = boxes[runs[run, REGION]]
        if box[3] == 0:
            box[0], box[1] = left, y
        box[0], box[2], box[3] = min(box[0], left), max(box[2], right), y + 1


def load_storing_kernels() -> None:
    """Call, on no runs, the kernels that only the storing of masks reaches."""
    runs = np.zeros((0, 3), np.int64)
    paint_blocks(runs, 1, 0, True, np.zeros((1,) * 5, np.bool_), np.zeros((1, 1), np.bool_))
    count_squares(runs, 1, 1, np.zeros((1, 1), np.uint32))
