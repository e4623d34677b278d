"""A store's files on a disk, local or shared."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tensorbg_storage.backends.atomic import replacing, sync
from tensorbg_storage.backends.folder import LOCK, SCRATCH, WORK, Files, Folder, Version
from tensorbg_storage.backends.locks import file_lock
from tensorbg_storage.backends.paths import replace_bytes


@dataclass(frozen=True)
class Disk(Folder):
    path: Path
    is_remote = False

    def has(self, key: str) -> bool:
        return (self.path / key).exists()

    def names(self, key: str = "") -> list[str]:
        return sorted(entry.name for entry in (self.path / key).iterdir()) if self.has(key) else []

    def keys(self, key: str = "") -> list[str]:
        start, walk = len(str(self.path)) + 1, os.walk(self.path / key, followlinks=True)
        return [f"{folder}/{name}"[start:].replace(os.sep, "/") for folder, _, names in walk for name in names]

    def size(self) -> int:
        return sum((self.path / key).stat().st_size for key in self.keys() if not key.startswith(WORK))

    def write(self, files: Files, *, durable: bool = True, check: Callable[[], None] | None = None) -> None:
        """Files wait in the scratch folder. The next run removes that first, so a late writer's renames fail."""
        if not files:
            return
        (self.path / SCRATCH).mkdir(exist_ok=True)  # No parents are made: a store that was removed must stay removed.
        with ExitStack() as renames:
            for key in reversed(list(files)):  # The stack unwinds backwards, so the files appear in the given order.
                temporary = renames.enter_context(
                    replacing(self.path / key, durable=False, staging=self.path / SCRATCH)
                )
                temporary.write_bytes(files[key])
                if durable:
                    sync(temporary)  # Syncing can be slow, so it comes before the check.
            if check := check or self.guard:
                check()
            for key in files:
                (self.path / key).parent.mkdir(parents=True, exist_ok=True)
        if durable:
            self._sync({parent for key in files for parent in Path(key).parents})

    def take_from(self, source: Self, keys: Iterable[str]) -> None:
        """Rename the files, which is quick and needs no room on a full disk."""
        keys = list(keys)
        if self.guard:
            self.guard()
        for key in keys:
            (self.path / key).parent.mkdir(parents=True, exist_ok=True)
            (source.path / key).replace(self.path / key)
        self._sync({parent for key in keys for parent in Path(key).parents})

    def remove(self, *keys: str) -> None:
        there = [key for key in keys if self.has(key)]
        if there and self.guard:
            self.guard()
        for key in there:
            (self.path / key).unlink(missing_ok=True)
        self._sync({Path(key).parent for key in there})  # A receipt must not come back after a power cut.

    def discard(self, key: str) -> None:
        with suppress(OSError):  # A rename takes the whole folder away from a late writer at one moment.
            (self.path / key).rename(self.path / WORK / f"{uuid.uuid4().hex}.discarded")
        for folder in (self.path / key, *(self.path / WORK).glob("*.discarded")):
            shutil.rmtree(folder, ignore_errors=True)

    def version(self, key: str) -> Version | None:
        """The age is always 0, because the clocks of the machines that share a disk may differ."""
        content = self.get(key)
        return None if content is None else Version(content, content.hex(), 0)

    def swap(self, key: str, old: Version | None, content: bytes) -> bool:
        if same := self.version(key) == old:
            replace_bytes(self.path / key, content)
        return same

    @contextmanager
    def reserved(self) -> Iterator[bool]:
        created = [path for path in (self.path / LOCK).parents if not path.exists()]
        (self.path / WORK).mkdir(parents=True, exist_ok=True)
        with file_lock(self.path / LOCK) as is_locked:
            try:
                yield is_locked
            finally:
                if created and self.names(WORK) == [Path(LOCK).name]:
                    with suppress(OSError):
                        self.remove(LOCK)
                        for path in created:
                            path.rmdir()

    def _sync(self, folders: set[Path]) -> None:
        for folder in folders:
            sync(self.path / folder)
