"""A riverside road with known truth. Its leaves and water never keep still, and must not be taken for foreground."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, map_coordinates

from tensorbg.demo import figures
from tensorbg.demo.paint import Canvas, Colour, Plane, blend
from tensorbg_core.footage import Bytes
from tensorbg_core.image.tiles import Box

SHAPE, COUNT, RATE = (288, 448), 200, 25
PATH, ROAD, BANK, RIVER = 128, 146, 204, 216  # the rows at which they begin
NOISE = 3.0  # grey levels, as from a cheap camera by day
SWAY_FRAMES = 19
SPRITE = (52, 120)  # holds any figure


class Mover(NamedTuple):
    paint: Callable[[Canvas, int, Colour], None]
    colour: Colour
    ground: int  # the row that it stands on
    enters: int  # the frame
    speed: float  # pixels a frame; negative is leftwards


MOVERS = [  # from far to near
    Mover(figures.walker, (236, 60, 130), 141, 25, 1.9),
    Mover(figures.walker, (250, 130, 20), 143, 45, -1.7),
    Mover(figures.bus, (250, 196, 30), 172, 78, -5.0),
    Mover(figures.car, (40, 110, 230), 199, 40, 8.0),
    Mover(figures.car, (222, 44, 48), 199, 108, 6.0),
    Mover(figures.boat, (240, 100, 30), 270, 40, 3.9),
]


class Scene:
    def __init__(self) -> None:
        random = np.random.default_rng(2010)
        land, crowns = _land(random), _crowns(random)
        self._views = [_swayed(land, crowns, 2 * math.pi * step / SWAY_FRAMES) for step in range(SWAY_FRAMES)]
        self._waves = [_texture(random, (SHAPE[0] - RIVER, SHAPE[1]), (0.9, 6)) for _ in range(2)]
        self._water = blend((70, 140, 176), (24, 84, 132), np.linspace(0, 1, SHAPE[0] - RIVER, dtype="f4")[:, None])
        self._noise = NOISE * random.standard_normal((2 * SHAPE[0], 2 * SHAPE[1], 3), np.float32)

    def frame(self, number: int) -> Bytes:
        rgb = self._views[number % SWAY_FRAMES].copy()
        ripple = math.cos(0.45 * number) * self._waves[0] + math.sin(0.45 * number) * self._waves[1]
        rgb[RIVER:] = self._water + np.roll(ripple, number // 2, axis=1)[..., None] * np.array([11, 12, 11], "f4")
        for place, colours, cover in _sprites(number):
            _lay(rgb[place.slices], colours, cover)
        top, left = np.random.default_rng(number).integers(SHAPE)
        rgb += self._noise[top : top + SHAPE[0], left : left + SHAPE[1]]
        return rgb.clip(0, 255).astype(np.uint8)

    def truth(self, number: int) -> NDArray[np.bool_]:
        mask = np.zeros(SHAPE, bool)
        for place, _, cover in _sprites(number):
            mask[place.slices] |= cover > 0.5
        return mask


def _sprites(number: int) -> Iterator[tuple[Box, Plane, Plane]]:
    """Where each figure in view is, its colours and its cover."""
    height, width = SPRITE
    for mover in MOVERS:
        travelled = round(abs(mover.speed) * (number - mover.enters))
        left = travelled - width if mover.speed > 0 else SHAPE[1] - travelled
        whole = Box(mover.ground + 2 - height, left, mover.ground + 2, left + width)
        place = whole.clipped(Box.whole(SHAPE))
        if place.area:
            canvas = Canvas.blank(SPRITE, (width / 2, height - 2))
            mover.paint(canvas, number, mover.colour)
            facing, part = np.s_[:, :: 1 if mover.speed > 0 else -1], place.within(whole).slices
            yield place, canvas.rgb[facing][part], canvas.cover[facing][part]


def _lay(picture: Plane, colours: Plane, cover: Plane) -> None:
    picture *= 1 - cover[..., None]
    picture += colours


def _texture(random: np.random.Generator, shape: tuple[int, ...], grain: float | tuple[float, float]) -> Plane:
    """Smooth noise of unit variance."""
    noise = gaussian_filter(random.standard_normal(shape, np.float32), grain, mode="wrap")
    return noise / noise.std()


TREES = [(34, 62, 34), (104, 74, 26), (236, 70, 29), (352, 56, 37), (418, 76, 25)]  # x, y and radius of the crown


def _land(random: np.random.Generator) -> Plane:
    land = Canvas.blank(SHAPE)
    x, y, grain = land.x, land.y, _texture(random, SHAPE, 0.8)
    land.rgb[:] = blend((112, 176, 232), (226, 238, 244), y / 100)
    for left, top in ((150, 26), (290, 16)):
        for dx, dy, radius in ((0, 4, 8), (12, 0, 12), (26, 3, 9), (36, 6, 6)):
            land.fill(np.maximum(land.disc(left + dx, top + dy, radius), y - top - 10), (250, 252, 255))
    land.fill(78 + 12 * np.sin(x / 52 + 1) + 4 * np.sin(x / 19) - y, (142, 176, 188))
    land.fill(100 + 6 * np.sin(x / 70 + 4) - y, blend((132, 184, 104), (98, 158, 78), (y - 95) / 35 + 0.1 * grain))
    land.fill(PATH - y, blend((206, 196, 176), (222, 214, 196), 0.5 + 0.15 * grain))
    land.fill(ROAD - y, blend((84, 88, 98), (104, 108, 116), 0.5 + 0.12 * grain))
    for dash in range(14, SHAPE[1], 52):
        land.fill(land.box(dash, (ROAD + BANK) / 2, 26, 2.5), (232, 230, 220))
    land.fill(BANK - y, blend((176, 166, 148), (122, 114, 104), (y - BANK) / 12 + 0.1 * grain))
    for centre, top, radius in TREES:
        land.fill(land.stroke(centre, top, centre, PATH - 8, radius / 4.5), (98, 70, 48))
    return land.rgb


def _crowns(random: np.random.Generator) -> Canvas:
    crowns = Canvas.blank((PATH, SHAPE[1]))
    leaves = _texture(random, crowns.cover.shape, 1.5)
    for x, y, radius in TREES:
        light = 0.5 + 0.17 * leaves - (crowns.y - y + 0.5 * (crowns.x - x)) / (3 * radius)
        crowns.fill(crowns.disc(x, y, radius) - 1.5 * leaves, blend((26, 84, 48), (124, 184, 76), light))
    return crowns


def _swayed(land: Plane, crowns: Canvas, phase: float) -> Plane:
    """The land with its trees bent by the wind, most at the top."""
    rows, columns = np.indices(crowns.cover.shape)
    bent = rows, columns + 2 * (1 - rows / PATH) * np.sin(phase + rows / 14 + columns / 40)
    layers = [
        map_coordinates(layer, bent, order=1, mode="nearest")
        for layer in (*crowns.rgb.transpose(2, 0, 1), crowns.cover)
    ]
    view = land.copy()
    _lay(view[:PATH], np.dstack(layers[:3]), layers[3])
    return view
