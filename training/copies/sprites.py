"""Pictures of objects: drawn people, vehicles, animals and plain shapes, and cut-outs from labelled footage.

A sprite is a list of poses. Each is RGBA, with its colours multiplied by its alpha, and stands on its lower edge.
"""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from training.copies.backdrops import texture
from training.copies.drawing import Picture, in_colour, log_uniform, noise_field, random_colour
from training.scenes import FOREGROUND, UNKNOWN, Scene

Sprite = list[Picture]
Pose = Callable[[Picture, float], None]  # draws on an empty square, at a phase of the stride
SIDE, POSES = 128, 4


def _limb(square: Picture, start: tuple[float, float], angle: float, length: float, width: float, paint: list) -> None:
    end = start[0] + length * np.sin(angle), start[1] + length * np.cos(angle)
    cv2.line(square, list(map(int, start)), list(map(int, end)), paint, max(2, int(width)))


def _person(random: Generator, paints: list[list[float]]) -> Pose:
    coat, trousers, skin, hair, bag = paints[:5]
    width, swing, carries = random.uniform(20, 36), random.uniform(0.05, 0.5), random.random() < 0.3

    def draw(square: Picture, phase: float) -> None:
        for side in (-1, 1):
            _limb(square, (64 + side * width / 5, 68), side * swing * np.sin(phase), 50, width * 0.42, trousers)
        cv2.ellipse(square, ((64, 48), (width, 58), 0), coat, -1)
        for side in (-1, 1):
            _limb(square, (64 + side * width / 3, 28), side * (0.15 - swing * np.sin(phase)), 40, width * 0.3, coat)
        cv2.circle(square, (64, 12), 9, hair, -1)
        cv2.circle(square, (66, 15), 7, skin, -1)
        if carries:
            cv2.rectangle(square, (38, 55), (54, 80), bag, -1)

    return draw


