"""Memory cards of triggered clips: how many of the empty ones `files` clears, and whether it loses a subject."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd

import tensorbg
from benchmarks import footage
from benchmarks.tables import header, row
from tensorbg_core.footage import Bytes
from tensorbg_storage.footage.images import read_grey

SIZE = 320, 240
CLIPS, FRAMES, STEP, RATE = 60, 40, 2, 12  # A clip takes every second frame of its source.
SPAN = FRAMES * STEP
KINDS = ["empty"] * 6 + ["filmed"] * 2 + ["passing", "swaying", "still", "still"]  # in their proportions
LEAST_CONTRAST = 15  # levels of grey between a pasted subject and what it hides, on average


class Card(NamedTuple):
    """What a card is cut from. Each scene is a path in the data folder, with the frames that may be used."""

    seed: int
    empty: dict[str, range]
    filmed: dict[str, range]  # with a subject in every frame
    donors: dict[str, range]  # labelled sequences whose subjects are cut out and pasted on the empty scenes


CARDS = {
    "tuning": Card(
        seed=1,
        empty={
            "empty/reeds_wind.mp4": range(860),
            "empty/waterfall.mp4": range(375),
            "empty/leaf_shadows.mp4": range(1340),
            "labelled/office": range(570),
        },
        filmed={"labelled/office": range(700, 1950), "labelled/CaVignal": range(258)},
        donors={"labelled/CaVignal": range(150, 258), "labelled/HallAndMonitor": range(30, 250)},
    ),
    "held-out": Card(
        seed=2,
        empty={
            "empty/flag.avi": range(250),
            "empty/leaves_close.mp4": range(175),
            "empty/sunset_clouds.webm": range(240),
            "labelled/fall": range(999, 1463),
        },
        filmed={"labelled/fall": range(1464, 1549), "labelled/Candela": range(30, 350)},
        donors={"labelled/Candela": range(30, 350), "labelled/busStation": range(50, 400)},
    ),
}


@cache
def _scene(data: Path, name: str, numbers: range) -> Bytes:
    path = next((data / name).glob("input*")) if (data / name).is_dir() else data / name
    frames = footage.frames_of(path, numbers[::STEP])
    return np.stack([cv2.resize(frame, SIZE, interpolation=cv2.INTER_AREA) for frame in frames])


def _cut(data: Path, scenes: dict[str, range], random: np.random.Generator) -> tuple[str, range, Bytes]:
    """Return the name of one of the scenes, the numbers of a clip's frames in it, and a copy of those frames."""
    name, numbers = list(scenes.items())[random.integers(len(scenes))]
    first = int(random.integers((len(numbers) - SPAN) // STEP + 1))
    within = np.s_[first : first + FRAMES]
    return name, numbers[::STEP][within], _scene(data, name, numbers)[within].copy()


def _with_subject(data: Path, card: Card, clip: Bytes, kind: str, random: np.random.Generator) -> Bytes:
    """Paste a subject that is plainly visible. One that sways moves by two pixels, as an animal that feeds."""
    while True:
        name, numbers, donor = _cut(data, card.donors, random)
        if kind != "passing":
            numbers, donor = [numbers[0]] * FRAMES, donor[[0] * FRAMES]  # type: ignore[assignment]
        truths = (read_grey(data / name / f"groundtruth/gt{number + 1:06}.png") for number in numbers)
        masks = np.stack([cv2.resize(truth, SIZE, interpolation=cv2.INTER_NEAREST) == 255 for truth in truths])
        if kind != "passing":
            rows, columns = np.nonzero(masks[0])
            down = random.integers(-rows.min(), SIZE[1] - rows.max())
            across = random.integers(-columns.min(), SIZE[0] - columns.max())
            for n, sway in enumerate(np.rint(2 * np.sin(np.arange(FRAMES) / 4) * (kind == "swaying"))):
                masks[n], donor[n] = (np.roll(each[n], (down, across + int(sway)), (0, 1)) for each in (masks, donor))
        if np.abs(donor[masks].mean(1) - clip[masks].mean(1)).mean() >= LEAST_CONTRAST:
            return np.where(masks[..., None], donor, clip)


def _as_recorded(clip: Bytes, is_grey: bool, random: np.random.Generator) -> Iterator[Bytes]:
    gain = random.uniform(0.85, 1.1) * (0.7 if is_grey else 1)
    for frame in clip:
        pixels = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)[..., None].repeat(3, 2) if is_grey else frame
        noise = random.standard_normal((*frame.shape[:2], 1), np.float32) * (2 if is_grey else 1)
        yield (pixels * np.float32(gain) + noise).clip(0, 255).astype(np.uint8)


def _write_card(data: Path, card: Card, folder: Path) -> None:
    """Write the clips half an hour apart, with their scenes in any order, and `truth.csv` beside them."""
    folder.mkdir(exist_ok=True)
    random, truth = np.random.default_rng(card.seed), []
    for number, kind in enumerate(random.permutation(KINDS * (CLIPS // len(KINDS)))):
        scene, _, clip = _cut(data, card.filmed if kind == "filmed" else card.empty, random)
        if kind not in ("empty", "filmed"):
            clip = _with_subject(data, card, clip, kind, random)
        name = f"{datetime(2026, 5, 1) + timedelta(minutes=30 * number):%Y-%m-%d_%H-%M-%S}.mp4"
        is_grey = number >= CLIPS // 2
        footage.encode(folder / name, _as_recorded(clip, is_grey, random), RATE)
        truth.append({"name": name, "kind": kind, "scene": scene, "grey": is_grey})
    pd.DataFrame(truth).to_csv(folder / "truth.csv", index=False)


def card_folder(data: Path, name: str) -> Path:
    return footage.kept(f"card-{name}", partial(_write_card, data, CARDS[name]))


def verdicts(data: Path, name: str) -> pd.DataFrame:
    """Return the truth about each clip of a card, beside the row that `files` gives it."""
    folder, store = card_folder(data, name), footage.WORK / f"card-{name}.zarr"
    tensorbg.run(folder, store, tensor_every=0, overwrite=True)
    return pd.read_csv(folder / "truth.csv").join(tensorbg.open_results(store).files())


def report(data: Path) -> None:
    header("Card and kind of clip", "Called empty", "Unsure", "Occupied")
    for name in CARDS:
        for kind, clips in verdicts(data, name).groupby("kind"):
            row(f"{name}: {kind}", *((clips.verdict == verdict).sum() for verdict in ("empty", "unsure", "occupied")))
