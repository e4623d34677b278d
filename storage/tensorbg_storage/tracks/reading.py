"""Reading the tracks of one store, or of a camera's consecutive stores, as DataFrames."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from tensorbg_core.tracking.columns import SIDES, take
from tensorbg_core.tracking.joining import Seam, join
from tensorbg_core.tracking.tables import REASONS, TrackTables, interpolate
from tensorbg_core.tracking.timing import SECOND, is_gap
from tensorbg_storage.store.store import Store
from tensorbg_storage.tracks.group import read_group
from tensorbg_storage.tracks.updating import track_here, work_out
from tensorbg_storage.tracks.windows import busy_windows, frame_times

MIDNIGHT_PATIENCE = SECOND  # for which an object may be hidden on either side of the end of a store


@dataclass(frozen=True)
class Tracks:
    """Tracks, with the columns that `docs/tracking.md` lists. Times are nanoseconds, as in the store's `time`."""

    table: pd.DataFrame  # a row for each track, in order of first time; its index, `track`, counts from 0
    paths: pd.DataFrame  # the thinned boxes, in order of track and time
    log_tensors: NDArray[np.float32]  # (tracks, 15); NaN for a track that was found without its frames

    def boxes(self, store: Store, indices: range | None = None, tracks: ArrayLike | None = None) -> pd.DataFrame:
        """Return a row for each track in each frame of one of the stores, in order of time and track.

        `indices` limits the frames, by their places along the store's time axis, and `tracks` limits the tracks.
        """
        clock = frame_times(store, np.s_[:] if indices is None else np.s_[indices.start : indices.stop])
        wanted = np.zeros(len(self.table), bool)
        if len(clock.times):
            wanted[np.s_[:] if tracks is None else np.asarray(tracks, np.int64)] = True
            wanted &= ((self.table.first_time <= clock.times[-1]) & (self.table.last_time >= clock.times[0])).to_numpy()
        paths = {name: column.to_numpy() for name, column in self.paths.items()}
        boxes = interpolate(take(paths, wanted[paths["track"]]), clock.times)
        boxes = take(boxes, np.argsort(boxes["place"], kind="stable"))
        boxes |= {"index": clock.first + boxes["place"], "frame": clock.frames[boxes["place"]]}
        return pd.DataFrame(boxes, columns=["index", "frame", "time", "track", *SIDES, "area", "seen"])


def read_tracks(store: Store) -> Tracks:
    """Return the tracks of a store's published frames.

    If it has none that match its masks, they are worked out in memory, with no footage and no change to the store.
    """
    return joined_tracks([store])


def joined_tracks(stores: Iterable[Store]) -> Tracks:
    """Return the tracks of a camera's stores, given in order of time, with those that cross midnight joined."""
    stores, parts = list(stores), []
    for number, store in enumerate(stores):
        part = read_group(store) or work_out(store, list(busy_windows(store)), track_here, save=False)
        part.tracks["store"] = part.tracks["id_store"] = np.full(len(part.tracks["id"]), number, np.int32)
        parts.append(part)
    if not parts:
        parts = [TrackTables.empty()]
        parts[0].tracks.update(id=np.empty(0, np.int32), store=np.empty(0, np.int32), id_store=np.empty(0, np.int32))
    tracks, paths = parts[0] if len(parts) == 1 else join(parts, [_seam(*pair) for pair in pairwise(stores)])
    log_tensors, codes = tracks.pop("log_tensor"), tracks.pop("reason")
    labels = {
        "store": tracks.pop("store"),
        "id": tracks.pop("id"),
        "kind": pd.Categorical.from_codes((codes > 0).astype(np.int8), ["object", "scenery"]),
        "reason": pd.Categorical.from_codes(codes, REASONS),
    }
    table = pd.DataFrame(labels | tracks, copy=False).rename_axis("track")
    return Tracks(table, pd.DataFrame(paths, copy=False), log_tensors)


def _seam(earlier: Store, later: Store) -> Seam | None:
    """Return the seam between two stores, if the later one carries straight on with frames of the same size."""
    if not (earlier.layout.dated and later.layout.dated) or earlier.layout.shape != later.layout.shape:
        return None
    last = frame_times(earlier, np.s_[-1:])
    first = frame_times(later, np.s_[:1])
    step = first.times - last.times
    if not len(step) or step[0] <= 0 or is_gap(step, last.periods)[0]:
        return None
    return Seam(int(last.times[0]), int(first.times[0]), MIDNIGHT_PATIENCE)
