"""Events: from the active frames of each store to the stretches that belong together."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tensorbg.queries.areas import Areas, Peak, side_by_side
from tensorbg.queries.cameras import Camera
from tensorbg.queries.reading import Reading, true_runs
from tensorbg.queries.rules import Pixels, Rules
from tensorbg.queries.view import View
from tensorbg_storage.footage.archive.archive import ALWAYS
from tensorbg_storage.footage.timing import SECOND

MARGIN = 60 * SECOND  # that is read beyond a time range at first, for the events that cross its ends
ROUNDING = SECOND // 1000  # containers round timestamps


class Span(NamedTuple):
    """Frames that follow each other."""

    start: int
    last: int  # the time of the last frame
    stop: int  # when that stops showing
    reach: int  # a frame up to this time follows it with no gap


class Burst(NamedTuple):
    """Active frames that follow each other."""

    span: Span
    is_large: bool
    is_too_large: bool
    peak: Peak | None


class Event(NamedTuple):
    bursts: list[Burst]
    recording: Span  # the stretch without a gap that it lies in

    @property
    def span(self) -> Span:
        return self.bursts[-1].span._replace(start=self.bursts[0].span.start)

    @property
    def peak(self) -> Peak:
        return max((burst.peak for burst in self.bursts if burst.peak), key=lambda peak: peak.area)


@dataclass
class Findings:
    """Of one camera."""

    observed: list[Span] = field(default_factory=list)  # valid frames
    events: dict[str, list[Event]] = field(default_factory=dict)  # by region


def find_events(camera: Camera, view: View, rules: Rules, span: range, peaks: bool) -> Findings:
    """Those that touch `span`, each whole, so that an event and its id do not depend on the range that is asked for."""
    before = after = MARGIN + rules.merge
    while True:
        read = range(max(span.start - before, ALWAYS.start), min(span.stop + after, ALWAYS.stop))
        observed, bursts = _scan(camera, view, rules, read, peaks)
        recordings, near = _recordings(observed), rules.merge + MARGIN // 2
        groups = {
            name: [e for e in _grouped(found, recordings, rules) if _touches(e, span)] for name, found in bursts.items()
        }
        edges = [event.span for events in groups.values() for event in events[:1] + events[-1:]]
        early, late = any(e.start < read.start + near for e in edges), any(e.stop > read.stop - near for e in edges)
        early, late = early and read.start > ALWAYS.start, late and read.stop < ALWAYS.stop
        if not early and not late:
            if not any(seen.start < span.stop and seen.stop > span.start for seen in observed):
                camera.warn(f"Camera {camera.name} observed nothing" + " in this time range" * (span != ALWAYS))
            return Findings(
                observed, {name: [e for e in events if _passes(e, rules)] for name, events in groups.items()}
            )
        before, after = before * (16 if early else 1), after * (16 if late else 1)


def _scan(
    camera: Camera, view: View, rules: Rules, span: range, peaks: bool
) -> tuple[list[Span], dict[str, list[Burst]]]:
    observed: list[Span] = []
    bursts: dict[str, list[Burst]] = {name: [] for name in view.names(camera)}
    for reading, places in camera.readings(span):
        valid = reading.valid(places)
        gaps = np.diff(reading.times[places.start : places.stop]) > reading.longest_step
        observed += _spans(reading, places, seen := true_runs(valid, gaps))
        for name, region in view.masks(camera, reading):
            pixels, areas = rules.in_pixels(region.size, int(region.sum())), Areas(reading, places, region)
            runs = true_runs(areas.reaching(pixels.threshold) & valid, gaps)
            lengths = reading.ends(places.start + runs[:, 1]) - reading.times[places.start + runs[:, 0]]
            runs = runs[(lengths + ROUNDING >= rules.flicker) | np.isin(runs, seen).any(axis=1)]  # these may go on
            bursts[name] += _bursts(areas, runs, _spans(reading, places, runs), pixels, peaks)
    return observed, bursts


def _spans(reading: Reading, places: range, runs: np.ndarray) -> list[Span]:
    firsts, lasts = (places.start + runs).T
    columns = (
        reading.times[firsts],
        reading.times[lasts],
        reading.ends(lasts),
        reading.times[lasts] + reading.longest_step,
    )
    return list(map(Span._make, np.stack(columns, 1).tolist()))


def _bursts(areas: Areas, runs: np.ndarray, spans: list[Span], pixels: Pixels, peaks: bool) -> list[Burst]:
    def judged(number: int) -> Burst:
        frames = slice(int(runs[number, 0]), int(runs[number, 1]) + 1)
        is_large = areas.any_reaches(frames, pixels.least)
        is_too_large = areas.any_reaches(frames, np.floor(pixels.most) + 1)
        return Burst(
            spans[number],
            is_large,
            is_too_large,
            areas.peak(frames) if peaks and is_large and not is_too_large else None,
        )

    return side_by_side(judged, range(len(runs)))


def _recordings(observed: list[Span]) -> list[Span]:
    """The stretches that have no gap. They cross files, stores and a few damaged frames."""
    recordings: list[Span] = []
    for span in observed:
        if recordings and span.start <= recordings[-1].reach:
            span = span._replace(start=recordings.pop().start)
        recordings.append(span)
    return recordings


def _grouped(bursts: list[Burst], recordings: list[Span], rules: Rules) -> Iterator[Event]:
    places = np.searchsorted([recording.start for recording in recordings], [b.span.start for b in bursts], "right") - 1
    unbroken = _merged((Event([burst], recordings[place]) for burst, place in zip(bursts, places, strict=True)), None)
    return _merged((event for event in unbroken if _lasts(event, rules.flicker, rules)), rules.merge)


def _merged(events: Iterator[Event], pause: int | None) -> Iterator[Event]:
    """With no `pause`, only what a store's end has divided."""
    held = None
    for event in events:
        span = held.span if held else event.span
        longest = (span.stop - span.last) // 2 if pause is None else pause + ROUNDING
        if held and held.recording == event.recording and event.span.start - span.stop <= longest:
            held.bursts.extend(event.bursts)
            continue
        if held:
            yield held
        held = event
    if held:
        yield held


def _lasts(event: Event, least: int, rules: Rules) -> bool:
    """By default, what the recording cuts short gets the benefit of the doubt."""
    span, recording = event.span, event.recording
    is_cut = span.start == recording.start or span.stop == recording.stop
    return span.stop - span.start + ROUNDING >= least or (is_cut and rules.min_duration is None)


def _touches(event: Event, span: range) -> bool:
    return event.span.start < span.stop and event.span.last >= span.start


def _passes(event: Event, rules: Rules) -> bool:
    fits = any(burst.is_large for burst in event.bursts) and not any(burst.is_too_large for burst in event.bursts)
    return fits and _lasts(event, rules.min_duration or 0, rules)
