"""What the backdrops are drawn with: smooth shapes, textures, and trees that sway."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageOps
from PIL.ImageDraw import Draw
from scipy.ndimage import gaussian_filter

HEIGHT, WIDTH = SHAPE = 288, 448
COLUMNS = np.arange(WIDTH + 1)
ZOOM = 4  # Shapes are drawn this many times too large and then shrunk, since Pillow does not smooth their edges.
SWAY_SECONDS, SWAY_PIXELS = 0.76, 2  # the period of the wind, and how far it bends the top of the picture

Tree = tuple[int, int, int]  # x, y and radius of the crown


class Sheet:
    """A transparent picture of the frame's size to draw on. All lengths are in pixels of the frame."""

    def __init__(self) -> None:
        self._image = Image.new("RGBA", (WIDTH * ZOOM, HEIGHT * ZOOM))
        self._pen = Draw(self._image)

    def box(self, corners: ArrayLike, colour: str, radius: float = 0) -> None:
        self._pen.rounded_rectangle(_zoomed(corners), ZOOM * radius, colour)

    def circle(self, x: float, y: float, radius: float, colour: str) -> None:
        self._pen.circle((ZOOM * x, ZOOM * y), ZOOM * radius, colour)

    def line(self, points: ArrayLike, colour: str, width: float) -> None:
        self._pen.line(_zoomed(points), colour, round(ZOOM * width))

    def fill_below(self, rows: ArrayLike, colour: str) -> None:
        """Fill the picture from a row down, or from a row for each of `COLUMNS`."""
        edge = np.column_stack([COLUMNS, np.broadcast_to(rows, COLUMNS.shape)])
        self._pen.polygon(_zoomed([*edge, (WIDTH, HEIGHT), (0, HEIGHT)]), colour)

    def shade(self, rows: range, top: str, bottom: str) -> None:
        ramp = Image.linear_gradient("L").resize((self._image.width, len(rows) * ZOOM))
        self._image.paste(ImageOps.colorize(ramp, top, bottom), (0, rows.start * ZOOM))

    def picture(self) -> Image.Image:
        return self._image.reduce(ZOOM)


def countryside(trees: Sequence[Tree], foot: int) -> Sheet:
    """Return a sheet with sky, hills, grass, and the trunks of trees that stand on the row `foot`."""
    sheet = Sheet()
    sheet.shade(range(100), "#70b0e8", "#e2eef4")
    for left, top in (150, 26), (290, 16):  # clouds
        for dx, dy, radius in (0, 4, 8), (12, 0, 12), (26, 3, 9), (36, 6, 6):
            sheet.circle(left + dx, top + dy, radius, "#fafcff")
    sheet.fill_below(78 + 12 * np.sin(COLUMNS / 52 + 1) + 4 * np.sin(COLUMNS / 19), "#8eb0bc")
    sheet.fill_below(100 + 6 * np.sin(COLUMNS / 70 + 4), "#74ac5c")
    for x, y, radius in trees:
        sheet.line((x, y, x, foot), "#624630", radius / 4)
    return sheet


def crowns(trees: Sequence[Tree], random: np.random.Generator) -> Image.Image:
    """Draw each tree's crown as a heap of leaves, lit from the upper left."""
    sheet = Sheet()
    for x, y, radius in trees:
        for dx, dy in random.uniform(-1, 1, (radius**2, 2)):
            if math.hypot(dx, dy) < 0.95:
                lightness = round(38 - 9 * dy - 5 * dx + random.uniform(-6, 6))
                sheet.circle(x + radius * dx, y + radius * dy, 3, f"hsl(112, 38%, {lightness}%)")
    return sheet.picture()


def in_the_wind(land: Image.Image, leaves: Image.Image, foot: int, seconds: float) -> Image.Image:
    """Return the RGB picture of the land with the leaves above the row `foot`, bent as they are at some time."""
    lean = SWAY_PIXELS * math.sin(2 * math.pi * seconds / SWAY_SECONDS)
    shear = 1, -lean / foot, lean, 0, 1, 0
    bent = leaves.transform((WIDTH, foot), Image.Transform.AFFINE, shear, Image.Resampling.BILINEAR)
    picture = land.copy()
    picture.paste(bent, mask=bent)
    return picture


def texture(random: np.random.Generator, rows: int, grain: float | tuple[float, float]) -> NDArray[np.floating]:
    """Return (rows, width, 1) smooth noise of unit variance."""
    noise = gaussian_filter(random.standard_normal((rows, WIDTH), np.float32), grain, mode="wrap")
    return noise[..., None] / noise.std()


def textured(picture: Image.Image, top: int, levels: NDArray[np.floating]) -> Image.Image:
    """Return an RGB picture with (rows, width, 1) grey levels added, from the row `top` down."""
    rgb = np.array(picture.convert("RGB"))
    rgb[top : top + len(levels)] = (rgb[top : top + len(levels)] + levels).clip(0, 255)
    return Image.fromarray(rgb)


def _zoomed(points: ArrayLike) -> list[float]:
    return (ZOOM * np.ravel(points)).tolist()
