"""Reading a store's values with every file checked. Zarr itself would read a lost file as background."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.folder import SNAPSHOTS, Folder
from tensorbg_storage.store import migration
from tensorbg_storage.store.receipts import Receipt, read_receipt
from tensorbg_storage.store.schema import COORDINATES, Layout, MemoryArray
from tensorbg_storage.store.snapshots import decode_snapshots, snapshots_key

if TYPE_CHECKING:
    from tensorbg_core.detector import Result


class DamageError(TensorbgError):
    """A file of a store is missing, or is not what was written."""

    def __init__(self, folder: Folder, fault: str) -> None:
        super().__init__(
            f"{folder.path} is damaged: {fault}; run `tensorbg verify` on it, and then the same `run` or `nightly` "
            "again, or restore it from a backup"
        )

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return TensorbgError, self.args


class CheckedFiles:
    """The files of a store, each compared with its receipt as it is read."""

    def __init__(self, folder: Folder, layout: Layout, store_format: int) -> None:
        self.folder, self.layout, self._absent = folder, layout, migration.absent_variables(store_format)
        self.receipt = lru_cache(16)(self._receipt)
        self.of_variable = lru_cache(2)(self._of_variable)  # a shard's masks are read a chunk at a time

    def results(self, frames: range) -> Iterator["Result"]:
        """Everything that is stored of the first `frames` of a shard."""
        from tensorbg_storage.store.shard import decode_shard  # It imports numba, which is slow.

        return decode_shard(self.layout, frames, self._of_shard(frames.start, ""))

    def snapshots(self, shard: range) -> dict[int, NDArray[np.uint8]]:
        """The snapshots of a shard, by frame. Versions 0.1 and 0.2 stored none."""
        files = self._of_shard(shard.start, f"{SNAPSHOTS}/")
        return decode_snapshots(files[snapshots_key(shard)]) if files else {}

    def _receipt(self, start: int) -> Receipt:
        [shard] = self.layout.shards_of(range(start, start + 1))
        receipt = read_receipt(self.folder, shard) or migration.receipt_for_kept_frames(self.folder, self.layout, shard)
        if receipt is None:
            raise DamageError(self.folder, f"the receipt of frames {start:,} to {shard[-1]:,} is missing or damaged")
        return receipt

    def _of_variable(self, name: str, number: int) -> dict[str, bytes]:
        """The files of a variable that have this number along its first dimension."""
        key = f"{name}/c/{number}"
        start = self.layout.shard_of_file(key)
        if start is None:  # A coordinate has no receipt, but all its files are stored, and Zstandard checks them.
            if (content := self.folder.get(key)) is None:
                raise DamageError(self.folder, f"{key} is missing")
            return {key: content}
        if name in self._absent:
            return migration.summary_files(self.layout, self.receipt(start).frames, self.of_variable("mask", number))
        return self._of_shard(start, f"{key}/")

    def _of_shard(self, start: int, prefix: str) -> dict[str, bytes]:
        for _ in range(2):  # A run may have replaced the shard since its receipt was read.
            checksums = {key: crc for key, crc in self.receipt(start).values.items() if f"{key}/".startswith(prefix)}
            files, faults = read_checked(self.folder, checksums)
            if not faults:
                return files
            self.receipt.cache_clear()
        raise DamageError(self.folder, ", ".join(f"{key} is {fault}" for key, fault in faults.items()))


def read_checked(folder: Folder, checksums: dict[str, int]) -> tuple[dict[str, bytes], dict[str, str]]:
    """Read some files. Returns those that have the right CRC-32, and "missing" or "damaged" for each of the others."""
    files, faults = {}, {}
    for key, content in zip(checksums, folder.get_many(checksums), strict=True):
        if content is not None and zlib.crc32(content) == checksums[key]:
            files[key] = content
        else:
            faults[key] = "missing" if content is None else "damaged"
    return files, faults


class CheckedArray:
    """A variable of a store, to be indexed like a NumPy array. It raises `DamageError` in place of a wrong value."""

    def __init__(self, files: CheckedFiles, name: str, frames: int, after_read: Callable[[], None]) -> None:
        self._files, self._name, self._frames, self._after_read = files, name, frames, after_read
        self.shape = files.layout.array_shape(name, frames)

    def __getitem__(self, index: Any) -> Any:
        files: dict[str, bytes] = {}
        for number in self._file_numbers(index[0] if isinstance(index, tuple) else index):
            files |= self._files.of_variable(self._name, number)
        self._after_read()
        try:
            return MemoryArray(self._files.layout, self._name, files, self._frames).array[index]
        except (ValueError, RuntimeError):
            if self._name not in COORDINATES:
                raise
            raise DamageError(self._files.folder, f"`{self._name}` cannot be decoded") from None

    def _file_numbers(self, first_index: Any) -> Iterable[int]:
        every, step = range(self.shape[0]), self._files.layout.rows_per_file(self._name)
        if not isinstance(first_index, slice):
            return sorted({every[row] // step for row in np.ravel(first_index).tolist()})
        rows = every[first_index]
        return range(rows[0] // step, rows[-1] // step + 1) if rows else ()
