"""The schedules of footage that may have gaps.

Video starts afresh after each gap, so that what came or went meanwhile is part of the scene. A few photographs cannot
show their own background, so photographs with no video between them share one schedule. Each clip, or burst of
photographs, also has peers: the clips around it, which `clips/` compares it with.
"""

from bisect import bisect_left, bisect_right
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tensorbg_core.footage import FEWEST_FILES, LONGEST_CLIP_SECONDS, Gaps
from tensorbg_core.methods.lookahead.constants import SAMPLES, WITHIN
from tensorbg_core.methods.lookahead.schedule import Schedule


class ScheduledWindow(NamedTuple):
    schedule: Schedule
    samples: range


class Timetable:
    """Which frames the method reads, for `count` frames at `rate` a second. It depends on no unit of work."""

    def __init__(self, count: int, rate: float, gaps: Gaps, still_seconds: float | None) -> None:
        self._count, self._gaps, self._still_seconds = count, gaps, still_seconds
        self._rate_of_footage, self._seconds = rate, gaps.photograph_seconds if gaps.resumes else None
        self._is_filmed = gaps.is_filmed[:count] if gaps.resumes and gaps.is_filmed is not None else None
        self._video_rate = self._rate_of_first_video()
        self._ends = [0, *gaps.resumes, count]
        recordings = [range(*ends) for ends in pairwise(self._ends)]
        self._clips = {frames.start: frames for frames in recordings if self._is_clip(frames)}
        self._clip_starts = list(self._clips)
        afresh = (first for first in gaps.resumes if not (self.is_photograph(first - 1) and self.is_photograph(first)))
        self._bounds = [0, *afresh, count]  # of the schedules
        schedules = [self._schedule(first) for first in ([0] if self._is_filmed is None else self._bounds[:-1])]
        self.gap = max(schedule.gap for schedule in schedules)
        # This many frames to each side can affect a frame's mask, apart from the samples.
        self.reach = max(schedule.gap + schedule.probe_spacing - 1 for schedule in schedules)

    def is_photograph(self, frame: int) -> bool:
        return self._seconds is not None and (self._is_filmed is None or not self._is_filmed[frame])

    def window(self, frame: int) -> ScheduledWindow:
        """Return the schedule and the samples that serve a frame."""
        schedule = self._schedule(frame)
        samples = schedule.samples(frame)
        if self._seconds is not None and self._still_seconds and self.is_photograph(frame):
            # No object may become background sooner than the clock allows, however close together its photographs are.
            times = self._seconds[samples.start : samples.stop : samples.step]
            within = np.searchsorted(times, times + self._still_seconds) - np.arange(len(times))
            schedule = replace(schedule, still=max(2, int(within.max()) + 1))
        return ScheduledWindow(schedule, samples)

    def recording(self, frame: int) -> range:
        """Return the frames between the gaps on either side of this one."""
        return _between(self._ends, frame)

    def schedules_in(self, frames: range) -> int:
        """Count the schedules that serve these frames."""
        return bisect_left(self._bounds, frames.stop) - bisect_right(self._bounds, frames.start) + 1

    def peers(self, first: int) -> list[int]:
        """Return the first and last frame of each clip around the one that begins with this frame.

        The list is empty if no clip begins there, or there is no other. A lone photograph among others has none either,
        since its samples are other clips already.
        """
        if first not in self._clips:
            return []
        is_lone = self.is_photograph(first) and len(self._clips[first]) == 1
        if is_lone and len(_between(self._bounds, first)) >= FEWEST_FILES:
            return []
        of_clips = Schedule(len(self._clips), spacing=1, still=0, gap=0)
        places = of_clips.samples(bisect_left(self._clip_starts, first))
        others = (self._clips[start] for start in self._clip_starts[places.start : places.stop] if start != first)
        return sorted({end for frames in others for end in (frames[0], frames[-1])})

    def clip_samples(self, first: int) -> range:
        """Return the frames that show what stands in the clip that begins with this frame."""
        rate = self._rate(_between(self._bounds, first))
        return Schedule.of(len(self._clips[first]), rate, self._still_seconds, first).samples(first)

    def stable_frames(self, unchanged: int, count: int) -> int:
        """As for `Model.stable_frames`."""
        if not unchanged or unchanged == count == self._count:
            return unchanged
        # Nothing is known of the old footage after the unchanged frames: it may have had a gap there, or none.
        known = self._gaps._replace(resumes=self._gaps.resumes[: bisect_left(self._gaps.resumes, unchanged)])
        shortest = Timetable(unchanged, self._rate_of_footage, known, self._still_seconds)
        longest = Timetable(count, self._rate_of_footage, known, self._still_seconds) if self._seconds is None else self
        return min(
            max(0, unchanged - self.reach),  # the last frames have another later neighbour or probe
            self._first_new_window(shortest, unchanged),
            self._first_new_window(longest, unchanged),
            self._first_new_comparison(shortest, is_whole=unchanged == count),
        )

    def _first_new_window(self, old: "Timetable", unchanged: int) -> int:
        """Return the first of the `unchanged` frames whose samples are not those that it has in the `old` timetable."""
        for first, stop in pairwise(old._bounds):
            if first >= unchanged:
                break
            for start in range(first, min(stop, unchanged), WITHIN * self._schedule(first).spacing):
                before, now = old.window(start), self.window(start)
                if (before.samples, replace(before.schedule, count=0)) != (now.samples, replace(now.schedule, count=0)):
                    return start
        return unchanged

    def _first_new_comparison(self, old: "Timetable", is_whole: bool) -> int:
        """Return the first frame of the first clip whose comparison may differ. `old` `is_whole`, or is cut short."""
        for first, frames in old._clips.items():
            peers = old.peers(first)
            if peers != self.peers(first) or (peers and frames != self._clips[first]):
                return first
            if peers and old.clip_samples(first) != self.clip_samples(first):
                return first
            if not is_whole and (max([first, *peers]) >= old._clip_starts[-1]):
                return first
        return old._count

    def _schedule(self, frame: int) -> Schedule:
        frames = _between(self._bounds, frame)
        schedule = Schedule.of(len(frames), self._rate(frames), self._still_seconds, frames.start)
        return replace(schedule, probe_spacing=1) if self.is_photograph(frame) else schedule

    def _rate(self, scheduled: range) -> float:
        """Return the frames a second by which to plan the frames of one schedule."""
        if self._seconds is None or not self.is_photograph(scheduled.start):
            return self._video_rate
        if not scheduled.start and self._ends[1] >= SAMPLES:
            return self._rate_of_footage
        # The rate within a burst says nothing of how long a window lasts. Later photographs must not change this.
        times = self._seconds[scheduled.start : scheduled.stop][:SAMPLES]
        return (len(times) - 1) / float(times[-1] - times[0]) if len(times) > 1 else 1

    def _rate_of_first_video(self) -> float:
        if self._seconds is None or self._is_filmed is None or self._is_filmed[0]:
            return self._rate_of_footage
        steps = np.diff(self._seconds[np.flatnonzero(self._is_filmed)[:SAMPLES]])
        return 1 / float(np.median(steps)) if len(steps) else 1

    def _is_clip(self, frames: range) -> bool:
        if self._seconds is None or not self.is_photograph(frames.start):
            return len(frames) <= LONGEST_CLIP_SECONDS * self._video_rate
        return bool(self._seconds[frames[-1]] - self._seconds[frames[0]] <= LONGEST_CLIP_SECONDS)


def _between(bounds: list[int], frame: int) -> range:
    place = bisect_right(bounds, frame)
    return range(*bounds[place - 1 : place + 1])
