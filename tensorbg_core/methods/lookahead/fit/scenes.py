"""Dividing a window's samples where the whole scene changes: a lamp, a switch to infrared, a knock."""

from functools import cache

import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.image.filters import blur, shrink
from tensorbg_core.methods.lookahead.cells import CB, COLOURS, GRADIENTS
from tensorbg_core.methods.lookahead.constants import (
    CHANGE_FACTOR,
    COLOURED,
    DAYLIGHT_SHARE,
    EXPOSURE_STEP,
    GREY,
    INFRARED_SHARE,
    LASTING,
    LEAST_CHANGED,
    LEAST_TONE,
    LONGEST_CHANGE,
    MOSTLY_CHANGED,
    SHORTEST_SCENE,
)
from tensorbg_core.methods.lookahead.fit.backdrop import COLOUR
from tensorbg_core.methods.lookahead.fit.patches import Patches, likeness


def _coloured_share(cells: Bytes) -> float:
    chroma = np.abs(cells[CB:, ::4, ::4].astype(np.int16) - GREY).sum(axis=0)
    return np.count_nonzero(chroma >= COLOURED) / chroma.size


def is_grey(cells: Bytes) -> bool:
    """Tell whether a picture is more like an infrared one than a daylight one."""
    return _coloured_share(cells) < (INFRARED_SHARE + DAYLIGHT_SHARE) / 2


def by_camera_mode(pictures: dict[int, Bytes]) -> list[dict[int, Bytes]]:
    """Return the daylight samples and the infrared ones, if there are clearly both. Otherwise return one group.

    At dusk a camera may switch to and fro. A mode with too few samples for a scene is left out.
    """
    grey = {number: cells for number, cells in pictures.items() if is_grey(cells)}
    colour = {number: cells for number, cells in pictures.items() if number not in grey}
    if not (grey and colour):
        return [pictures]
    least, most = (np.median([_coloured_share(cells) for cells in group.values()]) for group in (grey, colour))
    if least > INFRARED_SHARE or most < DAYLIGHT_SHARE:
        return [pictures]
    return [group for group in (colour, grey) if len(group) >= SHORTEST_SCENE] or [pictures]


def scenes(features: Floats, patches: Patches, gains: Floats) -> list[range]:
    """Return the samples of each scene, in order. Those taken during a change belong to none.

    The arguments are the samples' half-size features, their patches, and the gains that even out their exposures.
    """
    between = cache(patches.between)

    def changes(last: int, first: int) -> bool:
        """Tell whether much of the picture changed for good between two samples, and not because of an object."""
        old, new = np.sort(gains[last - 1 : last + 1]), np.sort(gains[first : first + SHORTEST_SCENE])
        if first == last + 1 and max(old[0] / new[-1], new[0] / old[-1]) > EXPOSURE_STEP:
            return True
        unrest = np.maximum(between(last - 1, last), between(first, first + 1))
        if (between(last, first) > 2 + CHANGE_FACTOR * (first - last) * unrest).mean() < LEAST_CHANGED:
            return False  # a quick form of the test below
        back, on = patches.distances(last), patches.distances(first)
        before, after = np.s_[..., max(0, last - LASTING) : last], np.s_[..., first + 1 : first + 1 + LASTING]
        unrest = np.maximum(np.median(back[before], axis=2), np.median(on[after], axis=2))
        limit = 2 + CHANGE_FACTOR * (first - last) * np.maximum(unrest, patches.noise / 2)
        change = np.minimum(np.median(back[after], axis=2), np.median(on[before], axis=2))
        texture = np.minimum(patches.textures[..., last], patches.textures[..., first])
        patterned = texture > 2 + patches.noise
        same_pattern = likeness(features[last, GRADIENTS], features[first, GRADIENTS]) > 0.5
        # Each keyframe draws fine texture anew, but keeps the mean colours and the larger patterns.
        tones = sum(
            np.abs(blur(shrink(plane, 2), 1)) for plane in (features[first, COLOURS] - features[last, COLOURS]) * COLOUR
        )
        changed = (change > limit + texture / 2) & ((tones > LEAST_TONE) | (patterned & ~same_pattern))
        relit = (changed & same_pattern).sum() > (changed & patterned).sum() / 2 > changed.sum() / 20
        # A new view has patterns before and after, and keeps none. An object leaves the rest of the picture alone.
        moved = (changed & patterned).mean() > LEAST_CHANGED and (same_pattern & ~changed).sum() < changed.sum() / 8
        return bool(changed.mean() > MOSTLY_CHANGED or (changed.mean() >= LEAST_CHANGED and (relit or moved)))

    found, start, last = [], 0, SHORTEST_SCENE - 1
    while last < patches.count - SHORTEST_SCENE:
        firsts = range(last + 1, min(last + LONGEST_CHANGE, patches.count - SHORTEST_SCENE) + 1)
        first = next((n for n in firsts if changes(last, n)), None)
        if first is None:
            last += 1
            continue
        # Prefer a shorter change that starts later.
        last = next(n for n in range(first - 1, last - 1, -1) if changes(n, first))
        found.append(range(start, last + 1))
        start, last = first, first + SHORTEST_SCENE - 1
    return [*found, range(start, patches.count)]
