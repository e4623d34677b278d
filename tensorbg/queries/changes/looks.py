"""Look closely at one candidate. The search skips most snapshots, and this reads those around the change."""

from collections.abc import Iterator
from itertools import groupby
from typing import Literal

import numpy as np
from scipy import ndimage

from tensorbg.queries.changes.series import Series, sampled
from tensorbg_core.changes.light import picture_of
from tensorbg_core.changes.scene import SQUARE, Candidate

Look = Literal["old", "new", "neither"]

ALIKE = 0.4  # A snapshot shows the old or the new look if it is within this share of their difference from it.
TIMING_SAMPLES, CHECKED_SAMPLES = 200, 40  # the most that are read to time a change, and for each check of it
LEAST_NEW_SHARE = 0.4  # The other snapshots may show passers-by.
LEAST_AROUND = 10  # snapshots on each side, in which a coming and going is looked for
MOST_SPELLS = 4  # A thing may have come shortly before it goes, and may be back soon.


class Looks:
    """Tells which look the place of a candidate has in the snapshots of some series. Times are in nanoseconds."""

    def __init__(self, candidate: Candidate, series: list[Series]) -> None:
        self._candidate, self._series, place = candidate, series, candidate.points
        self._ring = ndimage.binary_dilation(place, SQUARE, 5) & ~ndimage.binary_dilation(place, SQUARE)
        self._old, self._new = candidate.before[:, place], candidate.after[:, place]

    def transition(self) -> tuple[int, int, int]:
        """Return the last time with the old look, the next with the new, and the number of snapshots between them."""
        before, after, between = self._candidate.before_time, self._candidate.after_time, 0
        first_new = None
        for time, look in self._looks(range(before + 1, after), TIMING_SAMPLES, ALIKE):
            if look == "old":
                before, between, first_new = time, 0, None
            elif first_new is None and look == "new":
                first_new = time
            elif first_new is None:
                between += 1
        return before, first_new or after, between

    def stays(self, lasting: int) -> bool:
        """Tell whether the new look is the usual one for `lasting`. Leaves may show it a few times by chance."""
        start = self._candidate.after_time
        looks = [look for _, look in self._looks(range(start, start + lasting + 1), CHECKED_SAMPLES, ALIKE)]
        return looks.count("new") >= LEAST_NEW_SHARE * len(looks)

    def alternate(self, lasting: int) -> bool:
        """Tell whether the two looks come and go around the change, as those of a flag or a blinking lamp do."""
        reach = max(lasting, LEAST_AROUND * max(series.spacing for series in self._series))
        before, after = self._candidate.before_time, self._candidate.after_time
        tolerance = 1 if self._candidate.is_whole_view else ALIKE  # A whole view is never just as it was.
        spans = range(before - reach, before + 1), range(after, after + reach + 1)
        looks = (look for span in spans for _, look in self._looks(span, CHECKED_SAMPLES, tolerance))
        return len(list(groupby(look for look in looks if look != "neither"))) > MOST_SPELLS

    def _looks(self, span: range, most: int, tolerance: float) -> Iterator[tuple[int, Look]]:
        limit = tolerance * np.linalg.norm(self._new - self._old)
        for series, places in sampled(self._series, span, max(len(span) // most, 1)):
            for time, snapshot in series.read(places):
                picture = picture_of(snapshot)[0]
                seen = picture[:, self._candidate.points]
                if self._ring.any():  # This takes the light out.
                    seen -= np.median(picture[:, self._ring] - self._candidate.after[:, self._ring], axis=1)[:, None]
                from_old, from_new = np.linalg.norm(seen - self._old), np.linalg.norm(seen - self._new)
                yield time, "neither" if min(from_old, from_new) >= limit else "old" if from_old < from_new else "new"
