"""A store as it stands: what it was made from, how far it has got, and showing more of it to readers."""

import json
import logging
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from tensorbg_core.errors import TensorbgError, TransientError
from tensorbg_storage.backends.folder import DAMAGE, PRIVATE, RECEIPTS, REPORTED, SEAL, WORK, Folder
from tensorbg_storage.backends.opening import folder_at
from tensorbg_storage.backends.paths import AnyPath, Location, parse_path
from tensorbg_storage.store.migration import migrated_attributes
from tensorbg_storage.store.reading import CheckedArray, CheckedFiles
from tensorbg_storage.store.receipts import Receipt, read_receipts, receipt_key, receipt_keys
from tensorbg_storage.store.records import Provenance
from tensorbg_storage.store.schema import FORMAT, METADATA, NANOSECONDS, SINCE_1970, VARIABLES, Layout

log = logging.getLogger("tensorbg")

ROOT_BACKUP = f"{RECEIPTS}/root.zlib"  # a copy of the root's attributes
INSTALLING = "tensorbg_installing"  # an attribute that is there while a replacement is being moved into place
REPLACEMENT = f"{WORK}/replacement"  # where new results wait until they can replace the old
DEEPEST = 4  # folders between an archive and its stores
FRESH_SECONDS = 1  # how long a reader trusts that no run has changed the store


class Damage(BaseModel, frozen=True):
    """What `verify` has found."""

    shards: dict[int, str] = {}  # what is wrong with each shard, by its first frame
    labels: list[str] = []  # what is wrong with the coordinates and the metadata

    def __bool__(self) -> bool:
        return bool(self.shards or self.labels)


class ShardTotals(NamedTuple):
    """What a receipt says of its shard."""

    damaged: int  # frames
    foreground: int  # pixels


class Totals(NamedTuple):
    """Counts over the frames that readers see."""

    frames: int
    damaged: int
    foreground_fraction: float


