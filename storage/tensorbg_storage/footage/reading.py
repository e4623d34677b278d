"""Reading the raw bytes of footage, so that a failed read is never taken for damage. Nothing here decodes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tensorbg_core.errors import TransientError
from tensorbg_storage.backends.paths import AnyPath, S3Path


@contextmanager
def reading(path: AnyPath) -> Iterator[None]:
    """Raise any error of the disk or the server as a `TransientError` that names `path`."""
    try:
        yield
    except OSError as error:
        raise TransientError(f"cannot read {path}: {error.strerror or error}") from error


def changed(path: AnyPath, how: str = "changed") -> TransientError:
    """The error for a file that no longer holds what was indexed."""
    return TransientError(f"{path} has {how} since it was indexed; run the command again")


class GuardedFile:
    """A file on a disk or in a bucket, for FFmpeg to read from.

    FFmpeg takes a failed read for damage or for the end of the file, and carries on. This class remembers the failure
    instead, so call `check` before trusting anything that FFmpeg returns.

    The file appears to end at `size` bytes, by default its size on opening, even if a recorder is adding to it.
    """

    def __init__(self, path: AnyPath, size: int | None = None) -> None:
        self.name = str(path)  # FFmpeg uses the extension to guess the format
        self._path, self._position = path, 0
        self._failure: TransientError | None = None
        with reading(path):
            self._file = _open(path)
            self.size: int = self._file.seek(0, os.SEEK_END) if size is None else size

    def read(self, count: int) -> bytes:
        count = min(count, self.size - self._position)
        if self._failure or count <= 0:
            return b""
        try:
            data = self._read_some(count)
        except TransientError as error:
            self._failure = error
            return b""
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Only note the position. A damaged file can ask for any offset, and that is no fault of the disk."""
        position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self.size}[whence]
        if position < 0:
            return -1
        self._position = position
        return position

    def tell(self) -> int:
        return self._position

    def check(self) -> None:
        """Raise a `TransientError` if any read has failed."""
        if self._failure:
            raise self._failure

    def release(self) -> None:
        """Close the file. The method is not called `close`, so that PyAV leaves it to us."""
        self._file.close()

    def _read_some(self, count: int) -> bytes:
        with reading(self._path):
            self._file.seek(self._position)
            data: bytes = self._file.read(count)
        if not data:
            raise changed(self._path, "shrunk")
        return data


def _open(path: AnyPath) -> Any:
    if not isinstance(path, S3Path):
        return path.open("rb", buffering=0)
    from tensorbg_storage.backends.s3 import ObjectFile  # slow to import, and not needed for a disk

    return ObjectFile(str(path))
