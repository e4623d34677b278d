"""A weekend in a builder's yard, from a camera that records when something moves. One night, a crate is taken."""

from datetime import datetime
from pathlib import Path

import numpy as np
from PIL import Image

from tensorbg.demo.drawing import HEIGHT, WIDTH, Sheet, countryside, crowns, texture, textured
from tensorbg.demo.figures import WOOD, carrier, crate, fox, walker
from tensorbg.demo.scene import LEFT, RIGHT, Mover, Scene, passing

RATE, SECONDS = 5, 30
DAYLIGHT = range(7, 18)  # hours
WALL = 160  # the row on which the shed and the fence stand
TREES = [(400, 70, 40)]
CRATE_X, CRATE_Y = 290, 200
THEFT, TAKEN = "2026-03-08 02:17", 14  # the clip, and the second in it at which the crate is lifted

THERE = Mover(crate, WOOD, CRATE_Y, [(0, CRATE_X), (SECONDS, CRATE_X)])
CLIPS: dict[str, list[Mover]] = {
    "2026-03-06 23:05": [THERE, passing(fox, "#6e3410", 270, 6, 9)],
    "2026-03-07 09:15": [THERE, passing(walker, "#286ee6", 196, 4, 6)],
    THEFT: [
        THERE._replace(course=[(0, CRATE_X), (TAKEN, CRATE_X)]),
        Mover(walker, "#30303c", CRATE_Y, [(2, LEFT), (TAKEN - 1, CRATE_X - 28), (TAKEN, CRATE_X - 28)]),
        Mover(carrier, "#30303c", CRATE_Y, [(TAKEN, CRATE_X - 28), (TAKEN + 12, RIGHT)]),
    ],
    "2026-03-08 04:40": [passing(fox, "#6e3410", 270, 6, -9)],
}


def record_yard(folder: Path) -> str:
    """Write the clips, named by their times, and return what they show."""
    backdrop = _backdrop(np.random.default_rng(8))
    for time, movers in CLIPS.items():
        start = datetime.fromisoformat(time)
        scene = Scene(lambda _: backdrop, movers, RATE, is_infrared=start.hour not in DAYLIGHT)
        scene.record(folder / f"{start:%Y-%m-%d_%H-%M-%S}.mp4", range(SECONDS * RATE))
    return f"a weekend in a builder's yard, in {len(CLIPS)} clips"


def _backdrop(random: np.random.Generator) -> Image.Image:
    sheet = countryside(TREES, WALL)
    for left in range(0, WIDTH, 12):  # the fence
        sheet.box((left, WALL - 44, left + 10, WALL + 4), "#8a6c4c", 3)
    _shed(sheet)
    sheet.shade(range(WALL, HEIGHT), "#8a8c8e", "#74777c")
    for row in 176, 204, 240, 282:  # the joints of the paving
        sheet.line((0, row, WIDTH, row), "#696c70", 1)
    for left in 372, 400:  # drums
        sheet.box((left, WALL - 24, left + 24, WALL + 10), "#2c64a8", 4)
        for row in WALL - 14, WALL:
            sheet.line((left, row, left + 24, row), "#1c4678", 2)
    picture = Image.alpha_composite(sheet.picture(), crowns(TREES, random))
    return textured(picture, 60, 3 * texture(random, HEIGHT - 60, 0.9))


def _shed(sheet: Sheet) -> None:
    sheet.box((20, 70, 240, WALL), "#b4644a")
    for row in range(76, WALL, 7):
        sheet.line((20, row, 240, row), "#c88c74", 0.8)
    sheet.box((12, 58, 248, 72), "#464c58", 3)
    sheet.box((42, 94, 126, WALL), "#c8ced2")
    for row in range(100, WALL, 6):
        sheet.line((42, row, 126, row), "#9aa2a8", 1)
    sheet.box((154, 94, 216, 126), "#f0f0eb")
    for left in 157, 186.5:
        sheet.box((left, 97, left + 26.5, 123), "#5c8cb0")
