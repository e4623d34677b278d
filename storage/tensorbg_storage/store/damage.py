"""Finding what a store has lost, which Zarr would read as background, and saving what cannot be made again."""

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

import numpy as np

from tensorbg_core.detector import Result
from tensorbg_core.image.tiles import split
from tensorbg_storage.backends.folder import DAMAGE, SEAL, SET_ASIDE, Folder
from tensorbg_storage.store.lease import Lease
from tensorbg_storage.store.receipts import Receipt, kept_until, read_receipts
from tensorbg_storage.store.schema import CHUNK_FRAMES, LABELS, SHARD_FRAMES, SPARSE, Draft
from tensorbg_storage.store.shard import stored_results, write_shard
from tensorbg_storage.store.store import METADATA, Damage, Store

_SPARSE_FILE = re.compile(rf"(?:{'|'.join(SPARSE)})/c/(\d+)/\d+/\d+")


def find_damage(store: Store, shards: Iterable[range] | None = None) -> Damage:
    """Read every file of the shards, by default all, and of the coordinates. It changes nothing."""
    shards = store.layout.shards if shards is None else list(shards)
    published, receipts = store.published(), read_receipts(store.folder, shards)
    present, blocks = set(store.folder.keys()), defaultdict(list)
    for key in present:
        if sparse := _SPARSE_FILE.fullmatch(key):
            blocks[int(sparse[1]) * SHARD_FRAMES].append(key)
    found = {}
    for shard in shards:
        if receipt := receipts.get(shard):
            faults = [f"{key} is {fault}" for key, fault in _bad_files(store.folder, receipt).items()]
            faults += [f"{key} does not belong there" for key in blocks[shard.start] if key not in receipt.files]
            if faults:
                found[shard.start] = ", ".join(faults)
        elif shard.start < published > kept_until(store.folder, shard):
            found[shard.start] = "its receipt is missing or damaged"
    return Damage(shards=found, labels=list(_bad_labels(store, present)))


def note_damage(lease: Lease, suspected: Damage) -> Damage:
    """Look again, now that no run is at work, and leave word for the next."""
    folder = lease.guarded
    store = Store.open(folder.path)
    if damage := find_damage(store, (shard for shard in store.layout.shards if shard.start in suspected.shards)):
        folder.remove(SEAL)
        folder.write({DAMAGE: damage.model_dump_json().encode()})
    else:
        folder.remove(DAMAGE)
    return damage


def _bad_files(folder: Folder, receipt: Receipt) -> dict[str, str]:
    pairs = zip(receipt.files.items(), folder.get_many(receipt.files), strict=True)
    return {
        key: "missing" if content is None else "damaged"
        for (key, checksum), content in pairs
        if content is None or zlib.crc32(content) != checksum
    }


def _bad_labels(store: Store, present: set[str]) -> Iterator[str]:
    """The coordinates have no receipts, but all their chunks are stored, each with a checksum."""
    copies = store.consolidated()
    for name in store.layout.names:
        expected = json.loads(Draft(store.layout, name).metadata)
        if name in copies and not _agree(copies[name], expected):
            yield f"{METADATA} has a damaged copy of the metadata of `{name}`"
        try:
            if not _agree(store.metadata(name), expected):
                raise ValueError
        except (FileNotFoundError, ValueError):
            yield f"{name}/{METADATA} is missing or damaged"
            continue
        if name in LABELS:
            array = store.unpublished(name)
            keys = (array.metadata.encode_chunk_key(place) for place in product(*map(range, array.cdata_shape)))
            yield from (f"{name}/{key} is missing" for key in keys if f"{name}/{key}" not in present)
            try:
                array[:]
            except (ValueError, RuntimeError):
                yield f"{name} is damaged"


def _agree(found: Any, expected: dict[str, Any]) -> bool:
    """In all that decides how the files are read."""
    keys = "data_type", "chunk_grid", "chunk_key_encoding", "codecs", "fill_value", "dimension_names"
    return isinstance(found, dict) and "shape" in found and all(found.get(key) == expected[key] for key in keys)


def _undecodable(store: Store, shard: range) -> Iterator[str]:
    """For want of a receipt."""
    number, (height, width) = shard.start // SHARD_FRAMES, store.layout.mask_block
    files: dict[str, tuple[slice, ...]] = {f"{name}/c/{number}": () for name in ("valid", "foreground_fraction")}
    for box in split(store.layout.shape, (height, width)):
        files[f"mask/c/{number}/{box.top // height}/{box.left // width}"] = box.slices
    for key, where in files.items():
        try:
            for start in shard[::CHUNK_FRAMES]:
                store.unpublished(key.partition("/")[0])[(slice(start, start + CHUNK_FRAMES), *where)]
        except (ValueError, RuntimeError):
            yield key


def salvage(store: Store, shard: range) -> None:
    """Give a damaged shard whose sources are gone a receipt again. No file is lost: damaged ones are set aside.

    A frame stays valid if its mask is shown to be whole. The others keep what is left of theirs.
    """
    folder, receipt = store.folder, read_receipts(store.folder, [shard]).get(shard)
    bad = _bad_files(folder, receipt) if receipt else dict.fromkeys(_undecodable(store, shard), "damaged")
    folder.write({f"{SET_ASIDE}/{key}": folder.read(key) for key, fault in bad.items() if fault == "damaged"})
    folder.remove(*bad)
    fractions = store.unpublished("foreground_fraction")[shard.start : shard.stop]
    lost = {key.partition("/")[0] for key in bad}
    all_valid = receipt is not None and not receipt.damaged

    def judged(result: Result, fraction: np.float32) -> Result:
        share = np.float32(np.count_nonzero(result.mask) / result.mask.size)
        whole = receipt is not None and "mask" not in lost if np.isnan(fraction) else share == fraction
        return result._replace(valid=bool(whole and (result.valid or all_valid or ("valid" in lost and share))))

    results = map(judged, stored_results(folder, store.layout, shard), fractions)
    write_shard(folder, store.layout, shard, results, kept=shard.start)
