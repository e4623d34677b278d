"""Finding what a store has lost, which Zarr would read as background, and saving what cannot be made again."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tensorbg_core.detector import Result
from tensorbg_storage.backends.folder import DAMAGE, SEAL, SET_ASIDE
from tensorbg_storage.store.migration import absent_variables, receipt_for_kept_frames
from tensorbg_storage.store.reading import DamageError, read_checked
from tensorbg_storage.store.receipts import read_receipt, read_receipts, remove_receipts
from tensorbg_storage.store.schema import COORDINATES, METADATA, Layout, MemoryArray
from tensorbg_storage.store.shard import decode_shard, write_shard
from tensorbg_storage.store.store import Damage, Store


def find_damage(store: Store, shards: Iterable[range] | None = None) -> Damage:
    """Read every file of the shards, by default all, and of the coordinates. It changes nothing."""
    shards = store.layout.shards if shards is None else list(shards)
    published, receipts, present = store.published(), read_receipts(store.folder, shards), _files_by_shard(store)
    absent, found = absent_variables(store.provenance.tensorbg_format), {}
    for shard in shards:
        receipt = receipts.get(shard)
        if not receipt and shard.start < published:
            receipt = receipt_for_kept_frames(store.folder, store.layout, shard)
        if receipt:
            faults = [f"{key} is {fault}" for key, fault in read_checked(store.folder, receipt.values)[1].items()]
            strays = (key for key in present[shard.start] if key not in receipt.files)
            faults += [f"{key} does not belong there" for key in strays if key.partition("/")[0] not in absent]
            if faults:
                found[shard.start] = ", ".join(faults)
        elif shard.start < published:
            found[shard.start] = "its receipt is missing or damaged"
    return Damage(shards=found, labels=list(_bad_labels(store, absent)))


def confirm_damage(store: Store, suspected: Damage) -> Damage:
    """Look again while holding the lease, when no run can be at work, and note the damage for the next run."""
    if damage := find_damage(store, (shard for shard in store.layout.shards if shard.start in suspected.shards)):
        store.folder.remove(SEAL)
        store.folder.write({DAMAGE: damage.model_dump_json().encode()})
    else:
        store.folder.remove(DAMAGE)
    return damage


def _files_by_shard(store: Store) -> dict[int | None, list[str]]:
    found = defaultdict(list)
    for key in store.folder.keys():  # noqa: SIM118 (a folder is no dict)
        found[store.layout.shard_of_file(key)].append(key)
    return found


def _bad_labels(store: Store, absent: set[str]) -> Iterator[str]:
    """Say what is wrong with the metadata and the coordinates."""
    copies = store.consolidated()
    for name in store.layout.names:
        if name in absent:
            continue
        expected = store.layout.metadata(name, 0)
        if name in copies and not _read_alike(copies[name], expected):
            yield f"{METADATA} has a damaged copy of the metadata of `{name}`"
        try:
            is_sound = _read_alike(json.loads(store.folder.read(f"{name}/{METADATA}")), expected)
        except (FileNotFoundError, ValueError):
            is_sound = False
        if not is_sound:
            yield f"{name}/{METADATA} is missing or damaged"
        if name in COORDINATES:
            try:
                store.unpublished(name)[:]
            except DamageError:
                yield f"{name} has a missing or damaged file"


def _read_alike(found: Any, expected: dict[str, Any]) -> bool:
    """Whether an array's metadata agrees with ours in all that decides how its files are read."""
    keys = "data_type", "chunk_grid", "chunk_key_encoding", "codecs", "fill_value", "dimension_names"
    return isinstance(found, dict) and "shape" in found and all(found.get(key) == expected[key] for key in keys)


def salvage(store: Store, shard: range) -> None:
    """Give a damaged shard whose sources are gone a receipt again. No file is lost: damaged ones are set aside.

    A frame stays valid if its mask is shown to be whole. The others keep what is left of theirs.
    """
    folder, layout, receipt = store.folder, store.layout, read_receipt(store.folder, shard)
    if receipt:
        files, faults = read_checked(folder, receipt.files)
    else:
        files = {key: folder.read(key) for key in _files_by_shard(store)[shard.start]}
        faults = {key: "damaged" for key in files if not _decodes(layout, shard, key, files[key])}
        files = {key: content for key, content in files.items() if key not in faults}
    folder.write({f"{SET_ASIDE}/{key}": folder.read(key) for key, fault in faults.items() if fault == "damaged"})
    fractions = MemoryArray(layout, "foreground_fraction", files).array[shard.start : shard.stop]
    lost = {key.partition("/")[0] for key in faults}
    all_were_valid = receipt is not None and not receipt.damaged

    def judged(result: Result, fraction: np.float32) -> Result:
        share = np.float32(np.count_nonzero(result.mask) / result.mask.size)
        is_whole = receipt is not None and "mask" not in lost if np.isnan(fraction) else share == fraction
        was_valid = result.valid or all_were_valid or ("valid" in lost and share > 0)
        return result._replace(valid=bool(is_whole and was_valid))

    results = map(judged, decode_shard(layout, shard, files), fractions)
    if receipt and receipt.frames != shard:
        remove_receipts(folder, [shard])
    write_shard(folder, layout, shard, results)


def _decodes(layout: Layout, shard: range, key: str, content: bytes) -> bool:
    """Whether Zarr can decode a file. This is the only test when no checksums survive."""
    try:
        for _ in decode_shard(layout, shard, {key: content}):
            pass
        MemoryArray(layout, "foreground_fraction", {key: content}).array[shard.start : shard.stop]
    except (ValueError, RuntimeError):
        return False
    return True
