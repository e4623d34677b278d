"""Taking a path for a run: the lock, and the choice to create, resume, extend, replace or refuse."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import zarr
from zarr.storage import MemoryStore

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.folder import DAMAGE, LOCK, PRIVATE, RECEIPTS, SEAL, WORK, Folder
from tensorbg_storage.backends.paths import place
from tensorbg_storage.store.damage import note_damage, salvage
from tensorbg_storage.store.lease import Lease, leased
from tensorbg_storage.store.receipts import has_receipt, kept_until, receipt_keys, remove_receipts, withdraw
from tensorbg_storage.store.records import Record
from tensorbg_storage.store.schema import FORMAT, SHARD_FRAMES, VARIABLES, Draft, Layout
from tensorbg_storage.store.store import METADATA, Provenance, Store, Tallies, Totals, encode, tallies_of
from tensorbg_storage.store.update.growth import Timeline, refuse


class Claim:
    """What a store is to become. Nothing that it holds is changed until `begin`, which needs its lease."""

    def __init__(
        self, folder: Folder, old: Store | None, timeline: Timeline, layout: Layout, settings: dict[str, Any], redo: int
    ) -> None:
        """With no `old` store it starts afresh. The old results stay up to frame `redo`."""
        self.old, self.timeline, self._redo = old, timeline, max(redo, timeline.frozen)
        self._grows = old is None or not timeline.unchanged == old.layout.count == layout.count
        self._tallies = _survey(old) if old else {}
        self._lacking = set(old.layout.shards if old else ()) - self._tallies.keys()
        self._lost = {shard: gone for shard in sorted(self._lacking, key=min) if (gone := self._lost_source(shard))}
        stale = self._redo - self._redo % SHARD_FRAMES if self._grows else layout.count
        self._lacking -= self._lost.keys()
        self.pending = [shard for shard in layout.shards if not old or shard.start >= stale or shard in self._lacking]
        self.store = Store(folder, self._provenance(layout, settings))

    def label(self, camera: str, regions: dict[str, str]) -> None:
        """These change no value, so any run may change them. One that gives none leaves them as they are."""
        old = self.old.provenance if self.old else self.store.provenance
        labels = {"camera": camera or old.camera, "regions": regions or old.regions}
        self.store = Store(self.store.folder, self.store.provenance.model_copy(update=labels))

    @property
    def new_faults(self) -> list[str]:
        known = self.old.provenance.faults if self.old else {}
        return [fault for key, fault in self.store.provenance.faults.items() if known.get(key) != fault]

    def begin(self) -> Store:
        """Make the store ready for shards. After a crash at any point, the next run arrives at the same."""
        folder, old = self.store.folder, self.old
        if self.pending or self._lost or self._grows:
            self._tallies = {}
            folder.remove(SEAL)
        if old is None:
            _clear(folder)
            folder.write(_private_group())
            self._write_coordinates()
        else:
            self._mend(old)
        if old is None or old.provenance != self.store.provenance:
            self.store.describe()
        if self._tallies:
            self.store.publish(self.store.layout.count)
        else:
            self.store.publish_finished()
        return self.store

    def end(self) -> Totals:
        """Once every shard has its receipt."""
        if not self._tallies:
            self.store.publish_finished()
        tallies = self._tallies or self.store.tallies()
        if tallies != self.store.sealed():
            self.store.seal(tallies)
        return self.store.totals(tallies)

    def _lost_source(self, shard: range) -> Record | None:
        """For a shard that was finished and is damaged: a source without which it cannot be computed again."""
        if not self.old or not (gone := self.timeline.gone_source(shard)):
            return None
        folder = self.old.folder
        was_shown = shard.stop <= self.old.published() and kept_until(folder, shard) < shard.stop
        return gone if has_receipt(folder, shard) or was_shown else None

    def _provenance(self, layout: Layout, settings: dict[str, Any]) -> Provenance:
        source, old = self.timeline.source, self.old.provenance if self.old else None
        # What was wrong with a file stays on record after the recorder has deleted it.
        past = {key: fault for key, fault in old.faults.items() if not place(key).exists()} if old else {}
        lost = {
            record.key: f"the stored results of {record.path} were damaged after it was deleted; what is left is kept"
            for record in self._lost.values()
        }
        firsts = [shard.start for shard in (*self.pending[:1], *self._lost)]
        if old and old.incomplete_from is not None:
            firsts.append(old.incomplete_from)
        return Provenance(
            tensorbg_format=FORMAT if layout.summarised else 1,
            tensorbg_version=version("tensorbg"),
            settings=settings,
            sources=self.timeline.records,
            frame_rate=source.rate,
            layout=layout,
            notes=source.notes,
            faults=past | lost | source.faults,
            incomplete_from=min(firsts, default=None) if self.timeline.frozen else None,
        )

    def _mend(self, old: Store) -> None:
        damage = old.damage()
        if damage.labels:
            _restore_metadata(old)
        for shard in self._lost:
            salvage(old, shard)
        if self._grows:
            self._withdraw(old)
        if self._grows or damage.labels:
            self._write_coordinates()
        if self.pending:
            remove_receipts(old.folder, self.pending)
        if damage:
            old.folder.remove(DAMAGE)

    def _withdraw(self, old: Store) -> None:
        folder, first = old.folder, self._redo - self._redo % SHARD_FRAMES
        shard = range(first, min(first + SHARD_FRAMES, old.layout.count))
        kept = min(kept_until(folder, shard) if shard in self._lacking else shard.stop, self.timeline.frozen)
        old.publish(min(old.published(), max(first, kept)))
        withdraw(folder, range(first, kept))

    def _write_coordinates(self) -> None:
        layout, timeline, files = self.store.layout, self.timeline, dict[str, bytes | memoryview]()
        values = layout.coordinates(timeline.times, timeline.frames, *timeline.source.trace(timeline.frames))
        shown = self.store.published() if self.old else 0
        for name in layout.names:
            draft = Draft(layout, name)
            if name in values:
                draft.array[:] = values[name]
            files |= draft.take()
            if not shown:
                files[f"{name}/{METADATA}"] = _metadata(layout, name, draft, 0)
        self.store.folder.write(files)


def _metadata(layout: Layout, name: str, draft: Draft, frames: int) -> bytes:
    return encode(json.loads(draft.metadata) | {"shape": layout.array_shape(name, frames)})


def _restore_metadata(store: Store) -> None:
    layout, shown, told = store.layout, store.published(), " ".join(store.damage().labels)
    broken = [name for name in layout.names if f" {name}/{METADATA}" in f" {told}"]
    store.folder.write({f"{name}/{METADATA}": _metadata(layout, name, Draft(layout, name), shown) for name in broken})


def _survey(store: Store) -> Tallies:
    """Of the shards that are whole. In a bucket the seal is trusted, as checking takes thousands of requests."""
    return (store.folder.is_remote and store.sealed()) or tallies_of(store.intact())


def existing(folder: Folder) -> Store | None:
    """The store in a folder, or None if there is nothing to lose. Raises for anything else."""
    return None if _is_vacant(folder) else Store(folder, Store.open(folder.path).provenance)


@contextmanager
def locked(folder: Folder) -> Iterator[Lease]:
    old = existing(folder)  # refuses another's folder before anything is put in it
    with leased(folder) as lease:
        if old and (noted := old.damage()):  # it may have been restored from a backup since
            note_damage(lease, noted)
        yield lease


def _is_vacant(folder: Folder) -> bool:
    """True if there is nothing to lose: no files, or those of a run that died while it made the store."""
    if folder.path.is_file() or folder.has(METADATA) or _foreign(folder):
        return False
    if folder.has(LOCK):
        return not receipt_keys(folder)
    return not set(folder.names()) & set(VARIABLES)


def _foreign(folder: Folder) -> list[str]:
    """What others have put in the folder, apart from the hidden files of file managers and file systems."""
    ours = {METADATA, PRIVATE, *VARIABLES}
    hidden = (".DS_Store", "._", ".directory", ".nfs", "Thumbs.db", "desktop.ini", "lost+found")
    return [name for name in folder.names() if name not in ours and not name.startswith(hidden)]


def check_settings(store: Store, new: dict[str, Any]) -> None:
    old = store.provenance.settings
    keys = ["method"] if old.get("method") != new.get("method") else list(old | new)

    def told(value: object) -> object:
        if isinstance(value, dict):  # regions, which may be whole images
            return "; ".join(f"{name}={text[:60]}" for name, text in value.items())
        return "not set" if value in (None, "") else value

    refuse(
        store, [f"{k} was {told(old.get(k))} and is now {told(new.get(k))}" for k in keys if old.get(k) != new.get(k)]
    )


def check_replaceable(store: Store, records: list[Record]) -> None:
    if foreign := _foreign(store.folder):
        raise TensorbgError(
            f"will not overwrite {store.folder.path}, which also holds {foreign[0]}; move that, or give another store"
        )
    moved, now = {record.fingerprint for record in records}, {record.key: record for record in records}
    others = (old for old in store.provenance.sources if old.fingerprint not in moved)
    if gone := [old.key for old in others if _is_gone(old, now.get(old.key))]:
        raise TensorbgError(
            f"will not overwrite {store.folder.path}: its source {gone[0]} is gone, so the results could not be "
            "made again; give another store, or delete this one yourself"
        )


def _is_gone(record: Record, now: Record | None) -> bool:
    if record.key != record.path:  # an hour of dated images
        return now is None or now.start > record.start or now.frames < record.frames
    source = place(record.path)
    return len(list(source.iterdir())) < record.frames if source.is_dir() else not source.exists()


def _clear(folder: Folder) -> None:
    # In this order, whatever a crash leaves is either a store to compute again or vacant.
    folder.remove(*receipt_keys(folder), DAMAGE)
    folder.remove(METADATA)
    for name in VARIABLES.keys() & folder.names():
        folder.discard(name)


def _private_group() -> dict[str, bytes | memoryview]:
    files: dict[str, Any] = {}
    for key in (RECEIPTS, WORK):
        zarr.create_array(MemoryStore(files), name=key, shape=(), dtype="bool")
    return {key: content.to_bytes() for key, content in files.items() if key != METADATA}
