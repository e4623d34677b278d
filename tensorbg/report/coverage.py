"""When each camera was observed, and what was wrong with its files."""

from typing import NamedTuple

from tensorbg.queries.events import Span
from tensorbg.queries.results import Results
from tensorbg.report.survey import Survey
from tensorbg_storage.footage.archive.archive import ALWAYS
from tensorbg_storage.footage.timing import SECOND

MOST_LISTED = 200  # gaps, faults or notes of a camera


class Gap(NamedTuple):
    start: int
    stop: int

    @property
    def length(self) -> int:
        return self.stop - self.start


class Coverage(NamedTuple):
    camera: str
    observed: int  # nanoseconds
    share: float
    frames: int
    damaged_frames: int
    damaged_files: int
    unfinished: int
    gap_count: int
    gaps: list[Gap]  # the longest, in order of time
    faults: list[str]
    notes: list[str]


def extent_of(observed: list[Span], asked: range) -> range:
    """The times that were asked for. An end that was left open is that of the footage."""
    within = [span for span in observed if span.stop > asked.start and span.start < asked.stop]
    start = min((span.start for span in within), default=None) if asked.start == ALWAYS.start else asked.start
    stop = max((span.stop for span in within), default=None) if asked.stop == ALWAYS.stop else asked.stop
    return range(0) if start is None or stop is None else range(start, stop)


def coverage_of(survey: Survey, observed: list[Span], results: Results, extent: range, names: bool) -> Coverage:
    """Faults and notes name files, so without `names` faults are only counted."""
    if not results.calendar.dated:  # a clip that is shorter than another has no gap
        extent = extent_of(observed, results.span)
    seen = sum(max(min(span.stop, extent.stop) - max(span.start, extent.start), 0) for span in observed)
    gaps = _gaps(observed, extent)
    return Coverage(
        camera=survey.camera.name,
        observed=seen,
        share=min(seen / max(extent.stop - extent.start, 1), 1),
        frames=survey.frames,
        damaged_frames=survey.damaged,
        damaged_files=len(survey.faults),
        unfinished=survey.unfinished,
        gap_count=len(gaps),
        gaps=sorted(sorted(gaps, key=lambda gap: -gap.length)[:MOST_LISTED]),
        faults=list(survey.faults.values())[:MOST_LISTED] if names else [],
        notes=list(survey.notes)[:MOST_LISTED] if names else [],
    )


def _gaps(observed: list[Span], extent: range) -> list[Gap]:
    """Those that would end an event."""
    gaps, stop, reach = [], extent.start, extent.start + SECOND
    for span in (*observed, Span(*[extent.stop] * 4)):
        if span.start > reach:
            gaps.append(Gap(stop, min(span.start, extent.stop)))
        stop, reach = max(stop, span.stop), max(reach, span.reach)
    return [gap for gap in gaps if gap.length > 0]
