"""List the connected pieces of foreground in each frame."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.questions.area import bounding_box, cells_to_pixels
from tensorbg.queries.questions.event_rules import AreaLimits, EventRules
from tensorbg.queries.questions.event_table import BOX_COLUMNS
from tensorbg.queries.reader import StoreReader, chunks_of
from tensorbg.queries.regions import QueryRegions
from tensorbg.queries.threads import thread_map
from tensorbg_core.image.components import Components
from tensorbg_core.image.tiles import Box
from tensorbg_core.regions import Mask

INTEGERS = ["index", "area", *BOX_COLUMNS]
MEASURES = [*INTEGERS, "x", "y"]
COLUMNS = ["camera", "region", "time", "frame", "area", *BOX_COLUMNS, "x", "y"]


def object_table(cameras: list[StoredCamera], regions: QueryRegions, rules: EventRules, span: range) -> pd.DataFrame:
    """Return a row for each object of each frame. An object that touches a region counts whole."""
    tables = []
    for camera in cameras:
        for reader, indices in camera.readers(span):
            counted = regions.counted(camera, reader)
            for name, region in regions.masks(camera, reader):
                table = _objects_in(reader, indices, region, counted, rules.area_limits(camera, region))
                times, frames = camera.calendar.shown(reader.times[table["index"]]), reader.frames[table["index"]]
                tables.append(table.assign(camera=camera.name, region=name, time=times, frame=frames))
    return pd.concat(tables, ignore_index=True)[COLUMNS] if tables else pd.DataFrame(columns=COLUMNS)


def _objects_in(reader: StoreReader, indices: range, region: Mask, counted: Mask, limits: AreaLimits) -> pd.DataFrame:
    valid = reader.valid(indices)

    def rows_of(part: range) -> Iterator[np.ndarray]:
        counts = reader.counts(part)
        for chunk in chunks_of(part):
            if not (cells := bounding_box(counts[chunk.start - part.start : chunk.stop - part.start].any(0))):
                continue
            box = cells_to_pixels(cells, reader.cell, Box.whole(reader.shape))
            if not (watched := region[box.slices]).any():
                continue
            corner = np.array([box.left, box.top])
            for index, mask in zip(chunk, reader.masks(chunk, box) & counted[box.slices], strict=True):
                pieces = Components(mask)
                boxes, centroids = pieces.boxes() + np.tile(corner, 2), pieces.centroids() + corner
                rows = np.column_stack([np.full(pieces.count, index), pieces.areas, boxes, centroids])
                fits = (pieces.areas >= limits.least) & (pieces.areas <= limits.most) & valid[index - indices.start]
                yield rows[fits & (pieces.sums(watched.view(np.uint8)) > 0)]

    parts = thread_map(lambda part: list(rows_of(part)), reader.busy(indices))
    rows = np.concatenate([np.empty((0, len(MEASURES))), *(rows for part in parts for rows in part)])
    return pd.DataFrame(rows, columns=MEASURES).astype(dict.fromkeys(INTEGERS, np.int64))
