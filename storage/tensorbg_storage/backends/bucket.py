"""A store's files as objects in an S3 bucket. An object is whole and durable once the server has accepted it."""

import errno
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, Self

from tensorbg_storage.backends.folder import LOCK, WORK, Files, Folder, Version
from tensorbg_storage.backends.paths import S3Path, map_concurrently

DELETE_BATCH = 1000  # the most keys that S3 deletes in one request
DELETE_RETRY_SECONDS = 0.1, 1, 5, 15
RETRYABLE_CODES = "InternalError", "ServiceUnavailable", "SlowDown", "OperationAborted"


class _PutResult(NamedTuple):
    written: bool
    current_etag: str | None = None  # after a refusal, the ETag that the object has now, or None if it is missing


@dataclass(frozen=True)
class Bucket(Folder):
    path: S3Path
    is_remote = True

    def has(self, key: str) -> bool:
        return self._head(key) is not None

    def names(self, key: str = "") -> list[str]:
        with suppress(FileNotFoundError):  # Some servers go on listing a prefix after its last object is deleted.
            return sorted(path.name for path in (self.path / key).iterdir() if path.is_file() or _holds_any(path))
        return []

    def keys(self, key: str = "") -> list[str]:
        return [found for found in self._sizes(key) if found and not found.endswith("/")]  # without folder markers

    def size(self) -> int:
        return sum(size for key, size in self._sizes("").items() if not key.startswith(WORK))

    def get_many(self, keys: Iterable[str]) -> Iterator[bytes | None]:
        return map_concurrently(self.get, keys)

    def write(self, files: Files, *, durable: bool = True, check: Callable[[], None] | None = None) -> None:
        """Conditional writes keep a late writer out: an object is replaced only if it is as it was before the check."""
        if (check := check or self.guard) is None:
            list(map_concurrently(lambda key: self._put(key, files[key]), files))
            return
        expected: dict[str, str | None] = dict.fromkeys(files)  # Most objects are new, so try that first.
        while expected:
            check()
            results = map_concurrently(lambda pair: self._put_if(pair[0], pair[1], files[pair[0]]), expected.items())
            expected = {key: put.current_etag for key, put in zip(expected, results, strict=True) if not put.written}

    def take_from(self, source: Self, keys: Iterable[str]) -> None:
        """Download and upload each object, because a server may ignore the condition on a copy."""
        list(map_concurrently(lambda key: self.write({key: source.read(key)}), keys))

    def remove(self, *keys: str) -> None:
        self._delete([self.path / key for key in keys])

    def discard(self, key: str) -> None:
        self._delete([S3Path(f"{self.path.key}/{found}") for found in self._sizes(key)])

    def version(self, key: str) -> Version | None:
        """The age comes from the server's clock alone. That gives whole seconds, so one is taken off."""
        if (head := self._head(key)) is None or (content := self.get(key)) is None:
            return None
        now = parsedate_to_datetime(head["ResponseMetadata"]["HTTPHeaders"]["date"])
        return Version(content, head["ETag"], max((now - head["LastModified"]).total_seconds() - 1, 0))

    def swap(self, key: str, old: Version | None, content: bytes) -> bool:
        self._put_if(key, old.tag if old else None, content)
        return self.get(key) == content  # A retried request is refused although its first attempt succeeded.

    @contextmanager
    def reserved(self) -> Iterator[bool]:
        if created := not self.has(LOCK):
            self._put(LOCK, b"")
        try:
            yield False
        finally:
            with suppress(OSError):
                if created and self.keys(WORK) == [LOCK]:
                    self.remove(LOCK)

    def _sizes(self, key: str) -> dict[str, int]:
        """Return the size of each object under `key`, including the empty ones with which some tools mark folders."""
        path, start = self.path / key, len(self.path.key) + 1
        with suppress(FileNotFoundError):
            found = path.request(lambda fs: fs.find(path.key, detail=True))
            return {name[start:]: info["size"] for name, info in found.items() if info["type"] == "file"}
        return {}

    def _head(self, key: str) -> dict[str, Any] | None:
        with suppress(FileNotFoundError):
            return _call(self.path / key, "head_object", **_split(self.path / key))
        return None

    def _put(self, key: str, content: bytes | memoryview, **condition: str) -> None:
        _call(self.path / key, "put_object", **_split(self.path / key), Body=bytes(content), **condition)

    def _put_if(self, key: str, etag: str | None, content: bytes | memoryview) -> _PutResult:
        """Write an object only if it has this ETag or, for None, is missing."""
        # HTTP puts an ETag in quotes, but some versions of Ceph match it only without them.
        conditions = [{"IfMatch": etag}, {"IfMatch": etag.strip('"')}] if etag else [{"IfNoneMatch": "*"}]
        for condition in 2 * conditions:  # A write that collides with another request is refused too, so try twice.
            try:
                self._put(key, content, **condition)
                return _PutResult(written=True)
            except FileExistsError:
                pass
            except FileNotFoundError:
                if etag is None:  # The bucket itself is missing.
                    raise
            current = (self._head(key) or {}).get("ETag")
            if current != etag:
                return _PutResult(written=False, current_etag=current)
        reason = "the S3 server refuses a conditional write whose condition holds (If-Match or If-None-Match)"
        raise OSError(errno.ENOTSUP, reason, str(self.path / key))

    def _delete(self, paths: list[S3Path]) -> None:
        for first in range(0, len(paths), DELETE_BATCH):
            self._delete_batch([_split(path)["Key"] for path in paths[first : first + DELETE_BATCH]])

    def _delete_batch(self, names: list[str]) -> None:
        """A batch can succeed as a whole and still report errors for single keys. Retry those keys."""
        pauses = list(DELETE_RETRY_SECONDS)
        while True:
            if self.guard:
                self.guard()
            objects = [{"Key": name} for name in names]
            answer = _call(self.path, "delete_objects", Bucket=self.path.parts[0], Delete={"Objects": objects})
            codes = {error["Key"]: error["Code"] for error in answer.get("Errors", []) if error["Code"] != "NoSuchKey"}
            if not codes:
                return
            for name, code in codes.items():
                if not pauses or code not in RETRYABLE_CODES:
                    raise OSError(errno.EIO, f"cannot delete {name} ({code})", str(self.path))
            names = list(codes)
            time.sleep(pauses.pop(0))


def _split(path: S3Path) -> dict[str, str]:
    bucket, _, key = path.key.partition("/")
    return {"Bucket": bucket, "Key": key}


def _call(path: S3Path, method: str, **arguments: Any) -> dict[str, Any]:
    """Call the S3 API directly, because s3fs's `rm` and `cat` would take brackets in a name for a pattern."""
    return path.request(lambda fs: fs.call_s3(method, fs.s3_additional_kwargs, **arguments))


def _holds_any(path: S3Path) -> bool:
    bucket, key = _split(path).values()
    return bool(_call(path, "list_objects_v2", Bucket=bucket, Prefix=f"{key}/", MaxKeys=1).get("Contents"))
