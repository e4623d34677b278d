"""Locks between processes, on the file systems that have them."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import locket

# What `flock` fails with on NFS without a lock daemon, Lustre without its `flock` option, and some FUSE mounts.
_UNSUPPORTED = errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL


@contextmanager
def file_lock(path: Path, *, wait: bool = False) -> Iterator[bool]:
    """Lock a file for the length of the block. The operating system releases the lock if the process dies.

    Yields True, or False on a file system that has no locks. If the lock is taken and `wait` is false, this raises
    `BlockingIOError`.
    """
    with ExitStack() as stack:
        is_locked = True
        try:
            stack.enter_context(locket.lock_file(str(path), timeout=None if wait else 0))
        except locket.LockError:
            raise BlockingIOError(errno.EAGAIN, "another process has locked it", str(path)) from None
        except OSError as error:
            if error.errno not in _UNSUPPORTED:
                raise
            is_locked = False
        yield is_locked
