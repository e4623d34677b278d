"""The image that `preview` writes: a row for each moment, with the frame under a grid and then its masks."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import binary_erosion

from tensorbg.render.preview import Moment
from tensorbg_core.regions import Mask, zone_mask

PANEL_SIDE = 640  # the longer side of a panel; all lengths are in pixels of the sheet
LEFT, TOP, RIGHT, BOTTOM = 56, 52, 16, 8  # the margins of a panel
NARROWEST = 320  # A panel's title needs this width.
LEAST_SPACING = 56  # between grid lines, so that labels of four digits stay apart
PAPER, INK, FAINT = "#18181c", "white", "#afafb9"
FOREGROUND, WATCHED, IGNORED = "magenta", "#3cff5a", "#ffaa00"
FONT = ImageFont.load_default(16)


class RegionEdge(NamedTuple):
    name: str
    edge: Image.Image
    colour: str


def contact_sheet(
    moments: Sequence[Moment], titles: Sequence[str], watched: Mapping[str, str], ignored: Mapping[str, str]
) -> Image.Image:
    """Draw the moments, with one of the `titles` over each of their masks, and outline the regions.

    Pixels that are not square are stretched as a player would. The grid is still labelled in source pixels.
    """
    height, width = shape = moments[0].masks[0].shape
    shown_width = width * moments[0].pixel_aspect
    scale = PANEL_SIDE / max(shown_width, height)
    size = max(1, round(shown_width * scale)), max(1, round(height * scale))
    outlines = [
        RegionEdge(name, _edge(_resized(zone_mask(name, text, shape), size), 2), colour)
        for regions, colour in ((watched, WATCHED), (ignored, IGNORED))
        for name, text in regions.items()
    ]
    cell_width, cell_height = LEFT + max(size[0], NARROWEST) + RIGHT, TOP + size[1] + BOTTOM
    sheet = Image.new("RGB", (cell_width * (1 + len(titles)), cell_height * len(moments)), PAPER)
    for row, moment in enumerate(moments):
        picture = Image.fromarray(moment.picture).resize(size)
        panels = [(picture, f"{moment.time}   {width}x{height}", 150)]
        for title, mask in zip(titles, moment.masks, strict=True):
            panels.append((_tinted(picture, _resized(mask, size)), f"{title}: {mask.sum():,} px", 50))
        for column, (image, title, opacity) in enumerate(panels):
            cell = Image.new("RGB", (cell_width, cell_height), PAPER)
            cell.paste(image, (LEFT, TOP))
            _draw_grid(cell, shape, size, opacity)
            _draw_outlines(cell, outlines)
            ImageDraw.Draw(cell).text((LEFT, TOP // 2), title, INK, FONT, anchor="ld")
            sheet.paste(cell, (column * cell_width, row * cell_height))
    return sheet


def _resized(mask: Mask, size: tuple[int, int]) -> Mask:
    """Resize a mask, and keep its specks, since they tell one sensitivity from the next."""
    cover = np.asarray(Image.fromarray(mask).convert("L").resize(size, Image.Resampling.BOX))
    return cover > 0


def _edge(mask: Mask, thickness: int) -> Image.Image:
    return Image.fromarray(mask & ~binary_erosion(mask, iterations=thickness))


def _tinted(picture: Image.Image, mask: Mask) -> Image.Image:
    tinted = Image.blend(picture, Image.new("RGB", picture.size, FOREGROUND), 0.5)
    shown = Image.composite(tinted, picture.point(lambda level: level * 0.7), Image.fromarray(mask))
    shown.paste(FOREGROUND, mask=_edge(mask, 1))
    return shown


def _draw_grid(cell: Image.Image, shape: tuple[int, int], size: tuple[int, int], opacity: int) -> None:
    """Draw each line in white with black beside it, so that it shows on any ground."""
    pen, (height, width) = ImageDraw.Draw(cell, "RGBA"), shape
    across, down = size[0] / width, size[1] / height
    steps = (digit * 10**power for power in range(9) for digit in (1, 2, 5))
    step = next(step for step in steps if step * min(across, down) >= LEAST_SPACING)
    white, black = (255, 255, 255, opacity), (0, 0, 0, opacity)
    for column in range(0, width, step):
        x = LEFT + int(column * across)
        pen.line((x, TOP, x, TOP + size[1] - 1), white)
        pen.line((x + 1, TOP, x + 1, TOP + size[1] - 1), black)
        pen.text((x, TOP - 2), str(column), FAINT, FONT, anchor="md")
    for row in range(0, height, step):
        y = TOP + int(row * down)
        pen.line((LEFT, y, LEFT + size[0] - 1, y), white)
        pen.line((LEFT, y + 1, LEFT + size[0] - 1, y + 1), black)
        pen.text((LEFT - 8, y), str(row), FAINT, FONT, anchor="rm")


def _draw_outlines(cell: Image.Image, outlines: Sequence[RegionEdge]) -> None:
    pen = ImageDraw.Draw(cell)
    for name, edge, colour in outlines:
        pen.bitmap((LEFT, TOP), edge, colour)
        # Pillow's built-in font has no accents.
        label = "".join(letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
        label = " ".join(label.split())[:24]
        left, top, *_ = edge.getbbox() or (0, 0)
        corner = min(LEFT + left + 5, cell.width - FONT.getlength(label)), min(TOP + top + 3, cell.height - 20)
        pen.text(corner, label, colour, FONT, stroke_width=2, stroke_fill=PAPER)
