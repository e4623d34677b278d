"""Read the tracks of a camera around a time range."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.reader import StoreReader
from tensorbg.queries.times import length_text
from tensorbg.queries.tracks.labels import GROUPS, UNKNOWN, AttachedLabels, attach_labels, with_members
from tensorbg.queries.tracks.paths import Paths
from tensorbg_core.errors import TensorbgError
from tensorbg_core.plurals import counted
from tensorbg_core.tracking.columns import SIDES, Flags, Integers
from tensorbg_storage.daily import split_date
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.store.labels import LABELS
from tensorbg_storage.store.store import Store
from tensorbg_storage.tracks.updating import has_current_tracks

REACH = 3600 * SECOND  # Stores within this time of a range are read too, for the tracks that cross midnight.
BATCH_DAYS = 3  # With the day on either side, the tracks of so many busy days take about half a GiB.
NO_TRACKS = "the dataset's masks are not those of its store, so the store's tracks do not describe them"


@dataclass(frozen=True)
class CameraTracks:
    """The tracks of consecutive stores. A track's number is its row in `table`, whose columns are the stored ones."""

    camera: StoredCamera
    stores: list[Store]
    table: pd.DataFrame
    paths: Paths
    wanted_labels: tuple[str, ...] = ()

    @classmethod
    def read(cls, camera: StoredCamera, span: range, wanted_labels: tuple[str, ...] = ()) -> "CameraTracks":
        """Read at least the tracks that touch `span`. Any `wanted_labels` narrow `is_wanted`."""
        if camera.dataset_reader is None:
            stores = list(camera.open_stores(range(span.start - REACH, span.stop + REACH)))
        elif store := camera.dataset_reader.tracked_store:
            stores = [store]
        else:
            raise TensorbgError(f"{NO_TRACKS}; open the store again, and use `ignore` to leave out a place")
        for store in stores:
            camera.check(StoreReader(store))
            if not has_current_tracks(store) and store.sealed():
                camera.warn(
                    f"{store.folder.path} has no stored tracks, so each question works them out from its masks; "
                    "`tensorbg upgrade` stores them"
                )
        tracks = camera.opener.tracks(stores)
        columns = {name: column.to_numpy() for name, column in tracks.paths.items()}
        boxes = np.stack([columns[side] for side in SIDES], axis=1, dtype=np.float32)
        paths = Paths(columns["track"], columns["time"], boxes, columns["area"], columns["seen"])
        found = cls(camera, stores, tracks.table, paths, wanted_labels)
        if wanted_labels:
            found._check_labels(span)
        return found

    @property
    def is_object(self) -> Flags:
        return (self.table.kind == "object").to_numpy()

    @cached_property
    def is_wanted(self) -> Flags:
        """Whether each track is an object, and has one of the wanted labels if there are any."""
        if not self.wanted_labels:
            return self.is_object
        return self.is_object & self.labels.label.isin(with_members(self.wanted_labels)).to_numpy()

    @cached_property
    def attached_labels(self) -> AttachedLabels:
        return attach_labels(self.stores, self.table, self.paths, self.camera.warn)

    @property
    def labels(self) -> pd.DataFrame:
        """The `label` and `score` of each track. They are "" and NaN until it is labelled."""
        return self.attached_labels.table

    def column(self, name: str) -> NDArray[np.generic]:
        return self.table[name].to_numpy()

    def touching(self, span: range) -> Flags:
        """Return whether each track is there at some time in `span`, within the camera's limits."""
        span = self.camera.limited(span)
        first, last = self.table.first_time.to_numpy(), self.table.last_time.to_numpy()
        is_there = (first < span.stop) & (last >= span.start)
        if dataset := self.camera.dataset_reader:  # A selection of frames may have holes.
            is_there &= np.searchsorted(dataset.times, last, "right") > np.searchsorted(dataset.times, first)
        return is_there

    def by_store(self, numbers: Integers) -> Iterator[tuple[StoreReader, Integers]]:
        """Divide tracks by the store in which they begin. All of a track is in the pixels of that store."""
        homes = self.column("store")[numbers]
        for home in np.unique(homes).tolist():
            yield StoreReader(self.stores[home]), numbers[homes == home]

    def by_frames(self, numbers: Integers) -> Iterator[tuple[StoreReader, Integers]]:
        """Yield each store with those of the tracks that have frames in it."""
        for reader in map(self.camera.opener.reader, self.stores) if len(numbers) else ():
            if len(reader.times) and len(own := numbers[self.within(reader)[numbers]]):
                yield reader, own

    def within(self, reader: StoreReader) -> Flags:
        """Return whether each track has frames in a store."""
        return ((self.table.first_time <= reader.times[-1]) & (self.table.last_time >= reader.times[0])).to_numpy()

    def ids(self, numbers: Integers) -> list[int | str]:
        """Return the ids that users see. Each store counts from 1, so the ids of a daily store begin with its date."""
        days = [split_date(store.folder.path)[0] if store.layout.dated else None for store in self.stores]
        prefixes = [day and f"{day:%Y%m%d}" for day in days]
        pairs = zip(self.column("id_store")[numbers].tolist(), self.column("id")[numbers].tolist(), strict=True)
        return [f"{prefixes[home]}_{own}" if prefixes[home] else own for home, own in pairs]

    def scenery_text(self, span: range) -> list[str]:
        """Say how much scenery there was in `span`, and why it is scenery. The list is empty if there was none."""
        scenery, span = self.table[self.touching(span) & ~self.is_object], self.camera.limited(span)
        if scenery.empty:
            return []
        starts, stops = (scenery[name].to_numpy().clip(span.start, span.stop) for name in ("first_time", "last_time"))
        covered = np.maximum.accumulate(np.append(starts[0], stops))
        length = int((covered[1:] - np.maximum(starts, covered[:-1])).sum())
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in scenery.reason.value_counts().items() if count)
        during = f" during {length_text(length)}" if length >= SECOND // 10 else ""
        return [f"{counted(len(scenery), 'track')} of scenery{during} ({reasons}), which --all-motion counts"]

    def other_labels_text(self, span: range) -> list[str]:
        """Say which objects in `span` have none of the wanted labels. The list is empty if there are none."""
        others = self.touching(span) & self.is_object & ~self.is_wanted
        if not others.any():
            return []
        counts = self.labels.label[others].value_counts()
        listed = ", ".join(f"{count:,} {name or 'not labelled'}" for name, count in counts.items())
        return [f"{counted(int(others.sum()), 'object')} without that label ({listed})"]

    def _check_labels(self, span: range) -> None:
        """Make sure that objects which were never labelled, or a mistyped label, do not pass for an empty scene."""
        camera, classes = self.camera, self.attached_labels.classes
        unlabelled = np.flatnonzero(self.touching(span) & self.is_object & (self.labels.label == "").to_numpy())
        if len(unlabelled) and not any((path / LABELS).exists() for _, path in camera.stores[::-1]):
            raise TensorbgError(f"camera {camera.name} has no labels yet; run `tensorbg label` on its stores first")
        for reader, _ in self.by_store(unlabelled):
            camera.warn(f"{reader.path} has objects that are left out because they have no label; run `tensorbg label`")
        known = sorted({*classes, *GROUPS, UNKNOWN})
        for name in self.wanted_labels if classes else ():
            if name not in known:
                close = get_close_matches("person" if name == "people" else name, known, n=1)
                hint = f"; did you mean {close[0]!r}?" if close else ""
                camera.warn(f"The detector of camera {camera.name} has given no label {name!r}{hint}")


def batches_of(camera: StoredCamera, span: range) -> list[range]:
    """Divide `span` at some midnights, so that the tracks of a month need not be in memory at once."""
    midnights = (camera.calendar.span(day, day).start for day, _ in camera.stores[1:] if day and camera.calendar.dated)
    cuts = [time for time in midnights if span.start + REACH < time < span.stop - REACH][BATCH_DAYS - 1 :: BATCH_DAYS]
    return [range(start, stop) for start, stop in pairwise([span.start, *cuts, span.stop])]


def warn_of_empty_answer(camera: StoredCamera, lacking: str, set_aside: list[str]) -> None:
    """Tell the user what was left out of an answer that has no `lacking`, if anything was."""
    if set_aside:
        camera.warn(f"Camera {camera.name} has no {lacking}. Set aside: {'; '.join(set_aside)}")
