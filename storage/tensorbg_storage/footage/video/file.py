"""One video file as a part of a timeline."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from typing import Any, Self

import numpy as np

from tensorbg_core.errors import TensorbgError, TransientError
from tensorbg_core.footage import Frame
from tensorbg_storage.backends.paths import AnyPath
from tensorbg_storage.footage.archive.cards import is_time_lapse
from tensorbg_storage.footage.archive.recordings import NOT_FOOTAGE, VIDEO
from tensorbg_storage.footage.frames import Damaged, Orientation, Picture, Shape, size_text
from tensorbg_storage.footage.packed import Integers, Packed
from tensorbg_storage.footage.source import Part, checkpoints, combined_checksum
from tensorbg_storage.footage.timing import (
    DEFAULT_RATE,
    SECOND,
    frames_text,
    made_rising,
    nanoseconds,
    steady_times,
    unsquashed,
    usual_rate,
)
from tensorbg_storage.footage.video.decoding import PacketLayout, decode
from tensorbg_storage.footage.video.demuxer import Demuxer, PacketIndex
from tensorbg_storage.footage.video.frame_order import FrameOrder, find_order
from tensorbg_storage.footage.video.scan import Scan, scan

_MAX_DELAY = 16  # H.264 holds no more pictures than this
_SHORTEST_LEAD = 0.25  # seconds; the delays of encoders alone put sound this far ahead
_LONGEST_LEAD = 120  # seconds; sound that is further ahead has another clock
_FAR_APART = 5000  # frames between keyframes, beyond which seeking costs more than a segment's warm-up


@dataclass(frozen=True)
class Video(Part):
    """An indexed video file."""

    layout: PacketLayout
    orientation: Orientation

    @property
    def keyframes(self) -> Integers:
        _, frames = self.layout.keys.array
        return frames

    def for_reading(self) -> Self:
        return replace(self, frame_checksums=b"")  # `layout.index` has its own, far fewer checksums

    def read(self, numbers: Integers, shape: Shape) -> Iterator[Frame]:
        with Demuxer(self.path, self.layout.index) as demuxer:
            for frame in decode(demuxer, self.layout, numbers):
                yield Damaged(shape) if frame is None else Picture(frame, shape, self.orientation)


def may_be_footage(path: AnyPath) -> bool:
    """Judge a file by its header alone. Tensorbg's own clips and overlays are not footage."""
    try:
        with Demuxer(path) as demuxer:
            return not _has_our_comment(demuxer)
    except TensorbgError as error:
        return isinstance(error, TransientError) or path.suffix.lower() in VIDEO


def _has_our_comment(demuxer: Demuxer) -> bool:
    return NOT_FOOTAGE in demuxer.container.metadata.values()


def index_video(path: AnyPath, source_fps: float | None, asked_for: bool = True) -> Video:
    """Read a video file once, to number its frames and find their times.

    `source_fps` is the rate to assume if it has no timestamps. A video that tensorbg made is refused unless the user
    `asked_for` it by name. A file that cannot be read now raises `TransientError`.
    """
    with Demuxer(path) as demuxer:
        sound_starts = [s.start_time * s.time_base for s in demuxer.container.streams.audio if _has_start(s)]
        if not asked_for and _has_our_comment(demuxer):
            raise TensorbgError(f"{path} is {NOT_FOOTAGE}")
        found = scan(demuxer)
        codec, container = demuxer.decoder.name, demuxer.container.format.name
        raw, unit = demuxer.is_raw, demuxer.stream.time_base
        declared = demuxer.decoder.framerate if raw else demuxer.stream.guessed_rate
    if not len(found.key):
        raise TensorbgError(f"{path} holds no frames")
    index = found.packet_index()
    order = find_order(path, index, found, codec, container, raw)
    if is_time_lapse(path) and source_fps:
        times, rate, time_notes = steady_times(len(order.shown), source_fps), source_fps, list[str]()
    else:
        times, rate, time_notes = _times(order, unit, float(declared) if declared else None, source_fps)
        times = times + _lead(found, order, unit, sound_starts)
    if is_time_lapse(path) and not source_fps:
        time_notes.append("a time-lapse, timed as it plays; --source-fps gives the rate at which it was taken")
    layout = _layout(found, order, index)
    return Video(
        path=path,
        size=found.file_size,
        fingerprint=f"{combined_checksum([found.checksum, found.pts]):08x}",
        checkpoints=checkpoints(found.checksum),
        frame_checksums=found.checksum[order.shown].astype("<u4").tobytes(),
        shape=order.decoded.orientation.turned(order.decoded.shape),
        rate=rate,
        times=Packed(times),
        notes=(*_notes(found, order, layout), *time_notes),
        losses=(*found.losses, *_losses(found, order, layout)),
        layout=layout,
        orientation=order.decoded.orientation,
    )