@dataclass
class Store:
    folder: Folder
    provenance: Provenance
    _checked_at: float = field(default_factory=time.monotonic, init=False, compare=False, repr=False)

    @classmethod
    def open(cls, location: Location) -> "Store":
        """Open a store for reading, with a warning if it needs `tensorbg verify`."""
        root = read_root(folder := folder_at(location))
        if root.is_from_backup:
            log.warning("%s has a damaged %s; `tensorbg verify` restores it for xarray", folder.path, METADATA)
        if root.is_installing:
            log.warning(
                "%s hides some results while a run replaces them; if that run has died, `tensorbg verify` finishes it",
                folder.path,
            )
        return cls(folder, root.provenance)

    @property
    def layout(self) -> Layout:
        return self.provenance.layout

    @cached_property
    def files(self) -> CheckedFiles:
        return CheckedFiles(self.folder, self.layout, self.provenance.tensorbg_format)

    def array(self, name: str) -> CheckedArray:
        """A variable for reading, as far as it is published. It opens faster than with xarray and Dask."""
        return CheckedArray(self.files, name, self.published(), self._check_current)

    def unpublished(self, name: str) -> CheckedArray:
        """A variable for reading, at the length that it has once the store is finished."""
        return CheckedArray(self.files, name, self.layout.count, self._check_current)

    def _check_current(self) -> None:
        """Raise if a run has put other frames in the places of those that this object describes."""
        if time.monotonic() - self._checked_at > FRESH_SECONDS:
            if not read_root(self.folder).provenance.continues(self.provenance):
                raise TransientError(f"a run has changed {self.folder.path} since it was opened; open it again")
            self._checked_at = time.monotonic()

    def pending(self) -> list[range]:
        """The shards that have no receipt."""
        present = receipt_keys(self.folder)
        return [shard for shard in self.layout.shards if receipt_key(shard) not in present]

    def intact(self) -> dict[range, Receipt]:
        """The receipts whose files are all there, of the shards in which `verify` has found no damage."""
        receipts, damaged = read_receipts(self.folder, self.layout.shards), self.damage().shards
        present = set(self.folder.keys())
        return {
            shard: receipt
            for shard, receipt in receipts.items()
            if shard.start not in damaged and receipt.files.keys() <= present
        }

    def damage(self) -> Damage:
        with suppress(ValidationError):
            return Damage.model_validate_json(self.folder.get(DAMAGE) or "{}")
        return Damage()

    def tallies(self) -> dict[range, ShardTotals]:
        """The totals of each shard that has a receipt."""
        if sealed := self.sealed():
            return sealed
        receipts = read_receipts(self.folder, self.layout.shards).values()
        return {receipt.frames: ShardTotals(receipt.damaged, receipt.foreground) for receipt in receipts}

    def sealed(self) -> dict[range, ShardTotals] | None:
        """Each shard's totals from the seal, a file that a finished store has so that no receipt need be read."""
        with suppress(ValueError, TypeError):
            pairs = map(ShardTotals._make, json.loads(self.folder.get(SEAL) or ""))
            return dict(zip(self.layout.shards, pairs, strict=True))
        return None

    def seal(self) -> None:
        """Mark the store as finished, once every shard has its receipt."""
        tallies = self.tallies()
        if not tallies.keys() >= set(self.layout.shards):
            raise TransientError(f"{self.folder.path} lost a receipt during the run; the same command resumes")
        self.folder.write({SEAL: json.dumps([tallies[shard] for shard in self.layout.shards]).encode()})

    def published(self) -> int:
        """The number of frames that readers see."""
        with suppress(KeyError, TypeError, IndexError):
            return int(_consolidated(_document(self.folder.get(METADATA)))["mask"]["shape"][0])
        # Zarr drops the consolidated metadata when someone changes an attribute.
        return int(_document(self.folder.get(f"mask/{METADATA}")).get("shape", [0])[0])

    def consolidated(self) -> dict[str, Any]:
        """The root's copy of each variable's metadata, which is what readers go by."""
        return _consolidated(_document(self.folder.get(METADATA)))

    def totals(self) -> Totals:
        frames = self.published()
        shown = [tally for shard, tally in self.tallies().items() if shard.stop <= frames]
        pixels = frames * self.layout.shape[0] * self.layout.shape[1]
        foreground = sum(tally.foreground for tally in shown)
        return Totals(frames, sum(tally.damaged for tally in shown), foreground / max(pixels, 1))

    def report_faults(self, totals: Totals) -> list[str]:
        """Return the faults that no finished run has reported yet, and remember that they are reported now."""
        faults = list(self.provenance.faults.values())
        if totals.damaged:
            faults.append(f"{self.folder.path} has {totals.damaged:,} damaged frames")
        reported = json.loads(self.folder.get(REPORTED) or "[]") if faults else []
        if new := [fault for fault in faults if fault not in reported]:
            self.folder.write({REPORTED: json.dumps(faults).encode()})
        return new

    def publish(self, frames: int, installing: bool = False) -> None:
        """Record the provenance, and show readers the first `frames` frames, all of which must have receipts.

        Only the holder of the lease may call it. The arrays grow first, and the root is written last, which is the
        commit. Zarr's own `resize` would delete the unpublished shards.
        """
        files = self.metadata_files(frames, installing, only_changed=True)
        root = files.pop(METADATA, None)
        self.folder.write(files)
        if root:
            self.folder.write({METADATA: root})

    def metadata_files(self, frames: int, installing: bool = False, only_changed: bool = False) -> dict[str, bytes]:
        """The metadata of the store showing `frames` frames. It mends damage, and keeps what users have added."""
        keys = {name: f"{name}/{METADATA}" for name in self.layout.names}
        root, backup, *arrays = self.folder.get_many([METADATA, ROOT_BACKUP, *keys.values()])
        found = dict(zip(keys.values(), map(_document, arrays), strict=True))
        found |= {METADATA: _document(root), ROOT_BACKUP: _backed_up(backup)}

        ours = {name: _with_user_attributes(self.layout.metadata(name, frames), found[keys[name]]) for name in keys}
        others = {name: entry for name, entry in _consolidated(found[METADATA]).items() if name not in VARIABLES}
        attributes = (found[METADATA].get("attributes") or found[ROOT_BACKUP]) | self.provenance.attributes()
        attributes.pop(INSTALLING, None)
        if installing:
            attributes[INSTALLING] = True
        wanted = {keys[name]: document for name, document in ours.items()} | {ROOT_BACKUP: attributes}
        wanted[METADATA] = {
            "zarr_format": 3,
            "node_type": "group",
            "attributes": attributes,
            "consolidated_metadata": {"kind": "inline", "must_understand": False, "metadata": others | ours},
        }
        return {
            key: zlib.compress(_encoded(document)) if key == ROOT_BACKUP else _encoded(document)
            for key, document in wanted.items()
            if not only_changed or document != found[key]
        }


