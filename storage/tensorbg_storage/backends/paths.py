"""Where sources and stores lie: on a disk, or in an S3 bucket. Importing this is cheap."""

import os
import re
import threading
import uuid
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, TypeVar

from tensorbg_core.errors import TensorbgError

T = TypeVar("T")

AT_ONCE = 10  # requests; botocore keeps this many connections

s3_has_answered = threading.Event()  # until then, silence means a wrong address and not a restart

_S3 = re.compile(r"s3a?:/+", re.IGNORECASE)  # pathlib leaves only one of the slashes
_SCHEME = re.compile(r"[a-z][a-z0-9+.:-]+://", re.IGNORECASE)


class Facts(NamedTuple):
    """What stands in for `os.stat_result`."""

    is_file: bool
    st_size: int = 0
    st_mtime: int = 0  # whole seconds, since a listing is more exact than a request for one object
    st_ctime_ns: int = 0  # changes with the content

    @property
    def st_mtime_ns(self) -> int:
        return self.st_mtime * 10**9

    @classmethod
    def of(cls, info: dict[str, Any]) -> "Facts":
        if info["type"] != "file":
            return cls(False)
        return cls(True, info["size"], int(info["LastModified"].timestamp()), zlib.crc32(info["ETag"].encode()))


@dataclass(frozen=True, order=True)
class Remote:
    """An object or prefix, with as much of `Path` as we use. It keeps what its listing said, which saves a request."""

    key: str  # with its bucket
    facts: Facts | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return f"s3://{self.key}"

    def __truediv__(self, name: str) -> "Remote":
        return Remote(f"{self.key}/{name}") if name else self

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
    def parent(self) -> "Remote":
        return Remote(self.key.rpartition("/")[0] or self.key)

    @property
    def parents(self) -> list["Remote"]:
        return [self.parent, *self.parent.parents] if "/" in self.key else []

    def resolve(self) -> "Remote":
        return self

    absolute = resolve

    def ask(self, request: Callable[[Any], T]) -> T:
        from tensorbg_storage.backends import s3

        return s3.ask(self, request)

    def stat(self) -> Facts:
        return self.facts or Facts.of(self.ask(lambda fs: fs.info(self.key)))

    def exists(self) -> bool:
        return self._kind() is not None

    def is_file(self) -> bool:
        return self._kind() is True

    def is_dir(self) -> bool:
        return self._kind() is False

    def _kind(self) -> bool | None:
        with suppress(FileNotFoundError):
            return self.stat().is_file
        return None

    def iterdir(self) -> Iterator["Remote"]:
        for info in self.ask(lambda fs: fs.ls(self.key, detail=True)):
            if (key := info["name"].rstrip("/")) != self.key:  # consoles make a folder as an empty object
                yield Remote(key, Facts.of(info))

    def read_bytes(self) -> bytes:
        return self.ask(lambda fs: fs.cat_file(self.key, max_concurrency=1))  # more would ask for the size first


Place = Path | Remote
Location = str | os.PathLike[str] | Remote


def expanded(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises on names such as ~clip.mp4)


def place(given: Location) -> Place:
    """An address that is refused is not repeated, as it may hold a password."""
    if isinstance(given, Remote):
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
        return Remote(key)
    if found := _SCHEME.match(text):
        raise TensorbgError(f"{found[0]} addresses cannot be used; give a path on a disk, or s3://bucket/path")
    return expanded(text)


def ahead(request: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
    """`map`, with several requests under way at once."""
    with ThreadPoolExecutor(AT_ONCE) as pool:
        flying = deque[Future[T]]()
        for item in items:
            flying.append(pool.submit(request, item))
            if len(flying) > AT_ONCE:
                yield flying.popleft().result()
        yield from (future.result() for future in flying)


def head(path: Place, size: int) -> bytes:
    if isinstance(path, Remote):
        return path.ask(lambda fs: fs.cat_file(path.key, start=0, end=size)) if path.stat().st_size else b""
    with path.open("rb") as file:
        return file.read(size)


def replace_bytes(path: Place, content: bytes) -> None:
    """Readers see the old content or the new."""
    if isinstance(path, Remote):
        path.ask(lambda fs: fs.pipe_file(path.key, content))
        return
    partial = path.parent / f"{uuid.uuid4().hex}.partial"
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
