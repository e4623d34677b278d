"""A receipt is a small file that says that a shard is finished, and lists its files with their checksums.

The data alone cannot show that, since an empty mask has no file.
"""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from tensorbg_storage.backends.folder import RECEIPTS, SNAPSHOTS, Folder


class Receipt(NamedTuple):
    start: int
    stop: int
    damaged: int  # frames
    foreground: int  # pixels
    files: dict[str, int]  # the CRC-32 of each file, by key

    @property
    def frames(self) -> range:
        return range(self.start, self.stop)

    @property
    def values(self) -> dict[str, int]:
        """The files of the store's variables and snapshots. The others can be worked out again from those."""
        return {
            key: checksum
            for key, checksum in self.files.items()
            if key.startswith(SNAPSHOTS) or not key.startswith(RECEIPTS)
        }


def receipt_key(shard: range) -> str:
    return f"{RECEIPTS}/{shard.start:010}-{shard.stop:010}.json"


def standing_key(shard: range) -> str:
    """The JSON file with the boxes of what stands in each clip that begins in a shard, by the clip's first frame."""
    return f"{RECEIPTS}/standing/{shard.start:010}"


def receipt_keys(folder: Folder) -> dict[str, int]:
    """The key of every receipt in a store, with the first frame of its shard."""
    starts = {key: key.removeprefix(f"{RECEIPTS}/").partition("-")[0] for key in folder.keys(RECEIPTS)}
    return {key: int(start) for key, start in starts.items() if start.isdigit()}


def has_receipt(folder: Folder, shard: range) -> bool:
    return folder.has(receipt_key(shard))


def read_receipt(folder: Folder, shard: range) -> Receipt | None:
    """The receipt of a shard, if it can be read. It may be for more or fewer frames, where the store has grown."""
    if receipt := _parsed(folder.get(receipt_key(shard))):
        return receipt
    return read_receipts(folder, [shard]).get(shard)


def read_receipts(folder: Folder, shards: Iterable[range]) -> dict[range, Receipt]:
    """The readable receipts of these shards, found with one listing of the folder."""
    wanted = {shard.start: shard for shard in shards}
    keys = sorted(key for key, start in receipt_keys(folder).items() if start in wanted)
    receipts = filter(None, map(_parsed, folder.get_many(keys)))
    return {wanted[receipt.start]: receipt for receipt in receipts if receipt.start in wanted}


def write_receipt(folder: Folder, receipt: Receipt, check: Callable[[], None] | None = None) -> None:
    folder.write({receipt_key(receipt.frames): json.dumps(receipt._asdict()).encode()}, check=check)


def remove_receipts(folder: Folder, shards: Iterable[range]) -> None:
    starts = {shard.start for shard in shards}
    folder.remove(*(key for key, start in receipt_keys(folder).items() if start in starts))


def _parsed(content: bytes | None) -> Receipt | None:
    with suppress(ValueError, TypeError):
        return Receipt(**json.loads(content or b""))
    return None
