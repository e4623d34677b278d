"""Reading again the footage that a store was made from, with its ignored regions blanked."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from tensorbg_core.errors import TensorbgError
from tensorbg_core.footage import Bytes, Frame
from tensorbg_core.regions import Mask, blanked_pixels
from tensorbg_storage.backends.folder import DAILY_INDEX, INDEX
from tensorbg_storage.backends.paths import parse_path
from tensorbg_storage.footage.archive.index import Index, Unreadable
from tensorbg_storage.footage.archive.recordings import VIDEO
from tensorbg_storage.footage.images import ImageFolder
from tensorbg_storage.footage.packed import Integers
from tensorbg_storage.footage.source import Part, Source
from tensorbg_storage.footage.video.writing import Display, Planes
from tensorbg_storage.store.store import Store
from tensorbg_storage.store.update.recognition import Recogniser, archive_of

GREY_RGB, GREY_LUMA, GREY_CHROMA = 128, 126, 128  # Blanked pixels are grey, since damaged frames are black.


class SourceGone(TensorbgError):
    """The footage has been deleted, moved or changed, or cannot be read."""


@dataclass(frozen=True)
class BlankedFrame:
    """A frame that is plain grey within a mask from `blanked_pixels`."""

    frame: Frame
    blanked: Mask

    @property
    def valid(self) -> bool:
        return self.frame.valid

    def rgb(self) -> Bytes:
        pixels = self.frame.rgb().copy()
        pixels.reshape(-1, 3)[np.flatnonzero(self.blanked)] = GREY_RGB
        return pixels

    def yuv(self) -> Planes:
        luma, *chroma = self.frame.yuv()
        blue, red = (np.where(self.blanked[::2, ::2], np.uint8(GREY_CHROMA), plane) for plane in chroma)
        return np.where(self.blanked, np.uint8(GREY_LUMA), luma), blue, red


class Playback:
    """The source frames of a store, by the numbers in its `frame` coordinate.

    Every picture of a store's footage comes from here, so that none shows an ignored region. A recording is opened
    only when one of its frames is asked for.
    """

    def __init__(self, store: Store, also_blanked: Mask | None = None) -> None:
        self.store, self.records, self._also_blanked = store, store.provenance.sources, also_blanked
        self._source = Source(tuple(record.stretch(None, store.layout.shape) for record in self.records), [], {})
        self.part = cache(self._find_part)

    def trace(self, numbers: Integers) -> tuple[Integers, Integers]:
        """Return each frame's recording, as an index into `records`, and its number in that recording."""
        return self._source.trace(numbers)

    def frames(self, numbers: Integers) -> Iterator[Frame]:
        """Yield the frames with these rising numbers. Raise `SourceGone` at a recording that cannot be read."""
        recordings, within = self.trace(np.asarray(numbers))
        for recording in np.unique(recordings).tolist():
            for frame in self.part(recording).read(within[recordings == recording], self.store.layout.shape):
                yield frame if self.blanked is None else BlankedFrame(frame, self.blanked)

    def displays(self, numbers: Integers) -> Iterator[Display]:
        """Yield the pixel aspect and the colour tags of each of the frames with these rising numbers."""
        recordings, counts = np.unique(self.trace(np.asarray(numbers))[0], return_counts=True)
        for recording, count in zip(recordings.tolist(), counts.tolist(), strict=True):
            yield from [Display.of(self.part(recording), self.store.layout.shape)] * count

    def images(self, recording: int) -> list[str]:
        """Return the path of each frame that is used of a folder of images, or nothing for a video.

        The saved index knows them even if they are gone. If that is lost too, each is given its folder's path.
        """
        record = self.records[recording]
        folder = parse_path(record.path)
        if folder.suffix.lower() in VIDEO and not record.is_photographs:
            return []
        known = (part for index in self._saved_indexes for part in index.known(record.key, folder, record.named))
        part = next((part for part in known if part.fingerprint == record.fingerprint), None)
        with suppress(SourceGone):
            part = part or (self.part(recording) if folder.is_dir() else None)
        if isinstance(part, ImageFolder):
            return [str(folder / name) for name in part.file_names()[record.used.start : record.used.stop]]
        return [record.path] * record.frames if record.is_photographs else []

    @cached_property
    def blanked(self) -> Mask | None:
        """The pixels (y, x) that are grey in every frame, if there are any."""
        ignored = self.store.provenance.settings.get("ignore")
        if not ignored:
            return self._also_blanked
        own = blanked_pixels(ignored, self.store.layout.shape)
        return own if self._also_blanked is None else own | self._also_blanked

    @cached_property
    def _saved_indexes(self) -> list[Index]:
        """The indexes that runs left in the store or in its archive. Indexing a recording again reads all of it."""
        path: Any = self.store.folder.path
        return [Index(folder=folder) for folder in (path / INDEX, *(up / DAILY_INDEX for up in list(path.parents)[:2]))]

    def _find_part(self, recording: int) -> Part:
        """Return the index of a recording, if the file still holds the frames that the store was made from."""
        record = self.records[recording]
        path = parse_path(record.path)
        if not path.exists():
            raise SourceGone(
                f"this needs the footage, and {path} is gone; if it has moved, give `tensorbg run` its new place"
            )
        known = (part for index in self._saved_indexes for part in index.known(record.key, path, record.named))
        for part in known:
            if part.fingerprint == record.fingerprint and (path.is_dir() or path.stat().st_size == part.size):
                return part
        candidates: list[Part | str] = []
        with suppress(TensorbgError):
            archive = archive_of(record, self.store)
            candidates = [archive.index.part(found) for _, found in archive.starts if found.key == record.key]
        for candidate in candidates:
            if isinstance(candidate, Unreadable):
                raise SourceGone(f"this needs the footage: {candidate}")
            if isinstance(candidate, Part) and Recogniser(self.store).has_same_frames(recording, candidate):
                return candidate
        raise SourceGone(f"this needs the footage, and {path} has changed since the run; run it again first")
