"""A store's files as objects in an S3 bucket. An object is whole and durable once the server has accepted it."""

import errno
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from tensorbg_storage.backends.folder import LOCK, WORK, Files, Folder, Version
from tensorbg_storage.backends.paths import Remote, ahead

MOST_DELETED = 1000  # in one request


@dataclass(frozen=True)
class Bucket(Folder):
    path: Remote
    is_remote = True

    def has(self, key: str) -> bool:
        return self._head(key) is not None

    def names(self, key: str = "") -> list[str]:
        """Some servers go on listing a prefix after its last object is deleted."""
        with suppress(FileNotFoundError):
            return sorted(path.name for path in (self.path / key).iterdir() if path.is_file() or _holds_any(path))
        return []

    def keys(self, key: str = "") -> list[str]:
        return list(self._sizes(key))

    def size(self) -> int:
        return sum(size for key, size in self._sizes("").items() if not key.startswith(WORK))

    def get_many(self, keys: Iterable[str]) -> Iterator[bytes | None]:
        return ahead(self.get, keys)

    def write(self, files: Files, *, durable: bool = True, check: Callable[[], None] | None = None) -> None:
        """With a `check`, an object is written only if it is still as it was before the check."""
        if (check := check or self.guard) is None:
            list(ahead(lambda key: self._put(key, files[key]), files))
            return
        tags: dict[str, str | None] = dict.fromkeys(files)
        while tags:
            check()
            done = ahead(lambda pair: self._put_over(pair[0], pair[1], files[pair[0]]), tags.items())
            refused = [key for key, written in zip(tags, done, strict=True) if not written]
            tags = {key: (self._head(key) or {}).get("ETag") for key in refused}

    def remove(self, *keys: str) -> None:
        for first in range(0, len(keys), MOST_DELETED):
            if self.guard:
                self.guard()
            objects = [{"Key": _split(self.path / key)["Key"]} for key in keys[first : first + MOST_DELETED]]
            answer = _call(self.path, "delete_objects", Bucket=self.path.parts[0], Delete={"Objects": objects})
            for refusal in answer.get("Errors", []):
                raise OSError(errno.EIO, f"cannot delete {refusal['Key']} ({refusal['Code']})", str(self.path))

    def discard(self, key: str) -> None:
        self.remove(*self.keys(key))

    def version(self, key: str) -> Version | None:
        """The age is by the server's clock alone, which tells whole seconds."""
        if (head := self._head(key)) is None or (content := self.get(key)) is None:
            return None
        now = parsedate_to_datetime(head["ResponseMetadata"]["HTTPHeaders"]["date"])
        return Version(content, head["ETag"], max((now - head["LastModified"]).total_seconds() - 1, 0))

    def swap(self, key: str, old: Version | None, content: bytes) -> bool:
        self._put_over(key, old.tag if old else None, content)
        return self.get(key) == content  # a request that was sent twice is refused the second time

    @contextmanager
    def reserved(self) -> Iterator[None]:
        if created := not self.has(LOCK):
            self._put(LOCK, b"")
        try:
            yield
        finally:
            with suppress(OSError):
                if created and self.keys(WORK) == [LOCK]:
                    self.remove(LOCK)

    def for_zarr(self) -> Any:
        from tensorbg_storage.backends.s3 import ZarrStore

        return ZarrStore.from_url(str(self.path), read_only=True)

    def _sizes(self, key: str) -> dict[str, int]:
        path, start = self.path / key, len(self.path.key) + 1
        with suppress(FileNotFoundError):
            found = path.ask(lambda fs: fs.find(path.key, detail=True))
            return {name[start:]: info["size"] for name, info in found.items() if info["type"] == "file"}
        return {}

    def _head(self, key: str) -> dict[str, Any] | None:
        with suppress(FileNotFoundError):
            return _call(self.path / key, "head_object", **_split(self.path / key))
        return None

    def _put(self, key: str, content: bytes | memoryview, **condition: str) -> None:
        _call(self.path / key, "put_object", **_split(self.path / key), Body=bytes(content), **condition)

    def _put_over(self, key: str, tag: str | None, content: bytes | memoryview) -> bool:
        """Only if the object has this tag or, for None, is not there."""
        with suppress(FileExistsError, *[FileNotFoundError] * bool(tag)):
            self._put(key, content, **({"IfMatch": tag} if tag else {"IfNoneMatch": "*"}))
            return True
        return False


def _split(path: Remote) -> dict[str, str]:
    bucket, _, key = path.key.partition("/")
    return {"Bucket": bucket, "Key": key}


def _call(path: Remote, method: str, **arguments: Any) -> dict[str, Any]:
    """The file system's own `rm` and `cat` would take brackets in a name for a pattern."""
    return path.ask(lambda fs: fs.call_s3(method, fs.s3_additional_kwargs, **arguments))


def _holds_any(path: Remote) -> bool:
    bucket, key = _split(path).values()
    return bool(_call(path, "list_objects_v2", Bucket=bucket, Prefix=f"{key}/", MaxKeys=1).get("Contents"))
