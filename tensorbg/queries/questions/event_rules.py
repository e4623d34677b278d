"""The options that decide what counts as an event."""

import re
from dataclasses import dataclass, replace
from math import ceil, inf, prod
from typing import NamedTuple

from tensorbg.keywords import AreaLike, DurationLike, EventKeywords, LabelLike
from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.times import duration
from tensorbg.queries.tracks.labels import parse_labels
from tensorbg_core.errors import TensorbgError
from tensorbg_core.regions import Mask
from tensorbg_storage.footage.timing import SECOND

FLICKER = SECOND // 5  # Rain, insects and keyframes come and go faster than this, and things that move do not.
PAUSE = 1.0  # seconds: about as long as someone who walks behind a post is hidden
LEAST_PIXELS = 9


class DefaultArea(NamedTuple):
    of_frame: float
    most_of_region: float

    def pixels(self, frame: int, region: int) -> float:
        return min(max(self.of_frame * frame, LEAST_PIXELS), self.most_of_region * region)


THRESHOLD = DefaultArea(0.00005, 0.01)  # This is low, because an event begins and ends with a sliver of its object.
MIN_AREA = DefaultArea(0.0005, 0.1)


class GivenArea(NamedTuple):
    amount: float
    is_percent: bool  # of the region; otherwise the amount is in pixels


class AreaLimits(NamedTuple):
    """The rules' areas in the pixels of one store and region."""

    threshold: int
    least: float
    most: float
    graze: float = 0  # An object must have this many pixels in the region, or half of its box.


@dataclass(frozen=True)
class EventRules:
    """The parsed `keywords.EventKeywords`. None stands for a default, and durations are in nanoseconds."""

    threshold: GivenArea | None
    min_area: GivenArea | None
    max_area: GivenArea | None
    min_duration: int | None
    merge: int
    pad: int
    all_motion: bool
    label: tuple[str, ...]  # If there are any, only the objects that have one of them count.
    counts_hidden: bool  # Unless `merge` is given, an object that is out of sight for a while makes no pause.

    @classmethod
    def of(
        cls,
        threshold: AreaLike | None = None,
        min_area: AreaLike | None = None,
        max_area: AreaLike | None = None,
        min_duration: DurationLike | None = None,
        merge: DurationLike | None = None,
        pad: DurationLike | None = None,
        all_motion: bool | None = None,
        label: LabelLike | None = None,
        **unknown: object,
    ) -> "EventRules":
        if unknown:
            raise TensorbgError(
                f"unknown option {min(unknown)!r}: use one of {', '.join(EventKeywords.__annotations__)}"
            )
        if (names := parse_labels(label)) and all_motion:
            raise TensorbgError("only objects have labels, and all_motion counts scenery too; give only one of the two")
        return cls(
            threshold=_parse_area(threshold, "threshold"),
            min_area=_parse_area(min_area, "min_area"),
            max_area=_parse_area(max_area, "max_area"),
            min_duration=None if min_duration is None else duration(min_duration, "min_duration"),
            merge=duration(PAUSE if merge is None else merge, "merge"),
            pad=duration(pad or 0, "pad"),
            all_motion=bool(all_motion),
            label=names,
            counts_hidden=merge is None,
        )

    @property
    def flicker(self) -> int:
        """Activity that adds up to less time than this does not count."""
        return FLICKER if self.min_duration is None else min(FLICKER, self.min_duration)

    def object_limits(self, camera: StoredCamera, region: Mask) -> AreaLimits:
        """Return the limits for objects. By default any size counts, since the tracker has set the specks aside."""
        if self.threshold or self.min_area:
            return self.area_limits(camera, region)
        limits = replace(self, threshold=GivenArea(0, False)).area_limits(camera, region)
        return limits._replace(graze=MIN_AREA.pixels(region.size, int(region.sum())))

    def area_limits(self, camera: StoredCamera, region: Mask) -> AreaLimits:
        """Return the limits for a region (y, x) of one store. Given pixels are of the camera's first frame size."""
        frame_area, region_area = region.size, int(region.sum())

        def pixels(given: GivenArea | None, default: float) -> float:
            if given is None:
                return default
            if given.is_percent:
                return given.amount * region_area / 100
            if given.amount and frame_area != prod(camera.first_shape):
                camera.warn(
                    f"Camera {camera.name} changes its frame size. Areas given in pixels are taken to be of its first "
                    f"frames, of {camera.first_shape[1]}x{camera.first_shape[0]}, and are scaled for the others"
                )
            return given.amount * frame_area / prod(camera.first_shape)

        most, usual_least = pixels(self.max_area, inf), MIN_AREA.pixels(frame_area, region_area)
        least = pixels(self.min_area, usual_least if self.threshold is None and most >= usual_least else 0)
        if least > most:
            raise TensorbgError(f"min_area is more than max_area ({least:g} and {most:g} pixels), so nothing can fit")
        threshold = pixels(self.threshold, min(THRESHOLD.pixels(frame_area, region_area), least or inf))
        return AreaLimits(max(ceil(threshold), 1), least, most)


def _parse_area(given: AreaLike | None, name: str) -> GivenArea | None:
    if given is None:
        return None
    if not (found := re.fullmatch(r"\s*(\d+\.?\d*(?:e[-+]?\d\d?)?|\.\d+)\s*(%|px)?\s*", str(given))):
        raise TensorbgError(f"{name}={given}: give a number of pixels, or a share of the region such as 2%")
    amount, unit = float(found[1]), found[2]
    if 0 < amount < 1 and not unit:
        raise TensorbgError(f"{name}={given} is less than a pixel; for a share, write {100 * amount:g}%")
    return GivenArea(amount, unit == "%")
