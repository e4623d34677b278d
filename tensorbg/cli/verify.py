"""`tensorbg verify`: reading every file of some stores, and saying what is wrong."""

from collections.abc import Iterator

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.paths import Place, place
from tensorbg_storage.store.damage import find_damage, note_damage
from tensorbg_storage.store.lease import leased
from tensorbg_storage.store.schema import SHARD_FRAMES
from tensorbg_storage.store.store import Damage, Store, find_stores

LISTED = 20  # faults of each store


def verify_all(location: str) -> int:
    """Returns the exit status."""
    return int(not all([_verify(path) for path in find_stores(location)]))  # noqa: C419 (none may be skipped)


def _verify(path: Place) -> bool:
    try:
        store = Store.open(path)
        damage, remedy = _noted(store, find_damage(store))
    except (TensorbgError, OSError) as error:
        print(f"{path}: not checked: {error}")
        return False
    if not damage:
        shown, count = store.published(), store.layout.count
        print(f"{path}: sound, {shown:,} frames" + f" of {count:,} so far" * (shown < count))
        return True
    lines = list(_lines(damage, store.layout.count))
    more = [f"and {len(lines) - LISTED:,} more"] * (len(lines) > LISTED)
    print(f"{path}: damaged", *lines[:LISTED], *more, remedy, sep="\n  ")
    return False


def _noted(store: Store, damage: Damage) -> tuple[Damage, str]:
    """With what to do about it."""
    try:
        if damage or store.damage():
            with leased(store.folder) as lease:
                damage = note_damage(lease, damage)
    except TensorbgError as error:
        return damage, f"This is not confirmed, nor noted for the next run: {error}"
    if damage and not all(place(source.path).exists() for source in store.provenance.sources):
        return damage, "Some sources are gone. Restore these files from a backup, or the same run saves what it can."
    return damage, "The same `tensorbg run` or `nightly` now computes these again."


def _lines(damage: Damage, count: int) -> Iterator[str]:
    yield from damage.labels
    for start, fault in damage.shards.items():
        yield f"frames {start:,} to {min(start + SHARD_FRAMES, count) - 1:,}: {fault}"
