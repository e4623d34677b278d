"""A riverside road with known truth. Its leaves and water never keep still, and must not be taken for foreground."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from PIL.ImageDraw import Draw, ImageDraw
from scipy.ndimage import gaussian_filter

from tensorbg.demo import figures
from tensorbg_core.footage import Bytes

HEIGHT, WIDTH = SHAPE = 288, 448
COUNT, RATE = 200, 25
PATH, ROAD, BANK, RIVER = 128, 146, 204, 216  # the rows at which they begin
TREES = [(34, 62, 34), (104, 74, 26), (236, 70, 29), (352, 56, 37), (418, 76, 25)]  # x, y and radius of the crown
LINE = WIDTH // 2, PATH - 8, WIDTH // 2, HEIGHT  # to count at, across the path, the road and the river
METRE = 18  # pixels. The drawing has no perspective.
GROUND = [(x, y, x / METRE, y / METRE) for x in (0, WIDTH) for y in (PATH, HEIGHT)]
NOISE = 3.0  # grey levels, as from a cheap camera by day
SWAY_FRAMES, SWAY_PIXELS = 19, 2  # the period of the wind, and how far it bends the top of the picture
ZOOM = 4  # Shapes are drawn this many times too large and then shrunk, since Pillow does not smooth their edges.


class Mover(NamedTuple):
    draw: Callable[[ImageDraw, int, str], None]
    colour: str
    ground: int  # the row that it stands on
    enters: int  # the frame
    speed: float  # pixels a frame; negative is leftwards


MOVERS = [  # from far to near
    Mover(figures.walker, "#ec3c82", 141, 25, 1.9),
    Mover(figures.walker, "#fa8214", 143, 45, -1.7),
    Mover(figures.bus, "#fac41e", 172, 78, -5.0),
    Mover(figures.car, "#286ee6", 199, 40, 8.0),
    Mover(figures.car, "#de2c30", 199, 108, 6.0),
    Mover(figures.boat, "#e05a1c", 270, 40, 3.9),
]


class Scene:
    """The frames of the demo's video, and their true masks."""

    def __init__(self) -> None:
        random = np.random.default_rng(2010)
        self._land, self._crowns = _land(), _crowns(random)
        self._grain = 2.5 * _texture(random, (RIVER - PATH, WIDTH), 0.8)
        self._waves = [11 * _texture(random, (HEIGHT - RIVER, WIDTH), (0.9, 6)) for _ in range(2)]

    def frame(self, number: int) -> Bytes:
        """Return a frame as (height, width, 3) bytes."""
        lean = SWAY_PIXELS * math.sin(2 * math.pi * number / SWAY_FRAMES)
        shear = 1, -lean / PATH, lean, 0, 1, 0
        crowns = self._crowns.transform(self._land.size, Image.Transform.AFFINE, shear, Image.Resampling.BILINEAR)
        rgb = np.array(Image.alpha_composite(self._land, crowns).convert("RGB"), np.float32)
        ripple = math.cos(0.45 * number) * self._waves[0] + math.sin(0.45 * number) * self._waves[1]
        rgb[PATH:] += np.vstack([self._grain, np.roll(ripple, number // 2, axis=1)])[..., None]
        movers = np.asarray(_movers(number))
        rgb += movers[..., 3:] / np.float32(255) * (movers[..., :3] - rgb)
        rgb += NOISE * np.random.default_rng(number).standard_normal(rgb.shape, np.float32)
        return rgb.clip(0, 255).astype(np.uint8)

    def truth(self, number: int) -> NDArray[np.bool_]:
        """Return the (height, width) mask of the pixels that a figure mostly covers."""
        return np.asarray(_movers(number).getchannel("A")) > 127


def _movers(number: int) -> Image.Image:
    """Draw the figures of one frame on a transparent layer."""
    layer = Image.new("RGBA", (WIDTH, HEIGHT))
    for mover in MOVERS:
        canvas = Image.new("RGBA", figures.CANVAS)
        mover.draw(Draw(canvas), number, mover.colour)
        figure, travelled = canvas.reduce(ZOOM), round(abs(mover.speed) * (number - mover.enters))
        left = travelled - figure.width if mover.speed > 0 else WIDTH - travelled
        facing = figure if mover.speed > 0 else ImageOps.mirror(figure)
        layer.alpha_composite(facing, (left, mover.ground - figure.height))
    return layer


def _land() -> Image.Image:
    land = Image.new("RGBA", (WIDTH * ZOOM, HEIGHT * ZOOM))
    pen, x = Draw(land), np.arange(WIDTH + 1)

    def fill_below(rows: NDArray[np.floating] | int, colour: str) -> None:
        edge = np.column_stack([x, np.broadcast_to(rows, x.shape)])
        pen.polygon([*(ZOOM * edge).ravel().tolist(), *land.size, 0, land.height], colour)

    def shade_below(row: int, rows: int, top: str, bottom: str) -> None:
        ramp = Image.linear_gradient("L").resize((land.width, rows * ZOOM))
        land.paste(ImageOps.colorize(ramp, top, bottom), (0, row * ZOOM))

    shade_below(0, 100, "#70b0e8", "#e2eef4")
    for left, top in (150, 26), (290, 16):  # clouds
        for dx, dy, radius in (0, 4, 8), (12, 0, 12), (26, 3, 9), (36, 6, 6):
            pen.circle((ZOOM * (left + dx), ZOOM * (top + dy)), ZOOM * radius, "#fafcff")
    fill_below(78 + 12 * np.sin(x / 52 + 1) + 4 * np.sin(x / 19), "#8eb0bc")
    fill_below(100 + 6 * np.sin(x / 70 + 4), "#74ac5c")
    for row, colour in (PATH, "#d6cdba"), (ROAD, "#5e626b"), (BANK, "#968c7e"):
        fill_below(row, colour)
    shade_below(RIVER, HEIGHT - RIVER, "#468cb0", "#185484")
    for left in range(0, WIDTH, 52):  # the centre line
        pen.line([ZOOM * value for value in (left, (ROAD + BANK) / 2, left + 26, (ROAD + BANK) / 2)], "#e8e6dc", 10)
    for centre, top, radius in TREES:
        pen.line([ZOOM * value for value in (centre, top, centre, PATH - 6)], "#624630", radius)
    return land.reduce(ZOOM)


def _crowns(random: np.random.Generator) -> Image.Image:
    """Draw each tree's crown as a heap of leaves, lit from the upper left."""
    crowns = Image.new("RGBA", (WIDTH * ZOOM, HEIGHT * ZOOM))
    pen = Draw(crowns)
    for x, y, radius in TREES:
        for dx, dy in random.uniform(-1, 1, (radius**2, 2)):
            if math.hypot(dx, dy) < 0.95:
                lightness = round(38 - 9 * dy - 5 * dx + random.uniform(-6, 6))
                pen.circle((ZOOM * (x + radius * dx), ZOOM * (y + radius * dy)), 12, f"hsl(112, 38%, {lightness}%)")
    return crowns.reduce(ZOOM)


def _texture(
    random: np.random.Generator, shape: tuple[int, int], grain: float | tuple[float, float]
) -> NDArray[np.floating]:
    """Return smooth noise of unit variance."""
    noise = gaussian_filter(random.standard_normal(shape, np.float32), grain, mode="wrap")
    return noise / noise.std()
