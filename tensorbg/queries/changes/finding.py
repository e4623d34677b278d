"""Find the lasting changes of one camera. Times are in nanoseconds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.changes.looks import Looks
from tensorbg.queries.changes.series import Sample, Series, sampled, series_of
from tensorbg.queries.questions.area import bounding_box
from tensorbg.queries.questions.events import observed_runs, valid_runs
from tensorbg.queries.regions import QueryRegions
from tensorbg.queries.times import clock_text, length_text
from tensorbg.queries.tracks.loading import CameraTracks
from tensorbg.queries.tracks.presence import box_stays
from tensorbg_core.changes.scene import LEAST_AGE, LEAST_VOTES, Candidate, Kind
from tensorbg_core.changes.watcher import Watcher
from tensorbg_core.errors import TensorbgError
from tensorbg_core.image.tiles import Box
from tensorbg_core.regions import Mask
from tensorbg_core.tracking.columns import Integers
from tensorbg_storage.footage.timing import SECOND

HOUR = 3600 * SECOND
LASTING, LEAST_LASTING = 120 * SECOND, 5 * SECOND  # A wait at a red light is shorter than the first.
LASTING_SHARE = 0.2  # of all the footage, if that is short
SAMPLES_WHILE_LASTING = 4
REACH = 7 * 24 * HOUR  # The scene as it was before a time range is looked for this far back, across any gaps.
MARGIN_SAMPLES = 60  # that are read on each side of a time range
ROUGH = 60 * SECOND  # If the snapshots leave more time than this open, the tracks narrow it.
LEAST_STRENGTH, CLEAR_STRENGTH = 1.5, 2.5
WIDE_SHADOW = 0.1  # of the picture. When the sun comes out, such a shadow can appear within seconds.
CLOCK_BAND, CLOCK_POINTS = (
    0.15,
    3,
)  # Recorders write the time within this share of the top or bottom, or these points.


@dataclass(frozen=True)
class Change:
    kind: Kind
    box: Box  # in the pixels of `series`
    before_time: int
    after_time: int
    strength: float
    series: Series
    tracks: tuple[int | str, ...] = ()


class ChangeFinder:
    """Finds the changes of one camera that may have happened within a time range."""

    def __init__(self, camera: StoredCamera, regions: QueryRegions, span: range) -> None:
        self._camera, self._span = camera, span
        self._series = series_of(self._camera, regions, range(self._span.start - REACH, self._span.stop + REACH))
        self._tracks_of_day = lru_cache(1)(self._read_tracks)

    @property
    def usual_lasting(self) -> int:
        observed = sum({series.reader.path: series.observed for series in self._series}.values())
        return int(np.clip(LASTING_SHARE * observed, LEAST_LASTING, LASTING))

    def find(self, lasting: int | None, sensitivity: float) -> list[Change]:
        """Return the changes that stay for at least `lasting`, in order of time."""
        lasting = self.usual_lasting if lasting is None else lasting
        changes: list[Change] = []
        watcher, previous = Watcher(lasting, sensitivity), None
        for series, places in self._samples(_step(lasting)):
            if previous and not series.continues(previous):
                watcher = Watcher(lasting, sensitivity)
            previous = series
            for time, snapshot in series.read(places):
                for candidate in watcher.see(time, snapshot):
                    if change := self._judged(candidate, series, lasting):
                        watcher.accept(candidate)
                        _add(changes, change)
        within = (each for each in changes if each.before_time < self._span.stop and each.after_time > self._span.start)
        return sorted(within, key=lambda change: (change.before_time, change.box))

    def warn_of_late_changes(self, lasting: int | None) -> None:
        """If the time range reaches the end of the footage, tell the user from when a change cannot show yet."""
        lasting = self.usual_lasting if lasting is None else lasting
        times = self._times(_step(lasting))
        if len(times) < LEAST_AGE + LEAST_VOTES:  # `find` has said so.
            return
        lasted = times[: len(times) - LEAST_VOTES + 1]
        if (latest := int(lasted[lasted <= times[-1] - lasting].max(initial=times[0]))) < self._span.stop:
            since = clock_text(self._camera.calendar.shown([latest])[0])
            self._camera.warn(
                f"For camera {self._camera.name}, a change after {since} would not be listed yet: it must stay for "
                f"{length_text(lasting)} and show in three stored pictures. Ask again when there is more footage, "
                "or give a shorter --min-duration"
            )

    def _times(self, step: int) -> Integers:
        """Return the time of the first snapshot in each `step`, as far around the time range as they are looked for."""
        everything = range(self._span.start - REACH, self._span.stop + REACH)
        parts = (series.times[places] for series, places in sampled(self._series, everything, step))
        return np.concatenate([np.empty(0, np.int64), *parts])

    def _samples(self, step: int) -> list[Sample]:
        """Choose the snapshots of the time range and of a margin around it. Raises if there are too few to compare."""
        times = self._times(step)
        if len(times) < LEAST_AGE + LEAST_VOTES:
            observed_runs(self._camera, self._span)  # This warns if nothing was observed.
            if not self._series and any(self._camera.readers(self._span)):
                raise TensorbgError(
                    f"camera {self._camera.name} has no tensor fields to find changes in; "
                    "run it again with --overwrite, and without --tensor-every 0"
                )
            self._camera.warn(f"Camera {self._camera.name} has too few stored pictures to tell whether it changed")
            return []
        first, stop = np.searchsorted(times, [self._span.start, self._span.stop])
        start, end = times[max(first - MARGIN_SAMPLES, 0)], times[min(stop + MARGIN_SAMPLES, len(times) - 1)]
        return sampled(self._series, range(int(start) - SECOND, int(end) + SECOND), step)

    def _judged(self, candidate: Candidate, series: Series, lasting: int) -> Change | None:
        """Time a candidate, and return it unless light, a clock in the picture or restless scenery explains it."""
        if candidate.strength < LEAST_STRENGTH:
            return None
        looks = Looks(candidate, [each for each in self._series if each.continues(series)])
        before, after, between = looks.transition()
        change = Change(candidate.kind, _box_of(candidate.points, series), before, after, candidate.strength, series)
        is_unseen = candidate.is_indirect or self._has_gap(before, after)
        change = self._with_tracks(change, may_narrow=not is_unseen and not candidate.is_whole_view)
        if candidate.is_whole_view:
            return change if candidate.kind != "turned" or not looks.alternate(lasting) else None
        if _may_be_a_clock(change) and (is_unseen or not change.tracks):
            return None
        is_abrupt_and_small = candidate.is_calm and after - before <= ROUGH and candidate.points.mean() < WIDE_SHADOW
        if candidate.may_be_shadow and not is_abrupt_and_small:
            return None
        is_real = _is_more_than_light(candidate, bool(change.tracks), is_unseen, is_sudden=between == 0)
        return change if is_real and looks.stays(lasting) and not looks.alternate(lasting) else None

    def _has_gap(self, before: int, after: int) -> bool:
        runs = valid_runs(self._camera, range(before, after + 1))
        return any(later.start > earlier.deadline for earlier, later in pairwise(runs))

    def _read_tracks(self, first_day: int, last_day: int) -> CameraTracks:
        return CameraTracks.read(self._camera, range(first_day * 24 * HOUR, (last_day + 1) * 24 * HOUR))

    def _with_tracks(self, change: Change, may_narrow: bool) -> Change:
        """Add the objects that touched the place. If the times are rough, narrow them to when anything was there."""
        tracks = self._tracks_of_day(change.before_time // (24 * HOUR), change.after_time // (24 * HOUR))
        visits = np.array(list(_visits(tracks, change)), np.int64).reshape(-1, 3)
        numbers, befores, afters = visits.T
        objects = np.unique(numbers[tracks.is_object[numbers]])
        change = replace(change, tracks=tuple(tracks.ids(objects)))
        if may_narrow and len(objects) and change.after_time - change.before_time > ROUGH:
            before, after = max(change.before_time, int(befores.min())), min(change.after_time, int(afters.max()))
            return replace(change, before_time=before, after_time=after)
        return change


def _step(lasting: int) -> int:
    """Return the time between the snapshots that are searched."""
    return max(lasting // SAMPLES_WHILE_LASTING, 1)


def _visits(tracks: CameraTracks, change: Change) -> Iterator[tuple[int, int, int]]:
    """Yield each track that was at a change's place between its times, with the frames' times before and after."""
    span, grid = range(change.before_time, change.after_time + 1), change.series.grid
    place = np.zeros(grid.frame_shape, np.bool_)
    place[change.box.grown(grid.radius).within(Box.whole(grid.frame_shape)).slices] = True
    for reader, numbers in tracks.by_frames(np.flatnonzero(tracks.touching(span))):
        if reader.shape == grid.frame_shape:
            paths, times, indices = tracks.paths.of(numbers), reader.times, reader.indices(span)
            stays = box_stays(paths, times, place)
            stays = stays.take((stays.last >= indices.start) & (stays.first < indices.stop))
            befores = np.where(stays.first > 0, times[stays.first - 1], span.start)
            afters = np.append(times, span.stop)[stays.last + 1]
            yield from zip(paths.track[stays.point].tolist(), befores.tolist(), afters.tolist(), strict=True)


def _is_more_than_light(candidate: Candidate, was_visited: bool, is_unseen: bool, is_sudden: bool) -> bool:
    """A thing is left or taken by someone. So a change at which no one was seen must be clear, and sudden."""
    is_clear = candidate.strength >= CLEAR_STRENGTH
    if candidate.kind in ("covered", "uncovered"):
        return is_clear and (is_sudden or was_visited)
    if not candidate.is_calm:
        return is_clear and candidate.has_new_outline and (is_unseen or was_visited)
    return is_clear if is_unseen else was_visited or (is_clear and is_sudden)


def _may_be_a_clock(change: Change) -> bool:
    height = change.series.grid.frame_shape[0]
    band = max(CLOCK_BAND * height, CLOCK_POINTS * change.series.grid.stride)
    return change.box.bottom <= band or change.box.top >= height - band


def _box_of(points: Mask, series: Series) -> Box:
    grid, whole = series.grid, Box.whole(series.grid.frame_shape)
    if points.all() or not (box := bounding_box(points)):
        return whole
    return Box(*(side * grid.stride - grid.radius for side in box)).within(whole)


def _add(changes: list[Change], new: Change) -> None:
    """Add a change, joined with any that is beside it at the same time. The parts of a car may settle one by one."""
    for old in changes[::-1]:
        is_simultaneous = old.before_time < new.after_time and new.before_time < old.after_time
        is_local = np.isfinite([old.strength, new.strength]).all()
        if is_simultaneous and is_local and _are_parts_of_one(old, new):
            changes.remove(old)
            main, corners = max(old, new, key=lambda change: change.box.area), np.array([old.box, new.box])
            new = replace(
                main,
                box=Box(*corners[:, :2].min(axis=0).tolist(), *corners[:, 2:].max(axis=0).tolist()),
                before_time=min(old.before_time, new.before_time),
                after_time=max(old.after_time, new.after_time),
                tracks=tuple(dict.fromkeys(old.tracks + new.tracks)),
            )
    changes.append(new)


def _are_parts_of_one(first: Change, second: Change) -> bool:
    return first.box.grown(2 * first.series.grid.stride).within(second.box).area > 0
