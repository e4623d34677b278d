"""Which samples show the scene itself in each block, even if objects hide it most of the time.

The scene repeats exactly, while a moving object rarely gives the same patch twice. An object that stands still also
repeats. But where some samples show it and others the scene, only the object's have an edge around the difference.
"""

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.image.components import Components
from tensorbg_core.image.feature_kernels import Floats
from tensorbg_core.image.filter_kernels import slopes
from tensorbg_core.image.filters import blur, dilate, enlarge, erode, shrink
from tensorbg_core.image.packed_masks import Mask
from tensorbg_core.methods.lookahead.cells import COLOURS
from tensorbg_core.methods.lookahead.constants import (
    CHANCE_EDGES,
    COLOUR_WEIGHTS,
    OUTLINE_DIFFERENCES,
    OUTLINE_SWEEPS,
    OWNERSHIP,
    STEADY_MATCHES,
)
from tensorbg_core.methods.lookahead.fit.patches import Patches

Choice = NDArray[np.int64]  # a sample for each block

COLOUR = np.array(COLOUR_WEIGHTS, np.float32)[:, None, None]


def by_agreement(features: Floats, patches: Patches, outlines: bool) -> Choice:
    """Choose the sample that most others match. With `outlines`, then replace those that show a standing object."""
    matches, support = patches.votes()
    chosen = blur(np.sqrt(np.sqrt(support)), 1).argmax(axis=2)  # the root limits a strong block's influence
    if outlines:
        _remove_standing(chosen, features, matches, patches.noise)
    return chosen


def by_median(features: Floats) -> Choice:
    """Choose the sample that is nearest to the median of all."""
    offsets = np.abs(features - np.median(features, axis=0)).sum(axis=1)
    return np.stack([blur(shrink(offset, 2), 1) for offset in offsets]).argmin(axis=0)


def alike(patches: Patches, chosen: Choice) -> Mask:
    """Mark, as (samples, rows, columns), the samples that are about as near to the chosen one as its two nearest."""
    distances = patches.distances(chosen)
    limit = 2 * np.sort(distances, axis=2)[..., min(2, patches.count - 1), None] + patches.noise
    return np.ascontiguousarray(np.moveaxis(distances <= limit, 2, 0))


def edges_of(picture: Floats) -> Floats:
    """Return the strength of the edges at each point of a (3, rows, columns) picture."""
    both = np.empty((3, 2, *picture.shape[1:]), np.float32)
    for plane, out in zip(picture * COLOUR, both, strict=True):
        slopes(plane, *out)
    return np.abs(both).sum(axis=(0, 1))


def _remove_standing(chosen: Choice, features: Floats, matches: Floats, noise: float) -> None:
    """Choose each sample in turn wherever it is steady and the present choice shows an object's outline."""
    shape = features.shape[2:]
    points = chosen.repeat(2, axis=0).repeat(2, axis=1)[: shape[0], : shape[1]]
    scene = np.take_along_axis(features[:, COLOURS], points[None, None], axis=0)[0]
    edges = edges_of(scene)
    order = np.argsort(-matches.sum(axis=(0, 1)), kind="stable").tolist()
    turns = len(order)  # stop after a whole round with no change
    for turn, sample in enumerate(order * OUTLINE_SWEEPS):
        if turn == turns:
            return
        picture, steady = features[sample, COLOURS], enlarge(matches[..., sample] > STEADY_MATCHES, 2, shape)
        blocks = shrink(_ghosts(picture, steady, scene, edges, noise).view(np.uint8), 2) > 0
        if (chosen[blocks] != sample).any():
            chosen[blocks] = sample
            np.copyto(scene, picture, where=enlarge(blocks, 2, shape))
            edges, turns = edges_of(scene), turn + len(order)


def _ghosts(picture: Floats, steady: Mask, scene: Floats, edges: Floats, noise: float) -> Mask:
    """Return the places where `scene` holds an object and `picture` does not."""
    found, own = np.zeros(steady.shape, np.bool_), None
    difference = np.abs((picture - scene) * COLOUR).sum(axis=0)
    for least in OUTLINE_DIFFERENCES:
        differs = erode(dilate(difference > least + 2 * noise, 2), 2)
        grown = dilate(differs, 1)
        components = Components(grown)
        possible = (components.sums(steady) > 0.6 * components.areas) & (components.areas < 0.8 * steady.size)
        if possible.any():
            own = edges_of(picture) if own is None else own
            rim = grown & ~erode(differs, 1)
            ours, theirs = components.sums(rim * own), components.sums(rim * edges)
            components.paint(found, possible & (theirs - ours > OWNERSHIP * (theirs + ours + CHANCE_EDGES)))
    return found
