"""Finding the footage behind a store's results again, and telling whether it is still the same recording.

A store keeps a checksum of each frame's packet or image. A file is the same recording if it still has all those that
gave valid results, whatever its size or its name. `check_replaceable` is the one rule by which a result may give way.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import msgpack
import numpy as np
from numpy.typing import NDArray

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.folder import RECEIPTS
from tensorbg_storage.backends.paths import map_concurrently, parse_path, read_head
from tensorbg_storage.footage.archive.archive import Archive, Selection
from tensorbg_storage.footage.archive.clock import Clock
from tensorbg_storage.footage.archive.index import Index
from tensorbg_storage.footage.images import ImageFolder
from tensorbg_storage.footage.source import Part, Stretch
from tensorbg_storage.store.reading import DamageError
from tensorbg_storage.store.records import REORDERED, SourceRecord
from tensorbg_storage.store.store import Store

CHECKSUMS = f"{RECEIPTS}/sources.zlib"  # the checksums of each source's frames, by its fingerprint

# What may have become of a source, in words that follow its name.
GONE = "is gone"
FORBIDDEN = "may not be read"
UNREADABLE = "can no longer be read"
CUT_SHORT = "has been cut short"
OTHER = "now holds another recording"
CHANGED = "has changed"


class Match(NamedTuple):
    """What has become of one of a store's sources."""

    record: SourceRecord
    # If this and the problem are None, the source is an hour of images that now belong to other hours.
    entry: Stretch | None  # what is at its path now, or else the same recording in another place
    problem: str | None  # why its results could not be made again, if they could not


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


def stored_frames(matches: list[Match]) -> dict[str, Stretch]:
    """The frames that have results, by the key that their recording has now."""
    return {entry.key: record.stretch(entry.part, entry.part.shape) for record, entry, _ in matches if entry}


def archive_of(record: SourceRecord, store: Store, time_format: str | None = None) -> Archive:
    """List what is at the path of a store's source, in the way in which the source was found there."""
    path = parse_path(record.path)
    if record.key == record.path:
        return Archive([path], Clock(time_from="none"), Index(record.rate))
    return Archive([path], Clock.recorded(store.provenance.settings, time_format), Index(), needs_times=True)


class Recogniser:
    """Compares footage with the sources of one store."""

    def __init__(self, store: Store) -> None:
        self._store, self._records = store, store.provenance.sources

    def find(self, selection: Selection, probe: bool) -> list[Match]:
        """Look for each source among the selected footage: at its path, or else moved or renamed.

        With `probe`, a byte of each file is read. The index cannot tell that a file has moved to cold storage.
        """
        by_key, recorded = {entry.key: entry for entry in selection.entries}, {record.key for record in self._records}
        moved: dict[int | str, list[Stretch]] = defaultdict(list)  # by their time or, without one, their content
        for entry in selection.entries:
            if entry.key not in recorded:
                moved[entry.part.fingerprint if entry.named is None else entry.named].append(entry)
        matches = []
        for number, record in enumerate(self._records):
            match = self._compare(number, by_key.get(record.key))
            others = moved[record.fingerprint if record.named is None else record.named]
            for other in others if match.problem else ():
                elsewhere = self._compare(number, other)
                if not elsewhere.problem or (not match.entry and other.part.checkpoints[0] == record.checkpoints[0]):
                    match = elsewhere
                    others.remove(other)
                    break
            matches.append(match)
        if any(match.problem for match in matches):
            matches = self._with_regrouped(self._with_renamed(matches, selection), selection)
        return list(map_concurrently(_probed, matches)) if probe else matches

    def find_anywhere(self, selection: Selection) -> list[Match]:
        """The same for a run that may be given other footage or other times, so it also looks where each source was."""
        by_fingerprint = {entry.part.fingerprint: entry for entry in selection.entries}
        matches = []
        for number, match in enumerate(self.find(selection, probe=True)):
            if match.problem not in (None, FORBIDDEN) and (entry := by_fingerprint.get(match.record.fingerprint)):
                match = _probed(Match(match.record, entry, None))
            for other in selection.of_size(match.record.size) if match.problem == GONE else ():
                if other.part.fingerprint == match.record.fingerprint:  # It was renamed to another day.
                    match = _probed(Match(match.record, other, None))
            is_found = match.entry or not match.problem
            matches.append(match if is_found else self._at_recorded_path(number, selection.clock.time_format))
        return matches

    def has_same_frames(self, number: int, part: Part) -> bool:
        """Whether a file still holds the frames of source `number`, and under the same frame numbers."""
        record = self._records[number]
        if self._compare(number, Stretch.whole(record.key, part, record.named)).problem:
            return False
        old = self._checksums.get(record.fingerprint, part.checksums)
        settled = record.used.stop if isinstance(part, ImageFolder) else max(record.used.stop - REORDERED, 0)
        return np.array_equal(old[:settled], part.checksums[:settled])

    def save_checksums(self, parts: Iterable[Part]) -> None:
        """Keep the checksums of these recordings, beside those of the store's present sources."""
        new = {part.fingerprint: part.frame_checksums for part in parts if part.frame_checksums}
        present = {record.fingerprint for record in self._records}
        if self._store.folder.has(CHECKSUMS) and new.keys() <= present:
            return
        kept = {key: values.tobytes() for key, values in self._checksums.items() if key in present}
        self._store.folder.write({CHECKSUMS: zlib.compress(msgpack.packb(dict(sorted((kept | new).items()))), 0)})

    def _with_renamed(self, matches: list[Match], selection: Selection) -> list[Match]:
        """Find the sources that have been renamed to another time. Content that occurs twice proves nothing."""
        taken = {match.entry.key for match in matches if match.entry}
        unclaimed = {entry.part.fingerprint: entry for entry in selection.entries if entry.key not in taken}
        counts = Counter(record.fingerprint for record in self._records)
        counts.update(entry.part.fingerprint for entry in selection.entries)
        return [
            Match(match.record, entry, None)
            if not match.entry and counts[match.record.fingerprint] == 2 and entry
            else match
            for match in matches
            for entry in [unclaimed.get(match.record.fingerprint)]
        ]

    def _with_regrouped(self, matches: list[Match], selection: Selection) -> list[Match]:
        """Find the hours of images that have lost some only to other hours, as when they are renamed.

        Images that occur twice prove nothing, since a new one may look just like one that was deleted.
        """
        images = [entry.part.checksums for entry in selection.entries if entry.part.is_dated_images]
        if not images:
            return matches
        present = Counter(np.concatenate(images).tolist())
        stored = Counter(n for r in self._records for n in self._checksums.get(r.fingerprint, np.empty(0)).tolist())
        found = []
        for match in matches:
            old = self._checksums.get(match.record.fingerprint) if match.problem else None
            is_all_here = old is not None and all(present[value] == stored[value] == 1 for value in old.tolist())
            found.append(Match(match.record, None, None) if is_all_here else match)
        return found

    @cached_property
    def _checksums(self) -> dict[str, NDArray[np.uint32]]:
        with suppress(zlib.error):
            saved = msgpack.unpackb(zlib.decompress(self._store.folder.get(CHECKSUMS) or b""))
            return {fingerprint: np.frombuffer(values, "<u4") for fingerprint, values in saved.items()}
        return {}

    def _at_recorded_path(self, number: int, time_format: str | None) -> Match:
        """Index a source afresh where the store says that it lies."""
        record = self._records[number]
        path, is_dated_images = parse_path(record.path), record.key != record.path
        with suppress(TensorbgError):
            for entry in archive_of(record, self._store, time_format).select().entries:
                if entry.key == record.key:
                    return self._compare(number, entry if is_dated_images else replace(entry, named=record.named))
        return Match(record, None, UNREADABLE if path.is_file() else GONE)

    def _compare(self, number: int, entry: Stretch | None) -> Match:
        record = self._records[number]
        if entry is None:
            return Match(record, None, GONE)
        if entry.part.fingerprint == record.fingerprint:
            return Match(record, entry, None)
        if record.fingerprint not in self._checksums:
            return Match(record, entry, _rough_change(record, entry))
        return Match(record, entry, _change(record, entry, self._checksums[record.fingerprint], self._sound(number)))

    def _sound(self, number: int) -> NDArray[np.int64]:
        """The frames that are used of a source, less those whose results are marked as damaged."""
        store, used = self._store, np.array(self._records[number].used)
        with suppress(DamageError):
            first, stop = np.searchsorted(store.array("source")[:], [number, number + 1])
            frames, valid = store.array("source_frame")[first:stop], store.array("valid")[first:stop]
            if len(frames):  # Under `sample_fps`, a frame that is not stored goes by the stored ones on either side.
                after, before = np.searchsorted(frames, used), np.searchsorted(frames, used, "right") - 1
                return used[valid[after.clip(max=len(frames) - 1)] & valid[before.clip(0)]]
        return used


