"""The page's still pictures: the scene to draw on, and the thumbnails of events."""

from datetime import date
from typing import Any

import numpy as np

from tensorbg.queries.reader import StoreReader
from tensorbg.queries.tracks.selection import Selected
from tensorbg.report.heat_panel import SIDE, emptiest_frame
from tensorbg.report.images import jpeg_url
from tensorbg.report.path_layer import path_layer
from tensorbg.report.thumbnails import thumbnail
from tensorbg.viewer.camera import ViewedCamera
from tensorbg.viewer.requests import MILLISECOND, DayRequest, ThumbnailRequest
from tensorbg_core.errors import TensorbgError
from tensorbg_core.image.tiles import Box
from tensorbg_storage.footage.frames import fitted

NO_FRAMES = "no frames have been processed yet"


def scene(camera: ViewedCamera, asked: DayRequest) -> dict[str, Any]:
    """Return a quiet `picture` from about noon of a day, or else the `reason` why there is none."""
    reader, indices = _near_noon(camera, asked.day)
    stills = camera.stills(reader, {})
    still = stills.at(index := emptiest_frame(reader, indices)) if indices else NO_FRAMES
    if isinstance(still, str):
        return {"picture": None, "reason": still, "shape": reader.shape, "stretch": 1}
    side = min(SIDE, max(reader.shape))
    return {
        "picture": jpeg_url(fitted(still, side, side)),
        "shape": reader.shape,
        "stretch": stills.pixel_aspect(index),
    }


def day_paths(camera: ViewedCamera, asked: DayRequest) -> dict[str, Any]:
    """Return some `paths` of a day's objects, which show where a line or a region should go."""
    tracks = camera.tracks(asked.day)
    objects = np.flatnonzero(tracks.touching(camera.span(asked.day)) & tracks.is_object)
    return {"paths": path_layer(Selected(tracks, objects, []), camera.stored.latest_shape).paths}


def event_thumbnail(camera: ViewedCamera, asked: ThumbnailRequest) -> dict[str, Any]:
    """Return the `picture` of an event at its peak, and the `reason` if it is only a silhouette."""
    time, (left, top, right, bottom) = asked.time * MILLISECOND, asked.box
    for reader, indices in camera.stored.readers(range(time, time + MILLISECOND)):
        stills = camera.stills(reader, asked.ignore)
        box, still = Box(top, left, bottom, right), stills.at(indices.start)
        picture, reason = thumbnail(reader, indices.start, box, still, stills.blanked)
        return {"picture": picture, "reason": reason}
    raise TensorbgError("the results have no frame at that time any more; reload the page")


def _near_noon(camera: ViewedCamera, day: date | None) -> tuple[StoreReader, range]:
    """Return the frames up to noon, when there is most light. Failing that, return later ones or the latest of all."""
    span = camera.span(day)
    for part in range(span.start, (span.start + span.stop) // 2), span:
        for found in camera.stored.readers(part if day else span, backwards=True):
            return found
    latest = camera.stored.latest()
    return latest, range(len(latest.times))
