"""How a picture is lit, compared with a reference: one tone line for all of it, times a smooth field.

Blocks are (5, rows, columns): the mean Y, Cb and Cr above black and grey, the mean squared gradient, and the mean
product of the gradient with the reference's. Light scales a texture and keeps its pattern, which an object does not.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import float32

from tensorbg_core.footage import Bytes
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.image.filter_kernels import box_means
from tensorbg_core.methods.lookahead.cells import ACROSS, CB, CR, DOWN, Y
from tensorbg_core.methods.lookahead.constants import (
    BLACK,
    DARK,
    FLAT,
    GREY,
    LEAST_GAIN,
    LEAST_WEIGHT,
    LIGHT_BLOCK,
    LIGHT_ROUNDS,
    LIGHT_STEP,
    SAME_PATTERN,
    TINT,
    TONE_PRIOR,
    TONE_SCALES,
    WHITE,
)
from tensorbg_core.simd.compiler import LANES, inner, kernel, unrolled
from tensorbg_core.simd.lanes import Lanes, Memory, clip, maximum, minimum

ENERGY, PRODUCT = 3, 4  # the planes of blocks that follow the colours
GAIN, WEIGHT = 0, 3  # in the field's last axis; the tints lie between them, at CB and CR


class ToneLine(NamedTuple):
    """Y ≈ slope·Y₀ + offset and C ≈ saturation·C₀ + tint, where Y₀ and C₀ are the reference's."""

    slope: np.float32
    offset: np.float32
    saturation: np.float32
    blue_tint: np.float32
    red_tint: np.float32


@kernel
def gradient_products(features: Floats, reference: Floats, out: Floats) -> None:
    """Write the squared gradient of half-size features, and the gradient's product with the reference's."""
    energy, product = out[0], out[1]
    for y in range(features.shape[1]):
        across, down = features[ACROSS, y], features[DOWN, y]
        for x in range(len(across)):
            energy[y, x] = across[x] * across[x] + down[x] * down[x]
        for x in range(len(across)):
            product[y, x] = across[x] * reference[ACROSS, y, x] + down[x] * reference[DOWN, y, x]


@kernel
def trust(blocks: Floats, reference: Floats, out: Floats) -> None:
    """Write, from 0 to 1, how surely each block shows the reference's pattern."""
    for y in range(len(out)):
        for x in range(out.shape[1]):
            scale = np.sqrt((blocks[ENERGY, y, x] + float32(FLAT)) * (reference[ENERGY, y, x] + float32(FLAT)))
            surplus = blocks[PRODUCT, y, x] / scale - float32(SAME_PATTERN)
            out[y, x] = min(max(surplus * float32(4), float32(0)), float32(1))


@inner
def _median_ratio(new: Floats, old: Floats, trusted: Floats, bins: Floats) -> float:
    total = 0.0
    for k in range(len(new)):
        a, b = max(new[k], 0) + DARK, max(old[k], 0) + DARK
        bins[int(len(bins) * a / (a + b))] += trusted[k] + LEAST_WEIGHT
        total += trusted[k] + LEAST_WEIGHT
    middle, below = 0, bins[0]
    while below < total / 2:
        middle += 1
        below += bins[middle]
    return (middle + 0.5) / (len(bins) - middle - 0.5)


