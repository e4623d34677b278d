"""Read the snapshots of a camera. Stores of earlier versions have none, so tensor fields or footage stand in."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.reader import StoreReader
from tensorbg.queries.regions import QueryRegions
from tensorbg.queries.times import length_text
from tensorbg_core.snapshots import (
    HIDDEN,
    SNAPSHOT_EVERY,
    Snapshot,
    mean_colours,
    snapshot_grid,
    snapshot_of,
    snapshot_of_field,
)
from tensorbg_core.tracking.columns import Integers
from tensorbg_storage.backends.folder import SNAPSHOTS
from tensorbg_storage.store.playback import SourceGone
from tensorbg_storage.store.schema import SHARD_FRAMES

Origin = Literal["snapshots", "fields", "footage"]

SHORT_CLIP = 60_000  # frames. Version 0.2 stored at most four fields for so many.


class Series:
    """The snapshots of one store that have the same origin. `indices` and `times` are those of their frames."""

    def __init__(
        self, camera: StoredCamera, reader: StoreReader, regions: QueryRegions, origin: Origin, indices: Integers
    ) -> None:
        # A reader that has been used holds the times of all its frames, which is too much to keep for a month.
        self.reader, self.origin, self.observed = StoreReader(reader.store), origin, len(reader.times) * reader.step
        self.grid = snapshot_grid(reader.shape, reader.layout.tensor_stride)
        self.indices = indices[~np.isin(indices - indices % SHARD_FRAMES, list(reader.damage.shards))]
        self.times = reader.times[self.indices]
        self.spacing = int(np.median(np.diff(self.times))) if len(self.times) > 1 else 0
        self._hidden = self.grid.hidden_points(~(regions.counted(camera, reader) & reader.processed), reach=1)
        self._of_shard = lru_cache(1)(reader.store.files.snapshots)

    def continues(self, earlier: "Series") -> bool:
        """Tell whether its snapshots can be compared with those of another series."""
        return (self.grid, self.origin) == (earlier.grid, earlier.origin)

    def read(self, places: Integers) -> Iterator[tuple[int, Snapshot]]:
        """Yield the time and the snapshot at some rising places along `indices`. Damaged frames are left out."""
        for time, snapshot in zip(self.times[places].tolist(), self._snapshots(self.indices[places]), strict=True):
            if snapshot is not None:
                yield time, np.where(self._hidden[..., None], np.uint8(HIDDEN), snapshot)

    def _snapshots(self, indices: Integers) -> Iterator[Snapshot | None]:
        reader, layout = self.reader, self.reader.layout
        if self.origin == "footage":
            for frame in reader.playback.frames(reader.frames[indices]):
                yield snapshot_of(mean_colours(frame, self.grid), self._hidden) if frame.valid else None
            return
        for index in indices.tolist():
            if self.origin == "snapshots":
                yield self._of_shard(*layout.shards_of(range(index, index + 1))).get(index)
            else:
                field = reader.values("tensor", index // layout.tensor_every)
                yield snapshot_of_field(field, layout.tensor_stride, reader.settings["epsilon"], self.grid)


class Sample(NamedTuple):
    """Some of the snapshots of a series."""

    series: Series
    places: Integers


def series_of(camera: StoredCamera, regions: QueryRegions, span: range) -> list[Series]:
    """Return the series of the stores that have frames in `span`, in order of time."""
    found = []
    for reader, indices in camera.readers(span):
        for origin, every, stretch in _origins(camera, reader):
            chosen = np.arange(-(-max(stretch.start, indices.start) // every) * every, stretch.stop, every)
            found.append(Series(camera, reader, regions, origin, chosen[chosen < indices.stop]))
    return [series for series in found if len(series.indices)]


def sampled(series: list[Series], span: range, step: int) -> list[Sample]:
    """Choose the first snapshot in each `step` nanoseconds of `span`."""
    samples = []
    for each in series:
        first, stop = np.searchsorted(each.times, [span.start, span.stop])
        if first < stop:
            samples.append(Sample(each, first + np.unique(each.times[first:stop] // step, return_index=True)[1]))
    return samples


def _origins(camera: StoredCamera, reader: StoreReader) -> Iterator[tuple[Origin, int, range]]:
    """Yield where the snapshots of each stretch of a store's frames come from, and how many frames apart they are."""
    count, layout = len(reader.times), reader.layout
    names = [name for name in reader.store.folder.names(SNAPSHOTS) if name.isdigit()]
    first = min([count, *map(int, names)])  # An older store has snapshots from where it last grew.
    if first and not names and len(camera.stores) == 1 and count <= SHORT_CLIP and _has_footage(reader):
        yield "footage", SNAPSHOT_EVERY, range(count)
    elif first and layout.fields:
        spacing = length_text(layout.tensor_every * reader.step)
        camera.warn(
            f"Some stores of camera {camera.name} have no snapshots, and a tensor field only every {spacing}. "
            "A change is found in them only if it shows in three fields, after two without it"
        )
        yield "fields", layout.tensor_every, range(first)
    elif first:
        camera.warn(f"{reader.path} was made without tensor fields, so changes in it cannot be found or timed")
    yield "snapshots", SNAPSHOT_EVERY, range(first, count)


def _has_footage(reader: StoreReader) -> bool:
    try:
        return all(reader.playback.part(number) for number in range(len(reader.playback.records)))
    except SourceGone:
        return False
