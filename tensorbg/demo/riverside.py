"""A riverside road. Its leaves and water never keep still, and must not be taken for foreground."""

import math
from pathlib import Path

import numpy as np
from PIL import Image

from tensorbg.demo.drawing import HEIGHT, WIDTH, countryside, crowns, in_the_wind, texture, textured
from tensorbg.demo.figures import boat, bus, car, walker
from tensorbg.demo.scene import METRE, Scene, passing

PATH, ROAD, BANK, RIVER = 128, 146, 204, 216  # the rows at which they begin
TREES = [(34, 62, 34), (104, 74, 26), (236, 70, 29), (352, 56, 37), (418, 76, 25)]
LINE = WIDTH // 2, PATH - 8, WIDTH // 2, HEIGHT  # to count at, across the path, the road and the river
GROUND = [(x, y, x / METRE, y / METRE) for x in (0, WIDTH) for y in (PATH, HEIGHT)]

DEMO_RATE, DEMO_FRAMES = 25, 200
DEMO_MOVERS = [
    passing(walker, "#ec3c82", 141, 1.0, 9.5),
    passing(walker, "#fa8214", 143, 1.8, -8.5),
    passing(bus, "#fac41e", 172, 3.12, -25),
    passing(car, "#286ee6", 199, 1.6, 40),
    passing(car, "#de2c30", 199, 4.32, 30),
    passing(boat, "#e05a1c", 270, 1.6, 19.5),
]

# The minute of the walk-through about traffic.
RATE, FILE_SECONDS = 10, 30
FILES = "2026-03-02_08-00-00.mp4", "2026-03-02_08-00-30.mp4"
FAR_LANE, NEAR_LANE = 167, 203
VEHICLES = [
    passing(car, "#f0f0eb", FAR_LANE, 5, -35),
    passing(bus, "#fac41e", FAR_LANE, 19.4, -25),
    passing(car, "#28b4a0", FAR_LANE, 42, -40),
    passing(car, "#fa8214", FAR_LANE, 52, -30),
    passing(car, "#286ee6", NEAR_LANE, 2, 40),
    passing(car, "#fac41e", NEAR_LANE, 10, 30),
    passing(car, "#f0f0eb", NEAR_LANE, 15.2, 35),
    passing(car, "#de2c30", NEAR_LANE, 21.6, 30),
    passing(car, "#9646d2", NEAR_LANE, 26, 40),
    passing(car, "#de2c30", NEAR_LANE, 34, 60),
    passing(car, "#28b4a0", NEAR_LANE, 47, 35),
]
OTHERS = [passing(walker, "#ec3c82", 132, 19.2, -5), passing(boat, "#e05a1c", 270, 15, 12)]


class Riverside:
    """The backdrop."""

    def __init__(self) -> None:
        random, sheet = np.random.default_rng(2010), countryside(TREES, PATH - 6)
        for row, colour in (PATH, "#d6cdba"), (ROAD, "#5e626b"), (BANK, "#968c7e"):
            sheet.fill_below(row, colour)
        sheet.shade(range(RIVER, HEIGHT), "#468cb0", "#185484")
        for left in range(0, WIDTH, 52):  # the centre line
            sheet.line((left, (ROAD + BANK) / 2, left + 26, (ROAD + BANK) / 2), "#e8e6dc", 2.5)
        self._crowns = crowns(TREES, random)
        self._land = textured(sheet.picture(), PATH, 2.5 * texture(random, RIVER - PATH, 0.8))
        self._waves = [11 * texture(random, HEIGHT - RIVER, (0.9, 6)) for _ in range(2)]

    def __call__(self, seconds: float) -> Image.Image:
        ripple = math.cos(11.25 * seconds) * self._waves[0] + math.sin(11.25 * seconds) * self._waves[1]
        drifted = np.roll(ripple, int(12.5 * seconds), axis=1)
        return textured(in_the_wind(self._land, self._crowns, PATH, seconds), RIVER, drifted)


def record_road(folder: Path) -> str:
    """Write a minute of traffic, and return what it shows."""
    scene, count = Scene(Riverside(), [*OTHERS, *VEHICLES], RATE), RATE * FILE_SECONDS
    for number, name in enumerate(FILES):
        scene.record(folder / name, range(number * count, (number + 1) * count))
    return f"a minute of a riverside road, with {len(VEHICLES)} vehicles, a walker and a boat"
