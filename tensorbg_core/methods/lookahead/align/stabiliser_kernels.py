"""Finding and undoing a shift of the whole picture, from the gradients at some landmarks."""

from typing import Any, NamedTuple

import numpy as np
from numba import float32
from numpy.typing import NDArray

from tensorbg_core.footage import Bytes
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.methods.lookahead.constants import CLEAR_RISE
from tensorbg_core.simd.compiler import kernel


class Landmarks(NamedTuple):
    """In a flat picture, the brightness rises by `rises` from `places - steps` to `places + steps`."""

    places: NDArray[np.int64]
    steps: NDArray[np.int64]
    rises: Floats


@kernel
def mismatches(picture: NDArray[Any], marks: Landmarks, top: int, left: int, out: Floats) -> None:
    """Add the mismatch for each shift from (top, left) on. A landmark counts 1 at most, as an object may hide it."""
    flat, width = picture.reshape(picture.size), picture.shape[1]
    for k in range(len(marks.places)):
        rise = marks.rises[k]
        weight = float32(1) / (abs(rise) + float32(CLEAR_RISE))
        for y in range(len(out)):
            place = marks.places[k] + (top + y) * width + left
            before, after, row = flat[place - marks.steps[k] :], flat[place + marks.steps[k] :], out[y]
            for x in range(len(row)):
                row[x] += min(abs(float32(after[x]) - float32(before[x]) - rise) * weight, float32(1))


@kernel
def agreement(flat: Bytes, marks: Landmarks, shift: int) -> float:
    """Return the share of landmarks that rise as they should, less the share that fall. Blur and light spare it."""
    total = 0.0
    for k in range(len(marks.places)):
        place = marks.places[k] + shift
        rise = np.float64(flat[place + marks.steps[k]]) - np.float64(flat[place - marks.steps[k]])
        total += min(max(rise * np.sign(marks.rises[k]) / (2 * CLEAR_RISE), -1.0), 1.0)
    return total / len(marks.places)


@kernel
def move(picture: Bytes, down: float, right: float, out: Bytes) -> None:
    """Set out[y, x] to picture[y + down, x + right], interpolated, wherever that lies in the picture."""
    top, left = int(np.floor(down)), int(np.floor(right))
    lower, further = float32(down - top), float32(right - left)
    rows, columns = picture.shape[1:]
    first, last = max(0, -left), min(columns, columns - 1 - left)
    for plane in range(len(picture)):
        for y in range(max(0, -top), min(rows, rows - 1 - top)):
            a, b = picture[plane, y + top, first + left :], picture[plane, y + top + 1, first + left :]
            row = out[plane, y, first:last]
            for x in range(len(row)):
                near = float32(a[x]) + (float32(b[x]) - float32(a[x])) * lower
                far = float32(a[x + 1]) + (float32(b[x + 1]) - float32(a[x + 1])) * lower
                row[x] = np.int32(near + (far - near) * further + float32(0.5))
