"""Knowing a camera's restless scenery from its other clips.

A few seconds are too short to show all that reeds, a flag or clouds can do, so a clip's own background leaves them as
foreground. But each patch of them is in most other clips too, a little to one side, and a patch of an animal is not.
"""

from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.footage import Bytes
from tensorbg_core.image.components import Components
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.image.filters import blur, shrink_bytes
from tensorbg_core.image.packed_masks import Mask
from tensorbg_core.methods.lookahead.cells import Y
from tensorbg_core.simd.compiler import kernel
from tensorbg_core.tracking.columns import Integers

# Lengths are in the points of half-size pictures.
PATCH = 7  # on the side of a patch
SHIFTS = 32  # places that are tried for a patch, each way
BORDER = (PATCH + SHIFTS) // 2
PATCHES, MOST_BLOBS = 8, 16  # of a blob, and of a frame, that are looked up
FEWEST_PICTURES = 4
LEAST_UNREST = 1.5  # levels by which a place must differ from picture to picture, even between the closest two
# A patch matches if it differs by no more than this many levels, plus the lesser of these multiples of its own contrast
# and of its place's unrest.
NOISE, TEXTURE_FACTOR, UNREST_FACTOR = 4, 0.6, 1.2
MATCHED_SHARE = 0.75  # of a blob's patches


class FamiliarScenery:
    """The scenery in some pictures of one view, in one light. They are (3, rows, columns) of cells."""

    def __init__(self, pictures: list[Bytes]) -> None:
        halves = np.stack([_half_size(cells) for cells in pictures])
        self._pictures = np.pad(halves, ((0, 0), (0, 0), (BORDER, BORDER), (BORDER, BORDER)), "edge")

    def recognise(self, mask: Mask, cells: Bytes) -> Mask:
        """Return the components of a mask that show this scenery, given the cells of the mask's picture."""
        blobs, found = Components(mask), np.zeros(mask.shape, np.bool_)
        if len(self._pictures) < FEWEST_PICTURES or not blobs.count:
            return found
        half = np.pad(_half_size(cells), ((0, 0), (PATCH // 2, PATCH // 2), (PATCH // 2, PATCH // 2)), "edge")
        for number in np.argsort(-blobs.areas, kind="stable")[:MOST_BLOBS]:
            own = np.zeros(mask.shape, np.bool_)
            blobs.paint(own, np.arange(blobs.count) == number)
            spread = np.flatnonzero(own)[(2 * np.arange(PATCHES) + 1) * blobs.areas[number] // (2 * PATCHES)]
            if self._is_familiar(half, np.stack(np.divmod(spread, mask.shape[1]), axis=1) // 2):
                found |= own
        return found

    @cached_property
    def _unrest(self) -> Floats:
        """How much a picture usually differs, around each point, from the other picture that is closest there.

        Scenery never looks quite the same twice. A place in which something comes and goes has two looks that repeat.
        """
        lumas = self._pictures[:, Y, BORDER:-BORDER, BORDER:-BORDER]
        closest = np.full(lumas.shape, np.inf, np.float32)
        for first, second in combinations(range(len(lumas)), 2):
            apart = blur(np.abs(lumas[first].astype(np.int16) - lumas[second]), PATCH)
            for picture in first, second:
                np.minimum(closest[picture], apart, out=closest[picture])
        return np.sort(closest, axis=0)[len(lumas) // 2]

    def _is_familiar(self, half: Bytes, points: Integers) -> bool:
        """Tell whether the place is restless, and most of the patches at these points are in two other pictures."""
        unrest = self._unrest[points[:, 0], points[:, 1]]
        if np.median(unrest) < LEAST_UNREST:
            return False
        sums = np.empty((len(points), len(self._pictures)), np.int64)
        _nearest(half, self._pictures, points, np.empty(SHIFTS, np.uint16), sums)
        textures = np.array([_texture(half[Y, y : y + PATCH, x : x + PATCH]) for y, x in points])
        limits = NOISE + np.minimum(TEXTURE_FACTOR * textures, UNREST_FACTOR * unrest)
        return bool(np.mean(np.sort(sums, axis=1)[:, 1] <= limits * PATCH**2) >= MATCHED_SHARE)


def load_kernels(cells: Bytes) -> None:
    """Call the kernel that runs only for restless scenery."""
    half = np.pad(_half_size(cells), ((0, 0), (BORDER, BORDER), (BORDER, BORDER)))
    _nearest(half, half[None], np.zeros((1, 2), np.int64), np.empty(SHIFTS, np.uint16), np.empty((1, 1), np.int64))


def _texture(patch: Bytes) -> float:
    return float(np.abs(patch - patch.mean()).mean())


def _half_size(cells: Bytes) -> Bytes:
    out = np.empty((3, *(-(-length // 2) for length in cells.shape[1:])), np.uint8)
    shrink_bytes(cells, 2, out)
    return out


@kernel
def _nearest(frame: Bytes, pictures: Bytes, points: Integers, sums: NDArray[np.uint16], out: Integers) -> None:
    """Write, for the patch at each point and each picture, the least sum of differences over all the shifts."""
    for point in range(len(points)):
        top, left = points[point, 0], points[point, 1]
        for picture in range(len(pictures)):
            least = np.uint16(65535)
            for down in range(SHIFTS):
                sums[:] = 0
                for plane in range(3):
                    for y in range(PATCH):
                        for x in range(PATCH):
                            value = frame[plane, top + y, left + x]
                            row = pictures[picture, plane, top + down + y, left + x :]
                            for across in range(len(sums)):
                                sums[across] += np.uint8(max(value, row[across]) - min(value, row[across]))
                for across in range(len(sums)):
                    least = min(least, sums[across])
            out[point, picture] = least
