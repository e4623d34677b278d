"""Find events. Times are in nanoseconds.

A frame is active if its region holds enough pixels of objects or, with `all_motion`, of any foreground. Consecutive
active frames form a burst. Bursts that are only a frame or two apart are joined first, and dropped as flicker if they
still add up to too little. What remains is joined across pauses into events.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.questions.area import Peak, RegionAreas
from tensorbg.queries.questions.event_rules import AreaLimits, EventRules
from tensorbg.queries.reader import StoreReader
from tensorbg.queries.regions import QueryRegions
from tensorbg.queries.threads import thread_map
from tensorbg.queries.tracks.loading import NO_TRACKS, CameraTracks, batches_of
from tensorbg.queries.tracks.object_areas import ObjectAreas
from tensorbg_core.plurals import counted
from tensorbg_core.regions import Mask
from tensorbg_storage.footage.archive.archive import ALWAYS
from tensorbg_storage.footage.packed import Integers
from tensorbg_storage.footage.timing import SECOND

MARGIN = 60 * SECOND  # This much is read beyond a time range at first, for the events that cross its ends.
MARGIN_GROWTH = 16
ROUNDING = SECOND // 1000  # Containers round timestamps.
DROPOUT_FRAMES = 2  # An object may be missed in this many frames in a row. More would join raindrops into events.


class FrameRun(NamedTuple):
    """Consecutive frames with no gap in the recording."""

    start: int  # the time of the first frame
    last: int  # the time of the last frame
    stop: int  # when the last frame stops showing
    deadline: int  # A frame that comes by this time follows with no gap.


class Burst(NamedTuple):
    """Consecutive active frames."""

    run: FrameRun
    is_large: bool  # Some frame reaches `min_area`.
    is_too_large: bool  # Some frame exceeds `max_area`.
    peak: Peak | None
    tracks: tuple[int | str, ...] = ()  # the ids of its objects


class Event(NamedTuple):
    bursts: list[Burst]
    recording: FrameRun  # the stretch without a gap that the event lies in

    @property
    def run(self) -> FrameRun:
        first, last = self.bursts[0].run, self.bursts[-1].run
        return first if first is last else FrameRun(first.start, last.last, last.stop, last.deadline)

    @property
    def peak(self) -> Peak:
        return max((burst.peak for burst in self.bursts if burst.peak), key=lambda peak: peak.share)

    @property
    def tracks(self) -> list[int | str]:
        return list(dict.fromkeys(track for burst in self.bursts for track in burst.tracks))


@dataclass
class Findings:
    """What one camera saw."""

    observed: list[FrameRun]  # the valid frames
    events: dict[str, list[Event]]  # by region
    set_aside: list[str]  # how much was left out, and why; only if there is no event


def find_events(camera: StoredCamera, regions: QueryRegions, rules: EventRules, span: range, peaks: bool) -> Findings:
    """Find the events that touch `span`, with their `peaks` if those are wanted.

    The times that are read are widened until each event is whole, so that neither it nor its id depends on `span`.
    """
    if not (rules.all_motion or rules.label) and camera.dataset_reader and not camera.dataset_reader.tracked_store:
        camera.warn(f"All motion counts, scenery too, because {NO_TRACKS}")
        rules = replace(rules, all_motion=True)
    before = after = MARGIN + rules.merge
    near = rules.merge + MARGIN // 2
    while True:
        read = range(max(span.start - before, ALWAYS.start), min(span.stop + after, ALWAYS.stop))
        observed, bursts = _scan(camera, regions, rules, read, peaks)
        recordings = _join_recordings(observed)
        found = {
            name: [event for event in _group(own, recordings, rules) if _touches(event.run, span)]
            for name, own in bursts.items()
        }
        outermost = [event.run for events in found.values() for event in events[:1] + events[-1:]]
        may_begin_earlier = read.start > ALWAYS.start and any(run.start < read.start + near for run in outermost)
        may_end_later = read.stop < ALWAYS.stop and any(run.stop > read.stop - near for run in outermost)
        if not may_begin_earlier and not may_end_later:
            break
        if may_begin_earlier:
            before *= MARGIN_GROWTH
        if may_end_later:
            after *= MARGIN_GROWTH
    observed = _watched_runs(camera, span) if camera.is_triggered else observed
    _warn_if_unobserved(camera, observed, span)
    passed = {name: [event for event in events if _passes(event, rules)] for name, events in found.items()}
    set_aside = [] if any(passed.values()) else _set_aside(camera, rules, span, sum(map(len, found.values())))
    return Findings(observed, passed, set_aside)


def observed_runs(camera: StoredCamera, span: range) -> list[FrameRun]:
    """Return the runs of valid frames in `span` or, for a triggered camera, all the time for which it watched."""
    observed = _watched_runs(camera, span) if camera.is_triggered else list(valid_runs(camera, span))
    _warn_if_unobserved(camera, observed, span)
    return observed


def valid_runs(camera: StoredCamera, span: range) -> Iterator[FrameRun]:
    for reader, indices in camera.readers(span):
        yield from _timed(reader, indices.start + _true_runs(reader.valid(indices), _gaps(reader, indices)))


def _watched_runs(camera: StoredCamera, span: range) -> list[FrameRun]:
    """Return the time in `span` from a camera's first frame to its last, less damaged and unfinished footage."""
    first, last = (next(camera.open_stores(ALWAYS, backwards)).provenance.sources for backwards in (False, True))
    span = camera.limited(span)
    start, stop = max(first[0].start, span.start), min(last[-1].start + max(last[-1].duration, SECOND), span.stop)
    unseen = []
    for reader in map(StoreReader, camera.open_stores(span)):
        indices, sources = range(len(reader.times)), reader.store.provenance.sources
        if indices:
            damaged = _timed(reader, _true_runs(~reader.valid(indices), _gaps(reader, indices)))
            unseen += [(run.start, run.stop) for run in damaged]
        if len(indices) < reader.layout.count:
            unseen.append(
                (int(reader.times[-1]) if indices else sources[0].start, sources[-1].start + sources[-1].duration)
            )
    edges = np.clip([start, *(edge for pair in unseen for edge in pair), stop], start, stop).reshape(-1, 2).tolist()
    return [FrameRun(begin, end - 1, end, end) for begin, end in edges if begin < end]


