"""A drawn recording: figures that move in front of a backdrop, as a cheap camera would see them."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from PIL.ImageDraw import Draw

from tensorbg.demo.drawing import HEIGHT, SHAPE, WIDTH, ZOOM
from tensorbg.demo.figures import CANVAS, Figure
from tensorbg.render.outputs import COMMENT, writing
from tensorbg_core.footage import Bytes
from tensorbg_storage.footage.frames import Picture, from_pixels
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.footage.video.writing import OutputFrame, write_video

METRE = 18  # pixels. The drawings have no perspective.
NOISE = 3.0  # grey levels, as from a cheap camera by day
MARGIN = CANVAS[0] // ZOOM // 2  # A figure whose middle is this far outside the picture is out of sight.
LEFT, RIGHT = -MARGIN, WIDTH + MARGIN


class Mover(NamedTuple):
    """A figure that is there from the first point of its course to the last."""

    draw: Figure
    colour: str
    ground: int  # the row that it stands on
    course: Sequence[tuple[float, float]]  # seconds, and the column of its middle then


def passing(draw: Figure, colour: str, ground: int, enters: float, kmh: float) -> Mover:
    """Return a figure that crosses the picture at a steady speed, which is negative for leftwards."""
    start, end = (LEFT, RIGHT) if kmh > 0 else (RIGHT, LEFT)
    seconds = (end - start) / METRE / (kmh / 3.6)
    return Mover(draw, colour, ground, [(enters, start), (enters + seconds, end)])


class Scene(NamedTuple):
    """The frames of a video, and their true masks."""

    backdrop: Callable[[float], Image.Image]  # the RGB picture without figures, at a time in seconds
    movers: Sequence[Mover]  # from far to near
    rate: int  # frames a second
    is_infrared: bool = False

    def frame(self, number: int) -> Bytes:
        """Return a frame as (height, width, 3) bytes."""
        picture, figures = self.backdrop(number / self.rate).copy(), self._figures(number)
        picture.paste(figures, mask=figures)
        top, left = np.random.default_rng(number).integers(SHAPE)
        noise = _noise()[top : top + HEIGHT, left : left + WIDTH]
        if self.is_infrared:
            grey = np.asarray(picture.convert("L")) * _lamp() + noise[..., 0]
            return grey.clip(0, 255).astype(np.uint8)[..., None].repeat(3, axis=-1)
        return (np.asarray(picture) + noise).clip(0, 255).astype(np.uint8)

    def truth(self, number: int) -> NDArray[np.bool_]:
        """Return the (height, width) mask of the pixels that a figure mostly covers."""
        return np.asarray(self._figures(number).getchannel("A")) > 127

    def record(self, path: Path, numbers: range, crf: int = 23, **tags: str) -> None:
        """Write some frames as a video, which is the same on any machine."""
        pictures = (Picture(from_pixels(self.frame(number)), SHAPE) for number in numbers)
        frames = (OutputFrame(picture.yuv(), SECOND // self.rate) for picture in pictures)
        with writing(path) as temporary:
            write_video(temporary, frames, self.rate, crf=crf, tags={"comment": COMMENT, **tags}, threads=1)

    def _figures(self, number: int) -> Image.Image:
        """Draw the figures of one frame on a transparent layer."""
        layer = Image.new("RGBA", (WIDTH, HEIGHT))
        for mover in self.movers:
            times, columns = zip(*mover.course, strict=True)
            if times[0] <= number / self.rate < times[-1]:
                middle, canvas = float(np.interp(number / self.rate, times, columns)), Image.new("RGBA", CANVAS)
                mover.draw(Draw(canvas), middle, mover.colour)
                figure = canvas.reduce(ZOOM) if columns[-1] >= columns[0] else ImageOps.mirror(canvas.reduce(ZOOM))
                layer.alpha_composite(figure, (round(middle) - MARGIN, mover.ground - figure.height))
        return layer


@cache
def _noise() -> NDArray[np.int16]:
    """Each frame takes another part of this, which is quicker than drawing its own."""
    return np.rint(np.random.default_rng(0).normal(0, NOISE, (2 * HEIGHT, 2 * WIDTH, 3))).astype(np.int16)


@cache
def _lamp() -> NDArray[np.float32]:
    """Return the light of a camera's infrared lamp, which is brightest on the ground in front of it."""
    y, x = np.ogrid[:HEIGHT, :WIDTH]
    return (0.2 + 0.95 * np.exp(-(((x - WIDTH / 2) / 300) ** 2) - ((y - 220) / 150) ** 2)).astype(np.float32)
