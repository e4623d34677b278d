"""The regions that a query watches and ignores, fitted to the frame size of each store."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tensorbg.keywords import RegionLike
from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.reader import StoreReader
from tensorbg_core.errors import TensorbgError
from tensorbg_core.regions import (
    Mask,
    blanked_pixels,
    drawn_on,
    drawn_size,
    outside,
    same_proportions,
    split_frame_size,
    zone_mask,
)
from tensorbg_storage.regions import WHOLE, read_regions
from tensorbg_storage.store.playback import Playback


@dataclass(frozen=True)
class QueryRegions:
    """The texts of regions by name. An empty text stands for the camera's stored region of that name."""

    watched: dict[str, str]
    ignored: dict[str, str]

    @classmethod
    def of(cls, cameras: list[StoredCamera], region: RegionLike | None, ignore: RegionLike | None) -> "QueryRegions":
        """Parse what the user gave, and raise if it names a region that none of the cameras has."""
        watched, ignored = read_regions(region), read_regions(ignore)
        known = {name for camera in cameras for name in camera.regions | camera.ignored}
        for name, text in (*watched.items(), *ignored.items()):
            if not text and name not in known and (name != WHOLE or name in ignored):
                if any(name in camera.lines for camera in cameras):
                    raise TensorbgError(f"{name!r} is a line, not a region; count at it with `tensorbg count --line`")
                stored = f"use {', '.join([*sorted(known), WHOLE])}, or " if known else ""
                raise TensorbgError(f"there is no stored region {name!r}; {stored}write NAME=left,top,right,bottom")
        return cls(watched, ignored)

    def or_whole(self) -> "QueryRegions":
        """Return the same, but with the whole frame in place of the stored regions as the default."""
        return QueryRegions(self.watched or {WHOLE: ""}, self.ignored)

    def names(self, camera: StoredCamera) -> list[str]:
        """Return the regions to answer for. By default these are the camera's stored ones, or else the whole frame."""
        if not self.watched:
            return [name for name in camera.regions if name not in self.ignored] or [WHOLE]
        known = {WHOLE, *camera.regions, *camera.ignored}
        return [name for name, text in self.watched.items() if text or name in known]

    def watched_in(self, camera: StoredCamera, reader: StoreReader) -> dict[str, str]:
        """Return the text of each watched region for one store, with its size. That of the whole frame is empty."""
        return {
            name: "" if name == WHOLE else _sized(name, self.watched.get(name, ""), camera, reader)
            for name in self.names(camera)
        }

    def ignored_in(self, camera: StoredCamera, reader: StoreReader) -> dict[str, str]:
        """Return the same for the regions to leave out, other than those that the store holds as background."""
        known = camera.regions | camera.ignored
        asked = {
            name: _sized(name, text, camera, reader) for name, text in self.ignored.items() if text or name in known
        }
        return _misplaced_by_run(camera, reader) | asked

    def counted(self, camera: StoredCamera, reader: StoreReader) -> Mask:
        """Return the pixels (y, x) of a store that the query does not ignore."""
        return outside(self.ignored_in(camera, reader), reader.shape)

    def blanked(self, camera: StoredCamera, reader: StoreReader) -> Mask:
        """Return the pixels (y, x) that no picture may show: what the query, the run or the latest run ignores."""
        latest = (camera.with_drawn_size(text) for text in camera.ignored.values())
        texts = [*self.ignored_in(camera, reader).values(), *reader.ignored.values()]
        texts += [text for text in latest if _fits(text, reader)]
        return blanked_pixels({f"ignored {number}": text for number, text in enumerate(texts, 1)}, reader.shape)

    def playback(self, camera: StoredCamera, reader: StoreReader) -> Playback:
        """Return the footage of a store, with those pixels grey."""
        return Playback(reader.store, blanked if (blanked := self.blanked(camera, reader)).any() else None)

    def masks(self, camera: StoredCamera, reader: StoreReader) -> Iterator[tuple[str, Mask]]:
        """Yield the name of each watched region, and its pixels (y, x) in a store without those that are ignored."""
        counted = self.counted(camera, reader)
        for name, text in self.watched_in(camera, reader).items():
            mask = counted & zone_mask(name, text, reader.shape) if text else counted
            if not np.any(mask & reader.processed):
                raise TensorbgError(f"all of region {name!r} is ignored, so nothing can be seen in it")
            yield name, mask


def stored_with_size(latest: str, own: str | None, camera: StoredCamera, reader: StoreReader) -> str:
    """Return a stored drawing with the frame size that it was drawn on, given the latest store's and this store's.

    After the proportions have changed and it has been drawn anew, the older days keep their own.
    """
    latest = camera.with_drawn_size(latest)
    return camera.with_drawn_size(own) if own and not _fits(latest, reader) else latest


def typed_with_size(what: str, typed: str, camera: StoredCamera, reader: StoreReader) -> str:
    """Return a drawing that was given to a query with the frame size that it was drawn on. Warnings call it `what`."""
    for stored in camera.drawings:
        if split_frame_size(stored)[0] == typed:  # The run was given the same, perhaps in the same config file.
            return camera.with_drawn_size(stored)
    if not drawn_size(typed) and reader.shape != camera.first_shape:
        camera.warn(
            f"Camera {camera.name} changes its frame size. {what} is taken to be drawn on its first frames, "
            f"of {_size_text(camera.first_shape)}; if it is not, end its corners with a size, as in "
            f"@{_size_text(reader.shape)}"
        )
    return drawn_on(typed, camera.first_shape)


def _sized(name: str, typed: str, camera: StoredCamera, reader: StoreReader) -> str:
    if typed:
        return typed_with_size(f"Region {name!r}", typed, camera, reader)
    own = (reader.ignored | reader.store.provenance.regions).get(name)
    return stored_with_size((camera.ignored | camera.regions)[name], own, camera, reader)


def _misplaced_by_run(camera: StoredCamera, reader: StoreReader) -> dict[str, str]:
    """Return the ignored regions that a run left at their old pixels after the frame size had changed, as 0.2 did."""
    misplaced = {}
    for name, text in reader.ignored.items():
        sized = camera.with_drawn_size(text)
        if sized != text and drawn_size(sized) != reader.shape:
            camera.warn(
                f"{reader.path} ignores the wrong place, because region {name!r} was drawn on frames of another size "
                "and was not scaled; run that day again with --overwrite"
            )
            if _fits(sized, reader):
                misplaced[f"{name}, scaled"] = sized
    return misplaced


def _fits(text: str, reader: StoreReader) -> bool:
    return same_proportions(drawn_size(text) or reader.shape, reader.shape)


def _size_text(shape: tuple[int, int]) -> str:
    return f"{shape[1]}x{shape[0]}"
