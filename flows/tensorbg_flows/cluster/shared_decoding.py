"""Decoding a segment once for all of its tiles that run in one process at the same time.

This is a bounded queue and not a cache: it holds the fastest tile back, and drops each frame once all have taken it.
Frames that models need out of order, and keep, go through `tensorbg_core.sample_cache` instead.
"""

import threading
from collections import deque
from collections.abc import Hashable, Iterable, Iterator

from tensorbg_core.footage import Bytes, Footage, Frame

MOST_AHEAD = 64  # frames; models take them in bursts of up to this many
FRAME_BYTES_PER_PIXEL = 3  # twice that of ordinary video

_queues: dict[Hashable, "_DecodeQueue"] = {}
_queues_lock = threading.Lock()


class SharedFootage:
    """Readers with the same `key` who ask for the same range at about the same time get the same frames."""

    def __init__(self, footage: Footage, key: str, ahead: int) -> None:
        self._footage, self._key, self._ahead = footage, key, ahead
        self.count, self.shape, self.rate, self.gaps = footage.count, footage.shape, footage.rate, footage.gaps

    def frames(self, numbers: Iterable[int]) -> Iterator[Frame]:
        if not isinstance(numbers, range):
            yield from self._footage.frames(numbers)
            return
        key, reader = (self._key, numbers), object()
        with _queues_lock:
            if key not in _queues or not _queues[key].join(reader):
                _queues[key] = _DecodeQueue(self._footage.frames(numbers), self._ahead, reader)
            queue = _queues[key]
        try:
            for _ in numbers:
                yield queue.take(reader)
        finally:
            with _queues_lock:
                if queue.leave(reader) and _queues.get(key) is queue:
                    del _queues[key]


class _DecodeQueue:
    """Decodes on a thread of its own, at most `ahead` frames past the slowest reader, until the last has left."""

    def __init__(self, frames: Iterator[Frame], ahead: int, reader: object) -> None:
        self._frames: deque[Frame] = deque()
        self._dropped = 0
        self._positions = {reader: 0}
        self._error: Exception | None = None
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._decode, args=(frames, ahead), name="tensorbg-feed", daemon=True)
        self._thread.start()

    def join(self, reader: object) -> bool:
        """Add a reader and return True, or return False if the first frame has been dropped already."""
        with self._changed:
            if not self._dropped:
                self._positions[reader] = 0
            return not self._dropped

    def leave(self, reader: object) -> bool:
        """Remove a reader, and tell whether it was the last."""
        with self._changed:
            del self._positions[reader]
            self._changed.notify_all()
            return not self._positions

    def take(self, reader: object) -> Frame:
        """Return the reader's next frame, waiting for it to be decoded."""
        with self._changed:
            while (index := self._positions[reader] - self._dropped) == len(self._frames):
                if self._error:
                    raise self._error
                self._changed.wait()
            self._positions[reader] += 1
            self._changed.notify_all()
            return self._frames[index]

    def _decode(self, frames: Iterator[Frame], ahead: int) -> None:
        try:
            for frame in frames:
                with self._changed:
                    while len(self._frames) == ahead and self._dropped in self._positions.values():
                        self._changed.wait()
                    if not self._positions:
                        return
                    if len(self._frames) == ahead:
                        self._frames.popleft()
                        self._dropped += 1
                    self._frames.append(_LockedFrame(frame))
                    self._changed.notify_all()
        except Exception as error:  # the readers raise it
            with self._changed:
                self._error = error
                self._changed.notify_all()


class _LockedFrame:
    """A frame that one thread at a time converts: PyAV changes a frame's colour tags while it does so."""

    def __init__(self, frame: Frame) -> None:
        self._frame, self._lock, self.valid = frame, threading.Lock(), frame.valid

    def rgb(self) -> Bytes:
        with self._lock:
            return self._frame.rgb()

    def yuv(self) -> tuple[Bytes, Bytes, Bytes]:
        with self._lock:
            return self._frame.yuv()
