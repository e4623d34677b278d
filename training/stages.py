"""The stages of training. Each keeps its result in the work folder, and is skipped if that is there.

A network first learns from drawn clips alone, so all folds of the cross-validation can share that stage. It then goes
on with real scenes, altered and plain, and with the drawn clips too. A short last stage teaches it to leave specks of
glitter, snow and leaves alone, and not to take a black animal for a shadow.
"""

import json
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cached_property
from multiprocessing import get_context
from pathlib import Path

import cv2
import torch
from threadpoolctl import threadpool_limits

from tensorbg_core.methods.lookahead.score.network import read_weights, write_weights
from tensorbg_flows.cluster.machine import usable_cores
from training.examples import Examples, Recipe, read_examples, write_examples
from training.fitting import Crops, fit
from training.network import Scorer, from_integers, to_integers
from training.scenes import FOREGROUND, Scene, find_scenes

DRAWN_CLIPS = {"drawn": 1200, "quiet": 380, "close": 100, "sunny": 150, "lingering": 220}  # of each kind
HARD_CLIPS = {"boating": 150, "windy": 70, "dark": 100}  # only the last stage has these
ALTERED_CLIPS, PLAIN_CLIPS = 38, 5  # of each scene
FIRST_STEPS, FIRST_RATE = 16_000, 0.015
SECOND_STEPS, SECOND_RATE, SECOND_BONUS = 9000, 0.008, 9  # the bonus is that of `loss_of` for small objects
LAST_STEPS, LAST_RATE, LAST_BONUS = 1200, 0.001, 2
# The shares of the crops that come from each kind of clip. The first stage has no real scenes.
SHARES = {"drawn": 0.26, "quiet": 0.13, "close": 0.03, "sunny": 0.04, "lingering": 0.06, "altered": 0.34, "plain": 0.14}
SHARES |= {"boating": 0.12, "windy": 0.07, "dark": 0.06}
RARELY = 0.25  # how often the clips of the next two kinds are used, against others
ENOUGH_FRAMES = 20  # clips of a scene with fewer labelled frames are much alike
OVERCROWDED = 0.3  # where objects cover more of a small clip, the background often cannot be fitted


def use_one_thread() -> None:
    """Each process has one core. The weights then do not depend on the number of cores."""
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    threadpool_limits(1)


def pool() -> ProcessPoolExecutor:
    # Without these, glibc returns each large tensor to the system, and page faults take a third of the time.
    os.environ.update(MALLOC_MMAP_THRESHOLD_=str(2**30), MALLOC_TRIM_THRESHOLD_=str(2**30))
    return ProcessPoolExecutor(usable_cores(), get_context("spawn"), use_one_thread)


