"""The footage of the benchmarks: labelled sequences in memory, and videos made from them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import cycle, islice
from pathlib import Path

import av
import cv2
import numpy as np

from tensorbg.evaluation.confusion import Confusion
from tensorbg.evaluation.masks import labels
from tensorbg_core.footage import Bytes
from tensorbg_storage.footage import open_footage

WORK = Path("tensorbg-benchmarks")
RATE = 25
GOP = 50  # two seconds, as recorders write it
FULL_HD = 1920, 1080


@dataclass(frozen=True)
class Sequence:
    name: str
    frames: Bytes  # (time, y, x, 3)
    truths: dict[int, Bytes]

    def score(self, masks: Iterable[np.ndarray]) -> Confusion:
        return sum((Confusion.of(m, self.truths[n]) for n, m in enumerate(masks) if n in self.truths), Confusion())


def frames_of(path: Path, numbers: range | None = None) -> Iterator[Bytes]:
    source = open_footage([str(path)], None)
    return (frame.rgb() for frame in source.frames(numbers or range(source.count)))


@cache
def sequence(data: Path, name: str) -> Sequence:
    folder = data / "labelled" / name
    return Sequence(name, np.stack(list(frames_of(next(folder.glob("input*"))))), dict(labels(folder)))


def sequences(data: Path) -> list[Sequence]:
    return [sequence(data, name) for name in sorted((path.name for path in data.glob("labelled/*/")), key=str.lower)]


def kept(name: str, write: Callable[[Path], None]) -> Path:
    """A file in the work folder, written only if it is not there."""
    path = WORK / name
    if not path.exists():
        write(partial := WORK / f"partial-{name}")
        partial.replace(path)
    return path


def encode(
    path: Path, frames: Iterable[Bytes], rate: int | Fraction = RATE, codec: str = "h264", **options: str
) -> None:
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, {"preset": "veryfast", "crf": "23", "g": str(GOP)} | options)
        for number, pixels in enumerate(frames):
            if not number:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
                stream.codec_context.thread_type = "AUTO"
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")))
        container.mux(stream.encode())


def repeat(source: Path, path: Path, times: int) -> None:
    with av.open(str(path), "w") as out:
        for turn in range(times):
            with av.open(str(source)) as part:
                video = part.streams.video[0]
                stream = out.streams[0] if turn else out.add_stream_from_template(video)
                for packet in part.demux(video):
                    if packet.size:
                        packet.pts += turn * video.duration
                        packet.dts += turn * video.duration
                        packet.stream = stream
                        out.mux(packet)


def resized(frames: Iterable[Bytes], size: tuple[int, int]) -> Iterator[Bytes]:
    return (cv2.resize(frame, size, interpolation=cv2.INTER_CUBIC) for frame in frames)


def busy(data: Path, count: int, size: tuple[int, int] = FULL_HD) -> Path:
    """H.264 of `highway`, which always has cars and swaying trees, enlarged. `count` is a multiple of 1,500."""
    name = f"busy-{size[1]}p-{count}.mp4"
    if count > 1500:
        return kept(name, lambda path: repeat(busy(data, 1500, size), path, count // 1500))
    return kept(name, lambda path: encode(path, resized(islice(cycle(sequence(data, "highway").frames), count), size)))
