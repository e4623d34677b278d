"""`tensorbg verify`: reading every file of some stores, and saying what is wrong."""

from collections.abc import Iterator

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.damage import find_damage, record_damage
from tensorbg_storage.places import Place
from tensorbg_storage.schema import SHARD_FRAMES
from tensorbg_storage.store import Damage, Store, find_stores

LISTED = 20  # faults of each store


def verify_all(location: str) -> int:
    """Returns the exit status."""
    return int(not all([_verify(path) for path in find_stores(location)]))  # noqa: C419 (none may be skipped)


def _verify(path: Place) -> bool:
    remedy = "The same `tensorbg run` or `nightly` now computes these again."
    try:
        store = Store.open(path)
        damage = find_damage(store)
    except TensorbgError as error:
        print(error)
        return False
    try:
        damage = damage and record_damage(store, damage)
    except TensorbgError as error:
        remedy = f"This could not be noted in the store for the next run: {error}"
    if not damage:
        shown, count = store.published(), store.layout.count
        print(f"{path}: sound, {shown:,} frames" + f" of {count:,} so far" * (shown < count))
        return True
    lines = list(_lines(damage, store.layout.count))
    more = [f"and {len(lines) - LISTED:,} more"] * (len(lines) > LISTED)
    print(f"{path}: damaged", *lines[:LISTED], *more, remedy, sep="\n  ")
    return False


def _lines(damage: Damage, count: int) -> Iterator[str]:
    yield from damage.labels
    for start, fault in damage.shards.items():
        yield f"frames {start:,} to {min(start + SHARD_FRAMES, count) - 1:,}: {fault}"
