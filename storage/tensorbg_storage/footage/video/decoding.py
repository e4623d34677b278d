"""Frame-exact decoding of chosen frames.

Each packet's timestamp is replaced by its number, which the decoder hands back on the frame, so nothing here relies on
the file's timestamps. A frame is valid if no packet from its keyframe to its own is damaged, not counting packets that
no other frame depends on. That is a fact about the file, and so it is the same wherever reading began.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import av
import numpy as np

from tensorbg_storage.footage.packed import Integers, Packed
from tensorbg_storage.footage.video.bitstream import NalReader
from tensorbg_storage.footage.video.demuxer import Demuxer, PacketIndex

# A packet that has given no frame after this many more will give none: 16 B-frames, 16 buffered pictures and a margin.
_MAX_PACKETS_IN_DECODER = 40


@dataclass(frozen=True)
class PacketLayout:
    """Where a file's frames lie among its packets."""

    packets: Packed  # the packet of each frame
    keys: Packed  # two rows: packets at which decoding can start, and the first frame that each can give
    index: PacketIndex
    holes: frozenset[int]  # packets near which the container lost data
    end: int  # packets from here on are not used
    delay: int  # how many frames the decoder must hold back to put them in order
    strict: bool  # see `Demuxer.ready_decoder`


def decode(demuxer: Demuxer, layout: PacketLayout, numbers: Integers) -> Iterator[av.VideoFrame | None]:
    """Yield the frames with these rising numbers, and None for those that are not valid."""
    packets = layout.packets.array[numbers]
    key_packets, key_frames = layout.keys.array
    keys = np.searchsorted(key_frames, numbers, "right") - 1
    frame_of = np.full(layout.end + 1, -1)
    frame_of[layout.packets.array] = np.arange(layout.packets.shape[0])
    wanted = set(packets.tolist())
    # A batch ends where the next frame's key lies beyond all that has been decoded, so that seeking saves work.
    reach = np.maximum.accumulate(packets)
    ends = 1 + np.flatnonzero(np.append(key_packets[keys[1:]] > reach[:-1] + 1, True))
    at = 0
    for end in ends.tolist():
        decoding, last = None, int(reach[end - 1])
        for packet, key in zip(packets[at:end].tolist(), keys[at:end].tolist(), strict=True):
            frame = decoding.frame(packet) if decoding else None
            if decoding is None or (frame is None and decoding.stopped_before(key, packet)):
                decoding = _DecodePass(demuxer, layout, frame_of, wanted, key, last)
                frame = decoding.frame(packet)
            if frame is None and decoding.lost_to_later_error(packet):
                decoding, frame = None, _DecodePass(demuxer, layout, frame_of, wanted, key, packet).frame(packet)
            wanted.discard(packet)
            yield frame
        at = end


class _DecodePass:
    """Decodes from one keyframe through packet `last`. It stops early at damage that later frames depend on."""

    def __init__(
        self, demuxer: Demuxer, layout: PacketLayout, frame_of: Integers, wanted: set[int], key: int, last: int
    ) -> None:
        self._key_packets, self._key_frames = layout.keys.array
        demuxer.go_to(int(self._key_packets[key]))
        self._demuxer, self._frame_of, self._wanted, self._key = demuxer, frame_of, wanted, key
        self._stop = last + 1
        while self._stop < layout.end and frame_of[self._stop] < 0:  # perhaps the frame's second field
            self._stop += 1
        self._first_frame = int(self._key_frames[key])
        self._decoder = demuxer.ready_decoder(layout.strict, layout.delay)
        self._nal = NalReader(self._decoder)
        self._pending: dict[int, tuple[av.Packet, int]] = {}  # packets in the decoder, oldest first, and when sent
        self._ready: dict[int, av.VideoFrame] = {}
        self._holes = layout.holes
        self._sent = 0
        self._last_sent = -1
        self._damage: int | None = None  # the first damaged packet that others depend on
        self._last_error = -1
        self._flagged: set[int] = set()
        self._drained = False

    def frame(self, packet: int) -> av.VideoFrame | None:
        # Damage shows only as a frame leaves the decoder, which may be after the frames predicted from it.
        while not self._drained and next(iter(self._pending), self._demuxer.position) <= packet:
            self._advance()
        frame = self._ready.pop(packet, None)
        return frame if self._damage is None or packet < self._damage else None

    def stopped_before(self, key: int, packet: int) -> bool:
        """Whether this pass stopped at damage that a new pass, from the packet's own keyframe, would avoid."""
        if self._damage is None or packet < self._damage or key == self._key:
            return False
        key_packet = self._key_packets[key]
        return bool(self._damage < key_packet or self._frame_of[self._damage] < self._key_frames[key])

    def lost_to_later_error(self, packet: int) -> bool:
        """Whether the frame of a sound packet may have been lost with the error that a later packet raised."""
        sound = packet not in self._flagged and (self._damage is None or packet < self._damage)
        return sound and packet < self._last_error

    def _advance(self) -> None:
        number = self._demuxer.position
        if number >= self._stop or self._damage is not None:
            self._drained = True
            with suppress(av.FFmpegError):
                self._receive(self._decoder.decode(None))
            return
        packet = self._demuxer.take()
        assert packet is not None  # the demuxer raises if an indexed packet is missing
        # A packet with no frame of its own may be the second field of the frame that was just sent.
        completes_frame = self._frame_of[number] < 0 and self._last_sent == number - 1
        if number in self._holes and not self._is_leading(number):
            self._damage = number
        elif number in self._wanted or completes_frame or not self._nal.is_disposable(packet):
            self._send(number, packet)

    def _send(self, number: int, packet: av.Packet) -> None:
        packet.pts = number
        self._sent += 1
        self._last_sent = number
        if self._frame_of[number] >= self._first_frame:
            self._pending[number] = packet, self._sent
        try:
            self._receive(self._decoder.decode(packet))
        except av.FFmpegError:
            self._last_error = number
            if not self._is_leading(number):
                self._damaged(number, packet)
        oldest = next(iter(self._pending), None)
        if oldest is not None and self._sent - self._pending[oldest][1] > _MAX_PACKETS_IN_DECODER:
            del self._pending[oldest]

    def _is_leading(self, number: int) -> bool:
        """Whether the frame is shown before this pass's keyframe. It may then lack references, which is no damage."""
        return bool(0 <= self._frame_of[number] < self._first_frame)

    def _receive(self, frames: list[av.VideoFrame]) -> None:
        for frame in frames:
            number = frame.pts
            if number is None or number not in self._pending:
                continue
            packet, _ = self._pending.pop(number)
            if frame.is_corrupt:
                self._damaged(number, packet)
            elif number in self._wanted:
                self._ready[number] = frame

    def _damaged(self, number: int, packet: av.Packet) -> None:
        self._pending.pop(number, None)
        self._ready.pop(number, None)
        self._flagged.add(number)
        if not self._nal.is_disposable(packet):
            self._damage = number if self._damage is None else min(number, self._damage)