def _warn_if_unobserved(camera: StoredCamera, observed: list[FrameRun], span: range) -> None:
    if not any(run.start < span.stop and run.stop > span.start for run in observed):
        camera.warn(f"Camera {camera.name} observed nothing" + ("" if span == ALWAYS else " in this time range"))


def _set_aside(camera: StoredCamera, rules: EventRules, span: range, unfit: int) -> list[str]:
    """Say what moved in a time range that has no event, given the number of events that the rules left out."""
    tracks = None if rules.all_motion else CameraTracks.read(camera, span, rules.label)
    reasons = tracks.scenery_text(span) + tracks.other_labels_text(span) if tracks else []
    if unfit:
        reasons.append(f"{counted(unfit, 'event')} of another size or duration")
    elif tracks and (objects := int((tracks.touching(span) & tracks.is_wanted).sum())):
        reasons.append(f"{counted(objects, 'object')} outside the regions, or too small or brief in them")
    return reasons


def _scan(
    camera: StoredCamera, regions: QueryRegions, rules: EventRules, span: range, peaks: bool
) -> tuple[list[FrameRun], dict[str, list[Burst]]]:
    """Return the runs of valid frames in `span`, and the bursts of each region."""
    observed: list[FrameRun] = []
    bursts: dict[str, list[Burst]] = {name: [] for name in regions.names(camera)}
    for reader, indices, tracks in _with_tracks(camera, span, rules):
        valid, gaps = reader.valid(indices), _gaps(reader, indices)
        cuts = _unrelated_files(reader, indices, tracks, rules.merge)
        gaps[cuts - indices.start] = True
        valid_runs = indices.start + _true_runs(valid, gaps)
        ends = set(reader.times[cuts].tolist())
        observed += [run._replace(deadline=run.last) if run.last in ends else run for run in _timed(reader, valid_runs)]
        for name, region in regions.masks(camera, reader):
            if tracks:
                limits = rules.object_limits(camera, region)
                objects = ObjectAreas(tracks, reader, indices, region, limits.graze, rules.counts_hidden)
                is_active = objects.areas[indices.start : indices.stop] >= limits.threshold
                runs = indices.start + _true_runs(is_active & valid, gaps)
                bursts[name] += _object_bursts(objects, runs, _timed(reader, runs), limits, peaks)
            else:
                limits, areas = rules.area_limits(camera, region), RegionAreas(reader, indices, region)
                runs = indices.start + _true_runs(areas.at_least(limits.threshold) & valid, gaps)
                runs = runs[_may_outlast_flicker(reader, runs, valid_runs, rules.flicker)]
                bursts[name] += _measure_bursts(areas, runs - indices.start, _timed(reader, runs), limits, peaks)
    return observed, bursts


