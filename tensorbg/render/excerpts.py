"""Opening a few minutes of long footage. File names and headers locate them, so that the rest is never read."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import accumulate, islice, pairwise
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from tensorbg.queries.times import Calendar, clock_text, duration
from tensorbg.render.motion import Thumbnailer, changed_share
from tensorbg_core.errors import TensorbgError
from tensorbg_core.footage import Frame
from tensorbg_storage.backends.paths import map_concurrently
from tensorbg_storage.footage import Clock, Source
from tensorbg_storage.footage.archive.archive import ALWAYS, Archive, Selection
from tensorbg_storage.footage.archive.index import Index
from tensorbg_storage.footage.archive.recordings import Recording
from tensorbg_storage.footage.archive.timeline import lay_out
from tensorbg_storage.footage.frames import Orientation, Picture
from tensorbg_storage.footage.images import index_images
from tensorbg_storage.footage.source import Part, Stretch
from tensorbg_storage.footage.timing import DEFAULT_RATE, SECOND, steady_times, usual_rate
from tensorbg_storage.footage.video.demuxer import Demuxer

LARGE_FILE = 256 * 2**20  # bytes. A smaller file is indexed whole, in about a second.
MANY_IMAGES = 4000  # A folder with fewer is indexed whole too.
PROBES, PROBE_FRAMES = 16, 3  # the number of places at which to look for motion, and of keyframes at each


class Header(NamedTuple):
    duration: int  # nanoseconds, or 0 if the recording cannot be read
    rate: float


class ExcerptArchive(Archive):
    """An archive that takes the lengths of its recordings from their headers, and indexes only an excerpt.

    Times are in nanoseconds: since 1970 if the footage has clock times, and otherwise from its start.
    """

    def __init__(self, inputs: Sequence[str], clock: Clock, source_fps: float | None) -> None:
        self._source_fps, self._header = source_fps, cache(self._read_header)
        super().__init__(inputs, clock, Index(source_fps))
        self.calendar = Calendar(self.dated, clock.timezone)
        self.recordings = [recording for _, recording in self.starts]
        self.begins = [start or 0 for start, _ in self.starts]
        if not self.dated:
            self.begins = list(accumulate(map_concurrently(self._duration, self.recordings[:-1]), initial=0))

    def time_of(self, given: str) -> int:
        """Read the value of --at. A plain number is seconds from the start, even if the footage has clock times."""
        is_seconds = re.fullmatch(r"\d{1,7}(\.\d+)?s?", given.strip())
        time = self.begins[0] + duration(given, "--at") if is_seconds else self.calendar.moment(given, "--at")
        number = self._recording_at(time)
        end = self.begins[number] + self._duration(self.recordings[number])
        if self.begins[number] <= time < end + (SECOND if self.begins[number + 1 :] else 0):
            return time
        if end == self.begins[number] and isinstance(fault := self.index.part(self.recordings[number]), str):
            raise TensorbgError(fault)
        first, last = map(clock_text, self.calendar.shown([self.begins[number], end]))
        raise TensorbgError(f"there is no footage at {given}; give --at a time such as from {first} to {last}")

    def rate(self, time: int | None) -> float:
        """Return the frames a second of the recording at `time`, or of the first."""
        return self._header(self.recordings[0 if time is None else self._recording_at(time)]).rate

    def busiest_time(self, reach: int, thumbnail: Thumbnailer) -> int:
        """Probe times all over the footage and return the one with most motion, or the start if all is in `reach`."""
        numbers = np.unique(np.linspace(0, len(self.recordings) - 1, PROBES).round().astype(int)).tolist()
        lengths = {n: length for n in numbers if (length := self._duration(self.recordings[n]))}
        if not lengths or (len(numbers) == len(self.recordings) and sum(lengths.values()) <= reach):
            return self.begins[0]
        each = PROBES // len(lengths)
        probes = [(n, length * (2 * k + 1) // (2 * each)) for n, length in lengths.items() for k in range(each)]
        motion = {self.begins[n] + offset: self._motion(self.recordings[n], offset, thumbnail) for n, offset in probes}
        return max(motion, key=motion.__getitem__)

    def around(self, time: int, reach: int, scratch: Path) -> tuple[Source, np.ndarray]:
        """Return at least `reach` of footage on either side of `time`, not counting gaps, and its frames' times."""
        chosen, begins = Selection(self.inputs, self.clock, ALWAYS), []
        for number, wanted in sorted(self._wanted(time, reach).items()):
            recording, offset = self._excerpt(self.recordings[number], wanted, scratch / f"{number}.mp4")
            if isinstance(part := self.index.part(recording), Part):
                begins.append(self.begins[number] + offset)
                named = begins[-1] if self.dated else None
                chosen.entries.append(Stretch.whole(recording.key, part, named, recording.stamp))
            else:
                chosen.faults[recording.key] = part
        source = lay_out(chosen)
        return source, source.times + (0 if self.dated else begins[0])

    def _recording_at(self, time: int) -> int:
        return max(0, bisect_right(self.begins, time) - 1)

    def _wanted(self, time: int, reach: int) -> dict[int, range]:
        """Return the times that `around` needs from each recording, counted from that recording's start."""
        middle = self._recording_at(time)
        offset = time - self.begins[middle]
        wanted = {middle: range(offset - reach, offset + reach)}
        before, after = reach - offset, offset + reach - self._duration(self.recordings[middle])
        for number in reversed(range(middle)):
            if before > 0:
                length = self._duration(self.recordings[number])
                wanted[number], before = range(length - before, length), before - length
        for number in range(middle + 1, len(self.recordings)):
            if after > 0:
                wanted[number], after = range(after), after - self._duration(self.recordings[number])
        return wanted

    def _duration(self, recording: Recording) -> int:
        """Unlike `Archive._duration`, do not index the recording."""
        return self._header(recording).duration

    def _read_header(self, recording: Recording) -> Header:
        if recording.images:
            times = self._image_times(recording)
            rate = usual_rate(times, self._source_fps)
            return Header(int(times[-1] + SECOND / rate), rate)
        with suppress(TensorbgError, av.FFmpegError), Demuxer(recording.path) as demuxer:
            stream, whole = demuxer.stream, (demuxer.container.duration or 0) / av.time_base
            seconds = stream.duration * stream.time_base if stream.duration and stream.time_base else whole
            if not demuxer.is_raw and seconds > 0 and stream.guessed_rate:
                return Header(round(seconds * SECOND), float(stream.guessed_rate))
        part = self.index.part(recording)
        return Header(part.duration, part.rate) if isinstance(part, Part) else Header(0, DEFAULT_RATE)

    def _image_times(self, recording: Recording) -> np.ndarray:
        if not (stamps := recording.image_stamps):
            return steady_times(len(recording.images), self._source_fps or DEFAULT_RATE)
        return np.array([round((stamp.time - stamps[0].time).total_seconds() * SECOND) for stamp in stamps])

    def _motion(self, recording: Recording, offset: int, thumbnail: Thumbnailer) -> float:
        with suppress(TensorbgError, av.FFmpegError):
            thumbnails = [thumbnail(frame) for frame in self._probe(recording, offset) if frame.valid]
            return sum(changed_share(*pair) for pair in pairwise(thumbnails))
        return 0

    def _probe(self, recording: Recording, offset: int) -> Iterator[Frame]:
        """Yield a few keyframes, or images a second apart, from `offset` on."""
        if recording.images:
            first, step = np.searchsorted(self._image_times(recording), offset), round(self._header(recording).rate)
            if paths := recording.images[first :: max(1, step)][:PROBE_FRAMES]:
                images = index_images(paths, None)
                yield from images.read(np.arange(images.count), images.shape)
            return
        with Demuxer(recording.path) as demuxer:
            for packet in islice(
                (packet for _, packet in _packets(demuxer, offset) if packet.is_keyframe), PROBE_FRAMES
            ):
                decoder = demuxer.ready_decoder(strict=False)
                for frame in decoder.decode(packet) + decoder.decode(None):
                    orientation = Orientation.of(frame)
                    yield Picture(frame, orientation.turned((frame.height, frame.width)), orientation)

    def _excerpt(self, recording: Recording, wanted: range, copy: Path) -> tuple[Recording, int]:
        """Return a shorter recording that holds the wanted times, and its offset in the given one."""
        if len(recording.images) > MANY_IMAGES:
            times = self._image_times(recording)
            kept = slice(max(0, int(np.searchsorted(times, wanted.start)) - 1), np.searchsorted(times, wanted.stop) + 1)
            few = replace(recording, images=recording.images[kept], image_stamps=recording.image_stamps[kept])
            return few, int(times[kept.start])
        if not recording.images and self._duration(recording) and recording.path.stat().st_size > LARGE_FILE:
            # A stream that has no timestamps, or that MP4 cannot hold, has to be indexed whole.
            with suppress(av.FFmpegError, ValueError):
                return replace(recording, path=copy), _copy_packets(recording, wanted, copy)
        return recording, 0


def _packets(demuxer: Demuxer, offset: int) -> Iterator[tuple[int, av.Packet]]:
    """Yield packets with their times in the file, from a keyframe near `offset` on."""
    stream = demuxer.stream
    if demuxer.is_raw or not stream.time_base:
        return
    origin, tick, begun = stream.start_time or 0, stream.time_base * SECOND, False
    if offset > 0:
        demuxer.container.seek(origin + int(offset / tick), stream=stream)
    for packet in iter(demuxer.take, None):
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is not None and (begun := begun or packet.is_keyframe):
            yield int((stamp - origin) * tick), packet


def _copy_packets(recording: Recording, wanted: range, copy: Path) -> int:
    """Copy the wanted times to an MP4 file without decoding them, and return the time of the first packet."""
    first = None
    with Demuxer(recording.path) as demuxer, av.open(str(copy), "w") as container:
        stream = container.add_stream_from_template(demuxer.stream, opaque=True)
        for time, packet in _packets(demuxer, wanted.start):
            if first is not None and time > wanted.stop and packet.is_keyframe:
                break
            first = time if first is None else first
            packet.stream = stream
            container.mux(packet)
    if first is None:
        raise ValueError("no packets")
    return first
