"""Requests to an S3 server. Each process finds its own credentials, as the AWS tools do, so none is ever passed on."""

import errno
import logging
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import aiohttp
import fsspec
from botocore import exceptions, parsers

T = TypeVar("T")

OUTAGE_SECONDS = 90  # how long to wait for a server that has answered before, and may be restarting
BLOCK_BYTES = 2 * 2**20  # the size of a ranged read, which is a few seconds of video

_NETWORK_ERRORS = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    parsers.ResponseParserError,
    aiohttp.ClientError,
    ConnectionError,
    TimeoutError,
)
_REQUEST_ERRORS = (OSError, ValueError, exceptions.BotoCoreError, exceptions.ClientError, *_NETWORK_ERRORS)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Drop asyncio's traceback of a write that aiohttp abandoned. The request itself reports the lost server."""
    abandoned = record.getMessage().startswith("Task exception was never retrieved")
    return not (abandoned and record.exc_info and isinstance(record.exc_info[1], aiohttp.ClientConnectionError))


logging.getLogger("asyncio").addFilter(_is_worth_logging)


@dataclass
class Connection:
    """This process's link to one bucket. Buckets share nothing, so that one that stalls holds up no other."""

    filesystem: Any
    has_answered: bool = False  # Until it has, silence means a wrong address and not a restart.


def connection_to(url: str) -> Connection:
    """Return the connection to the bucket of an s3:// address."""
    return _connect(url.removeprefix("s3://").partition("/")[0], os.getpid())


@cache
def _connect(bucket: str, process: int) -> Connection:
    """The arguments only key the cache. A forked process cannot use its parent's sockets."""
    filesystem = fsspec.filesystem("s3", use_listings_cache=False, skip_instance_cache=True)
    filesystem.retries = 1  # botocore and `request` both retry already, and the numbers of attempts multiply.
    return Connection(filesystem)


def request(url: str, call: Callable[[Any], T]) -> T:
    """Call `call` with the bucket's file system, and retry through an outage. A failure is an `OSError` about `url`."""
    connection, deadline = connection_to(url), time.monotonic() + OUTAGE_SECONDS
    while True:
        try:
            result = call(connection.filesystem)
        except _REQUEST_ERRORS as error:
            translated = _as_os_error(error, url)
            is_outage = isinstance(translated, ConnectionError)
            if is_outage and time.monotonic() > deadline:
                connection.has_answered = False  # Otherwise each request of the clean-up would wait as long again.
            if not (is_outage and connection.has_answered):
                raise translated from None
            time.sleep(1)
        else:
            connection.has_answered = True
            return result


def _as_os_error(error: Exception, name: str) -> OSError:
    """Leave secrets out of the message: a server's refusal may quote the key, and an endpoint may hold a password."""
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
    if isinstance(error, _NETWORK_ERRORS) or status == 429 or (status >= 500 and status != 501):
        return ConnectionError(errno.EIO, f"the S3 server does not answer ({text})", name)
    return OSError(errno.EIO, text, name)


class ObjectFile:
    """An object as a file that is read in ranges, with the retries and errors of `request`."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._file = request(url, lambda fs: fs.open(url, block_size=BLOCK_BYTES, cache_type="readahead"))
        self.seek, self.close = self._file.seek, self._file.close

    def read(self, size: int) -> bytes:
        return request(self._url, lambda _: self._file.read(size))
