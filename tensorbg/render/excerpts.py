"""Some minutes out of long footage, found by names and headers so that the rest is never read."""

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

from tensorbg.cli.tables import clock_text
from tensorbg.queries.times import Calendar, duration
from tensorbg_core.errors import TensorbgError
from tensorbg_core.footage import Bytes
from tensorbg_storage.backends.paths import ahead
from tensorbg_storage.footage import Clock, Source, read_grey
from tensorbg_storage.footage.archive.archive import ALWAYS, Archive, Entry, Selection
from tensorbg_storage.footage.archive.index import Index
from tensorbg_storage.footage.archive.recordings import Recording
from tensorbg_storage.footage.archive.timeline import lay_out
from tensorbg_storage.footage.source import Part
from tensorbg_storage.footage.timing import DEFAULT_RATE, SECOND
from tensorbg_storage.footage.video.demuxer import Reel

LARGE_FILE = 256 * 2**20  # bytes; a smaller one is indexed whole in about a second
MANY_IMAGES = 4000  # likewise
PROBES, PROBE_FRAMES = 16, 3  # places in which to look for motion, and keyframes at each
GLANCE = 120, 160  # rows and columns that are enough to see motion
CHANGE = 20  # grey levels, well above noise


class Header(NamedTuple):
    duration: int  # 0 if it cannot be read
    rate: float


