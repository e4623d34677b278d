"""The frames of a reel: their size and rate, the footage that they are made from, and the times written on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.reader import StoreReader
from tensorbg.queries.regions import QueryRegions
from tensorbg.queries.times import clock_text
from tensorbg_core.errors import TensorbgError
from tensorbg_core.tracking.columns import Integers
from tensorbg_storage.footage.frames import Picture, from_pixels
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.footage.video.writing import Display, OutputFrame
from tensorbg_storage.store.playback import BlankedFrame, SourceGone

LEAST_SIDE, LONGEST_SIDE = 320, 1280  # pixels. Smaller footage is enlarged, so that the times can be read.
LEAST_RATE, MOST_RATE = 10, 15  # frames a second
LETTER_SIZE, LEAST_LETTER_SIZE = 1 / 45, 11  # of the frame's longer side, and in pixels


class Shot(NamedTuple):
    """A frame of the footage."""

    picture: Image.Image  # at its own size
    rows: Integers  # which of the times that were asked for show it


@dataclass
class Stage:
    """What all the frames of one reel have in common."""

    camera: StoredCamera
    regions: QueryRegions
    size: tuple[int, int]  # width and height
    step: int  # nanoseconds between frames
    shows_date: bool
    pixel_aspect: Fraction = Fraction(1)
    fault: str = "its frames can no longer be decoded; restore the footage"  # why footage was last found missing

    @classmethod
    def of(cls, camera: StoredCamera, regions: QueryRegions, times: range) -> "Stage":
        """Fit a stage to the first store that has frames among `times`."""
        reader = next((reader for reader, _ in camera.readers(times)), None) or camera.latest()
        scale = np.clip(max(reader.shape), LEAST_SIDE, LONGEST_SIDE) / max(reader.shape)
        height, width = (max(2 * round(side * scale / 2), 2) for side in reader.shape)
        rate = SECOND / reader.step
        rate = (
            rate * np.ceil(LEAST_RATE / rate - 0.01) if rate < LEAST_RATE else rate / np.ceil(rate / MOST_RATE - 0.01)
        )
        first, last = camera.calendar.shown([times.start, times.stop - 1])
        return cls(
            camera,
            regions,
            (width, height),
            round(SECOND / rate),
            camera.calendar.dated and first.date() != last.date(),
        )

    def shots(self, times: Integers) -> Iterator[tuple[StoreReader, int, Shot]]:
        """Yield the stored frame that shows at each of some times, once and in order, with its store and its index.

        Ignored regions are blanked. Frames that are damaged, or whose recording is gone, are left out.
        """
        for reader, _ in self.camera.readers(range(int(times.min()) - SECOND, int(times.max()) + 1)):
            last = np.array([len(reader.times) - 1])
            rows = np.flatnonzero((times >= reader.times[0]) & (times < reader.ends(last)[0]))
            if not len(rows):
                continue
            rows = rows[np.argsort(times[rows], kind="stable")]
            indices, firsts = np.unique(np.searchsorted(reader.times, times[rows], "right") - 1, return_index=True)
            rows_of = dict(zip(indices.tolist(), np.split(rows, firsts[1:]), strict=True))
            for index, picture in self._pictures(reader, indices):
                yield reader, index, Shot(picture, rows_of[index])

    def _pictures(self, reader: StoreReader, indices: Integers) -> Iterator[tuple[int, Image.Image]]:
        blanked, recordings = self.regions.blanked(self.camera, reader), reader.trace(indices)[0]
        is_blanked = blanked.any()
        for own in np.split(indices, 1 + np.flatnonzero(np.diff(recordings))):
            try:
                numbers = reader.frames[own]
                self.pixel_aspect = next(reader.playback.displays(numbers[:1])).pixel_aspect
                for index, frame in zip(own.tolist(), reader.playback.frames(numbers), strict=True):
                    if frame.valid:
                        yield index, Image.fromarray((BlankedFrame(frame, blanked) if is_blanked else frame).rgb())
            except SourceGone as error:
                self.fault = str(error)

    def clock(self, time: int) -> str:
        """Write a time as briefly as this reel allows."""
        shown = self.camera.calendar.shown([time])[0]
        if not self.camera.calendar.dated:
            return clock_text(shown)
        return f"{shown.day} {shown:%b %H:%M:%S}" if self.shows_date else f"{shown:%H:%M:%S}"

    def caption(self, text: str) -> Image.Image:
        """Return a small picture of white text on black."""
        size = self._font.size
        caption = Image.new("RGB", (round(self._font.getlength(text) + size / 2), round(size * 1.25)))
        ImageDraw.Draw(caption).text((caption.width / 2, caption.height / 2), text, "white", self._font, anchor="mm")
        return caption

    def output(self, picture: Image.Image) -> OutputFrame:
        planes = Picture(from_pixels(np.asarray(picture)), self.size[::-1]).yuv()
        return OutputFrame(planes, self.step, Display(self.pixel_aspect))

    def nothing_to_show(self) -> TensorbgError:
        return SourceGone(f"cannot make a reel: {self.fault}")

    @cached_property
    def _font(self) -> ImageFont.FreeTypeFont:
        font = ImageFont.load_default(max(round(LETTER_SIZE * max(self.size)), LEAST_LETTER_SIZE))
        assert isinstance(font, ImageFont.FreeTypeFont)
        return font