def _with_tracks(
    camera: StoredCamera, span: range, rules: EventRules
) -> Iterator[tuple[StoreReader, range, CameraTracks | None]]:
    """Yield what `camera.readers` does, with the tracks of those frames unless all motion counts."""
    for batch in [span] if rules.all_motion else batches_of(camera, span):
        tracks = None if rules.all_motion else CameraTracks.read(camera, batch, rules.label)
        for reader, indices in camera.readers(batch):
            yield reader, indices, tracks


def _gaps(reader: StoreReader, indices: range) -> Mask:
    """Return whether a gap in the recording follows each frame but the last."""
    steps = np.diff(reader.times[indices.start : indices.stop])
    gaps = steps > SECOND  # No shorter step is a gap.
    long = indices.start + np.flatnonzero(gaps)
    gaps[long - indices.start] = reader.times[long + 1] > reader.deadlines(long)
    return gaps


def _unrelated_files(reader: StoreReader, indices: range, tracks: CameraTracks | None, merge: int) -> Integers:
    """Return the last frames of the files without clock times whose objects are not those of the next file.

    Such files lie end to end, so only an object that passes from one to the next shows that they belong together.
    """
    if reader.layout.dated or not tracks:
        return np.empty(0, np.int64)
    lasts = np.searchsorted(reader.frames, np.cumsum([each.frames for each in reader.store.provenance.sources])) - 1
    lasts = lasts[(lasts >= indices.start) & (lasts < indices.stop - 1)]
    begins, ends = (np.sort(tracks.table[name].to_numpy()[tracks.is_object]) for name in ("first_time", "last_time"))
    before, after = reader.times[lasts], reader.times[lasts + 1]
    begun, ended = np.searchsorted(begins, after), np.searchsorted(ends, after)
    would_join = (np.searchsorted(ends, before - merge) < ended) & (
        np.searchsorted(begins, after + merge, "right") > begun
    )
    return lasts[would_join & (begun == ended)]


def _true_runs(flags: Mask, gaps: Mask) -> Integers:
    """Return the first and last index of each run of true flags, as rows. A run also ends where a gap follows."""
    joined = flags[:-1] & flags[1:] & ~gaps
    firsts, lasts = flags & ~np.append(False, joined), flags & ~np.append(joined, False)
    return np.stack([np.flatnonzero(firsts), np.flatnonzero(lasts)], 1)


def _timed(reader: StoreReader, runs: Integers) -> list[FrameRun]:
    firsts, lasts = runs.T
    columns = reader.times[firsts], reader.times[lasts], reader.ends(lasts), reader.deadlines(lasts)
    return list(map(FrameRun._make, np.stack(columns, 1).tolist()))


