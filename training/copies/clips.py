"""Choosing a clip at random: its scene, its timeline and its effects."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from tensorbg_core.footage import Bytes
from tensorbg_core.methods.lookahead.schedule import Schedule
from tensorbg_core.methods.lookahead.settings import usual_cell_size
from training.copies import camera, light, scenery
from training.copies.backdrops import drawn_scene
from training.copies.drawing import Canvas, Effect, Stage, log_uniform
from training.copies.objects import Cast, objects, train
from training.scenes import BACKGROUND, FOREGROUND, Scene

SHAPE = 128, 160
EXAMPLES = 8  # frames of a clip that become examples
RATES = {0.3: 0.02, 1: 0.04, 3: 0.04, 6: 0.06, 10: 0.16, 15: 0.1, 25: 0.4, 30: 0.14, 60: 0.04}  # with their chances

# The effects in the order in which they are drawn, with their chances in a drawn scene.
Effects = dict[Callable[[Stage], Effect], float]
BEHIND: Effects = {
    scenery.sky: 0.08,
    scenery.swaying: 0.2,
    scenery.water: 0.25,
    scenery.vapour: 0.07,
    scenery.foliage: 0.3,
    scenery.flag: 0.12,
}
IN_FRONT: Effects = {
    scenery.leaf_shadows: 0.06,
    scenery.foliage: 0.08,
    light.cloud_cover: 0.25,
    light.lamp: 0.08,
    light.passing_light: 0.1,
    camera.haze: 0.18,
    light.infrared: 0.09,
    scenery.precipitation: 0.14,
    scenery.insects: 0.05,
    scenery.web: 0.03,
    light.exposure: 0.25,
    camera.shake: 0.15,
    camera.sharpening: 0.25,
    camera.sensor_noise: 0.8,
    camera.clock: 0.05,
    camera.grey: 0.25,
    camera.thermal: 0.05,
}
REAL_SHARE = 0.65  # real scenes have troubles of their own, so they get this share of those chances
SIZES = {(3, 10): 0.14, (10, 85): 0.7, (85, 170): 0.16}

# In a quiet scene, a faint speck or a plain patch is an object. Such clips teach that.
QUIET: Effects = {
    camera.haze: 0.35,
    light.infrared: 0.06,
    scenery.precipitation: 0.15,
    scenery.insects: 0.06,
    light.exposure: 0.1,
    camera.sensor_noise: 0.6,
    camera.grey: 0.4,
}
QUIET_SIZES = {(2.5, 7): 0.4, (7, 80): 0.48, (110, 260): 0.12}
LARGE_SIZES = {(25, 110): 1.0}
BARE = {"quiet": 0.3, "close": 0.3, "sunny": 0.3, "dark": 0.7}  # the chance that a kind of clip has a plain ground
ANIMAL_SIZES = {(10, 40): 1.0}
BOAT_SIZES = {(12, 60): 1.0}
ON_WATER: Effects = {camera.haze: 0.2, camera.sharpening: 0.3, camera.sensor_noise: 0.6, camera.grey: 0.6}


class Clip(NamedTuple):
    """The frames that the method reads in order to judge some frames of one window."""

    schedule: Schedule
    cells: dict[int, Bytes]  # by rising frame number
    labels: dict[int, Bytes]  # of the frames to judge
    sample_labels: dict[int, Bytes]  # of the samples; empty for real footage as it is


class _Footage(NamedTuple):
    length: int  # in frames
    rate: float
    labelled: np.ndarray  # the frames that have labels
    frame: Callable[[int], tuple[Bytes, Bytes]]  # gives a frame's RGB and labels


def drawn_clip(random: Generator, kind: str) -> Clip:
    """Make a clip that owes nothing to real footage.

    The kind "drawn" has all sorts of weather, and the others have little. A "quiet" clip often has plain or faint
    objects, and in a "close" one something very large passes. In a "sunny" one, objects cast dark shadows, and in a
    "lingering" one most of them stop. A "boating" clip is a few seconds of open water, and a "windy" one has boughs.
    In a "dark" one, small black animals run and rest.
    """
    rate = float(random.choice(list(RATES), p=list(RATES.values())))
    count = max(int(rate * log_uniform(random, 1, 400)), int(log_uniform(random, 5, 60)))
    if kind == "boating":
        rate, count = 25, int(log_uniform(random, 20, 200))
    picture = drawn_scene(random, SHAPE)
    if kind in BARE and random.random() < BARE[kind]:  # a bare wall or floor
        picture += (picture.mean(axis=(0, 1)) - picture) * min(random.uniform(0.7, 1.2), 1)
    scene = picture.astype(np.uint8), np.full(SHAPE, BACKGROUND, np.uint8)
    footage = _Footage(count, rate, np.arange(count), lambda _: scene)
    if kind == "close":
        return _altered(random, footage, {train: 1}, None, QUIET, 1)
    if kind == "quiet":
        return _altered(random, footage, {}, Cast([], 0.25, QUIET_SIZES, plain=random.random() < 0.6), QUIET, 1)
    if kind == "sunny":
        return _altered(random, footage, {}, Cast([], 0.6, LARGE_SIZES, sunny=True), IN_FRONT, 0.5)
    if kind == "lingering":
        return _altered(random, footage, {scenery.water: 0.5}, Cast([], 0, LARGE_SIZES, lingering=0.7), IN_FRONT, 0.6)
    if kind == "boating":
        cast = Cast([], 0, BOAT_SIZES, lingering=0, planing=True)
        return _altered(random, footage, {scenery.glittering_water: 1}, cast, ON_WATER, 1)
    if kind == "dark":
        return _altered(random, footage, {}, Cast([], 0, ANIMAL_SIZES, lingering=0.6, dark=True), QUIET, 1)
    if kind == "windy":
        return _altered(random, footage, {scenery.sky: 0.5, scenery.foliage: 1}, Cast([], 0, SIZES), IN_FRONT, 1)
    return _altered(random, footage, BEHIND, Cast([], 0.3, SIZES), IN_FRONT, 1)


def altered_clip(random: Generator, scene: Scene, donors: list[Scene]) -> Clip:
    """Make a clip from a part of a real scene, with objects from the `donors` among others."""
    adds_objects = random.random() < (0.55 if scene.is_labelled else 0.9)
    cast = Cast(donors, 0.3 * REAL_SHARE, SIZES) if adds_objects else None
    return _altered(random, _excerpt(random, scene), BEHIND, cast, IN_FRONT, REAL_SHARE)


def plain_clip(random: Generator, scene: Scene, examples: int) -> Clip:
    """Take a window of a real scene as it is."""
    schedule = Schedule.of(len(scene.frames), scene.source.rate, None)
    judged, read = _choose_frames(random, schedule, scene.labelled_frames, examples)
    cells = camera.as_cells([np.array(scene.frames[n]) for n in read], min(usual_cell_size(scene.source.shape), 2))
    return Clip(schedule, dict(zip(read, cells, strict=True)), {n: np.array(scene.labels[n]) for n in judged}, {})


def _choose_frames(random: Generator, schedule: Schedule, labelled: np.ndarray, most: int) -> tuple[list, list]:
    """Return frames to judge that share their samples, and all the frames that must be read for them."""
    samples = schedule.samples(int(random.choice(labelled)))
    near = labelled[(labelled >= samples.start) & (labelled < samples.stop + schedule.spacing)]
    window = [n for n in random.permutation(near)[: 20 * most].tolist() if schedule.samples(n) == samples]
    judged = sorted(window[:most])
    return judged, sorted({*samples, *judged, *(other for n in judged for other in schedule.neighbours(n))})


def _excerpt(random: Generator, scene: Scene) -> _Footage:
    """Choose a part of the picture and a stretch of time, at another size, speed or direction."""
    total, rows, columns = scene.labels.shape
    centre = int(random.choice(scene.labelled_frames))
    step = int(random.choice([1, 2, 4, 12], p=[0.65, 0.2, 0.1, 0.05])) if total > 200 else 1
    span = total if random.random() < 0.6 else int(log_uniform(random, 60, 600)) * step
    numbers = np.arange(centre % step, total, step)
    numbers = numbers[np.abs(numbers - centre) <= span][:: random.choice([-1, 1])]
    zoom = min(log_uniform(random, 0.7, 2.2), rows / SHAPE[0], columns / SHAPE[1])
    size = (zoom * np.array(SHAPE)).astype(int)
    spots = np.argwhere(scene.labels[centre] == FOREGROUND)
    focus = random.choice(spots) if len(spots) and random.random() < 0.7 else random.random(2) * (rows, columns)
    top, left = (focus - size * random.uniform(0.2, 0.8, 2)).clip(0, np.subtract((rows, columns), size)).astype(int)
    box, order = np.s_[top : top + size[0], left : left + size[1]], random.permutation(3)
    recolours, way = random.random() < 0.3, cv2.INTER_AREA if zoom > 1.5 else cv2.INTER_LINEAR

    def frame(n: int) -> tuple[Bytes, Bytes]:
        picture = cv2.resize(scene.frames[numbers[n]][box], SHAPE[::-1], interpolation=way)
        labels = cv2.resize(scene.labels[numbers[n]][box], SHAPE[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        return (np.ascontiguousarray(picture[..., order]) if recolours else picture), labels

    labelled = np.flatnonzero(np.isin(numbers, scene.labelled_frames))
    return _Footage(len(numbers), scene.source.rate / step, labelled, frame)


def _altered(
    random: Generator, footage: _Footage, behind: Effects, cast: Cast | None, in_front: Effects, share: float
) -> Clip:
    """Draw the clip. `share` multiplies the chances of all effects."""
    schedule = Schedule.of(footage.length, footage.rate, None)
    judged, read = _choose_frames(random, schedule, footage.labelled, EXAMPLES)
    still = np.median([footage.frame(n)[0] for n in read[:: len(read) // 4 + 1]], axis=0).astype(np.float32)
    times = [n / footage.rate for n in judged]
    stage = Stage(random, still, read[0] / footage.rate, read[-1] / footage.rate, footage.rate, times)
    effects = [make(stage) for make, chance in behind.items() if stage.chance(share * chance)]
    if cast:
        effects.append(objects(stage, cast))
    effects += [make(stage) for make, chance in in_front.items() if stage.chance(share * chance)]
    pictures, labels = [], {}
    for number in read:
        picture, truth = footage.frame(number)
        canvas = Canvas(picture.astype(np.float32), truth.copy(), number / footage.rate, random)
        for effect in effects:
            effect(canvas)
        pictures.append(cv2.convertScaleAbs(np.maximum(canvas.picture, 0)))
        labels[number] = canvas.labels
    size = 2 if stage.chance(0.3) else 1  # with 2, every cell has its own chroma
    cells = camera.as_cells(pictures, size, stage if stage.chance(0.6 * share) else None)
    judged_labels, sample_labels = ({n: labels[n] for n in part} for part in (judged, schedule.samples(judged[0])))
    return Clip(schedule, dict(zip(read, cells, strict=True)), judged_labels, sample_labels)
