"""The timeline of a store once it has taken in the footage that there is now."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from tensorbg_core.errors import TensorbgError
from tensorbg_core.footage import Footage
from tensorbg_storage.backends.paths import parse_path
from tensorbg_storage.footage.archive.archive import Selection
from tensorbg_storage.footage.archive.index import Unreadable
from tensorbg_storage.footage.archive.timeline import lay_out
from tensorbg_storage.footage.packed import Integers
from tensorbg_storage.footage.source import Source, Stretch
from tensorbg_storage.footage.thinning import Thinned, sampled_frames
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.store.reading import DamageError
from tensorbg_storage.store.records import Gone, SourceRecord, same_frames
from tensorbg_storage.store.store import Store
from tensorbg_storage.store.update.recognition import FORBIDDEN, GONE, Match, stored_frames
from tensorbg_storage.store.update.retiming import retimed_fault


@dataclass(frozen=True)
class Timeline:
    """The frames that a store is to hold. Under `sample_fps` they are fewer than the source's."""

    source: Source
    sample_fps: float | None
    frames: Integers  # the source's number of each stored frame
    times: Integers
    # Each of these counts frames from the start.
    unchanged: int = 0  # those that the store already has in the same places
    irreplaceable: int = 0  # those up to the end of the last source that cannot be read
    of_earlier_method: int = 0  # those that keep the results of an earlier version of the method

    @classmethod
    def of(cls, source: Source, sample_fps: float | None) -> "Timeline":
        frames = sampled_frames(source.times, source.rates, sample_fps)
        return cls(source, sample_fps, frames, source.times[frames])

    @property
    def footage(self) -> Footage:
        return Thinned(self.source, self.frames, self.sample_fps) if self.sample_fps else self.source

    @property
    def records(self) -> list[SourceRecord]:
        return [SourceRecord.of(stretch) for stretch in self.source.stretches]

    def gone_source(self, frames: range) -> SourceRecord | None:
        """The first recording behind some stored frames that can no longer be read."""
        places, _ = self.source.trace(self.frames[frames.start : frames.stop])
        stretches = (self.source.stretches[n] for n in np.unique(places))
        return next((SourceRecord.of(stretch) for stretch in stretches if isinstance(stretch.part, Gone)), None)


def grown_timeline(
    store: Store, selection: Selection, matches: list[Match], sample_fps: float | None, of_earlier_method: int
) -> Timeline:
    """Add the selected footage to a store's timeline.

    The sources up to the last that cannot be read keep their places, and so do the first `of_earlier_method` frames.
    """
    records = store.provenance.sources
    source_starts = np.cumsum([0, *(record.frames for record in records)])
    last_missing = max((n for n, match in enumerate(matches) if match.problem), default=-1)
    stored = _stored_labels(store, needed=last_missing >= 0 or of_earlier_method > 0)
    fixed_sources = last_missing + 1
    if stored and of_earlier_method:
        last_frame = stored[0][of_earlier_method - 1]
        fixed_sources = max(fixed_sources, int(np.searchsorted(source_starts, last_frame, "right")))
    new = Timeline.of(_lay_out_after(store, selection, matches, fixed_sources), sample_fps)
    frames, times = stored or (new.frames[: store.layout.count], new.times[: store.layout.count])

    if of_earlier_method and not isinstance(new.source.stretches[fixed_sources - 1].part, Gone):
        # A file that has grown may now have B-frames among its last few frames, which then get other numbers.
        places = np.arange(np.searchsorted(frames, source_starts[fixed_sources - 1]), of_earlier_method)
        moved = places[new.source.times[frames[places]] != times[places]]
        of_earlier_method = int(min(moved, default=of_earlier_method))

    # The stored labels stay as far as the frames do, since only they know the times of sources that are gone.
    shared = max(same_frames(records, new.records), source_starts[last_missing + 1])
    irreplaceable, unchanged = np.searchsorted(frames, [source_starts[last_missing + 1], shared]).tolist()
    if last_missing < 0 and store.provenance.incomplete_from is not None:  # The missing sources have come back.
        unchanged = min(unchanged, store.provenance.incomplete_from)
    if not irreplaceable:  # Repaired timestamps change a file's times, though not its bytes.
        common = min(unchanged, len(new.times))
        unchanged = int(min(np.flatnonzero(new.times[:common] != times[:common]), default=unchanged))
    unchanged = max(unchanged, of_earlier_method)
    rest = new.frames >= max(frames[unchanged - 1] + 1 if unchanged else 0, source_starts[last_missing + 1])
    frames, times = np.append(frames[:unchanged], new.frames[rest]), np.append(times[:unchanged], new.times[rest])
    if (np.diff(times) <= 0).any():
        raise TensorbgError(f"the footage's times no longer fit those in {store.folder.path}; give another store")
    return Timeline(new.source, sample_fps, frames, times, unchanged, irreplaceable, of_earlier_method)


