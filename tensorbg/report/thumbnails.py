"""Pictures of the largest events, within a limit of time and bytes."""

import time
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.reader import StoreReader
from tensorbg.queries.regions import QueryRegions
from tensorbg.queries.threads import thread_map
from tensorbg.report.images import Stills, jpeg_url
from tensorbg_core.footage import Bytes
from tensorbg_core.image.tiles import Box
from tensorbg_core.plurals import counted
from tensorbg_core.regions import Mask
from tensorbg_storage.footage.frames import fitted

MOST = 300
DECODING_SECONDS = 30.0
WIDTH, HEIGHT = 256, 192
SURROUNDINGS = 1.4  # A crop is this many times as large as the event's box.
LEAST_WIDTH = 128  # pixels of a crop, so that a speck can be placed in the scene
OUTLINE = 255, 196, 61
SILHOUETTE = np.array([(38, 45, 54), (214, 222, 230)], np.uint8)
TOO_SLOW = "decoding took too long"


@dataclass
class Thumbnails:
    pictures: dict[int, str] = field(default_factory=dict)  # by row of the events
    reasons: Counter[str] = field(default_factory=Counter)  # why some are silhouettes

    def notices(self) -> list[str]:
        return [
            f"The mask's silhouette stands in for {counted(count, 'picture')}, because {reason}."
            for reason, count in self.reasons.items()
        ]


def thumbnails_of(cameras: list[StoredCamera], regions: QueryRegions, events: pd.DataFrame) -> Thumbnails:
    """Make pictures of the largest events of each camera and region, so that a near view crowds out no far one."""
    ranks = events.groupby(["camera", "region"], sort=False).peak_area.rank(method="first", ascending=False)
    chosen = events.loc[ranks.nsmallest(MOST).index].sort_values("peak_time")
    found, deadline = Thumbnails(), time.monotonic() + DECODING_SECONDS
    for camera in cameras:
        rest = chosen[chosen.camera == camera.name]
        while len(rest):
            times = pd.Index(rest.peak_time).as_unit("ns").asi8
            reader, _ = next(camera.readers(range(times[0], times[0] + 1)))
            is_here = times <= reader.times[-1]
            rows = list(rest[is_here].assign(frame_index=np.searchsorted(reader.times, times[is_here])).itertuples())
            stills = Stills(reader, regions.blanked(camera, reader))
            made = thread_map(partial(_thumbnail_by, deadline, reader, stills), rows)
            found.pictures |= {row.Index: picture for row, (picture, _) in zip(rows, made, strict=True)}
            found.reasons.update(reason for _, reason in made if reason)
            rest = rest[~is_here]
    return found


def _thumbnail_by(deadline: float, reader: StoreReader, stills: Stills, event: Any) -> tuple[str, str | None]:
    still = stills.at(event.frame_index) if time.monotonic() < deadline else TOO_SLOW
    box = Box(event.top, event.left, event.bottom, event.right)
    return thumbnail(reader, event.frame_index, box, still, stills.blanked)


def thumbnail(reader: StoreReader, index: int, box: Box, still: Bytes | str, blanked: Mask) -> tuple[str, str | None]:
    """Return the picture of a box in a frame as a data URL, and the reason if it is only a silhouette.

    `still` is what `Stills.at` gave for the frame at `index`.
    """
    crop = _crop(box, reader.shape)
    if isinstance(still, str):
        mask = reader.masks(range(index, index + 1), crop)[0] & ~blanked[crop.slices]
        return jpeg_url(fitted(SILHOUETTE[mask.astype(np.uint8)], WIDTH, HEIGHT)), still
    picture = fitted(still[crop.slices], WIDTH, HEIGHT)
    last, scale = np.array(picture.shape[:2]) - 1, picture.shape[1] / (crop.right - crop.left)
    corners = (np.reshape(box, (2, 2)) - crop[:2]) * scale
    (top, left), (bottom, right) = corners.round().astype(int).clip(0, last)
    picture[[top, bottom], left : right + 1] = picture[top : bottom + 1, [left, right]] = OUTLINE
    return jpeg_url(picture), None


def _crop(box: Box, shape: tuple[int, int]) -> Box:
    """Return the part of the frame to show around a box, in a thumbnail's proportions where the frame allows."""
    wanted = max(SURROUNDINGS * max(box.right - box.left, (box.bottom - box.top) * WIDTH / HEIGHT), LEAST_WIDTH)
    height, width = min(round(wanted * HEIGHT / WIDTH), shape[0]), min(round(wanted), shape[1])
    top = min(max((box.top + box.bottom - height) // 2, 0), shape[0] - height)
    left = min(max((box.left + box.right - width) // 2, 0), shape[1] - width)
    return Box(top, left, top + height, left + width)
