"""Read the published frames of one store, a little at a time.

Frames are addressed by their index along the store's time axis. Times are in nanoseconds.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.errors import TensorbgError
from tensorbg_core.image.tiles import Box
from tensorbg_core.regions import Mask, outside
from tensorbg_storage.footage.packed import Integers
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.store.periods import source_periods
from tensorbg_storage.store.playback import Playback
from tensorbg_storage.store.schema import CHUNK_FRAMES, SHARD_FRAMES
from tensorbg_storage.store.store import Damage, Store


class StoreReader:
    """Every value comes through `values`, where the store checks the files that it reads against their receipts."""

    def __init__(self, store: Store) -> None:
        self.store, self.layout, self.path = store, store.layout, str(store.folder.path)
        self.shape, self.settings = store.layout.shape, store.provenance.settings
        self.ignored: dict[str, str] = self.settings.get("ignore", {})  # the regions that the run left out
        self._arrays: dict[str, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave the caches behind when a lazy answer is sent to a Dask worker."""
        return StoreReader, (Store(self.store.folder, self.store.provenance),)

    @cached_property
    def step(self) -> int:
        """The period of the first frame, for playing the store at one steady rate."""
        return int(self.periods(np.zeros(1, np.int64))[0])

    @cached_property
    def times(self) -> Integers:
        """The time of each published frame."""
        return self._rising("time", self.store.published())

    @cached_property
    def frames(self) -> Integers:
        """The number of each published frame in the footage, which differs from its index under `--sample-fps`."""
        return self._rising("frame", len(self.times))

    @cached_property
    def playback(self) -> Playback:
        return Playback(self.store)

    @cached_property
    def processed(self) -> Mask:
        """The pixels (y, x) that the run did not ignore."""
        return outside(self.ignored, self.shape)

    @cached_property
    def damage(self) -> Damage:
        """What `verify` has noted. The frames of its shards count as not observed."""
        return self.store.damage()

    @property
    def tracked_store(self) -> Store | None:
        """The store whose tracks describe these masks, if there is one."""
        return self.store

    @property
    def cell(self) -> int:
        """The side in pixels of the cells of `counts`."""
        return self.layout.cell

    def values(self, name: str, where: Any) -> NDArray[Any]:
        """Read a part of a variable."""
        try:
            if name not in self._arrays:
                self._arrays[name] = self.store.unpublished(name)
            return self._arrays[name][where]
        except (ValueError, RuntimeError, FileNotFoundError):
            raise self.damage_error(f"`{name}`") from None

    def damage_error(self, what: str) -> TensorbgError:
        return TensorbgError(
            f"{what} of {self.path} is damaged; to mend it, run `tensorbg verify` on the store and then repeat the run"
        )

    def indices(self, span: range) -> range:
        """Return the indices of the frames whose times are in `span`."""
        return range(*np.searchsorted(self.times, [span.start, span.stop]).tolist())

    def trace(self, indices: Integers) -> tuple[Integers, Integers]:
        """Return the place among the store's sources of each of these frames' files, and its number in that file."""
        frames, sources = self.frames[indices], self.store.provenance.sources
        starts = np.cumsum([0, *(source.frames for source in sources)])
        files = np.searchsorted(starts, frames, "right") - 1
        return files, frames - starts[files] + np.array([source.first for source in sources])[files]

    def periods(self, indices: Integers) -> Integers:
        """Return the usual time from each of these frames to the next, by the rate of the file that it is from."""
        return self._source_periods[self.trace(indices)[0]]

    def are_photographs(self, indices: Integers) -> Mask:
        """Return whether each of these frames is an image with a time of its own."""
        return np.array([source.is_photographs for source in self.store.provenance.sources])[self.trace(indices)[0]]

    @cached_property
    def _source_periods(self) -> Integers:
        return source_periods(self.store.provenance, lambda name: self.store.array(name)[:])

    def deadlines(self, indices: Integers) -> Integers:
        """Return the latest time at which the successor of each frame may come without a gap in the recording.

        File names drop the fraction of a second, so a second is allowed on top of two frames.
        """
        return self.times[indices] + SECOND + 2 * self.periods(indices)

    def ends(self, indices: Integers) -> Integers:
        """Return when each frame stops showing: at the next frame, or after one period if a gap or the end follows."""
        times, following = self.times[indices], self.times[np.minimum(indices + 1, len(self.times) - 1)]
        is_followed = (following > times) & (following <= self.deadlines(indices))
        return np.where(is_followed, following, times + self.periods(indices))

    def valid(self, indices: range) -> Mask:
        """Return whether each frame is undamaged."""
        valid = np.ones(len(indices), np.bool_)
        for part, shard in self._split_by_shard(indices):
            within = np.s_[part.start - indices.start : part.stop - indices.start]
            if shard.start in self.damage.shards:
                valid[within] = False
            elif shard not in self._tallies or self._tallies[shard].damaged:
                valid[within] = self.values("valid", np.s_[part.start : part.stop])
        return valid

    def busy(self, indices: range) -> list[range]:
        """Split `indices` by shard, and return the parts that may have foreground according to the receipts."""
        return [
            part
            for part, shard in self._split_by_shard(indices)
            if shard.start not in self.damage.shards and (shard not in self._tallies or self._tallies[shard].foreground)
        ]

    def counts(self, part: range) -> NDArray[Any]:
        """Return the foreground pixels in each cell, as (frames, rows, columns), for a part that `busy` gave."""
        return self.values("foreground_count", np.s_[part.start : part.stop])

    def masks(self, part: range, box: Box | None = None) -> Mask:
        """Return the masks (frames, y, x), whole or within a box."""
        return self.values("mask", (slice(part.start, part.stop), *(box.slices if box else ())))

    def heat(self, part: range) -> NDArray[Any]:
        """Return the foreground pixels in each block, summed over a part that `busy` gave."""
        if part in self._tallies:  # It is a whole shard, whose sum is stored.
            return self.values("heat", part.start // SHARD_FRAMES)
        from tensorbg_core.image.filters import count_blocks

        summed = sum(self.masks(chunk).sum(0, np.float32) for chunk in chunks_of(part))
        return count_blocks(np.asarray(summed), self.layout.block)

    @cached_property
    def _tallies(self) -> dict[range, Any]:
        return self.store.tallies()

    def _rising(self, name: str, count: int) -> Integers:
        """Read a coordinate. Receipts do not cover these, but a lost file reads as zeros, which do not rise."""
        values = self.values(name, np.s_[:count])
        if (values[1:] <= values[:-1]).any():
            raise self.damage_error(f"`{name}`")
        return values

    def _split_by_shard(self, indices: range) -> Iterator[tuple[range, range]]:
        for shard in self.layout.shards_of(indices) if indices else ():
            yield range(max(shard.start, indices.start), min(shard.stop, indices.stop)), shard


def chunks_of(indices: range) -> list[range]:
    """Split `indices` into the parts whose masks are decompressed together."""
    starts = range(indices.start - indices.start % CHUNK_FRAMES, indices.stop, CHUNK_FRAMES)
    return [range(max(start, indices.start), min(start + CHUNK_FRAMES, indices.stop)) for start in starts]
