"""The backgrounds of a window: one for each scene among its samples."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_core.methods.lookahead.fit.background import Background, Samples
from tensorbg_core.methods.lookahead.fit.colours import distances, widened
from tensorbg_core.methods.lookahead.fit.scenes import by_camera_mode, is_grey, scenes
from tensorbg_core.methods.lookahead.settings import Lookahead


class Moment(NamedTuple):
    """A frame's background, and the last of that background's samples that is not later than the frame."""

    background: Background
    sample: int


class Window:
    """Finds the background for each frame, in rising order. A scene is fitted when its first frame comes."""

    def __init__(self, pictures: dict[int, Bytes], method: Lookahead) -> None:
        """`pictures` are the cells of the undamaged samples, by rising frame number. There must be at least one."""
        groups = by_camera_mode(pictures) if method.uses("scenes") else [pictures]
        self._modes = [_CameraMode(group, method) for group in groups]

    def moment(self, number: int, cells: Bytes) -> Moment:
        """Return the background of a frame, given its number and its cells."""
        daylight, infrared = self._modes[0], self._modes[-1]
        mode = infrared if infrared is not daylight and is_grey(cells) else daylight
        return mode.moment(number, cells)


class _CameraMode:
    """The scenes that follow one another in daylight, or in infrared."""

    def __init__(self, pictures: dict[int, Bytes], method: Lookahead) -> None:
        self._numbers, self._method = list(pictures), method
        self._pictures = np.stack(list(pictures.values()))
        samples = Samples(self._pictures, method)
        self._scenes = [range(len(pictures))]
        if method.uses("scenes"):
            self._scenes = scenes(samples.features, samples.patches, samples.gains)
        self._fitted = {self._scenes[0]: Background(samples, method)} if len(self._scenes) == 1 else {}

    def moment(self, number: int, cells: Bytes) -> Moment:
        """During a change of scene, a frame gets the background that fits its cells best."""
        sample = max(0, bisect_right(self._numbers, number) - 1)
        place = bisect_right(self._scenes, sample, key=lambda scene: scene.start) - 1
        changing = number > self._numbers[self._scenes[place][-1]]
        possible = self._scenes[place : place + (2 if changing else 1)]
        self._fitted = {scene: self._fitted.get(scene) or self._fit(scene) for scene in possible}
        scene = min(possible, key=lambda s: _misfit(cells, self._fitted[s])) if len(possible) > 1 else possible[0]
        return Moment(self._fitted[scene], min(max(sample - scene.start, 0), len(scene) - 1))

    def _fit(self, scene: range) -> Background:
        return Background(Samples(self._pictures[scene.start : scene.stop], self._method), self._method)


def _misfit(cells: Bytes, background: Background) -> int:
    aligned = background.align(cells).relit.cells
    return int(np.count_nonzero(distances(aligned, widened(aligned), background.colours).usual > 2))
