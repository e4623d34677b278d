"""Undoing camera shake."""

import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.methods.lookahead.align import stabiliser_kernels as shake
from tensorbg_core.methods.lookahead.align.stabiliser_kernels import Landmarks
from tensorbg_core.methods.lookahead.cells import GRADIENTS, Y, half_size_features
from tensorbg_core.methods.lookahead.constants import (
    CLEAR_RISE,
    FEWEST_LANDMARKS,
    LANDMARKS,
    LEAST_AGREEMENT,
    LEAST_BENEFIT,
    SHAKE_FINE_REACH,
    SHAKE_REACH,
)

Shift = tuple[float, float]  # cells down and to the right, from the reference to the picture
STILL: Shift = 0.0, 0.0


class Stabiliser:
    """Finds the shift of pictures against a reference, first at half size and then on the cells."""

    def __init__(self, reference: Bytes) -> None:
        self._reference = reference
        features = half_size_features(reference)
        self._reach = min(SHAKE_REACH, min(features.shape[1:]) // 10)
        y, x, vertical = _steepest(features, self._reach + SHAKE_FINE_REACH + 2)
        self._coarse = _landmarks(features[Y], y, x, vertical, 1)
        self._fine = _landmarks(reference[Y], 2 * y, 2 * x, vertical, 2)

    def shift(self, cells: Bytes, features: Floats) -> Shift:
        """Return the shift of a picture to a quarter of a cell, given its cells and their half-size features."""
        if len(self._fine.places) < FEWEST_LANDMARKS:
            return STILL
        flat, near = cells[Y].ravel(), self._costs(cells, 0, 0)
        if near.argmin() == near.size // 2 and shake.agreement(flat, self._fine, 0) > LEAST_AGREEMENT:
            return STILL
        coarse = np.zeros((2 * self._reach, 2 * self._reach), np.float32)
        shake.mismatches(features[Y], self._coarse, -self._reach, -self._reach, coarse)
        down, right = (2 * (place - self._reach) for place in divmod(int(coarse.argmin()), len(coarse)))
        costs = self._costs(cells, down, right)
        y, x = (1 + place for place in divmod(int(costs[1:-1, 1:-1].argmin()), 2 * SHAKE_FINE_REACH - 1))
        down, right = down + y - SHAKE_FINE_REACH, right + x - SHAKE_FINE_REACH
        agreement = shake.agreement(flat, self._fine, down * cells.shape[2] + right)
        if agreement < LEAST_AGREEMENT or costs[y, x] > (1 - LEAST_BENEFIT) * near[SHAKE_FINE_REACH, SHAKE_FINE_REACH]:
            return STILL
        return down + _vertex(*costs[y - 1 : y + 2, x]), right + _vertex(*costs[y, x - 1 : x + 2])

    def _costs(self, cells: Bytes, down: int, right: int) -> Floats:
        costs = np.zeros((2 * SHAKE_FINE_REACH + 1, 2 * SHAKE_FINE_REACH + 1), np.float32)
        shake.mismatches(cells[Y], self._fine, down - SHAKE_FINE_REACH, right - SHAKE_FINE_REACH, costs)
        return costs

    def undo(self, cells: Bytes, shift: Shift) -> Bytes:
        """Move a picture back by `shift`. What has left the picture is taken from the reference."""
        out = self._reference.copy()
        shake.move(cells, *shift, out)
        return out


def load_kernels(cells: Bytes) -> None:
    """Call the kernels that run only when the camera shakes."""
    marks = Landmarks(np.ones(1, np.int64), np.ones(1, np.int64), np.ones(1, np.float32))
    shake.agreement(cells[Y].ravel(), marks, 0)
    for picture in cells[Y], cells[Y].astype(np.float32):
        shake.mismatches(picture, marks, 0, 0, np.zeros((1, 1), np.float32))
    shake.move(cells, 0.0, 0.0, cells.copy())


def _vertex(before: float, least: float, after: float) -> float:
    """Return the lowest point of a V through three costs, to a quarter of a step."""
    offset = float(before - after) / float(max(before - least, after - least, 1e-6))
    return round(2 * max(-1.0, min(1.0, offset))) / 4


def _steepest(features: Floats, margin: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Divide the picture into squares, and return the row, column and axis of each one's steepest clear gradient."""
    steep = np.abs(features[GRADIENTS, margin:-margin, margin:-margin])
    side = max(2, round((steep[0].size / LANDMARKS) ** 0.5))
    rows, columns = steep.shape[1] // side, steep.shape[2] // side
    squares = steep[:, : rows * side, : columns * side].reshape(2, rows, side, columns, side)
    squares = squares.transpose(1, 3, 0, 2, 4).reshape(rows, columns, 2 * side * side)
    vertical, y, x = np.unravel_index(squares.argmax(axis=2), (2, side, side))
    top, left = margin + side * np.indices((rows, columns))
    clear = squares.max(axis=2) > CLEAR_RISE
    return (top + y)[clear], (left + x)[clear], vertical[clear]


def _landmarks(picture: np.ndarray, y: np.ndarray, x: np.ndarray, vertical: np.ndarray, step: int) -> Landmarks:
    places, steps = y * picture.shape[1] + x, step * np.where(vertical, picture.shape[1], 1)
    flat = picture.ravel().astype(np.float32)
    return Landmarks(places, steps, flat[places + steps] - flat[places - steps])
