"""Which frames are samples, and which samples serve a frame. This depends on the timeline, not on the unit of work."""

import math
from dataclasses import dataclass

from tensorbg_core.methods.lookahead.constants import (
    BEFORE,
    MOST_NEIGHBOUR_FRAMES,
    MOST_PROBE_FRAMES,
    NEIGHBOUR_SECONDS,
    PROBE_SECONDS,
    SAMPLES,
    STILL_SECONDS,
    STILL_SHARE,
    USUAL_SECONDS,
    WITHIN,
)


@dataclass(frozen=True)
class Schedule:
    """The frames that the method reads in order to judge a frame, within footage that has no gap."""

    count: int  # frames in that footage
    spacing: int  # frames between samples; a power of two, so that the finer grids of short clips hold the usual one
    still: int  # samples after which a stopped object is background
    gap: int  # frames between a frame and each of its two neighbours
    start: int = 0  # the number of its first frame
    probe_spacing: int = 1  # the most frames from one probe to the next; see `skipping.py`

    @classmethod
    def of(cls, count: int, rate: float, still_seconds: float | None, start: int = 0) -> "Schedule":
        """Plan for `count` frames at `rate` a second. `still_seconds` is the setting of that name."""
        most = STILL_SHARE * BEFORE
        still = still_seconds * rate if still_seconds else max(STILL_SECONDS * rate, most)  # frames
        wanted = max(still / most, min(USUAL_SECONDS * rate, still / 8), 1)
        spacing = 2 ** math.ceil(math.log2(wanted))
        while spacing > 1 and count <= spacing * SAMPLES // 2:
            spacing //= 2
        gap = min(max(round(NEIGHBOUR_SECONDS * rate), 1), MOST_NEIGHBOUR_FRAMES)
        probe_spacing = min(max(math.floor(PROBE_SECONDS * rate), 1), MOST_PROBE_FRAMES)
        return cls(count, spacing, max(2, round(still / spacing)), gap, start, probe_spacing)

    def samples(self, frame: int) -> range:
        """Return the sample frames of the window that holds `frame`. At the footage's ends they lie to one side."""
        grid = range(self.start, self.start + self.count, self.spacing)
        first = max(0, min((frame - self.start) // (WITHIN * self.spacing) * WITHIN - BEFORE, len(grid) - SAMPLES))
        return grid[first : first + SAMPLES]

    def probes(self, frame: int) -> tuple[int, int]:
        """Return the probes on either side of `frame`, or the frame itself twice if it is one.

        Each sample is a probe, and so is the frame before it. Two probes around a frame thus have the same background.
        """
        sample = frame - (frame - self.start) % self.spacing
        last = min(sample + self.spacing, self.start + self.count) - 1
        before = frame - (frame - sample) % self.probe_spacing
        return (frame, frame) if frame in (before, last) else (before, min(before + self.probe_spacing, last))

    def neighbours(self, frame: int) -> list[int]:
        """Return the frames just before and after `frame` that it is compared with, where the footage has them."""
        return [number for number in (frame - self.gap, frame + self.gap) if 0 <= number - self.start < self.count]
