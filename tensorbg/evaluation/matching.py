"""Which listed events were found, and which found events were not listed."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tensorbg.evaluation.listed_events import ListedEvent, read_listed
from tensorbg.queries.cameras import find_cameras
from tensorbg.queries.questions.event_rules import EventRules
from tensorbg.queries.questions.events import ROUNDING, Findings
from tensorbg.queries.results import Results
from tensorbg.queries.times import Calendar, duration
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.regions import WHOLE


@dataclass
class Comparison:
    """The events that were found, and what became of each listed one."""

    calendar: Calendar
    events: pd.DataFrame
    matches: np.ndarray  # how many listed events each of them overlaps
    found: list[ListedEvent] = field(default_factory=list)
    missed: list[ListedEvent] = field(default_factory=list)
    not_observed: list[ListedEvent] = field(default_factory=list)
    left_out: list[ListedEvent] = field(default_factory=list)  # of cameras, regions or times that were not asked for
    split: int = 0  # listed events that were found as several


def compare(location: str, results: Results, path: Path, tolerance: str, keywords: Mapping[str, Any]) -> Comparison:
    """Compare the events in `results`, which was opened from `location`, with those listed in the CSV file `path`.

    A listed event is found if an event of its camera and region comes within `tolerance` of it, such as "2s".
    `keywords` are those of `Results.events`.
    """
    slack, given = duration(tolerance, "tolerance") + ROUNDING, dict(keywords)
    region, ignore = given.pop("region"), given.pop("ignore")
    findings = results.findings(region, ignore, rules := EventRules.of(**given), peaks=True)
    events, by_camera = results.event_table(findings, rules.pad), {camera.name: found for camera, found in findings}
    starts = pd.Index(events["start_time"]).as_unit("ns").asi8
    stops = starts + np.rint(events["duration"].to_numpy() * SECOND).astype(np.int64)
    cameras, regions = events["camera"].to_numpy(), events["region"].to_numpy()
    comparison = Comparison(results.calendar, events, np.zeros(len(events), int))
    for row in _listed(location, results, path, by_camera):
        watching = {name: found for name, found in by_camera.items() if _watches(row, name, found)}
        hits = np.flatnonzero((starts <= row.end + slack) & (stops >= row.start - slack))
        hits = hits[[cameras[n] in watching and row.region in (None, WHOLE, regions[n]) for n in hits]]
        comparison.matches[hits] += 1
        if not watching or row.end < results.span.start or row.start >= results.span.stop:
            comparison.left_out.append(row)
        elif len(hits):
            comparison.found.append(row)
            comparison.split += max(Counter(zip(cameras[hits], regions[hits], strict=True)).values()) > 1
        else:
            spans = (span for found in watching.values() for span in found.observed)
            observed = any(span.start <= row.end + ROUNDING and span.stop > row.start for span in spans)
            (comparison.missed if observed else comparison.not_observed).append(row)
    return comparison


def _listed(location: str, results: Results, path: Path, by_camera: Mapping[str, Findings]) -> list[ListedEvent]:
    """Read the list, which may also name cameras and regions that were not asked for."""
    cameras = {camera.name: camera for camera in find_cameras(location)}
    regions = {WHOLE, *(name for camera in cameras.values() for name in camera.regions)}
    regions |= {name for found in by_camera.values() for name in found.events}
    spans = [span for found in by_camera.values() for span in found.observed]
    first, stop = min((s.start for s in spans), default=0), max((s.stop for s in spans), default=0)
    observed = range(max(first, results.span.start), min(stop, results.span.stop))
    return read_listed(path, cameras, sorted(regions), results.calendar, observed)


def _watches(row: ListedEvent, camera: str, found: Findings) -> bool:
    return row.camera in (None, camera) and row.region in (None, WHOLE, *found.events)
