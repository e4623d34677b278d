"""Tell whether a camera still has the view that it had."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from tensorbg_core.changes.light import Picture, distance, gradients
from tensorbg_core.image.packed_masks import Mask

View = Literal["same", "turned", "covered"]

WEAK_EDGE = 0.02  # for each point. Edges that are much stronger than this all count alike.
LEAST_DETAIL = 0.012  # A picture whose edges are weaker than this, on average, shows nothing to go by.
COVERED_DETAIL = 0.35  # of what the view had
CLEARLY_ALIKE, UNLIKE = 0.9, 0.25  # likenesses of edges
BETTER_SHIFTED = 0.1  # by how much the likeness must rise with a shift of a point or more
UNCHANGED, UNCHANGED_SHARE = 0.06, 0.5


def edge_directions(picture: Picture, where: Mask) -> NDArray[np.complex64]:
    """Return each point's edge as a complex number with twice its angle, which is the traceless structure tensor.

    Doubling makes an edge equal to its negative, since infrared may swap which of two things is the brighter.
    """
    down, across = gradients(picture[0]) * where
    return np.square(across + 1j * down) / (across**2 + down**2 + np.float32(WEAK_EDGE**2))


def likeness(first: NDArray[np.complex64], second: NDArray[np.complex64]) -> float:
    """Return the correlation of two results of `edge_directions`: 1 if they are alike, and near 0 if unrelated."""
    return float(np.vdot(first, second).real / max(float(np.linalg.norm(first) * np.linalg.norm(second)), 1e-6))


def compare_views(old: Picture, new: Picture, visible: Mask) -> View:
    """Say whether the `new` picture is of the same view as the `old`, of another one, or of nothing."""
    inner = visible if visible.all() else ndimage.binary_erosion(visible)
    old_detail, new_detail = (np.sqrt(np.square(gradients(each[0]) * inner).sum(0).mean()) for each in (old, new))
    if old_detail < LEAST_DETAIL:
        return "same"
    old_edges, new_edges = (edges - inner * edges.mean() for edges in (edge_directions(p, inner) for p in (old, new)))
    if (unmoved := likeness(old_edges, new_edges)) > CLEARLY_ALIKE:
        return "same"
    is_bare = new_detail < max(COVERED_DETAIL * old_detail, LEAST_DETAIL / 2)
    if not is_bare and _best_likeness(old_edges, new_edges) > max(unmoved + BETTER_SHIFTED, 2 * UNLIKE):
        # On a bare wall, the one thing that has edges may have been moved. Then little of the picture is different.
        return "turned" if _edges_are_spread(old_edges) else "same"
    if unmoved > UNLIKE or (distance(old, new)[visible] < UNCHANGED).mean() > UNCHANGED_SHARE:
        return "same"
    return "covered" if is_bare else "turned"


def _best_likeness(first: NDArray[np.complex64], second: NDArray[np.complex64]) -> float:
    """Return the greatest `likeness` under any shift."""
    products = fft.ifft2(fft.fft2(first).conj() * fft.fft2(second)).real
    return float(products.max() / max(float(np.linalg.norm(first) * np.linalg.norm(second)), 1e-6))


def _edges_are_spread(edges: NDArray[np.complex64]) -> bool:
    """Tell whether the clear edges reach over more than half of the picture's width or height."""
    is_clear = np.abs(edges) > 0.5
    return bool(is_clear.any(axis=0).mean() > 0.5 or is_clear.any(axis=1).mean() > 0.5)
