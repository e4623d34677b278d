"""Inputs that nothing was tuned to, each long enough to hide start-up."""

import os
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks import footage
from benchmarks.footage import FULL_HD
from tensorbg_core.footage import Bytes

HD = 1280, 720
CARS, ROOM = "videos/car-detection.mp4", "videos/one-by-one-person-detection.mp4"
MOTORWAY = "videos/road_motorway.mp4"


def _frames(data: Path, name: str, size: tuple[int, int], count: int) -> Iterator[Bytes]:
    return footage.resized(islice(footage.frames_of(data / name), count), size)


def _video(name: str, frames: Callable[[], Iterable[Bytes]], times: int, codec: str = "h264", **options: str) -> Path:
    once = footage.kept(f"{name}-once.mp4", lambda path: footage.encode(path, frames(), codec=codec, **options))
    return footage.kept(f"{name}.mp4", lambda path: footage.repeat(once, path, times))


def _noisy(frames: Iterable[Bytes], size: tuple[int, int] = HD, deviation: float = 12) -> Iterator[Bytes]:
    width, height = size
    noise = np.random.default_rng(0).normal(0, deviation, (2 * height, width, 3)).astype(np.int16)
    return (cv2.add(frame, noise[37 * n % height :][:height], dtype=cv2.CV_8U) for n, frame in enumerate(frames))


def _empty_room(data: Path, size: tuple[int, int]) -> list[Bytes]:
    frames = list(_frames(data, ROOM, size, 50))
    return frames + frames[::-1]


def _images(data: Path, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for number, frame in enumerate(_frames(data, CARS, HD, 375)):
        cv2.imwrite(str(first := folder / f"{number:05}.jpg"), frame[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])
        for later in range(number + 375, 4500, 375):
            os.link(first, folder / f"{later:05}.jpg")


def _small_files(data: Path, folder: Path) -> None:
    """Of five seconds each."""
    folder.mkdir(exist_ok=True)
    frames, start = _frames(data, CARS, HD, 375), datetime(2026, 3, 1)
    names = [folder / f"{start + timedelta(seconds=5 * n):%Y%m%d_%H%M%S}.mp4" for n in range(48)]
    for number, name in enumerate(names):
        footage.encode(name, islice(frames, 125)) if number < 3 else os.link(names[number % 3], name)


def room(data: Path) -> Path:
    return _video("480p", lambda: _frames(data, ROOM, (854, 480), 1000), 9)


def crowd(data: Path) -> Path:
    return _video("crowded", lambda: _frames(data, "labelled/HighwayI/input", HD, 400), 12)


def motorway(data: Path) -> Path:
    """6,000 frames of 1080p that always have vehicles in them."""
    return _video("motorway-1080p", lambda: _frames(data, MOTORWAY, FULL_HD, 750), 8)


def empty_with_noise(data: Path) -> Path:
    """6,000 frames of 1080p. A recorder's constant rate of 4 Mbit/s keeps noise that a constant quality would drop."""
    rate = {"crf": "-1", "b": "4M", "maxrate": "4M", "bufsize": "8M"}
    return _video("empty-1080p", lambda: _noisy(2 * _empty_room(data, FULL_HD), FULL_HD, deviation=4), 30, **rate)


def indoors(data: Path) -> Path:
    """9,000 frames of 360p, in which people come and go."""
    return _video("indoors-360p", lambda: _frames(data, ROOM, (640, 360), 1000), 9)


def _grey(data: Path) -> Iterator[Bytes]:
    return (cv2.cvtColor(f, cv2.COLOR_RGB2GRAY)[..., None].repeat(3, 2) for f in _frames(data, ROOM, HD, 500))


# Each input is made from the folder of data when it is first called for.
HEADLINE: dict[str, Callable[[Path], Path]] = {
    "1080p, busy motorway": motorway,
    "1080p, empty, with sensor noise": empty_with_noise,
    "360p, people indoors": indoors,
}
WIDE: dict[str, Callable[[Path], Path]] = {
    "360p": lambda data: _video("360p", lambda: _frames(data, CARS, (640, 360), 375), 12),
    "480p": room,
    "4K": lambda data: _video("4k", lambda: _frames(data, CARS, (3840, 2160), 150), 20),
    "HEVC, 1080p": lambda data: _video("hevc", lambda: _frames(data, CARS, FULL_HD, 250), 18, "hevc"),
    "250-frame GOP, 1080p": lambda data: _video("gop", lambda: _frames(data, ROOM, FULL_HD, 500), 9, g="250"),
    "Grey, 720p": lambda data: _video("grey", lambda: _grey(data), 10),
    "JPEG images, 720p": lambda data: footage.kept("images", lambda folder: _images(data, folder)),
    "Five-second files, 720p": lambda data: footage.kept("files", lambda folder: _small_files(data, folder)),
    "Crowded, 720p": crowd,
    "Empty, 720p": lambda data: _video("empty", lambda: _empty_room(data, HD), 50),
    "Heavy noise, 720p": lambda data: _video("noise", lambda: _noisy(_frames(data, CARS, HD, 150)), 24),
}
