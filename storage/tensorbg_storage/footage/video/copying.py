"""Copying some frames of a video file, and their sound, into a new file without encoding them again."""

import io
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import OutputContainer
from av.stream import Stream

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.footage.packed import Integers
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.footage.video.demuxer import Demuxer
from tensorbg_storage.footage.video.file import Video
from tensorbg_storage.footage.video.writing import TICKS

# The kinds of file to try, best first. The last three are for old codecs that only their source's own kind holds.
FORMATS = {".mp4": "mp4", ".mkv": "matroska", ".mov": "mov", ".avi": "avi", ".asf": "asf", ".flv": "flv"}
OLD_FORMATS = {"avi", "asf", "flv"}
# MP4 can hold more than these codecs, but few players then show it.
USUAL_IN_MP4 = {"h264", "hevc", "av1", "vp9", "mpeg4", "aac", "mp3", "ac3", "eac3", "opus"}
SOUND_REACH = 5 * SECOND  # Sound is looked for this far before and after its frames in the file.
MOST_REORDERED = 16  # frames
CLOCK_JUMP = Fraction(1, 2)  # seconds by which timestamps must leave the index's times to count as starting again


class _Timing(NamedTuple):
    """The times of consecutive packets in the copy, in ticks."""

    pts: Integers
    dts: Integers
    durations: Integers
    is_kept: np.ndarray


class _SoundDemuxer(Demuxer):
    """Also collects the packets of sound that it passes on the way to those of the video."""

    sound: deque[av.Packet]

    def _open(self) -> None:
        self.sound = deque()
        super()._open()

    def _read_packets(self) -> Iterator[av.Packet]:
        self.sound.clear()  # What was read before a seek belongs to another place.
        for packet in self.container.demux(self.stream, *self.container.streams.audio):
            if packet.stream.type == "video":
                yield packet
            elif packet.size:
                self.sound.append(packet)

    def sound_before(self, packet: av.Packet | None) -> Iterator[av.Packet]:
        """Yield the sound that lies before a video packet in the file, or for None all that has been read."""
        while self.sound and (packet is None or packet.pos is None or (self.sound[0].pos or 0) <= packet.pos):
            yield self.sound.popleft()

    def last_sound(self) -> Iterator[av.Packet]:
        """Read the rest of the file, and yield the sound that lies after the last frame."""
        for _ in self._demux():
            pass
        yield from self.sound


def copyable_frames(video: Video, wanted: range) -> range:
    """Widen some frames to those that a copy must hold: from a keyframe, to a frame that needs no later one."""
    start = int(video.keyframes[np.searchsorted(video.keyframes, wanted.start, "right") - 1])
    packets = video.layout.packets.array[start:]
    is_closed = np.maximum.accumulate(packets)[:-1] < np.minimum.accumulate(packets[::-1])[::-1][1:]
    return range(start, wanted.stop + int(np.append(is_closed, True)[wanted.stop - start - 1 :].argmax()))


def copy_suffix(video: Video) -> str:
    """Choose a kind of file that holds the recording's video and sound as they are."""
    with Demuxer(video.path) as demuxer:
        streams = _streams(demuxer)
        codecs = [
            stream.codec_context.codec.canonical_name if stream.codec_context else "unknown" for stream in streams
        ]
        for suffix, name in FORMATS.items() if "unknown" not in codecs else ():
            is_apt = name == demuxer.container.format.name if name in OLD_FORMATS else True
            if is_apt and (suffix != ".mp4" or USUAL_IN_MP4.issuperset(codecs)):
                with suppress(av.FFmpegError, ValueError), av.open(io.BytesIO(), "w", format=name) as trial:
                    _add_streams(trial, streams)
                    trial.start_encoding()
                    return suffix
    raise TensorbgError(f"no usual kind of file holds the {' and '.join(codecs)} of {video.path}; hand on that file")


def copy_frames(video: Video, frames: range, path: Path, tags: Mapping[str, str]) -> int | None:
    """Copy frames and the sound that goes with them. The same call writes the same bytes.

    Parameters
    ----------
    video
        The recording. Its packets are checked against its index, and get the index's times.
    frames
        As `copyable_frames` gives them.
    path
        The file to write, with the suffix that `copy_suffix` gives.
    tags
        The file's metadata.

    Returns
    -------
    int or None
        The nanoseconds from the first packet of sound that was copied to the last, or None if there is no such stream.
    """
    options = {"fflags": "+bitexact"} | ({"movflags": "faststart"} if path.suffix in (".mp4", ".mov") else {})
    try:
        with (
            _SoundDemuxer(video.path, video.layout.index) as demuxer,
            av.open(str(path.absolute()), "w", format=FORMATS[path.suffix], options=options) as container,
        ):
            container.metadata.update(tags)
            copies = _add_streams(container, _streams(demuxer))
            sound = _SoundTimer(_streams(demuxer)[1:])
            for packet in _retimed_packets(demuxer, video, frames, sound):
                packet.stream = copies[packet.stream.index]
                container.mux(packet)
        return sound.covered if len(copies) > 1 else None
    except av.FFmpegError as error:
        if isinstance(error, OSError):
            raise
        raise TensorbgError(
            f"{video.path} cannot be cut without encoding ({error.strerror}); hand on that file"
        ) from None


