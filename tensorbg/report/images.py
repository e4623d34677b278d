"""The page's images: frames of the footage with the ignored regions blanked, and their encoding as data URLs."""

import base64
import io
from collections import defaultdict
from collections.abc import Generator
from contextlib import suppress
from threading import Lock

import av
import numpy as np
from PIL import Image

from tensorbg.queries.reader import StoreReader
from tensorbg_core.errors import TensorbgError
from tensorbg_core.footage import Bytes
from tensorbg_core.regions import Mask
from tensorbg_storage.footage.packed import Integers
from tensorbg_storage.store.playback import BlankedFrame, SourceGone

JPEG_QUALITY = 75  # A thumbnail then takes a few kB.
GONE = "the footage is gone or has changed"
UNREADABLE = "the footage cannot be read"


class Stills:
    """Frames of one store's footage, for several threads. This is the only way that footage enters the page."""

    def __init__(self, reader: StoreReader, blanked: Mask) -> None:
        self.blanked = blanked
        self._frames, self._playback = reader.frames, reader.playback
        self._locks: dict[int, Lock] = defaultdict(Lock)
        self._gone: set[int] = set()

    def at(self, index: int) -> Bytes | str:
        """Return a frame as RGB, grey within `blanked`, or else the reason why it cannot be had."""
        (still,) = self.each(np.array([index]))
        return still

    def each(self, indices: Integers) -> Generator[Bytes | str, None, None]:
        """Yield what `at` would for each of some rising indices, but decode each recording in one pass."""
        numbers, has_blanks = self._frames[indices], self.blanked.any()
        recordings, _ = self._playback.trace(numbers)
        for recording in np.unique(recordings).tolist():
            own, given, reason = numbers[recordings == recording], 0, GONE
            try:
                for frame in self._playback.frames(own) if self._is_there(recording) else ():
                    shown = BlankedFrame(frame, self.blanked) if has_blanks else frame
                    yield shown.rgb() if frame.valid else UNREADABLE
                    given += 1
            except (TensorbgError, OSError):
                reason = UNREADABLE
            yield from [reason] * (len(own) - given)

    def pixel_aspect(self, index: int) -> float:
        """Return the width of a frame's pixels over their height, or 1 if its footage cannot be read."""
        numbers = self._frames[index : index + 1]
        with suppress(TensorbgError, OSError, av.FFmpegError):
            if self._is_there(int(self._playback.trace(numbers)[0][0])):
                return float(next(self._playback.displays(numbers)).pixel_aspect)
        return 1

    def _is_there(self, recording: int) -> bool:
        """Look for each recording only once, because checking that it is unchanged may read all of it."""
        with self._locks[recording]:
            try:
                if recording not in self._gone:
                    self._playback.part(recording)
            except SourceGone:
                self._gone.add(recording)
        return recording not in self._gone


def jpeg_url(rgb: Bytes, optimize: bool = True) -> str:
    """Encode a picture. With `optimize` it takes longer, and is a little smaller."""
    return _data_url(rgb, "jpeg", quality=JPEG_QUALITY, optimize=optimize)


def png_url(rgba: Bytes) -> str:
    return _data_url(rgba, "png")


def _data_url(pixels: Bytes, kind: str, **options: int) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
