"""Still clips half an hour apart, between which things come and go. None of that is an event."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np

import tensorbg
from benchmarks import footage
from benchmarks.tables import header, row
from tensorbg_core.footage import Bytes
from tensorbg_storage.footage import open_footage

SIZE, CLIPS, FRAMES, RATE = (320, 240), 24, 30, 10
NOISE = 1.5  # levels
SCENES = "videos/road_junction.mp4", "videos/car-detection.mp4", "labelled/highway"


def _write_clips(video: Path, folder: Path) -> None:
    """Freeze frames from all over a video of traffic, so that each clip has other vehicles standing in it."""
    folder.mkdir(exist_ok=True)
    source, random = open_footage([video]), np.random.default_rng(0)

    def frozen(picture: Bytes) -> Iterator[Bytes]:
        for _ in range(FRAMES):
            yield (picture + NOISE * random.standard_normal((*picture.shape[:2], 1))).clip(0, 255).astype(np.uint8)

    for number in range(CLIPS):
        place = number * source.count // CLIPS
        [picture] = footage.resized((frame.rgb() for frame in source.frames(range(place, place + 1))), SIZE)
        name = f"{datetime(2026, 5, 1) + timedelta(minutes=30 * number):%Y-%m-%d_%H-%M-%S}.mp4"
        footage.encode(folder / name, frozen(picture), RATE)


def report(data: Path) -> None:
    header("Frozen from", "Clips", "Events", "Called occupied")
    for scene in map(data.joinpath, SCENES):
        video = next(scene.glob("input*")) if scene.is_dir() else scene
        folder = footage.kept(f"parked-{scene.stem}", partial(_write_clips, video))
        tensorbg.run(folder, store := folder.with_suffix(".zarr"), overwrite=True)
        results = tensorbg.open_results(store)
        row(scene.stem, CLIPS, len(results.events()), (results.files().verdict == "occupied").sum())
