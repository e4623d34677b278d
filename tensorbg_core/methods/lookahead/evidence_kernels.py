"""From distances to the gains of the cut, with allowance for shadows."""

import numpy as np
from numba import float32
from numpy.typing import NDArray

from tensorbg_core.footage import Bytes
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.image.run_kernels import REGION, Runs, extent
from tensorbg_core.methods.lookahead.align.illumination_kernels import BLACK, GREY
from tensorbg_core.simd.compiler import inner, kernel

DEEPEST_SHADOW = 0.35  # of the light; anything darker is more often an object
SHADOW_TINT = 4  # levels of chroma by which a shadow may differ from the dimmed ground
SHADOW_SLOPE = 0.04  # change in its depth from cell to cell
SHADOW_GAIN = -16  # only just background, so that the cut keeps a dim, plain part that an object surrounds
LEAST_GAIN = -40  # a match with the background proves little: an object may have its colour
CLEAR_SLOPE = 2  # levels a cell; a smaller slope may be noise


@inner
def _unit(value: float) -> float:
    return min(max(value, float32(0)), float32(1))


@kernel
def dimming(picture: Bytes, mean: Floats, ratios: Floats, tints: Floats) -> None:
    """The share of the background's light that each cell has, and the chroma which that does not explain."""
    for y in range(len(ratios)):
        for x in range(ratios.shape[1]):
            old = max(mean[0, y, x] - float32(BLACK - 4), float32(4))
            ratios[y, x] = (float32(picture[0, y, x]) - float32(BLACK - 4)) / old
        for x in range(ratios.shape[1]):
            u = float32(picture[1, y, x]) - float32(GREY) - ratios[y, x] * (mean[1, y, x] - float32(GREY))
            v = float32(picture[2, y, x]) - float32(GREY) - ratios[y, x] * (mean[2, y, x] - float32(GREY))
            tints[y, x] = abs(u) + abs(v)


@kernel
def unlike_shadow(across: Floats, down: Floats, tints: Floats) -> None:
    """Replace flat `tints` by the larger of the tint and the ratio's slope, each as a multiple of a shadow's."""
    for k in range(len(tints)):
        tints[k] = max(tints[k] * float32(1 / SHADOW_TINT), (abs(across[k]) + abs(down[k])) * float32(1 / SHADOW_SLOPE))


@kernel
def gains(
    distances: Floats, threshold: float, ratios: Floats, unlike: Floats, restless: Floats, out: NDArray[np.int16]
) -> None:
    """128·(d − t)/(d + t) on flat arrays, which is 64·ln(d/t) near the threshold and levels off far from it."""
    for k in range(len(out)):
        gain = float32(128) * (distances[k] - float32(threshold)) / (distances[k] + float32(threshold))
        depth = _unit((ratios[k] - float32(DEEPEST_SHADOW)) * float32(10) + float32(0.5))
        shadow = depth * _unit(float32(2) - unlike[k]) * float32(ratios[k] < float32(1))
        shadow *= _unit(float32(1) - float32(2) * restless[k])  # a shadow on ripples is not plain
        gain = min(gain, gain + (float32(SHADOW_GAIN) - gain) * shadow)
        out[k] = np.int32(max(gain, float32(LEAST_GAIN)))


@kernel
def patterns(runs: Runs, inside: NDArray[np.bool_], luma: Bytes, mean: Floats, out: NDArray[np.float64]) -> None:
    """Add up over the `inside` of each region how clear a pattern the background has, and how much of it shows."""
    rows, columns = luma.shape
    for run in range(len(runs)):
        y, first, stop = extent(runs, run, columns)
        up, down, all_clear, all_kept = max(y - 1, 0), min(y + 1, rows - 1), 0.0, 0.0
        for x in range(first, stop):
            if inside[y, x]:
                left, right = max(x - 1, 0), min(x + 1, columns - 1)
                ratio = max(float32(luma[y, x]) - (BLACK - 4), 1) / max(mean[y, x] - (BLACK - 4), 1)
                a, b = float32(luma[y, right]) - float32(luma[y, left]), float32(luma[down, x]) - float32(luma[up, x])
                c, d = ratio * (mean[y, right] - mean[y, left]), ratio * (mean[down, x] - mean[up, x])
                clear = float32((c * c + d * d) / (c * c + d * d + (2 * CLEAR_SLOPE) ** 2))
                all_clear += clear
                all_kept += float32(clear * 2 * (a * c + b * d) / (a * a + b * b + c * c + d * d + 1))
        out[0, runs[run, REGION]] += all_clear
        out[1, runs[run, REGION]] += all_kept


@kernel
def rims(runs: Runs, inside: NDArray[np.bool_], distances: Floats, reach: int, out: NDArray[np.float64]) -> None:
    """Count the cells of each region that are not `inside`, and add up their steps.

    A step is the change in distance from `reach` cells before to as many after, on the steeper axis.
    """
    rows, columns = distances.shape
    for run in range(len(runs)):
        y, first, stop = extent(runs, run, columns)
        count, steps = 0, 0.0
        for x in range(first, stop):
            if not inside[y, x]:
                across = distances[y, min(x + reach, columns - 1)] - distances[y, max(x - reach, 0)]
                down = distances[min(y + reach, rows - 1), x] - distances[max(y - reach, 0), x]
                count, steps = count + 1, steps + max(abs(across), abs(down))
        out[0, runs[run, REGION]] += count
        out[1, runs[run, REGION]] += steps
