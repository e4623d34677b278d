"""A video synopsis: objects that passed at different times, cut out and shown together on the empty scene.

The objects are taken in order of time, in *acts* of a few dozen. Each act has its own background and speed, so memory
and the work of placing do not grow with the length of the range.
"""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from math import ceil

import numpy as np
from PIL import Image, ImageDraw

from tensorbg.queries.tracks.loading import CameraTracks
from tensorbg.reel.placing import length_of, place
from tensorbg.reel.stage import Stage
from tensorbg_core.tracking.columns import Integers
from tensorbg_storage.footage.timing import SECOND

ACT_OBJECTS = 75
LONGEST_ACT, SHORT_ACT = 55 * SECOND, 10 * SECOND  # An act is sped up to fit the first, but never to beat the second.
SPEEDS = (1, 1.5, 2, 3, 4, 6, 10, 20)
SHORTEST_SHOWING = SECOND
LONGEST_SHOWING = 20 * SECOND  # at the speed of life. Someone who stays longer is shown faster than the others.
MARGIN, LEAST_MARGIN = 0.12, 3  # around an object, in which it fades into the scene: of its shorter side, and in pixels
BACKGROUND_FRAMES, BACKGROUND_REACH = 11, 30 * SECOND
CUTOUT_QUALITY = 95  # Cut-outs wait in memory as JPEG, which takes a tenth of the room.


@dataclass
class Showing:
    """One object in the reel. The arrays have a row for each of its frames there, in the reel's pixels."""

    number: int  # of its track
    times: Integers  # in the footage
    boxes: Integers  # of its cut-outs
    margins: Integers
    caption: Image.Image
    corners: Integers  # the left and the top of its caption
    start: int = 0  # the frame of the act in which it appears
    cutouts: dict[int, bytes] = field(default_factory=dict)

    @property
    def tube(self) -> Integers:
        ends = self.corners + self.caption.size
        return np.hstack([np.minimum(self.boxes[:, :2], self.corners), np.maximum(self.boxes[:, 2:], ends)])


def acts_of(numbers: Integers) -> list[Integers]:
    """Divide tracks, which are in order of time, into acts of about the same size."""
    return np.array_split(numbers, ceil(len(numbers) / ACT_OBJECTS))


def plan_act(stage: Stage, tracks: CameraTracks, numbers: Integers, span: range, speed: float | None) -> list[Showing]:
    """Place the parts of some tracks that lie in `span`. The default speed is the lowest that keeps the act short."""
    firsts = tracks.table.first_time.to_numpy()[numbers].clip(span.start)
    lasts = tracks.table.last_time.to_numpy()[numbers].clip(max=span.stop - 1)
    lives = _frame_times(stage, firsts, lasts)
    longest = np.clip(lasts.max() - firsts.min(), SHORT_ACT, LONGEST_ACT)
    for tried in [speed] if speed else SPEEDS:
        showings = [_showing(stage, tracks, *pair, tried) for pair in zip(numbers.tolist(), lives, strict=True)]
        tubes = [showing.tube for showing in showings]
        starts = place(tubes)
        if length_of(tubes, starts) * stage.step <= longest:
            break
    for showing, start in zip(showings, starts, strict=True):
        showing.start = start
    return showings


def cut_out(stage: Stage, showings: list[Showing]) -> None:
    """Fill in the cut-outs, in one pass through the footage. Frames that cannot be read get none."""
    owners = [(showing, row) for showing in showings for row in range(len(showing.times))]
    for _, _, shot in stage.shots(np.concatenate([showing.times for showing in showings])):
        scale = np.tile(np.divide(shot.picture.size, stage.size), 2)
        for showing, row in (owners[number] for number in shot.rows):
            left, top, right, bottom = box = showing.boxes[row]
            source = tuple(np.minimum(box * scale, shot.picture.size * 2))
            cutout, file = shot.picture.resize((right - left, bottom - top), box=source), io.BytesIO()
            cutout.save(file, "JPEG", quality=CUTOUT_QUALITY, subsampling="4:4:4")
            showing.cutouts[row] = file.getvalue()


