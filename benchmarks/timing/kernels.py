"""The matrix logarithm against NumPy, and the cut against PyMaxflow, on one core."""

import time
from collections.abc import Callable
from pathlib import Path

import maxflow
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import footage
from benchmarks.tables import header, row
from tensorbg_core.geometry import from_components
from tensorbg_core.geometry.rational_log import log_blocks, model_resolvents
from tensorbg_core.graphcut.cut import Cutter, Mask, Scores
from tensorbg_core.image.structure_tensor import LARGEST_TRACE, StructureTensor
from tensorbg_core.image.tiles import Box
from tensorbg_core.methods.base import Unit
from tensorbg_core.methods.mixtures.model import LogEuclideanMixture
from tensorbg_core.methods.mixtures.settings import TensorLog
from tensorbg_core.sample_cache import SampleCache
from tensorbg_core.simd.compiler import LANES, aligned
from tensorbg_storage.footage import ArrayFootage

METHOD = TensorLog()


def _best(call: Callable[[], object], rounds: int = 3) -> float:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def _eigh_log(matrices: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * np.log(values)[..., None, :]) @ vectors.mT


def _logarithm(data: Path) -> None:
    tensor = StructureTensor(METHOD.sigma, METHOD.epsilon)
    pictures = [sequence.frames[len(sequence.frames) // 2] for sequence in footage.sequences(data)]
    flat = np.concatenate([tensor.field(p, Box.whole(p.shape[:2]).sampled(2), 2).reshape(-1, 15) for p in pictures])
    flat = flat[: len(flat) // LANES * LANES]
    blocks, out = aligned((2, len(flat) // LANES, 15, LANES))
    blocks[:] = flat.reshape(-1, LANES, 15).mT
    resolvents, matrices = model_resolvents(tensor.epsilon, tensor.epsilon + LARGEST_TRACE), from_components(flat)
    ours, theirs = _best(lambda: log_blocks(blocks, resolvents, out), 20), _best(lambda: _eigh_log(matrices))
    error = np.linalg.norm(from_components(out.mT.reshape(-1, 15)) - _eigh_log(matrices.astype(float)), axis=(1, 2))
    times = (f"{1e9 * seconds / len(flat):,.1f}" for seconds in (ours, theirs))
    row("Logarithm, against `eigh`", *times, f"**{theirs / ours:.0f}**", f"Frobenius error at most {error.max():.4f}")


def _pymaxflow(scores: Scores) -> Mask:
    graph = maxflow.Graph[int](scores.size, 2 * scores.size)
    nodes = graph.add_grid_nodes(scores.shape)
    graph.add_grid_edges(nodes, METHOD.smooth, np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0]]), symmetric=True)
    graph.add_grid_tedges(nodes, np.maximum(-scores, 0), np.maximum(scores, 0))
    graph.maxflow()
    return graph.get_grid_segments(nodes)


def _cuts(title: str, pictures: list[Scores]) -> None:
    cutters = {scores.shape: Cutter(scores.shape, METHOD.smooth) for scores in pictures}
    ours = _best(lambda: [cutters[scores.shape].cut(scores) for scores in pictures])
    theirs = _best(lambda: [_pymaxflow(scores) for scores in pictures], 2)
    same = sum(np.array_equal(cutters[scores.shape].cut(scores), _pymaxflow(scores)) for scores in pictures)
    times = (f"{1e9 * seconds / sum(scores.size for scores in pictures):,.1f}" for seconds in (ours, theirs))
    row(title, *times, f"**{theirs / ours:.1f}**", f"{same} of {len(pictures)} masks equal")


def _real_scores(sequence: footage.Sequence) -> list[Scores]:
    """Ten frames from the first 400."""
    frames, whole = range(min(400, len(sequence.frames))), Box.whole(sequence.frames.shape[1:3])
    model = LogEuclideanMixture(METHOD, ArrayFootage(sequence.frames))
    scored = zip(frames, model.score(Unit(frames, SampleCache(), whole), whole), strict=True)
    return [each.scores.copy() for number, each in scored if (number + 1) % (len(frames) // 10) == 0]


def report(data: Path) -> None:
    header("Kernel", "ns a pixel", "Peer", "Ratio", "Agreement")
    with threadpool_limits(1):
        _logarithm(data)
        _cuts("Cut, against PyMaxflow", [scores for s in footage.sequences(data) for scores in _real_scores(s)])
        _cuts("Cut of pure noise", [np.random.default_rng(0).integers(-64, 65, (540, 960), np.int16)])
