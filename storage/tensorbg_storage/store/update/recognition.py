"""Finding the footage behind a store's results again, and telling whether it is still the same recording.

`check_replaceable` is the one rule by which a finished result may give way.
"""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.paths import map_concurrently, parse_path, read_head
from tensorbg_storage.footage.archive.archive import ALWAYS, Archive, Selection
from tensorbg_storage.footage.archive.clock import Clock
from tensorbg_storage.footage.archive.index import Index
from tensorbg_storage.footage.images import ImageFolder
from tensorbg_storage.footage.source import Part, Stretch
from tensorbg_storage.store.records import SourceRecord
from tensorbg_storage.store.store import Store

GONE = "is gone"
FORBIDDEN = "may not be read"
UNREADABLE = "can no longer be read"
CUT_SHORT = "has been cut short"
OTHER = "now holds another recording"
CHANGED = "has changed"


class Match(NamedTuple):
    """What has become of one of a store's sources."""

    record: SourceRecord
    entry: Stretch | None  # what is at its path now, or else the same recording in another place
    problem: str | None  # why its results could not be made again, in words that follow its name


def find_sources(records: Sequence[SourceRecord], selection: Selection, probe: bool) -> list[Match]:
    """Look for each recorded source among the selected footage: at its path, or else moved or renamed.

    With `probe`, a byte of each file is read. The index cannot tell that a file has moved to cold storage.
    """
    by_key, recorded = {entry.key: entry for entry in selection.entries}, {record.key for record in records}
    moved: dict[tuple[int | str, int | None], list[Stretch]] = defaultdict(list)
    for entry in selection.entries:
        if entry.key not in recorded:
            moved[entry.part.fingerprint if entry.named is None else entry.part.checkpoints[0], entry.named].append(
                entry
            )
    matches = []
    for record in records:
        match = _compared(record, by_key.get(record.key), selection.span)
        others = moved[record.fingerprint if record.named is None else record.checkpoints[0], record.named]
        if match.problem and others:
            elsewhere = _compared(record, others[0], selection.span)
            if not (match.entry and elsewhere.problem):
                match = elsewhere
                del others[0]
        matches.append(match)
    return list(map_concurrently(_probed, matches)) if probe else matches


def find_sources_anywhere(records: Sequence[SourceRecord], selection: Selection) -> list[Match]:
    """The same for a run that may be given other footage or other times, and so also looks where each source was."""
    by_fingerprint = {entry.part.fingerprint: entry for entry in selection.entries}
    matches = []
    for match in find_sources(records, selection, probe=True):
        if match.problem not in (None, FORBIDDEN) and (entry := by_fingerprint.get(match.record.fingerprint)):
            match = _probed(Match(match.record, entry, None))
        matches.append(match if match.entry else _at_recorded_path(match.record, selection.clock))
    return matches


def is_same_recording(record: SourceRecord, part: Part) -> bool:
    """Whether a file still holds all the frames that a store has of it, under the same numbers."""
    if part.fingerprint != record.fingerprint and isinstance(part, ImageFolder):  # Images may have come in between.
        prefix = part.checksums[: record.used.stop]
        return f"{zlib.crc32(prefix.tobytes()):08x}" == record.fingerprint
    return not _compared(record, Stretch.whole(record.key, part, record.named), ALWAYS).problem


def stored_frames(matches: list[Match]) -> dict[str, Stretch]:
    """The frames that have results, by the key that their recording has now."""
    return {entry.key: record.stretch(entry.part, entry.part.shape) for record, entry, _ in matches if entry}


def check_replaceable(old: Store, matches: list[Match], from_frame: int) -> None:
    """The rule for every replacement: all the footage behind the results can be read now, and is the same recording."""
    if from_frame >= old.layout.count or not any(match.problem for match in matches):
        return
    first_source = int(old.unpublished("source")[from_frame]) if from_frame else 0
    for record, _, problem in matches[first_source:]:
        if problem:
            raise TensorbgError(
                f"will not replace the results in {old.folder.path}: its source {record.key} {problem}, so they could "
                "not be made again; give another store, or delete this one yourself"
            )


def _at_recorded_path(record: SourceRecord, clock: Clock) -> Match:
    """Index a source afresh where the store says that it lies."""
    is_dated_images = record.key != record.path
    with suppress(TensorbgError):
        archive = Archive([parse_path(record.path)], clock if is_dated_images else None, Index(record.rate))
        for entry in archive.select().entries:
            if entry.key == record.key:
                return _compared(record, entry if is_dated_images else replace(entry, named=record.named), ALWAYS)
    return Match(record, None, UNREADABLE if parse_path(record.path).is_file() else GONE)


def _compared(record: SourceRecord, entry: Stretch | None, span: range) -> Match:
    if entry is None:
        return Match(record, None, GONE)
    if entry.part.fingerprint == record.fingerprint:
        return Match(record, entry, None)
    problem = (
        _change_of_images(record, entry)
        if isinstance(entry.part, ImageFolder)
        else _change_of_video(record, entry, span)
    )
    return Match(record, entry, problem)


def _change_of_video(record: SourceRecord, entry: Stretch, span: range) -> str | None:
    """A file that differs from its record is the same recording only if it has gained frames and lost none."""
    part = entry.part
    if part.checkpoints[0] != record.checkpoints[0]:
        return OTHER
    if part.size < record.size or part.count < record.used.stop:
        return CUT_SHORT
    if part.size == record.size:  # It counts as mended if it now gives the store more frames than it did.
        return None if np.searchsorted(record.start + part.times.array, span.stop) > record.used.stop else CHANGED
    begins_alike = part.checkpoints[: len(record.checkpoints)] == record.checkpoints and _has_landmark(record, entry)
    return None if begins_alike else OTHER


def _change_of_images(record: SourceRecord, entry: Stretch) -> str | None:
    """Images may be added anywhere, and recorders delete the oldest first."""
    left = entry.part.count
    if entry.part.is_dated_images and entry.named is not None and record.named is not None:
        left = int(np.searchsorted(entry.named + entry.part.times.array, record.named + record.duration))
    if not left:
        return GONE
    if not _has_landmark(record, entry):
        return CHANGED
    if left < record.used.stop or (entry.named or 0) > (record.named or 0):
        return GONE
    only_added = entry.part.count > record.used.stop and entry.part.size > record.size
    starts_alike = entry.part.checkpoints[0] == record.checkpoints[0] or entry.named != record.named
    return None if only_added and starts_alike else CHANGED


def _has_landmark(record: SourceRecord, entry: Stretch) -> bool:
    return not record.landmark or record.landmark in entry.part.landmarks


def _probed(match: Match) -> Match:
    if match.problem or not match.entry:
        return match
    try:
        read_head(match.entry.part.first_file, 1)
    except PermissionError:
        return match._replace(problem=FORBIDDEN)
    return match
