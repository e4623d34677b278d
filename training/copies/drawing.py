"""Random numbers, fields and waves, and the pasting of one picture on another."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from tensorbg_core.footage import Bytes

Picture = NDArray[Any]
Shape = tuple[int, int]
Wave = Callable[[float], float]

LABELLED_ALPHA = 0.4  # people who draw masks take in an object's soft edge


@dataclass
class Canvas:
    """One frame while it is being drawn."""

    picture: Picture
    labels: Bytes
    time: float
    random: Generator  # for what is new in every frame


Effect = Callable[[Canvas], None]


@dataclass(frozen=True)
class Stage:
    """What an effect knows of its clip."""

    random: Generator
    still: Picture  # the scene with nothing added
    start: float  # of the frames that are read
    end: float
    rate: float  # frames a second
    moments: list[float]  # the times of the frames that become examples

    @property
    def shape(self) -> Shape:
        return self.still.shape[0], self.still.shape[1]

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def between(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def scale(self, low: float, high: float) -> float:
        return log_uniform(self.random, low, high)

    def place(self) -> NDArray[np.float64]:
        """Return a random x and y."""
        return self.random.random(2) * self.shape[::-1]

    def moment(self) -> float:
        return self.moments[self.random.integers(len(self.moments))]

    def field(self, size: float, stretch: float = 1) -> Picture:
        return noise_field(self.random, self.shape, size, stretch)

    def region(self, cover: float, sharpness: float = 3) -> Picture:
        """Return a soft mask of a few large patches. At a `cover` of 0 they fill half of the picture."""
        return ((self.field(self.between(50, 130)) + cover) * sharpness).clip(0, 1)

    def wave(self, shortest: float, longest: float) -> Wave:
        """Return a smooth function of time with a standard deviation of 1, and periods in this range."""
        speeds = np.array([2 * np.pi / self.scale(shortest, longest) for _ in range(4)])
        phases = self.random.uniform(0, 2 * np.pi, 4)
        return lambda time: float(np.sin(speeds * time + phases).sum()) / 2**0.5

    def churn(self, size: float, shortest: float, longest: float, stretch: float = 1) -> Callable[[float], Picture]:
        """Return a field that changes smoothly with time, with features of about `size` pixels."""
        fields = np.stack([self.field(size * self.between(0.6, 1.6), stretch) / 2 for _ in range(8)])
        speeds = np.array([2 * np.pi / self.scale(shortest, longest) for _ in range(4)]).repeat(2)
        phases = np.tile([0, np.pi / 2], 4)
        return lambda time: np.tensordot(np.sin(speeds * time + phases).astype(np.float32), fields, 1)


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** random.random())


def noise_field(random: Generator, shape: Shape, size: float, stretch: float = 1) -> Picture:
    """Return smooth noise with a standard deviation near 1, whose features are `stretch` times as wide as tall."""
    coarse = random.standard_normal((int(shape[0] / size) + 2, int(shape[1] / size / stretch) + 2), np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC) * 1.15


def random_colour(random: Generator, saturation: float = 0.25) -> Picture:
    grey = random.uniform(10, 245) * random.uniform(0.6, 1)
    return (grey * np.exp(random.normal(0, saturation * random.exponential(), 3))).clip(0, 255).astype(np.float32)


def in_colour(plane: Picture) -> Picture:
    """Repeat a plane for R, G and B. NumPy broadcasts slowly along such a short axis."""
    return cv2.cvtColor(plane.astype(np.float32, copy=False), cv2.COLOR_GRAY2RGB)


def blurred(picture: Picture, sigma: float) -> Picture:
    return cv2.GaussianBlur(picture, (0, 0), sigma) if sigma > 0.3 else picture


def blend(picture: Picture, colour: Picture | float, alpha: Picture) -> Picture:
    return picture + (colour - picture) * in_colour(alpha)


def placed(sprite: Picture, matrix: np.ndarray, shape: Shape) -> tuple[tuple[slice, slice], Picture] | None:
    """Apply an affine `matrix` to a sprite. Return the part of the picture that it covers, and its pixels there."""
    rows, columns = sprite.shape[:2]
    corners = matrix @ np.array([[0, columns, 0, columns], [0, 0, rows, rows], [1, 1, 1, 1]])
    left, top = np.maximum(corners.min(axis=1) - 1, 0).astype(int).tolist()
    right, bottom = np.minimum(corners.max(axis=1) + 2, shape[::-1]).astype(int).tolist()
    if left >= right or top >= bottom:
        return None
    moved = matrix - [[0, 0, left], [0, 0, top]]
    return np.s_[top:bottom, left:right], cv2.warpAffine(sprite, moved, (right - left, bottom - top))


def paste(canvas: Canvas, where: tuple[slice, slice], pixels: Picture, label: int) -> None:
    """Paste RGBA pixels whose colours are already multiplied by their alpha, and label what they mostly cover."""
    alpha = cv2.extractChannel(pixels, 3)
    canvas.picture[where] = canvas.picture[where] * in_colour(1 - alpha) + cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
    canvas.labels[where][alpha > LABELLED_ALPHA] = label
