"""Finding what a store has lost, which Zarr would read as background, and saving what cannot be made again."""

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import product

import numpy as np

from tensorbg_core.detector import Result
from tensorbg_storage.folder import DAMAGE, SEAL, SET_ASIDE, Folder
from tensorbg_storage.lease import leased
from tensorbg_storage.receipts import Receipt, kept_until, read_receipts
from tensorbg_storage.schema import LABELS, SHARD_FRAMES, SPARSE, Draft
from tensorbg_storage.shard import stored_results, write_shard
from tensorbg_storage.store import METADATA, Damage, Store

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


def record_damage(store: Store, damage: Damage) -> Damage:
    """Look again under the lock, as a run may have been at work, and leave word for the next run."""
    with leased(store.folder):
        store = Store.open(store.folder.path)
        damage = find_damage(store, (shard for shard in store.layout.shards if shard.start in damage.shards))
        if damage:
            store.folder.remove(SEAL)
            store.folder.write({DAMAGE: damage.model_dump_json().encode()})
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
    for name in store.layout.names:
        try:
            expected, stored = json.loads(Draft(store.layout, name).metadata), store.metadata(name)
            if any(stored[key] != expected[key] for key in ("data_type", "chunk_grid", "dimension_names")):
                raise ValueError
        except (FileNotFoundError, ValueError, KeyError, TypeError):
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


def salvage(store: Store, shard: range, check: Callable[[], None]) -> None:
    """Give a damaged shard whose sources are gone a receipt again. No file is lost: damaged ones are set aside.

    A frame stays valid if its mask is shown to be whole. The others keep what is left of theirs.
    """
    folder, receipt = store.folder, read_receipts(store.folder, [shard]).get(shard)
    bad = _bad_files(folder, receipt) if receipt else {}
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
    write_shard(folder, store.layout, shard, results, check, kept=shard.start)
