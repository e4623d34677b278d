"""One store's finished frames, read a little at a time. Places count along its time axis."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.errors import TensorbgError
from tensorbg_core.image.filters import count_blocks
from tensorbg_core.image.tiles import Box
from tensorbg_core.regions import Mask, outside
from tensorbg_storage.footage.packed import Integers
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.store.playback import Playback
from tensorbg_storage.store.schema import CHUNK_FRAMES, SHARD_FRAMES
from tensorbg_storage.store.store import Store


class Reading:
    def __init__(self, store: Store) -> None:
        self.store, self.layout, self.path = store, store.layout, str(store.folder.path)
        self.shape, self.settings = store.layout.shape, store.provenance.settings
        rate = min(store.provenance.frame_rate, self.settings.get("sample_fps") or np.inf)
        self.step = round(SECOND / rate)  # nanoseconds from frame to frame
        self._arrays: dict[str, Any] = {}

    @property
    def longest_step(self) -> int:
        """Names drop the fraction of a second, so a hole of up to one is no gap."""
        return SECOND + 2 * self.step

    @cached_property
    def times(self) -> Integers:
        return self.values("time", np.s_[: self.store.published()])

    @cached_property
    def frames(self) -> Integers:
        return self.values("frame", np.s_[: len(self.times)])

    @cached_property
    def playback(self) -> Playback:
        return Playback(self.store)

    @cached_property
    def heeded(self) -> Mask:
        """The pixels that the run did not ignore."""
        return outside(self.settings.get("ignore", {}), self.shape)

    @property
    def cell(self) -> int:
        """The side of the cells of `counts`."""
        return self.layout.cell if self.layout.summarised else max(self.shape)

    def values(self, name: str, where: Any) -> NDArray[Any]:
        try:
            if name not in self._arrays:
                self._arrays[name] = self.store.unpublished(name)
            return self._arrays[name][where]
        except (ValueError, RuntimeError, FileNotFoundError):
            raise self.damaged(name) from None

    def damaged(self, name: str) -> TensorbgError:
        return TensorbgError(f"`{name}` of {self.path} is damaged; `tensorbg verify` and then the same run mend it")

    def places(self, span: range) -> range:
        """Of the frames within some times."""
        return range(*np.searchsorted(self.times, [span.start, span.stop]).tolist())

    def ends(self, places: Integers) -> Integers:
        """When frames stop showing: at the next one, unless a gap or the end comes first."""
        steps = self.times[np.minimum(places + 1, len(self.times) - 1)] - self.times[places]
        return self.times[places] + np.where((steps > 0) & (steps <= self.longest_step), steps, self.step)

    def valid(self, places: range) -> Mask:
        valid = np.ones(len(places), np.bool_)
        for part, shard in self._parts(places):
            within = np.s_[part.start - places.start : part.stop - places.start]
            if shard.start in self.known_damage:
                valid[within] = False
            elif shard not in self._tallies or self._tallies[shard].damaged:
                valid[within] = self.values("valid", np.s_[part.start : part.stop])
        return valid

    def busy(self, places: range) -> list[range]:
        """The parts of `places`, one a shard, that may have foreground."""
        return [
            part
            for part, shard in self._parts(places)
            if shard.start not in self.known_damage and (shard not in self._tallies or self._tallies[shard].foreground)
        ]

    def counts(self, part: range) -> NDArray[Any]:
        """(frames, rows, columns) of foreground pixels in each cell, for a part that `busy` gave."""
        where, shard = np.s_[part.start : part.stop], self.layout.shards_of(part)[0]
        if self.layout.summarised:
            counts = self.values("foreground_count", where)
        else:
            counts = np.rint(self.values("foreground_fraction", where).astype(float) * np.prod(self.shape))[
                :, None, None
            ]
        if part == shard and shard in self._tallies and not counts.max() > 0:
            raise self.damaged("foreground_count")
        return counts.astype(np.int32) if counts.dtype == float else counts

    def masks(self, part: range, box: Box | None = None) -> Mask:
        return self.values("mask", (slice(part.start, part.stop), *(box.slices if box else ())))

    def heat(self, part: range) -> NDArray[Any]:
        """Foreground pixels in each block, summed over a part that `busy` gave."""
        if self._has_heat(part):
            return self.values("heat", part.start // SHARD_FRAMES)
        summed = sum(self.masks(chunk).sum(0, np.float32) for chunk in chunks_of(part))
        return count_blocks(np.asarray(summed), self.layout.block)

    def _has_heat(self, part: range) -> bool:
        return self.layout.summarised and part in self._tallies

    @cached_property
    def _tallies(self) -> Any:
        return self.store.tallies()

    @cached_property
    def known_damage(self) -> set[int]:
        return set(self.store.damage().shards)

    def _parts(self, places: range) -> Iterator[tuple[range, range]]:
        for shard in self.layout.shards_of(places) if places else ():
            yield range(max(shard.start, places.start), min(shard.stop, places.stop)), shard


class DatasetReading(Reading):
    """The frames of a dataset whose masks are no longer simply the store's. It has no summaries to go by."""

    def __init__(self, store: Store, dataset: Any) -> None:
        super().__init__(store)
        self._dataset = dataset
        self.times = dataset.time.values.astype(f"{dataset.time.dtype.kind}8[ns]").astype(np.int64)
        if (np.diff(self.times) <= 0).any():
            raise TensorbgError("the dataset's times do not rise; sort it by time, and take one camera at a time")
        if len(self.times) > 2:  # it may have been thinned
            self.step = max(self.step, int(np.median(np.diff(self.times))))

    @property
    def cell(self) -> int:
        return max(self.shape)

    def values(self, name: str, where: Any) -> NDArray[Any]:
        values = self._dataset[name].variable[where].values
        return values > 0 if name in ("mask", "valid") else values  # `where` leaves floats and NaN

    def valid(self, places: range) -> Mask:
        return self.values("valid", np.s_[places.start : places.stop])

    def busy(self, places: range) -> list[range]:
        return [places[first : first + SHARD_FRAMES] for first in range(0, len(places), SHARD_FRAMES)]

    def counts(self, part: range) -> NDArray[Any]:
        return np.concatenate([self.masks(chunk).sum((1, 2), keepdims=True) for chunk in chunks_of(part)])

    def _has_heat(self, part: range) -> bool:
        return False


def chunks_of(places: range) -> list[range]:
    """Its parts that are each decompressed in one go."""
    starts = range(places.start - places.start % CHUNK_FRAMES, places.stop, CHUNK_FRAMES)
    return [range(max(start, places.start), min(start + CHUNK_FRAMES, places.stop)) for start in starts]


def true_runs(flags: Mask, breaks: Mask) -> Integers:
    """Rows of the first and the last place of each run of true flags. A run also ends after each break."""
    joined = flags[:-1] & flags[1:] & ~breaks
    return np.stack(
        [np.flatnonzero(flags & ~np.append(False, joined)), np.flatnonzero(flags & ~np.append(joined, False))], 1
    )
