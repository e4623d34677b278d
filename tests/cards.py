"""Small memory cards: clips of one yard, with parked things and animals."""

from datetime import datetime, timedelta

import numpy as np
from scipy.ndimage import gaussian_filter

SHAPE, FRAMES, RATE = (72, 96), 12, 6
START = datetime(2026, 5, 1, 8)


def yard(seed=0):
    texture = gaussian_filter(np.random.default_rng(seed).normal(size=SHAPE), 1.5)
    return (110 + 70 * texture)[..., None] * np.array([0.9, 1.1, 0.8])


def clip(seed, *things, frames=FRAMES, view=0):
    """(frames, h, w, 3) bytes. Each thing is a function from the frame's number to its left and top, or None."""
    random = np.random.default_rng(seed)
    pixels = np.repeat(yard(view)[None], frames, axis=0)
    for thing in things:
        for number in range(frames):
            if place := thing(number):
                left, top = place
                pixels[number, top : top + 16, left : left + 20] = 200, 60, 50
                pixels[number, top + 4 : top + 9, left + 5 : left + 12] = 40, 30, 90
    return (pixels * random.uniform(0.9, 1.1) + random.normal(0, 1, pixels.shape)).clip(0, 255).astype(np.uint8)


def parked(left, top):
    return lambda _: (left, top)


def walking(number):
    return 4 + 6 * number, 50


def feeding(number):
    return 40 + 2 * (number // 2 % 2), 28


def name_at(minutes, suffix=".mp4", start=START):
    return f"{start + timedelta(minutes=minutes):%Y-%m-%d_%H-%M-%S}{suffix}"