class Training:
    """Trains on the footage in `data`. `effort` multiplies the numbers of clips and of steps."""

    def __init__(self, data: Path, work: Path, effort: float = 1) -> None:
        self.data, self.work, self.effort = data, work, effort
        self._examples = work / "examples"
        self._examples.mkdir(parents=True, exist_ok=True)

    def __reduce__(self) -> tuple[type, tuple[Path, Path, float]]:
        return Training, (self.data, self.work, self.effort)

    @cached_property
    def scenes(self) -> dict[str, Scene]:
        return {scene.name: scene for scene in find_scenes(self.data, self.work / "footage")}

    def check_work_folder(self) -> None:
        """Record what the work folder is for. Raise ValueError if its results were made for something else."""
        scenes = {name: {"fold": scene.fold, "frames": scene.source.count} for name, scene in self.scenes.items()}
        wanted, path = {"effort": self.effort, "scenes": scenes}, self.work / "plan.json"
        if not path.exists():
            path.write_text(json.dumps(wanted))
        recorded = json.loads(path.read_text())
        if recorded != wanted:
            other = f"--effort {recorded['effort']}" if recorded["effort"] != self.effort else "other scenes"
            raise ValueError(f"{self.work} holds results for {other}; delete it, or give another folder as --work")

    def weights(self, held_out: Sequence[int | None]) -> list[Path]:
        """Return a file of weights for each fold that is to be held out. For None, all scenes are used."""
        with pool() as workers:
            list(workers.map(self.make_examples, _in_parts(self.drawn_recipes(DRAWN_CLIPS | HARD_CLIPS))))
            first = workers.submit(self.first_stage)
            list(workers.map(self.make_examples, map(self.real_recipes, self.folds)))
            first.result()
            return list(workers.map(self.last_stage, held_out))

    @property
    def folds(self) -> list[int]:
        return sorted({scene.fold for scene in self.scenes.values()})

    def drawn_recipes(self, counts: dict[str, int] = DRAWN_CLIPS) -> list[Recipe]:
        return [Recipe(kind, "", number) for kind, count in counts.items() for number in range(self._scaled(count))]

    def real_recipes(self, fold: int) -> list[Recipe]:
        return [
            Recipe(kind, scene.name, number)
            for scene in self.scenes.values()
            if scene.fold == fold
            for kind, count in (("plain", PLAIN_CLIPS), ("altered", ALTERED_CLIPS))
            for number in range(self._scaled(count))
        ]

    def make_examples(self, recipes: list[Recipe]) -> None:
        for recipe in recipes:
            write_examples(recipe, self.scenes, self._examples)

    def first_stage(self) -> Path:
        """Train on drawn clips, and return the file of the network's state."""
        path = self.work / "drawn.pt"
        if not path.exists():
            torch.manual_seed(0)
            scorer = Scorer()
            fit(scorer, self._crops(self.drawn_recipes(), 1), self._scaled(FIRST_STEPS), FIRST_RATE)
            torch.save(scorer.state_dict(), path)
        return path

    def second_stage(self, held_out: int | None) -> Path:
        """Go on with the real scenes of all other folds, and return the file of the weights."""
        path = self.work / ("all.npz" if held_out is None else f"without-fold-{held_out}.npz")
        if not path.exists():
            scorer = Scorer()
            scorer.load_state_dict(torch.load(self.first_stage()))
            fit(scorer, self._crops(self._recipes(held_out), 2), self._scaled(SECOND_STEPS), SECOND_RATE, SECOND_BONUS)
            write_weights(path, to_integers(scorer))
        return path

    def last_stage(self, held_out: int | None) -> Path:
        """Go on with the hard clips too, and return the file of the product's weights."""
        start = self.second_stage(held_out)
        path = start.with_stem(f"finished-{start.stem}")
        if not path.exists():
            scorer = from_integers(read_weights(start))
            crops = self._crops(self._recipes(held_out) + self.drawn_recipes(HARD_CLIPS), 3)
            fit(scorer, crops, self._scaled(LAST_STEPS), LAST_RATE, LAST_BONUS)
            write_weights(path, to_integers(scorer))
        return path

    def _recipes(self, held_out: int | None) -> list[Recipe]:
        real = [recipe for fold in self.folds if fold != held_out for recipe in self.real_recipes(fold)]
        return self.drawn_recipes() + real

    def _crops(self, recipes: list[Recipe], seed: int) -> Crops:
        counts = {kind: sum(recipe.kind == kind for recipe in recipes) for kind in SHARES}
        clips = [read_examples(recipe, self._examples) for recipe in recipes]
        chances = [
            SHARES[recipe.kind] / counts[recipe.kind] * self._worth(recipe, clip)
            for recipe, clip in zip(recipes, clips, strict=True)
        ]
        return Crops(clips, chances, seed)

    def _worth(self, recipe: Recipe, clip: Examples) -> float:
        worth = 1.0
        if recipe.scene and len(self.scenes[recipe.scene].labelled_frames) < ENOUGH_FRAMES:
            worth *= RARELY
        if recipe.kind not in ("close", "plain") and (clip.labels == FOREGROUND).mean() > OVERCROWDED:
            worth *= RARELY
        return worth

    def _scaled(self, count: int) -> int:
        return max(1, round(count * self.effort))


def _in_parts(recipes: list[Recipe], size: int = 50) -> list[list[Recipe]]:
    return [recipes[start : start + size] for start in range(0, len(recipes), size)]
