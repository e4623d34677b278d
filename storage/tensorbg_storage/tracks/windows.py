"""Tracking a store one window of frames at a time, so that new footage changes only the last windows."""

import hashlib
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numcodecs import Zstd

from tensorbg_core.tracking.columns import Flags, Integers, take
from tensorbg_core.tracking.joining import Seam, join
from tensorbg_core.tracking.tables import PATH_COLUMNS, TRACK_COLUMNS, VERSION, TrackTables
from tensorbg_core.tracking.timing import FrameTimes, is_gap
from tensorbg_storage.backends.folder import WORK, Folder
from tensorbg_storage.store.periods import source_periods
from tensorbg_storage.store.reading import CheckedFiles
from tensorbg_storage.store.receipts import read_receipts
from tensorbg_storage.store.schema import SHARD_FRAMES, Layout
from tensorbg_storage.store.store import Store

WINDOWS = f"{WORK}/tracks"  # the tracks of each window, under a name that says what they were made from
WINDOW_FRAMES = 20 * SHARD_FRAMES
MARGIN_FRAMES = 3 * SHARD_FRAMES  # that the linker sees on each side of a window

_CODEC = Zstd(level=1, checksum=True)


@dataclass(frozen=True)
class TrackingWindow:
    """All that a worker needs to track some frames of a store."""

    folder: Folder
    layout: Layout
    store_format: int
    indices: range  # of its own frames
    clock: FrameTimes  # of those and the margins
    shards: list[range]  # those in `clock` that have foreground and no known damage
    key: str

    def track(self) -> bytes:
        """Link the blobs, and return the content of the window's file."""
        # These import numba and SciPy, which take longer than a question about a day's stored tracks.
        from tensorbg_core.tracking.linking import link  # It is slow to import, and stored tracks do not need it.
        from tensorbg_core.tracking.summary import summarise
        from tensorbg_storage.tracks.blobs import read_blobs

        files = CheckedFiles(self.folder, self.layout, self.store_format)
        blobs = np.concatenate([read_blobs(files, shard) for shard in self.shards])
        tables, content = TrackTables.empty(), io.BytesIO()
        if self._is_own(blobs["index"]).any():
            rows = link(blobs, self.clock, self.layout.shape)
            tables = summarise(take(rows, self._is_own(rows["index"])), self.clock, self.layout.shape)
        for column in *tables.tracks.values(), *tables.paths.values():
            np.save(content, column)
        return bytes(_CODEC.encode(content.getvalue()))

    def _is_own(self, indices: Integers) -> Flags:
        return (indices >= self.indices.start) & (indices < self.indices.stop)


def decode_window(content: bytes | None) -> TrackTables | None:
    """Return the tracks in a window's file, or None if it is missing or damaged."""
    with suppress(RuntimeError, ValueError, EOFError):
        file = io.BytesIO(_CODEC.decode(content or b"?"))
        return TrackTables(*({name: np.load(file) for name in names} for names in (TRACK_COLUMNS, PATH_COLUMNS)))
    return None


def frame_times(store: Store, indices: slice = np.s_[:]) -> FrameTimes:
    """Read the times of the published frames, or of a slice of them. A period goes by the rate of the frame's file."""
    times, frames = store.array("time"), store.array("frame")[indices]
    sources = store.provenance.sources
    source = np.searchsorted(np.cumsum([source.frames for source in sources]), frames, "right")
    periods = source_periods(store.provenance, lambda name: store.array(name)[:])[source]
    return FrameTimes(indices.indices(times.shape[0])[0], times[indices], periods, frames)


def busy_windows(store: Store) -> Iterator[TrackingWindow]:
    """Yield the windows of the published frames that have any foreground."""
    clock, layout, damaged = frame_times(store), store.layout, store.damage().shards
    count, unguarded = len(clock.times), replace(store.folder, guard=None)  # A guard cannot be sent to a worker.
    shards = [shard for shard in layout.shards_of(range(count)) if shard.start not in damaged]
    found = read_receipts(store.folder, shards)
    receipts = {shard.start: found.get(shard) or store.files.receipt(shard.start) for shard in shards}
    for start in range(0, count, WINDOW_FRAMES):
        indices = range(start, min(start + WINDOW_FRAMES, count))
        seen = range(max(start - MARGIN_FRAMES, 0), min(indices.stop + MARGIN_FRAMES, count))
        busy = [receipts[first] for first in seen[::SHARD_FRAMES] if first in receipts and receipts[first].foreground]
        if any(receipt.start in indices for receipt in busy):
            part = clock.part(seen)
            timing = zlib.crc32(np.stack([part.times, part.periods, part.frames]).tobytes())
            made_from = [VERSION, layout.shape, busy, timing]
            key = f"{WINDOWS}/{start:010}-{digest(made_from)}"
            frames = [range(receipt.start, min(receipt.stop, count)) for receipt in busy]
            yield TrackingWindow(unguarded, layout, store.provenance.tensorbg_format, indices, part, frames, key)


def join_windows(windows: list[TrackingWindow], parts: list[TrackTables]) -> TrackTables:
    """Make the tracks of a store from those of its windows, and give them their ids."""
    seams = [_seam(earlier, later) for earlier, later in pairwise(windows)]
    tables = join(parts or [TrackTables.empty()], seams)
    is_object = tables.tracks["reason"] == 0
    tables.tracks["id"] = np.where(is_object, np.cumsum(is_object), -np.cumsum(~is_object)).astype(np.int32)
    return tables


def digest(facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:24]


def _seam(earlier: TrackingWindow, later: TrackingWindow) -> Seam | None:
    pair = later.clock.part(range(later.indices.start - 1, later.indices.start + 1))
    if earlier.indices.stop != later.indices.start or is_gap(np.diff(pair.times), pair.periods[:1]).any():
        return None
    return Seam(*pair.times.tolist())
