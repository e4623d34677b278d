"""How a camera's stores are opened. A command opens each anew, and a server keeps those that it used last."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock
from typing import Generic, TypeVar

from tensorbg.queries.reader import StoreReader
from tensorbg_storage.backends.paths import AnyPath
from tensorbg_storage.store.store import Store
from tensorbg_storage.tracks.reading import Tracks, joined_tracks

T = TypeVar("T")

KEPT_STORES = 16
KEPT_READERS = 8  # The times and numbers of a day's frames take 35 MB at 25 frames a second.
KEPT_TRACKS = 3  # Those of a busy day and its neighbours take about 200 MB.


class Opener:
    """Keeps nothing, so that a question about a year needs no more memory than one about a day."""

    def store(self, path: AnyPath) -> Store:
        return Store.open(path)

    def reader(self, store: Store) -> StoreReader:
        return StoreReader(store)

    def tracks(self, stores: list[Store]) -> Tracks:
        return joined_tracks(stores)


class KeepingOpener(Opener):
    """For many questions about the same days, from several threads. It does not see what later runs add."""

    def __init__(self) -> None:
        self._stores = Recent[Store](KEPT_STORES)
        self._readers = Recent[StoreReader](KEPT_READERS)
        self._tracks = Recent[Tracks](KEPT_TRACKS)

    def store(self, path: AnyPath) -> Store:
        return self._stores.get(path, lambda: Store.open(path))

    def reader(self, store: Store) -> StoreReader:
        return self._readers.get(store.folder.path, lambda: StoreReader(store))

    def tracks(self, stores: list[Store]) -> Tracks:
        return self._tracks.get(tuple(store.folder.path for store in stores), lambda: joined_tracks(stores))


@dataclass
class _Slot(Generic[T]):
    value: T | None = None
    lock: Lock = field(default_factory=Lock)


class Recent(Generic[T]):
    """The values that were used last. Unlike with `lru_cache`, a thread waits for a value that another is making."""

    def __init__(self, size: int) -> None:
        self._slot: Callable[[Hashable], _Slot[T]] = lru_cache(size)(lambda _: _Slot())

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        slot = self._slot(key)
        with slot.lock:
            if slot.value is None:
                slot.value = make()
            return slot.value
