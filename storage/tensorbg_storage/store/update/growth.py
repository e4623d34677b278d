"""The timeline of a store once it has taken in the footage that there is now."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from tensorbg_core.errors import TensorbgError
from tensorbg_core.footage import Footage
from tensorbg_storage.backends.paths import place
from tensorbg_storage.footage.archive.archive import Entry, Selection
from tensorbg_storage.footage.archive.timeline import lay_out
from tensorbg_storage.footage.packed import Integers
from tensorbg_storage.footage.source import Source
from tensorbg_storage.footage.thinning import Thinned, sampled_frames
from tensorbg_storage.store.records import Gone, Record
from tensorbg_storage.store.store import Store


@dataclass(frozen=True)
class Timeline:
    """Counts are of stored frames, which are fewer than the source's under `sample_fps`."""

    source: Source
    sample_fps: float | None
    frames: Integers  # the source's number of each stored frame
    times: Integers
    unchanged: int = 0  # the first frames, which the store has just the same
    frozen: int = 0  # the first frames, whose results must stay because some of their sources are gone

    @property
    def footage(self) -> Footage:
        return Thinned(self.source, self.frames, self.sample_fps) if self.sample_fps else self.source

    @property
    def records(self) -> list[Record]:
        return [Record.of(stretch) for stretch in self.source.stretches]

    def gone_source(self, frames: range) -> Record | None:
        """The first recording of some stored frames that can no longer be read."""
        places, _ = self.source.trace(self.frames[frames.start : min(frames.stop, self.frozen)])
        stretches = (self.source.stretches[n] for n in np.unique(places))
        return next((Record.of(stretch) for stretch in stretches if isinstance(stretch.part, Gone)), None)


def fresh(selection: Selection, sample_fps: float | None) -> Timeline:
    return _sampled(lay_out(selection), sample_fps)


def grown(store: Store, selection: Selection, sample_fps: float | None) -> Timeline:
    """Raises if the selection is other footage, and not the store's with files added, changed or deleted."""
    records = store.provenance.sources
    selection = _realigned(records, selection)
    matches = _matches(records, selection.entries)
    gone = [n for n, (record, entry) in enumerate(zip(records, matches, strict=True)) if _is_lost(record, entry)]
    _check_related(store, selection, matches, bool(gone))
    last_gone = max(gone, default=-1)
    source = _lay_out_after(store, selection, matches[: last_gone + 1])
    new = _sampled(source, sample_fps)
    same = 0
    for old, now in zip(records, new.records, strict=False):
        same += (common := old.same_frames(now))
        if not old.frames == common == now.frames:
            break
    frames, times = _stored_labels(store, new, bool(gone))
    frozen, unchanged = np.searchsorted(frames, [source.bounds[last_gone + 1], same]).tolist()
    if not gone and (doubt := store.provenance.incomplete_from) is not None and doubt < unchanged:
        unchanged, same = doubt, frames[doubt]  # the sources were only away
    rest = new.frames >= same
    frames, times = np.append(frames[:unchanged], new.frames[rest]), np.append(times[:unchanged], new.times[rest])
    return Timeline(source, sample_fps, frames, times, unchanged, frozen)


def _stored_labels(store: Store, new: Timeline, any_gone: bool) -> tuple[Integers, Integers]:
    """The frame numbers and times that the store has, or had before they were damaged."""
    if not any(label.startswith(("frame", "time")) for label in store.damage().labels):
        try:
            frames, times = store.unpublished("frame")[:], store.unpublished("time")[:]
            if (np.diff(frames) > 0).all() and (np.diff(times) > 0).all():
                return frames, times
        except (ValueError, RuntimeError, FileNotFoundError):
            pass
        raise TensorbgError(
            f"the times of {store.folder.path} are damaged; run `tensorbg verify` on it, then this again"
        )
    if any_gone:
        raise TensorbgError(
            f"the times of {store.folder.path} are damaged and some sources are gone; restore either from a backup"
        )
    return new.frames[: store.layout.count], new.times[: store.layout.count]


def _sampled(source: Source, sample_fps: float | None) -> Timeline:
    frames = sampled_frames(source.times, source.rate, sample_fps)
    return Timeline(source, sample_fps, frames, source.times[frames])


def _realigned(records: list[Record], selection: Selection) -> Selection:
    """Files that follow each other from their folder's time keep their places when the first are deleted."""
    named = {record.key: record.named for record in records}
    timed = [entry for entry in selection.entries if entry.recording.stamp and entry.recording.stamp.of_folder]
    shifts = {
        entry.recording.path.parent: max(start - entry.start, 0)
        for entry in reversed(timed)
        if (start := named.get(entry.recording.key)) is not None and entry.start is not None
    }
    moved = {e.recording.key: (e.start or 0) + shifts.get(e.recording.path.parent, 0) for e in timed}
    return replace(
        selection, entries=[e._replace(start=moved.get(e.recording.key, e.start)) for e in selection.entries]
    )


