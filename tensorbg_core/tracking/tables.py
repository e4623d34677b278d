"""The two tables that describe tracks. Any change to them, or to how tracks are found, needs a new `VERSION`."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from tensorbg_core.tracking.columns import SIDES, Columns, Integers, ranges

VERSION = 11
COMPONENT_COUNT = 15  # of a structure tensor


class Reason(IntEnum):
    """Why a track is scenery."""

    OBJECT = 0  # It is not.
    SWAYING = 1  # It moves all the time and gets nowhere.
    FLICKERING = 2  # It goes on and off in one place.
    RESTLESS = 3  # It keeps no shape.
    BRIEF = 4
    FAMILIAR = 5  # The camera's other clips have the same thing astir in the same place.


REASONS = tuple(reason.name.lower() if reason else "" for reason in Reason)


class Column(NamedTuple):
    dtype: str
    meaning: str


TRACK_COLUMNS = {
    "reason": Column("int8", "why it is scenery, or 0 for an object"),
    "first_time": Column("int64", "time of its first frame"),
    "last_time": Column("int64", "time of its last frame"),
    "best_time": Column("int64", "time of the frame that shows it best"),
    "first_frame": Column("int64", "number of its first frame"),
    "last_frame": Column("int64", "number of its last frame"),
    "best_frame": Column("int64", "number of the frame that shows it best"),
    "best_quality": Column("float32", "its area in that frame, less if it is cut off or touches another"),
    "frames": Column("int32", "frames from its first to its last"),
    "entry_x": Column("float32", "column of the centre of its first box"),
    "entry_y": Column("float32", "row of the centre of its first box"),
    "exit_x": Column("float32", "column of the centre of its last box"),
    "exit_y": Column("float32", "row of the centre of its last box"),
    "width": Column("float32", "mean width of its box"),
    "height": Column("float32", "mean height of its box"),
    "area": Column("float32", "mean number of its pixels"),
    "peak_area": Column("int32", "greatest number of its pixels"),
    **{side: Column("int32", f"{side} of the box around all its boxes") for side in SIDES},
    "log_tensor": Column("float32", "mean logarithm of its structure tensors"),
    "tensor_samples": Column("int32", "frames in which its tensors were measured"),
}
PATH_COLUMNS = {
    "track": Column("int32", "row of the track in the table of tracks"),
    "time": Column("int64", "time of the frame"),
    "frame": Column("int64", "number of the frame"),
    **{side: Column("int32", f"{side} of the box") for side in SIDES},
    "area": Column("int32", "pixels of the object"),
    "seen": Column("bool", "false where the object is hidden and its box is interpolated"),
}


class TrackTables(NamedTuple):
    """A row for each track, and the points of their paths in order of track and time."""

    tracks: Columns
    paths: Columns

    @classmethod
    def empty(cls) -> "TrackTables":
        tracks: Columns = {name: np.empty(0, column.dtype) for name, column in TRACK_COLUMNS.items()}
        tracks["log_tensor"] = tracks["log_tensor"].reshape(0, COMPONENT_COUNT)
        return cls(tracks, {name: np.empty(0, column.dtype) for name, column in PATH_COLUMNS.items()})


def typed(table: Columns, columns: dict[str, Column]) -> Columns:
    """Return just these columns, with their stored types."""
    return {name: table[name].astype(column.dtype) for name, column in columns.items()}


def interpolate(paths: Columns, times: Integers) -> Columns:
    """Return the boxes that paths have at some rising `times`, in order of track and time.

    The result has the columns of the paths, but `place`, an index into `times`, instead of `frame`.
    """
    is_last = np.append(paths["track"][1:] != paths["track"][:-1], True)[: len(paths["track"])]
    following = np.arange(len(is_last)) + ~is_last
    starts, ends = paths["time"], paths["time"][following] + is_last
    point, place = ranges(np.searchsorted(times, starts), np.searchsorted(times, ends))
    share = (times[place] - starts[point]) / (ends - starts)[point]
    boxes = {"track": paths["track"][point], "place": place, "time": times[place]}
    for name in *SIDES, "area":
        before, after = paths[name][point], paths[name][following[point]]
        boxes[name] = np.rint(before + share * (after - before)).astype(np.int32)
    return boxes | {"seen": paths["seen"][point]}
