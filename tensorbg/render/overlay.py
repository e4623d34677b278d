"""A video of a store's footage with its masks, and perhaps its tracks, laid over it."""

from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tensorbg.queries.questions.area import bounding_box
from tensorbg.queries.reader import StoreReader, chunks_of
from tensorbg.queries.regions import QueryRegions
from tensorbg.queries.results import Results
from tensorbg.queries.times import clock_text, offset_text
from tensorbg.queries.tracks.loading import CameraTracks
from tensorbg.render.outputs import writing
from tensorbg.render.trails import TrailPainter
from tensorbg_core.errors import TensorbgError
from tensorbg_core.footage import Bytes
from tensorbg_core.regions import Mask
from tensorbg_storage.backends.paths import parse_path
from tensorbg_storage.footage.archive.recordings import NOT_FOOTAGE
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.footage.video.writing import OutputFrame, Planes, write_video

TINT = 106, 202, 222  # magenta, which few scenes have, as Y, Cb and Cr
BLACK, WHITE, NO_COLOUR = 16, 235, 128
CRF = 23
TIME_LAPSE_FPS = 5  # slow enough to see an animal that is in one picture
SLOWEST_FPS, FASTEST_FPS = 0.01, 1000
LEAST_CAPTIONED_ROWS = 240  # A caption would hide too much of a smaller frame.
CAPTION_SIZE = 1 / 22  # of the frame's height


def write_overlay(results: Results, output: Path, with_tracks: bool = False, fps: float | None = None) -> int:
    """Write every stored frame of the time range, with the gaps closed up, and return the number of frames.

    They play at `fps` frames a second, or by default at their own rate, unless they are photographs or a time-lapse.
    """
    if fps is not None and not SLOWEST_FPS <= fps <= FASTEST_FPS:
        raise TensorbgError(f"fps={fps:g}: give a number of frames a second from {SLOWEST_FPS} to {FASTEST_FPS}")
    if len(results.cameras) > 1:
        names = ", ".join(camera.name for camera in results.cameras)
        raise TensorbgError(f"a video shows one camera, and there are {names}; choose one with --camera")
    steps = []
    for _, reader, rows in results.readers():
        _check_footage_exists(reader, rows)
        steps.append(min(_steps(reader, rows, fps)))
    if not steps:
        raise TensorbgError("there are no frames in this time range; `tensorbg activity` shows when there are")
    tracks = CameraTracks.read(results.cameras[0], results.span) if with_tracks else None
    frames = (frame for _, reader, rows in results.readers() for frame in _overlaid(results, reader, rows, tracks, fps))
    with writing(output) as temporary, closing(frames):
        return write_video(temporary, frames, SECOND / steps[0], crf=CRF, tags={"comment": NOT_FOOTAGE})


def _steps(reader: StoreReader, rows: range, fps: float | None) -> list[int]:
    """Return the nanoseconds for which each frame is shown. All of a store's video plays at one steady rate."""
    if fps:
        return [round(SECOND / fps)] * len(rows)
    is_photograph = reader.are_photographs(every := np.arange(len(reader.times)))
    periods = reader.periods(every)
    steps = np.where(is_photograph, periods, periods[is_photograph.argmin()])
    steps = np.where(is_photograph | (steps > SECOND), np.minimum(steps, SECOND // TIME_LAPSE_FPS), steps)
    return list(steps[rows.start : rows.stop].tolist())


def _check_footage_exists(reader: StoreReader, rows: range) -> None:
    """Raise `SourceGone` for a missing recording now, and not after an hour of encoding."""
    recordings, _ = reader.playback.trace(reader.frames[rows.start : rows.stop])
    for recording in np.unique(recordings).tolist():
        if not parse_path(reader.playback.records[recording].path).exists():
            reader.playback.part(recording)


def _overlaid(
    results: Results, reader: StoreReader, rows: range, tracks: CameraTracks | None, fps: float | None
) -> Iterator[OutputFrame]:
    @lru_cache(1)
    def clock(second: int) -> str:
        [time] = results.calendar.shown([second * SECOND])
        return clock_text(time) + offset_text(time)

    painter = tracks and TrailPainter(tracks, reader.shape)
    numbers = reader.frames[rows.start : rows.stop]
    playback = QueryRegions({}, {}).playback(results.cameras[0], reader)
    frames, displays = playback.frames(numbers), playback.displays(numbers)
    columns = rows, frames, displays, reader.valid(rows), _masks(reader, rows), _steps(reader, rows, fps)
    for row, frame, display, valid, mask, step in zip(*columns, strict=True):
        y, u, v = (plane.copy() for plane in frame.yuv())
        caption = clock(int(reader.times[row]) // SECOND)
        if not (valid and frame.valid):
            caption += " damaged"
        elif mask is not None:
            _tint((y, u, v), mask)
        if painter:
            painter.paint((y, u, v), int(reader.times[row]))
        if len(y) >= LEAST_CAPTIONED_ROWS:
            _add_caption((y, u, v), caption)
        yield OutputFrame((y, u, v), step, display)


def _masks(reader: StoreReader, rows: range) -> Iterator[Mask | None]:
    """Yield each frame's mask, or None in a chunk that has no foreground and need not be read."""
    for chunk in chunks_of(rows):
        yield from reader.masks(chunk) if reader.busy(chunk) else [None] * len(chunk)


def _tint(planes: Planes, mask: Mask) -> None:
    """Mix the foreground with the tint in equal parts, in place."""
    if (box := bounding_box(mask)) is None:
        return
    top, left = box.top // 2, box.left // 2
    inside = mask[2 * top : box.bottom, 2 * left : box.right]
    coarse = inside[::2, ::2].copy()
    for part in inside[1::2, ::2], inside[::2, 1::2], inside[1::2, 1::2]:
        coarse[: part.shape[0], : part.shape[1]] |= part
    for plane, colour, where, scale in zip(planes, TINT, (inside, coarse, coarse), (2, 1, 1), strict=True):
        pixels: Bytes = plane[scale * top :, scale * left :][: where.shape[0], : where.shape[1]]
        np.copyto(pixels, pixels // 2 + np.uint8(colour // 2), where=where)


def _add_caption(planes: Planes, text: str) -> None:
    """Write at the bottom left, in place, since most cameras put their own caption at the top."""
    luma, *chroma = planes
    label = _label(text, round(len(luma) * CAPTION_SIZE))[:, : luma.shape[1]]
    luma[-len(label) :, : label.shape[1]] = label
    for plane in chroma:
        plane[-(len(label) // 2) :, : label.shape[1] // 2] = NO_COLOUR


@lru_cache(1)
def _label(text: str, size: int) -> Bytes:
    """Return the luma of white text on black, for letters of `size` pixels."""
    font = ImageFont.load_default(size)
    label = Image.new("L", (round(font.getlength(text)) + size // 2, size * 5 // 4), BLACK)
    ImageDraw.Draw(label).text((label.width / 2, label.height / 2), text, WHITE, font, anchor="mm")
    return np.asarray(label)
