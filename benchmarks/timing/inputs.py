"""Inputs that nothing was tuned to, each long enough to hide start-up."""

import os
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks import footage
from tensorbg_core.footage import Bytes

HD = 1280, 720
CARS, ROOM = "videos/car-detection.mp4", "videos/one-by-one-person-detection.mp4"


def _frames(data: Path, name: str, size: tuple[int, int], count: int) -> Iterator[Bytes]:
    return footage.resized(islice(footage.frames_of(data / name), count), size)


def _video(name: str, frames: Callable[[], Iterable[Bytes]], times: int, codec: str = "h264", **options: str) -> Path:
    once = footage.kept(f"{name}-once.mp4", lambda path: footage.encode(path, frames(), codec=codec, **options))
    return footage.kept(f"{name}.mp4", lambda path: footage.repeat(once, path, times))


def _noisy(frames: Iterable[Bytes]) -> Iterator[Bytes]:
    noise = np.random.default_rng(0).normal(0, 12, (2 * HD[1], HD[0], 3)).astype(np.int16)
    return ((frame + noise[37 * n % HD[1] :][: HD[1]]).clip(0, 255).astype(np.uint8) for n, frame in enumerate(frames))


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


def inputs(data: Path) -> dict[str, Callable[[], Path]]:
    """Each is made when first called for."""

    def grey() -> Iterator[Bytes]:
        return (cv2.cvtColor(f, cv2.COLOR_RGB2GRAY)[..., None].repeat(3, 2) for f in _frames(data, ROOM, HD, 500))

    def empty() -> list[Bytes]:
        frames = list(_frames(data, ROOM, HD, 50))
        return frames + frames[::-1]

    return {
        "360p": lambda: _video("360p", lambda: _frames(data, CARS, (640, 360), 375), 12),
        "480p": lambda: room(data),
        "4K": lambda: _video("4k", lambda: _frames(data, CARS, (3840, 2160), 150), 20),
        "HEVC, 1080p": lambda: _video("hevc", lambda: _frames(data, CARS, footage.FULL_HD, 250), 18, "hevc"),
        "250-frame GOP, 1080p": lambda: _video("gop", lambda: _frames(data, ROOM, footage.FULL_HD, 500), 9, g="250"),
        "Grey, 720p": lambda: _video("grey", grey, 10),
        "JPEG images, 720p": lambda: footage.kept("images", lambda folder: _images(data, folder)),
        "Five-second files, 720p": lambda: footage.kept("files", lambda folder: _small_files(data, folder)),
        "Crowded, 720p": lambda: crowd(data),
        "Empty, 720p": lambda: _video("empty", empty, 50),
        "Heavy noise, 720p": lambda: _video("noise", lambda: _noisy(_frames(data, CARS, HD, 150)), 24),
    }