def _may_outlast_flicker(reader: StoreReader, runs: Integers, valid_runs: Integers, flicker: int) -> Mask:
    """Rule out the runs that are certainly flicker, so that their masks need not be read. `_group` judges the rest."""
    firsts, lasts = runs.T
    begins_chain = np.ones(len(runs), np.bool_)
    begins_chain[1:] = firsts[1:] - lasts[:-1] > DROPOUT_FRAMES + 1
    chains = np.cumsum(begins_chain)
    active = np.bincount(chains, reader.ends(lasts) - reader.times[firsts])
    # A chain near the end of the valid frames may go on in the next store, or beyond some damage.
    near_an_end = np.isin(runs, valid_runs[..., None] + np.arange(-DROPOUT_FRAMES, DROPOUT_FRAMES + 1)).any(axis=1)
    return (active[chains] + ROUNDING >= flicker) | np.isin(chains, chains[near_an_end])


def _measure_bursts(
    areas: RegionAreas, runs: Integers, timed: list[FrameRun], limits: AreaLimits, peaks: bool
) -> list[Burst]:
    def measure(number: int) -> Burst:
        first, last = runs[number].tolist()
        frames = slice(first, last + 1)
        is_large = areas.any_at_least(frames, limits.least)
        is_too_large = areas.any_at_least(frames, np.floor(limits.most) + 1)
        peak = areas.peak(frames) if peaks and is_large and not is_too_large else None
        return Burst(timed[number], is_large, is_too_large, peak)

    return thread_map(measure, range(len(runs)))


def _object_bursts(
    objects: ObjectAreas, runs: Integers, timed: list[FrameRun], limits: AreaLimits, peaks: bool
) -> list[Burst]:
    largest = objects.largest(runs)
    columns: list[Any] = [timed, (largest >= limits.least).tolist(), (largest > limits.most).tolist()]
    columns += [objects.peaks(runs), objects.track_ids(runs)] if peaks else [[None] * len(runs)]
    return [Burst(*values) for values in zip(*columns, strict=True)]


def _join_recordings(observed: list[FrameRun]) -> list[FrameRun]:
    """Join runs of valid frames into stretches without a gap. These cross files, stores and a few damaged frames."""
    recordings: list[FrameRun] = []
    for run in observed:
        if recordings and run.start <= recordings[-1].deadline:
            run = run._replace(start=recordings.pop().start)
        recordings.append(run)
    return recordings


def _group(bursts: list[Burst], recordings: list[FrameRun], rules: EventRules) -> Iterator[Event]:
    def longest_dropout(before: FrameRun) -> float:
        """Half a frame is always allowed, so that a burst which the end of a store has divided is joined again."""
        period = before.stop - before.last
        return max(period / 2, min((DROPOUT_FRAMES + 0.5) * period, rules.merge + ROUNDING))

    def outlasts_flicker(chain: Event) -> bool:
        active = sum(burst.run.stop - burst.run.start for burst in chain.bursts)
        # Activity that the start or end of a recording cuts off may have been longer. It is kept by default.
        is_cut_off = chain.run.start == chain.recording.start or chain.run.stop == chain.recording.stop
        return active + ROUNDING >= rules.flicker or (is_cut_off and rules.min_duration is None)

    numbers = np.searchsorted([run.start for run in recordings], [burst.run.start for burst in bursts], "right") - 1
    singles = (Event([burst], recordings[number]) for burst, number in zip(bursts, numbers, strict=True))
    return _join(filter(outlasts_flicker, _join(singles, longest_dropout)), lambda _: rules.merge + ROUNDING)


def _join(events: Iterable[Event], longest_pause: Callable[[FrameRun], float]) -> Iterator[Event]:
    """Join the events of a recording that are no farther apart than `longest_pause` allows after the earlier one."""
    held = None
    for event in events:
        if held and held.recording == event.recording and event.run.start - held.run.stop <= longest_pause(held.run):
            held.bursts.extend(event.bursts)
            continue
        if held:
            yield held
        held = event
    if held:
        yield held


def _touches(run: FrameRun, span: range) -> bool:
    return run.start < span.stop and run.last >= span.start


def _passes(event: Event, rules: EventRules) -> bool:
    fits = any(burst.is_large for burst in event.bursts) and not any(burst.is_too_large for burst in event.bursts)
    return fits and event.run.stop - event.run.start + ROUNDING >= (rules.min_duration or 0)
