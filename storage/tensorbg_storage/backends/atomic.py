"""Replacing a file on a disk so that readers see the old content or the new, and never a part."""

import errno
import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path, *, durable: bool = True, staging: Path | None = None) -> Iterator[Path]:
    """Yield a temporary file to write, and rename it to `path` if the block ends without an error.

    Parameters
    ----------
    path
        The file to create or replace. Its folder must exist by the end of the block.
    durable
        Whether the content reaches the disk before the rename, so that a power cut cannot leave an empty file.
    staging
        The folder of the temporary file, on the same file system. The default is the folder of `path`.

    Yields
    ------
    Path
        An empty hidden file with the suffix of `path`. It is removed if the block fails, and an `OSError` about it
        names `path` instead.
    """
    temporary = (staging or path.parent) / f".{uuid.uuid4().hex}.partial{path.suffix}"
    try:
        temporary.touch()
        yield temporary
        if durable:
            sync(temporary)
        temporary.replace(path)
    except BaseException as error:
        with suppress(OSError):
            temporary.unlink()
        if isinstance(error, OSError) and error.filename in (str(temporary), str(temporary.absolute())):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def sync(path: Path) -> None:
    """Wait until a file's content, or a folder's list of names, would survive a power cut."""
    is_folder = path.is_dir()
    if is_folder and sys.platform == "win32":  # Windows cannot open a folder, and journals renames itself.
        return
    descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
    try:
        if not _flush_drive_cache(descriptor):
            os.fsync(descriptor)
    except OSError as error:
        if not (is_folder and error.errno in (errno.EINVAL, errno.ENOTSUP)):  # Some network mounts sync only files.
            raise
    finally:
        os.close(descriptor)


def _flush_drive_cache(descriptor: int) -> bool:
    """On macOS, `fsync` leaves the data in the drive's own cache. Return whether a full sync was available."""
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):  # Network file systems refuse it. `fsync` then reports any real failure.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return True
    return False
