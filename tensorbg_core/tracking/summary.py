"""Summing up the linker's boxes as a row and a path for each track."""

import numpy as np

from tensorbg_core.tracking.columns import (
    SIDES,
    Columns,
    Floats,
    boxes_of,
    centres,
    extents,
    group_bounds,
    ranges,
    take,
)
from tensorbg_core.tracking.tables import PATH_COLUMNS, TRACK_COLUMNS, TrackTables, typed
from tensorbg_core.tracking.thinning import thinned
from tensorbg_core.tracking.timing import SECOND, FrameTimes

FLAWED = 0.1  # what a view is worth if the frame's edge cuts it, or if it shares its blob
SMOOTHED_FRAMES = 5  # Each side of a box is the median of so many, which takes out its jitter and shortens the paths,
SMOOTHED_PERIOD = SECOND // 14  # if frames are at most this far apart.


def summarise(rows: Columns, clock: FrameTimes, shape: tuple[int, int]) -> TrackTables:
    """Make the tables from the rows that `linking.link` gave for the frames of `clock`, of this (height, width)."""
    firsts, lasts = group_bounds(rows["track"])
    in_order = np.argsort(rows["index"][firsts], kind="stable")
    rows = take(rows, ranges(firsts[in_order], lasts[in_order] + 1)[1])
    firsts, lasts = group_bounds(rows["track"])
    track, place = np.repeat(np.arange(len(firsts)), lasts - firsts + 1), rows["index"] - clock.first
    rows = rows | {"track": track, "time": clock.times[place], "frame": clock.frames[place]}
    reach = np.where(clock.periods[place] <= SMOOTHED_PERIOD, SMOOTHED_FRAMES // 2, 0)
    around = np.arange(len(track)) + np.rint(np.linspace(-reach, reach, SMOOTHED_FRAMES)).astype(np.int64)
    around = around.clip(firsts[track], lasts[track])
    rows |= {side: np.sort(rows[side][around], axis=0)[SMOOTHED_FRAMES // 2] for side in SIDES}
    boxes, seen = boxes_of(rows), rows["seen"]
    is_cut = (boxes[:, :2] <= 0).any(1) | (boxes[:, 2:] >= shape[::-1]).any(1)
    quality = rows["area"] * seen * np.where(is_cut, FLAWED, 1) * np.where(rows["alone"], 1, FLAWED)
    best = np.lexsort((np.abs(2 * np.arange(len(track)) - (firsts + lasts)[track]), -quality, track))[firsts]
    is_measured = ~np.isnan(rows["log_tensor"][:, 0])

    def mean(values: Floats) -> Floats:
        return np.add.reduceat(values, firsts) / (lasts - firsts + 1)

    table = {"reason": rows["reason"][firsts], "frames": lasts - firsts + 1, "best_quality": quality[best]}
    for name, chosen in ("first", firsts), ("last", lasts), ("best", best):
        table |= {f"{name}_time": rows["time"][chosen], f"{name}_frame": rows["frame"][chosen]}
    table["entry_x"], table["entry_y"] = centres(boxes[firsts]).T
    table["exit_x"], table["exit_y"] = centres(boxes[lasts]).T
    table["width"], table["height"] = map(mean, extents(boxes).T)
    table["area"] = mean(rows["area"].astype(np.float64))
    table["peak_area"] = np.maximum.reduceat(rows["area"], firsts)
    for side, extreme in zip(SIDES, (np.minimum, np.minimum, np.maximum, np.maximum), strict=True):
        table[side] = extreme.reduceat(rows[side], firsts)
    table["tensor_samples"] = np.bincount(track[is_measured], minlength=len(firsts))
    sums = np.zeros((len(firsts), rows["log_tensor"].shape[1]))
    np.add.at(sums, track[is_measured], rows["log_tensor"][is_measured].astype(np.float64))
    with np.errstate(invalid="ignore"):
        table["log_tensor"] = sums / table["tensor_samples"][:, None]
    kept = np.zeros(len(track), bool)
    kept[best] = True
    paths = take({name: rows[name] for name in PATH_COLUMNS}, thinned(rows, kept, shape))
    return TrackTables(typed(table, TRACK_COLUMNS), typed(paths, PATH_COLUMNS))
