"""Single images, and folders of them as footage."""

import os
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.video.codeccontext import VideoCodecContext
from PIL import Image

from tensorbg_core.errors import TensorbgError
from tensorbg_core.footage import Bytes, Frame
from tensorbg_storage.backends.paths import AnyPath, Location, S3Path, map_concurrently, parse_path
from tensorbg_storage.footage.frames import (
    DECODER_LIMIT,
    Damaged,
    Orientation,
    Picture,
    Shape,
    check_size,
    size_text,
)
from tensorbg_storage.footage.packed import Integers, Packed
from tensorbg_storage.footage.reading import changed, reading
from tensorbg_storage.footage.source import Part, checkpoints
from tensorbg_storage.footage.timing import DEFAULT_RATE, steady_times, usual_rate

ENCODERS = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")  # the extensions of images that are read and written
# The first two bytes choose the decoder, as extensions often lie.
_DECODERS = {b"\x89P": "png", b"\xff\xd8": "mjpeg", b"BM": "bmp", b"II": "tiff", b"MM": "tiff"}


def read_grey(path: Location) -> Bytes:
    """Read an image as (height, width) uint8. Greys keep their exact values, even from a palette or RGB file."""
    data = _contents(parse_path(path))
    check_size(path, _stored_shape(data))
    frame = _decoded(data)
    if frame is None:
        raise TensorbgError(f"{path} is damaged, or is not a PNG, JPEG, BMP or TIFF image")
    orientation = Orientation.of(frame)
    rgb = Picture(frame, orientation.turned((frame.height, frame.width)), orientation).rgb()
    return ((rgb @ np.array([299, 587, 114], np.int32) + 500) // 1000).astype(np.uint8)  # BT.601 luma


def write_image(path: str | Path, rgb: Bytes) -> None:
    """Write (height, width, 3) or (height, width) bytes in the format that the extension names."""
    path = Path(path)
    if path.suffix.lower() not in ENCODERS:
        raise TensorbgError(f"cannot write {path}: the name must end in one of {', '.join(ENCODERS)}")
    try:
        Image.fromarray(rgb).save(path, quality=95, subsampling="4:4:4")  # only JPEG uses these options
    except OSError as error:
        raise TensorbgError(f"cannot write {path}: {error.strerror or error}") from error


@dataclass(frozen=True)
class ImageFolder(Part):
    """Indexed images of one folder, each of which is a frame."""

    names: bytes  # joined by slashes and compressed
    dated: bool

    @property
    def is_dated_images(self) -> bool:
        return self.dated

    @property
    def first_file(self) -> AnyPath:
        return self.path / self.file_names()[0]

    def file_names(self) -> list[str]:
        return os.fsdecode(zlib.decompress(self.names)).split("/")

    @property
    def duration(self) -> int:
        """Dated images have no fixed rate, so the folder ends just after its last one."""
        return int(self.times.array[-1]) + 1 if self.dated else super().duration

    def read(self, numbers: Integers, shape: Shape) -> Iterator[Frame]:
        names = self.file_names()
        contents = _read_all(self.path, (self.path / names[number] for number in numbers))
        for number, data in zip(numbers, contents, strict=True):
            if zlib.crc32(data) != self.checksums[number]:
                raise changed(self.path / names[number])
            frame = _decoded(data)
            yield Damaged(shape) if frame is None else Picture(frame, shape, Orientation.of(frame), still=True)


def index_images(paths: Sequence[AnyPath], source_fps: float | None, times: Integers | None = None) -> ImageFolder:
    """Index images of one folder, given in order. Each is read once, but only its header is decoded.

    `times` are nanoseconds from the first image, if their names give them. Otherwise the rate is `source_fps`.
    """
    folder, size, checksums, shapes = paths[0].parent, 0, [], []
    for path, data in zip(paths, _read_all(folder, paths), strict=True):
        size += len(data)
        checksums.append(zlib.crc32(data))
        shapes.append(_stored_shape(data))
        check_size(path, shapes[-1])
    first = next(filter(None, (_decoded(_contents(path)) for path in paths)), None)
    if first is None:
        raise TensorbgError(f"no image in {folder} can be decoded: {paths[0].name} is damaged, or larger than 8K")
    stored, rate = (first.height, first.width), float(source_fps or DEFAULT_RATE)
    rate = rate if times is None else usual_rate(times, None)
    losses, notes = [], []
    if not source_fps and times is None:
        notes.append(f"images have no times; taken as {rate:g} frames a second (see --source-fps)")
    if broken := [path.name for path, shape in zip(paths, shapes, strict=True) if not all(shape)]:
        losses.append(f"{len(broken)} of the images cannot be read and are not valid, first {broken[0]}")
    if odd := [path.name for path, shape in zip(paths, shapes, strict=True) if all(shape) and shape != stored]:
        notes.append(
            f"{len(odd)} of the images have another size and are scaled to {size_text(stored)}, first {odd[0]}"
        )
    frame_checksums = np.array(checksums, "<u4").tobytes()
    return ImageFolder(
        path=folder,
        size=size,
        fingerprint=f"{zlib.crc32(frame_checksums):08x}",
        checkpoints=checkpoints(np.array(checksums)),
        frame_checksums=frame_checksums,
        shape=Orientation.of(first).turned(stored),
        rate=rate,
        times=Packed(steady_times(len(paths), rate) if times is None else times),
        notes=tuple(notes),
        losses=tuple(losses),
        names=zlib.compress(os.fsencode("/".join(path.name for path in paths))),
        dated=times is not None,
    )


def _contents(path: AnyPath) -> bytes:
    with reading(path):
        return path.read_bytes()


def _read_all(folder: AnyPath, paths: Iterable[AnyPath]) -> Iterator[bytes]:
    return (map_concurrently if isinstance(folder, S3Path) else map)(_contents, paths)


def _decoder(data: bytes) -> VideoCodecContext:
    decoder = cast(VideoCodecContext, av.CodecContext.create(_DECODERS.get(data[:2], "png"), "r"))
    decoder.thread_count = 1
    # Raise on damage rather than return half a picture. TIFF does so anyway, and if strict rejects unknown tags too.
    decoder.options = DECODER_LIMIT | ({} if decoder.name == "tiff" else {"err_detect": "explode"})
    return decoder


def _packet(data: bytes) -> av.Packet:
    """Copy the bytes into FFmpeg's own memory, which has the padding that decoders read into."""
    packet = av.Packet(len(data))
    packet.update(data)
    return packet


def _decoded(data: bytes) -> av.VideoFrame | None:
    with suppress(av.FFmpegError):
        for frame in _decoder(data).decode(_packet(data)) if data else ():
            return None if frame.is_corrupt else frame
    return None


def _stored_shape(data: bytes) -> Shape:
    """The size in the header, or (0, 0) if there is none."""
    if data.startswith(b"\x89PNG") and data[12:16] == b"IHDR" and len(data) >= 24:
        width, height = struct.unpack_from(">II", data, 16)
        return height, width
    if not data:
        return 0, 0
    decoder = _decoder(data)
    decoder.skip_frame = "ALL"
    with suppress(av.FFmpegError):
        decoder.decode(_packet(data))
    return decoder.height, decoder.width
