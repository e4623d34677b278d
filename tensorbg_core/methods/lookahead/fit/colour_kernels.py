"""A Gaussian with full covariance for the colour of each cell."""

from typing import Any, NamedTuple

import numpy as np
from numba import float32
from numpy.typing import NDArray

from tensorbg_core.footage import Bytes
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.methods.lookahead.constants import (
    BLACK,
    CHROMA_NOISE,
    GREY,
    LIGHT_NOISE,
    LUMA_NOISE,
    OUTLIER,
    WIDE_LIMIT,
)
from tensorbg_core.simd.compiler import LANES, inner, kernel, unrolled
from tensorbg_core.simd.lanes import Lanes, Memory, maximum, minimum, total

# The planes of moments: the count, three sums of colours, six sums of their products, and the wide brightness's two.
COUNT, SUMS, PRODUCTS, WIDE_SUM, WIDE_SQUARES = 0, 1, 4, 10, 11
MOMENTS = 12


class Gaussians(NamedTuple):
    """The background's colour in each cell. The last two axes of every field are the rows and columns."""

    mean: Floats  # three planes: Y, Cb and Cr
    # Nine planes. Six are the lower triangle of a matrix W that whitens colours: W Σ Wᵀ = I. The other three are the
    # direction in which light changes the whitened colour, scaled as `squared_distances` needs it.
    axes: Floats
    wide_mean: Floats  # of the brightness around the cell
    wide_scale: Floats  # one over the standard deviation of that brightness
    restless: Floats  # from 0 to 1: how much more the cell varies than that brightness, as on water


@kernel
def add_moments(picture: Bytes, wide: Floats, kept: NDArray[np.bool_], line: Floats, out: Floats) -> None:
    """Add the moments of a sample's kept cells to `out`. `line` is scratch space for four rows."""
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
            out[WIDE_SUM, y, x] += line[0, x] * wide[y, x]
            out[WIDE_SQUARES, y, x] += line[0, x] * wide[y, x] * wide[y, x]


@inner
def _subtract_means(products: Floats, first: Floats, second: Floats, count: Floats) -> None:
    for k in range(len(products)):
        products[k] -= np.float64(first[k]) * second[k] / count[k]


@kernel
def centre(sums: Floats) -> None:
    """In flattened moments, turn the sums into means, and the sums of products into scatters about the means."""
    plane = PRODUCTS
    for i in range(SUMS, PRODUCTS):
        for j in range(i, PRODUCTS):
            _subtract_means(sums[plane], sums[i], sums[j], sums[COUNT])
            plane += 1
    _subtract_means(sums[WIDE_SQUARES], sums[WIDE_SUM], sums[WIDE_SUM], sums[COUNT])
    for plane in (SUMS, SUMS + 1, SUMS + 2, WIDE_SUM):
        for k in range(sums.shape[1]):
            sums[plane, k] /= sums[COUNT, k]


@kernel
def factorise(mean: Floats, covariance: Floats, axes: Floats) -> None:
    """Fill flattened `Gaussians.axes` by a Cholesky factorisation.

    Let z be a whitened difference and l the whitened noise of the light. By the Sherman-Morrison formula, adding that
    noise to the covariance takes (l·z)² / (1 + l·l) off |z|².
    """
    for k in range(mean.shape[1]):
        a = 1 / np.sqrt(np.float64(covariance[0, k]) + LUMA_NOISE**2)
        b, c = covariance[1, k] * a, covariance[2, k] * a
        d = 1 / np.sqrt(covariance[3, k] + CHROMA_NOISE**2 - b * b)
        e = (covariance[4, k] - b * c) * d
        f = 1 / np.sqrt(covariance[5, k] + CHROMA_NOISE**2 - c * c - e * e)
        w = a, -a * b * d, d, a * (b * d * e - c) * f, -d * e * f, f
        y, u, v = (
            LIGHT_NOISE * (mean[0, k] - BLACK),
            LIGHT_NOISE * (mean[1, k] - GREY),
            LIGHT_NOISE * (mean[2, k] - GREY),
        )
        light = w[0] * y, w[1] * y + w[2] * u, w[3] * y + w[4] * u + w[5] * v
        for plane in range(6):
            axes[plane, k] = w[plane]
        for plane in range(3):
            axes[6 + plane, k] = light[plane] / np.sqrt(1 + light[0] ** 2 + light[1] ** 2 + light[2] ** 2)


def squared_distances(w: list[Lanes], a: Lanes, b: Lanes, c: Lanes) -> tuple[Lanes, Lanes]:
    """Return the squared distance of a difference of colours, with and without allowance for light. `w` is `axes`."""

    def summed(*pairs: tuple[Lanes, Lanes]) -> Lanes:
        return total((x * y).rounded() for x, y in pairs)

    p, q, r = summed((w[0], a)), summed((w[1], a), (w[2], b)), summed((w[3], a), (w[4], b), (w[5], c))
    sharp, light = summed((p, p), (q, q), (r, r)), summed((w[6], p), (w[7], q), (w[8], r))
    return abs(sharp - summed((light, light))), sharp


def load_planes(array: Memory, count: int, y: Lanes, x: Lanes) -> list[Lanes]:
    """Load a run of cells from each of the first `count` planes, as float32."""
    return [array.at(plane, y, x).load().astype(np.float32) for plane in range(count)]


def _distances(picture: Memory, wide: Memory, fitted: Any, y: Lanes, x: Lanes, out: Memory) -> None:
    change = (
        new - old for new, old in zip(load_planes(picture, 3, y, x), load_planes(fitted.mean, 3, y, x), strict=True)
    )
    usual, sharp = (square.call("sqrt") for square in squared_distances(load_planes(fitted.axes, 9, y, x), *change))
    mean, scale, restless = (plane.at(y, x).load() for plane in (fitted.wide_mean, fitted.wide_scale, fitted.restless))
    widely = minimum(abs(wide.at(y, x).load() - mean) * scale, WIDE_LIMIT)
    out.at(0, y, x).store(usual + (restless * maximum(widely - usual, 0)).rounded())
    out.at(1, y, x).store(sharp)


_block_distances, _cell_distances = unrolled()(_distances), unrolled(1)(_distances)


@kernel
def distances(picture: Bytes, wide: Floats, fitted: Gaussians, out: Floats) -> None:
    """Write the two planes of `colours.Distances`."""
    whole = out.shape[2] - out.shape[2] % LANES
    for y in range(out.shape[1]):
        for x in range(0, whole, LANES):
            _block_distances(picture, wide, fitted, y, x, out)
        for x in range(whole, out.shape[2]):
            _cell_distances(picture, wide, fitted, y, x, out)


@unrolled(1)
def _is_within(axes: Memory, y: Lanes, x: Lanes, a: Lanes, b: Lanes, c: Lanes, limit: Lanes) -> Lanes:
    return limit * limit > squared_distances(load_planes(axes, 9, y, x), a, b, c)[0]


@kernel
def settle(pictures: Bytes, anchor: int, cells: NDArray[np.int64], axes: Floats, need: int, out: Floats) -> int:
    """Find the cells in which `need` samples have the colour of sample `anchor`, and write their mean to `out`.

    Only the flat indices in `cells` are tried. Those that fail are moved to its start, and their count is returned.
    """
    limit, left = float32(OUTLIER * 2**0.5), 0  # both colours have noise
    for cell in cells:
        y, x = divmod(cell, out.shape[2])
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
        else:
            cells[left] = cell
            left += 1
    return left
