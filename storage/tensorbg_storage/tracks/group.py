"""The Zarr group `tracks`, which holds the finished tables where xarray can open them."""

import json
import zlib
from contextlib import suppress
from typing import Any

import numpy as np
import zarr
from zarr.buffer.cpu import Buffer
from zarr.codecs import ZstdCodec
from zarr.storage import MemoryStore

from tensorbg_core.tracking.columns import Columns
from tensorbg_core.tracking.tables import PATH_COLUMNS, REASONS, TRACK_COLUMNS, VERSION, Column, TrackTables
from tensorbg_storage.backends.folder import SEAL
from tensorbg_storage.store.reading import read_checked
from tensorbg_storage.store.schema import METADATA, NANOSECONDS, SINCE_1970
from tensorbg_storage.store.store import Store
from tensorbg_storage.tracks.windows import WINDOWS, digest

TRACKS = "tracks"
PATHS = f"{TRACKS}/paths"
RECEIPT = f"{WINDOWS}/receipt.json"  # what the group was made from, and the CRC-32 of each of its files
TABLE_COLUMNS = {"id": Column("int32", "from 1 upwards for objects, and from -1 downwards for scenery")} | TRACK_COLUMNS
CHUNK_ROWS = 2**20


def fingerprint(store: Store) -> str | None:
    """Identify the masks of a finished store from a few small files. An unfinished or damaged store has None."""
    seal, provenance = store.folder.get(SEAL), store.provenance
    if seal is None or store.damage().shards or store.published() != store.layout.count:
        return None
    sources = [(s.fingerprint, s.start, s.first, s.frames, s.rate) for s in provenance.sources]
    return digest([VERSION, zlib.crc32(seal), sources, provenance.settings, provenance.incomplete_from])


def current_checksums(store: Store) -> dict[str, int] | None:
    """Return the checksums of the group's files, if it was made from the masks that the store has now."""
    with suppress(ValueError, TypeError, KeyError):
        receipt = json.loads(store.folder.get(RECEIPT) or "")
        if receipt["masks"] is not None and receipt["masks"] == fingerprint(store):
            return dict(receipt["files"])
    return None


def read_group(store: Store) -> TrackTables | None:
    """Return the stored tables, or None if they are missing, damaged or out of date."""
    if (checksums := current_checksums(store)) is None:
        return None
    files, faults = read_checked(store.folder, checksums)
    if faults:
        return None
    memory = MemoryStore({key: Buffer.from_bytes(content) for key, content in files.items()}, read_only=True)

    def read(group: str, columns: dict[str, Column]) -> Columns:
        return {name: np.asarray(zarr.open_array(memory, path=f"{group}/{name}", mode="r")[:]) for name in columns}

    return TrackTables(read(TRACKS, TABLE_COLUMNS), read(PATHS, PATH_COLUMNS))


def write_group(store: Store, tables: TrackTables) -> None:
    """Replace the group. The metadata that makes it a group comes last, so xarray finds it whole or not at all."""
    files = _encode(PATHS, "point", tables.paths, PATH_COLUMNS, store.layout.dated)
    files |= _encode(TRACKS, "track", tables.tracks, TABLE_COLUMNS, store.layout.dated)
    roots = {key: files.pop(key) for key in (f"{PATHS}/{METADATA}", f"{TRACKS}/{METADATA}")}
    receipt = {"masks": fingerprint(store), "files": {key: zlib.crc32(value) for key, value in (files | roots).items()}}
    withdraw_group(store)
    store.folder.write(files)
    store.folder.write(roots)
    store.folder.write({RECEIPT: json.dumps(receipt).encode()})


def withdraw_group(store: Store) -> None:
    """Remove the group, before the masks change. The tracks of the windows stay, for those whose masks do not."""
    store.folder.remove(RECEIPT)
    if store.folder.names(TRACKS):
        store.folder.discard(TRACKS)


def _encode(group: str, dimension: str, table: Columns, columns: dict[str, Column], dated: bool) -> dict[str, bytes]:
    """Return the files of a Zarr group with consolidated metadata, by their keys in the store."""
    files: dict[str, Any] = {}
    memory = MemoryStore(files)
    for name, column in columns.items():
        values, attributes = table[name], dict[str, Any]()
        if name.endswith("time"):
            attributes |= SINCE_1970 if dated else NANOSECONDS
        if name == "reason":
            attributes |= {"flag_values": list(range(len(REASONS))), "flag_meanings": "object" + " ".join(REASONS)}
        zarr.create_array(
            memory,
            name=name,
            data=values,
            chunks=(min(max(len(values), 1), CHUNK_ROWS), *values.shape[1:]),
            fill_value=np.nan if values.dtype.kind == "f" else None,
            compressors=ZstdCodec(level=1, checksum=True),
            dimension_names=(dimension, "component")[: values.ndim],
            attributes=attributes | {"long_name": column.meaning},
        )
    encoded = {key: bytes(content.to_bytes()) for key, content in files.items()}
    copies = {name: json.loads(encoded[f"{name}/{METADATA}"]) for name in columns}
    consolidated = {"kind": "inline", "must_understand": False, "metadata": copies}
    encoded[METADATA] = json.dumps(json.loads(encoded[METADATA]) | {"consolidated_metadata": consolidated}).encode()
    return {f"{group}/{key}": content for key, content in encoded.items()}