@kernel
def tone(
    new: Floats, old: Floats, trusted: Floats, bins: Floats, weights: Floats
) -> tuple[float, float, float, float, float]:
    """Return the fields of a `ToneLine` for flattened blocks, by reweighted least squares from the median ratio.

    `bins` begins as zeros, and `weights` is scratch space like `trusted`.
    """
    slope = _median_ratio(new[Y], old[Y], trusted, bins)
    offset = DARK * (slope - 1)
    for scale in TONE_SCALES:
        for k in range(len(trusted)):  # apart from the sums, so that this loop is vectorised
            error = (new[Y, k] - float32(slope) * old[Y, k] - float32(offset)) * float32(1 / scale)
            spread = float32(1) + error * error
            weights[k] = (trusted[k] + float32(LEAST_WEIGHT)) / (spread * spread)
        n = x = y = xx = xy = 0.0
        for k in range(len(trusted)):
            w = np.float64(weights[k])
            n, x, y = n + w, x + w * old[Y, k], y + w * new[Y, k]
            xx, xy = xx + w * old[Y, k] * old[Y, k], xy + w * old[Y, k] * new[Y, k]
        x, y = x / n, y / n
        prior = TONE_PRIOR * (max(y, 0) + DARK) / (max(x, 0) + DARK)
        slope = max((xy / n - x * y + prior) / (xx / n - x * x + TONE_PRIOR), 0.01)
        offset = y - slope * x
    cc = cd = u0 = v0 = u = v = 0.0
    for k in range(len(trusted)):
        w = np.float64(weights[k])
        u0, v0, u, v = u0 + w * old[CB, k], v0 + w * old[CR, k], u + w * new[CB, k], v + w * new[CR, k]
        cc += w * (old[CB, k] ** 2 + old[CR, k] ** 2)
        cd += w * (old[CB, k] * new[CB, k] + old[CR, k] * new[CR, k])
    u0, v0, u, v = u0 / n, v0 / n, u / n, v / n
    saturation = (cd / n - u * u0 - v * v0 + 2 * slope) / (cc / n - u0 * u0 - v0 * v0 + 2)
    return slope, offset, saturation, u - saturation * u0, v - saturation * v0


@inner
def _level(value: float) -> float:
    return min(max(value, float32(0)), float32(WHITE - BLACK))


@kernel
def refine_field(
    new: Floats, old: Floats, trusted: Floats, line: ToneLine, work: Floats, scratch: Floats, out: Floats
) -> None:
    """Refine `out`, which is (rows, columns, 4): the gain on top of the tone line, the two tints, and a spare.

    The field spreads from the blocks that it explains to their neighbours, so it follows the soft edge of a cloud's
    shadow but not the sharp edge of an object. Trusted blocks may differ from it three times as much as others.
    """
    rows, columns = trusted.shape
    seen, weighted, spare = work[0], work[1], work[2]
    for y in range(rows):
        for x in range(columns):
            gain = (max(new[Y, y, x], 0) + DARK) / (_level(line.slope * old[Y, y, x] + line.offset) + DARK)
            seen[y, x, GAIN] = gain
            for c in (CB, CR):
                seen[y, x, c] = new[c, y, x] - line.saturation * old[c, y, x] * gain
    last = False
    for turn in range(LIGHT_ROUNDS + 1):
        for y in range(rows):
            for x in range(columns):
                s, f = seen[y, x], out[y, x]
                tints = ((s[CB] - f[CB]) ** 2 + (s[CR] - f[CR]) ** 2) * float32(1 / TINT**2)
                error = (float32(2) * (s[GAIN] - f[GAIN]) / (s[GAIN] + f[GAIN])) ** 2 + tints
                near = error < (float32(LIGHT_STEP) * (float32(1) + float32(2) * trusted[y, x])) ** 2
                # A pattern that the reference lacks is an object's, or it sways. Neither says much about the light.
                expected = float32(2) * old[ENERGY, y, x] * (line.slope * s[GAIN]) ** 2
                foreign = max(new[ENERGY, y, x] - expected, float32(0))
                w = (float32(0.1) + float32(0.2 * FLAT) / (float32(FLAT) + foreign) + trusted[y, x]) * float32(near)
                for c in range(WEIGHT):  # where nothing is explained, a little of the old field keeps it in place
                    weighted[y, x, c] = w * s[c] + float32(LEAST_WEIGHT) * f[c]
                weighted[y, x, WEIGHT] = w + float32(LEAST_WEIGHT)
        box_means(weighted.reshape(rows, 4 * columns), 1, 4, scratch, spare.reshape(rows, 4 * columns))
        box_means(spare.reshape(rows, 4 * columns), 1 if last else 2, 4, scratch, weighted.reshape(rows, 4 * columns))
        moved = float32(0)
        for y in range(rows):
            for x in range(columns):
                share = float32(1) / weighted[y, x, WEIGHT]
                moved = max(moved, abs(out[y, x, GAIN] - weighted[y, x, GAIN] * share))
                for c in range(WEIGHT):
                    out[y, x, c] = weighted[y, x, c] * share
        if last:
            break
        last = moved < LIGHT_STEP / 8 or turn == LIGHT_ROUNDS - 1  # the last round follows the blocks more closely


