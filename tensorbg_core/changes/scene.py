"""Remember how each point of a scene looks, and find the places that have come to look otherwise.

Each point has its known look and one rival. A snapshot that shows the rival is a vote for it, and one that shows
neither, as when someone walks by, is a vote against. A rival that keeps its majority for long enough takes over.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from scipy import ndimage

from tensorbg_core.changes.light import Picture, Plane, Relighting, distance, gradients
from tensorbg_core.changes.view import BARER, DETAIL_WINDOW, LEAST_DETAIL, edge_directions, likeness, local_detail
from tensorbg_core.image.packed_masks import Mask

Kind = Literal["appeared", "disappeared", "changed", "covered", "uncovered", "turned"]

# A point is different if it differs by more than all of these.
LEAST_DIFFERENCE = 0.08
LEAST_LEVELS = 4  # of Y, which matters in the dark
NOISE_MULTIPLE = 4
RESTLESSNESS_MULTIPLE = 3

RESTLESSNESS_RATE = 0.1  # for each snapshot
RIVAL_TOLERANCE = 0.3  # of the rival's own difference from the known look
LEAST_VOTES = 3
LEAST_AGE = 2  # snapshots that showed the known look. With fewer, that was a passer-by and its going is no change.
LEAST_POINTS = 4  # The blur spreads even a tiny object over so many.
LEAST_STEADY = 0.05  # of the picture. Light that was fitted to less would not hold for the rest.
RIPE_SHARE = 0.6  # of a place's points, which must have a rival that has lasted
CORE = 0.45  # of the greatest difference in a place. The blur leaves about half of it at an object's outline.
STRAGGLERS = 0.1  # of a place's points. Their times are left out, since they may have been restless anyway.
LIGHT_JUMP = 0.05  # the mean change by relighting, between two snapshots
NUDGE = 0.2  # points. The fit of so large a shift leaves errors along sharp edges.
COVERED_SHARE = 0.2  # of the picture. If so much of it goes bare in one piece, something is in front of the lens.
COMMOTION = 0.02  # the share of the other points that changed at the same time
SAME_OUTLINE, SAME_TEXTURE, TEXTURE_POINTS = 0.6, 0.75, 20
LEAST_COLOUR = 0.01  # the standard deviation of chroma. Below it a picture is grey, and hue tells nothing.
SHADOW_HUE, DEEPEST_SHADOW = 0.25, 1.0  # the most that a shadow changes hue, as a share of brightness; and brightness
CONTINUING = 0.2  # of the points around a place
MORE_EDGES = 1.25
SQUARE = np.ones((3, 3), bool)


class Candidate(NamedTuple):
    """A lasting change, which may yet turn out to be one of light. Times are those of snapshots."""

    kind: Kind
    points: Mask
    before_time: int
    after_time: int
    before: Picture
    after: Picture
    strength: float = np.inf  # its difference, as a multiple of the least that counts there
    is_calm: bool = True  # The light and the rest of the picture stayed as they were.
    has_new_outline: bool = True
    may_be_shadow: bool = False
    is_indirect: bool = False  # In between, the camera showed another kind of picture, such as infrared.

    @property
    def is_whole_view(self) -> bool:
        return bool(np.isinf(self.strength))


class Scene:
    """What a camera shows in one kind of light. `lasting` is in the unit of the times."""

    def __init__(self, time: int, picture: Picture, visible: Mask, lasting: int, sensitivity: float) -> None:
        self.known, self._rival = picture, picture
        self._lasting, self._sensitivity = lasting, sensitivity
        self._age, self._votes = visible.astype(np.int64), np.zeros(visible.shape, np.int64)
        self._known_until, self._rival_since = np.full(visible.shape, time), np.full(visible.shape, time)
        self._restlessness = np.zeros(visible.shape, np.float32)
        self._light_jumped = self.resumed = time  # the last times at which these happened

    def forget(self, points: Mask) -> None:
        """Take whatever these points show next for their known look."""
        self._age[ndimage.binary_dilation(points, SQUARE, 2)] = 0

    def see(self, time: int, picture: Picture, visible: Mask) -> list[Candidate]:
        """Take in the next picture, and return the changes that have now lasted."""
        is_known = visible & (self._age > 0)
        light = self._fit_light(picture, is_known, visible)
        known, rival = light(self.known), light(self._rival) if self._votes.any() else picture
        if distance(known, self.known).mean() > LIGHT_JUMP or light.shift > NUDGE:
            self._light_jumped = time
        difference, least = distance(picture, known), self._least_difference(picture, known, light.noise)
        differs = is_known & (difference > least)
        tolerance = np.maximum(RIVAL_TOLERANCE * difference, least / 2)
        supports = differs & (self._votes > 0) & (distance(picture, rival) < tolerance)
        self._votes = np.where(supports, self._votes + 1, (self._votes - 1) * differs)
        is_new_rival = differs & (self._votes <= 0)
        self._votes[is_new_rival], self._rival_since[is_new_rival] = 1, time
        self._rival = np.where(differs & ~is_new_rival & ~supports, rival, picture)
        self.known = np.where(differs, known, np.where(is_known, (known + picture) / 2, picture))
        self._age = (self._age + ~differs) * visible
        self._known_until[~differs] = time
        self._restlessness += RESTLESSNESS_RATE * ~differs * (is_known * difference - self._restlessness)
        is_ripe = (self._votes >= LEAST_VOTES) & (time - self._rival_since >= self._lasting)
        return list(self._settle(time, is_ripe, least)) if is_ripe.any() else []

    def _fit_light(self, picture: Picture, is_known: Mask, visible: Mask) -> Relighting:
        """Fit it where nothing seems to have changed. A flat tone curve would explain any part that has gone bare."""
        steady = is_known & (self._votes < LEAST_VOTES - 1)
        old, new = local_detail(self.known), local_detail(picture)
        if (is_bare := new < BARER * old).mean() > COVERED_SHARE / 2:
            steady &= ~ndimage.binary_dilation(is_bare, SQUARE, 2) & (old > LEAST_DETAIL)
        return Relighting.between(self.known, picture, steady if steady.mean() > LEAST_STEADY else visible)

    def _least_difference(self, picture: Picture, known: Picture, noise: float) -> Plane:
        rounding = LEAST_LEVELS * np.exp(-np.maximum(picture[0], known[0]))
        usual = np.maximum(rounding, RESTLESSNESS_MULTIPLE * self._restlessness)
        return np.maximum(usual, max(LEAST_DIFFERENCE, NOISE_MULTIPLE * noise)) / np.float32(self._sensitivity)

    def _settle(self, time: int, is_ripe: Mask, least: Plane) -> Iterator[Candidate]:
        """Let the rivals take over in each place where most of them have lasted."""
        is_held = self._votes >= LEAST_VOTES - 1
        places, _ = ndimage.label(is_held, SQUARE)
        ripe, sizes = np.bincount(places[is_ripe], minlength=places.max() + 1), np.bincount(places.ravel())
        difference = distance(self.known, self._rival)
        for number in np.flatnonzero(ripe >= np.maximum(RIPE_SHARE * sizes, 1)):
            place = places == number
            core = place & (difference >= CORE * np.quantile(difference[place], 0.9))
            if sizes[number] >= LEAST_POINTS and np.median(self._age[core]) >= LEAST_AGE:
                strength = float(np.quantile((difference / least)[core], 0.8))
                if not _keeps_its_texture(self.known, self._rival, core):
                    yield self._describe(core, is_held & ~place, strength)
            self.known = np.where(place, self._rival, self.known)
            self._age[place], self._votes[place], self._known_until[place] = self._votes[place], 0, time

    def _describe(self, core: Mask, others: Mask, strength: float) -> Candidate:
        start = int(np.quantile(self._known_until[core], STRAGGLERS, method="lower"))
        stop = int(np.quantile(self._rival_since[core], 1 - STRAGGLERS, method="higher"))
        around = ndimage.binary_dilation(core, SQUARE)
        before, after = self.known, np.where(around & (self._votes > 0), self._rival, self.known)
        together = others & (self._rival_since > start) & (self._rival_since <= stop)
        rim = around & ~ndimage.binary_erosion(core, SQUARE)
        kind = _kind_of(before, after, core, rim)
        return Candidate(
            kind=kind,
            points=core,
            before_time=start,
            after_time=stop,
            before=before,
            after=after,
            strength=strength,
            is_calm=self._light_jumped <= start and together.mean() < COMMOTION,
            has_new_outline=likeness(edge_directions(before, rim), edge_directions(after, rim)) < SAME_OUTLINE,
            may_be_shadow=kind not in ("covered", "uncovered") and _may_be_shadow(before, after, core),
            is_indirect=self.resumed > start,
        )


def _kind_of(before: Picture, after: Picture, place: Mask, rim: Mask) -> Kind:
    """Name a change by the edges along its rim or, if it takes much of the picture, by the detail within it."""
    if place.mean() > COVERED_SHARE and (inside := ndimage.binary_erosion(place, SQUARE, DETAIL_WINDOW)).any():
        old_detail, new_detail = (local_detail(each)[inside].mean() for each in (before, after))
        if min(old_detail, new_detail) < BARER * max(old_detail, new_detail):
            return "covered" if new_detail < old_detail else "uncovered"
    old_edges, new_edges = (np.linalg.norm(gradients(each)[..., rim]) for each in (before, after))
    if max(old_edges, new_edges) > MORE_EDGES * min(old_edges, new_edges):
        return "appeared" if new_edges > old_edges else "disappeared"
    return "changed"


def _may_be_shadow(before: Picture, after: Picture, place: Mask) -> bool:
    """Tell whether a place only grew lighter or darker, and both tones go on beyond it, as at the edge of a shadow.

    A thing differs from nearly all that is around it. What lies outside the picture may have either tone.
    """
    old, new = before[:, place].mean(axis=1), after[:, place].mean(axis=1)
    brightness, hue = abs(new[0] - old[0]), np.linalg.norm((new - old)[1:])
    if before[1:].std(axis=(1, 2)).max() < LEAST_COLOUR or not hue / SHADOW_HUE < brightness < DEEPEST_SHADOW:
        return False
    if ((after[0] > before[0])[place] != (new[0] > old[0])).any():
        return False
    wider = np.pad(place, 2)
    ring = ndimage.binary_dilation(wider, SQUARE, 2) & ~ndimage.binary_dilation(wider, SQUARE)
    tones = np.pad(before[0], 2, constant_values=np.nan)[ring] - (old[0] + new[0]) / 2
    return bool(max((tones > 0).mean(), (tones < 0).mean()) < 1 - CONTINUING)


def _keeps_its_texture(before: Picture, after: Picture, place: Mask) -> bool:
    """Tell whether the same pattern shows inside a large place, as it does under a shadow or a lamp."""
    inside = ndimage.binary_erosion(place, SQUARE, 2)
    if inside.sum() < TEXTURE_POINTS:
        return False
    return likeness(edge_directions(before, inside), edge_directions(after, inside)) > SAME_TEXTURE
