"""Distances and means of tensor fields against pyRiemann, on one core."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from pyriemann.geometry import distance, mean  # type: ignore[import-untyped]
from threadpoolctl import threadpool_limits

from tensorbg import geometry
from tensorbg_core.geometry.metrics import MEAN_TOLERANCE
from tensorbg_core.image.structure_tensor import StructureTensor
from tensorbg_core.image.tiles import Box

Field = NDArray[np.float64]
Call = Callable[[], Field]

FRAMES = 16  # in a mean, taken evenly from each sequence
STRIDE = 4  # the store's default
RUN = 32  # pyRiemann's means are too slow for all points, so they are taken on evenly spaced runs of this many
ROUNDS = 3


def _tensors(sequence: Path) -> Field:
    """(FRAMES, points, 5, 5), as a store holds them."""
    paths = sorted((sequence / "input").iterdir())
    fields = []
    for path in islice(paths, 0, len(paths) // FRAMES * FRAMES, len(paths) // FRAMES):
        picture = np.ascontiguousarray(np.asarray(cv2.imread(str(path)))[..., ::-1])
        points = Box(0, 0, picture.shape[0] // STRIDE, picture.shape[1] // STRIDE)
        fields.append(StructureTensor(0.7, 100).field(picture, points, STRIDE).reshape(-1, 15))
    return geometry.from_components(np.stack(fields)).astype(np.float64)


def _cases(tensors: Field) -> Iterator[tuple[str, int, Call, Call]]:
    """Name, matrices, our call and pyRiemann's. Each gets one contiguous array, with the axes in its own order."""
    x, y = tensors[FRAMES // 4], tensors[3 * FRAMES // 4]
    for metric, peer in ("log", "logeuclid"), ("affine", "riemann"), ("euclid", "euclid"):
        theirs = getattr(distance, f"distance_{peer}")
        yield f"distance, {metric}", len(x), partial(geometry.distance, x, y, metric), partial(theirs, x, y)
    runs = tensors[:, : len(x) // RUN * RUN].reshape(FRAMES, -1, RUN, 5, 5)
    for metric, theirs, every in (
        ("log", mean.mean_logeuclid, 4),
        ("affine", partial(mean.mean_riemann, tol=MEAN_TOLERANCE), 40),
        ("euclid", mean.mean_euclid, 1),
    ):
        samples = np.ascontiguousarray(runs[:, ::every]).reshape(FRAMES, -1, 5, 5)
        by_point = np.ascontiguousarray(samples.swapaxes(0, 1))
        ours = partial(geometry.mean, samples, metric)
        yield f"mean of {FRAMES}, {metric}", len(by_point), ours, partial(theirs, by_point)


def _timed(call: Call) -> tuple[float, Field]:
    start = time.process_time()
    result = call()
    return time.process_time() - start, result


def report(data: Path) -> None:
    """Print the best processor time of a few alternating rounds, which leaves out compiling."""
    tensors = np.concatenate([_tensors(path.parent) for path in sorted(data.glob("labelled/*/input"))], axis=1)
    print("| Operation | Points | tensorbg, ns a point | pyRiemann, ns a point | Ratio | Largest difference |")
    print("|---|--:|--:|--:|--:|--:|")
    with threadpool_limits(1):
        for name, points, ours, theirs in _cases(tensors):
            ours()
            times = np.empty((ROUNDS, 2))
            for row in times:
                (row[0], found), (row[1], expected) = _timed(ours), _timed(theirs)
            factor = np.sqrt(2) if name == "distance, affine" else 1  # the paper's convention
            difference = np.abs(found * factor - expected).max() / np.abs(expected).max()
            own, peer = times.min(axis=0) * 1e9 / points
            print(f"| {name} | {points:,} | {own:,.0f} | {peer:,.0f} | {peer / own:.1f} | {difference:.0e} |")
