"""Writing frames as an H.264 video that players show in the shape and colours of its source."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorRange

from tensorbg_core.footage import Bytes
from tensorbg_storage.footage.source import Part
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.footage.video.demuxer import ANY_METADATA, Demuxer
from tensorbg_storage.footage.video.file import Video

Planes = tuple[Bytes, Bytes, Bytes]  # Y, Cb and Cr, as `Frame.yuv` gives them

SUFFIXES = (".mp4", ".mov", ".mkv")
TICKS = 90_000  # in a second; the usual frame rates divide it
LONGEST_FRAME = 3600 * SECOND  # MP4 counts a frame's ticks in 32 bits

# FFmpeg numbers colour matrices, primaries and transfer functions as ITU-T H.273 does.
UNSPECIFIED, BT601 = 2, 6
# The matrices that the scaler can convert between, with its names for them.
_MATRIX_NAMES = {1: "ITU709", 4: "FCC", 5: "ITU601", 6: "ITU601", 7: "SMPTE240M", 9: "BT2020"}


class Display(NamedTuple):
    """How a player should show the planes of a frame. The defaults suit planes that were made from RGB."""

    pixel_aspect: Fraction = Fraction(1)  # a pixel's width over its height, or "sample aspect ratio"
    matrix: int = BT601
    primaries: int = UNSPECIFIED
    transfer: int = UNSPECIFIED

    @classmethod
    def of(cls, part: Part, shape: tuple[int, int]) -> "Display":
        """Read it from the header of a recording, whose frames are turned upright and scaled to `shape`."""
        stretch = Fraction(part.shape[1] * shape[0], part.shape[0] * shape[1])
        if not isinstance(part, Video):
            return cls(stretch)
        with Demuxer(part.path) as demuxer:
            decoder, aspect = demuxer.decoder, Fraction(demuxer.stream.sample_aspect_ratio or 1)
            matrix = decoder.colorspace if decoder.colorspace in _MATRIX_NAMES else UNSPECIFIED
            if not (decoder.pix_fmt or "").startswith(("yu", "uy", "nv")):  # `Frame.yuv` converts these by BT.601.
                matrix = BT601
            aspect = 1 / aspect if part.orientation.transpose else aspect
            return cls(aspect * stretch, matrix, decoder.color_primaries, decoder.color_trc)


class OutputFrame(NamedTuple):
    planes: Planes
    duration: int  # nanoseconds
    display: Display = Display()


def write_video(
    path: Path, frames: Iterable[OutputFrame], rate: float, *, crf: int, tags: Mapping[str, str], threads: int = 0
) -> int:
    """Encode frames as H.264, and return how many there were.

    Parameters
    ----------
    path
        The file to write. Its suffix, one of `SUFFIXES`, chooses the container.
    frames
        At least one frame. All are converted to the size and the colour matrix of the first.
    rate
        The usual number of frames a second. Each frame still lasts for its own duration.
    crf
        The encoder's constant rate factor. Lower values give better pictures and larger files.
    tags
        The file's metadata, such as its comment and title.
    threads
        The number of encoder threads, or 0 for all cores. The pixels depend on it slightly.
    """
    rest = iter(frames)
    first = next(rest)
    count = elapsed = tick = 0
    durations: dict[int | None, int] = {}  # in ticks, by timestamp, since the encoder does not pass them on
    options = {} if path.suffix.lower() == ".mkv" else {"movflags": "faststart"}
    with av.open(str(path.absolute()), "w", options=options) as container:
        container.metadata.update(tags)
        usual = max(Fraction(rate).limit_denominator(1001), Fraction(SECOND, LONGEST_FRAME))
        # With B-frames, MP4 gets the length of a video wrong if its rate varies.
        stream = container.add_stream("h264", rate=usual, options={"crf": str(crf), "preset": "superfast", "bf": "0"})
        stream.time_base = stream.codec_context.time_base = Fraction(1, TICKS)
        _configure(stream.codec_context, first, threads)

        def encode(picture: av.VideoFrame | None) -> None:
            for packet in stream.encode(picture):
                packet.duration = durations.pop(packet.pts)
                container.mux(packet)

        for frame in chain([first], rest):
            picture = _video_frame(frame, first.display.matrix)
            picture.pts, picture.time_base = tick, Fraction(1, TICKS)
            count, elapsed = count + 1, elapsed + min(frame.duration, LONGEST_FRAME)
            durations[tick] = max(1, round(elapsed * TICKS / SECOND) - tick)
            tick += durations[tick]
            encode(picture)
        encode(None)
    return count


def read_tags(path: Path) -> dict[str, str]:
    """Return the tags of a video file, with keys in lower case. A file that is not what its suffix says has none."""
    kind = "matroska" if path.suffix.lower() == ".mkv" else "mp4"
    with suppress(av.FFmpegError), av.open(str(path.absolute()), format=kind, **ANY_METADATA) as container:
        return {key.lower(): value for key, value in container.metadata.items()}
    return {}


def _configure(encoder: av.VideoCodecContext, first: OutputFrame, threads: int) -> None:
    display = first.display
    encoder.height, encoder.width = (size + size % 2 for size in first.planes[0].shape)
    encoder.thread_type, encoder.thread_count = "FRAME", threads
    encoder.sample_aspect_ratio = display.pixel_aspect.limit_denominator(1000)
    encoder.colorspace, encoder.color_primaries, encoder.color_trc = display.matrix, display.primaries, display.transfer
    encoder.color_range = ColorRange.MPEG  # `Frame.yuv` gives limited range, whatever the source has.


def _video_frame(frame: OutputFrame, matrix: int) -> av.VideoFrame:
    luma, *chroma = frame.planes
    if any(size % 2 for size in luma.shape):  # H.264 has no odd sizes, so the last row or column is repeated.
        luma = np.pad(luma, [(0, size % 2) for size in luma.shape], "edge")
    picture = av.VideoFrame(luma.shape[1], luma.shape[0], "yuv420p")
    for plane, pixels in zip(picture.planes, (luma, *chroma), strict=True):
        np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)[:, : plane.width] = pixels
    source, target = _MATRIX_NAMES.get(frame.display.matrix), _MATRIX_NAMES.get(matrix)
    if source and target and source != target:
        return picture.reformat(format="rgb24", src_colorspace=source).reformat(format="yuv420p", dst_colorspace=target)
    return picture
