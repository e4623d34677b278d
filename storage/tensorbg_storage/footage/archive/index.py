"""Indexing each recording once, and keeping the result for later runs."""

import dataclasses
import hashlib
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import Any

import msgpack
import numpy as np

from tensorbg_core.errors import TensorbgError, TransientError
from tensorbg_storage.backends.paths import Place, Remote, place, replace_bytes
from tensorbg_storage.footage.archive.recordings import Recording
from tensorbg_storage.footage.frames import Orientation
from tensorbg_storage.footage.images import ImageFolder, index_images
from tensorbg_storage.footage.packed import Packed
from tensorbg_storage.footage.source import Part
from tensorbg_storage.footage.timing import SECOND, check_rate
from tensorbg_storage.footage.video.decoding import Layout
from tensorbg_storage.footage.video.file import Video, index_video

_KINDS: dict[str, Any] = {kind.__name__: kind for kind in (Video, ImageFolder, Layout, Orientation)}


class Index:
    """Parts by recording. A cached one is used while its files keep their sizes and modification times.

    `folder` holds a file for each day of recordings. It is only a cache: a lost or damaged file costs time.
    """

    def __init__(self, source_fps: float | None = None, folder: Place | None = None) -> None:
        if source_fps is not None:
            check_rate("--source-fps", source_fps)
        self._source_fps, self._folder = source_fps, folder
        self._buckets: dict[str, dict[str, tuple[int, Part | str]]] = {}
        self._changed: set[str] = set()
        self.share: Callable[[Callable[[Recording], Any], list[Recording]], Iterable[Any]] | None = None  # a `map`
        self._salt = f"{version('tensorbg')} {source_fps}"

    def part(self, recording: Recording) -> Part | str:
        """The indexed recording, or why it cannot be read."""
        try:
            signature = self._signature(recording)
            if not self._knows(recording, signature):
                self._keep(recording, signature, _indexed(recording, self._source_fps))
        except (OSError, TransientError) as error:
            if isinstance(error.__cause__ or error, ConnectionError):  # says nothing of this file
                raise
            return f"cannot read {error.filename}: {error.strerror}" if isinstance(error, OSError) else str(error)
        return self._bucket(_bucket_name(recording))[recording.key][1]

    def prepare(self, recordings: Iterable[Recording]) -> None:
        """Index those that are new side by side, since indexing reads all their bytes."""
        if self.share is None:
            return
        new = {}
        for recording in recordings:
            with suppress(OSError):
                if not self._knows(recording, signature := self._signature(recording)):
                    new[recording] = signature
        if len(new) > 1:
            for recording, part in zip(new, self.share(partial(_attempt, self._source_fps), list(new)), strict=True):
                if part is not None:
                    self._keep(recording, new[recording], part)

    def known(self, key: str, path: Place, start: int | None) -> Iterator[Part]:
        """What earlier runs have left of a recording that starts at about this time, unchecked."""
        days = (
            [np.datetime64(start, "ns").astype("M8[D]") + np.timedelta64(n, "D") for n in (0, -1, 1)]
            if start is not None
            else []
        )
        for name in *map(str, days), _undated_bucket(path):
            if isinstance(part := self._bucket(name).get(key, (0, ""))[1], Part):
                yield part

    def save(self) -> None:
        """Write what is new, and free the memory."""
        for name in self._changed if self._folder else ():
            with suppress(OSError):
                assert self._folder
                if not isinstance(self._folder, Remote):
                    self._folder.mkdir(parents=True, exist_ok=True)
                content = msgpack.packb(
                    self._buckets[name], default=_plain, strict_types=True, unicode_errors="surrogatepass"
                )
                replace_bytes(self._folder / name, zlib.compress(content, 1))
        self._changed.clear()
        for name in list(self._buckets)[:-2] if self._folder else ():  # the next day looks back into this one
            del self._buckets[name]

    def _signature(self, recording: Recording) -> int:
        stats = [path.stat() for path in recording.images or [recording.path]]
        facts = [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]
        return zlib.crc32(ascii((self._salt, facts, recording.images, recording.image_stamps)).encode())

    def _knows(self, recording: Recording, signature: int) -> bool:
        known, part = self._bucket(_bucket_name(recording)).get(recording.key, (None, ""))
        return known == signature and not (recording.asked_for and isinstance(part, str))

    def _keep(self, recording: Recording, signature: int, part: Part | str) -> None:
        self._bucket(name := _bucket_name(recording))[recording.key] = signature, part
        self._changed.add(name)

    def _bucket(self, name: str) -> dict[str, tuple[int, Part | str]]:
        if name not in self._buckets:
            self._buckets[name] = {}
            with suppress(OSError, ValueError, TypeError, KeyError, zlib.error):
                content = zlib.decompress((self._folder / name).read_bytes()) if self._folder else b""
                self._buckets[name] = msgpack.unpackb(
                    content, object_hook=_typed, use_list=False, unicode_errors="surrogatepass"
                )
        return self._buckets[name]


def _indexed(recording: Recording, source_fps: float | None) -> Part | str:
    """Raises only for faults that may pass."""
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


def _attempt(source_fps: float | None, recording: Recording) -> Part | str | None:
    """Only success counts: another machine may not see the file as this one does."""
    with suppress(OSError, TransientError):
        if isinstance(part := _indexed(recording, source_fps), Part):
            return part
    return None


def _bucket_name(recording: Recording) -> str:
    if recording.stamp:
        return f"{recording.stamp.time:%Y-%m-%d}"
    return _undated_bucket(recording.path)


def _undated_bucket(path: Place) -> str:
    return hashlib.sha256(os.fsencode(str(path.parent))).hexdigest()[:16]


def _plain(value: Any) -> Any:
    """Not pickle, which would run code from a shared disk."""
    if isinstance(value, Place):
        return {"": "Path", "value": str(value)}
    if isinstance(value, Packed):
        return {"": "Packed", "value": value.__getstate__()}
    if isinstance(value, frozenset):
        return {"": "frozenset", "value": list(value)}
    if type(value) in _KINDS.values():
        fields = value if isinstance(value, tuple) else [getattr(value, f.name) for f in dataclasses.fields(value)]
        return {"": type(value).__name__, "value": list(fields)}
    return value.item() if isinstance(value, np.generic) else list(value)


def _typed(found: dict[str, Any]) -> Any:
    kind, value = found.get(""), found.get("value", ())
    if kind == "Packed":
        packed = Packed.__new__(Packed)
        vars(packed).update(value)
        return packed
    if kind in ("Path", "frozenset"):
        return place(value) if kind == "Path" else frozenset(value)
    return _KINDS[kind](*value) if kind else found
