"""The files of a store: where tensorbg keeps its own, and what a disk or a bucket must do with any of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

from tensorbg_storage.backends.paths import Location, Place, Remote, place

# Zarr warns of any stray file in a group but never looks inside an array, so `PRIVATE` is a group of empty arrays.
PRIVATE = "_tensorbg"
RECEIPTS = f"{PRIVATE}/receipts"
WORK = f"{PRIVATE}/work"
LOCK = f"{WORK}/lock"
HOLDER = f"{WORK}/holder.json"
TOLD = f"{WORK}/told.json"
SEAL = f"{WORK}/seal.json"
DAMAGE = f"{WORK}/damage.json"
SET_ASIDE = f"{WORK}/damaged"
INDEX = f"{WORK}/index"
DAILY_INDEX = ".tensorbg-index"  # beside daily stores
SCRATCH = f"{WORK}/scratch"

Files = Mapping[str, bytes | memoryview]


class Version(NamedTuple):
    """A small file as it was at some moment."""

    content: bytes
    tag: str
    age: float  # seconds since it was written, at least


@dataclass(frozen=True)
class Folder(ABC):
    """Files by key. Readers see a file whole or not at all."""

    path: Place
    guard: Callable[[], None] | None = None  # the `check` of every write and removal
    is_remote: ClassVar[bool]

    @abstractmethod
    def has(self, key: str) -> bool: ...

    @abstractmethod
    def names(self, key: str = "") -> list[str]:
        """What lies directly under `key`."""

    @abstractmethod
    def keys(self, key: str = "") -> list[str]:
        """All the files under `key`."""

    @abstractmethod
    def size(self) -> int:
        """The bytes of all files."""

    def read(self, key: str) -> bytes:
        return (self.path / key).read_bytes()

    def get(self, key: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return self.read(key)
        return None

    def get_many(self, keys: Iterable[str]) -> Iterator[bytes | None]:
        return map(self.get, keys)

    @abstractmethod
    def write(self, files: Files, *, durable: bool = True, check: Callable[[], None] | None = None) -> None:
        """If `durable`, the files all survive a power cut once this returns.

        `check` raises once a later run has begun. A writer that stalls just after it still cannot replace what that
        run has written.
        """

    def subfolder(self, key: str) -> Self:
        """The folder under `key`, with the same guard. It need not exist yet."""
        return replace(self, path=self.path / key)

    def take_from(self, source: Self, keys: Iterable[str]) -> None:
        """Put files of a subfolder under the same keys here, durably. They may or may not stay in the subfolder."""
        for key in keys:
            self.write({key: source.read(key)})

    @abstractmethod
    def remove(self, *keys: str) -> None:
        """Remove the files that are there."""

    @abstractmethod
    def discard(self, key: str) -> None:
        """Remove everything under `key`, to which a late task may still be adding."""

    @abstractmethod
    def version(self, key: str) -> Version | None: ...

    @abstractmethod
    def swap(self, key: str, old: Version | None, content: bytes) -> bool:
        """Write a small file, unless it has changed since `old`."""

    @abstractmethod
    def reserved(self) -> AbstractContextManager[None]:
        """Mark the folder as ours, and hold the operating system's lock if there is one. Raises `BlockingIOError`.

        If nothing is stored meanwhile, no trace stays.
        """

    @abstractmethod
    def for_zarr(self) -> Any:
        """A Zarr store for reading."""


def folder_at(location: Location) -> Folder:
    from tensorbg_storage.backends.bucket import Bucket
    from tensorbg_storage.backends.disk import Disk

    path = place(location).resolve()
    return Bucket(path) if isinstance(path, Remote) else Disk(path)
