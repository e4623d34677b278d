"""One writer a store.

The writer names itself in a file, and keeps rewriting it. A file that changes is a living writer; one that stands for
`LEASE_SECONDS` is a dead one's. No two clocks are compared. On a disk the operating system's lock tells at once, but
only of this machine's processes for certain: a shared disk may be mounted with locks that other machines do not see.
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
LOOK_SECONDS = 0.25


class Holder(BaseModel):
    user: str
    host: str
    process: int
    since: datetime
    token: str
    renewals: int = 0

    @classmethod
    def of(cls, version: Version | None) -> "Holder | None":
        with suppress(ValidationError):
            return cls.model_validate_json(version.content) if version else None
        return None

    def __str__(self) -> str:
        return f"process {self.process} of {self.user} on {self.host}, since {self.since:%F %T} UTC"


class Lease:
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
        """Raises if this process stalled for so long that another took over."""
        if not 0 <= time.time() - self._renewed < LEASE_SECONDS / 2:  # this clock runs on while a laptop sleeps
            self._renew()

    def _acquire(self) -> None:
        first, start = self.folder.version(HOLDER), time.monotonic()
        holder, found = Holder.of(first), first
        if first and holder and (self.folder.is_remote or holder.host != self._me.host):
            if first.age > 2 * RENEW_SECONDS or not self.folder.is_remote:
                log.info("Waiting up to %d s for a sign of %s", max(LEASE_SECONDS - first.age, 0), holder)
            while found and found.tag == first.tag and first.age + time.monotonic() - start < LEASE_SECONDS:
                time.sleep(LOOK_SECONDS)
                found = self.folder.version(HOLDER)
            if found and found.tag != first.tag:
                raise _taken(self.folder)
        elif first:
            self.folder.discard(SCRATCH)  # what the dead run left may be what fills the disk
        if not self._write(found):
            raise _taken(self.folder)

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

    def _keep(self, over: threading.Event) -> None:
        while not over.wait(RENEW_SECONDS):
            with suppress(OSError, TransientError):  # `check` tells
                self._renew()

    def _release(self) -> None:
        with suppress(OSError), self._renewing:
            if self._is_mine(self.folder.version(HOLDER)):
                self.folder.discard(SCRATCH)
                self.folder.remove(HOLDER)


def is_held_with(folder: Folder, token: str) -> bool:
    holder = Holder.of(folder.version(HOLDER))
    return holder is not None and holder.token == token


@contextmanager
def leased(folder: Folder) -> Iterator[Lease]:
    """Become the folder's one writer. The tasks of any earlier one stop, as their scratch files are taken away."""
    with ExitStack() as stack:
        lease, over = Lease(folder), threading.Event()
        try:
            stack.enter_context(folder.reserved())
            stack.callback(lease._release)
            lease._acquire()
        except BlockingIOError:
            raise _taken(folder) from None
        except OSError as error:
            raise TransientError(
                f"cannot write {folder.path}: {error.strerror}; mend that, or give another store"
            ) from None
        keeper = threading.Thread(target=lease._keep, args=(over,), name="tensorbg-lease", daemon=True)
        keeper.start()
        stack.callback(keeper.join)
        stack.callback(over.set)
        folder.discard(SCRATCH)
        yield lease


def _taken(folder: Folder) -> TransientError:
    who = f" ({holder})" if (holder := Holder.of(folder.version(HOLDER))) else ""
    return TransientError(f"another run is writing {folder.path}{who}; wait for it, or give another store")
