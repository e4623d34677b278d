"""`tensorbg verify` and `tensorbg upgrade`: the upkeep of stores, which needs no footage."""

from collections.abc import Callable
from functools import partial

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.folder import Folder
from tensorbg_storage.backends.opening import folder_at
from tensorbg_storage.backends.paths import parse_path
from tensorbg_storage.store.schema import FORMAT, METADATA, SHARD_FRAMES
from tensorbg_storage.store.store import Damage, Store, find_stores, read_root
from tensorbg_storage.store.update.damage import confirm_damage, find_damage
from tensorbg_storage.store.update.replacement import locked
from tensorbg_storage.store.update.upgrade import remove_fields, upgrade
from tensorbg_storage.tracks.group import current_checksums, read_group
from tensorbg_storage.tracks.updating import update_tracks

LISTED = 20  # faults of each store


def verify_all(location: str) -> int:
    """Read every file of the stores at a location, print what is wrong, and return the exit status."""
    return _for_each_store(location, _verify, "not checked")


def upgrade_all(location: str, without_fields: bool) -> int:
    """Save the stores at a location in today's format, and return the exit status."""
    return _for_each_store(location, partial(_upgrade, without_fields=without_fields), "not upgraded")


def _for_each_store(location: str, work: Callable[[Folder], bool], failure: str) -> int:
    status = 0
    for path in find_stores(location):
        try:
            status |= not work(folder_at(path))
        except (TensorbgError, OSError) as error:
            print(f"{path}: {failure}: {error}")
            status = 1
    return status


def _upgrade(folder: Folder, without_fields: bool) -> bool:
    with locked(folder) as held:
        store = held.store or Store.open(folder.path)
        store = remove_fields(store) if without_fields else upgrade(store)
        if read_group(store) is None:
            update_tracks(store)
    print(f"{folder.path}: format {FORMAT}, {'with' if store.layout.fields else 'no'} tensor fields")
    return True


def _verify(folder: Folder) -> bool:
    root = read_root(folder)
    if root.is_installing or root.is_from_backup:
        with locked(folder):  # Taking the lease mends both.
            mended = f"restored its {METADATA}" if root.is_from_backup else "finished an interrupted replacement"
        print(f"{folder.path}: {mended}")
    store = Store(folder, read_root(folder).provenance)
    damage, remedy = _confirm(store, find_damage(store))
    count = store.layout.count
    if not damage and current_checksums(store) and read_group(store) is None:
        with locked(folder) as held:
            update_tracks(held.store or Store.open(folder.path))
        print(f"{folder.path}: its tracks were damaged, and have been worked out again")
    if not damage:
        shown = store.published()
        print(f"{folder.path}: sound, {shown:,} frames" + (f" of {count:,} so far" if shown < count else ""))
        return True
    lines = list(damage.labels)
    for start, fault in damage.shards.items():
        lines.append(f"frames {start:,} to {min(start + SHARD_FRAMES, count) - 1:,}: {fault}")
    if len(lines) > LISTED:
        lines[LISTED:] = [f"and {len(lines) - LISTED:,} more"]
    print(f"{folder.path}: damaged", *lines, remedy, sep="\n  ")
    return False


def _confirm(store: Store, damage: Damage) -> tuple[Damage, str]:
    """Rule out that a run was at work, and note the damage in the store. Returns it, and what to do about it."""
    try:
        if damage or store.damage():
            with locked(store.folder) as held:
                damage = confirm_damage(held.store or Store.open(store.folder.path), damage)
    except TensorbgError as error:
        return damage, f"This is not confirmed, nor noted for the next run: {error}"
    if damage and not all(parse_path(source.path).exists() for source in store.provenance.sources):
        return damage, "Some sources are gone. Restore these files from a backup, or the same run saves what it can."
    return damage, "The same `tensorbg run` or `nightly` now computes these again."
