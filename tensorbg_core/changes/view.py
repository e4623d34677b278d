"""Tell whether a camera still has the view that it had."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from tensorbg_core.changes.light import BLACK, Picture, Plane, distance, gradients
from tensorbg_core.image.packed_masks import Mask

View = Literal["same", "turned", "covered"]

WEAK_EDGE = 0.02  # for each point. Edges that are much stronger than this all count alike.
LEAST_DETAIL = 0.012  # A picture whose edges are weaker than this, on average, shows nothing to go by.
COVERED_DETAIL = 0.35  # of what the view had
CLEARLY_ALIKE, UNLIKE = 0.9, 0.25  # likenesses of edges
BETTER_SHIFTED = 0.1  # by how much the likeness must rise with a shift of a point or more
UNCHANGED, UNCHANGED_SHARE = 0.06, 0.5
BLACK_RANGE = 6  # levels of Y. The rounding of so dark a picture would pass for detail.
BLOCKS = 3  # along each side. A camera that is twisted or zoomed shifts each block in its own way.
MOVED_BLOCKS = 5
DETAIL_WINDOW = 5  # points
BARER = 0.5  # A part of the picture has gone bare if it keeps less than this of its detail.
LEAST_SHARED = 0.05  # of the picture
KEPT_COLOUR = 0.3  # Infrared keeps less than this of the differences in colour.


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
    is_black = np.ptp(np.exp(new[0][visible])) <= BLACK_RANGE
    is_bare = is_black or new_detail < max(COVERED_DETAIL * old_detail, LEAST_DETAIL / 2)
    if not is_bare and _has_moved(old_edges, new_edges):
        # On a bare wall, the one thing that has edges may have been moved. Then little of the picture is different.
        return "turned" if _edges_are_spread(old_edges) else "same"
    if unmoved > UNLIKE or (distance(old, new)[visible] < UNCHANGED).mean() > UNCHANGED_SHARE:
        return "same"
    return "covered" if is_bare else _compare_parts(old, new, inner)


def _compare_parts(old: Picture, new: Picture, visible: Mask) -> View:
    """Judge two pictures whose edges are unlike.

    An infrared lamp lights only what is near, and may leave little of the day's edges. So a switch between colour and
    grey is taken for the same view. If the camera was turned just then, that shows when the other kind returns.
    """
    old_detail, new_detail = local_detail(old), local_detail(new)
    is_lit = np.minimum(old[0], new[0]) > np.log(BLACK + 2 * BLACK_RANGE)
    shared = visible & is_lit & (np.minimum(old_detail, new_detail) > LEAST_DETAIL)
    if shared.mean() > LEAST_SHARED:
        old_colour, new_colour = (each[1:, shared].std(axis=1).max() for each in (old, new))
        if min(old_colour, new_colour) < KEPT_COLOUR * max(old_colour, new_colour):
            return "same"
    return "covered" if (new_detail < BARER * old_detail)[visible].mean() > 0.5 else "turned"


def local_detail(picture: Picture) -> Plane:
    """Return the root mean square of the gradient around each point, and at least a third of `LEAST_DETAIL`."""
    squares = ndimage.uniform_filter(np.square(gradients(picture[0])).sum(axis=0), DETAIL_WINDOW)
    return np.sqrt(np.maximum(squares, (LEAST_DETAIL / 3) ** 2))


def shifted_likenesses(first: NDArray[np.complex64], second: NDArray[np.complex64]) -> NDArray[np.float32]:
    """Return the `likeness` of edges (..., rows, columns) under every shift, which wraps around."""
    products = fft.ifft2(fft.fft2(first).conj() * fft.fft2(second)).real
    sizes = [np.linalg.norm(each, axis=(-2, -1), keepdims=True) for each in (first, second)]
    return products / np.maximum(sizes[0] * sizes[1], 1e-6)


def _has_moved(old: NDArray[np.complex64], new: NDArray[np.complex64]) -> bool:
    """Tell whether the edges fit better when they are shifted, either as a whole or in most blocks."""
    if _fits_better_shifted(old, new):
        return True
    rows, columns = (side // BLOCKS for side in old.shape)
    if min(rows, columns) < 2 * DETAIL_WINDOW:  # Smaller blocks would fit somewhere by chance.
        return False
    blocks = (each[: BLOCKS * rows, : BLOCKS * columns].reshape(BLOCKS, rows, BLOCKS, columns) for each in (old, new))
    return bool(_fits_better_shifted(*(each.swapaxes(1, 2) for each in blocks)).sum() >= MOVED_BLOCKS)


def _fits_better_shifted(old: NDArray[np.complex64], new: NDArray[np.complex64]) -> Mask:
    found = shifted_likenesses(old, new)
    return found.max(axis=(-2, -1)) > np.maximum(found[..., 0, 0] + BETTER_SHIFTED, 2 * UNLIKE)


def _edges_are_spread(edges: NDArray[np.complex64]) -> bool:
    """Tell whether the clear edges reach over more than half of the picture's width or height."""
    is_clear = np.abs(edges) > 0.5
    return bool(is_clear.any(axis=0).mean() > 0.5 or is_clear.any(axis=1).mean() > 0.5)
