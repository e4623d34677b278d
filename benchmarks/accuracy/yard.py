"""A drawn yard over three days: moving shadows, clouds, dusk, infrared nights, passers-by, and one theft."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from tensorbg_core.footage import Bytes

HOUR, DAY = 3600, 86_400  # All times are in seconds from the first midnight.
SHAPE = 120, 160
BOX = 98, 66, 118, 82  # left, top, right, bottom
THEFT = DAY + 2 * HOUR + 1037  # in the second night
PERSON = 30, 10  # height and width
SPEED = 1.5  # pixels a second
INFRARED_BELOW = 0.08  # of full daylight


class Walker(NamedTuple):
    """Someone who crosses the yard, and stands for `pause` seconds on reaching the column `stop`."""

    start: float
    top: int
    stop: int
    pause: float
    colour: Bytes

    def left(self, time: float) -> int:
        walked = SPEED * (time - self.start) - PERSON[1]
        return round(max(min(walked, self.stop), walked - SPEED * self.pause))


class Yard:
    """The same seed gives the same footage. With `theft=None` the box stays."""

    def __init__(self, seed: int = 0, theft: float | None = THEFT) -> None:
        self._random, self._theft = np.random.default_rng(seed), theft
        self._colours, self._infrared = self._surfaces()
        self._cloud = ndimage.gaussian_filter1d(self._random.standard_normal(3 * 24 * 60 + 1), 2) * 2.7
        self._noise = self._random.standard_normal((37, *SHAPE, 1), np.float32)
        hours = np.c_[self._random.uniform(6, 21, (3, 60)), self._random.uniform(0, 24, (3, 8))]
        starts = np.sort((hours * HOUR + DAY * np.arange(3)[:, None]).ravel())
        self._walkers = [self._passer_by(start) for start in starts]
        if theft is not None:
            reached = (BOX[0] + PERSON[1]) / SPEED
            self._walkers.append(Walker(theft - reached - 5, BOX[3] - 26, BOX[0], 10, np.array([40, 40, 60], np.uint8)))
        self._starts = np.array([walker.start for walker in self._walkers])

    def frames(self, times: Iterable[float]) -> Iterator[Bytes]:
        """Yield the RGB frame at each time. The light moves on every 10 seconds."""
        lit = None
        for time in times:
            if lit != (wanted := (time // 10, self._theft is None or time < self._theft)):
                lit, light = wanted, self._light(time)
                is_infrared = light.shape[-1] == 1
                scene = (self._infrared if is_infrared else self._colours)[int(wanted[1])] * light
            frame = scene + (3 if is_infrared else 1.5) * self._noise[self._random.integers(len(self._noise))]
            for number in np.flatnonzero((self._starts <= time) & (self._starts > time - 200)):
                walker = self._walkers[number]
                left = walker.left(time)
                body = np.s_[walker.top : walker.top + PERSON[0], max(left, 0) : max(left + PERSON[1], 0)]
                frame[body] = light[body] * (walker.colour[:1] if is_infrared else walker.colour)
            pixels = frame.clip(0, 255).astype(np.uint8)
            yield cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if is_infrared else pixels

    def _passer_by(self, start: float) -> Walker:
        random = self._random
        pause = random.uniform(10, 60) if random.random() < 0.25 else 0
        colour = random.integers(20, 240, 3).astype(np.uint8)
        return Walker(start, int(random.integers(40, 88)), int(random.integers(10, 140)), pause, colour)

    def _surfaces(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the yard without and with the box, in colour and in infrared, where things have other tones."""
        parts = [  # left, top, right, bottom, red, green, blue, infrared
            (0, 0, 160, 120, 125, 122, 115, 110),  # paving
            (0, 0, 160, 44, 165, 105, 85, 150),  # wall
            (22, 10, 44, 44, 50, 70, 110, 170),  # door
            (70, 10, 100, 28, 170, 195, 215, 50),  # window
            (124, 28, 160, 58, 55, 105, 50, 215),  # hedge
            (0, 92, 50, 120, 85, 135, 65, 190),  # lawn
            (52, 40, 64, 60, 45, 50, 50, 70),  # bin
            (*BOX, 190, 150, 90, 175),
        ]
        surfaces = np.zeros((2, *SHAPE, 4), np.float32)
        for left, top, right, bottom, *tones in parts:
            surfaces[int((left, top, right, bottom) == BOX) :, top:bottom, left:right] = tones
        grain = ndimage.gaussian_filter(self._random.standard_normal(SHAPE, np.float32), 1.2)
        surfaces *= 1 + 0.25 * grain[..., None]
        return surfaces[..., :3].copy(), surfaces[..., 3:].copy()

    def _light(self, time: float) -> np.ndarray:
        """Return the light on each pixel after the camera's exposure: (y, x, 3) by day, and (y, x, 1) in infrared."""
        y, x = np.ogrid[: SHAPE[0], : SHAPE[1]]
        angle = np.pi * (time % DAY / HOUR - 6) / 12
        daylight = np.clip(3 * np.sin(angle) + 0.4, 0, 1)
        if daylight < INFRARED_BELOW:
            return (0.25 + 0.75 * np.exp(-((x - 80) ** 2 + (y - 90) ** 2) / 6000))[..., None].astype(np.float32)
        cloud = np.interp(time / 60, np.arange(len(self._cloud)), self._cloud)
        sun = np.clip(4 * np.sin(angle), 0, 1) * np.clip(0.7 - 2 * cloud, 0, 1)
        shadow = np.clip((x - 0.6 * y * np.cos(angle) - 200 * (1 - angle / np.pi) + 20) / 3, 0, 1) * (y > 44)
        tint = np.array([1, 1, 1]) + (1 - daylight) * np.array([0.15, -0.05, -0.2])
        return ((0.85 + 0.25 * sun * (1 - 1.8 * shadow))[..., None] * daylight**0.5 * tint).astype(np.float32)
