"""Carrying out a `ResumePlan`, so that a finished result gives way only to a finished replacement.

Shards that replace nothing are written into the store, and shown as they come. If any finished result is to give way,
the new shards go to a subfolder, and readers see the old results meanwhile. When all are finished they are installed:
the root is marked, which is the commit, and the files are moved into place. After a crash, whoever next takes the
store's lease finishes the move, which needs no footage.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import zarr
from zarr.storage import MemoryStore

from tensorbg_core.errors import TensorbgError, TransientError
from tensorbg_storage.backends.folder import DAMAGE, LOCK, PRIVATE, RECEIPTS, SCRATCH, SEAL, SNAPSHOTS, WORK, Folder
from tensorbg_storage.store.lease import Lease, leased
from tensorbg_storage.store.receipts import read_receipts, receipt_key, receipt_keys, remove_receipts
from tensorbg_storage.store.schema import METADATA, VARIABLES, encoded_variables
from tensorbg_storage.store.store import REPLACEMENT, ROOT_BACKUP, Store, Totals, read_root
from tensorbg_storage.store.update.damage import confirm_damage, salvage
from tensorbg_storage.store.update.recognition import CHECKSUMS, Recogniser
from tensorbg_storage.store.update.resume import ResumePlan
from tensorbg_storage.store.update.upgrade import upgrade

MANIFEST = "manifest.json"  # in the subfolder: what an installation removes and moves


class Locked(NamedTuple):
    """A folder of which this process is the one writer."""

    lease: Lease
    store: Store | None  # as it was when the lease had been taken, or None if there is none yet

    @property
    def guarded(self) -> Folder:
        """The folder for this process's own writes, which fail once the lease is lost."""
        return self.lease.guarded


@contextmanager
def locked(folder: Folder, is_checked: bool = False) -> Iterator[Locked]:
    """Become a store's one writer, finish an installation that was interrupted, and restore a damaged root.

    `is_checked` says that `existing` has accepted the folder already, which saves reading its root again.
    """
    if not is_checked:
        existing(folder)  # This refuses another's folder before anything is put in it.
    with leased(folder) as lease:
        store = None
        if not _is_vacant(folder):
            root = read_root(folder)
            if root.is_installing:
                _move_into_place(lease.guarded)
                root = read_root(folder)
            store = Store(lease.guarded, root.provenance)
            if root.is_from_backup:
                store.publish(store.published())
            if noted := store.damage():  # Its files may have been restored from a backup since.
                confirm_damage(store, noted)
        yield Locked(lease, store)


def finish_interrupted(folder: Folder) -> None:
    """Finish an installation, if a run died during one. It costs one look where there is none."""
    if folder.has(f"{REPLACEMENT}/{MANIFEST}") and read_root(folder).is_installing:
        with locked(folder):
            pass


def existing(folder: Folder) -> Store | None:
    """The store in a folder, or None if there is nothing to lose. Raises for anything else."""
    return None if _is_vacant(folder) else Store(folder, read_root(folder).provenance)


def begin(plan: ResumePlan) -> Folder:
    """Make ready for the pending shards, and return the folder that they are to be written to."""
    old, new, folder = plan.old, plan.new, plan.new.folder
    staging = folder.subfolder(REPLACEMENT)
    if old is None:
        _create(plan)
        return folder
    if plan.overwrites and (foreign := _foreign(folder)):
        raise TensorbgError(
            f"will not overwrite {folder.path}, which also holds {foreign[0]}; move that, or give another store"
        )
    Recogniser(old).save_checksums(stretch.part for stretch in plan.timeline.source.stretches)
    old = upgrade(old)
    if plan.work.unrecoverable:
        folder.remove(SEAL)
    for shard in plan.work.unrecoverable:
        salvage(old, shard)
    if plan.work.replaces:
        _prepare_staging(plan)
        return staging
    if plan.work.changed_from is not None or old.damage().labels:
        _prepare_staging(plan)
        _install(plan, [], shown=plan.pending[0].start if plan.pending else new.layout.count)
        return folder
    folder.discard(REPLACEMENT)
    if plan.pending:
        folder.remove(SEAL)
        remove_receipts(folder, plan.pending)
    folder.remove(DAMAGE)
    new.publish(plan.pending[0].start if plan.pending else new.layout.count)
    return folder


def finish(plan: ResumePlan) -> Totals:
    """Show readers every frame. Call it once each pending shard has its receipt."""
    new = plan.new
    if plan.work.replaces:
        _install(plan, plan.work.shards, shown=new.layout.count)
    if not new.sealed():
        new.seal()
        new.publish(new.layout.count)
    return new.totals()


def _create(plan: ResumePlan) -> None:
    folder = plan.new.folder
    for name in VARIABLES.keys() & folder.names():  # A run may have died while it made the store.
        folder.discard(name)
    folder.remove(CHECKSUMS)
    # Zarr warns of any stray file in a group but never looks inside an array, so our own files lie in empty arrays.
    private: dict[str, Any] = {}
    for key in RECEIPTS, WORK:
        zarr.create_array(MemoryStore(private), name=key, shape=(), dtype="bool")
    folder.write({key: content.to_bytes() for key, content in private.items() if key != METADATA} | _coordinates(plan))
    Recogniser(plan.new).save_checksums(stretch.part for stretch in plan.timeline.source.stretches)
    plan.new.publish(0)


