"""What goes wrong in real footage, to be added to clean frames. Each function changes frame `t` of `count`."""

from collections.abc import Callable, Iterable, Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

Picture = NDArray[np.float32]
Disturbance = Callable[[Picture, int, int], Picture]


def _places(picture: Picture) -> tuple[Picture, Picture]:
    """Return the row and column of each pixel in picture heights, shaped to broadcast over the colours."""
    height, width = picture.shape[:2]
    y, x = np.ogrid[:height, :width]
    return (y / height).astype(np.float32)[..., None], (x / height).astype(np.float32)[..., None]


def _moved(picture: Picture, right: float, down: float, degrees: float = 0) -> Picture:
    height, width = picture.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    matrix[:, 2] += right, down
    return cv2.warpAffine(picture, matrix, (width, height), borderMode=cv2.BORDER_REFLECT)


def exposure_steps(picture: Picture, t: int, count: int) -> Picture:
    return picture * (1, 1.35, 0.7, 1, 0.55)[5 * t // count] * (1.25 if t % 97 > 93 else 1)


def exposure_drift(picture: Picture, t: int, count: int) -> Picture:
    return picture * (0.55 + 0.7 * t / count) + 20 * np.sin(t / 40)


def clouds(picture: Picture, t: int, count: int) -> Picture:
    y, x = _places(picture)
    cover = np.sin(4 * x + 2 * y - t / 23) + np.sin(5 * y - 1.5 * x + t / 37) + np.sin(7 * x + t / 17) / 2
    return picture * (1 - np.array([0.42, 0.4, 0.35], np.float32) / (1 + np.exp(-2 * cover)))


def lights_on(picture: Picture, t: int, count: int) -> Picture:
    """Show dim daylight at first, and then a warm lamp at one side."""
    if t < 0.43 * count:
        return picture * np.array([0.36, 0.4, 0.45], np.float32)
    y, x = _places(picture)
    return picture * (0.6 + 0.7 * np.exp(-2 * ((x - 0.3) ** 2 + (y - 0.3) ** 2))) * np.array([1.05, 1, 0.85], "f4")


def infrared(picture: Picture, t: int, count: int) -> Picture:
    """Turn the later frames grey and light them from the camera. Materials change their brightness."""
    if t < 0.62 * count:
        return picture
    y, x = _places(picture)
    grey = (picture @ np.array([0.9, 0.5, -0.4], np.float32)).clip(0)[..., None]
    return np.repeat(255 * (grey / 255) ** 0.7 * (1 - 0.4 * ((x - 0.6) ** 2 + (y - 0.5) ** 2)), 3, axis=2)


def rain(picture: Picture, t: int, count: int) -> Picture:
    random, (height, width) = np.random.default_rng(t), picture.shape[:2]
    streaks = np.zeros((height, width), np.uint8)
    for x, y, length in random.integers((0, 0, height // 40), (width, height, height // 12), (150, 3)).tolist():
        cv2.line(streaks, (x, y), (x + length // 5, y + length), 255, max(1, height // 400), cv2.LINE_AA)
    return picture + (230 - picture) * (streaks[..., None] * np.float32(0.35 / 255))


def sensor_noise(picture: Picture, t: int, count: int) -> Picture:
    """Add noise that rises, as it does at dusk."""
    return picture + (4 + 10 * t / count) * np.random.default_rng(t).standard_normal(picture.shape, np.float32)


def shake(picture: Picture, t: int, count: int) -> Picture:
    """Shake the camera by up to four pixels, in gusts."""
    return _moved(picture, *np.random.default_rng(t).uniform(-4, 4, 2) * (t % 100 > 40))


def knock(picture: Picture, t: int, count: int) -> Picture:
    return picture if t < 0.55 * count else _moved(picture, len(picture) / 7, len(picture) / -11, 4)


DISTURBANCES: dict[str, Disturbance] = {
    function.__name__.replace("_", " "): function
    for function in (exposure_steps, exposure_drift, clouds, lights_on, infrared, rain, sensor_noise, shake, knock)
}
GEOMETRIC = ("shake", "knock")  # these move the true masks too


def disturbed(frames: Iterable[NDArray[np.uint8]], count: int, name: str) -> Iterator[NDArray[np.uint8]]:
    for t, frame in enumerate(frames):
        yield (DISTURBANCES[name](frame.astype(np.float32), t, count) + 0.5).clip(0, 255).astype(np.uint8)
