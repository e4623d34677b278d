"""Minimum cuts by PyMaxflow and by trying every set, and total-variation denoising by its dual."""

import itertools

import maxflow
import numpy as np
from scipy.optimize import lsq_linear


def energy(mask, scores, smooth):
    perimeter = np.count_nonzero(mask[1:] != mask[:-1]) + np.count_nonzero(mask[:, 1:] != mask[:, :-1])
    return smooth * int(perimeter) - int(scores[mask].sum(dtype=np.int64))


def some_minimiser(scores, smooth):
    graph = maxflow.Graph[float]()  # whole numbers of this size are exact in float64
    nodes = graph.add_grid_nodes(scores.shape)
    graph.add_grid_edges(nodes, smooth, structure=np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0]]), symmetric=True)
    graph.add_grid_tedges(nodes, np.maximum(-scores.astype(float), 0), np.maximum(scores.astype(float), 0))
    graph.maxflow()
    return graph.get_grid_segments(nodes)


def smallest_minimiser(scores, smooth):
    """A charge for area, too small to outweigh one unit of energy, leaves this one as the only minimiser."""
    scale = scores.size + 1
    return some_minimiser(scores.astype(np.int64) * scale - 1, smooth * scale)


def smallest_of_all_sets(scores, smooth):
    masks = (np.reshape(bits, scores.shape) for bits in itertools.product([False, True], repeat=scores.size))
    return min(masks, key=lambda mask: (energy(mask, scores, smooth), mask.sum()))


def total_variation(picture, weight):
    """The H that minimises ½‖G − H‖² + λ‖DH‖₁. It is G − Dᵀp for the p within ±λ that makes it shortest."""
    units = np.eye(picture.size).reshape(-1, *picture.shape)
    transposed = np.hstack([np.diff(units, axis=axis).reshape(picture.size, -1) for axis in (1, 2)])
    dual = lsq_linear(transposed, picture.ravel(), (-weight, weight), method="bvls", tol=1e-14)
    return picture - (transposed @ dual.x).reshape(picture.shape)
