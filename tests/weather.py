"""A small scene for each kind of weather, with its true masks. It shares no code with the training copies."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from scenes import as_bytes

SHAPE, COUNT = (112, 144), 80
Y, X = np.indices(SHAPE)


class Scene(NamedTuple):
    frames: np.ndarray
    truth: np.ndarray


def smooth_noise(seed, sigma, shape=SHAPE):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape, np.float32), sigma, mode="wrap")
    return values / values.std()


def ground():
    tints = np.dstack([smooth_noise(seed, 12) for seed in (1, 2, 3)])
    return 115 + 8 * tints + (9 * smooth_noise(4, 1.2) + 16 * smooth_noise(5, 8))[..., None]


def figure(t, size=1.0):
    """A body with a head crosses the picture between frames 20 and 60."""
    y, x = (Y - 70) / size, (X - (t - 20) * 4.4 + 16) / size
    return (np.hypot(x / 8, y / 17) < 1) | (np.hypot(x, y + 20) < 5)


def _wind(frames):
    leaves, light = smooth_noise(6, 2) + smooth_noise(7, 9) > 0.2, smooth_noise(8, 1.5)
    for t, frame in enumerate(frames):
        sway = (1 + 4 * (t % 40 > 22)) * np.sin(t / 2.1 + X / 40) * (1 - Y / 90)
        places = Y + 0.4 * sway, X + sway
        cover = ndimage.map_coordinates((leaves & (Y < 55)).astype(float), places, order=1, mode="nearest")[..., None]
        colour = (1 + 0.25 * ndimage.map_coordinates(light, places, order=1))[..., None] * [45, 80, 30]
        frame += cover * (colour - frame)


def _water(frames):
    ripples = smooth_noise(9, (1.5, 0.8, 4), (COUNT, *SHAPE))
    frames[:, 35:] = ([80, 105, 125] + (14 * ripples + 130 * (ripples - 1.9).clip(0, 1))[..., None])[:, 35:]


def _sky(frames):
    frames[:, :30] = 200, 215, 240


def _clouds(frames):
    """The sun goes in, and the sky stays as it was."""
    frames[:, 30:] *= 1 - 0.45 * ((np.arange(COUNT) - 30) / 15).clip(0, 1)[:, None, None, None]


def _headlights(frames):
    for t, frame in enumerate(frames):
        frame *= 0.5 + 0.8 * np.exp(-(((X - 3 * t + 40) / 25) ** 2) - ((Y - 35) / 14) ** 2)[..., None]


def _rain(frames):
    random = np.random.default_rng(10)
    for frame in frames:
        for y, x, length in random.integers((0, 0, 8), (*SHAPE, 22), (10, 3)):
            frame[y : y + length, x] += 0.45 * (250 - frame[y : y + length, x])


def _snow(frames):
    random = np.random.default_rng(11)
    for frame in frames:
        for y, x, side in random.integers((0, 0, 1), (*SHAPE, 4), (40, 3)):
            frame[y : y + side + 1, x : x + side] = 225


def _shadow(frames):
    for t, frame in enumerate(frames):
        cast = ndimage.affine_transform(figure(t).astype(float), [[-2.5, 0], [-2, 1]], (87 * 3.5, 174), order=1)
        frame *= 1 - 0.5 * ndimage.gaussian_filter(cast, 1)[..., None]


def _haze(frames):
    frames[:] = 150 + 0.3 * (frames.mean(axis=3, keepdims=True) - 150)


def _infrared(frames):
    """The camera hunts: it switches to infrared and back, twice."""
    for part in frames[8:16], frames[62:72]:
        part[:] = (part @ [0.9, 0.3, -0.3] * (0.4 + 0.6 * np.exp(-((X - 70) ** 2 + (Y - 60) ** 2) / 70**2)))[..., None]


def _dusk(frames):
    frames[:] = 0.35 * frames + 4 * np.random.default_rng(12).standard_normal((COUNT, *SHAPE, 1))


BEHIND = {"wind": _wind, "water": _water, "clouds": _sky, "shadow": _shadow}
IN_FRONT = {
    "clouds": _clouds,
    "headlights": _headlights,
    "rain": _rain,
    "snow": _snow,
    "haze": _haze,
    "infrared": _infrared,
    "dusk": _dusk,
}
NAMES = sorted({*BEHIND, *IN_FRONT, "shake", "small"})


def scene(name):
    frames = np.repeat(ground()[None], COUNT, axis=0)
    truth = np.stack([figure(t, 0.4 if name == "small" else 1) for t in range(COUNT)])
    if name in BEHIND:
        BEHIND[name](frames)
    clothes = np.where(Y[..., None] < 72, [70, 45, 50], [35, 40, 65]) * (1 + 0.1 * np.sin(Y / 2))[..., None]
    frames = np.where(truth[..., None], clothes, frames)
    if name in IN_FRONT:
        IN_FRONT[name](frames)
    if name == "shake":
        for t, shift in enumerate(np.random.default_rng(13).uniform(-3, 3, (COUNT, 2))):
            frames[t] = ndimage.shift(frames[t], (*shift, 0), order=1, mode="nearest")
            truth[t] = ndimage.shift(truth[t].astype(float), shift, order=1) > 0.5
    return Scene(as_bytes(frames + 1.5 * np.random.default_rng(14).standard_normal((COUNT, *SHAPE, 1))), truth)