def _stored_labels(store: Store, needed: bool) -> tuple[Integers, Integers] | None:
    """The store's `frame` and `time`, or None if they are damaged and the footage can give them again."""
    try:
        return store.unpublished("frame")[:], store.unpublished("time")[:]
    except DamageError:
        if needed:
            raise TensorbgError(
                f"the times of {store.folder.path} are damaged, and cannot be worked out again from its sources; "
                "restore `time` and `frame` from a backup"
            ) from None
        if not store.damage().labels:
            raise
        return None


def _lay_out_after(store: Store, selection: Selection, matches: list[Match], fixed: int) -> Source:
    """Keep the first `fixed` sources where they are, and go on with the footage that comes after them."""
    faults, notes = dict(selection.faults), list(selection.notes)
    if any(match.problem for match in matches):
        reason = "but some recordings from then on are gone, so that time cannot be computed again"
    else:
        reason = "but an earlier version of the method made the results from then on; --overwrite computes them again"
    stretches, accounted = [], set()
    for match in matches[:fixed]:
        record, entry, problem = match
        stretches.append(_fixed_stretch(match, store, selection, may_grow=match is matches[-1]))
        if problem and isinstance(faults.get(record.key), Unreadable) and _has_recorded_size(record):
            notes.append(f"{faults.pop(record.key)}; its results are kept")  # It may be in cold storage.
        if entry is None and not problem:
            raise TensorbgError(
                f"the images of {record.key} are now read as other times than in {store.folder.path}, {reason}; "
                "restore their names, or give another store"
            )
        if entry is None:
            continue
        accounted.add(entry.key)
        if problem not in (None, GONE, FORBIDDEN):
            faults[record.key] = (
                f"{record.path} {problem}; its earlier results are kept, and what it holds now is not used"
            )
        elif not problem and entry.named != record.named and not entry.part.is_dated_images:
            faults[entry.key] = retimed_fault(record, entry, selection.clock, f"they would move, {reason}")
        elif not problem and isinstance(stretches[-1].part, Gone) and _has_lost_a_leap(record, entry):
            faults[record.key] = f"the times of {record.path} leap, and could now be repaired, {reason}"
        elif not problem and isinstance(stretches[-1].part, Gone) and entry.part.count > record.used.stop:
            faults[record.key] = f"{record.path} has grown, {reason}"

    entries, last = [], matches[fixed - 1] if fixed else None
    fingerprints = {match.record.fingerprint for match in matches}
    for entry in selection.entries:
        if entry.key in accounted:
            if last and entry is last.entry and last.problem and entry.part.is_dated_images:
                entries.append(entry)  # An hour of images goes on after some of them are lost.
        elif not last or entry.named is None or entry.named >= (last.record.named or 0):
            entries.append(entry)
        elif entry.part.fingerprint in fingerprints:
            notes.append(f"{entry.part.path.name} is a copy of a file that has results, and is left out")
        else:
            faults[entry.key] = f"{entry.part.path} came late, {reason}"
    later = replace(selection, entries=entries, faults=faults, notes=notes)
    return lay_out(later, stretches, stored_frames(matches[fixed:]))


def _has_lost_a_leap(record: SourceRecord, entry: Stretch) -> bool:
    return entry.part.fingerprint == record.fingerprint and entry.part.duration < record.duration - SECOND


def _has_recorded_size(record: SourceRecord) -> bool:
    with suppress(OSError):
        return parse_path(record.path).stat().st_size == record.size
    return False


def _fixed_stretch(match: Match, store: Store, selection: Selection, may_grow: bool) -> Stretch:
    record, entry, problem = match
    if entry is None or problem or not (may_grow or entry.part.fingerprint == record.fingerprint):
        return record.stretch(None, store.layout.shape)
    if not may_grow and _has_lost_a_leap(record, entry):  # The stored times leap, so later files must stay clear.
        return record.stretch(None, store.layout.shape)
    stretch = replace(record.stretch(entry.part, store.layout.shape), key=entry.key)
    if not may_grow:
        return stretch
    stop = np.searchsorted((record.named or 0) + entry.part.times.array, selection.span.stop)
    return replace(stretch, frames=range(record.first, max(int(stop), record.used.stop)))
