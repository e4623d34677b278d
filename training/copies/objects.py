"""Objects that pass, stop, crowd and flock, with their shadows and reflections."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np

from tensorbg_core.methods.lookahead.constants import STILL_SECONDS
from training.copies.backdrops import drawn_scene, texture
from training.copies.drawing import (
    LABELLED_ALPHA,
    Canvas,
    Effect,
    Picture,
    Stage,
    blend,
    blurred,
    in_colour,
    paste,
    placed,
    random_colour,
)
from training.copies.sprites import Sprite, cut_out_sprite, drawn_sprite
from training.scenes import FOREGROUND, Scene

MARGIN = 6  # pixels around a sprite, into which it can be blurred


@dataclass(frozen=True)
class _Look:
    poses: Sprite
    shadows: list[Picture]
    size: float
    fastest: float  # times its size, in a second


@dataclass(frozen=True)
class _Mover:
    look: _Look
    gains: np.ndarray  # of R, G, B and alpha
    place: np.ndarray  # x and y of its feet at `time`
    time: float
    velocity: np.ndarray  # pixels a second
    pause: float  # it stands at `place` for this long before `time`, and as long after
    fidget: float  # pixels
    turn: float  # radians
    growth: float  # of its logarithmic size, for each pixel that it comes down the picture

    def at(self, time: float) -> tuple[np.ndarray, float, int]:
        """Return its place, its scale and its pose."""
        since = time - self.time
        travel = self.velocity * (since - min(max(since, -self.pause), self.pause))
        pose = int(6 * np.hypot(*travel) / self.look.size) % len(self.look.poses)
        sway = self.fidget * np.array([np.sin(1.3 * since) + np.sin(0.37 * since), 0.4 * np.sin(0.9 * since)])
        return self.place + travel + sway, float(np.exp(np.clip(self.growth * travel[1], -0.7, 0.7))), pose


class Cast(NamedTuple):
    """The kinds of objects in a clip."""

    donors: list[Scene]  # some objects are cut out of these
    crowd_chance: float
    sizes: Mapping[Any, float]  # ranges in pixels, with their chances
    plain: bool = False  # they are simple shapes with no shadows, which may be fast for their size
    sunny: bool = False  # their shadows are dark
    lingering: float = 0.28  # the chance that one of them stops for a while
    planing: bool = False  # they leave long, broad wakes of foam
    dark: bool = False  # they are soft, nearly black silhouettes with no shadows, and so look much like shadows


def objects(stage: Stage, cast: Cast) -> Effect:
    """Add objects to most of the frames that become examples, and perhaps a crowd to all frames."""
    crowded = stage.chance(cast.crowd_chance)
    typical = stage.scale(*stage.random.choice(list(cast.sizes), p=list(cast.sizes.values())))
    softness, penumbra = stage.between(0.3, 0.85), stage.scale(0.4, 3)
    looks = [_look(stage, cast, typical * stage.scale(0.55, 1.8), softness, penumbra) for _ in range(5)]
    times = [time for time in stage.moments if stage.chance(0.75 if typical < 60 else 0.45)]
    movers = [_mover(stage, looks, time, stage.between(0, 2 * np.pi), cast.lingering) for time in times]
    if crowded:
        movers += _crowd(stage, looks, typical)
    # A shadow is the object's outline, sheared and flattened about its feet.
    sun = np.array([[1, stage.between(-2.2, 2.2)], [0, stage.random.choice([-1, 1]) * stage.between(0.1, 0.7)]])
    depth = stage.random.choice([0, stage.between(0.08, 0.35), stage.between(0.35, 0.85)], p=[0.25, 0.3, 0.45])
    depth = 0 if cast.plain or cast.dark else stage.between(0.4, 0.85) if cast.sunny else depth
    darkening = (depth * (1 - stage.between(0, 0.15) * np.arange(3) / 2)).astype(np.float32)
    # Or it is the outline moved aside, as on a wall, or swept aside, as beside a car that is seen from above.
    offset = stage.random.normal((0, 0.08), (stage.random.choice([0.3, 1]), 0.12))
    sweeps: list[list[float]] = [[], [1], [0.1, 0.4, 0.7, 1]]
    sweep = sweeps[stage.random.choice(3, p=[0.45, 0.1, 0.45])]
    wake_chance, wake_length, wake_width = (0.8, stage.scale(3, 15), 0.22) if cast.planing else (0.06, 3, 0.125)
    wake = stage.between(40, 140) * (stage.field(1.5, 3) + 0.8).clip(0, 1.5) if stage.chance(wake_chance) else None
    gloss = stage.between(0.1, 0.39) if stage.chance(0.22) else 0
    glow = stage.between(-0.25, 0.1) if stage.chance(0.4) else 0  # the light that an object blocks or reflects
    spans = np.array(
        [(mover.time, mover.pause + (200 + 2 * mover.look.size) / np.hypot(*mover.velocity)) for mover in movers]
    ).reshape(-1, 2)

    def draw(canvas: Canvas) -> None:
        near = [movers[n] for n in np.flatnonzero(np.abs(spans[:, 0] - canvas.time) < spans[:, 1])]
        shade, bodies = np.zeros(stage.shape, np.float32), []
        for mover in near:
            place, scale, pose = mover.at(canvas.time)
            reach = 1.6 * mover.look.size * scale
            if not (-reach < place[0] < stage.shape[1] + reach and -reach < place[1] < stage.shape[0] + reach):
                continue
            sprite, shadow = mover.look.poses[pose] * mover.gains, mover.look.shadows[pose]
            cos, sin = scale * np.cos(mover.turn), scale * np.sin(mover.turn)
            upright = np.array([[cos, -sin], [sin, cos]]) * [np.copysign(1, mover.velocity[0]), 1]
            bodies.append((place[1], _stood(sprite, upright, place, stage)))
            casts = [(upright, place + share * offset * mover.look.size) for share in sweep]
            casts = casts or [(sun @ upright, place)]
            for matrix, foot in casts if depth or glow else []:
                if found := _stood(shadow, matrix, foot, stage):
                    shade[found[0]] = np.maximum(shade[found[0]], found[1])
            if wake is not None:
                _add_wake(canvas, wake, place, mover, wake_length, wake_width)
            if gloss and (found := _stood(blurred(sprite, 1.2) * gloss, upright * [[1], [-1]], place, stage)):
                paste(canvas, found[0], found[1], FOREGROUND)  # too faint to be labelled
        if bodies and depth:
            canvas.picture *= 1 - in_colour(shade) * darkening
        if bodies and glow:
            canvas.picture *= 1 + glow * in_colour(cv2.blur(cv2.blur(shade, (21, 21)), (15, 15)))
        for _, found in sorted(bodies, key=lambda body: body[0]):
            if found:
                paste(canvas, found[0], found[1], FOREGROUND)

    return draw


def train(stage: Stage) -> Effect:
    """Add carriages, or anything else that passes so close that it fills much of the picture."""
    is_plain, angle = stage.chance(0.35), stage.random.normal(0, 0.25) + stage.random.integers(4) * np.pi / 2
    side, colour = drawn_scene(stage.random, (200, 400)), random_colour(stage.random, 0.4)
    side = colour + (side - side.mean(axis=(0, 1))) * (stage.between(0, 0.06) if is_plain else stage.scale(0.3, 1.5))
    side += in_colour(texture(stage.random, (200, 400))) * (0 if is_plain else stage.scale(0.5, 15))
    length, height = stage.scale(70, 300), stage.scale(60, 300)
    period = length / stage.between(0.15, 0.35 if is_plain else 0.75)
    speed, start = max(stage.scale(30, 400), 2 * period / (stage.end - stage.start)), stage.moment()
    (y, x), (left, top) = np.indices(stage.shape, np.float32), stage.place().tolist()
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    along, across = (x - left) * cos + (y - top) * sin, (y - top) * cos - (x - left) * sin

    def draw(canvas: Canvas) -> None:
        moved = along + length / 2 - speed * (canvas.time - start) % (400 * period)
        inside = np.minimum(length / 2 - np.abs(moved % period - length / 2), height / 2 - np.abs(across)).clip(0, 1)
        pixels = cv2.remap(side, moved % 400, across + 100, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        canvas.picture = blend(canvas.picture, pixels.clip(0, 255), inside)
        canvas.labels[inside > LABELLED_ALPHA] = FOREGROUND

    return draw


def _add_wake(canvas: Canvas, foam: Picture, place: np.ndarray, mover: _Mover, length: float, width: float) -> None:
    """`length` and `width` are in multiples of the object's size."""
    trail = np.zeros(foam.shape, np.float32)
    end = place - length * mover.look.size * mover.velocity / np.hypot(*mover.velocity)
    cv2.line(trail, np.int32(place).tolist(), np.int32(end).tolist(), 1, int(width * mover.look.size) + 1)
    canvas.picture += in_colour(blurred(trail, 1) * np.roll(foam, int(9 * canvas.time), 1))


