"""Give stored labels to the tracks that they describe, and read the labels that a question asks for."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from tensorbg.keywords import LabelLike
from tensorbg.queries.tracks.paths import Paths
from tensorbg_core.errors import TensorbgError
from tensorbg_core.tracking.columns import SIDES, Floats, extents, ranges
from tensorbg_storage.store.labels import DamagedLabels, Label, read_labels
from tensorbg_storage.store.store import Store

UNKNOWN = "unknown"  # the label of an object in which the detector found nothing
SAME_BOX = 0.7  # intersection over union. A stored path strays a little from the boxes that it was made from.

# Detectors often take one kind of vehicle or animal for another, so these names stand for all of their kinds.
GROUPS = {
    "vehicle": {"bicycle", "bus", "car", "motorbike", "motorcycle", "train", "truck", "van"},
    "animal": {"bear", "bird", "cat", "cow", "dog", "elephant", "giraffe", "horse", "sheep", "zebra"},
}


class AttachedLabels(NamedTuple):
    table: pd.DataFrame  # for each track: its `label` or "", its `score`, and whether that `is_current`
    by_track: dict[int, list[Label]]  # A track that was joined from several has the labels of all of them.
    classes: set[str]  # all the labels that occur or could occur


def plain_label(name: object) -> str:
    """Write a label as it is stored: in lower case, with single spaces."""
    return " ".join(str(name).casefold().split())


def parse_labels(given: LabelLike | None) -> tuple[str, ...]:
    """Read a label, several with commas between them, or a list of either."""
    if given is None:
        return ()
    texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    names = [plain_label(name) for text in texts if isinstance(text, str) for name in text.split(",")]
    if not all(isinstance(text, str) for text in texts) or (texts and not any(names)):
        raise TensorbgError(f"label={given!r}: give a name such as person or vehicle, or a list of names")
    return tuple(dict.fromkeys(filter(None, names)))


def with_members(names: Iterable[str]) -> set[str]:
    """Return the names, with all the labels of those that are groups."""
    return {member for name in names for member in (name, *GROUPS.get(name, ()))}


def stored_label_names(stores: Iterable[Store]) -> list[str]:
    """List the labels that occur in some stores, and their groups. It reads no track."""
    names: set[str] = set()
    for store in stores:
        with suppress(DamagedLabels):  # A question about its tracks reports that.
            names.update(label.name for label in read_labels(store).labels)
    return sorted(names | {group for group, members in GROUPS.items() if members & names})


def attach_labels(
    stores: list[Store], tracks: pd.DataFrame, paths: Paths, warn: Callable[[str], None]
) -> AttachedLabels:
    """Give each label to the track that has its box at its time, if any track has.

    Of a track's labels, the one that was made for its present best frame counts, or else the one with the best score.
    """
    labels: list[Label] = []
    classes: set[str] = set()
    for store in stores:
        try:
            stored = read_labels(store)
            labels, classes = labels + stored.labels, classes | stored.classes
        except DamagedLabels as error:
            warn(str(error))
    labels.sort(key=lambda label: label.time)
    pairs = _owners(labels, tracks, paths)
    by_track: dict[int, list[Label]] = {}
    for track, row in zip(pairs.track.tolist(), pairs.row.tolist(), strict=True):
        by_track.setdefault(track, []).append(labels[row])
    chosen = pairs.sort_values(["is_current", "score"]).drop_duplicates("track", keep="last")
    table = pd.DataFrame({"label": "", "score": np.nan, "is_current": False}, tracks.index).astype({"label": object})
    for name in table:
        table.loc[chosen.track, name] = chosen[name].to_numpy(table[name].dtype)
    return AttachedLabels(table, by_track, classes | {label.name for label in labels})


def overlaps(first: Floats, second: Floats) -> Floats:
    """Return the intersection over union of boxes (..., 4), which broadcast."""
    sides = np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(first[..., :2], second[..., :2])
    shared = sides.clip(0).prod(-1)
    return shared / np.maximum(extents(first).prod(-1) + extents(second).prod(-1) - shared, 1)


def _owners(labels: list[Label], tracks: pd.DataFrame, paths: Paths) -> pd.DataFrame:
    """Pair each label, by its `row` among these labels in order of time, with the `track` that fits its box best."""
    columns = pd.DataFrame(labels, columns=Label._fields)
    times = columns.time.to_numpy(np.int64)
    track, row = ranges(np.searchsorted(times, tracks.first_time), np.searchsorted(times, tracks.last_time, "right"))
    boxes = np.empty((0, 4))
    if len(row):
        boxes = paths.interpolate(paths.boxes, paths.point_before(track, times[row]), times[row])
    pairs = pd.DataFrame(
        {
            "track": track,
            "row": row,
            "overlap": overlaps(boxes, columns[list(SIDES)].to_numpy(float)[row]),
            "label": columns["name"].to_numpy(object)[row],
            "score": columns.score.to_numpy(float)[row],
            "is_current": columns.best_time.to_numpy(np.int64)[row] == tracks.best_time.to_numpy()[track],
        }
    )
    fitting = pairs[pairs.overlap >= SAME_BOX]
    return fitting.sort_values(["is_current", "overlap"]).drop_duplicates("row", keep="last")
