"""How a picture is lit, against a reference: one tone line for all of it, times a smooth field.

Blocks are (5, rows, columns): the mean Y, Cb and Cr above black and grey, the mean squared slope, and the mean product
of the slopes with the reference's. Light scales texture and keeps its pattern, which an object does not.
"""

import numpy as np
from numba import float32
from numpy.typing import NDArray

from tensorbg_core.footage import Bytes
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.image.filter_kernels import box_means
from tensorbg_core.simd.compiler import inner, kernel

BLOCK = 8  # cells
BLACK, WHITE, GREY = 16, 235, 128
DARK = 8  # levels added to both sides of a ratio, so that noise does not rule it near black
FLAT = 2  # squared slope under which a block has no pattern
TINT = 40  # levels of chroma that count as much as doubling the light
STEP = 0.08  # the field follows changes up to this size from block to block; larger ones are the edges of objects
ROUNDS = 8


@kernel
def products(sketch: Floats, reference: Floats, out: Floats) -> None:
    """The squared slope of a sketch, and its product with the reference's."""
    for y in range(sketch.shape[1]):
        across, down = sketch[3, y], sketch[4, y]
        for x in range(len(across)):
            out[0, y, x] = across[x] * across[x] + down[x] * down[x]
        for x in range(len(across)):
            out[1, y, x] = across[x] * reference[3, y, x] + down[x] * reference[4, y, x]


@kernel
def trust(blocks: Floats, reference: Floats, out: Floats) -> None:
    """From 0 to 1: how surely each block shows the reference's pattern."""
    for y in range(len(out)):
        for x in range(out.shape[1]):
            scale = np.sqrt((blocks[3, y, x] + float32(FLAT)) * (reference[3, y, x] + float32(FLAT)))
            out[y, x] = min(max((blocks[4, y, x] / scale - float32(0.6)) * float32(4), float32(0)), float32(1))


@inner
def _median_ratio(new: Floats, old: Floats, trusted: Floats, bins: Floats) -> float:
    total = 0.0
    for k in range(len(new)):
        a, b = max(new[k], 0) + DARK, max(old[k], 0) + DARK
        bins[int(len(bins) * a / (a + b))] += trusted[k] + 0.02
        total += trusted[k] + 0.02
    middle, below = 0, bins[0]
    while below < total / 2:
        middle += 1
        below += bins[middle]
    return (middle + 0.5) / (len(bins) - middle - 0.5)


@kernel
def tone(new: Floats, old: Floats, trusted: Floats, bins: Floats) -> tuple[float, float, float, float, float]:
    """Y ≈ slope·Y₀ + offset and C ≈ saturation·C₀ + tint, for flat blocks, by reweighting from the median ratio."""
    slope = _median_ratio(new[0], old[0], trusted, bins)
    offset = DARK * (slope - 1)
    n = x = y = xx = xy = cc = cd = u0 = v0 = u = v = 0.0
    for scale in (48.0, 24.0, 12.0, 6.0, 4.0):
        n = x = y = xx = xy = cc = cd = u0 = v0 = u = v = 0.0
        for k in range(len(trusted)):
            w = (trusted[k] + 0.02) / (1 + ((new[0, k] - slope * old[0, k] - offset) / scale) ** 2) ** 2
            n, x, y = n + w, x + w * old[0, k], y + w * new[0, k]
            xx, xy = xx + w * old[0, k] ** 2, xy + w * old[0, k] * new[0, k]
            u0, v0, u, v = u0 + w * old[1, k], v0 + w * old[2, k], u + w * new[1, k], v + w * new[2, k]
            cc += w * (old[1, k] ** 2 + old[2, k] ** 2)
            cd += w * (old[1, k] * new[1, k] + old[2, k] * new[2, k])
        x, y = x / n, y / n
        # Where the reference has one brightness only, the 30 makes the change a plain gain.
        slope = max((xy / n - x * y + 30 * (max(y, 0) + DARK) / (max(x, 0) + DARK)) / (xx / n - x * x + 30), 0.01)
        offset = y - slope * x
    u0, v0, u, v = u0 / n, v0 / n, u / n, v / n
    saturation = (cd / n - u * u0 - v * v0 + 2 * slope) / (cc / n - u0 * u0 - v0 * v0 + 2)
    return slope, offset, saturation, u - saturation * u0, v - saturation * v0


@inner
def _level(value: float) -> float:
    return min(max(value, float32(0)), float32(WHITE - BLACK))


