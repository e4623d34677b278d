"""Indexing each recording once, and keeping the result for later runs."""

import dataclasses
import hashlib
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from importlib.metadata import version
from typing import Any

import msgpack
import numpy as np

from tensorbg_core.errors import TensorbgError, TransientError
from tensorbg_storage.backends.paths import AnyPath, S3Path, parse_path, replace_bytes
from tensorbg_storage.footage.archive.cards import is_time_lapse
from tensorbg_storage.footage.archive.metadata import Metadata, read_metadata
from tensorbg_storage.footage.archive.recordings import Recording
from tensorbg_storage.footage.frames import Orientation
from tensorbg_storage.footage.images import ImageFolder, index_images
from tensorbg_storage.footage.packed import Packed
from tensorbg_storage.footage.reading import reading
from tensorbg_storage.footage.source import Part
from tensorbg_storage.footage.timing import SECOND, check_rate
from tensorbg_storage.footage.video.decoding import PacketLayout
from tensorbg_storage.footage.video.demuxer import PacketIndex
from tensorbg_storage.footage.video.file import Video, index_video

_KINDS: dict[str, Any] = {kind.__name__: kind for kind in (Video, ImageFolder, PacketLayout, PacketIndex, Orientation)}
# A cache file that starts otherwise is ignored. Raise the number when the fields change or old entries may be wrong.
_HEADER = b"tensorbg index 3\n"
_METADATA = "metadata"  # the cache file for what the headers of files say of their times


class Unreadable(str):
    """The reason why a recording cannot be read for now. It says nothing of the content, so it is never cached."""


