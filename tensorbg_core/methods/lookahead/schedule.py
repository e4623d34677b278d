"""Which frames are samples, and which samples serve a frame. The timeline alone decides, never the unit of work."""

import math
from dataclasses import dataclass

BEFORE, WITHIN, AFTER = 32, 16, 16  # samples before a window, in it and after it
SAMPLES = BEFORE + WITHIN + AFTER
STILL_SECONDS = 60
STILL_SHARE = 0.75  # of the samples in which a stopped object must show; in the others, something may pass in front
USUAL_SECONDS = 2.0  # between samples, at least: closer ones cost more decoding, and see more of the same objects


@dataclass(frozen=True)
class Schedule:
    count: int
    spacing: int  # frames; a power of two, so that the finer grids of short clips contain the usual one
    still: int  # samples after which a stopped object is background

    @classmethod
    def of(cls, count: int, rate: float, still_seconds: float | None) -> "Schedule":
        most = STILL_SHARE * BEFORE
        still = still_seconds * rate if still_seconds else max(STILL_SECONDS * rate, most)  # frames
        wanted = max(still / most, min(USUAL_SECONDS * rate, still / 8), 1)
        spacing = 2 ** math.ceil(math.log2(wanted))
        while spacing > 1 and count <= spacing * SAMPLES // 2:
            spacing //= 2
        return cls(count, spacing, max(2, round(still / spacing)))

    def samples(self, frame: int) -> range:
        """The sample frames of the window that holds `frame`. At the footage's ends they lie more to one side."""
        grid = range(0, self.count, self.spacing)
        first = max(0, min(frame // (WITHIN * self.spacing) * WITHIN - BEFORE, len(grid) - SAMPLES))
        return grid[first : first + SAMPLES]
