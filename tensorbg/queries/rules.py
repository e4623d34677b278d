"""What counts as an event."""

import re
from dataclasses import dataclass
from math import ceil, inf
from typing import Any, NamedTuple

from tensorbg.queries.times import duration
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.footage.timing import SECOND

FLICKER = SECOND // 5  # rain, insects and keyframes come and go faster than things that move
PAUSE = 1.0  # seconds: about as long as someone is hidden who walks behind a post
# As shares of the frame, and at most of the region. An event begins and ends with a sliver of its object.
THRESHOLD = 0.00005, 0.01
MIN_AREA = 0.0005, 0.1
LEAST_PIXELS = 9


class Pixels(NamedTuple):
    threshold: int
    least: float
    most: float


@dataclass(frozen=True)
class Rules:
    """Sizes are pixels, or text such as "2%" of the region. Durations are nanoseconds."""

    threshold: Any
    min_area: Any
    max_area: Any
    min_duration: int | None
    merge: int
    pad: int

    @classmethod
    def of(
        cls,
        threshold: Any = None,
        min_area: Any = None,
        max_area: Any = None,
        min_duration: Any = None,
        merge: Any = None,
        pad: Any = None,
        **unknown: Any,
    ) -> "Rules":
        if unknown:
            raise TensorbgError(f"unknown option {min(unknown)!r}: use one of {', '.join(cls.__dataclass_fields__)}")
        shortest = None if min_duration is None else duration(min_duration, "min_duration")
        pause = duration(PAUSE if merge is None else merge, "merge")
        rules = cls(threshold, min_area, max_area, shortest, pause, duration(pad or 0, "pad"))
        rules.in_pixels(1, 1)  # raises for sizes that cannot be read
        return rules

    @property
    def flicker(self) -> int:
        """Stretches of activity that are shorter than this do not count."""
        return FLICKER if self.min_duration is None else min(FLICKER, self.min_duration)

    def in_pixels(self, frame: int, region: int) -> Pixels:
        def size(name: str, default: float) -> float:
            if (given := getattr(self, name)) is None:
                return default
            if not (found := re.fullmatch(r"\s*(\d+\.?\d*(?:e[-+]?\d\d?)?|\.\d+)\s*(%|px)?\s*", str(given))):
                raise TensorbgError(f"{name}={given}: give a number of pixels, or a share of the region such as 2%")
            if 0 < float(found[1]) < 1 and not found[2]:
                raise TensorbgError(
                    f"{name}={given} is less than a pixel; for a share, write {100 * float(found[1]):g}%"
                )
            return float(found[1]) * (region / 100 if found[2] == "%" else 1)

        def usual(shares: tuple[float, float]) -> float:
            return min(max(shares[0] * frame, LEAST_PIXELS), shares[1] * region)

        most = size("max_area", inf)
        least = size("min_area", usual(MIN_AREA) if self.threshold is None and most >= usual(MIN_AREA) else 0)
        if least > most and frame > 1:
            raise TensorbgError(f"min_area={self.min_area} is more than max_area={self.max_area}")
        return Pixels(max(ceil(size("threshold", min(usual(THRESHOLD), least or inf))), 1), least, most)
