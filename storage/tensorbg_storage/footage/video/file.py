"""One video file as a part of a timeline."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import numpy as np

from tensorbg_core.errors import TensorbgError, TransientError
from tensorbg_core.footage import Frame
from tensorbg_storage.backends.paths import Place
from tensorbg_storage.footage.archive.recordings import NOT_FOOTAGE
from tensorbg_storage.footage.frames import Damaged, Orientation, Picture, Shape, size_text
from tensorbg_storage.footage.packed import Integers, Packed
from tensorbg_storage.footage.source import Part, checkpoints
from tensorbg_storage.footage.timing import (
    DEFAULT_RATE,
    frames_text,
    made_rising,
    nanoseconds,
    steady_times,
    usual_rate,
)
from tensorbg_storage.footage.video.decoding import Layout, decode
from tensorbg_storage.footage.video.demuxer import Reel
from tensorbg_storage.footage.video.frame_order import Order, find_order
from tensorbg_storage.footage.video.scan import Scan, scan

_MAX_DELAY = 16  # H.264 holds no more pictures than this
_FAR_APART = 5000  # frames between keys at which reaching a frame takes longer than processing a segment's lead-in


@dataclass(frozen=True)
class Video(Part):
    layout: Layout
    orientation: Orientation

    def read(self, numbers: Integers, shape: Shape) -> Iterator[Frame]:
        with Reel(self.path) as reel:
            if reel.size < self.size:
                raise TransientError(f"{self.path} has shrunk since it was opened; run the command again")
            for frame in decode(reel, self.layout, numbers):
                yield Damaged(shape) if frame is None else Picture(frame, shape, self.orientation)


def index_video(path: Place, source_fps: float | None, asked_for: bool = True) -> Video:
    with Reel(path) as reel:
        if not asked_for and NOT_FOOTAGE in reel.container.metadata.values():
            raise TensorbgError(f"{path} is {NOT_FOOTAGE}")
        size, found = reel.size, scan(reel)
        codec, container, raw, unit = reel.decoder.name, reel.container.format.name, reel.is_raw, reel.stream.time_base
        declared = reel.decoder.framerate if raw else reel.stream.guessed_rate
    if not len(found.key):
        raise TensorbgError(f"{path} holds no frames")
    order = find_order(path, found, codec, container, raw)
    times, rate, time_notes = _times(order, unit, float(declared) if declared else None, source_fps)
    layout = _layout(found, order)
    return Video(
        path=path,
        size=size,
        fingerprint=f"{zlib.crc32(np.stack([found.checksum, found.pts]).astype('<i8').tobytes()):08x}",
        checkpoints=checkpoints(found.checksum),
        shape=order.trial.orientation.turned(order.trial.shape),
        rate=rate,
        times=Packed(times),
        notes=(*_notes(found, order, layout), *time_notes),
        losses=(*found.losses, *_losses(found, order, layout)),
        layout=layout,
        orientation=order.trial.orientation,
    )


def _times(
    order: Order, unit: Fraction | None, declared: float | None, source_fps: float | None
) -> tuple[Integers, float, list[str]]:
    if order.stamps is None or unit is None:
        rate = float(source_fps or declared or DEFAULT_RATE)
        reason = "as --source-fps says" if source_fps else "which --source-fps can change"
        return (
            steady_times(len(order.shown), rate),
            rate,
            [f"no timestamps; taken as {rate:g} frames a second, {reason}"],
        )
    stamped = nanoseconds(order.stamps, unit)
    rate = usual_rate(stamped, declared)
    times, notes = made_rising(stamped, rate)
    return times, rate, notes + (["it has timestamps, so --source-fps is not used"] if source_fps else [])


def _layout(found: Scan, order: Order) -> Layout:
    packets = order.trial.packets
    end = max(int(order.shown.max()) + 1, packets.stop)
    frame_of = np.full(end, -1)
    frame_of[order.shown] = np.arange(len(order.shown))
    # Decoding can start at a key only if no frame to be shown after it lies before it in the file.
    leads = np.diff(np.maximum.accumulate(frame_of), prepend=0) > 0
    keys = np.flatnonzero(found.key[:end] & leads)
    # A frame that failed has a guessed place, and may really lead its key and depend on the pictures before that.
    doubtful = np.searchsorted(keys, np.setdiff1d(order.trial.failed, keys)) - 1
    keys = np.delete(keys, doubtful[doubtful >= 0])
    keys = keys[keys > packets.start]
    arrival = np.argsort(np.argsort(order.shown))
    return Layout(
        packets=Packed(order.shown),
        keys=Packed([np.append(packets.start, keys), np.append(0, frame_of[keys])]),
        marks=Packed(found.marks()),
        holes=frozenset(found.holes().tolist()),
        end=end,
        delay=min(int((arrival - np.arange(len(arrival))).max()), _MAX_DELAY),
        strict=order.trial.strict,
    )


def _losses(found: Scan, order: Order, layout: Layout) -> Iterator[str]:
    if found.corrupt[-1] and layout.end < len(found.corrupt):
        yield "its last frame is incomplete and is left out"
    if len(damaged := np.flatnonzero(np.isin(order.shown, [*layout.holes, *order.trial.failed]))):
        yield f"damage at {frames_text(damaged)}; frames are not valid from there to the next keyframe"


def _notes(found: Scan, order: Order, layout: Layout) -> Iterator[str]:
    if skipped := order.trial.packets.start:
        yield f"it starts between keyframes, so its first {skipped} frames cannot be decoded and are left out"
    shapes = [(0, order.trial.shape), *found.shapes.items()]
    if changes := [after for before, after in pairwise(shapes) if before[1] != after[1]]:
        packet, shape = changes[0]
        turned = order.trial.orientation.turned
        yield (
            f"the size has changed to {size_text(turned(shape))} by frame {(order.shown < packet).sum()}; "
            f"all frames are scaled to {size_text(turned(order.trial.shape))}"
        )
    if (longest := np.diff(layout.keys.array[1], append=len(order.shown)).max()) > _FAR_APART:
        yield f"keyframes are up to {longest} frames apart, which makes reading it in parallel slow"
