"""A Gaussian with full covariance for the colour of each cell."""

from typing import Any, NamedTuple

import numpy as np
from numba import float32
from numpy.typing import NDArray

from tensorbg_core.footage import Bytes
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.methods.lookahead.align.illumination_kernels import BLACK, GREY
from tensorbg_core.simd.compiler import LANES, kernel, unrolled
from tensorbg_core.simd.lanes import Lanes, Memory, maximum, minimum, total

# The least variation that a colour is allowed, as standard deviations.
LUMA_NOISE, CHROMA_NOISE = 2.75, 1.6  # levels
LIGHT = 0.05  # share of the colour itself: what passers-by do to the light around them
FAR = 8  # standard deviations; the wide mean counts no further, or it would fatten bright objects


class Gaussians(NamedTuple):
    """Planes of numbers, for each cell."""

    mean: Floats  # Y, Cb and Cr
    axes: Floats  # the lower triangle of a W with W Σ Wᵀ = I; then the unit of light, after W and shrunk as it counts
    wide: Floats  # the wide brightness's mean, one over its deviation, and from 0 to 1 how much calmer it is


@kernel
def add_moments(picture: Bytes, wide: Floats, kept: NDArray[np.bool_], line: Floats, out: Floats) -> None:
    """Add the count, three sums and six sums of products of the kept colours; then those of the wide brightness."""
    for y in range(len(kept)):
        for x in range(kept.shape[1]):
            line[0, x] = float32(kept[y, x])
        for c in range(3):
            for x in range(kept.shape[1]):
                line[1 + c, x] = line[0, x] * float32(picture[c, y, x])
        plane = 0
        for i in range(4):
            for j in range(i, 4):
                a, b, total = line[i], line[j], out[plane, y]
                for x in range(len(total)):
                    total[x] += a[x] * b[x]
                plane += 1
        for x in range(kept.shape[1]):
            out[10, y, x] += line[0, x] * wide[y, x]
            out[11, y, x] += line[0, x] * wide[y, x] * wide[y, x]


@kernel
def centre(sums: Floats) -> None:
    """Turn flat sums into means, and sums of products into scatters about those."""
    pairs = (4, 1, 1), (5, 1, 2), (6, 1, 3), (7, 2, 2), (8, 2, 3), (9, 3, 3), (11, 10, 10)
    for plane, i, j in pairs:
        for k in range(sums.shape[1]):
            sums[plane, k] -= np.float64(sums[i, k]) * sums[j, k] / sums[0, k]
    for plane in (1, 2, 3, 10):
        for k in range(sums.shape[1]):
            sums[plane, k] /= sums[0, k]


@kernel
def factorise(mean: Floats, covariance: Floats, axes: Floats) -> None:
    """Fill flat `Gaussians.axes`. With l the light after W, Sherman and Morrison take (l·z)² / (1 + l·l) off |z|²."""
    for k in range(mean.shape[1]):
        a = 1 / np.sqrt(np.float64(covariance[0, k]) + LUMA_NOISE**2)
        b, c = covariance[1, k] * a, covariance[2, k] * a
        d = 1 / np.sqrt(covariance[3, k] + CHROMA_NOISE**2 - b * b)
        e = (covariance[4, k] - b * c) * d
        f = 1 / np.sqrt(covariance[5, k] + CHROMA_NOISE**2 - c * c - e * e)
        w = a, -a * b * d, d, a * (b * d * e - c) * f, -d * e * f, f
        y, u, v = LIGHT * (mean[0, k] - BLACK), LIGHT * (mean[1, k] - GREY), LIGHT * (mean[2, k] - GREY)
        light = w[0] * y, w[1] * y + w[2] * u, w[3] * y + w[4] * u + w[5] * v
        for plane in range(6):
            axes[plane, k] = w[plane]
        for plane in range(3):
            axes[6 + plane, k] = light[plane] / np.sqrt(1 + light[0] ** 2 + light[1] ** 2 + light[2] ** 2)


def _squares(w: list[Lanes], a: Lanes, b: Lanes, c: Lanes) -> tuple[Lanes, Lanes]:
    """The squared distance of a difference of colours, with allowance for light and without."""

    def summed(*pairs: tuple[Lanes, Lanes]) -> Lanes:
        return total((x * y).rounded() for x, y in pairs)

    p, q, r = summed((w[0], a)), summed((w[1], a), (w[2], b)), summed((w[3], a), (w[4], b), (w[5], c))
    sharp, light = summed((p, p), (q, q), (r, r)), summed((w[6], p), (w[7], q), (w[8], r))
    return abs(sharp - summed((light, light))), sharp


def _planes(array: Memory, count: int, y: Lanes, x: Lanes) -> list[Lanes]:
    return [array.at(plane, y, x).load().astype(np.float32) for plane in range(count)]


def _distances(picture: Memory, wide: Memory, fitted: Any, y: Lanes, x: Lanes, out: Memory) -> None:
    change = (new - old for new, old in zip(_planes(picture, 3, y, x), _planes(fitted.mean, 3, y, x), strict=True))
    usual, sharp = (square.call("sqrt") for square in _squares(_planes(fitted.axes, 9, y, x), *change))
    mean, scale, restless = _planes(fitted.wide, 3, y, x)
    widely = minimum(abs(wide.at(y, x).load() - mean) * scale, FAR)
    out.at(0, y, x).store(usual + (restless * maximum(widely - usual, 0)).rounded())
    out.at(1, y, x).store(sharp)


_block_distances, _cell_distances = unrolled()(_distances), unrolled(1)(_distances)


@kernel
def distances(picture: Bytes, wide: Floats, fitted: Gaussians, out: Floats) -> None:
    """Mahalanobis', with allowance for light and without. Where the scene is restless, the wide mean may raise it."""
    whole = out.shape[2] - out.shape[2] % LANES
    for y in range(out.shape[1]):
        for x in range(0, whole, LANES):
            _block_distances(picture, wide, fitted, y, x, out)
        for x in range(whole, out.shape[2]):
            _cell_distances(picture, wide, fitted, y, x, out)


@unrolled(1)
def _is_within(axes: Memory, y: Lanes, x: Lanes, a: Lanes, b: Lanes, c: Lanes, limit: Lanes) -> Lanes:
    return limit * limit > _squares(_planes(axes, 9, y, x), a, b, c)[0]


@kernel
def settle(pictures: Bytes, cells: NDArray[np.int64], axes: Floats, limit: float, need: int, out: Floats) -> None:
    """Where `need` samples of one of the flat `cells` lie within `limit` of one of them, put their mean in `out`."""
    last = len(pictures) - 1
    for cell in cells:
        y, x = divmod(cell, out.shape[2])
        for anchor in (last, 2 * last // 3, last // 3):  # something may be passing in front
            own = pictures[anchor, :, y, x]
            count, sum_a, sum_b, sum_c = 0, 0.0, 0.0, 0.0
            for n in range(len(pictures)):
                a = float32(pictures[n, 0, y, x]) - float32(own[0])
                b = float32(pictures[n, 1, y, x]) - float32(own[1])
                c = float32(pictures[n, 2, y, x]) - float32(own[2])
                if _is_within(axes, y, x, a, b, c, limit):
                    count, sum_a, sum_b, sum_c = count + 1, sum_a + a, sum_b + b, sum_c + c
                elif n - count >= len(pictures) - need:
                    break
            if count >= need:
                out[0, y, x] = own[0] + sum_a / count
                out[1, y, x] = own[1] + sum_b / count
                out[2, y, x] = own[2] + sum_c / count
                break
