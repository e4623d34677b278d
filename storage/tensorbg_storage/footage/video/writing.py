"""Writing pictures as a video that ordinary players show."""

from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_storage.footage.archive.recordings import NOT_FOOTAGE
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.footage.video.demuxer import ANY_METADATA

Planes = tuple[Bytes, Bytes, Bytes]  # as `Frame.yuv` gives them

SUFFIXES = (".mp4", ".mov", ".mkv")
TICKS = 90_000  # in a second; the usual rates divide it
LONGEST_FRAME = 3600 * SECOND  # MP4 counts a frame's ticks in 32 bits


def write_video(path: Path, frames: Iterable[Bytes], shape: tuple[int, int], rate: int, comment: str) -> None:
    """Encode RGB frames of even height and width as H.264, at a quality that keeps fine detail."""
    with av.open(str(path.absolute()), "w") as container:
        container.metadata["comment"] = comment
        stream = container.add_stream("h264", rate=rate, options={"crf": "16", "preset": "veryfast"})
        stream.codec_context.height, stream.codec_context.width = shape
        stream.codec_context.thread_count = 1  # or the pixels would depend on the number of cores
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())


def write_planes(path: Path, frames: Iterable[tuple[Planes, int]], rate: float, crf: int, title: str = "") -> int:
    """Encode frames as H.264 on all cores, each shown for its nanoseconds, and count them. All get the first's size."""
    count = elapsed = tick = 0
    lengths: dict[int | None, int] = {}  # of the frames that the encoder holds, which forgets them
    options = {} if path.suffix.lower() == ".mkv" else {"movflags": "faststart"}
    with av.open(str(path.absolute()), "w", options=options) as container:
        container.metadata.update({"comment": NOT_FOOTAGE, "title": title})
        usual = max(Fraction(rate).limit_denominator(1001), Fraction(SECOND, LONGEST_FRAME))
        # With B-frames, MP4 gets the length of a video wrong if its rate varies.
        stream = container.add_stream("h264", rate=usual, options={"crf": str(crf), "preset": "superfast", "bf": "0"})
        stream.time_base = stream.codec_context.time_base = unit = Fraction(1, TICKS)
        stream.codec_context.thread_type, stream.codec_context.thread_count = "FRAME", 0

        def encode(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = lengths.pop(packet.pts)
                container.mux(packet)

        for count, (planes, length) in enumerate(frames, 1):
            frame = _even_frame(planes)
            if count == 1:
                stream.codec_context.height, stream.codec_context.width = frame.height, frame.width
            elapsed += min(length, LONGEST_FRAME)
            frame.pts, frame.time_base = tick, unit
            lengths[tick] = max(1, round(elapsed * TICKS / SECOND) - tick)
            tick += lengths[tick]
            encode(frame)
        encode(None)
    return count


def read_tags(path: Path) -> dict[str, str]:
    """Return the tags of a video file, with keys in lower case. A file that is not what its suffix says has none."""
    kind = "matroska" if path.suffix.lower() == ".mkv" else "mp4"
    with suppress(av.FFmpegError), av.open(str(path.absolute()), format=kind, **ANY_METADATA) as container:
        return {key.lower(): value for key, value in container.metadata.items()}
    return {}


def _even_frame(planes: Planes) -> av.VideoFrame:
    """H.264 has no odd sizes, so a last row or column may be repeated."""
    luma, *chroma = planes
    if any(size % 2 for size in luma.shape):
        luma = np.pad(luma, [(0, size % 2) for size in luma.shape], "edge")
    frame = av.VideoFrame(luma.shape[1], luma.shape[0], "yuv420p")
    for plane, pixels in zip(frame.planes, (luma, *chroma), strict=True):
        np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)[:, : plane.width] = pixels
    return frame
