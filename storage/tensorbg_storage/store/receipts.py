"""Receipts: the record that all of a shard is safely stored. The data cannot tell, since empty masks have no files."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from tensorbg_storage.backends.folder import RECEIPTS, Folder

_KEPT = "kept.json"


class Receipt(NamedTuple):
    start: int
    stop: int
    damaged: int  # frames
    foreground: int  # pixels
    files: dict[str, int]  # the CRC-32 of each file, by key


def _key(shard: range) -> str:
    return f"{RECEIPTS}/{shard.start:010}-{shard.stop:010}.json"


def _kept_key(shard: range) -> str:
    return f"{RECEIPTS}/{shard.start:010}-{_KEPT}"


def receipt_keys(folder: Folder) -> list[str]:
    return [key for key in folder.keys(RECEIPTS) if key[len(RECEIPTS) + 1].isdigit()]


def has_receipt(folder: Folder, shard: range) -> bool:
    return folder.has(_key(shard))


def receipted(folder: Folder, shards: Iterable[range]) -> list[range]:
    """Those of `shards` that have a receipt, from one listing."""
    there = set(receipt_keys(folder))
    return [shard for shard in shards if _key(shard) in there]


def read_receipts(folder: Folder, shards: Iterable[range]) -> dict[range, Receipt]:
    """Those that are there and can be read."""
    receipts, shards = {}, receipted(folder, shards)
    for shard, content in zip(shards, folder.get_many(map(_key, shards)), strict=True):
        with suppress(ValueError, TypeError):
            receipts[shard] = Receipt(**json.loads(content or b""))
    return receipts


def write_receipt(folder: Folder, receipt: Receipt, check: Callable[[], None] | None) -> None:
    folder.write({_key(range(receipt.start, receipt.stop)): json.dumps(receipt._asdict()).encode()}, check=check)


def remove_receipts(folder: Folder, shards: Iterable[range]) -> None:
    folder.remove(*map(_key, receipted(folder, shards)))


def withdraw(folder: Folder, kept: range) -> None:
    """Remove the receipts from the shard that starts at `kept.start` on, once those frames of it are marked as kept.

    Kept frames are stored, and must stay as they are because their sources are gone.
    """
    if kept:
        folder.write({_kept_key(kept): json.dumps(kept.stop).encode()})
    later = (key for key in receipt_keys(folder) if int(key[len(RECEIPTS) + 1 :].partition("-")[0]) >= kept.start)
    folder.remove(*(key for key in later if not (kept and key == _kept_key(kept))))


def kept_until(folder: Folder, shard: range) -> int:
    content = folder.get(_kept_key(shard))
    return shard.start if content is None else json.loads(content)