class Index:
    """Indexes recordings on request. A cached result is used while its files keep their sizes and modification times.

    `folder` holds a file for each day of recordings. It is only a cache: a lost or damaged file costs time.
    """

    def __init__(self, source_fps: float | None = None, folder: AnyPath | None = None) -> None:
        if source_fps is not None:
            check_rate("--source-fps", source_fps)
        self.source_fps, self._folder = source_fps, folder
        self._files: dict[str, dict[str, tuple[int, Part | str]]] = {}
        self._changed: set[str] = set()
        self._unreadable: dict[str, Unreadable] = {}  # by key, so that a run sees each recording in one way
        # A `map` that runs on workers, for `prepare`.
        self.share: Callable[[Callable[[Recording], Any], list[Recording]], Iterable[Any]] | None = None
        self._salt = f"{version('tensorbg')} {source_fps}"

    def part(self, recording: Recording) -> Part | str:
        """Return the indexed recording, or the reason why it cannot be used, which may be an `Unreadable`."""
        for key in (recording.key, *map(str, recording.images)) if self._unreadable else ():
            if key in self._unreadable:
                return self._unreadable[key]
        try:
            signature = self._signature(recording)
            if not self._is_cached(recording, signature):
                self._keep(recording, signature, _indexed(recording, self.source_fps))
        except TransientError as error:
            if isinstance(error.__cause__, ConnectionError):  # the server is down, so no other file would do better
                raise
            return self._unreadable.setdefault(recording.key, Unreadable(error))
        return self._cache_file(_cache_name(recording))[recording.key][1]

    def metadata(self, path: AnyPath) -> Metadata:
        """Return the times in a file's header. A failed read raises `TransientError`."""
        signature, cached = self._signature(Recording(path)), self._cache_file(_METADATA)
        known, text = cached.get(str(path), (None, ""))
        if known != signature:
            try:
                found = read_metadata(path)
            except TransientError as error:  # Its time may be wrong without its header, so it waits for the next run.
                self._unreadable[str(path)] = Unreadable(error)
                raise
            text = f"{found.created.isoformat() if found.created else ''} {0 if is_time_lapse(path) else found.seconds}"
            cached[str(path)] = signature, text
            self._changed.add(_METADATA)
        created, seconds = str(text).split(" ")
        return Metadata(datetime.fromisoformat(created) if created else None, float(seconds))

    def seconds(self, path: AnyPath) -> float:
        """Return the length of a video from its frames, or 0 if it cannot be used."""
        part = self.part(Recording(path))
        return part.duration / SECOND if isinstance(part, Part) else 0

    def prepare(self, recordings: Iterable[Recording]) -> None:
        """Index the new recordings in parallel, since indexing reads all their bytes."""
        if self.share is None:
            return
        new = {}
        for recording in recordings:
            with suppress(TransientError):
                if not self._is_cached(recording, signature := self._signature(recording)):
                    new[recording] = signature
        if len(new) > 1:
            for recording, part in zip(
                new, self.share(partial(_index_on_worker, self.source_fps), list(new)), strict=True
            ):
                if part is not None:
                    self._keep(recording, new[recording], part)

    def known(self, key: str, path: AnyPath, start: int | None) -> Iterator[Part]:
        """Yield what is cached for the recording with this key, without checking that its files are unchanged.

        `start` is in nanoseconds since 1970. The day in the file's name may differ from it by the time zone.
        """
        names = []
        if start is not None:
            day = np.datetime64(start, "ns").astype("M8[D]")
            names = [str(day + np.timedelta64(n, "D")) for n in (0, -1, 1)]
        for name in *names, _undated_cache_name(path):
            if isinstance(part := self._cache_file(name).get(key, (0, ""))[1], Part):
                yield part

    def save(self) -> None:
        """Write what is new, and free the memory."""
        for name in self._changed if self._folder else ():
            with suppress(OSError):
                assert self._folder
                if not isinstance(self._folder, S3Path):
                    self._folder.mkdir(parents=True, exist_ok=True)
                content = msgpack.packb(
                    self._files[name], default=_encode, strict_types=True, unicode_errors="surrogatepass"
                )
                replace_bytes(self._folder / name, _HEADER + zlib.compress(content, 1))
        self._changed.clear()
        for name in list(self._files)[:-2] if self._folder else ():  # the next day looks back into this one
            del self._files[name]

    def _signature(self, recording: Recording) -> int:
        facts = []
        for path in recording.images or [recording.path]:
            with reading(path):
                stat = path.stat()
            facts.append((stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
        return zlib.crc32(ascii((self._salt, facts, recording.images, recording.image_stamps)).encode())

    def _is_cached(self, recording: Recording, signature: int) -> bool:
        known, part = self._cache_file(_cache_name(recording)).get(recording.key, (None, ""))
        return known == signature and not (recording.asked_for and isinstance(part, str))

    def _keep(self, recording: Recording, signature: int, part: Part | str) -> None:
        self._cache_file(name := _cache_name(recording))[recording.key] = signature, part
        self._changed.add(name)

    def _cache_file(self, name: str) -> dict[str, tuple[int, Part | str]]:
        if name not in self._files:
            self._files[name] = {}
            with suppress(OSError, ValueError, TypeError, KeyError, zlib.error):
                content = (self._folder / name).read_bytes() if self._folder else b""
                if content.startswith(_HEADER):
                    packed = zlib.decompress(content.removeprefix(_HEADER))
                    self._files[name] = msgpack.unpackb(
                        packed, object_hook=_decode, use_list=False, unicode_errors="surrogatepass"
                    )
        return self._files[name]


def _indexed(recording: Recording, source_fps: float | None) -> Part | str:
    """Return the indexed recording, or what is wrong with its content. A failed read raises `TransientError`."""
    try:
        if not recording.images:
            return index_video(recording.path, source_fps, recording.asked_for)
        offsets = [(stamp.time - recording.image_stamps[0].time).total_seconds() for stamp in recording.image_stamps]
        times = np.rint(np.array(offsets) * SECOND).astype(np.int64) if offsets else None
        return index_images(recording.images, source_fps, times)
    except TransientError:
        raise
    except TensorbgError as error:
        return str(error)


def _index_on_worker(source_fps: float | None, recording: Recording) -> Part | None:
    """Return None on any failure, so that the driver tries for itself. A worker may not see the same files."""
    with suppress(TransientError):
        if isinstance(part := _indexed(recording, source_fps), Part):
            return part
    return None


def _cache_name(recording: Recording) -> str:
    if recording.stamp:
        return f"{recording.stamp.time:%Y-%m-%d}"
    return _undated_cache_name(recording.path)


def _undated_cache_name(path: AnyPath) -> str:
    return hashlib.sha256(os.fsencode(str(path.parent))).hexdigest()[:16]


def _encode(value: Any) -> Any:
    """Convert a value for msgpack. Pickle is not used, as it would run code from a shared disk."""
    if isinstance(value, AnyPath):
        return {"": "Path", "value": str(value)}
    if isinstance(value, Packed):
        return {"": "Packed", "value": value.__getstate__()}
    if isinstance(value, frozenset):
        return {"": "frozenset", "value": list(value)}
    if type(value) in _KINDS.values():
        names = value._fields if isinstance(value, Orientation) else [f.name for f in dataclasses.fields(value)]
        return {"": type(value).__name__, "value": {name: getattr(value, name) for name in names}}
    return value.item() if isinstance(value, np.generic) else list(value)


def _decode(found: dict[str, Any]) -> Any:
    kind, value = found.get(""), found.get("value", ())
    if kind == "Packed":
        packed = Packed.__new__(Packed)
        vars(packed).update(value)
        return packed
    if kind in ("Path", "frozenset"):
        return parse_path(value) if kind == "Path" else frozenset(value)
    return _KINDS[kind](**value) if kind else found
