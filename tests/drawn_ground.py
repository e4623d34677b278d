"""Textured ground with boxes on it, for tests of the default method."""

import numpy as np
from scipy import ndimage

from scenes import as_bytes

SHAPE = 120, 160
RED = 220, 40, 60


def ground(shape=SHAPE, seed=0):
    random = np.random.default_rng(seed)
    fine, coarse = (
        ndimage.gaussian_filter(random.normal(size=(*shape, 3)), (s, s, c)) for s, c in ((1.5, 2), (9, 0.7))
    )
    return (120 + 14 * fine / fine.std() + 22 * coarse / coarse.std()).astype(np.float32)


def empty(count, shape=SHAPE):
    return as_bytes(ground(shape) + 2 * np.random.default_rng(1).standard_normal((count, *shape, 3), np.float32))


def with_box(frames, lefts, top=40, size=(36, 20), colour=RED):
    """Draw a box at each of `lefts` that is not None, and return the truth."""
    truth = np.zeros(frames.shape[:3], bool)
    for t, left in enumerate(lefts):
        if left is not None:
            truth[t, top : top + size[0], max(left, 0) : max(left + size[1], 0)] = True
    frames[truth] = colour
    return truth


def f_measure(masks, truth):
    return 2 * (masks & truth).sum() / (masks.sum() + truth.sum())
