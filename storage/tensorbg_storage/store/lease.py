"""The lease that gives a store one writer at a time.

The writer names itself in a file, and rewrites that file every few seconds. If the file changes, its writer is alive.
If it stays the same for `LEASE_SECONDS`, the writer is taken for dead. No two machines' clocks are compared.

On a disk, the operating system's lock shows at once that a writer has died. We trust it only for writers on this
machine, because a shared disk may be mounted with locks that other machines do not see, or with no locks at all.
"""

import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime

import psutil
from pydantic import BaseModel, ValidationError

from tensorbg_core.errors import TransientError
from tensorbg_storage.backends.folder import HOLDER, SCRATCH, Folder, Version

log = logging.getLogger("tensorbg")

LEASE_SECONDS = 20.0
RENEW_SECONDS = 2.5
POLL_SECONDS = 0.25


class InUse(TransientError):
    """Another run holds the lease."""


class Holder(BaseModel):
    """The content of the lease file."""

    user: str
    host: str
    process: int
    since: datetime
    token: str
    renewals: int = 0
    has_file_lock: bool = True

    @classmethod
    def of(cls, version: Version | None) -> "Holder | None":
        with suppress(ValidationError):
            return cls.model_validate_json(version.content) if version else None
        return None

    def __str__(self) -> str:
        return f"process {self.process} of {self.user} on {self.host}, since {self.since:%F %T} UTC"


class Lease:
    """This process's right to write a folder. Take one with `leased`."""

    def __init__(self, folder: Folder) -> None:
        self.folder, self.token = folder, uuid.uuid4().hex
        user, now = psutil.Process().username(), datetime.now(UTC)
        self._me = Holder(user=user, host=socket.gethostname(), process=os.getpid(), since=now, token=self.token)
        self._renewed, self._renewing = 0.0, threading.Lock()

    @property
    def guarded(self) -> Folder:
        """The folder for this process's own writes, which fail once the lease is lost."""
        return replace(self.folder, guard=self.check)

    def check(self) -> None:
        """Raise a `TransientError` if this process stalled for so long that another took over."""
        if not 0 <= time.time() - self._renewed < LEASE_SECONDS / 2:  # A monotonic clock misses a laptop's sleep.
            self._renew()

    def _acquire(self, has_file_lock: bool) -> None:
        self._me.has_file_lock = has_file_lock
        found = self.folder.version(HOLDER)
        holder = Holder.of(found)
        if found and holder and not (has_file_lock and holder.has_file_lock and holder.host == self._me.host):
            found = self._wait_for_expiry(found, holder)
        if found and not self.folder.is_remote:
            self.folder.discard(SCRATCH)  # The dead run's scratch files may be what fills the disk.
        if not self._write(found):
            raise _in_use(self.folder)
        if not has_file_lock and not self.folder.is_remote:
            # Without a lock, two runs that start together can both write the file. The one that wrote last has won.
            time.sleep(POLL_SECONDS)
            if not self._is_mine(self.folder.version(HOLDER)):
                raise _in_use(self.folder)

    def _wait_for_expiry(self, first: Version, holder: Holder) -> Version | None:
        """Return the lease file once it has expired, or None once it is released. Raise if its holder renews it."""
        remaining = max(LEASE_SECONDS - first.age, 0)
        deadline = time.monotonic() + remaining
        if first.age > 2 * RENEW_SECONDS or not self.folder.is_remote:
            log.info("Waiting up to %d s to see whether another run is still alive (%s)", remaining, holder)
        found: Version | None = first
        while found and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            found = self.folder.version(HOLDER)
            if found and found.tag != first.tag:
                raise _in_use(self.folder)
        return found

    def _renew(self) -> None:
        with self._renewing:
            found = self.folder.version(HOLDER)
            if not (self._is_mine(found) and self._write(found)):
                self._renewed = 0
                by = f" by {holder}" if (holder := Holder.of(found)) else ", or removed,"
                raise TransientError(f"{self.folder.path} was taken over{by} while this run was writing it")

    def _write(self, over: Version | None) -> bool:
        self._me.renewals += 1
        now = time.time()
        if written := self.folder.swap(HOLDER, over, self._me.model_dump_json().encode()):
            self._renewed = now
        return written

    def _is_mine(self, version: Version | None) -> bool:
        holder = Holder.of(version)
        return holder is not None and holder.token == self.token

    def _keep_renewing(self, finished: threading.Event) -> None:
        while not finished.wait(RENEW_SECONDS):
            with suppress(OSError, TransientError):  # The writer's next `check` raises the error.
                self._renew()

    def _release(self) -> None:
        with suppress(OSError), self._renewing:
            if self._is_mine(self.folder.version(HOLDER)):
                self.folder.discard(SCRATCH)
                self.folder.remove(HOLDER)


def is_held_with(folder: Folder, token: str) -> bool:
    """Return whether the folder's current lease is the one with this token."""
    holder = Holder.of(folder.version(HOLDER))
    return holder is not None and holder.token == token


@contextmanager
def leased(folder: Folder) -> Iterator[Lease]:
    """Be the folder's only writer for the length of the block, or raise a `TransientError` that names the other.

    Any tasks that an earlier writer left running stop, because their scratch files are removed.
    """
    with ExitStack() as stack:
        lease, finished = Lease(folder), threading.Event()
        try:
            has_file_lock = stack.enter_context(folder.reserved())
            stack.callback(lease._release)
            lease._acquire(has_file_lock)
        except BlockingIOError:
            raise _in_use(folder) from None
        except OSError as error:
            raise TransientError(
                f"cannot write {folder.path}: {error.strerror}; mend that, or give another store"
            ) from None
        keeper = threading.Thread(target=lease._keep_renewing, args=(finished,), name="tensorbg-lease", daemon=True)
        keeper.start()
        stack.callback(keeper.join)
        stack.callback(finished.set)
        folder.discard(SCRATCH)
        yield lease


def _in_use(folder: Folder) -> InUse:
    who = f" ({holder})" if (holder := Holder.of(folder.version(HOLDER))) else ""
    return InUse(f"another run is writing {folder.path}{who}; wait for it, or give another store")
