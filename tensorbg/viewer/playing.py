"""The frames of an event, each as a JPEG image with the outlines, boxes and trails of its objects.

Browsers decode few of the codecs that cameras write, and a video would have to be encoded before it could begin.
Single images play anywhere and at once, and the outlines match them exactly.
"""

from collections.abc import Generator
from contextlib import closing
from typing import Any

import numpy as np

from tensorbg.queries.questions.area import bounding_box
from tensorbg.queries.reader import StoreReader
from tensorbg.queries.times import clock_text
from tensorbg.queries.tracks.loading import CameraTracks
from tensorbg.queries.tracks.paths import anchor_points
from tensorbg.report.images import jpeg_url
from tensorbg.viewer.camera import ViewedCamera, labels_by_id
from tensorbg.viewer.requests import MILLISECOND, PlayRequest
from tensorbg_core.image.tiles import Box
from tensorbg_core.regions import Mask
from tensorbg_storage.footage.frames import fitted
from tensorbg_storage.footage.packed import Integers
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.store.schema import CHUNK_FRAMES

PART_FRAMES = 200  # in one answer. The script asks for the next part as it comes near the end of this one.
SIDE = 1280  # pixels of a picture, at most
SHOWN_RATE = 30  # frames a second of playing, at most. Faster playing skips frames.
OUTLINE_COLUMNS = 640  # Masks that are wider are thinned before they are traced.
TRAIL_POINTS = 100  # of a stored path, which has a few in a second


def frames_to_play(camera: ViewedCamera, asked: PlayRequest) -> Generator[dict[str, Any], None, None]:
    """Yield the first frames of a time range, at most `PART_FRAMES` and all from one store."""
    found = next(camera.stored.readers(range(asked.start * MILLISECOND, asked.stop * MILLISECOND)), None)
    if found is None:
        return
    reader, wanted = found
    indices = _shown_indices(reader, wanted, asked.speed)
    times, stills = reader.times[indices], camera.stills(reader, asked.ignore)
    objects = _Objects(camera.tracks(camera.day_of(int(times[0]))), times)
    outlines, side = _Outlines(reader, stills.blanked), min(SIDE, max(reader.shape))
    common = {"shape": reader.shape, "stretch": stills.pixel_aspect(int(indices[0]))}
    with closing(stills.each(indices)) as pictures:
        for index, time, clock, still in zip(indices, times, camera.calendar.shown(times), pictures, strict=True):
            there = objects.at(int(time))
            yield common | {
                "time": int(time) // MILLISECOND,
                "when": clock_text(clock, 1),
                "picture": None if isinstance(still, str) else jpeg_url(fitted(still, side, side), optimize=False),
                "reason": still if isinstance(still, str) else None,
                "objects": there,
                "outline": outlines.within(int(index), [each["box"] for each in there]),
            }


def outline_path(mask: Mask, left: int, top: int, step: int) -> str:
    """Return an SVG path along the edges of a mask, whose pixels have the side `step` and begin at (left, top)."""
    pieces = []
    for turned, command in (mask, "h"), (mask.T, "v"):
        is_edge = np.diff(turned, axis=0, prepend=False, append=False)
        ends = np.argwhere(np.diff(is_edge, axis=1, prepend=False, append=False)).reshape(-1, 4) * step
        for across, start, _, stop in ends.tolist():
            x, y = (start, across) if command == "h" else (across, start)
            pieces.append(f"M{left + x} {top + y}{command}{stop - start}")
    return "".join(pieces)


def _shown_indices(reader: StoreReader, wanted: range, speed: float) -> Integers:
    period = int(reader.periods(np.array([wanted.start]))[0])
    step = max(round(speed * SECOND / SHOWN_RATE / period), 1) if speed > 1 else 1
    return np.array(wanted[::step][:PART_FRAMES])


class _Objects:
    """The objects that are there at some times."""

    def __init__(self, tracks: CameraTracks, times: Integers) -> None:
        numbers = np.flatnonzero(tracks.touching(range(times[0], times[-1] + 1)) & tracks.is_object)
        self._paths, self._names = tracks.paths.of(numbers), list(labels_by_id(tracks, numbers).items())
        self._starts, self._ends = (tracks.table[name].to_numpy()[numbers] for name in ("first_time", "last_time"))
        self._feet = anchor_points(self._paths.boxes, "foot")

    def at(self, time: int) -> list[dict[str, Any]]:
        """Return the `id`, `label` and `box` of each object, and its `trail` as the points of an SVG line."""
        owners = np.flatnonzero((self._starts <= time) & (self._ends >= time))
        if not len(owners):
            return []
        times = np.full(len(owners), time)
        points = self._paths.point_before(owners, times)
        boxes, objects = self._paths.interpolate(self._paths.boxes, points, times), []
        for owner, point, box, foot in zip(owners, points, boxes, anchor_points(boxes, "foot"), strict=True):
            first = max(self._paths.bounds[0][owner], point - TRAIL_POINTS)
            trail = np.vstack([self._feet[first : point + 1], foot]).round().astype(int).ravel().tolist()
            id, label = self._names[owner]
            objects.append({"id": str(id), "label": label, "box": box.round().astype(int).tolist(), "trail": trail})
        return objects


class _Outlines:
    """Traces the masks of a store near the boxes of objects, so that scenery which moves gets no outline."""

    def __init__(self, reader: StoreReader, blanked: Mask) -> None:
        self._reader, self._step = reader, -(-reader.shape[1] // OUTLINE_COLUMNS)
        self._shown = ~blanked[:: self._step, :: self._step]
        self._chunk, self._masks = range(0), np.empty((0, 0, 0), np.bool_)

    def within(self, index: int, boxes: list[list[int]]) -> str:
        step, near = self._step, np.zeros_like(self._shown)
        for left, top, right, bottom in boxes:
            margin = max(right - left, bottom - top) // 8 + 2 * step  # A stored path strays a little from its boxes.
            padded = Box(top - margin, left - margin, bottom + margin, right + margin)
            near[Box(*(max(edge // step, 0) for edge in padded)).slices] = True
        if not near.any() or (box := bounding_box(mask := self._mask(index) & near & self._shown)) is None:
            return ""
        return outline_path(mask[box.slices], box.left * step, box.top * step, step)

    def _mask(self, index: int) -> Mask:
        if index not in self._chunk:
            self._chunk = range(index, min(index - index % CHUNK_FRAMES + CHUNK_FRAMES, len(self._reader.times)))
            self._masks = self._reader.masks(self._chunk)[:, :: self._step, :: self._step]
        return self._masks[index - self._chunk.start]