class Skimmed(Archive):
    """An archive that takes the lengths of recordings from their headers."""

    def __init__(self, inputs: Sequence[str], clock: Clock, source_fps: float | None) -> None:
        self._source_fps, self.header = source_fps, cache(self._header)
        super().__init__(inputs, clock, Index(source_fps))
        self.calendar = Calendar(self.dated, clock.timezone)
        self.recordings = [recording for _, recording in self.starts]
        self.begins = [start or 0 for start, _ in self.starts]
        if not self.dated:
            self.begins = list(accumulate(ahead(self._duration, self.recordings[:-1]), initial=0))

    def moment(self, given: str) -> int:
        """Seconds alone count from the start, also where there is a clock."""
        is_seconds = re.fullmatch(r"\d{1,7}(\.\d+)?s?", given.strip())
        time = self.begins[0] + duration(given, "--at") if is_seconds else self.calendar.moment(given, "--at")
        number = self._number(time)
        end = self.begins[number] + self._duration(self.recordings[number])
        if self.begins[number] <= time < end + (SECOND if self.begins[number + 1 :] else 0):
            return time
        if end == self.begins[number] and isinstance(fault := self.index.part(self.recordings[number]), str):
            raise TensorbgError(fault)
        first, last = map(clock_text, self.calendar.shown([self.begins[number], end]))
        raise TensorbgError(f"there is no footage at {given}; give --at a time such as from {first} to {last}")

    def rate(self, time: int | None) -> float:
        return self.header(self.recordings[0 if time is None else self._number(time)]).rate

    def liveliest(self, reach: int) -> int:
        """A time at which something seems to move, of some that are spread over the footage."""
        numbers = np.unique(np.linspace(0, len(self.recordings) - 1, PROBES).round().astype(int)).tolist()
        lengths = {n: length for n in numbers if (length := self._duration(self.recordings[n]))}
        if not lengths or (len(numbers) == len(self.recordings) and sum(lengths.values()) <= reach):
            return self.begins[0]
        each = PROBES // len(lengths)
        probes = [(n, length * (2 * k + 1) // (2 * each)) for n, length in lengths.items() for k in range(each)]
        number, offset = max(probes, key=lambda probe: _motion(self._glances(self.recordings[probe[0]], probe[1])))
        return self.begins[number] + offset

    def around(self, time: int, reach: int, scratch: Path) -> tuple[Source, np.ndarray]:
        """At least `reach` of footage on either side, gaps not counted; and the times of its frames."""
        chosen, begins = Selection(self.inputs, self.clock, ALWAYS), []
        for number, wanted in sorted(self._wanted(time, reach).items()):
            recording, offset = self._excerpt(self.recordings[number], wanted, scratch / f"{number}.mp4")
            if isinstance(part := self.index.part(recording), Part):
                begins.append(self.begins[number] + offset)
                chosen.entries.append(Entry(recording, begins[-1] if self.dated else None, part))
            else:
                chosen.faults[recording.key] = part
        source = lay_out(chosen)
        return source, source.times + (0 if self.dated else begins[0])

    def _number(self, time: int) -> int:
        return max(0, bisect_right(self.begins, time) - 1)

    def _wanted(self, time: int, reach: int) -> dict[int, range]:
        """Times within each recording, by its number."""
        middle = self._number(time)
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
        return self.header(recording).duration

    def _header(self, recording: Recording) -> Header:
        if recording.images:
            times = self._image_times(recording)
            step = int(np.median(np.diff(times))) if len(times) > 1 else SECOND
            return Header(int(times[-1]) + step, SECOND / max(step, 1))
        with suppress(TensorbgError, av.FFmpegError), Reel(recording.path) as reel:
            stream, whole = reel.stream, (reel.container.duration or 0) / av.time_base
            seconds = stream.duration * stream.time_base if stream.duration and stream.time_base else whole
            if not reel.is_raw and seconds > 0 and stream.guessed_rate:
                return Header(round(seconds * SECOND), float(stream.guessed_rate))
        part = self.index.part(recording)
        return Header(part.duration, part.rate) if isinstance(part, Part) else Header(0, DEFAULT_RATE)

    def _image_times(self, recording: Recording) -> np.ndarray:
        stamps = recording.image_stamps
        seconds = [(stamp.time - stamps[0].time).total_seconds() for stamp in stamps]
        steady = np.arange(len(recording.images)) / (self._source_fps or DEFAULT_RATE)
        return np.rint((np.array(seconds) if stamps else steady) * SECOND).astype(np.int64)

    def _glances(self, recording: Recording, offset: int) -> Iterator[Bytes]:
        with suppress(TensorbgError, av.FFmpegError):
            if recording.images:
                first = int(np.searchsorted(self._image_times(recording), offset))
                for path in recording.images[first :: max(1, round(self.header(recording).rate))][:PROBE_FRAMES]:
                    yield _glance(av.VideoFrame.from_ndarray(read_grey(path), "gray"))
                return
            with Reel(recording.path) as reel:
                for packet in islice((p for _, p in _packets(reel, offset) if p.is_keyframe), PROBE_FRAMES):
                    decoder = reel.ready_decoder(strict=False)
                    yield from map(_glance, decoder.decode(packet) + decoder.decode(None))

    def _excerpt(self, recording: Recording, wanted: range, copy: Path) -> tuple[Recording, int]:
        """A recording that holds the wanted times, and the time at which it starts in the given one."""
        if len(recording.images) > MANY_IMAGES:
            times = self._image_times(recording)
            kept = slice(max(0, int(np.searchsorted(times, wanted.start)) - 1), np.searchsorted(times, wanted.stop) + 1)
            few = replace(recording, images=recording.images[kept], image_stamps=recording.image_stamps[kept])
            return few, int(times[kept.start])
        if not recording.images and self._duration(recording) and recording.path.stat().st_size > LARGE_FILE:
            with suppress(av.FFmpegError, ValueError):  # what has no timestamps, or MP4 cannot hold, is indexed whole
                return replace(recording, path=copy), _copy_packets(recording, wanted, copy)
        return recording, 0


def _packets(reel: Reel, offset: int) -> Iterator[tuple[int, av.Packet]]:
    """With their times, from a keyframe near `offset` on."""
    stream = reel.stream
    if reel.is_raw or not stream.time_base:
        return
    origin, tick, begun = stream.start_time or 0, stream.time_base * SECOND, False
    if offset > 0:
        reel.container.seek(origin + int(offset / tick), stream=stream)
    for packet in reel.container.demux(stream):
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is not None and (begun := begun or packet.is_keyframe):
            yield int((stamp - origin) * tick), packet


def _copy_packets(recording: Recording, wanted: range, copy: Path) -> int:
    first = None
    with Reel(recording.path) as reel, av.open(str(copy), "w") as container:
        stream = container.add_stream_from_template(reel.stream, opaque=True)
        for time, packet in _packets(reel, wanted.start):
            if first is not None and time > wanted.stop and packet.is_keyframe:
                break
            first = time if first is None else first
            packet.stream = stream
            container.mux(packet)
    if first is None:
        raise ValueError("no packets")
    return first


def _glance(frame: av.VideoFrame) -> Bytes:
    return np.asarray(frame.reformat(GLANCE[1], GLANCE[0], "gray", interpolation="AREA").to_ndarray(), np.uint8)


def _motion(glances: Iterator[Bytes]) -> float:
    return sum(changed_share(*pair) for pair in pairwise(glances))


def changed_share(picture: np.ndarray, other: np.ndarray) -> float:
    """Of the pixels. A change of light, which takes in most of the picture, counts for little."""
    difference = picture.astype(np.int16) - other
    share = float(np.mean(abs(difference - np.median(difference)) > CHANGE))
    return share if share < 0.3 else share / 1000
