"""Files as cameras leave them: with names, times in their headers, and modification times."""

import os
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from zoneinfo import ZoneInfo

import av
from PIL import Image

from archives import FRAMES
from tensorbg_storage.footage import Clock, open_footage

BERLIN = "Europe/Berlin"
MOMENT = datetime(2026, 3, 14, 14, 5, 9, tzinfo=ZoneInfo(BERLIN))


def after(seconds):
    return MOMENT + timedelta(seconds=seconds)


def touch(path, moment):
    if moment:
        os.utime(path, (moment.timestamp(),) * 2)
    return path


def film(path, first=0, count=20, created=None, modified=None, stamps=None):
    """Write `count` frames from number `first`, at 10 a second or at `stamps` in milliseconds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", format="matroska") as container:
        if created:
            container.metadata["creation_time"] = f"{created.astimezone(UTC):%FT%T}Z"
        stream = container.add_stream("ffv1", 10, width=FRAMES.shape[2], height=FRAMES.shape[1], pix_fmt="bgr0")
        for n, pixels in enumerate(FRAMES[first : first + count]):
            for packet in stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")):
                packet.time_base = Fraction(1, 1000)
                packet.pts = packet.dts = 100 * n if stamps is None else int(stamps[n])
                packet.duration = 100
                container.mux(packet)
    return touch(path, modified)


def photograph(path, number=0, taken=None, modified=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    tags = Image.Exif()
    if taken:
        tags.get_ifd(0x8769)[0x9003] = f"{taken:%Y:%m:%d %T}"
    Image.fromarray(FRAMES[number]).save(path, "JPEG", exif=tags)
    return touch(path, modified)


def read(folder, timezone=BERLIN, **options):
    return open_footage([folder], clock=Clock(timezone, **options))


def starts(source):
    """The seconds after `MOMENT` at which each recording's first frame is."""
    return [round(int(source.times[first]) / 1e9 - MOMENT.timestamp(), 1) for first in source.bounds[:-1]]
