"""The default method on real footage in which nothing moves, under each disturbance; and a small object at 1080p."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

import tensorbg
from benchmarks import footage
from benchmarks.accuracy.disturbances import DISTURBANCES, disturbed
from benchmarks.tables import header, row
from tensorbg_core.footage import Bytes

SIDE, CONTRAST, CROSSING = 12, 30, 200  # pixels, levels and frames


def _empty_scenes(data: Path) -> dict[str, Bytes]:
    """Return stretches of footage with no object. Short ones are played forward and backward to lengthen them."""
    lot = np.stack(list(footage.frames_of(data / "videos/car-detection.mp4", range(50))))
    room = np.stack(list(footage.frames_of(data / "videos/one-by-one-person-detection.mp4", range(40))))
    scenes = {
        "car park": lot,
        "room": room,
        "foliage": footage.sequence(data, "WavingTrees").frames[:240],
        "water": footage.sequence(data, "canoe").frames[300:600],
    }
    return {name: np.concatenate([f, f[::-1]] * 4)[: max(len(f), 240)] for name, f in scenes.items()}


def _shadowed(frames: Bytes) -> Iterator[Bytes]:
    """Add the moving shadow of something that is out of view."""
    height, width = frames.shape[1:3]
    for t, frame in enumerate(frames):
        shade = np.zeros((height, width), np.float32)
        cv2.ellipse(
            shade, (width * t // 100 % (2 * width), 2 * height // 3), (width // 7, height // 9), 20, 0, 360, 1, -1
        )
        yield (frame * (1 - 0.4 * cv2.GaussianBlur(shade, (0, 0), height / 120)[..., None])).astype(np.uint8)


def _masks(frames: Iterator[Bytes] | Bytes, **encoding: str) -> np.ndarray:
    with tempfile.TemporaryDirectory(dir=footage.WORK) as folder:
        footage.encode(Path(folder, "v.mp4"), frames, **encoding)
        return tensorbg.run(Path(folder, "v.mp4"), Path(folder, "s.zarr"), prefect=False).mask.values


def _small_object(scene: Bytes, contrast: int) -> str:
    places = [np.s_[700 + t : 700 + t + SIDE, 20 + 9 * t : 20 + 9 * t + SIDE] for t in range(CROSSING)]

    def frames() -> Iterator[Bytes]:
        for frame, place in zip(footage.resized(scene, footage.FULL_HD), places, strict=False):
            frame[place] = (frame[place].mean(axis=(0, 1)) + contrast).clip(0, 255)
            yield frame

    found = [mask[place].mean() >= 0.5 for mask, place in zip(_masks(frames()), places, strict=True)]
    return f"{np.mean(found):.1%}"


def report(data: Path) -> None:
    scenes = _empty_scenes(data)

    def worst(masks: np.ndarray) -> str:
        return f"{masks.mean(axis=(1, 2)).max():.2%}"

    header("Foreground in the worst frame", *scenes)
    row("undisturbed", *(worst(_masks(frames)) for frames in scenes.values()))
    for name in DISTURBANCES:
        row(name, *(worst(_masks(disturbed(frames, len(frames), name))) for frames in scenes.values()))
    row("cast shadow", *(worst(_masks(_shadowed(frames))) for frames in scenes.values()))
    row("keyframes at CRF 38", *(worst(_masks(frames, crf="38", g="25")) for frames in scenes.values()))

    header(f"Frames in which half of a {SIDE}x{SIDE} object is found at 1080p", "car park", "room")
    for contrast in CONTRAST, -CONTRAST:
        row(f"{contrast:+} levels", *(_small_object(scenes[name], contrast) for name in ("car park", "room")))
