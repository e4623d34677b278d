"""The section "Coverage": when each camera was observed, and what was wrong with its files."""

from typing import NamedTuple

from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.questions.activity import extent_of
from tensorbg.queries.questions.events import FrameRun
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
    damaged_stores: int
    unfinished: int  # stores
    gap_count: int
    gaps: list[Gap]  # the longest, in order of time
    faults: list[str]
    notes: list[str]


def coverage_of(camera: StoredCamera, observed: list[FrameRun], span: range, extent: range, names: bool) -> Coverage:
    """Sum up a camera over the page's `extent`. Faults and notes name files, so they are listed only with `names`."""
    if not camera.calendar.dated:  # A clip that is shorter than another has no gap.
        extent = extent_of(observed, span)
    frames = damaged_frames = damaged_stores = unfinished = 0
    faults: dict[str, str] = {}
    notes: list[str] = []
    for reader, indices in camera.readers(span):
        frames += len(indices)
        damaged_frames += int((~reader.valid(indices)).sum())
        damaged_stores += bool(reader.damage)
        unfinished += len(reader.times) < reader.layout.count
        faults |= reader.store.provenance.faults
        notes += reader.store.provenance.notes
    seen = sum(max(min(run.stop, extent.stop) - max(run.start, extent.start), 0) for run in observed)
    gaps = _gaps(observed, extent)
    return Coverage(
        camera=camera.name,
        observed=seen,
        share=min(seen / max(extent.stop - extent.start, 1), 1),
        frames=frames,
        damaged_frames=damaged_frames,
        damaged_files=len(faults),
        damaged_stores=damaged_stores,
        unfinished=unfinished,
        gap_count=len(gaps),
        gaps=sorted(sorted(gaps, key=lambda gap: -gap.length)[:MOST_LISTED]),
        faults=list(faults.values())[:MOST_LISTED] if names else [],
        notes=list(dict.fromkeys(notes))[:MOST_LISTED] if names else [],
    )


def _gaps(observed: list[FrameRun], extent: range) -> list[Gap]:
    """Return the holes in `extent` that are long enough to end an event."""
    gaps, stop, deadline = [], extent.start, extent.start + SECOND
    for run in observed:
        if run.start > deadline:
            gaps.append(Gap(stop, min(run.start, extent.stop)))
        stop, deadline = max(stop, run.stop), max(deadline, run.deadline)
    if extent.stop > deadline:
        gaps.append(Gap(stop, extent.stop))
    return [gap for gap in gaps if gap.length > 0]