def _vehicle(random: Generator, paints: list[list[float]]) -> Pose:
    body, roof, stripe = paints[:3]
    glass, tyre = [*np.full(3, random.uniform(10, 110)), 1], [*np.full(3, random.uniform(5, 40)), 1]
    height, cabin = int(random.uniform(22, 65)), int(random.uniform(14, 45))
    front, back, slant = random.integers((4, 90, 2), (40, 124, 18)).tolist()
    top, shade = 116 - height, random.uniform(0.5, 1)
    roof = roof if random.random() < 0.2 else body

    def draw(square: Picture, _phase: float) -> None:
        outline = np.array([(front, top), (front + slant, top - cabin), (back - slant, top - cabin), (back, top)])
        cv2.fillConvexPoly(square, outline, roof)
        cv2.fillConvexPoly(square, np.int32(outline + (outline.mean(axis=0) - outline) * (0.15, 0.35)), glass)
        cv2.ellipse(square, ((64, top + height / 2), (126, height), 0), body, -1)
        cv2.rectangle(square, (7, top + 3), (121, 116), body, -1)
        cv2.rectangle(square, (7, top + height // 2), (121, 116), [*(shade * np.array(body[:3])), 1], -1)
        for x in (26, 102):
            cv2.circle(square, (x, 115), 11, tyre, -1)
            cv2.circle(square, (x, top + height // 3), 4, stripe, -1)

    return draw


def _animal(random: Generator, paints: list[list[float]]) -> Pose:
    fur, legs, depth = paints[0], random.uniform(5, 45), random.uniform(25, 50)
    head, neck, back = paints[random.integers(2)], random.uniform(1, 2.8), 122 - legs - depth / 3

    def draw(square: Picture, phase: float) -> None:
        for n, x in enumerate((36, 42, 76, 82)):
            _limb(square, (x, back), 0.4 * np.sin(phase + 2 * n), legs + depth / 3, depth / 6, fur)
        _limb(square, (24, back - 5), -1.6 + 0.3 * np.sin(phase), 22, 4, fur)
        cv2.ellipse(square, ((58, back), (78, depth), 0), fur, -1)
        _limb(square, (90, back - 4), neck, 24, depth * 0.45, head)

    return draw


def _boat(random: Generator, paints: list[list[float]]) -> Pose:
    hull, cabin, trim = paints[:3]
    side, height, start, end = random.integers((10, 8, 15, 60), (30, 45, 55, 100)).tolist()

    def draw(square: Picture, _phase: float) -> None:
        cv2.fillConvexPoly(square, np.array([(2, 120 - side), (126, 112 - side), (108, 120), (5, 120)]), hull)
        cv2.rectangle(square, (start, 120 - side - height), (end, 120 - side), cabin, -1)
        cv2.line(square, (start, 116 - side), (end, 116 - side), trim, 5)

    return draw


def _bundle(random: Generator, paints: list[list[float]]) -> Pose:
    """A ragged thing with many small parts, such as a bicycle, a bird with its feathers, or a plant that is carried."""
    size = log_uniform(random, 4, 22)
    parts = random.normal((64, 64, 0, 0), (17, 20, 90, 0.35), (int(6000 / size**2) + 5, 4)).tolist()

    def draw(square: Picture, _phase: float) -> None:
        for n, (x, y, angle, gain) in enumerate(parts):
            paint = [*(np.exp(gain) * np.array(paints[n % 7 == 0][:3])).clip(0, 255), 1]
            cv2.ellipse(square, ((x, y), (2 * size, 0.8 * size), angle), paint, -1)

    return draw


def _shape(random: Generator, paints: list[list[float]]) -> Pose:
    outline = (64, 64), random.permutation([120, random.uniform(35, 120)]).tolist(), 0
    is_box, patches = random.random() < 0.5, random.uniform(10, 118, (random.choice([0, 0, 3, 12]), 3))

    def draw(square: Picture, _phase: float) -> None:
        if is_box:
            cv2.fillConvexPoly(square, cv2.boxPoints(outline).astype(np.int32), paints[0])
        else:
            cv2.ellipse(square, outline, paints[0], -1)
        for n, (x, y, size) in enumerate(patches):
            cv2.circle(square, (int(x), int(y)), int(size / 4), paints[n % len(paints)], -1)

    return draw


def drawn_sprite(random: Generator, size: float, ground: Picture, plain: bool) -> Sprite:
    """Draw an object of about `size` pixels, or a `plain` shape. Some of its colours are close to the `ground`'s."""
    likeness = random.choice([0.1, 0.4, 1], p=[0.55, 0.3, 0.15]) if not plain else 0.65

    def paint() -> list[float]:
        if random.random() > likeness:
            return [*random_colour(random).tolist(), 1]
        gain = np.exp(random.choice([-1, 1], p=[0.6, 0.4]) * random.uniform(0.12, 0.7) + random.normal(0, 0.03, 3))
        return [*(ground * gain).clip(0, 255).tolist(), 1]

    kinds = [_person, _vehicle, _animal, _boat, _bundle, _shape]
    kind = kinds[random.choice(len(kinds), p=[0.36, 0.24, 0.12, 0.06, 0.07, 0.15])]
    kind = _shape if plain else kind
    draw, squares = kind(random, [paint() for _ in range(5)]), []
    for pose in range(POSES if kind in (_person, _animal) else 1):
        squares.append(np.zeros((SIDE, SIDE, 4), np.float32))
        draw(squares[-1], 2 * np.pi * pose / POSES)
    left, top, width, height = cv2.boundingRect((np.sum(squares, axis=0)[..., 3] > 0).astype(np.uint8))
    poses = [_resized(square[top : top + height, left : left + width], size) for square in squares]
    if kind is _shape and random.random() < (0.75 if plain else 0.45):
        return poses
    shape = poses[0].shape[:2]
    shading = log_uniform(random, 0.01, 0.3) * texture(random, shape)
    shading += random.uniform(0, 0.25) * noise_field(random, shape, max(size / 4, 1))
    for drawn in poses:
        drawn[..., :3] = np.minimum(drawn[..., :3] * in_colour(np.exp(shading)), 255 * drawn[..., 3:])
    return poses


def cut_out_sprite(random: Generator, size: float, scene: Scene) -> Sprite | None:
    """Cut the largest object out of a random frame, if it has one, and change its colours."""
    number = random.choice(scene.labelled_frames)
    count, components, stats, _ = cv2.connectedComponentsWithStats((scene.labels[number] == FOREGROUND).view(np.uint8))
    if count < 2:
        return None
    largest = 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
    left, top, width, height, _ = stats[largest]
    if max(width, height) < size / 2:
        return None
    box = np.s_[top : top + height, left : left + width]
    inside = (components[box] == largest).astype(np.float32)
    alpha = np.maximum(inside, cv2.dilate(inside, None) * (scene.labels[number][box] == UNKNOWN))
    colours = (scene.frames[number][box][..., random.permutation(3)] * random.uniform(0.6, 1.4)).clip(0, 255)
    return [_resized(np.dstack([colours * alpha[..., None], alpha]).astype(np.float32), size)]


def _resized(pose: Picture, size: float) -> Picture:
    rows, columns = (max(2, round(length * size / max(pose.shape[:2]))) for length in pose.shape[:2])
    way = cv2.INTER_AREA if rows < len(pose) else cv2.INTER_LINEAR
    return cv2.resize(pose, (columns, rows), interpolation=way)
