"""The footage of a store with its masks laid over it."""

from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache
from pathlib import Path

import numpy as np

from tensorbg.cli.tables import clock_text
from tensorbg.queries.areas import box_of
from tensorbg.queries.reading import Reading, chunks_of
from tensorbg.queries.results import Results
from tensorbg.render.lettering import lettered
from tensorbg.render.outputs import writing
from tensorbg_core.errors import TensorbgError
from tensorbg_core.footage import Bytes
from tensorbg_core.regions import Mask
from tensorbg_storage.backends.paths import place
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.footage.video.writing import Planes, write_planes

TINT = 106, 202, 222  # magenta, which few scenes have, as Y, Cb and Cr
BLACK, WHITE, GREY = 16, 235, 128
CRF = 23
CAPTION_ROWS = 240  # of the frame, for each pixel in a dot of the caption; smaller frames have none


def render(results: Results, output: Path) -> int:
    """Write every stored frame of the time range, closing up the gaps, and count them."""
    if len(results.cameras) > 1:
        names = ", ".join(camera.name for camera in results.cameras)
        raise TensorbgError(f"a video shows one camera, and there are {names}; choose one with --camera")
    steps = [_checked_step(reading, places) for _, reading, places in results.readings()]
    if not steps:
        raise TensorbgError("there are no frames in this time range; `tensorbg activity` shows when there are")
    frames = (frame for _, reading, places in results.readings() for frame in _overlaid(results, reading, places))
    with writing(output) as partial, closing(frames):
        return write_planes(partial, frames, SECOND / steps[0], CRF)


def _checked_step(reading: Reading, places: range) -> int:
    """A recording that is gone should be told of now, not after an hour of encoding."""
    files, _ = reading.playback.trace(reading.frames[places.start : places.stop])
    for number in np.unique(files).tolist():
        if not place(reading.playback.records[number].path).exists():
            reading.playback.part(number)
    return reading.step


def _overlaid(results: Results, reading: Reading, places: range) -> Iterator[tuple[Planes, int]]:
    @lru_cache(1)
    def clock(second: int) -> str:
        return clock_text(results.calendar.shown([second * SECOND])[0])

    frames = reading.playback.frames(reading.frames[places.start : places.stop])
    for at, frame, valid, mask in zip(places, frames, reading.valid(places), _masks(reading, places), strict=True):
        y, u, v = (plane.copy() for plane in frame.yuv())
        if (sound := valid and frame.valid) and mask is not None:
            _tint((y, u, v), mask)
        _caption((y, u, v), clock(int(reading.times[at]) // SECOND) + " damaged" * (not sound))
        yield (y, u, v), reading.step


def _masks(reading: Reading, places: range) -> Iterator[Mask | None]:
    for chunk in chunks_of(places):
        yield from reading.masks(chunk) if reading.busy(chunk) else [None] * len(chunk)


def _tint(planes: Planes, mask: Mask) -> None:
    """Half and half, in place."""
    if (box := box_of(mask)) is None:
        return
    top, left = box.top // 2, box.left // 2
    inside = mask[2 * top : box.bottom, 2 * left : box.right]
    coarse = inside[::2, ::2].copy()
    for part in inside[1::2, ::2], inside[::2, 1::2], inside[1::2, 1::2]:
        coarse[: part.shape[0], : part.shape[1]] |= part
    for plane, colour, where, scale in zip(planes, TINT, (inside, coarse, coarse), (2, 1, 1), strict=True):
        pixels: Bytes = plane[scale * top :, scale * left :][: where.shape[0], : where.shape[1]]
        np.copyto(pixels, pixels // 2 + np.uint8(colour // 2), where=where)


def _caption(planes: Planes, text: str) -> None:
    """At the bottom left, since cameras mostly put their own at the top."""
    luma, *chroma = planes
    if scale := len(luma) // CAPTION_ROWS:
        dots = _caption_pixels(text, scale)[:, : luma.shape[1]]
        luma[-len(dots) :, : dots.shape[1]] = dots
        for plane in chroma:
            plane[-(len(dots) // 2) :, : dots.shape[1] // 2] = GREY


@lru_cache(1)
def _caption_pixels(text: str, scale: int) -> Bytes:
    return np.where(lettered(text, scale), WHITE, BLACK).astype(np.uint8)
