"""Footage that has results already, and is now read as starting at another time.

A file keeps its stored time for as long as it keeps its name. The new reading may be the wrong one: an option may have
been forgotten, or a copy may have lost its modification times. A file that was renamed to another time moves there.
No file ever has results at two times.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import date

from tensorbg_storage.backends.paths import parse_path
from tensorbg_storage.footage.archive.archive import Selection
from tensorbg_storage.footage.archive.clock import Clock
from tensorbg_storage.footage.source import Stretch
from tensorbg_storage.store.records import SourceRecord
from tensorbg_storage.store.store import Store

NOW_READ_AS = "is now read as starting at"


def at_stored_times(selection: Selection, records: list[SourceRecord]) -> Selection:
    """Give each file that has results the start that the store has for it. A difference is a fault."""
    if selection.clock.start:
        return selection
    selection = _realigned(selection, records)
    by_key = {record.key: record for record in records}
    by_name = {(record.name, record.fingerprint): record for record in records}
    keys, faults, entries = {entry.key for entry in selection.entries}, dict(selection.faults), []
    for entry in selection.entries:
        record = by_key.get(entry.key)
        if not record and (moved := by_name.get((parse_path(entry.key).name, entry.part.fingerprint))):
            # Where the folders give the time, a file in another folder has been renamed.
            record = moved if moved.key not in keys and not (entry.stamp and entry.stamp.is_named) else None
        if record and record.named is not None and record.named != entry.named and _is_same(record, entry):
            if entry.named is not None:
                faults[entry.key] = retimed_fault(record, entry, selection.clock, "--overwrite moves them")
            entry = replace(entry, named=record.named)
        entries.append(entry)
    if all(entry.named is not None for entry in entries):
        entries.sort(key=lambda entry: entry.named or 0)
    return replace(selection, entries=entries, faults=faults)


def retimed_fault(record: SourceRecord, entry: Stretch, clock: Clock, remedy: str) -> str:
    """Say that the results of a file stay at their time, although it is now read as another."""
    then, now = (f"{clock.local(start or 0):%F %T}" for start in (record.named, entry.named))
    return f"{entry.key} {NOW_READ_AS} {now}, but its results stay at {then}; {remedy}"


def _is_same(record: SourceRecord, entry: Stretch) -> bool:
    """Whether a file is the recording of a source, perhaps grown since."""
    if entry.part.is_dated_images:
        return entry.part.fingerprint == record.fingerprint
    return entry.part.checkpoints[0] == record.checkpoints[0]


def _realigned(selection: Selection, records: list[SourceRecord]) -> Selection:
    """Keep the stored times of files that follow each other from one time, although the first have been deleted."""
    named, keys = {record.key: record.named for record in records}, {entry.key for entry in selection.entries}
    thinned = {parse_path(record.path).parent for record in records if record.key not in keys}
    rows = {e.key: (e.part.path.parent, e.stamp.time) for e in selection.entries if e.stamp and e.stamp.of_folder}
    shifts = {
        row: max(start - entry.named, 0)
        for entry in reversed(selection.entries)
        if (row := rows.get(entry.key)) and row[0] in thinned
        if (start := named.get(entry.key)) is not None and entry.named is not None
    }
    moved = {e.key: (e.named or 0) + shifts.get(rows[e.key], 0) for e in selection.entries if e.key in rows}
    return replace(selection, entries=[replace(e, named=moved.get(e.key, e.named)) for e in selection.entries])


class DailySources:
    """Remembers which days' stores hold which recordings, so that no file is stored again on another day."""

    def __init__(self) -> None:
        self.days: set[date] = set()
        self._by_start: dict[int, set[date]] = defaultdict(set)  # by the checksum of a recording's first packet

    def add(self, day: date, store: Store | None) -> None:
        self.days.add(day)
        for record in store.provenance.sources if store else ():
            self._by_start[record.checkpoints[0]].add(day)

    def days_with(self, entries: Iterable[Stretch]) -> set[date]:
        """The days whose stores may hold some of these recordings."""
        return {day for entry in entries for day in self._by_start.get(entry.part.checkpoints[0], ())}


def without_those_in(selection: Selection, new: list[Stretch], other: Store) -> Selection:
    """Leave out, as faults, those of the `new` entries that the store of another day holds at another time."""
    records = defaultdict(list)
    for record in other.provenance.sources:
        records[record.checkpoints[0]].append(record)
    remedy = f"to move them, give --overwrite, or delete {other.folder.path} if it holds nothing else"
    faults = {}
    for entry in new:
        alike = records[entry.part.checkpoints[0]]
        for record in (record for record in alike if record.named != entry.named and _is_same(record, entry)):
            is_unique = len(alike) == 1 and record.fingerprint == entry.part.fingerprint
            if record.key == entry.key or (is_unique and _has_left(record, entry)):
                faults[entry.key] = retimed_fault(record, entry, selection.clock, remedy)
    entries = [entry for entry in selection.entries if entry.key not in faults]
    return replace(selection, entries=entries, faults=selection.faults | faults)


def _has_left(record: SourceRecord, entry: Stretch) -> bool:
    """Whether a source is no longer where it was, so that the same content elsewhere is not a copy."""
    return entry.part.is_dated_images or not parse_path(record.path).exists()
