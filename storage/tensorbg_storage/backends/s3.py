"""Requests to an S3 server. Each process finds its own credentials, as the AWS tools do, so none is ever passed on."""

import asyncio
import errno
import logging
import re
import time
from collections.abc import Callable
from typing import Any, TypeVar

import aiohttp
import fsspec
from botocore import exceptions
from zarr.storage import FsspecStore

from tensorbg_storage.backends.paths import s3_has_answered

T = TypeVar("T")

PATIENCE_SECONDS = 90  # with a server that has answered before, and may be restarting
BLOCK_BYTES = 2 * 2**20  # of a ranged read: a few seconds of video

_FAILURES = (OSError, ValueError, exceptions.BotoCoreError, exceptions.ClientError, aiohttp.ClientError)
_PASSING = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError, aiohttp.ClientError)


def _is_news(record: logging.LogRecord) -> bool:
    """aiohttp may abandon the task that was writing to a lost server, and asyncio prints it. The request fails too."""
    abandoned = record.getMessage().startswith("Task exception was never retrieved")
    return not (abandoned and record.exc_info and isinstance(record.exc_info[1], aiohttp.ClientConnectionError))


logging.getLogger("asyncio").addFilter(_is_news)


def ask(name: object, request: Callable[[Any], T]) -> T:
    """Call `request` with the file system. Any failure is an `OSError` about `name`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            result = request(fsspec.filesystem("s3", use_listings_cache=False))
        except _FAILURES as error:
            _raise_unless_passing(error, str(name), deadline)
            time.sleep(1)
        else:
            s3_has_answered.set()
            return result


def _raise_unless_passing(error: Exception, name: str, deadline: float) -> None:
    fault = _translated(error, name)
    if isinstance(fault, ConnectionError) and time.monotonic() > deadline:
        s3_has_answered.clear()  # or cleaning up would take as long again
    if not isinstance(fault, ConnectionError) or not s3_has_answered.is_set():
        raise fault from None


def _translated(error: Exception, name: str) -> OSError:
    """A server's own words on a refusal may quote the key, and an endpoint may hold a password: neither is kept."""
    response = getattr(error.__cause__, "response", None) or getattr(error, "response", None) or {}
    status = response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    text = re.sub(r"\S*@", "", getattr(error, "strerror", None) or str(error) or type(error).__name__)
    if isinstance(error, exceptions.NoCredentialsError | exceptions.PartialCredentialsError):
        return OSError(errno.EACCES, "no S3 credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", name)
    if isinstance(error, PermissionError) or status in (401, 403):
        return OSError(errno.EACCES, "the S3 server denies access; check the credentials and AWS_ENDPOINT_URL", name)
    if isinstance(error, FileNotFoundError) or status == 404:
        return OSError(errno.ENOENT, "no such bucket or object", name)
    if isinstance(error, FileExistsError) or status in (409, 412):
        return OSError(errno.EEXIST, "the object has changed meanwhile", name)
    if isinstance(error, (*_PASSING, ConnectionError, TimeoutError)) or status == 429 or 500 <= status != 501:
        return ConnectionError(errno.EIO, f"the S3 server does not answer ({text})", name)
    return OSError(errno.EIO, text, name)


class Reader:
    """An object as a file for FFmpeg, which would take a failed read for damage. Call `check` before trusting it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._file = ask(name, lambda fs: fs.open(name, block_size=BLOCK_BYTES, cache_type="readahead"))
        self._failure: OSError | None = None
        self.seek, self.tell = self._file.seek, self._file.tell

    def read(self, size: int) -> bytes:
        try:
            return b"" if self._failure else ask(self.name, lambda _: self._file.read(size))
        except OSError as error:
            self._failure = error
            return b""

    def check(self) -> None:
        if self._failure:
            raise self._failure


class ZarrStore(FsspecStore):
    """Zarr's own store, with the same errors and patience as `ask`."""

    async def get(self, key: str, *arguments: Any, **options: Any) -> Any:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return await super().get(key, *arguments, **options)
            except _FAILURES as error:
                _raise_unless_passing(error, f"s3://{self.path}/{key}", deadline)
                await asyncio.sleep(1)
