"""The pixels that objects have in a region in each frame, from which events are made."""

import numpy as np
from numpy.typing import NDArray

from tensorbg.queries.questions.area import Peak
from tensorbg.queries.reader import StoreReader
from tensorbg.queries.tracks.loading import CameraTracks
from tensorbg.queries.tracks.presence import region_stays, whole_pixels
from tensorbg_core.image.tiles import Box
from tensorbg_core.regions import Mask
from tensorbg_core.tracking.columns import Integers, ranges


class ObjectAreas:
    """The objects in a region in some frames of a store.

    Runs of frames are rows of a first and a last index along the store's time axis, in order of time.
    """

    def __init__(
        self, tracks: CameraTracks, reader: StoreReader, indices: range, region: Mask, graze: float, hidden: bool
    ) -> None:
        """`graze` is as for `region_stays`. With `hidden`, an object also counts while it is out of sight."""
        self._tracks, self._times, self._frame_area = tracks, reader.times, region.size
        span = range(reader.times[indices[0]], reader.times[indices[-1]] + 1)
        self._paths = tracks.paths.of(np.flatnonzero(tracks.touching(span) & tracks.is_wanted))
        stays = region_stays(self._paths, reader, region, graze)
        self._stays = stays if hidden else stays.take(self._paths.seen[stays.point])
        self.areas = self._summed_areas()

    def largest(self, runs: Integers) -> Integers:
        """Return the greatest area in each run."""
        return np.maximum.reduceat(self.areas, (runs + np.array([0, 1])).ravel())[::2]

    def peaks(self, runs: Integers) -> list[Peak]:
        """Return the first frame of each run that has its greatest area, with the box around the objects there."""
        largest = self.largest(runs)
        frames = np.array([first + self.areas[first : last + 1].argmax() for first, last in runs.tolist()], np.int64)
        stays, numbers = self._overlaps(frames, frames)
        boxes = whole_pixels(
            self._paths.interpolate(self._paths.boxes, self._stays.point[stays], self._times[frames[numbers]])
        )
        lower, upper = np.full((len(runs), 2), np.iinfo(np.int32).max), np.zeros((len(runs), 2), np.int64)
        np.minimum.at(lower, numbers, boxes[:, :2])
        np.maximum.at(upper, numbers, boxes[:, 2:])
        rows = np.column_stack([largest, self._times[frames], lower, upper]).tolist()
        return [
            Peak(area, area / self._frame_area, time, Box(top, left, bottom, right))
            for area, time, left, top, right, bottom in rows
        ]

    def track_ids(self, runs: Integers) -> list[tuple[int | str, ...]]:
        """Return the ids of the objects in each run, in the order in which their tracks begin."""
        stays, numbers = self._overlaps(runs[:, 0], runs[:, 1])
        count = len(self._tracks.table)
        numbers, tracks = np.divmod(np.unique(numbers * count + self._paths.track[self._stays.point[stays]]), count)
        ids, edges = self._tracks.ids(tracks), np.searchsorted(numbers, np.arange(len(runs) + 1)).tolist()
        return [tuple(ids[edges[number] : edges[number + 1]]) for number in range(len(runs))]

    def _overlaps(self, firsts: Integers, lasts: Integers) -> tuple[Integers, Integers]:
        """Return the pairs of a stay and a run that share a frame."""
        return ranges(np.searchsorted(lasts, self._stays.first), np.searchsorted(firsts, self._stays.last, "right"))

    def _summed_areas(self) -> NDArray[np.int64]:
        """Add up the stays, whose areas are linear in the frame's index. One zero follows the last frame."""
        point, first, last, share = self._stays
        start, end = (
            np.maximum(share * self._paths.interpolate(self._paths.area, point, self._times[index]), 1)
            for index in (first, last)
        )
        slopes, length = (end - start) / np.maximum(last - first, 1), len(self._times) + 1

        def summed(values: NDArray[np.float64]) -> NDArray[np.float64]:
            changes = np.bincount(np.concatenate([first, last + 1]), np.concatenate([values, -values]), length)
            return np.cumsum(changes, dtype=np.float64)

        return np.rint(summed(start - slopes * first) + summed(slopes) * np.arange(length)).astype(np.int64)
