"""Take the light out of a comparison of two pictures."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.image.packed_masks import Mask
from tensorbg_core.snapshots import HIDDEN, Snapshot

Picture = NDArray[np.float32]  # (3, rows, columns): the logarithm of Y, and Cb and Cr as shares of Y
Plane = NDArray[np.float32]  # (rows, columns)

BLACK = 16  # the Y of black in video
CHROMA_WEIGHT = 1.2  # This makes a change of hue count about as much as an equally visible one of brightness.
FITTED_POINTS = 1500
FITTING_ROUNDS = 3
LEAST_INLIER = 0.04  # The rounding of stored snapshots alone makes differences of this size.
RIDGE = 1e-3  # for each point. It keeps the fit sound where a term is constant, as chroma is in infrared.

# The noise is judged by a low quantile of the errors, so that a lorry which fills half the picture is not noise.
NOISE_QUANTILE, DEVIATIONS_AT_QUANTILE = 0.35, 0.45


def picture_of(snapshot: Snapshot) -> tuple[Picture, Mask]:
    """Return a snapshot as a picture, to which more light adds a constant, and which of its points are visible."""
    visible, planes = snapshot[..., 0] != HIDDEN, np.moveaxis(snapshot, -1, 0).astype(np.float32, order="C")
    luma = np.maximum(planes[0], BLACK)
    planes[0], planes[1:] = np.log(luma), CHROMA_WEIGHT * (planes[1:] - 128) / luma
    if visible.any() and not visible.all():
        planes[:, ~visible] = planes[:, visible].mean(axis=1, keepdims=True)
    return planes, visible


def distance(first: Picture, second: Picture) -> Plane:
    """Return how much two pictures differ at each point. A difference of 0.1 is about 10% of the brightness."""
    return np.sqrt(np.square(first - second).sum(axis=0))


def gradients(planes: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the central differences (2, ..., rows, columns), down and across. They are zero along the border."""
    found = np.zeros((2, *planes.shape), np.float32)
    found[0, ..., 1:-1, :] = (planes[..., 2:, :] - planes[..., :-2, :]) / 2
    found[1, ..., 1:-1] = (planes[..., 2:] - planes[..., :-2]) / 2
    return found


class Relighting(NamedTuple):
    """A change of light: a tone curve, a mixing of colours, a smooth field over the picture, and a little shake."""

    weights: NDArray[np.float32]  # (3, terms)
    middle: float  # the brightness around which the tone curve is expanded
    noise: float  # the standard deviation of the brightness that it leaves unexplained

    @classmethod
    def between(cls, old: Picture, new: Picture, usable: Mask) -> "Relighting":
        """Fit the change by least squares, again and again without the points that do not follow it."""
        points = np.flatnonzero(usable)
        points = points[:: 2 * (len(points) // (2 * FITTED_POINTS)) + 1]
        middle, wanted = float(old[0].ravel()[points].mean()), (new - old).reshape(3, -1)[:, points]
        terms = _terms(old, middle)[:, points]
        errors = wanted - _usual(wanted)[:, None]
        for _ in range(FITTING_ROUNDS):
            sizes = np.sqrt(np.square(errors).sum(axis=0))
            fits = sizes <= max(3 * _deviation(sizes), LEAST_INLIER)
            chosen = terms[:, fits].astype(np.float64)
            ridge = RIDGE * fits.sum() * np.diag(np.arange(len(terms)) > 0)
            weights = np.linalg.solve(chosen @ chosen.T + ridge, chosen @ wanted[:, fits].T).T.astype(np.float32)
            errors = wanted - weights @ terms
        return cls(weights, middle, _deviation(np.abs(errors[0])))

    @property
    def shift(self) -> float:
        """How far the picture has moved, in points. It is right only while that is less than one."""
        return float(np.hypot(*self.weights[0, -2:]))

    def __call__(self, picture: Picture) -> Picture:
        """Return a picture as it would look in the new light."""
        return picture + (self.weights @ _terms(picture, self.middle)).reshape(picture.shape)


def _terms(picture: Picture, middle: float) -> NDArray[np.float32]:
    tone = picture[0] - middle
    curve = np.stack([tone, np.minimum(tone**2, 1)])
    planes = [_smooth_fields(*tone.shape), curve, picture[1:], gradients(picture[0])]
    return np.concatenate(planes).reshape(-1, tone.size)


@lru_cache(4)
def _smooth_fields(rows: int, columns: int) -> NDArray[np.float32]:
    y, x = np.meshgrid(np.linspace(-1, 1, rows), np.linspace(-1, 1, columns), indexing="ij")
    return np.stack([np.ones_like(x), x, y, x * x, x * y, y * y]).astype(np.float32)


def _usual(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return, for each row, the middle of the shortest range that holds a third of its values."""
    ordered, count = np.sort(values, axis=1), values.shape[1] // 3
    firsts = (ordered[:, count:] - ordered[:, : ordered.shape[1] - count]).argmin(axis=1)
    return ordered[np.arange(len(ordered)), firsts + count // 2]


def _deviation(sizes: NDArray[np.floating]) -> float:
    place = int(NOISE_QUANTILE * len(sizes))
    return float(np.partition(sizes, place)[place]) / DEVIATIONS_AT_QUANTILE