@inner
def _between(cell: int, blocks: int) -> tuple[int, int, float]:
    """Return the two blocks whose centres lie on either side of a cell, and the weight of the second."""
    place = max((cell + 0.5) / LIGHT_BLOCK - 0.5, 0.0)
    return int(place), min(int(place) + 1, blocks - 1), float32(place - int(place))


def _byte(value: Lanes) -> Lanes:
    return clip(value + 0.5, 0, 255).astype(np.int32)


def _relight(
    pictures: Any, line: Any, widened: Memory, upper: Lanes, lower: Lanes, share: Lanes, y: Lanes, x: Lanes
) -> None:
    picture, reference, out, ground = pictures
    new, old = ([array.at(c, y, x).load().astype(np.float32) for c in range(3)] for array in (picture, reference))
    above, below = ([widened.at(c, row, x).load() for c in range(3)] for row in (upper, lower))
    field = [a + (b - a) * share for a, b in zip(above, below, strict=True)]
    base = clip(line.slope * (old[Y] - BLACK) + line.offset, 0, WHITE - BLACK) + DARK
    lit = _byte(clip(base * field[GAIN] - DARK, 0, WHITE - BLACK) + BLACK)
    ground.at(y, x).store(lit)
    undone = 1 / maximum(field[GAIN] * line.slope, LEAST_GAIN)
    out.at(Y, y, x).store(_byte(old[Y] + (new[Y] - lit) * undone))
    unclipped = clip((WHITE - 4 - minimum(new[Y], lit.astype(np.float32))) * (1 / 16), 0, 1)
    for c in (CB, CR):
        colour = (old[c] - GREY) * line.saturation * field[GAIN] + field[c]
        out.at(c, y, x).store(_byte(old[c] + (new[c] - GREY - colour) * unclipped * undone))


_relight_run, _relight_cell = unrolled()(_relight), unrolled(1)(_relight)


@kernel
def relight(
    picture: Bytes, reference: Bytes, line: ToneLine, field: Floats, widened: Floats, out: Bytes, ground: Bytes
) -> None:
    """Write reference + (picture − lit reference) / gain to `out`, and the lit reference's Y to `ground`.

    The light is applied to the reference, because it cannot be taken out of a picture that is clipped or grey.
    `widened` is scratch space of (3, rows of blocks, columns of cells).
    """
    columns, pictures = picture.shape[2], (picture, reference, out, ground)
    for c in range(3):
        for y in range(len(field)):
            row = widened[c, y]
            for block in range(-1, field.shape[1]):
                left, right = field[y, max(block, 0), c], field[y, min(block + 1, field.shape[1] - 1), c]
                for step in range(LIGHT_BLOCK):
                    x = block * LIGHT_BLOCK + LIGHT_BLOCK // 2 + step
                    if x >= 0 and x < columns:
                        row[np.uint64(x)] = left + (right - left) * float32((step + 0.5) / LIGHT_BLOCK)
    whole = columns - columns % LANES
    for y in range(picture.shape[1]):
        upper, lower, share = _between(y, len(field))
        for x in range(0, whole, LANES):
            _relight_run(pictures, line, widened, upper, lower, share, y, x)
        for x in range(whole, columns):
            _relight_cell(pictures, line, widened, upper, lower, share, y, x)