def _matches(records: list[Record], entries: list[Entry]) -> list[Entry | None]:
    """For each record its recording: at the same path, or else moved or renamed, perhaps after growing."""
    by_key, recorded = {entry.recording.key: entry for entry in entries}, {record.key for record in records}
    moved: dict[tuple[int | str, int | None], list[Entry | None]] = defaultdict(list)
    for entry in (entry for entry in entries if entry.recording.key not in recorded):
        moved[entry.part.fingerprint if entry.start is None else entry.part.checkpoints[0], entry.start].append(entry)
    return [
        by_key.get(r.key) or (moved[r.fingerprint if r.named is None else r.checkpoints[0], r.named] or [None]).pop(0)
        for r in records
    ]


def _is_lost(record: Record, entry: Entry | None) -> bool:
    """Some of its frames can no longer be read: the file is deleted or cut short, or images are missing."""
    if entry is None:
        return True
    if entry.recording.image_stamps and entry.start is not None and record.named is not None:
        left = np.searchsorted(entry.start + entry.part.times.array, record.named + record.duration)
        return bool(entry.start > record.named or left < record.first + record.frames)
    return bool(entry.recording.images or entry.part.losses) and entry.part.count < record.first + record.frames


def _check_related(store: Store, selection: Selection, matches: list[Entry | None], any_gone: bool) -> None:
    any_found = any(matches)
    changes = ["--start places the files by those before them, and some are gone"] * bool(
        any_gone and selection.clock.start
    )
    roots, folders = set(selection.inputs), {path.parent for path in selection.inputs}
    for record, entry in zip(store.provenance.sources, matches, strict=True):
        path = place(record.path)
        if entry is None:
            # A source counts as deleted by the recorder only if something ties the footage to the store's.
            given = not roots.isdisjoint([path, *path.parents])
            tied = any_found or (record.named is not None and (given or path.parent in folders))
            if not tied or (not given and path.exists()):
                changes.append(f"{record.name} is not among the sources")
        elif entry.recording.image_stamps:
            continue
        elif entry.part.fingerprint == record.fingerprint and entry.part.rate != record.rate:
            changes.append(f"{record.name} is read at {entry.part.rate:g} frames a second, not {record.rate:g}")
        elif record.named is None and entry.part.checkpoints[0] != record.checkpoints[0]:
            changes.append(f"{record.name} is another recording")
        elif entry.start != record.named and (any_gone or entry is matches[0]):
            changes.append(f"{record.name} starts at another time")
    undated = store.provenance.sources[0].named is None
    if not changes and selection.entries and undated != (selection.entries[0].start is None):
        changes.append("only some of the sources have clock times")
    refuse(store, changes)


def refuse(store: Store, changes: list[str]) -> None:
    if changes:
        told = "; ".join(changes[:3]) + (f"; and {len(changes) - 3} more" if len(changes) > 3 else "")
        raise TensorbgError(
            f"{store.folder.path} holds other results ({told}); give another store, or --overwrite to replace it"
        )


def _lay_out_after(store: Store, selection: Selection, matches: list[Entry | None]) -> Source:
    """Keep the first records as they are, and go on with the entries that come after them."""
    fixed, used, faults, notes = [], set(), dict(selection.faults), list(selection.notes)
    cannot = "but some recordings from then on are gone, so that time cannot be computed again"
    for record, entry in zip(store.provenance.sources, matches, strict=False):
        same = entry is not None and entry.part.fingerprint == record.fingerprint
        fixed.append(record.stretch(entry.part if entry and same else None, store.layout.shape))
        if entry and not (entry.recording.image_stamps and _is_lost(record, entry)):  # such an hour may still go on
            used.add(entry.recording.key)
            if not same:
                faults[record.key] = f"{record.path} has changed, {cannot}"
    entries = []
    for entry in (entry for entry in selection.entries if entry.recording.key not in used):
        if not fixed or entry.start is None or entry.start >= (fixed[-1].named or 0):
            entries.append(entry)
        elif not any(_covers(record, entry) for record in store.provenance.sources):
            faults[entry.recording.key] = f"{entry.recording.path} came late, {cannot}"
        elif not entry.recording.image_stamps:
            notes.append(f"{entry.recording.path.name} is left out, as its time has results already")
    return lay_out(replace(selection, entries=entries, faults=faults, notes=notes), fixed)


def _covers(record: Record, entry: Entry) -> bool:
    start, named = entry.start or 0, record.named or 0
    return named <= start and start + entry.part.duration <= named + record.duration
