"""Training examples: the product's own evidence for some frames of each clip, with their labels, kept on disk."""

import zlib
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_core.methods.lookahead.cells import Y
from tensorbg_core.methods.lookahead.constants import GROUP, SCORE_BLOCK
from tensorbg_core.methods.lookahead.masks import moved
from tensorbg_core.methods.lookahead.score.evidence import Evidence, EvidenceSource
from tensorbg_core.methods.lookahead.score.evidence_kernels import PLANES
from tensorbg_core.methods.lookahead.score.network import new_inputs
from tensorbg_core.methods.lookahead.score.network_kernels import PLANAR_RUN
from tensorbg_core.methods.lookahead.settings import Lookahead
from training.copies.clips import Clip, altered_clip, drawn_clip, plain_clip
from training.scenes import FOREGROUND, UNKNOWN, Scene

PLAIN_EXAMPLES = 12  # frames of each unaltered window
# The copies are far more crowded than real footage, so their fit often takes an object for the scene. A network that
# sees all of those places learns to doubt clear objects. Only one clip in this many keeps its labels there.
MISFIT_CLIPS = 4
MISFIT_LEVELS = 3  # how much better than any picture of the scene an object must match the fitted background


class Examples(NamedTuple):
    """The judged frames of one clip, padded to whole blocks."""

    planes: Bytes  # (frames, rows, columns, planes)
    labels: Bytes  # (frames, rows, columns)
    changed: np.ndarray  # (frames, rows, columns) of groups: where the product would look


class Recipe(NamedTuple):
    """Names a clip, and so seeds it."""

    kind: str  # "altered" or "plain" for a real scene, and otherwise a kind that `drawn_clip` knows
    scene: str  # empty for drawn clips
    number: int

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.scene}-{self.number}"


def all_planes(evidence: Evidence) -> Bytes:
    """Return the evidence for every cell, as (rows, columns, planes)."""
    inputs = new_inputs(evidence.ground.shape)
    rows, columns = inputs.shape[:2]
    evidence.describe(np.ones((rows // SCORE_BLOCK, columns // SCORE_BLOCK), bool), inputs)
    runs = inputs.view(np.int16).astype(np.uint8).reshape(rows, -1, len(PLANES) // 2, PLANAR_RUN, 2)
    return runs.swapaxes(2, 3).reshape(rows, columns, len(PLANES))


def misfitted(clip: Clip, ground: Bytes) -> np.ndarray:
    """Mark the cells in which `ground`, the Y of the fitted background, shows an object and not the scene."""
    from_object, from_scene = np.full((2, *ground.shape), 255, np.uint8)
    for number, labels in clip.sample_labels.items():
        apart = cv2.blur(cv2.absdiff(clip.cells[number][Y], ground), (5, 5))
        np.minimum(from_object, apart, out=from_object, where=labels == FOREGROUND)
        np.minimum(from_scene, apart, out=from_scene, where=labels != FOREGROUND)
    wrong = cv2.subtract(from_scene, from_object) > MISFIT_LEVELS
    return cv2.dilate(cv2.medianBlur(wrong.view(np.uint8), 5), np.ones((5, 5), np.uint8)).view(np.bool_)


def examples_of(clip: Clip, keep_misfits: bool) -> Examples:
    """Gather the evidence for a clip. Unless `keep_misfits`, cells whose background is an object get no label."""
    samples = {number: clip.cells[number] for number in clip.schedule.samples(min(clip.labels))}
    source, found = EvidenceSource(samples, Lookahead(), clip.schedule), []
    for number, labels in clip.labels.items():
        evidence = source.evidence(number, clip.cells)
        if not keep_misfits:
            labels = np.where(misfitted(clip, moved(evidence.ground, evidence.shift)), UNKNOWN, labels)
        down, right = evidence.shift
        padding = [
            (0, GROUP * groups - length) for groups, length in zip(evidence.changed.shape, labels.shape, strict=True)
        ]
        aligned = np.pad(moved(labels, (-down, -right)), padding, constant_values=UNKNOWN)
        found.append((all_planes(evidence), aligned, evidence.changed))
    return Examples(*map(np.stack, zip(*found, strict=True)))


def make_clip(recipe: Recipe, scenes: dict[str, Scene]) -> Clip:
    random = np.random.default_rng(zlib.crc32(recipe.name.encode()))
    if not recipe.scene:
        return drawn_clip(random, recipe.kind)
    scene = scenes[recipe.scene]
    if recipe.kind == "plain":
        return plain_clip(random, scene, PLAIN_EXAMPLES)
    # Objects come only from the scene's own fold, so that holding out a fold holds out its objects too.
    donors = [other for other in scenes.values() if other.fold == scene.fold and other.is_labelled]
    return altered_clip(random, scene, donors)


def write_examples(recipe: Recipe, scenes: dict[str, Scene], folder: Path) -> None:
    """Make a clip's examples, unless they are there."""
    if not (folder / f"{recipe.name}.{Examples._fields[-1]}.npy").exists():
        examples = examples_of(make_clip(recipe, scenes), keep_misfits=recipe.number % MISFIT_CLIPS == 0)
        for field, array in examples._asdict().items():
            np.save(folder / f"{recipe.name}.{field}.npy", array)


def read_examples(recipe: Recipe, folder: Path) -> Examples:
    """The planes are mapped into memory, not read."""
    planes, labels, changed = (folder / f"{recipe.name}.{field}.npy" for field in Examples._fields)
    return Examples(np.load(planes, mmap_mode="r"), np.load(labels), np.load(changed))
