"""Single frames of the footage, or the reason why there is none."""

from collections import defaultdict
from threading import Lock

from tensorbg.queries.reading import Reading
from tensorbg_core.errors import TensorbgError
from tensorbg_core.footage import Bytes
from tensorbg_storage.store.playback import SourceGone

GONE = "the footage is gone or has changed"
UNREADABLE = "the footage cannot be read"


class Stills:
    """Of one store, for several threads. A recording is looked for once, as that may read all of it."""

    def __init__(self, reading: Reading) -> None:
        self._frames, self._playback = reading.frames, reading.playback
        self._locks: dict[int, Lock] = defaultdict(Lock)
        self._gone: set[int] = set()

    def at(self, place: int) -> Bytes | str:
        numbers = self._frames[place : place + 1]
        try:
            if not self._is_there(int(self._playback.trace(numbers)[0][0])):
                return GONE
            (frame,) = self._playback.frames(numbers)
        except (TensorbgError, OSError):
            return UNREADABLE
        return frame.rgb() if frame.valid else UNREADABLE

    def _is_there(self, recording: int) -> bool:
        with self._locks[recording]:
            try:
                if recording not in self._gone:
                    self._playback.part(recording)
            except SourceGone:
                self._gone.add(recording)
        return recording not in self._gone
