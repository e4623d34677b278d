"""Kernels of the methods that fit a grey frame with some others (Xue et al. 2013).

Frames are bytes, with rows padded by zeros to whole blocks. Sums run in a fixed order, over the whole frame.
"""

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.footage import Bytes
from tensorbg_core.image.feature_kernels import Floats, Grid
from tensorbg_core.simd.compiler import inner, kernel, unrolled
from tensorbg_core.simd.lanes import Lanes, Memory, clip, dot, maximum, total

LANES = 16  # on every processor, because the order of the sums depends on it
SCORE_SCALE = 16  # scores are sixteenths of a grey level
GROUP = 8  # blocks whose products are added up in registers
LEAST_RESIDUAL = 0.5  # bounds the weights of reweighted least squares; smaller residuals are rounding


@unrolled(LANES)
def _shrink(grid: Grid, luma: Memory, row: Lanes, column: Lanes, out: Memory) -> None:
    corner, span = luma.at(row * grid.stride, column * grid.stride), range(grid.stride)
    added = total(corner.at(y).load(x, grid.stride).astype(np.int32) for y in span for x in span)
    grey = (added.astype(np.float32) * (1 / grid.stride**2) - 16) * (255 / 219)
    out.at(row, column).store(clip(grey + 0.5, 0, 255).astype(np.int32))


@kernel
def shrink(grid: Grid, luma: Bytes, out: Bytes) -> None:
    """Grey from 0 to 255, as the mean of each square of a Y plane."""
    for row in range(out.shape[0]):
        for column in range(0, out.shape[1], LANES):
            _shrink(grid, luma, row, column, out)


@unrolled(LANES)
def _add_row(grey: Memory, mean: Memory, weight: Lanes, out: Memory, column: Lanes) -> None:
    out.at(column)[0] += (grey.at(column)[0].astype(np.float32) - mean.at(column)[0]) * weight


@kernel
def project(grey: Bytes, mean: Floats, left: Floats, out: Floats) -> None:
    """Add leftᵀ (grey − mean) to `out`."""
    for row in range(grey.shape[0]):
        for k in range(left.shape[1]):
            for column in range(0, grey.shape[1], LANES):
                _add_row(grey[row], mean[row], left[row, k], out[k], column)


@unrolled(LANES)
def _start_line(source: Memory, line: Memory, column: Lanes) -> None:
    line.at(column)[0] = source.at(column)[0]


@unrolled(LANES)
def _add_to_line(source: Memory, weight: Lanes, line: Memory, column: Lanes) -> None:
    line.at(column)[0] += source.at(column)[0].astype(np.float32) * weight


@unrolled(LANES)
def _scores(grey: Memory, line: Memory, threshold: Lanes, brighter: Memory, darker: Memory, column: Lanes) -> None:
    # Clipping keeps the scores within the cut's range.
    residual = clip(grey.at(column)[0].astype(np.float32) - line.at(column)[0], -400, 400)
    scaled = (residual * SCORE_SCALE).call("rint").astype(np.int16)
    brighter.at(column)[0], darker.at(column)[0] = scaled - threshold, -scaled - threshold


@inner
def _score_line(grey: Bytes, line: Floats, threshold: int, scores: NDArray[np.int16], row: int) -> None:
    for column in range(0, len(line), LANES):
        _scores(grey[row], line, threshold, scores[0, row], scores[1, row], column)


@kernel
def low_rank_scores(
    grey: Bytes, mean: Floats, left: Floats, right: Floats, line: Floats, threshold: int, scores: NDArray[np.int16]
) -> None:
    """The scores of ±(grey − mean − left·right), as (2, rows, columns)."""
    for row in range(len(grey)):
        for column in range(0, len(line), LANES):
            _start_line(mean[row], line, column)
        for k in range(len(right)):
            for column in range(0, len(line), LANES):
                _add_to_line(right[k], left[row, k], line, column)
        _score_line(grey, line, threshold, scores, row)


@kernel
def combination_scores(frames: Bytes, weights: Floats, line: Floats, threshold: int, scores: NDArray[np.int16]) -> None:
    """The scores of ±(the last frame − Σ weight·frame over the others)."""
    for row in range(frames.shape[1]):
        for column in range(len(line)):
            line[column] = 0
        for k in range(len(weights)):
            for column in range(0, len(line), LANES):
                _add_to_line(frames[k, row], weights[k], line, column)
        _score_line(frames[-1], line, threshold, scores, row)


@unrolled(LANES)
def _take_term(frame: Memory, first: Memory, share: Lanes, coefficient: Lanes, term: Memory, residual: Memory) -> None:
    for block in range(GROUP):
        term[block] = frame[block].astype(np.float32) - first[block].astype(np.float32) * share
        residual[block] += term[block] * coefficient


@unrolled(LANES)
def _weigh(residual: Memory, weights: Memory) -> None:
    for block in range(GROUP):
        weights[block] = 1 / maximum(abs(residual[block]), LEAST_RESIDUAL)
        residual[block] = residual[block].like(0)


@unrolled(LANES)
def _times(a: Memory, b: Memory, out: Memory) -> None:
    out.write([x * y for x, y in zip(a.read(GROUP), b.read(GROUP), strict=True)])


@unrolled(LANES)
def _add_products(a: Memory, b: Memory, sums: Memory) -> None:
    sums[0] += dot(a.read(GROUP), b.read(GROUP))


@unrolled(LANES)
def _carry(sums: Memory, totals: Memory) -> None:
    totals[0] += sums[0]
    sums[0] = sums[0].like(0)


@kernel
def weighted_gram(frames: Bytes, coefficients: Floats, terms: Floats, sums: Floats, out: NDArray[np.float64]) -> None:
    """Add Σ w·Z_i·Z_j over the pixels to the upper triangle of `out` (n, n, LANES), with w = 1 / |Σ coefficient·Z|.

    Z₀ is the first frame, and the other Z are the other frames less the first: the frames themselves are too nearly
    parallel for float32. `terms` is (n + 3, GROUP·LANES) and `sums` is like `out`; both start at zero.
    """
    n = len(frames)
    residual, weights, weighted = terms[n], terms[n + 1], terms[n + 2]
    for row in range(frames.shape[1]):
        for column in range(0, frames.shape[2], GROUP * LANES):
            first = frames[0, row, column:]
            for i in range(n):
                _take_term(frames[i, row, column:], first, np.float32(i > 0), coefficients[i], terms[i], residual)
            _weigh(residual, weights)
            for i in range(n):
                _times(terms[i], weights, weighted)
                for j in range(i, n):
                    _add_products(weighted, terms[j], sums[i, j])
        for i in range(n):
            for j in range(i, n):
                _carry(sums[i, j], out[i, j])
