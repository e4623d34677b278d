"""Drawing the boxes, ids and trails of objects on the frames of a video."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tensorbg.queries.tracks.loading import CameraTracks
from tensorbg.queries.tracks.paths import anchor_points
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.footage.video.writing import Planes

TRAIL, TRAIL_POINTS = 3 * SECOND, 30
LETTER_SIZE, LEAST_LETTER_SIZE = 1 / 30, 9  # of the frame's height, and in pixels
PEN_WIDTH = 1 / 300  # of the frame's height
# As Y, Cb and Cr: none, black for the ids, and then yellow, cyan, green, orange, white and light blue for the tracks.
PALETTE = np.array(
    [
        (0, 0, 0),
        (16, 128, 128),
        (210, 30, 146),
        (180, 160, 30),
        (170, 70, 60),
        (160, 50, 185),
        (235, 128, 128),
        (165, 170, 105),
    ],
    np.uint8,
)
BLACK, FIRST_COLOUR = 1, 2


class TrailPainter:
    """Draws a camera's objects on frames of one size."""

    def __init__(self, tracks: CameraTracks, shape: tuple[int, int]) -> None:
        self._tracks, self._size = tracks, shape[::-1]
        self._numbers = np.flatnonzero(tracks.is_object)
        self._starts, self._ends = (
            tracks.table[name].to_numpy()[self._numbers] for name in ("first_time", "last_time")
        )
        self._font = ImageFont.load_default(max(round(LETTER_SIZE * shape[0]), LEAST_LETTER_SIZE))
        self._width = max(round(PEN_WIDTH * shape[0]), 2)  # Video keeps colour for every second row only.

    def paint(self, planes: Planes, time: int) -> None:
        """Draw the objects that are there at `time`, in place."""
        is_there = (self._starts <= time) & (self._ends >= time)
        if not is_there.any():
            return
        numbers, layer = self._numbers[is_there], Image.new("L", self._size)
        paths, pen = self._tracks.paths.of(numbers), ImageDraw.Draw(layer)
        pen.fontmode = "1"  # The layer holds indices into the palette, which must not be blended.
        ages = np.linspace(TRAIL, 0, TRAIL_POINTS).astype(np.int64)
        times = np.maximum(time - ages, self._starts[is_there, None]).ravel()
        points = paths.point_before(np.arange(len(numbers)).repeat(TRAIL_POINTS), times)
        histories = paths.interpolate(paths.boxes, points, times).reshape(-1, TRAIL_POINTS, 4)
        for id, boxes in zip(self._tracks.table["id"].to_numpy()[numbers].tolist(), histories, strict=True):
            colour, (left, top, right, bottom) = FIRST_COLOUR + id % (len(PALETTE) - FIRST_COLOUR), boxes[-1].round()
            pen.line(anchor_points(boxes, "foot").ravel().tolist(), colour, self._width)
            pen.rectangle((left, top, max(right - 1, left), max(bottom - 1, top)), None, colour, self._width)
            _, _, width, height = self._font.getbbox(str(id))
            x, y = min(left, self._size[0] - width - 3), max(top - height - 2, 0)
            pen.rectangle((x, y, x + width + 3, y + height + 1), colour)
            pen.text((x + 2, y), str(id), BLACK, self._font)
        indices = np.asarray(layer)
        for plane, levels, step in zip(planes, PALETTE.T, (1, 2, 2), strict=True):
            own = indices[::step, ::step]
            plane[own > 0] = levels[own[own > 0]]