def background_of(stage: Stage, showings: list[Showing]) -> Image.Image:
    """Return the empty scene: at each pixel, the median of those of some frames in which it is not foreground."""
    own = np.sort([time for showing in showings for time in showing.times[list(showing.cutouts)]])
    # Frames are taken from when there were objects, which is not in a gap, and from around then, when they had gone.
    times = own[np.linspace(0, len(own) - 1, BACKGROUND_FRAMES).astype(int)]
    times += np.resize([-1, 0, 1], BACKGROUND_FRAMES) * BACKGROUND_REACH
    samples = []
    for reader, index, shot in stage.shots(np.append(times, own[[0, -1]])):
        mask = Image.fromarray(reader.masks(range(index, index + 1))[0]).resize(stage.size)
        # The ninth bit sorts foreground after all background, and is dropped again below.
        samples.append(np.asarray(shot.picture.resize(stage.size)) + np.uint16(256) * np.asarray(mask)[..., None])
    ranked = np.sort(np.stack(samples, axis=-1), axis=-1)
    usable = (ranked < 256).sum(axis=-1, keepdims=True)
    middle = np.where(usable > 0, usable, len(samples)) // 2
    return Image.fromarray(np.take_along_axis(ranked, middle, -1)[..., 0].astype(np.uint8))


def act_frames(background: Image.Image, showings: list[Showing]) -> Iterator[tuple[Image.Image, list[Showing]]]:
    """Yield each frame of an act that has an object, with the objects in it."""
    for frame in range(max(showing.start + len(showing.times) for showing in showings)):
        if present := [showing for showing in showings if frame - showing.start in showing.cutouts]:
            picture = background.copy()
            for showing in present:
                row = frame - showing.start
                cutout = Image.open(io.BytesIO(showing.cutouts[row]))
                picture.paste(cutout, showing.boxes[row, :2].tolist(), _fading(cutout.size, int(showing.margins[row])))
                picture.paste(showing.caption, showing.corners[row].tolist())
            yield picture, present


def _frame_times(stage: Stage, firsts: Integers, lasts: Integers) -> list[Integers]:
    """Return the times of the stored frames from each first time to each last, or that first time if there is none."""
    parts: list[list[Integers]] = [[] for _ in firsts]
    for reader, _ in stage.camera.readers(range(int(firsts.min()), int(lasts.max()) + 1)):
        for own, start, stop in zip(parts, *np.searchsorted(reader.times, [firsts, lasts + 1]), strict=True):
            own += [reader.times[start:stop].copy()] if stop > start else []
    return [np.concatenate(own) if own else np.array([first]) for own, first in zip(parts, firsts, strict=True)]


def _showing(stage: Stage, tracks: CameraTracks, number: int, life: Integers, speed: float) -> Showing:
    """`life` has the times of the track's frames. Only these are used, since a box must fit the picture it cuts."""
    duration = int(life[-1] - life[0])
    count = round(max(min(duration, LONGEST_SHOWING) / speed, SHORTEST_SHOWING) / stage.step) + 1
    times = life[np.searchsorted(life - life[0], np.linspace(0, duration, count).round(), "right") - 1]
    paths = tracks.paths.of(np.array([number]))
    exact = paths.interpolate(paths.boxes, paths.point_before(np.zeros(count, np.int64), times), times)
    height, width = tracks.stores[tracks.table.store.iloc[number]].layout.shape
    size = np.array(stage.size)
    exact *= np.tile(size / (width, height), 2)
    margins = np.maximum(MARGIN * (exact[:, 2:] - exact[:, :2]).min(axis=1), LEAST_MARGIN).astype(np.int64)
    starts = (np.floor(exact[:, :2]) - margins[:, None]).clip(0, size - 1)
    boxes = np.hstack([starts, (np.ceil(exact[:, 2:]) + margins[:, None]).clip(starts + 1, size)]).astype(np.int64)
    caption = stage.caption(stage.clock(int(life[0])))
    return Showing(number, times, boxes, margins, caption, _caption_corners(boxes, caption, stage.size))


def _caption_corners(boxes: Integers, caption: Image.Image, size: tuple[int, int]) -> Integers:
    """Put the caption above each box, or below it where there is no room."""
    left, top, right, bottom = boxes.T
    across = ((left + right - caption.width) // 2).clip(0, size[0] - caption.width)
    down = np.where(top >= caption.height, top - caption.height, bottom).clip(0, size[1] - caption.height)
    return np.stack([across, down], axis=1)


@lru_cache(256)
def _fading(size: tuple[int, int], margin: int) -> Image.Image:
    """Return the opacity of a cut-out, which rises through its margin."""
    opacity = Image.new("L", size, 255)
    for ring in range(min(margin, min(size) // 4)):
        corners = ring, ring, size[0] - 1 - ring, size[1] - 1 - ring
        ImageDraw.Draw(opacity).rectangle(corners, outline=255 * (ring + 1) // (margin + 1))
    return opacity
