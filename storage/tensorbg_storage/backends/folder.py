"""The interface to a store's files, which `Disk` and `Bucket` implement, and the keys of tensorbg's own files."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

from tensorbg_storage.backends.paths import AnyPath

# Zarr warns of any stray file in a group but never looks inside an array, so `PRIVATE` is a group of empty arrays.
PRIVATE = "_tensorbg"
RECEIPTS = f"{PRIVATE}/receipts"
SNAPSHOTS = f"{RECEIPTS}/snapshots"
WORK = f"{PRIVATE}/work"
LOCK = f"{WORK}/lock"
HOLDER = f"{WORK}/holder.json"
REPORTED = f"{WORK}/told.json"
SEAL = f"{WORK}/seal.json"
DAMAGE = f"{WORK}/damage.json"
SET_ASIDE = f"{WORK}/damaged"
INDEX = f"{WORK}/index"
DAILY_INDEX = ".tensorbg-index"  # This one lies beside the daily stores.
SCRATCH = f"{WORK}/scratch"

Files = Mapping[str, bytes | memoryview]


class Version(NamedTuple):
    """The content of a small file at one moment, for a later `Folder.swap`."""

    content: bytes
    tag: str  # changes whenever the content does
    age: float  # a lower bound on the seconds since it was written


@dataclass(frozen=True)
class Folder(ABC):
    """Files addressed by keys, which are relative paths with `/`. Readers see a file whole or not at all."""

    path: AnyPath
    guard: Callable[[], None] | None = None  # It is called before each change, and raises to forbid it.
    is_remote: ClassVar[bool]

    @abstractmethod
    def has(self, key: str) -> bool: ...

    @abstractmethod
    def names(self, key: str = "") -> list[str]:
        """Return the sorted names of the files and folders directly under `key`."""

    @abstractmethod
    def keys(self, key: str = "") -> list[str]:
        """Return the keys of all the files under `key`, at any depth."""

    @abstractmethod
    def size(self) -> int:
        """Return the total size in bytes, without the working files."""

    def read(self, key: str) -> bytes:
        return (self.path / key).read_bytes()

    def get(self, key: str) -> bytes | None:
        """Return a file's content, or None if it is missing."""
        with suppress(FileNotFoundError):
            return self.read(key)
        return None

    def get_many(self, keys: Iterable[str]) -> Iterator[bytes | None]:
        return map(self.get, keys)

    @abstractmethod
    def write(self, files: Files, *, durable: bool = True, check: Callable[[], None] | None = None) -> None:
        """Create or replace files, given their contents by key.

        If `durable`, they all survive a power cut once this returns. `check`, which defaults to the guard, must raise
        once a later run has begun. The write is fenced: a writer that stalls just after its check still cannot replace
        what the later run has written.
        """

    def subfolder(self, key: str) -> Self:
        """The folder under `key`, with the same guard. It need not exist yet."""
        return replace(self, path=self.path / key)

    @abstractmethod
    def take_from(self, source: Self, keys: Iterable[str]) -> None:
        """Put files of a subfolder under the same keys here, durably and in no fixed order.

        They may or may not stay in the subfolder.
        """

    @abstractmethod
    def remove(self, *keys: str) -> None:
        """Remove files. Keys that are missing are ignored."""

    @abstractmethod
    def discard(self, key: str) -> None:
        """Remove everything under `key`, even while a task of an earlier run is still writing there."""

    @abstractmethod
    def version(self, key: str) -> Version | None: ...

    @abstractmethod
    def swap(self, key: str, old: Version | None, content: bytes) -> bool:
        """Write a small file unless it has changed since `old`, and return whether it was written."""

    @abstractmethod
    def reserved(self) -> AbstractContextManager[bool]:
        """Create the lock file, and yield whether the operating system has locked it for us.

        Raises `BlockingIOError` if another process has the lock. A new folder is removed again if the block stores
        nothing in it.
        """
