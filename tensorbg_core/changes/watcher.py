"""Go through the snapshots of one camera in order, and find what changes for good."""

from typing import NamedTuple

import numpy as np

from tensorbg_core.changes.light import Picture, picture_of
from tensorbg_core.changes.scene import LEAST_VOTES, Candidate, Kind, Scene
from tensorbg_core.changes.view import View, compare_views
from tensorbg_core.image.packed_masks import Mask
from tensorbg_core.snapshots import Snapshot

GREY_CHROMA = 3  # Three quarters of an infrared picture's points are within this of its usual chroma.
DIM_LUMA = 70  # Nine tenths of a dim picture's points are darker than this.
LEAST_POINTS = 16  # Light cannot be fitted to fewer.


class Lighting(NamedTuple):
    """Pictures are compared only with those of the same kind, since the others show things too differently."""

    is_grey: bool
    is_dim: bool

    @classmethod
    def of(cls, snapshot: Snapshot, visible: Mask) -> "Lighting":
        values = np.sort(snapshot[visible][::3].astype(np.int16), axis=0)
        spread = (values[len(values) * 7 // 8, 1:] - values[len(values) // 8, 1:]).max()
        return cls(bool(spread < GREY_CHROMA), bool(values[len(values) * 9 // 10, 0] < DIM_LUMA))


class _Spell(NamedTuple):
    """Consecutive snapshots whose view is not the expected one."""

    view: View
    since: int
    first: Picture
    length: int


class Watcher:
    """Finds lasting changes in snapshots of one size.

    Parameters
    ----------
    lasting
        For how long a change must stay, in the unit of the times. It must also show in three snapshots.
    sensitivity
        At 2, a change needs half the usual contrast.
    """

    def __init__(self, lasting: int, sensitivity: float = 1) -> None:
        self._lasting, self._sensitivity = lasting, sensitivity
        self._scenes: dict[Lighting, Scene] = {}
        self._current: Scene | None = None
        self._expected: View = "same"
        self._last_expected: tuple[int, Picture] | None = None
        self._spell: _Spell | None = None

    def see(self, time: int, snapshot: Snapshot) -> list[Candidate]:
        """Take in the next snapshot, and return the changes that have now lasted."""
        picture, visible = picture_of(snapshot)
        if visible.sum() < LEAST_POINTS:
            return []
        view = compare_views(self._current.known, picture, visible) if self._current else "same"
        lighting = Lighting.of(snapshot, visible)
        if view != "same" and (other := self._scenes.get(lighting)) not in (None, self._current):
            view = "same" if other and compare_views(other.known, picture, visible) == "same" else view
        found = self._follow_view(time, picture, visible, view)
        if view == "same":
            found += self._follow_scene(time, picture, visible, lighting)
        return found

    def _follow_view(self, time: int, picture: Picture, visible: Mask, view: View) -> list[Candidate]:
        if view == self._expected or self._last_expected is None:
            self._last_expected, self._spell = (time, picture), None
            return []
        spell = self._spell if self._spell and self._spell.view == view else _Spell(view, time, picture, 0)
        self._spell = spell = spell._replace(length=spell.length + 1)
        if spell.length < LEAST_VOTES or time - spell.since < self._lasting:
            return []
        kind: Kind = "uncovered" if view == "same" else view
        before_time, before = self._last_expected
        self._last_expected, self._spell = (time, picture), None
        self._expected = "covered" if view == "covered" else "same"
        if view == "turned":
            self._scenes, self._current = {}, None
        return [Candidate(kind, np.ones_like(visible), before_time, spell.since, before, spell.first)]

    def _follow_scene(self, time: int, picture: Picture, visible: Mask, lighting: Lighting) -> list[Candidate]:
        if (scene := self._scenes.get(lighting)) is None:
            self._current = self._scenes[lighting] = Scene(time, picture, visible, self._lasting, self._sensitivity)
            return []
        if scene is not self._current:
            scene.resumed, self._current = time, scene
        return scene.see(time, picture, visible)

    def accept(self, change: Candidate) -> None:
        """Take note that a change is real, so that it is not found again when another kind of light returns."""
        for scene in self._scenes.values():
            if scene is not self._current and not change.is_whole_view:
                scene.forget(change.points)
