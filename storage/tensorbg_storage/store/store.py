"""A store as it stands: what it was made from, and how far it has got."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import zarr
from pydantic import BaseModel, Field, ValidationError, model_validator

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.folder import DAMAGE, PRIVATE, RECEIPTS, SEAL, TOLD, Folder, folder_at
from tensorbg_storage.backends.paths import Location, Place, place
from tensorbg_storage.store.receipts import Receipt, kept_until, read_receipts, receipted
from tensorbg_storage.store.records import Record
from tensorbg_storage.store.schema import FORMAT, Layout, unpublished

METADATA = "zarr.json"
DEEPEST = 4  # folders between an archive and its stores


class Provenance(BaseModel, frozen=True):
    """The attributes of the root group."""

    tensorbg_format: int
    tensorbg_version: str
    settings: dict[str, Any]
    sources: list[Record]
    frame_rate: float
    layout: Layout
    notes: list[str]
    faults: dict[str, str]  # by the path of the recording
    incomplete_from: int | None = None  # the first frame that was computed while some source was missing
    # New attributes have our prefix, as users may have added their own.
    camera: str | None = Field(None, alias="tensorbg_camera")
    regions: dict[str, str] = Field({}, alias="tensorbg_regions")  # to watch

    @model_validator(mode="after")
    def _migrate(self) -> Self:
        """Version 0.1 did not record the size of cells, and chose it by this rule."""
        if self.settings.get("method") == "lookahead" and "cell_size" not in self.settings:
            lines = max(min(self.layout.shape), (self.layout.shape[0] * self.layout.shape[1] / 2) ** 0.5)
            self.settings["cell_size"] = 1 if lines < 405 else 2 * round(lines / 540)
        return self


class Damage(BaseModel, frozen=True):
    """What `verify` has found."""

    shards: dict[int, str] = {}  # what is wrong with each, by its first frame
    labels: list[str] = []  # the same for coordinates and metadata

    def __bool__(self) -> bool:
        return bool(self.shards or self.labels)


class Tally(NamedTuple):
    """What a receipt says of its shard."""

    damaged: int  # frames
    foreground: int  # pixels


Tallies = dict[range, Tally]


class Totals(NamedTuple):
    """Counts over the frames that readers see."""

    frames: int
    damaged: int
    foreground_fraction: float


@dataclass(frozen=True)
class Store:
    folder: Folder
    provenance: Provenance

    @classmethod
    def open(cls, location: Location) -> "Store":
        folder = folder_at(location)
        try:
            attributes = json.loads(folder.read(METADATA))["attributes"]
            version = attributes["tensorbg_format"]
        except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
            if not folder.path.exists():
                raise _missing(folder.path) from None
            if folder.path.is_dir() and folder.keys(RECEIPTS):
                raise TensorbgError(
                    f"{folder.path} is not a tensorbg store any more, as its {METADATA} is missing or damaged; "
                    "restore that from a backup, or move the folder away and run again"
                ) from None
            raise TensorbgError(f"{folder.path} is not a tensorbg store; give another path") from None
        if version not in range(1, FORMAT + 1):
            raise TensorbgError(
                f"{folder.path} has store format {version} and this tensorbg knows formats up to {FORMAT}; "
                f"use tensorbg {attributes.get('tensorbg_version')}, or another store"
            )
        try:
            return cls(folder, Provenance.model_validate(attributes))
        except ValidationError as error:
            name = error.errors()[0]["loc"][0]
            raise TensorbgError(f"{folder.path} has a damaged attribute {name!r}; use another store") from None

    @property
    def layout(self) -> Layout:
        return self.provenance.layout

    def array(self, name: str) -> Any:
        """A variable for reading, as a Zarr array, which opens faster than xarray and Dask."""
        return zarr.open_array(self.folder.for_zarr(), path=name, mode="r", zarr_format=3)

    def unpublished(self, name: str) -> Any:
        """The same at its full length."""
        return unpublished(self.folder, self.layout, name)

    def pending(self) -> list[range]:
        """The shards that have no receipt."""
        done = set(receipted(self.folder, self.layout.shards))
        return [shard for shard in self.layout.shards if shard not in done]

    def intact(self) -> dict[range, Receipt]:
        """The shards that have a receipt and all the files that it lists, and in which `verify` found no damage."""
        receipts, damaged = read_receipts(self.folder, self.layout.shards), self.damage().shards
        present = set(self.folder.keys())
        return {
            s: receipt for s, receipt in receipts.items() if s.start not in damaged and receipt.files.keys() <= present
        }

    def damage(self) -> Damage:
        with suppress(ValidationError):
            return Damage.model_validate_json(self.folder.get(DAMAGE) or "{}")
        return Damage()

    def tallies(self) -> Tallies:
        """Of the shards that have receipts: from the seal of a finished store, one file in place of thousands."""
        return self.sealed() or tallies_of(read_receipts(self.folder, self.layout.shards))

    def sealed(self) -> Tallies | None:
        with suppress(ValueError, TypeError):
            pairs = map(Tally._make, json.loads(self.folder.get(SEAL) or ""))
            return dict(zip(self.layout.shards, pairs, strict=True))
        return None

    def seal(self, tallies: Tallies) -> None:
        """Not in format 1, which an earlier version may extend without knowing of seals."""
        if self.layout.summarised and len(tallies) == len(self.layout.shards):
            self.folder.write({SEAL: json.dumps([tallies[shard] for shard in self.layout.shards]).encode()})

    def published(self) -> int:
        """The number of frames that readers see."""
        return int((self.consolidated().get("mask") or self.metadata("mask"))["shape"][0])

    def consolidated(self) -> dict[str, Any]:
        """The root's copy of each variable's metadata, which is what readers go by."""
        return _consolidated(json.loads(self.folder.read(METADATA)))

    def totals(self, tallies: Tallies | None = None) -> Totals:
        frames = self.published()
        shown = [tally for shard, tally in (tallies or self.tallies()).items() if shard.stop <= frames]
        pixels = frames * self.layout.shape[0] * self.layout.shape[1]
        foreground = sum(tally.foreground for tally in shown)
        return Totals(frames, sum(tally.damaged for tally in shown), foreground / max(pixels, 1))

    def news(self, totals: Totals) -> list[str]:
        """The faults that no finished run has told yet. They count as told from now on."""
        damaged = [f"{self.folder.path} has {totals.damaged:,} damaged frames"] * bool(totals.damaged)
        faults = [*self.provenance.faults.values(), *damaged]
        told = json.loads(self.folder.get(TOLD) or "[]") if faults else []
        if news := [fault for fault in faults if fault not in told]:
            self.folder.write({TOLD: json.dumps(faults).encode()})
        return news

    def describe(self) -> None:
        """Write the root, which makes the folder a store. Attributes that others have added stay."""
        root = json.loads(self.folder.get(METADATA) or "{}")
        attributes = root.get("attributes", {}) | self.provenance.model_dump(by_alias=True)
        self.folder.write({METADATA: encode(root | {"zarr_format": 3, "node_type": "group", "attributes": attributes})})

    def publish(self, frames: int) -> None:
        """Show readers the first `frames` frames, all of which must have receipts. Only for the holder of the lock.

        The arrays grow first and the consolidated metadata last, which is the commit. Zarr's own `resize` would
        delete the unpublished shards, and its `consolidate_metadata` would list the private group.
        """
        keys = [METADATA, *(f"{name}/{METADATA}" for name in self.layout.names)]
        try:
            root, *arrays = (json.loads(content or "") for content in self.folder.get_many(keys))
        except ValueError:
            raise TensorbgError(f"{self.folder.path} has lost some metadata; run `tensorbg verify` on it") from None
        stored = dict(zip(self.layout.names, arrays, strict=True))
        wanted = {name: old | {"shape": list(self.layout.array_shape(name, frames))} for name, old in stored.items()}
        self.folder.write({f"{name}/{METADATA}": encode(new) for name, new in wanted.items() if new != stored[name]})
        if (consolidated := _consolidated(root) | wanted) != _consolidated(root):
            root["consolidated_metadata"] = {"kind": "inline", "must_understand": False, "metadata": consolidated}
            self.folder.write({METADATA: encode(root)})

    def publish_finished(self) -> None:
        """Show readers all frames before the first shard that has no receipt."""
        pending = self.pending()
        self.publish(kept_until(self.folder, pending[0]) if pending else self.layout.count)

    def metadata(self, name: str) -> dict[str, Any]:
        return json.loads(self.folder.read(f"{name}/{METADATA}"))


def tallies_of(receipts: dict[range, Receipt]) -> Tallies:
    return {shard: Tally(receipt.damaged, receipt.foreground) for shard, receipt in receipts.items()}


def is_store(path: Place) -> bool:
    return (path / PRIVATE).is_dir()


def find_stores(location: Location) -> list[Place]:
    """The store at a place, or those in the folders below it."""
    root = place(location).absolute()
    if not root.exists():
        raise _missing(root)
    if not (found := list(_stores_in(root, DEEPEST))):
        raise TensorbgError(f"{root} is not a tensorbg store and holds none; give what `tensorbg run -o` wrote")
    return found


def _stores_in(folder: Place, depth: int) -> Iterator[Place]:
    below: list[Place] = list(folder.iterdir()) if folder.is_dir() else []
    names = {path.name for path in below}
    if PRIVATE in names:
        if METADATA in names or "mask" in names:  # else a run has only just begun
            yield folder
    elif depth and METADATA not in names:
        for path in sorted(below, key=str):
            if not path.name.startswith((".", "lost+found")):
                yield from _stores_in(path, depth - 1)


def _missing(path: Place) -> TensorbgError:
    return TensorbgError(f"{path} does not exist; give the store that `tensorbg run -o` wrote")


def encode(document: dict[str, Any]) -> bytes:
    return json.dumps(document).encode()


def _consolidated(root: dict[str, Any]) -> dict[str, Any]:
    return (root.get("consolidated_metadata") or {}).get("metadata", {})