@kernel
def field(new: Floats, old: Floats, trusted: Floats, line: Floats, work: Floats, scratch: Floats, out: Floats) -> None:
    """Refine `out` (rows, columns, 4): the gain on top of the tone `line`, the two tints, and a spare.

    The field spreads from the blocks that it explains to their neighbours, so it climbs the soft edge of a cloud's
    shadow but not the sharp one of an object. Trusted blocks may lie three times as far from it.
    """
    rows, columns = trusted.shape
    seen, weighted, spare = work[0], work[1], work[2]
    for y in range(rows):
        for x in range(columns):
            gain = (max(new[0, y, x], 0) + DARK) / (_level(line[0] * old[0, y, x] + line[1]) + DARK)
            seen[y, x, 0] = gain
            for c in (1, 2):
                seen[y, x, c] = new[c, y, x] - line[2] * old[c, y, x] * gain
    last = False
    for turn in range(ROUNDS + 1):
        for y in range(rows):
            for x in range(columns):
                s, f = seen[y, x], out[y, x]
                tints = ((s[1] - f[1]) ** 2 + (s[2] - f[2]) ** 2) * float32(1 / TINT**2)
                error = (float32(2) * (s[0] - f[0]) / (s[0] + f[0])) ** 2 + tints
                near = error < (float32(STEP) * (float32(1) + float32(2) * trusted[y, x])) ** 2
                # A pattern that is not the reference's is an object's, or it sways; either says little of the light.
                foreign = max(new[3, y, x] - float32(2) * old[3, y, x] * (line[0] * s[0]) ** 2, float32(0))
                w = (float32(0.1) + float32(0.2 * FLAT) / (float32(FLAT) + foreign) + trusted[y, x]) * float32(near)
                for c in range(3):  # a little of the old field holds the places that nothing explains
                    weighted[y, x, c] = w * s[c] + float32(0.02) * f[c]
                weighted[y, x, 3] = w + float32(0.02)
        box_means(weighted.reshape(rows, 4 * columns), 1, 4, scratch, spare.reshape(rows, 4 * columns))
        box_means(spare.reshape(rows, 4 * columns), 1 if last else 2, 4, scratch, weighted.reshape(rows, 4 * columns))
        moved = float32(0)
        for y in range(rows):
            for x in range(columns):
                share = float32(1) / weighted[y, x, 3]
                moved = max(moved, abs(out[y, x, 0] - weighted[y, x, 0] * share))
                for c in range(3):
                    out[y, x, c] = weighted[y, x, c] * share
        if last:
            break
        last = moved < STEP / 8 or turn == ROUNDS - 1  # one more round, which follows the blocks more closely


@inner
def _between(cell: int, blocks: int) -> tuple[int, int, float]:
    """The two blocks whose centres lie on either side of a cell, and the share of the second."""
    place = max((cell + 0.5) / BLOCK - 0.5, 0.0)
    return int(place), min(int(place) + 1, blocks - 1), float32(place - int(place))


@inner
def _byte(value: float) -> np.int32:
    return np.int32(min(max(value + float32(0.5), float32(0)), float32(255)))


@kernel
def relight(
    picture: Bytes, reference: Bytes, line: Floats, light: Floats, least: float, wide: Floats, out: NDArray[np.uint8]
) -> None:
    """Take the light out of a picture: reference + (picture − lit reference) / max(gain, least).

    `out[3]` gets the lit Y.

    Lighting the reference, not unlighting the picture, is right also where the picture is clipped or grey.
    `wide` is (3, rows of blocks + 1, columns) of scratch.
    """
    for x in range(picture.shape[2]):
        a, b, share = _between(x, light.shape[1])
        for y in range(len(light)):
            for c in range(3):
                wide[c, y, x] = light[y, a, c] + (light[y, b, c] - light[y, a, c]) * share
    slope, offset, saturation, gain = line[0], line[1], line[2], wide[0, -1]
    for y in range(picture.shape[1]):
        a, b, share = _between(y, len(light))
        for c in range(3):
            upper, lower, here = wide[c, a], wide[c, b], wide[c, -1]
            for x in range(len(here)):
                here[x] = upper[x] + (lower[x] - upper[x]) * share
        new, old, row, lit = picture[0, y], reference[0, y], out[0, y], out[3, y]
        for x in range(len(gain)):
            base = _level(slope * (float32(old[x]) - float32(BLACK)) + offset) + float32(DARK)
            lit[x] = _byte(_level(base * gain[x] - float32(DARK)) + float32(BLACK))
        for x in range(len(gain)):
            change = float32(new[x]) - float32(lit[x])
            row[x] = _byte(float32(old[x]) + change / max(gain[x] * slope, float32(least)))
        for c in (1, 2):
            new, old, row, tint = picture[c, y], reference[c, y], out[c, y], wide[c, -1]
            for x in range(len(gain)):
                colour = (float32(old[x]) - float32(GREY)) * saturation * gain[x] + tint[x]
                unclipped = (float32(WHITE - 4) - float32(min(picture[0, y, x], lit[x]))) * float32(1 / 16)
                change = (float32(new[x]) - float32(GREY) - colour) * min(max(unclipped, float32(0)), float32(1))
                row[x] = _byte(float32(old[x]) + change / max(gain[x] * slope, float32(least)))
