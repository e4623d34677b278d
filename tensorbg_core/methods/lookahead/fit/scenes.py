"""Dividing a window's samples where the whole scene changes: a lamp, a switch to infrared, a knock."""

from functools import cache

import numpy as np

from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.image.filters import blur, shrink
from tensorbg_core.methods.lookahead.fit.backdrop import COLOUR
from tensorbg_core.methods.lookahead.fit.patches import Patches, likeness

SHORTEST = 3  # samples in a scene; with fewer, objects cannot be told from it
LASTING = 3  # samples on each side that are looked at
LONGEST_CHANGE = 3  # spacings that the change itself may take
EXPOSURE_STEP = 1.7  # past this, noise and contrast differ too much for one model
LEAST_TONE = 10  # levels
LEAST_SHARE = 0.2  # of the picture


def scenes(sketches: Floats, patches: Patches, gains: Floats) -> list[range]:
    """The samples of each scene, in order. Those taken during a change belong to none."""
    between = cache(patches.between)

    def changes(last: int, first: int) -> bool:
        """Much of the picture is steady before and after, and differs; and not because an object came or went."""
        old, new = np.sort(gains[last - 1 : last + 1]), np.sort(gains[first : first + SHORTEST])
        if first == last + 1 and max(old[0] / new[-1], new[0] / old[-1]) > EXPOSURE_STEP:
            return True
        unrest = np.maximum(between(last - 1, last), between(first, first + 1))
        if (between(last, first) > 2 + 2.5 * (first - last) * unrest).mean() < LEAST_SHARE:
            return False  # the quick part of what follows
        back, on = patches.distances(last), patches.distances(first)
        before, after = np.s_[..., max(0, last - LASTING) : last], np.s_[..., first + 1 : first + 1 + LASTING]
        unrest = np.maximum(np.median(back[before], axis=2), np.median(on[after], axis=2))
        limit = 2 + 2.5 * (first - last) * np.maximum(unrest, patches.noise / 2)
        change = np.minimum(np.median(back[after], axis=2), np.median(on[before], axis=2))
        texture = np.minimum(patches.textures[..., last], patches.textures[..., first])
        patterned = texture > 2 + patches.noise
        same_pattern = likeness(sketches[last, 3:], sketches[first, 3:]) > 0.5
        # Each keyframe draws fine texture anew, but keeps the mean colours and the larger patterns.
        tones = sum(np.abs(blur(shrink(plane, 2), 1)) for plane in (sketches[first, :3] - sketches[last, :3]) * COLOUR)
        changed = (change > limit + texture / 2) & ((tones > LEAST_TONE) | (patterned & ~same_pattern))
        relit = (changed & same_pattern).sum() > (changed & patterned).sum() / 2 > changed.sum() / 20
        # A new view has patterns before and after, and keeps none. An object leaves the rest of the picture alone.
        moved = (changed & patterned).mean() > LEAST_SHARE and (same_pattern & ~changed).sum() < changed.sum() / 8
        return bool(changed.mean() > 0.85 or (changed.mean() >= LEAST_SHARE and (relit or moved)))

    found, start, last = [], 0, SHORTEST - 1
    while last < patches.count - SHORTEST:
        firsts = range(last + 1, min(last + LONGEST_CHANGE, patches.count - SHORTEST) + 1)
        # A shorter change that starts later fits better.
        first = next((n for n in firsts if changes(last, n)), None)
        if first is None:
            last += 1
            continue
        last = next(n for n in range(first - 1, last - 1, -1) if changes(n, first))
        found.append(range(start, last + 1))
        start, last = first, first + SHORTEST - 1
    return [*found, range(start, patches.count)]
