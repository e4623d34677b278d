"""Frame-exact decoding of chosen frames.

Each packet's timestamp is replaced by its number, which the decoder hands back on the frame, so nothing here relies on
the file's timestamps. A frame is valid if no packet from its key to its own is damaged, disposable ones aside. That is
a fact about the file, and so the same wherever reading began.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import av
import numpy as np

from tensorbg_core.errors import TransientError
from tensorbg_storage.footage.packed import Integers, Packed
from tensorbg_storage.footage.video.bitstream import Syntax
from tensorbg_storage.footage.video.demuxer import Reel

# A packet that has given no frame after this many more will give none: 16 B-frames, 16 buffered pictures and a margin.
_PATIENCE = 40


@dataclass(frozen=True)
class Layout:
    """Where a file's frames lie among its packets."""

    packets: Packed  # the packet of each frame
    keys: Packed  # two rows: packets at which decoding can start, and the first frame that each can give
    marks: Packed  # see Reel.go_to
    holes: frozenset[int]  # packets near which the container lost data
    end: int  # packets from here on are not used
    delay: int  # how many frames the decoder must hold back to put them in order
    strict: bool


def decode(reel: Reel, layout: Layout, numbers: Integers) -> Iterator[av.VideoFrame | None]:
    """The frames with these rising numbers, and None for those that are not valid."""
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
        run, last = None, int(reach[end - 1])
        for packet, key in zip(packets[at:end].tolist(), keys[at:end].tolist(), strict=True):
            frame = run.frame(packet) if run else None
            if run is None or (frame is None and run.stopped_before(key, packet)):
                run = _Run(reel, layout, frame_of, wanted, key, last)
                frame = run.frame(packet)
            if frame is None and run.swallowed(packet):
                run, frame = None, _Run(reel, layout, frame_of, wanted, key, packet).frame(packet)
            wanted.discard(packet)
            yield frame
        at = end


class _Run:
    """Decoding from one key through packet `last`, or until damage that would spread."""

    def __init__(self, reel: Reel, layout: Layout, frame_of: Integers, wanted: set[int], key: int, last: int) -> None:
        self._key_packets, self._key_frames = layout.keys.array
        reel.go_to(int(self._key_packets[key]), layout.marks.array)
        self._reel, self._frame_of, self._wanted, self._key = reel, frame_of, wanted, key
        self._stop = last + 1
        while self._stop < layout.end and frame_of[self._stop] < 0:  # perhaps the frame's second field
            self._stop += 1
        self._first_frame = int(self._key_frames[key])
        self._decoder = reel.ready_decoder(layout.strict, layout.delay)
        self._syntax = Syntax(self._decoder)
        self._pending: dict[int, tuple[av.Packet, int]] = {}  # packets in the decoder, oldest first, and when sent
        self._ready: dict[int, av.VideoFrame] = {}
        self._holes = layout.holes
        self._sent = 0
        self._damage: int | None = None  # the first damaged packet that others depend on
        self._last_error = -1
        self._flagged: set[int] = set()
        self._drained = False

    def frame(self, packet: int) -> av.VideoFrame | None:
        # Damage shows only as a frame leaves the decoder, which may be after the frames predicted from it.
        while not self._drained and next(iter(self._pending), self._reel.position) <= packet:
            self._advance()
        frame = self._ready.pop(packet, None)
        return frame if self._damage is None or packet < self._damage else None

    def stopped_before(self, key: int, packet: int) -> bool:
        """Whether `packet` fell to damage that starting from its own key would avoid."""
        if self._damage is None or packet < self._damage or key == self._key:
            return False
        key_packet = self._key_packets[key]
        return bool(self._damage < key_packet or self._frame_of[self._damage] < self._key_frames[key])

    def swallowed(self, packet: int) -> bool:
        """Whether the frame of a sound packet may have been lost with the error that a later packet raised."""
        sound = packet not in self._flagged and (self._damage is None or packet < self._damage)
        return sound and packet < self._last_error

    def _advance(self) -> None:
        number = self._reel.position
        if number >= self._stop or self._damage is not None:
            self._drained = True
            with suppress(av.FFmpegError):
                self._receive(self._decoder.decode(None))
            return
        packet = self._reel.take()
        if packet is None:
            raise TransientError(f"{self._reel.path} ends sooner than when it was opened; was it changed or cut short?")
        if number in self._holes and not self._leads(number):
            self._damage = number
        elif number in self._wanted or not self._syntax.is_disposable(packet):
            self._send(number, packet)

    def _send(self, number: int, packet: av.Packet) -> None:
        packet.pts = number
        self._sent += 1
        if self._frame_of[number] >= self._first_frame:
            self._pending[number] = packet, self._sent
        try:
            self._receive(self._decoder.decode(packet))
        except av.FFmpegError:
            self._last_error = number
            if not self._leads(number):
                self._damaged(number, packet)
        oldest = next(iter(self._pending), None)
        if oldest is not None and self._sent - self._pending[oldest][1] > _PATIENCE:
            del self._pending[oldest]

    def _leads(self, number: int) -> bool:
        """Frames shown before the first key may lack their references, and are read from the key before if wanted."""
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
        if not self._syntax.is_disposable(packet):
            self._damage = number if self._damage is None else min(number, self._damage)
