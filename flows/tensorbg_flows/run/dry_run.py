"""What a run would do, found without writing anything."""

from collections.abc import Iterator
from datetime import date

import numpy as np
from dask.utils import format_bytes

from tensorbg_core.errors import TensorbgError
from tensorbg_core.image.tiles import Box
from tensorbg_core.plurals import counted
from tensorbg_flows.config.request import Request
from tensorbg_flows.run.indexing import Indexer
from tensorbg_flows.run.stages import explaining_failures
from tensorbg_storage.footage.archive.archive import ALWAYS, Archive, Selection
from tensorbg_storage.footage.source import Part, Stretch
from tensorbg_storage.store.update.replacement import existing
from tensorbg_storage.store.update.resume import ResumePlan

MOST_BYTES = 2**30  # If a new store has more footage than this, its frames are estimated from its first files.
LISTED_NOTES = 10  # for each store
MASK_BYTES = 0.0005  # for each pixel of a busy scene
FIELD_SHARE = 0.85  # a compressed tensor field's size, as a share of its size in memory


def describe_work(request: Request) -> Iterator[str]:
    """Yield lines for the user about the footage that was found and the work to expect."""
    with explaining_failures(request.store):
        indexer = Indexer(request)
        archive, total = indexer.archive, np.zeros(3)
        yield from archive.explanations
        yield from archive.notes
        yield from (f"Would pass over: {fault}" for fault in archive.faults.values())
        for day in indexer.days() if request.is_daily else [None]:
            folder = indexer.folder(day)
            yield f"{folder.path}: {_files(archive, day)}"
            try:
                old = existing(folder)
                selection, factor = (indexer.select(day, old), 1.0) if old else _sample(archive, day)
                if not old:
                    selection = indexer.without_stored_elsewhere(selection, day, old)
                resume = indexer.input_for(selection, old).plan_resume(folder, old)
            except TensorbgError as error:
                if not request.is_daily:
                    raise
                yield f"  would fail: {error}"
                continue
            notes = [note for note in resume.timeline.source.notes if note not in archive.notes]
            yield from (f"  {note}" for note in notes[:LISTED_NOTES])
            yield from (f"  would pass over: {fault}" for fault in resume.new_faults)
            work = factor * np.array(_work(resume))
            total += work
            yield f"  {'about ' if factor > 1 else ''}{_amounts(*work)}" if resume.pending else "  nothing to compute"
        yield f"In all: {_amounts(*total)}. Nothing was written."


def _files(archive: Archive, day: date | None) -> str:
    starts = archive.within(day)
    if not starts or not archive.dated:
        return f"{counted(len(starts), 'recording')} with no clock time" if starts else "the end of the day before"
    ends = [f"{rec.path.name} at {archive.clock.local(start or 0):%F %T}" for start, rec in (starts[0], starts[-1])]
    return f"{counted(len(starts), 'recording')}, from {ends[0]} to {ends[1]} {archive.clock.timezone or ''}".rstrip()


def _sample(archive: Archive, day: date | None) -> tuple[Selection, float]:
    """Return a part of the day's footage that is quick to index, and how many times as large all of it is."""
    starts = archive.within(day)
    sizes = [0 if recording.images else recording.path.stat().st_size for _, recording in starts]
    if sum(sizes) > MOST_BYTES:
        parts = [(recording, start, archive.index.part(recording)) for start, recording in starts[:3]]
        if entries := [
            Stretch.whole(recording.key, part, start, recording.stamp)
            for recording, start, part in parts
            if isinstance(part, Part)
        ]:
            factor = sum(sizes) / sum(entry.part.size for entry in entries)
            return Selection(archive.inputs, archive.clock, ALWAYS, entries), factor
    return archive.select(day), 1.0


def _work(resume: ResumePlan) -> tuple[float, float, float]:
    """Estimate the frames to compute, the core-seconds that they take and the bytes that they fill."""
    layout, frames = resume.new.layout, sum(map(len, resume.pending))
    whole = Box.whole(layout.shape)
    fields = -(-frames // layout.tensor_every) * layout.field_bytes * FIELD_SHARE if layout.fields else 0
    seconds = resume.detector.seconds(whole, range(frames)) if frames else 0
    return frames, seconds, frames * whole.area * MASK_BYTES + fields


def _amounts(frames: float, seconds: float, size: float) -> str:
    cost = f"{seconds / 3600:,.2f} core-hours and {format_bytes(round(size))}"
    return f"{counted(round(frames), 'frame')} to compute, roughly {cost}"
