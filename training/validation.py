"""Scoring each sequence with weights that have never seen its scene, through the product's own model."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.footage import encode, resized
from benchmarks.tables import header, row
from tensorbg.evaluation.confusion import Confusion
from tensorbg.evaluation.masks import labels
from tensorbg_core.footage import Footage
from tensorbg_core.image.tiles import Box
from tensorbg_core.methods.base import Unit
from tensorbg_core.methods.lookahead.model import LookaheadModel
from tensorbg_core.methods.lookahead.score.network import read_weights
from tensorbg_core.methods.lookahead.settings import Lookahead
from tensorbg_core.sample_cache import SampleCache
from tensorbg_storage.footage import open_footage
from training.scenes import Scene
from training.stages import Training, pool

FLAGGED = 0.0005  # a frame of an empty scene is flagged if more than this share of it is foreground


def masks_of(footage: Footage, frames: range, weights: Path, without: str = "") -> Iterator[np.ndarray]:
    """Yield the masks that the product would store for these frames, if it had these weights."""
    model = LookaheadModel(Lookahead(without=without), footage)
    model.weights = read_weights(weights)
    return (np.asarray(found.mask) for found in model.detect(Unit(frames, SampleCache(), Box.whole(footage.shape))))


def confusion(scene: Scene, weights: Path, video: Path | None = None, without: str = "") -> Confusion:
    """Score all the labelled frames of a scene, or of a `video` that is a copy of it at another size."""
    footage, truths = open_footage([str(video)], None) if video else scene.source, dict(labels(scene.path))
    frames, total = range(min(truths), max(truths) + 1), Confusion()
    for number, mask in zip(frames, masks_of(footage, frames, weights, without), strict=True):
        if number in truths:
            total += Confusion.of(
                mask, cv2.resize(truths[number], mask.shape[::-1], None, 0, 0, cv2.INTER_NEAREST_EXACT)
            )
    return total


def enlarged(scene: Scene) -> Path:
    """Return a copy of a scene as H.264 with 1,080 lines."""
    path, source = scene.cache / f"{scene.name}-1080.mp4", scene.source
    if not path.exists():
        size, partial = (2 * round(540 * source.shape[1] / source.shape[0]), 1080), path.with_suffix(".partial.mp4")
        encode(
            partial, resized((frame.rgb() for frame in source.frames(range(source.count))), size), round(source.rate)
        )
        partial.replace(path)
    return path


def _scores(training: Training, name: str, enlarge: bool) -> list[float]:
    scene = training.scenes[name]
    weights = training.last_stage(scene.fold)
    if not scene.is_labelled:
        masks = masks_of(scene.source, range(len(scene.frames)), weights)
        shares = np.array([np.count_nonzero(mask) / mask.size for mask in masks])
        return [float((shares > FLAGGED).mean()), float(shares.mean())]
    found = confusion(scene, weights)
    scores = [found.precision, found.recall, found.f]
    return [*scores, confusion(scene, weights, enlarged(scene)).f] if enlarge else scores


def report(training: Training, enlarge: bool) -> None:
    """Train a network without each fold, and print the scores of the scenes that it did not see."""
    training.weights(training.folds)
    with pool() as workers:
        futures = {name: workers.submit(_scores, training, name, enlarge) for name in training.scenes}
        scores = {name: future.result() for name, future in futures.items()}
    titles = ["Precision", "Recall", "F"]
    if enlarge:
        titles.append("F at 1080p")
    for is_labelled, columns in (True, titles), (False, ["Share of frames flagged", "Share of pixels"]):
        if scenes := [scene for scene in training.scenes.values() if scene.is_labelled == is_labelled]:
            header("Held out", "Fold", *columns)
            for scene in scenes:
                row(scene.name, scene.fold, *scores[scene.name])
            row("Mean", "", *np.mean([scores[scene.name] for scene in scenes], axis=0))
