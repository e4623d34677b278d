"""The picture that `preview` writes: a row for each moment, with the frame under a grid and then its masks."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.ndimage import binary_erosion

from tensorbg.queries.areas import box_of
from tensorbg.render.lettering import ADVANCE, HEIGHT, lettered
from tensorbg.render.preview import Moment
from tensorbg_core.footage import Bytes
from tensorbg_core.regions import Mask, zone_mask
from tensorbg_storage.footage.frames import fitted

Colour = tuple[int, int, int]

SIDE = 640  # of a panel, the longer one
SCALE = 2  # pixels in a dot of a letter
LINE = (HEIGHT + 2) * SCALE
LEFT, TOP, RIGHT = 5 * ADVANCE * SCALE, 2 * LINE + 16, 12  # around a panel
NARROWEST = 30 * ADVANCE * SCALE  # holds a title
LEAST_SPACING = 60  # of the grid's lines, so that labels of four digits stay apart
PAPER, INK, FAINT = (24, 24, 28), (255, 255, 255), (175, 175, 185)
FOREGROUND, WATCHED, IGNORED = (255, 0, 255), (60, 255, 90), (255, 170, 0)


def sheet(
    moments: Sequence[Moment], titles: Sequence[str], watched: Mapping[str, str], ignored: Mapping[str, str]
) -> Bytes:
    height, width = shape = moments[0].picture.shape[0], moments[0].picture.shape[1]
    zones = [
        (name, _shrunk(zone_mask(name, text, shape)), colour)
        for kind, colour in ((watched, WATCHED), (ignored, IGNORED))
        for name, text in kind.items()
    ]
    rows = []
    for moment in moments:
        picture = fitted(moment.picture, SIDE, SIDE)
        panels = [_panel(picture.copy(), f"{moment.time}  {width}x{height}", shape, zones, 0.6)]
        for title, mask in zip(titles, moment.masks, strict=True):
            panels.append(_panel(_tinted(picture, _shrunk(mask)), f"{title}: {mask.sum():,} px", shape, zones, 0.2))
        rows.append(np.hstack(panels))
    return np.vstack([*rows, np.full((LINE, rows[0].shape[1], 3), PAPER, np.uint8)])


def _shrunk(mask: Mask) -> Mask:
    """Specks must stay visible: they are what tells one sensitivity from the next."""
    return fitted(mask * np.uint8(255), SIDE, SIDE) > (16 if max(mask.shape) > SIDE else 127)


def _tinted(picture: Bytes, mask: Mask) -> Bytes:
    shown = np.where(mask[..., None], picture // 2 + np.array(FOREGROUND, np.uint8) // 2, picture * 0.7)
    shown[mask & ~binary_erosion(mask)] = FOREGROUND
    return shown.astype(np.uint8)


def _panel(
    picture: Bytes, title: str, shape: tuple[int, int], zones: Sequence[tuple[str, Mask, Colour]], strength: float
) -> Bytes:
    """`strength` is that of the grid's lines."""
    height, width = picture.shape[:2]
    panel = np.full((TOP + height, LEFT + max(width, NARROWEST) + RIGHT, 3), PAPER, np.uint8)
    step = next(s for power in range(9) for n in (1, 2, 5) if (s := n * 10**power) * SIDE >= LEAST_SPACING * max(shape))
    for x in range(0, shape[1], step):
        _rule(picture[:, (at := x * width // shape[1])], strength)
        _write(panel, str(x), TOP - LINE, LEFT + at - len(str(x)) * ADVANCE * SCALE // 2, FAINT)
    for y in range(0, shape[0], step):
        _rule(picture[(at := y * height // shape[0])], strength)
        _write(panel, str(y), TOP + at - LINE // 2, LEFT - 6 - len(str(y)) * ADVANCE * SCALE, FAINT)
    for name, mask, colour in zones:
        picture[mask & ~binary_erosion(mask, iterations=2)] = colour
        if box := box_of(mask):
            _write(picture, name[:24], box.top + 3, box.left + 3, colour)
    panel[TOP:, LEFT : LEFT + width] = picture
    _write(panel, title, TOP - 2 * LINE - 2, LEFT, INK)
    return panel


def _rule(line: Bytes, strength: float) -> None:
    """In dashes of white and black, which show on any ground."""
    dashes = np.arange(len(line))[:, None] // 4 % 2 * 255
    line[:] = line * (1 - strength) + dashes * strength


def _write(pixels: Bytes, text: str, top: int, left: int, colour: Colour) -> None:
    """Moved inwards if it would cross an edge."""
    dots = lettered(text, SCALE)[: pixels.shape[0], : pixels.shape[1]]
    top, left = np.clip((top, left), 0, np.subtract(pixels.shape[:2], dots.shape))
    pixels[top : top + dots.shape[0], left : left + dots.shape[1]] = np.where(dots[..., None], colour, PAPER)
