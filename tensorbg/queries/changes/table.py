"""List the lasting changes of a camera as a table."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from tensorbg.keywords import DurationLike
from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.changes.finding import Change, ChangeFinder
from tensorbg.queries.questions.event_table import BOX_COLUMNS, locate_frames, moment_id, text_column
from tensorbg.queries.regions import QueryRegions
from tensorbg.queries.times import duration
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.footage.timing import SECOND

LEAST_SENSITIVITY, MOST_SENSITIVITY = 0.25, 4


def change_table(
    camera: StoredCamera, regions: QueryRegions, span: range, min_duration: DurationLike | None, sensitivity: float
) -> pd.DataFrame:
    """Return a row for each change that touches one of the regions. `Results.changes` describes the columns."""
    if not LEAST_SENSITIVITY <= sensitivity <= MOST_SENSITIVITY:
        raise TensorbgError(f"sensitivity={sensitivity}: give a number from {LEAST_SENSITIVITY} to {MOST_SENSITIVITY}")
    lasting = None if min_duration is None else duration(min_duration, "min_duration")
    for reader, _ in camera.readers(span):  # A region that does not fit is an error even if nothing changed.
        list(regions.masks(camera, reader))
    finder = ChangeFinder(camera, regions, span)
    changes = [change for change in finder.find(lasting, sensitivity) if _is_watched(change, camera, regions)]
    if not changes:
        finder.warn_of_late_changes(lasting)
    [before] = locate_frames(camera, [[change.before_time for change in changes]], after=False)
    [after] = locate_frames(camera, [[change.after_time for change in changes]], after=True)
    columns = {
        "id": text_column(list(_ids(camera, changes))),
        "camera": text_column([camera.name] * len(changes)),
        "kind": text_column([change.kind for change in changes]),
        "before_time": camera.calendar.shown(before["time"]),
        "after_time": camera.calendar.shown(after["time"]),
        **{edge: np.array([getattr(change.box, edge) for change in changes], np.int64) for edge in BOX_COLUMNS},
        "tracks": text_column([list(change.tracks) for change in changes]),
        "before_frame": before["frame"],
        "after_frame": after["frame"],
        "source": text_column(before["source"]),
        "source_seconds": np.round(before["offset"] / SECOND, 3),
        "store": text_column(before["store"]),
        "end_store": text_column(after["store"]),
    }
    return pd.DataFrame(columns)


def _is_watched(change: Change, camera: StoredCamera, regions: QueryRegions) -> bool:
    return any(mask[change.box.slices].any() for _, mask in regions.masks(camera, change.series.reader))


def _ids(camera: StoredCamera, changes: list[Change]) -> Iterator[str]:
    """Name each change after its camera and `after_time`. Those that share one also get their place."""
    counts = Counter(change.after_time for change in changes)
    for change in changes:
        name = f"{moment_id(camera, change.after_time)}_{change.kind}"
        yield name if counts[change.after_time] == 1 else f"{name}_{change.box.left}-{change.box.top}"