def _stood(sprite: Picture, linear: np.ndarray, place: np.ndarray, stage: Stage) -> tuple | None:
    feet = sprite.shape[1] / 2, sprite.shape[0] - MARGIN - 1
    return placed(sprite, np.column_stack([linear, place - linear @ feet]), stage.shape)


def _look(stage: Stage, cast: Cast, size: float, softness: float, penumbra: float) -> _Look:
    poses, donors = None, cast.donors
    if donors and stage.chance(0.5):
        poses = cut_out_sprite(stage.random, size, donors[stage.random.integers(len(donors))])
    x, y = stage.place().astype(int)
    poses = poses or drawn_sprite(stage.random, size, stage.still[y, x], cast.plain)
    if size > 30 and stage.chance(0.1):
        softness = stage.between(1, 2.5)  # out of focus
    if cast.dark:
        colour, softness = np.append(stage.still[y, x] * stage.between(0.08, 0.4), 1), stage.between(0.5, 1.6)
        poses = [(pose[..., 3:] * colour).astype(np.float32) for pose in poses]
    poses = [cv2.copyMakeBorder(pose, *[MARGIN] * 4, cv2.BORDER_CONSTANT) for pose in poses]
    softness = softness if not cast.plain or stage.chance(0.4) else 0
    shadows = [blurred(cv2.extractChannel(pose, 3), penumbra) for pose in poses]
    return _Look(
        [blurred(pose, softness if size > 6 else 0) for pose in poses],
        shadows,
        size,
        20 if cast.plain and size < 15 else 5,
    )


