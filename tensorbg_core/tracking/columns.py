"""Tables as dictionaries of equally long arrays. A run would spend longer importing pandas than tracking a clip."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Columns = dict[str, NDArray[Any]]
Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

SIDES = ("left", "top", "right", "bottom")  # of a box; the last two are excluded from it


def take(table: Columns, rows: Any) -> Columns:
    """Return the rows that an index array, a mask or a slice selects."""
    return {name: column[rows] for name, column in table.items()}


def concatenate(tables: Sequence[Columns]) -> Columns:
    """Return the rows of one or more tables that have the same columns."""
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def boxes_of(table: Columns) -> Floats:
    """Return a table's boxes as (rows, 4)."""
    return np.stack([table[side] for side in SIDES], axis=1).astype(np.float64)


def centres(boxes: Floats) -> Floats:
    """Return the x and y (..., 2) of the centres of boxes (..., 4)."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def extents(boxes: Floats) -> Floats:
    """Return the widths and heights (..., 2) of boxes (..., 4)."""
    return boxes[..., 2:] - boxes[..., :2]


def group_bounds(groups: NDArray[Any]) -> tuple[Integers, Integers]:
    """Return the first and the last row of each run of equal values."""
    changes = np.flatnonzero(groups[1:] != groups[:-1])
    if not len(groups):
        return changes, changes
    return np.append(0, changes + 1), np.append(changes, len(groups) - 1)


def ranges(starts: Integers, stops: Integers) -> tuple[Integers, Integers]:
    """List all the numbers of many ranges. Returns which range each belongs to, and the numbers."""
    lengths = np.maximum(stops - starts, 0)
    owners = np.repeat(np.arange(len(starts)), lengths)
    return owners, np.arange(len(owners)) + (starts - np.cumsum(lengths) + lengths)[owners]