def _times(
    order: FrameOrder, unit: Fraction | None, declared: float | None, source_fps: float | None
) -> tuple[Integers, float, list[str]]:
    if order.stamps is None or unit is None:
        rate = float(source_fps or declared or DEFAULT_RATE)
        reason = "as --source-fps says" if source_fps else "which --source-fps can change"
        return (
            steady_times(len(order.shown), rate),
            rate,
            [f"no timestamps; taken as {rate:g} frames a second, {reason}"],
        )
    stamped, repairs = unsquashed(nanoseconds(order.stamps, unit), float(unit * SECOND), declared)
    rate = usual_rate(stamped, declared)
    times, notes = made_rising(stamped, rate)
    if source_fps:
        notes.append("it has timestamps, so --source-fps is not used")
    return times, rate, [*repairs, *notes]


def _has_start(stream: Any) -> bool:
    return stream.start_time is not None and stream.time_base is not None


def _lead(found: Scan, order: FrameOrder, unit: Fraction | None, sound_starts: list[Fraction]) -> int:
    """The nanoseconds of recording before the first frame: sound, or frames that cannot be decoded."""
    if order.stamps is None or unit is None:
        return 0
    skipped = found.pts[: order.decoded.packets.start][~found.discard[: order.decoded.packets.start]]
    starts = [*(max(start, Fraction(0)) for start in sound_starts), *(int(n) * unit for n in skipped[:1])]
    leads = [int(order.stamps[0]) * unit - start for start in starts]
    return round(SECOND * max((lead for lead in leads if _SHORTEST_LEAD < lead < _LONGEST_LEAD), default=0))


def _layout(found: Scan, order: FrameOrder, index: PacketIndex) -> PacketLayout:
    packets = order.decoded.packets
    end = max(int(order.shown.max()) + 1, packets.stop)
    frame_of = np.full(end, -1)
    frame_of[order.shown] = np.arange(len(order.shown))
    # Decoding can start at a key only if no frame to be shown after it lies before it in the file.
    leads = np.diff(np.maximum.accumulate(frame_of), prepend=0) > 0
    keys = np.flatnonzero(found.key[:end] & leads)
    # A frame that failed has a guessed place, and may really lead its key and depend on the pictures before that.
    doubtful = np.searchsorted(keys, np.setdiff1d(order.decoded.failed, keys)) - 1
    keys = np.delete(keys, doubtful[doubtful >= 0])
    keys = keys[keys > packets.start]
    arrival = np.argsort(np.argsort(order.shown))
    return PacketLayout(
        packets=Packed(order.shown),
        keys=Packed([np.append(packets.start, keys), np.append(0, frame_of[keys])]),
        index=index,
        holes=frozenset(found.holes().tolist()),
        end=end,
        delay=min(int((arrival - np.arange(len(arrival))).max()), _MAX_DELAY),
        strict=order.decoded.strict,
    )


def _losses(found: Scan, order: FrameOrder, layout: PacketLayout) -> Iterator[str]:
    if found.corrupt[-1] and layout.end < len(found.corrupt):
        yield "its last frame is incomplete and is left out"
    if len(damaged := np.flatnonzero(np.isin(order.shown, [*layout.holes, *order.decoded.failed]))):
        yield f"damage at {frames_text(damaged)}; frames are not valid from there to the next keyframe"


def _notes(found: Scan, order: FrameOrder, layout: PacketLayout) -> Iterator[str]:
    if skipped := order.decoded.packets.start:
        yield f"it starts between keyframes, so its first {skipped} frames cannot be decoded and are left out"
    shapes = [(0, order.decoded.shape), *found.shapes.items()]
    if changes := [after for before, after in pairwise(shapes) if before[1] != after[1]]:
        packet, shape = changes[0]
        turned = order.decoded.orientation.turned
        yield (
            f"the size has changed to {size_text(turned(shape))} by frame {(order.shown < packet).sum()}; "
            f"all frames are scaled to {size_text(turned(order.decoded.shape))}"
        )
    if (longest := np.diff(layout.keys.array[1], append=len(order.shown)).max()) > _FAR_APART:
        yield f"keyframes are up to {longest} frames apart, which makes reading it in parallel slow"
