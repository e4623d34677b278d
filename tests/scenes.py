"""Small generated footage, and the shortest ways to run a method on it."""

from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from tensorbg_core.detector import Detector
from tensorbg_core.image.tiles import Box, split
from tensorbg_core.methods.base import Unit
from tensorbg_core.sample_cache import SampleCache
from tensorbg_core.settings import Settings
from tensorbg_storage.footage.arrays import ArrayFootage

PICTURE_KINDS = ("random", "grey", "black", "white", "saturated", "flat", "stripes")


def as_bytes(values):
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def picture(kind, shape, seed=0):
    rng, size = np.random.default_rng(seed), (*shape, 3)
    values = {
        "random": rng.integers(0, 256, size),
        "grey": rng.integers(0, 256, (*shape, 1)),
        "black": 0,
        "white": 255,
        "saturated": 255 * rng.integers(0, 2, size),
        "flat": [200, 30, 90],
        "stripes": 255 * (np.indices(shape).sum(axis=0)[..., None] // 2 % 2),  # the steepest gradients there are
    }[kind]
    return as_bytes(np.broadcast_to(values, size))


def busy_scene(count, shape, seed=0):
    """Texture with noise that grows downward, a corner that flickers, a slow drift, and two objects that pass."""
    rng, (height, width) = np.random.default_rng(seed), shape
    noise = rng.normal(size=(count, *shape, 3)) * np.linspace(1, 8, height)[:, None, None]
    frames = rng.uniform(80, 150, (*shape, 3)) + noise + np.linspace(0, 12, count)[:, None, None, None]
    frames[rng.random(count) < 0.4, : height // 3, : width // 4] += [60, 40, -50]
    for t in range(count // 4, count):
        frames[t, height // 2 :, t % width : t % width + 5] = [250, 240, 200]
        frames[t, : height // 2, -2 * t % width : -2 * t % width + 4] = [5, 10, 60]
    return as_bytes(frames)


class Still(NamedTuple):
    """A frame that costs nothing to read, for the methods that ask only for RGB."""

    pixels: np.ndarray
    valid: bool = True

    def rgb(self):
        return self.pixels


class Damaged(ArrayFootage):
    """The pixels of a damaged frame cannot be read at all."""

    def __init__(self, frames, damaged):
        super().__init__(frames)
        self.damaged = damaged

    def frames(self, numbers):
        for number in numbers:
            yield SimpleNamespace(valid=False) if number in self.damaged else next(super().frames([number]))


def method(name, **options):
    return Settings.parse({"method": name, **options}).method


def gains(method, footage, frames=None, cells=None, origin=0):
    """(time, layers, rows, columns), for the frames that have any."""
    model = method.build(footage)
    unit = Unit(frames or range(footage.count), SampleCache(), Box.whole(footage.shape), origin)
    if model.tiled:
        return np.array(
            [[each.scores.copy()] for each in model.score(unit, cells or model.grid) if each.scores is not None]
        )
    return np.array([scores.copy() for _, scores in model.score(unit) if scores is not None])


def detect(name, footage, tile=None, **options):
    """The result of every frame."""
    detector = Detector(Settings.parse({"method": name, **options}), footage)
    tiles = split(footage.shape, tile if tile and detector.tiled else footage.shape)
    return [
        detector.join(tiles, pieces)
        for frames in detector.segments(1)
        for pieces in zip(*(list(detector.run(box, frames)) for box in tiles), strict=True)
    ]