class Root(NamedTuple):
    """What the root of a store says."""

    provenance: Provenance
    is_installing: bool
    is_from_backup: bool


def read_root(folder: Folder) -> Root:
    """Read the root's attributes or, if they are damaged, their backup. Raises for a folder that is not a store."""
    try:
        attributes = _document(folder.get(METADATA)).get("attributes")
        if provenance := _provenance(folder, attributes):
            return Root(provenance, INSTALLING in attributes, False)  # type: ignore[operator]
        if provenance := _provenance(folder, saved := _backed_up(folder.get(ROOT_BACKUP))):
            return Root(provenance, INSTALLING in saved, True)
    except NotADirectoryError:
        pass
    if not folder.path.exists():
        raise _missing(folder.path)
    if folder.path.is_dir() and receipt_keys(folder):
        raise TensorbgError(
            f"{folder.path} is not a tensorbg store any more, as its {METADATA} is missing or damaged and it holds no "
            "copy; restore that file from a backup, or move the folder away and run again"
        )
    raise TensorbgError(f"{folder.path} is not a tensorbg store; give another path")


def _provenance(folder: Folder, attributes: Any) -> Provenance | None:
    with suppress(KeyError, TypeError, ValueError):
        if (version := attributes["tensorbg_format"]) > FORMAT:
            raise TensorbgError(
                f"{folder.path} has store format {version} and this tensorbg knows formats up to {FORMAT}; "
                f"use tensorbg {attributes.get('tensorbg_version')}, or another store"
            )
        return Provenance.model_validate(migrated_attributes(attributes))
    return None


def is_store(path: AnyPath) -> bool:
    return (path / PRIVATE).is_dir()


def enclosing_store(path: AnyPath) -> AnyPath | None:
    """The store that a path is, or lies in."""
    for folder in path, *path.parents:
        with suppress(PermissionError):  # A folder above may be closed to this user.
            if is_store(folder):
                return folder
    return None


def find_stores(location: Location) -> list[AnyPath]:
    """The store at a place, or those in the folders below it. A store to which links lead is listed once."""
    root = parse_path(location).absolute()
    if not root.exists():
        raise _missing(root)
    found: dict[AnyPath, AnyPath] = {}
    for path in _stores_in(root, DEEPEST):
        real = path.resolve()
        if real not in found or real.parts[len(root.resolve().parts) :] == path.parts[len(root.parts) :]:  # no link
            found[real] = path
    if not found:
        raise TensorbgError(f"{root} is not a tensorbg store and holds none; give what `tensorbg run -o` wrote")
    return sorted(found.values(), key=lambda path: path.parts)


def _stores_in(folder: AnyPath, depth: int) -> Iterator[AnyPath]:
    below: list[AnyPath] = list(folder.iterdir()) if folder.is_dir() else []
    names = {path.name for path in below}
    if PRIVATE in names:
        if METADATA in names or ("mask" in names and receipt_keys(folder_at(folder))):  # else it is only just begun
            yield folder
    elif depth and METADATA not in names:
        for path in sorted(below, key=str):
            if not path.name.startswith((".", "lost+found")):
                yield from _stores_in(path, depth - 1)


def _missing(path: AnyPath) -> TensorbgError:
    return TensorbgError(f"{path} does not exist; give the store that `tensorbg run -o` wrote")


def _encoded(document: dict[str, Any]) -> bytes:
    return json.dumps(document).encode()


def _document(content: bytes | None) -> dict[str, Any]:
    """The JSON object in a file, or an empty one if the file is missing or damaged."""
    with suppress(ValueError):
        if isinstance(document := json.loads(content or b""), dict):
            return document
    return {}


def _backed_up(content: bytes | None) -> dict[str, Any]:
    with suppress(zlib.error):
        return _document(zlib.decompress(content or b""))
    return {}


def _consolidated(root: dict[str, Any]) -> dict[str, Any]:
    return (root.get("consolidated_metadata") or {}).get("metadata", {})


def _with_user_attributes(ours: dict[str, Any], found: dict[str, Any]) -> dict[str, Any]:
    added = {key: value for key, value in found.get("attributes", {}).items() if key not in NANOSECONDS | SINCE_1970}
    return ours | {"attributes": added | ours["attributes"]}
