"""The backgrounds of a window: one for each scene among its samples."""

from bisect import bisect_right

import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_core.methods.lookahead.fit.background import Aligned, Background, Samples
from tensorbg_core.methods.lookahead.fit.colour_kernels import Gaussians
from tensorbg_core.methods.lookahead.fit.colours import distances, widened
from tensorbg_core.methods.lookahead.fit.scenes import scenes
from tensorbg_core.methods.lookahead.settings import Lookahead


class Window:
    """Serves frames in rising order, and fits a scene when its first frame comes."""

    def __init__(self, pictures: dict[int, Bytes], method: Lookahead, still: int) -> None:
        """`pictures` are the undamaged samples, by rising frame number. There is at least one."""
        self._numbers, self._method, self._still = list(pictures), method, still
        self._pictures = np.stack(list(pictures.values()))
        samples = Samples(self._pictures, method)
        self._scenes = (
            scenes(samples.sketches, samples.patches, samples.gains)
            if method.uses("scenes")
            else [range(len(pictures))]
        )
        self._fitted = {self._scenes[0]: Background(samples, method)} if len(self._scenes) == 1 else {}
        self._settled: tuple[tuple[range, int], Gaussians | None] | None = None

    def view(self, number: int, cells: Bytes) -> tuple[Aligned, Gaussians, Gaussians | None]:
        """A frame aligned to its background, that background's colours, and those with objects that have settled."""
        sample = max(0, bisect_right(self._numbers, number) - 1)
        place = bisect_right(self._scenes, sample, key=lambda scene: scene.start) - 1
        changing = number > self._numbers[self._scenes[place][-1]]
        possible = self._scenes[place : place + 1 + changing]
        self._fitted = {
            scene: self._fitted.get(scene)
            or Background(Samples(self._pictures[scene.start : scene.stop], self._method), self._method)
            for scene in possible
        }
        aligned = {scene: background.align(cells) for scene, background in self._fitted.items()}
        scene = min(possible, key=lambda s: _misfit(aligned[s], self._fitted[s])) if possible[1:] else possible[0]
        moment = scene, min(max(sample - scene.start, 0), len(scene) - 1)
        if not self._settled or self._settled[0] != moment:
            self._settled = moment, self._fitted[scene].settled(moment[1], self._still)
        return aligned[scene], self._fitted[scene].colours, self._settled[1]


def _misfit(aligned: Aligned, background: Background) -> int:
    return int(
        np.count_nonzero(distances(aligned.relit.cells, widened(aligned.relit.cells), background.colours).usual > 2)
    )
