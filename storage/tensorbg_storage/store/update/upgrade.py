"""Changes to a store that need no footage: saving it in today's format, and removing its tensor fields."""

import zlib
from dataclasses import replace

from tensorbg_storage.backends.folder import SET_ASIDE, SNAPSHOTS
from tensorbg_storage.store import migration
from tensorbg_storage.store.reading import DamageError
from tensorbg_storage.store.receipts import read_receipts, receipt_keys, write_receipt
from tensorbg_storage.store.schema import COORDINATES, FIELD, FORMAT, SHARD_FRAMES, VARIABLES, encoded_variables
from tensorbg_storage.store.store import REPLACEMENT, Store


def upgrade(store: Store) -> Store:
    """Save what `migration.py` shows readers of an earlier format. It needs the lease, and is safe to repeat."""
    if store.provenance.tensorbg_format == FORMAT:
        return store
    folder, layout = store.folder, store.layout
    absent = migration.absent_variables(store.provenance.tensorbg_format)
    receipts, begun = read_receipts(folder, layout.shards), set(receipt_keys(folder).values())
    for shard in layout.shards:
        if shard.start not in begun or (shard in receipts and not absent):
            continue
        try:
            receipt = store.files.receipt(shard.start)
            masks = store.files.of_variable("mask", shard.start // SHARD_FRAMES) if absent else {}
        except DamageError:  # It is computed again, or salvaged, once `verify` or a run has found it.
            continue
        files = migration.summary_files(layout, receipt.frames, masks)
        folder.write(files)
        write_receipt(folder, receipt._replace(files=receipt.files | {k: zlib.crc32(v) for k, v in files.items()}))
    folder.remove(*(key for key in receipt_keys(folder) if key.endswith(migration.KEPT)))
    if absent:
        values = layout.coordinates(
            *(store.unpublished(name)[:] for name in ("time", "frame", "source", "source_frame"))
        )
        folder.write(encoded_variables(layout, {name: values[name] for name in absent & COORDINATES}))
    upgraded = Store(folder, store.provenance.model_copy(update={"tensorbg_format": FORMAT}))
    upgraded.publish(store.published())
    return upgraded


def remove_fields(store: Store) -> Store:
    """Delete a store's tensor fields and snapshots, and store no more. It needs the lease, and is safe to repeat."""
    store = upgrade(store)
    folder, names = store.folder, [name for name, variable in VARIABLES.items() if variable.dimensions[0] in FIELD]
    names.append(SNAPSHOTS)
    prefixes = tuple(f"{name}/" for name in names)
    for receipt in read_receipts(folder, store.layout.shards).values():
        files = {key: crc for key, crc in receipt.files.items() if not key.startswith(prefixes)}
        if files != receipt.files:
            write_receipt(folder, receipt._replace(files=files))
    changes = {
        "layout": replace(store.layout, fields=(), tensor_every=0),
        "settings": store.provenance.settings | {"tensor_every": 0},
    }
    without = Store(folder, store.provenance.model_copy(update=changes))
    without.publish(store.published())
    for key in *names, *(f"{SET_ASIDE}/{name}" for name in names), REPLACEMENT:
        folder.discard(key)
    return without
