"""What a run would do, found without writing anything."""

from collections.abc import Iterator
from datetime import date

from dask.utils import format_bytes

from tensorbg_core.errors import TensorbgError
from tensorbg_core.image.tiles import Box
from tensorbg_core.plurals import counted
from tensorbg_flows.config.request import Request
from tensorbg_flows.run.execution import days_of, open_archive
from tensorbg_flows.run.stages import Run, faults_told
from tensorbg_storage.backends.folder import Folder, folder_at
from tensorbg_storage.footage.archive.archive import ALWAYS, Archive, Entry, Selection
from tensorbg_storage.footage.source import Part
from tensorbg_storage.store.update.resume import existing

MOST_BYTES = 2**30  # that are read for a new store; past this, its frames are reckoned from its first files
MASK_BYTES = 0.0005  # a pixel, for a busy scene
FIELD_SHARE = 0.85  # of its size, that a field keeps when compressed


def dry_run(request: Request) -> Iterator[str]:
    """Lines for the user."""
    with faults_told(request.store):
        archive = open_archive(request)
        yield from archive.notes
        yield from (f"Would pass over: {fault}" for fault in archive.faults.values())
        stores: list[tuple[date | None, Folder]] = [(None, folder_at(request.store))]
        frames = seconds = size = 0.0
        for day, folder in days_of(request, archive) if request.is_daily else stores:
            yield f"{folder.path}: {_files(archive, day)}"
            selection, factor = _some(archive, day) if existing(folder) is None else (archive.select(day), 1.0)
            try:
                run = Run(request, folder, selection)
            except TensorbgError as error:
                if not request.is_daily:
                    raise
                yield f"  would fail: {error}"
                continue
            yield from (f"  would pass over: {fault}" for fault in run.claim.new_faults)
            work = [factor * amount for amount in _work(run)]
            yield f"  {'about ' * (factor > 1)}{_amounts(*work)}" if work[0] else "  nothing to compute"
            frames, seconds, size = frames + work[0], seconds + work[1], size + work[2]
        yield f"In all: {_amounts(frames, seconds, size)}. Nothing was written."


def _files(archive: Archive, day: date | None) -> str:
    starts = archive.within(day)
    if not starts or not archive.dated:
        return f"{counted(len(starts), 'recording')} with no clock time" if starts else "the end of the day before"
    ends = [f"{rec.path.name} at {archive.clock.local(start or 0):%F %T}" for start, rec in (starts[0], starts[-1])]
    return f"{counted(len(starts), 'recording')}, from {ends[0]} to {ends[1]} {archive.clock.timezone or ''}".rstrip()


def _some(archive: Archive, day: date | None) -> tuple[Selection, float]:
    """A selection that is quick to index, and how many times as large the whole is."""
    starts = archive.within(day)
    sizes = [0 if recording.images else recording.path.stat().st_size for _, recording in starts]
    if sum(sizes) > MOST_BYTES:
        parts = [(recording, start, archive.index.part(recording)) for start, recording in starts[:3]]
        if entries := [Entry(recording, start, part) for recording, start, part in parts if isinstance(part, Part)]:
            return Selection(archive.inputs, archive.clock, ALWAYS, entries), sum(sizes) / sum(
                e.part.size for e in entries
            )
    return archive.select(day), 1.0


def _work(run: Run) -> tuple[float, float, float]:
    """Frames, core-seconds and bytes."""
    layout, frames = run.layout, sum(map(len, run.pending))
    whole = Box.whole(layout.shape)
    fields = -(-frames // layout.tensor_every) * layout.field_bytes * FIELD_SHARE if layout.fields else 0
    return (
        frames,
        run.detector.seconds(whole, range(frames)) if frames else 0,
        frames * whole.area * MASK_BYTES + fields,
    )


def _amounts(frames: float, seconds: float, size: float) -> str:
    cost = f"{seconds / 3600:,.2f} core-hours and {format_bytes(round(size))}"
    return f"{counted(round(frames), 'frame')} to compute, roughly {cost}"
