"""The vector v = [Ix, Iy, R, G, B] and the structure tensor T = Gaussian * (v vᵀ) + εI.

Pictures are (time, row, 3·column) bytes of interleaved RGB, already padded. Gradients are central differences of grey.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.simd import matrices
from tensorbg_core.simd.compiler import LANES, Static, inner, kernel, unrolled
from tensorbg_core.simd.lanes import Lanes, Memory, Operand, dot, where
from tensorbg_core.simd.matrices import Planes

Floats = NDArray[np.float32]
LUMA = (0.299, 0.587, 0.114)
STRIP = 64  # grid points across a strip; the rows that are kept for a batch of frames then fit the L2 cache


@dataclass(frozen=True)
class Grid(Static):
    """Features are taken at every `stride`-th pixel of a row."""

    stride: int


class GaussianWindow(NamedTuple):
    """The Gaussian's taps, the ε on the diagonal, and the grid's stride as a number that loops can use."""

    taps: tuple[Operand, ...]
    epsilon: Operand
    stride: int


class Workspace(NamedTuple):
    """The buffers of `tensor_row`."""

    vectors: Floats  # (time, taps, blocks, 5, LANES): v on the rows under the Gaussian, as a ring
    columns: Floats  # (15, blocks·LANES): v vᵀ smoothed down the columns
    tensors: Floats  # (STRIP / LANES, time, 15, LANES): the result


def colour(row: Memory, stride: int = 1, shift: int = 0) -> Planes:
    """R, G and B of a block of pixels, `shift` pixels to the right."""
    pixels = row.load(3 * shift, count=3 * stride * row.count)
    return [pixels.pick(range(c, len(pixels), 3 * stride)).astype(np.float32) for c in range(3)]


def vector(picture: Memory, row: Lanes, column: Lanes, stride: int = 1) -> Planes:
    """v for a block whose 3x3 neighbourhoods start at this row and byte column."""
    above, level, below = (picture.at(row, column).at(down) for down in range(3))

    def slope(before: Planes, after: Planes) -> Lanes:
        return dot([b - a for a, b in zip(before, after, strict=True)], [weight / 2 for weight in LUMA])

    across = slope(colour(level, stride), colour(level, stride, 2))
    down = slope(colour(above, stride, 1), colour(below, stride, 1))
    return [across, down, *colour(level, stride, 1)]


def observe(picture: Memory, row: Lanes, column: Lanes, stride: int, count: int) -> Planes:
    """The last `count` features of v, for a block of grid points. The picture has one pixel of padding."""
    return vector(picture, row * stride, column * (3 * stride), stride)[-count:]


@unrolled()
def _remember(picture: Memory, row: Lanes, column: Lanes, out: Memory) -> None:
    out.write(vector(picture, row, column))


@unrolled()
def _smooth_down(
    window: GaussianWindow, ring: Memory, oldest: Lanes, block: Lanes, columns: Memory, column: Lanes
) -> None:
    taps = len(window.taps)
    rows = [
        ring.at(where(oldest < taps - tap, oldest + tap, oldest + tap - taps), block).read(5) for tap in range(taps)
    ]
    weighted = [[x * tap for x in v] for v, tap in zip(rows, window.taps, strict=True)]
    for plane, (i, j) in enumerate(matrices.triangle(5)):
        columns.at(plane, column).store(dot([v[i] for v in weighted], [v[j] for v in rows]))


@unrolled()
def _smooth_across(grid: Grid, window: GaussianWindow, columns: Memory, column: Lanes, out: Memory) -> None:
    offsets = range(len(window.taps))
    rows = [columns.at(plane, column) for plane in range(15)]
    smoothed = [dot([row.load(offset, grid.stride) for offset in offsets], window.taps) for row in rows]
    out.write(matrices.shifted(smoothed, window.epsilon))


@inner
def tensor_row(
    grid: Grid, window: GaussianWindow, pictures: NDArray[np.uint8], strip: int, row: int, work: Workspace
) -> None:
    """Fill `work.tensors` for one grid row of one strip, in every frame. Call it for the rows in order, from 0."""
    taps, top = len(window.taps), row * window.stride
    fresh = 0 if row == 0 else max(0, taps - window.stride)
    for t in range(len(pictures)):
        ring = work.vectors[t]
        for y in range(top + fresh, top + taps):
            slot = ring[y % taps]
            for block in range(len(slot)):
                _remember(pictures[t], y, 3 * (strip * STRIP * window.stride + block * LANES), slot[block])
        for block in range(ring.shape[1]):
            _smooth_down(window, ring, top % taps, block, work.columns, block * LANES)
        for block in range(STRIP // LANES):
            _smooth_across(grid, window, work.columns, block * LANES * window.stride, work.tensors[block, t])


@unrolled()
def _copy_tensor(tensor: Memory, out: Memory) -> None:
    out.write(tensor.read(15))


@kernel
def tensor_field(grid: Grid, window: GaussianWindow, pictures: NDArray[np.uint8], work: Workspace, out: Floats) -> None:
    """The tensors of the first picture, as (rows, blocks, 15, LANES)."""
    for strip in range(out.shape[1] * LANES // STRIP):
        for row in range(len(out)):
            tensor_row(grid, window, pictures, strip, row, work)
            for block in range(STRIP // LANES):
                _copy_tensor(work.tensors[block, 0], out[row, strip * (STRIP // LANES) + block])
