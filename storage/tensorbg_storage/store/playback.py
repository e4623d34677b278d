"""Reading again the footage that a store was made from."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

import numpy as np

from tensorbg_core.errors import TensorbgError
from tensorbg_core.footage import Frame
from tensorbg_storage.backends.folder import DAILY_INDEX, INDEX
from tensorbg_storage.backends.paths import place
from tensorbg_storage.footage.archive.archive import Archive
from tensorbg_storage.footage.archive.index import Index
from tensorbg_storage.footage.packed import Integers
from tensorbg_storage.footage.source import Part, Source
from tensorbg_storage.footage.video.file import Video
from tensorbg_storage.store.records import Record
from tensorbg_storage.store.store import Store


class SourceGone(TensorbgError):
    """The footage has been deleted, moved or changed."""


class Playback:
    """Frames by the numbers in the store's `frame`. Only the recordings that hold them are opened."""

    def __init__(self, store: Store) -> None:
        self.store, self.records = store, store.provenance.sources
        self._source = Source(tuple(record.stretch(None, store.layout.shape) for record in self.records), [], {})
        self.part = cache(self._part)

    def trace(self, numbers: Integers) -> tuple[Integers, Integers]:
        """The place in `records` of each frame, and its number in that file."""
        return self._source.trace(numbers)

    def frames(self, numbers: Integers) -> Iterator[Frame]:
        """For rising numbers. Raises `SourceGone` on reaching a recording that cannot be read."""
        places, within = self.trace(np.asarray(numbers))
        for n in np.unique(places).tolist():
            yield from self.part(n).read(within[places == n], self.store.layout.shape)

    @cached_property
    def _caches(self) -> list[Index]:
        """Indexing a recording again would read all of it."""
        path: Any = self.store.folder.path
        return [Index(folder=folder) for folder in (path / INDEX, *(up / DAILY_INDEX for up in list(path.parents)[:2]))]

    def _part(self, n: int) -> Part:
        record, path = self.records[n], place(self.records[n].path)
        if not path.exists():
            raise SourceGone(
                f"this needs the footage, and {path} is gone; if it has moved, give `tensorbg run` its new place"
            )
        known = (part for index in self._caches for part in index.known(record.key, path, record.named))
        for part in known:
            if part.fingerprint == record.fingerprint and (path.is_dir() or path.stat().st_size == part.size):
                return part
        with suppress(TensorbgError):
            archive = Archive([path], index=Index(record.rate))
            for part in (archive.index.part(found) for _, found in archive.starts if found.key == record.key):  # type: ignore[assignment]
                if isinstance(part, Part) and _holds(part, record):
                    return part
        raise SourceGone(f"this needs the footage, and {path} has changed since the run; run it again first")


def _holds(part: Part, record: Record) -> bool:
    """It is the same, or has only grown."""
    grown = part.count > record.first + record.frames and (not isinstance(part, Video) or part.size > record.size)
    return part.fingerprint == record.fingerprint or (
        grown and part.checkpoints[: len(record.checkpoints)] == record.checkpoints
    )