def _mover(
    stage: Stage, looks: list[_Look], time: float, heading: float, lingering: float, pace: float | None = None
) -> _Mover:
    look, duration = looks[stage.random.integers(len(looks))], stage.end - stage.start
    # It must move by its own size within the clip, or nothing could tell it from the scene.
    speed = max((pace or stage.scale(0.08, look.fastest)) * max(look.size, 12), 1.3 * look.size / min(duration, 30))
    pause = stage.scale(0.08, 0.42) * min(duration, STILL_SECONDS) if stage.chance(lingering) else 0
    return _Mover(
        look,
        np.append(np.exp(stage.random.normal(0, 0.3 if pace else 0.02) + stage.random.normal(0, 0.03, 3)), 1).astype(
            "f4"
        ),
        stage.place() + np.array([0, look.size / 2]),
        time + stage.between(-1, 1) * pause,
        speed * np.array([np.cos(heading), 0.7 * np.sin(heading)]),
        pause,
        stage.scale(0.004, 0.1) * look.size if pause and stage.chance(0.55) else 0,
        stage.between(-3, 3) if stage.chance(0.1) else stage.random.normal(0, 0.06),
        stage.between(0, 0.008) if stage.chance(0.5) else 0,
    )


def _crowd(stage: Stage, looks: list[_Look], size: float) -> list[_Mover]:
    """Traffic or a flock, all through the clip."""
    pace, heading, order = stage.scale(0.5, 5), stage.between(0, 2 * np.pi), stage.scale(0.03, 2)
    in_view = min(stage.scale(0.05, 1.2) * np.prod(stage.shape) / size**2 + 0.5, 30)
    crossing = stage.shape[1] / (pace * max(size, 12))
    count = min(int(in_view * (1 + (stage.end - stage.start) / crossing)), 500)
    return [
        _mover(stage, looks, time, stage.random.normal(heading, order), 0.06, pace * stage.between(0.7, 1.3))
        for time in stage.random.uniform(stage.start - crossing / 2, stage.end + crossing / 2, count)
    ]
