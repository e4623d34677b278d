"""Drawn scenes: overlapping shapes of all sizes, as in the dead-leaves model of natural pictures."""

import cv2
import numpy as np
from numpy.random import Generator

from training.copies.drawing import Picture, Shape, blurred, in_colour, log_uniform, noise_field, random_colour


def texture(random: Generator, shape: Shape) -> Picture:
    """Return noise with detail at all sizes, and a standard deviation near 1."""
    sizes, slope, stretch = np.array([1, 2, 4, 9, 20]), random.uniform(-0.4, 0.8), log_uniform(random, 0.7, 2.5)
    weights = sizes**slope / np.linalg.norm(sizes**slope)
    layers = [float(w) * noise_field(random, shape, size, stretch) for w, size in zip(weights, sizes, strict=True)]
    return np.sum(layers, axis=0)


def drawn_scene(random: Generator, shape: Shape) -> Picture:
    """Draw a ground, things that stand on it or are painted on it, and sometimes a sky."""
    rows, columns = shape
    saturation = log_uniform(random, 0.04, 0.3)
    ground = random_colour(random, saturation / 2) * 0.7 + 45
    # The fourth plane says how rough each surface is.
    layers = np.tile(np.append(ground, log_uniform(random, 0.005, 0.25)).astype(np.float32), (*shape, 1))
    horizon = random.uniform(0.2, 1.3) * rows
    if random.random() < 0.3:
        layers[: int(horizon / 2)] = *(random.uniform(170, 270) * np.array([random.uniform(0.7, 1), 0.95, 1])), 0.01
    for size in sorted((log_uniform(random, 2, 70) for _ in range(int(log_uniform(random, 2, 200)))), reverse=True):
        colour = ground + (random_colour(random, saturation) - ground) * random.uniform(0.1, 1.2)
        paint = *colour.tolist(), log_uniform(random, 0.005, 0.4)
        centre = random.uniform(0, columns), random.uniform(0, horizon if random.random() < 0.9 else rows)
        angle = random.normal(0, 3) if random.random() < 0.6 else random.uniform(0, 180)
        sides = size * log_uniform(random, 0.4, 2.5), size
        if random.random() < 0.2:
            sides = random.permutation([random.uniform(0.3, 2.5), 5 * size]).tolist()
        if random.random() < 0.7:
            cv2.fillConvexPoly(layers, cv2.boxPoints((centre, sides, angle)).astype(np.int32), paint)
        else:
            cv2.ellipse(layers, (centre, sides, angle), paint, -1)
    shading = layers[..., 3] * texture(random, shape) + random.uniform(0, 0.2) * noise_field(random, shape, 60)
    tints = np.dstack([noise_field(random, shape, 8) for _ in range(3)]) * log_uniform(random, 0.3, 5)
    return blurred(layers[..., :3] * in_colour(np.exp(shading)) + tints, random.uniform(0.4, 0.9)).clip(0, 255)
