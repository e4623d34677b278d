"""Which samples show the scene itself in each block, even if objects hide it most of the time.

The scene is what returns exactly: a moving object rarely gives the same patch twice. An object that stands still does,
but where it and the scene take turns, the outline of their difference is an edge in the object's picture only.
"""

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.graphcut.cut import Mask
from tensorbg_core.image.components import Regions
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.image.filter_kernels import slopes
from tensorbg_core.image.filters import blur, dilate, enlarge, erode, shrink
from tensorbg_core.methods.lookahead.fit.patches import Patches

Choice = NDArray[np.int64]  # a sample for each block

COLOUR = np.array([1, 2, 2], np.float32)[:, None, None]
DIFFERENCES = 12, 40  # levels above twice the noise; the second parts an object from the soft shade around it
STEADY = 0.3  # matches with other samples
OWNERSHIP = 0.2  # how much stronger the edges along an outline must be in one picture, from 0 to 1
CHANCE = 500  # levels of edge, added up along an outline, that prove nothing
SWEEPS = 2


def by_agreement(sketches: Floats, patches: Patches, outlines: bool) -> Choice:
    matches, support = patches.votes()
    chosen = blur(np.sqrt(np.sqrt(support)), 1).argmax(axis=2)  # the root keeps one strong block from ruling the next
    if outlines:
        _remove_standing(chosen, sketches, matches, patches.noise)
    return chosen


def by_median(sketches: Floats) -> Choice:
    offsets = np.abs(sketches - np.median(sketches, axis=0)).sum(axis=1)
    return np.stack([blur(shrink(offset, 2), 1) for offset in offsets]).argmin(axis=0)


def alike(patches: Patches, chosen: Choice) -> Mask:
    """(samples, rows, columns): the samples that are about as near to the chosen one as its two nearest."""
    distances = patches.distances(chosen)
    limit = 2 * np.sort(distances, axis=2)[..., min(2, patches.count - 1), None] + patches.noise
    return np.ascontiguousarray(np.moveaxis(distances <= limit, 2, 0))


def _edges(picture: Floats) -> Floats:
    both = np.empty((3, 2, *picture.shape[1:]), np.float32)
    for plane, out in zip(picture * COLOUR, both, strict=True):
        slopes(plane, *out)
    return np.abs(both).sum(axis=(0, 1))


def _remove_standing(chosen: Choice, sketches: Floats, matches: Floats, noise: float) -> None:
    """Let each sample in turn take over the regions where it is steady and the chosen ones have the outline."""
    shape = sketches.shape[2:]
    points = chosen.repeat(2, axis=0).repeat(2, axis=1)[: shape[0], : shape[1]]
    scene = np.take_along_axis(sketches[:, :3], points[None, None], axis=0)[0]
    edges = _edges(scene)
    order = np.argsort(-matches.sum(axis=(0, 1)), kind="stable").tolist()
    turns = len(order)  # once round, and after any change once round again
    for turn, sample in enumerate(order * SWEEPS):
        if turn == turns:
            return
        picture, steady = sketches[sample, :3], enlarge(matches[..., sample] > STEADY, 2, shape)
        blocks = shrink(_ghosts(picture, steady, scene, edges, noise).view(np.uint8), 2) > 0
        if (chosen[blocks] != sample).any():
            chosen[blocks] = sample
            np.copyto(scene, picture, where=enlarge(blocks, 2, shape))
            edges, turns = _edges(scene), turn + len(order)


def _ghosts(picture: Floats, steady: Mask, scene: Floats, edges: Floats, noise: float) -> Mask:
    """The regions where `scene` holds an object and `picture` does not."""
    found, own = np.zeros(steady.shape, np.bool_), None
    difference = np.abs((picture - scene) * COLOUR).sum(axis=0)
    for least in DIFFERENCES:
        differs = erode(dilate(difference > least + 2 * noise, 2), 2)
        grown = dilate(differs, 1)
        regions = Regions(grown)
        possible = (regions.sums(steady) > 0.6 * regions.areas) & (regions.areas < 0.8 * steady.size)
        if possible.any():
            own = _edges(picture) if own is None else own
            rim = grown & ~erode(differs, 1)
            ours, theirs = regions.sums(rim * own), regions.sums(rim * edges)
            regions.paint(found, possible & (theirs - ours > OWNERSHIP * (theirs + ours + CHANCE)))
    return found
