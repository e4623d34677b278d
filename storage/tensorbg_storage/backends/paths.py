"""Paths on a disk or in an S3 bucket. The S3 libraries are imported only when the first request is made."""

import os
import re
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, TypeVar

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.atomic import replacing

T = TypeVar("T")

CONCURRENT_REQUESTS = 10  # botocore keeps this many connections open

_S3 = re.compile(r"s3a?:/+", re.IGNORECASE)  # An address that has been through pathlib has only one slash left.
_SCHEME = re.compile(r"[a-z][a-z0-9+.:-]+://", re.IGNORECASE)


class S3Stat(NamedTuple):
    """The fields of `os.stat_result` that we use, for an object or a prefix."""

    is_file: bool
    st_size: int = 0
    st_mtime: int = 0  # in whole seconds, because a HEAD request gives no more and must agree with a listing
    st_ctime_ns: int = 0  # a checksum of the ETag, so that it changes with the content as a file's ctime does

    @property
    def st_mtime_ns(self) -> int:
        return self.st_mtime * 10**9

    @classmethod
    def from_info(cls, info: dict[str, Any]) -> "S3Stat":
        if info["type"] != "file":
            return cls(False)
        return cls(True, info["size"], int(info["LastModified"].timestamp()), zlib.crc32(info["ETag"].encode()))


@dataclass(frozen=True, order=True)
class S3Path:
    """An S3 object or prefix, with the methods of `pathlib.Path` that we use."""

    key: str  # It starts with the name of the bucket.
    listed_stat: S3Stat | None = field(default=None, compare=False, repr=False)  # saves a request after `iterdir`

    def __str__(self) -> str:
        return f"s3://{self.key}"

    def __truediv__(self, name: str) -> "S3Path":
        return S3Path(f"{self.key}/{name}") if name else self

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(self.key.split("/"))

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> "S3Path":
        return S3Path(self.key.rpartition("/")[0] or self.key)

    @property
    def parents(self) -> list["S3Path"]:
        return [self.parent, *self.parent.parents] if "/" in self.key else []

    def resolve(self) -> "S3Path":
        return self

    absolute = resolve

    def request(self, call: Callable[[Any], T]) -> T:
        """Call `call` with the bucket's s3fs file system. Any failure is raised as an `OSError` about this path."""
        from tensorbg_storage.backends import s3

        return s3.request(str(self), call)

    def assume_reachable(self) -> None:
        """Wait for a silent server from the first request on, because another process has already reached it."""
        from tensorbg_storage.backends import s3

        s3.connection_to(str(self)).has_answered = True

    def stat(self) -> S3Stat:
        return self.listed_stat or S3Stat.from_info(self.request(lambda fs: fs.info(self.key)))

    def exists(self) -> bool:
        return self._stat_if_exists() is not None

    def is_file(self) -> bool:
        stat = self._stat_if_exists()
        return stat is not None and stat.is_file

    def is_dir(self) -> bool:
        stat = self._stat_if_exists()
        return stat is not None and not stat.is_file

    def _stat_if_exists(self) -> S3Stat | None:
        with suppress(FileNotFoundError):
            return self.stat()
        return None

    def iterdir(self) -> Iterator["S3Path"]:
        for info in self.request(lambda fs: fs.ls(self.key, detail=True)):
            if (key := info["name"].rstrip("/")) != self.key:  # Leave out the folder's own marker, if it has one.
                yield S3Path(key, S3Stat.from_info(info))

    def read_bytes(self) -> bytes:
        # With more concurrency, s3fs would first spend a request on asking for the size.
        return self.request(lambda fs: fs.cat_file(self.key, max_concurrency=1))


AnyPath = Path | S3Path
Location = str | os.PathLike[str] | S3Path  # a path or an s3:// address, as a user gives it


def expand_user(path: str | os.PathLike[str]) -> Path:
    """Replace a leading `~` with the home folder."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises on names such as ~clip.mp4)


def parse_path(given: Location) -> AnyPath:
    """Turn a path or an s3:// address into a path object.

    Other schemes, and addresses that hold credentials, raise a `TensorbgError` that does not repeat the address.
    """
    if isinstance(given, S3Path):
        return given
    text = os.fspath(given)
    if found := _S3.match(text):
        key = text[found.end() :].rstrip("/")
        if re.match(r"[^/]*[:@]", key) or re.search(r"\?.*(key|secret|signature|token|credential)", key, re.I):
            raise TensorbgError(
                "an s3:// address must be only a bucket and a path; give the credentials in AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, and the server in AWS_ENDPOINT_URL"
            )
        if not key:
            raise TensorbgError("s3:// names no bucket; write s3://bucket/path")
        return S3Path(key)
    if found := _SCHEME.match(text):
        raise TensorbgError(f"{found[0]} addresses cannot be used; give a path on a disk, or s3://bucket/path")
    return expand_user(text)


def map_concurrently(function: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
    """Like `map`, with several calls under way at once. Unlike `Executor.map`, it runs only a few items ahead."""
    with ThreadPoolExecutor(CONCURRENT_REQUESTS) as pool:
        pending = deque[Future[T]]()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > CONCURRENT_REQUESTS:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def read_head(path: AnyPath, size: int) -> bytes:
    """Return the first `size` bytes of a file, or all of a shorter one."""
    if isinstance(path, S3Path):
        return path.request(lambda fs: fs.cat_file(path.key, start=0, end=size)) if path.stat().st_size else b""
    with path.open("rb") as file:
        return file.read(size)


def replace_bytes(path: AnyPath, content: bytes) -> None:
    """Write a file so that readers see the old content or the new. It may not survive a power cut."""
    if isinstance(path, S3Path):
        path.request(lambda fs: fs.pipe_file(path.key, content))
    else:
        with replacing(path, durable=False) as temporary:
            temporary.write_bytes(content)