def _prepare_staging(plan: ResumePlan) -> None:
    """Leave in the subfolder only the shards that can be reused, and record what they are computed from."""
    staging = plan.new.folder.subfolder(REPLACEMENT)
    if reused := set(map(receipt_key, set(plan.work.shards) - set(plan.pending))):
        staging.discard(SCRATCH)  # A late task of an earlier run must find its files gone.
        staging.remove(*(key for key in receipt_keys(staging) if key not in reused))
    else:
        plan.new.folder.discard(REPLACEMENT)
        plan.new.folder.write({f"{REPLACEMENT}/{WORK}/created": b""})
    staging.write({METADATA: json.dumps({"attributes": plan.new.provenance.attributes()}).encode()})


def _install(plan: ResumePlan, staged: list[range], shown: int) -> None:
    """Put the `staged` shards and the new coordinates in place of the old, and then show `shown` frames."""
    new, folder = plan.new, plan.new.folder
    old, staging = Store(folder, read_root(folder).provenance), folder.subfolder(REPLACEMENT)
    receipts = read_receipts(staging, staged)
    results = [key for receipt in receipts.values() for key in (*receipt.files, receipt_key(receipt.frames))]
    if {receipt.frames for receipt in receipts.values()} != set(staged) or not set(results) <= set(staging.keys()):
        raise TransientError(f"{folder.path} lost some new results during the run; the same command resumes")

    # Everything that needs room on the disk is written before the commit. What follows it only renames and removes.
    metadata = new.metadata_files(shown)
    files = _coordinates(plan) | metadata
    replaced = {shard.start for shard in plan.work.shards}
    if plan.work.changed_from is not None:
        replaced |= {shard.start for shard in old.layout.shards if shard.stop > plan.work.changed_from}
    moved = [*results, *(key for key in files if key != METADATA)]
    manifest = {
        "discard": [name for name in old.layout.names if name not in new.layout.names],
        "remove": sorted(_obsolete(old, replaced) - set(moved)),
        "move": moved,
    }
    staging.write({key: content for key, content in files.items() if key != METADATA})
    staging.write({MANIFEST: json.dumps(manifest).encode(), METADATA: metadata[METADATA]})
    folder.remove(SEAL)
    try:
        old.publish(min([old.published(), *replaced]), installing=True)
        _move_into_place(folder)
    except KeyboardInterrupt:  # The old results may be hidden already, and the rest takes only a moment.
        if read_root(folder).is_installing:
            _move_into_place(folder)
        raise


def _obsolete(old: Store, replaced: set[int]) -> set[str]:
    """The files of the replaced shards, all coordinates, and the note of damage that the replacement mends."""
    keys, shards = old.folder.keys(), {None, *replaced}
    values = [key for key in keys if key.partition("/")[0] in VARIABLES and "/c/" in key]
    values += [key for key in keys if key.startswith(SNAPSHOTS)]
    receipts = [key for key, start in receipt_keys(old.folder).items() if start in replaced]
    return {DAMAGE, *receipts, *(key for key in values if old.layout.shard_of_file(key) in shards)}


def _move_into_place(folder: Folder) -> None:
    """Follow the manifest. This may be repeated any number of times until the root is in place."""
    staging = folder.subfolder(REPLACEMENT)
    try:
        manifest = json.loads(staging.read(MANIFEST))
    except (FileNotFoundError, ValueError):
        raise TensorbgError(
            f"{folder.path} lost its new results while they were being put in place; restore it from a backup"
        ) from None
    for name in manifest["discard"]:
        folder.discard(name)
    folder.remove(*manifest["remove"])
    present = set(staging.keys())
    folder.take_from(staging, [key for key in manifest["move"] if key in present and key != ROOT_BACKUP])
    for key in ROOT_BACKUP, METADATA:
        if key in present:
            folder.take_from(staging, [key])
    folder.discard(REPLACEMENT)


def _coordinates(plan: ResumePlan) -> dict[str, bytes | memoryview]:
    layout, timeline = plan.new.layout, plan.timeline
    values = layout.coordinates(timeline.times, timeline.frames, *timeline.source.trace(timeline.frames))
    return encoded_variables(layout, values)


def _is_vacant(folder: Folder) -> bool:
    """True if there is nothing to lose: no files, or only those of a run that died while it made the store."""
    if folder.path.is_file() or folder.has(METADATA) or _foreign(folder):
        return False
    if folder.has(LOCK):
        return not receipt_keys(folder)
    return not set(folder.names()) & set(VARIABLES)


def _foreign(folder: Folder) -> list[str]:
    """What others have put in the folder, apart from the hidden files of file managers and file systems."""
    ours = {METADATA, PRIVATE, "tracks", *VARIABLES}
    hidden = (".DS_Store", "._", ".directory", ".nfs", "Thumbs.db", "desktop.ini", "lost+found")
    return [name for name in folder.names() if name not in ours and not name.startswith(hidden)]
