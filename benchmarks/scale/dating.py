"""Dating a camera's card of many photographs or clips, and dating it again when nothing is new."""

import io
import os
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

import av
from PIL import Image
from PIL.ExifTags import Base

from benchmarks.tables import header, row
from tensorbg_storage.footage.archive.archive import Archive
from tensorbg_storage.footage.archive.index import Index

COUNTS = 1000, 10_000
START = datetime(2026, 3, 1)


def _photograph(taken: datetime) -> bytes:
    tags, file = Image.Exif(), io.BytesIO()
    tags[Base.DateTime] = f"{taken:%Y:%m:%d %T}"
    Image.new("L", (16, 16)).save(file, "JPEG", exif=tags)
    return file.getvalue()


def _clip() -> bytes:
    file = io.BytesIO()
    with av.open(file, "w", format="avi") as container:
        stream = container.add_stream("mjpeg", 1, width=16, height=16, pix_fmt="yuvj420p")
        container.mux(stream.encode(av.VideoFrame(16, 16, "yuvj420p")) + stream.encode())
    return file.getvalue()


def _write_card(folder: Path, count: int, suffix: str) -> None:
    clip = _clip()
    for n in range(count):
        path, taken = folder / f"DCIM/{100 + n // 999}MEDIA/IMAG{n % 999 + 1:04}{suffix}", START + timedelta(minutes=n)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_photograph(taken) if suffix == ".JPG" else clip)
        os.utime(path, (taken.timestamp(),) * 2)


def _seconds_to_date(folder: Path) -> float:
    began = time.process_time()
    archive = Archive([folder / "DCIM"], index=Index(folder=folder / "index"))
    archive.index.save()
    assert archive.dated
    return time.process_time() - began


def report(data: Path) -> None:
    header("Files", "First time, processor seconds", "With nothing new")
    for suffix in ".JPG", ".AVI":
        for count in COUNTS:
            with tempfile.TemporaryDirectory() as name:
                _write_card(Path(name), count, suffix)
                row(f"{count:,} {suffix}", *(f"{_seconds_to_date(Path(name)):.2f}" for _ in range(2)))
