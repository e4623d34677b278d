"""Opening a video file safely, and reading its packets from any place."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Self, cast

import av
import numpy as np
from av.format import Flags
from av.stream import Disposition
from av.video.codeccontext import VideoCodecContext
from av.video.stream import VideoStream

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.paths import AnyPath
from tensorbg_storage.footage.frames import DECODER_LIMIT, check_size
from tensorbg_storage.footage.packed import Integers, Packed
from tensorbg_storage.footage.reading import GuardedFile, changed
from tensorbg_storage.footage.source import combined_checksum

# Formats that are refused: those that open other files, run scripts, or would show any text file as a video.
_OPEN_OTHERS = {"concat", "dash", "hls", "image2", "imf", "mlv", "rtp", "rtsp", "sap", "sdp", "vobsub"}
_SCRIPTS = {"avisynth", "lavfi", "vapoursynth", "webm_dash_manifest"}
_DRAW_TEXT = {"adf", "bin", "idf", "tty", "xbin"}
# FFmpeg checks these lists after guessing the format and before the demuxer reads a byte.
_LIMITS = {
    "format_whitelist": ",".join(sorted(av.formats_available - _OPEN_OTHERS - _SCRIPTS - _DRAW_TEXT)),
    "protocol_whitelist": "file",
}
# PyAV 18, the last for Python 3.11, refuses a title that is not UTF-8. Later versions lack this option.
ANY_METADATA: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
_PLAYLIST_SIGNS = (b"#EXTM3U", b"ffconcat", b"<MPD", b"v=0", b"[playlist]")
_MP4_BOXES = (b"ftyp", b"mdat", b"wide", b"free")

_NO_TIMESTAMPS = cast(int, Flags.no_timestamps.value)
_RESTARTING_CLOCK = cast(int, Flags.ts_discont.value)

# A demuxer that fails this often in a row is stuck. One that is finding its way past damage moves on 64 kB a time.
_MAX_FAILURES = 1000
# Reading through this many packets costs about as much as a seek.
NEAR = 16


def checksum(packet: av.Packet) -> int:
    return zlib.crc32(cast(bytes, packet))


@dataclass(frozen=True)
class PacketIndex:
    """What a scan of the file found: enough to seek in it, and to notice if it has changed since."""

    size: int  # of the file, in bytes
    seek_points: Packed  # four rows: the numbers, byte offsets, decode times and checksums of some packets
    groups: Packed  # two rows: the packet before which each group ends, and the group's checksum


class Demuxer:
    """The video stream of an open file. Its packets are counted from 0 in the order of the file.

    A failed read raises `TransientError`. Given an `index`, so does any packet that differs from the indexed one.
    """

    position: int  # the number of the next packet
    _packets: Iterator[av.Packet]

    def __init__(self, path: AnyPath, index: PacketIndex | None = None) -> None:
        self.path, self._index = path, index
        self.failures: list[str] = []  # FFmpeg's complaints about damage in the container
        self._file = GuardedFile(path, index.size if index else None)
        try:
            self._open()
        except TensorbgError:
            self._file.release()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._packets = iter(())  # or a cycle keeps the decoder's pictures until Python next collects garbage
        self.container.close()
        self._file.release()
        self._file.check()  # for callers that read `container` themselves

    @property
    def decoder(self) -> VideoCodecContext:
        return self.stream.codec_context

    @property
    def size(self) -> int:
        return self._file.size

    @property
    def is_raw(self) -> bool:
        """True for a stream with no container, whose timestamps FFmpeg makes up."""
        kind = self.container.format
        return bool(kind.flags & _NO_TIMESTAMPS) or kind.name.endswith("_pipe") or kind.name == "mpjpeg"

    def take(self) -> av.Packet | None:
        """Return the packet numbered `position` and move on, or return None at the end."""
        self.position += 1
        return next(self._packets, None)

    def go_to(self, number: int) -> None:
        """Make `number` the next packet, by reading on, by seeking, or else by starting again from the beginning."""
        points = self._index.seek_points.array if self._index else np.empty((4, 0), np.int64)
        numbers = points[0]
        nearest = int(np.searchsorted(numbers, number, "right")) - 1
        reachable = self.position <= number and (nearest < 0 or numbers[nearest] <= self.position + NEAR)
        if not reachable and not (nearest >= 0 and self._seek(points[:, : nearest + 1])):
            self.container.close()
            self._open()
        for _ in islice(self._packets, number - self.position):
            pass
        self.position = number

    def _seek(self, points: Integers) -> bool:
        """Try to reach the last of these seek points. FFmpeg seeks only roughly, so aim at earlier ones too."""
        numbers, offsets, times, checksums = points
        number, offset, expected = int(numbers[-1]), int(offsets[-1]), int(checksums[-1])
        # Where timestamps are absent or may start again, only byte offsets mean anything.
        by_bytes = self.is_raw or bool(self.container.format.flags & _RESTARTING_CLOCK)
        for use_bytes in (by_bytes, not by_bytes):
            for place in (offsets if use_bytes else times)[::-1][:3].tolist():
                try:
                    self.container.seek(place, stream=self.stream, unsupported_byte_offset=use_bytes)
                except av.FFmpegError:
                    break
                packets = self._demux()
                for packet in packets:
                    if packet.pos == offset and checksum(packet) == expected:
                        self._packets, self.position = self._verified(chain([packet], packets), number), number
                        return True
                    if (packet.pos or 0) > offset:
                        break
        return False

    def _open(self) -> None:
        try:
            self._open_container()
        except TensorbgError as error:
            self._file.check()
            if self._index:  # it could be opened when it was indexed
                raise changed(self.path) from error
            raise

    def _open_container(self, kind: str | None = None) -> None:
        self._file.seek(0)
        file: Any = self._file
        try:
            self.container = av.open(file, "r", format=kind, options=_LIMITS | DECODER_LIMIT, **ANY_METADATA)
        except av.FFmpegError:
            self._file.seek(0)
            start = self._file.read(1024)
            raise _why_unreadable(self.path, start) from None
        self._file.check()
        if self.container.format.name == "jpeg_pipe":  # its byte offsets are too rough to seek by
            self.container.close()
            self._open_container("mjpeg")
            return
        try:
            self.stream = self._video_stream()
        except TensorbgError:
            self.container.close()
            raise
        self.position = 0
        self._packets = self._verified(self._demux(), 0)

    def _video_stream(self) -> VideoStream:
        streams = [s for s in self.container.streams.video if not s.disposition & Disposition.attached_pic]
        if not streams:
            found = "sound but no video" if self.container.streams.audio else "no video"
            raise TensorbgError(f"{self.path} holds {found}")
        streams = [stream for stream in streams if stream.codec_context is not None]
        if not streams:
            raise TensorbgError(f"{self.path} holds video in a codec that FFmpeg cannot decode")
        stream = max(streams, key=lambda s: s.codec_context.width * s.codec_context.height)
        check_size(self.path, (stream.codec_context.height, stream.codec_context.width))
        return stream

    def _demux(self) -> Iterator[av.Packet]:
        failures = 0
        while failures < _MAX_FAILURES:
            try:
                for packet in self._read_packets():
                    self._file.check()
                    if packet.size:
                        failures = 0
                        yield packet
                self._file.check()
                return
            except av.FFmpegError as error:
                self._file.check()
                failures += 1
                self.failures.append(str(error.strerror))

    def _read_packets(self) -> Iterator[av.Packet]:
        """Read the video from wherever the file is. A subclass may take other streams along."""
        return self.container.demux(self.stream)

    def _verified(self, packets: Iterator[av.Packet], first: int) -> Iterator[av.Packet]:
        """Yield the packets from number `first`, which starts a group. Each group is checked before any is yielded."""
        if self._index is None:
            yield from packets
            return
        ends, checksums = self._index.groups.array
        for n in range(np.searchsorted(ends, first, "right"), len(ends)):
            group = list(islice(packets, int(ends[n]) - first))
            if combined_checksum([checksum(packet) for packet in group]) != checksums[n]:
                raise changed(self.path)
            yield from group
            first += len(group)

    def ready_decoder(self, strict: bool, delay: int = 0) -> VideoCodecContext:
        """Return the decoder, emptied of frames.

        If `strict`, it raises on damage instead of hiding it. `delay` is how many frames it holds back for reordering.
        """
        decoder = self.decoder
        if decoder.is_open:
            decoder.flush_buffers()
            return decoder
        decoder.thread_count = 1
        decoder.options = DECODER_LIMIT | ({"err_detect": "explode"} if strict else {})
        if decoder.name == "h264":
            # Left to learn the delay from the stream, this decoder drops a frame each time it learns.
            decoder.reorder_depth = max(decoder.reorder_depth, delay)
        return decoder


def _why_unreadable(path: AnyPath, start: bytes) -> TensorbgError:
    """Explain, from its first bytes, why FFmpeg could not open a file."""
    if not start:
        return TensorbgError(f"{path} is empty")
    if start[4:8] in _MP4_BOXES:
        return TensorbgError(
            f"{path} has no usable index (moov atom): it is still being recorded, or the recording was cut short"
        )
    if any(sign in start for sign in _PLAYLIST_SIGNS):
        return TensorbgError(f"{path} is a playlist, not a video; give the video files themselves")
    return TensorbgError(f"{path} is not a video, or is damaged from its start")
