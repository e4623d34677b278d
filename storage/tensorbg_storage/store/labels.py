"""The labels of a store: what a detector saw in a box of a frame.

A label names no track, because tracks are numbered and linked afresh whenever the store grows. It names a time and a
box, and belongs to whichever track has that box then. Labels cannot be made again once the footage is gone, so no run
removes them.
"""

import json
import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.folder import RECEIPTS
from tensorbg_storage.footage.packed import Integers
from tensorbg_storage.store.store import Store

LABELS = f"{RECEIPTS}/labels.zlib"


class DamagedLabels(TensorbgError):
    """The file of labels cannot be decoded."""


class Label(NamedTuple):
    """One track's label. Times are in nanoseconds, as in the store's `time`."""

    name: str
    score: float
    time: int  # of the frame in which the detector saw it
    left: int  # This is the track's box in that frame, not the detector's.
    top: int
    right: int
    bottom: int
    best_time: int  # of the track's best frame. If the track gets a better one, it is labelled again.
    recording: int  # from `recordings_at`
    model: str


class StoredLabels(NamedTuple):
    labels: list[Label]
    classes: set[str]  # all that the detectors could have answered, as far as they say


def recordings_at(store: Store, times: Integers) -> Integers:
    """Return a checksum of the name, start and rate of the file that shows at each time.

    A run with another time zone or frame rate puts other pictures at the same times. That changes these checksums.
    """
    sources = store.provenance.sources
    checksums = np.array([zlib.crc32(ascii((each.name, each.start, round(each.rate, 2))).encode()) for each in sources])
    starts = np.maximum.accumulate([each.start for each in sources])
    return checksums[np.maximum(np.searchsorted(starts, times, "right") - 1, 0)]


def read_labels(store: Store) -> StoredLabels:
    """Return the labels whose frames are still at the same times. Raises `DamagedLabels`."""
    labels, classes = _decoded(store, store.folder.get(LABELS))
    recordings = recordings_at(store, np.array([label.time for label in labels], np.int64)).tolist()
    return StoredLabels([each for each, now in zip(labels, recordings, strict=True) if each.recording == now], classes)


def add_labels(store: Store, new: Iterable[Label], replaced: Iterable[Label] = (), classes: Iterable[str] = ()) -> None:
    """Save labels in place of those that they have `replaced`. It needs no lease, since runs leave the file alone."""
    content, replaced = store.folder.get(LABELS), set(replaced)
    try:
        old = _decoded(store, content)
    except DamagedLabels:
        store.folder.write({f"{LABELS}.damaged": content or b""})
        old = StoredLabels([], set())
    labels = dict.fromkeys([*(label for label in old.labels if label not in replaced), *new])
    document = {"columns": Label._fields, "rows": list(labels), "classes": sorted(old.classes.union(classes))}
    store.folder.write({LABELS: zlib.compress(json.dumps(document).encode())})


def _decoded(store: Store, content: bytes | None) -> StoredLabels:
    if content is None:
        return StoredLabels([], set())
    try:
        document = json.loads(zlib.decompress(content))
        return StoredLabels(list(map(Label._make, document["rows"])), set(document["classes"]))
    except (zlib.error, ValueError, KeyError, TypeError):
        raise DamagedLabels(
            f"the labels of {store.folder.path} are damaged; restore {LABELS} from a backup, or run `tensorbg label`"
        ) from None
