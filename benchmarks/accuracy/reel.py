"""Reels: how long they are, and whether each object is in them, unhidden."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from scipy import ndimage

import tensorbg
from benchmarks import footage
from benchmarks.accuracy.tracks import store_of
from benchmarks.tables import header, row

RATE, SHAPE, PEOPLE, HOUR = 5, (180, 320), 50, 3600
HEIGHT, WIDTH = 44, 16  # of a passer-by
# Each has a colour of its own, which is far from the others and from the grey of the street and of the captions.
COLOURS = np.array(sorted(product((15, 90, 165, 240), repeat=3), key=np.ptp)[-PEOPLE:])
TOLERANCE = 30


def street(feet: range) -> Iterator[np.ndarray]:
    """An hour in which people cross in 6 to 14 s, either way, with their feet in some of the rows."""
    random = np.random.default_rng(0)
    scene = (128 + 60 * ndimage.gaussian_filter(random.normal(size=SHAPE), 3)).astype(np.uint8)[..., None].repeat(3, 2)
    for colour in COLOURS:
        start, steps = RATE * random.integers(5, 50), RATE * random.integers(6, 15)
        lefts, foot = np.linspace(-WIDTH, SHAPE[1], steps).astype(int)[:: random.choice([1, -1])], random.choice(feet)
        for step in range(-start, RATE * HOUR // PEOPLE - start):
            frame = scene.copy()
            if 0 <= step < steps:
                frame[foot - HEIGHT : foot, max(lefts[step], 0) : lefts[step] + WIDTH] = colour
            yield frame


def visible_shares(reel: Path) -> np.ndarray:
    """Return the share (frames, people) of each passer-by that shows, by the pixels that have its colour."""
    shares = []
    for frame in footage.frames_of(reel):
        coarse = frame[::2, ::2].astype(np.int16)
        rows, columns = np.nonzero(np.ptp(coarse, axis=2) > TOLERANCE)
        matches = np.abs(coarse[rows, columns, None] - COLOURS).max(axis=2) < TOLERANCE
        shares.append(matches.sum(axis=0) / (HEIGHT * WIDTH / 4))
    return np.array(shares)


def measure(name: str, store: Path) -> tuple[Path, list[object]]:
    reel, began = footage.WORK / f"reel-{name}.mp4", time.process_time()
    contents = tensorbg.make_reel(tensorbg.open_results(store), reel)
    return reel, [len(contents.dropna()), f"{contents.reel_end.max():.1f}", f"{time.process_time() - began:.1f}"]


def report(data: Path) -> None:
    header("Footage", "Objects", "Reel, s", "Processor, s", "People seen whole for 1 s", "Frames with one half hidden")
    for name, feet in ("square", range(60, 176)), ("pavement", range(130, 140)):
        source = footage.kept(
            f"{name}.mp4", partial(footage.encode, frames=street(feet), rate=RATE, preset="ultrafast")
        )
        reel, figures = measure(name, store_of(source))
        shares = visible_shares(reel)
        is_whole = shares > 0.7  # The codec blurs the colour of the outermost pixels.
        is_crossing = np.maximum.accumulate(is_whole) & np.maximum.accumulate(is_whole[::-1])[::-1]
        hidden = (is_crossing & (shares < 0.5)).any(axis=1).sum()
        row(f"An hour, {PEOPLE} people on a {name}", *figures, (is_whole.sum(axis=0) >= 10).sum(), hidden)
    for name, source in ("PETS09", "tracks/PETS09/input.avi"), ("road_motorway", "videos/road_motorway.mp4"):
        row(name, *measure(name, store_of(data / source, name))[1], "", "")
