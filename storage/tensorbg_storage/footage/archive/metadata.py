"""What a file's own header says of when it was made: a container's creation time, or a photograph's EXIF."""

import io
import re
import struct
import warnings
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import av
from PIL import Image
from PIL.ExifTags import IFD, Base

from tensorbg_core.errors import TensorbgError, TransientError
from tensorbg_storage.backends.paths import AnyPath, read_head
from tensorbg_storage.footage.archive.listing import is_image
from tensorbg_storage.footage.reading import reading
from tensorbg_storage.footage.video.demuxer import Demuxer

HEADER_BYTES = 2**18  # EXIF takes at most 64 kB, near the start of a JPEG file
_CREATION_TAGS = "com.apple.quicktime.creationdate", "creation_time", "date"  # the first has the camera's own zone
_HYPERFIRE = b"\x01\xf1"  # how the maker's note of such a camera starts


class Metadata(NamedTuple):
    """The times in a file's header."""

    created: datetime | None = None  # with a zone if the header gives one; that of an MP4 file always claims UTC
    seconds: float = 0  # the length of a video, or 0 if its header does not tell


def read_metadata(path: AnyPath) -> Metadata:
    """Read the header of a video or an image. A damaged one gives no times; a failed read raises `TransientError`."""
    if is_image(path):
        with reading(path):
            is_tiff = path.suffix.lower().startswith(".tif")  # Its tags may be anywhere in the file.
            return Metadata(_exif_time(path.read_bytes() if is_tiff else read_head(path, HEADER_BYTES)))
    try:
        with Demuxer(path) as demuxer:
            tags = {key.lower(): value for key, value in (demuxer.stream.metadata | demuxer.container.metadata).items()}
            return Metadata(_creation_time(tags), (demuxer.container.duration or 0) / av.time_base)
    except TransientError:
        raise
    except TensorbgError:
        return Metadata()


def _creation_time(tags: Mapping[str, str]) -> datetime | None:
    return next(filter(None, (_parsed(tags.get(key, "")) for key in _CREATION_TAGS)), None)


def _exif_time(header: bytes) -> datetime | None:
    # Pillow raises errors of many types, and warns, on damaged tags.
    with suppress(Exception), warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(header)) as image:
        if image.format == "PNG" and "exif" not in image.info:  # Pillow would decode it to look further.
            return None
        tags = {**image.getexif(), **image.getexif().get_ifd(IFD.Exif)}
        for time, fraction, zone in (
            (Base.DateTimeOriginal, Base.SubsecTimeOriginal, Base.OffsetTimeOriginal),
            (Base.DateTimeDigitized, Base.SubsecTimeDigitized, Base.OffsetTimeDigitized),
            (Base.DateTime, Base.SubsecTime, Base.OffsetTime),
        ):
            clock, digits, offset = (str(tags.get(tag, "")).strip("\0 ") for tag in (time, fraction, zone))
            if found := _parsed(f"{clock}.{digits or 0}{offset}") or _parsed(clock):
                return found
        return _reconyx_time(tags.get(Base.MakerNote, b""))
    return None


def _reconyx_time(note: bytes) -> datetime | None:
    """Reconyx HyperFire cameras write the time only in their maker's note, as 16-bit words from the twelfth on."""
    if not note.startswith(_HYPERFIRE):
        return None
    second, minute, hour, month, day, year = struct.unpack_from("<6H", note, 22)
    return datetime(year, month, day, hour, minute, second)


def _parsed(text: str) -> datetime | None:
    """Read a date with a time of day. A camera that knows no time writes zeros, which mean 1904 or 1970."""
    if match := re.match(r"(\d{4})[-:/](\d\d)[-:/](\d\d)[T /]+(\d\d:\d\d.*)", text.strip()):
        with suppress(ValueError):
            moment = datetime.fromisoformat(f"{match[1]}-{match[2]}-{match[3]}T{match[4]}")
            return moment if 1970 < moment.year < 2100 else None
    return None