def _streams(demuxer: Demuxer) -> list[Stream]:
    """Recorders with no microphone often declare a sound stream that is empty, and so has no sample rate."""
    sound = demuxer.container.streams.audio
    return [demuxer.stream, *(stream for stream in sound if not stream.codec_context or stream.codec_context.rate)]


def _add_streams(container: OutputContainer, streams: list[Stream]) -> dict[int, Stream]:
    copies = {stream.index: container.add_stream_from_template(stream, opaque=True) for stream in streams}
    video = streams[0]  # AVI writes an empty frame for each tick that has none, so it keeps its own coarse ticks.
    copies[video.index].time_base = video.time_base if container.format.name == "avi" else Fraction(1, TICKS)
    return copies


def _retimed_packets(demuxer: _SoundDemuxer, video: Video, frames: range, sound: "_SoundTimer") -> Iterator[av.Packet]:
    """Yield the packets of the copy, with times from its first frame."""
    times, packets = video.times.array, video.layout.packets.array
    origin, end = int(times[frames.start]), int(times[frames.stop]) if frames.stop < video.count else video.duration
    frame_of = np.full(video.layout.end, -1)
    frame_of[packets] = np.arange(video.count)
    first = int(video.layout.keys.array[0][np.searchsorted(video.keyframes, frames.start)])
    stop = int(packets[frames.stop :].min(initial=video.layout.end))
    timing = _timing(frame_of[first:stop], frames.start, times - origin, end - origin)
    sound.end = Fraction(end - origin, SECOND)
    before, after = np.searchsorted(times, [origin - SOUND_REACH, end + SOUND_REACH])
    read = range(min(first, int(packets[before])), max(stop, int(packets[:after].max()) + 1))
    demuxer.go_to(read.start)
    for number in read:
        if (packet := demuxer.take()) is None:
            break
        if sound.is_set:
            yield from sound.retimed(demuxer.sound_before(packet))
        if frame_of[number] >= 0:
            sound.follow(packet, Fraction(int(times[frame_of[number]]) - origin, SECOND))
        if first <= number < stop and timing.is_kept[row := number - first]:
            packet.time_base = Fraction(1, TICKS)
            packet.pts, packet.dts, packet.duration = (int(column[row]) for column in timing[:3])
            yield packet
    yield from sound.retimed(demuxer.sound_before(None))
    if read.stop >= video.layout.end:
        yield from sound.retimed(demuxer.last_sound())


def _timing(frame_of: Integers, first_frame: int, times: Integers, end: int) -> _Timing:
    """Give times to consecutive packets, which hold these frames, or -1 for none.

    Frames that follow a keyframe but are shown before it need earlier ones, and are left out. A packet that is no frame
    of its own, such as a second field, is kept, and shown just after the packet before.
    """
    rows = np.arange(len(frame_of))
    owner = np.maximum.accumulate(np.where(frame_of >= 0, rows, 0))
    is_kept = (frame_of[owner] >= first_frame) | (frame_of[owner] < 0)
    # An edit list hides some packets at the start, a few of which may be decoded after the first frame.
    hidden = (frame_of < 0) & (frame_of[0] < 0) & (rows < (frame_of >= 0).argmax() + MOST_REORDERED)
    ticks = np.rint(times[frame_of[owner]] * (TICKS / SECOND)).astype(np.int64)
    pts = np.where(hidden, np.cumsum(hidden) - hidden.sum() - 1, ticks + rows - owner)
    order = rows[is_kept][np.argsort(pts[is_kept], kind="stable")]
    steps = np.arange(len(order))
    pts[order] = shown = np.maximum.accumulate(pts[order] - steps) + steps  # No two may be equal.
    dts, durations = np.zeros_like(pts), np.zeros_like(pts)
    dts[is_kept] = shown - (shown - pts[is_kept]).max()
    durations[order] = np.diff(shown, append=round(end * TICKS / SECOND)).clip(1)
    return _Timing(pts, dts, durations, is_kept)


class _SoundTimer:
    """Moves sound in time as the video beside it is moved, and keeps the part that lies within the copy."""

    def __init__(self, streams: list[Stream]) -> None:
        self.end = Fraction(0)  # of the copy, in seconds
        self.covered = 0  # nanoseconds from the first packet that was kept to the last
        self._first: Fraction | None = None
        self._latest = dict.fromkeys((stream.index for stream in streams), -1)
        self._shift: Fraction | None = None

    @property
    def is_set(self) -> bool:
        return self._shift is not None

    def follow(self, packet: av.Packet, time: Fraction) -> None:
        """Learn that a packet of the video is shown at this time of the copy, in seconds."""
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is not None and packet.time_base:
            shift = time - stamp * packet.time_base
            if self._shift is None or abs(shift - self._shift) > CLOCK_JUMP:
                self._shift = shift

    def retimed(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        for packet in packets:
            index, stamp = packet.stream.index, packet.dts if packet.pts is None else packet.pts
            if index in self._latest and stamp is not None and packet.time_base:
                stamp += round((self._shift or 0) / packet.time_base)
                if stamp > self._latest[index] and (time := stamp * packet.time_base) < self.end:
                    self._first = time if self._first is None else self._first
                    self.covered = round((time - self._first) * SECOND)
                    self._latest[index] = packet.pts = packet.dts = stamp
                    yield packet