def _change(record: SourceRecord, entry: Stretch, old: NDArray[np.uint32], sound: NDArray[np.int64]) -> str | None:
    """Say what a file has lost of the `sound` frames, given the checksums of all the frames that it had."""
    part, new = entry.part, entry.part.checksums
    lost = Counter(old[sound].tolist()) - Counter(new.tolist())
    if not lost:
        return None
    # The last packet of a file that was still being written may have decoded without being whole.
    is_unfinished = lost.total() == 1 < len(old) <= len(new) and lost.keys() <= set(old[-REORDERED:].tolist())
    if is_unfinished and part.size > record.size and not isinstance(part, ImageFolder):
        return None
    if part.is_dated_images:
        # Recorders delete their oldest images, which is no fault. Other images in the place of the old ones are.
        in_their_place = new[(entry.named or 0) + part.times.array < (record.named or 0) + record.duration]
        return GONE if np.isin(in_their_place, old).all() else CHANGED
    if old[0] != new[0] and lost.total() > len(sound) / 2:
        return OTHER
    return CUT_SHORT if len(new) < len(old) else CHANGED


def _rough_change(record: SourceRecord, entry: Stretch) -> str | None:
    """The same from the root's attributes alone, for a file that has changed since an earlier format recorded it."""
    part = entry.part
    if isinstance(part, ImageFolder):
        if f"{zlib.crc32(part.checksums[: record.used.stop].tobytes()):08x}" == record.fingerprint:
            return None
        return GONE if part.is_dated_images and (entry.named or 0) > (record.named or 0) else CHANGED
    if part.checkpoints[0] != record.checkpoints[0]:
        return OTHER
    if part.count < record.used.stop:
        return CUT_SHORT
    has_grown = part.size > record.size and part.checkpoints[: len(record.checkpoints)] == record.checkpoints
    # A read error may have cost the record some frames, which the same bytes now give.
    was_misread = part.size == record.size and part.count > record.used.stop and not part.losses
    return None if has_grown or was_misread else CHANGED


def _probed(match: Match) -> Match:
    if match.problem or not match.entry:
        return match
    try:
        read_head(match.entry.part.first_file, 1)
    except PermissionError:
        return match._replace(problem=FORBIDDEN)
    return match
