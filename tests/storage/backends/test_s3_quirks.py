"""S3 servers that differ from Amazon's or misbehave, played by a proxy in front of a real one."""

import re
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import pytest

from runs import wait_until
from servers import BUCKET, proxy
from tensorbg_storage.backends import bucket
from tensorbg_storage.backends import s3 as requests
from tensorbg_storage.backends.opening import folder_at
from tensorbg_storage.backends.paths import CONCURRENT_REQUESTS, S3Path
from tensorbg_storage.store.lease import leased

REFUSED = 412, b"<Error><Code>PreconditionFailed</Code></Error>"


@pytest.fixture
def folder(s3):
    return folder_at(f"s3://{BUCKET}/{uuid.uuid4().hex}")


@pytest.fixture
def intercept(s3, monkeypatch):
    """Call it with a function, to send this process's requests through that."""

    def start(function):
        monkeypatch.setenv("AWS_ENDPOINT_URL", stack.enter_context(proxy(s3.endpoint, function)))
        requests._connect.cache_clear()

    with ExitStack() as stack:
        yield start
    requests._connect.cache_clear()


def test_a_server_that_refuses_quoted_etags_can_be_written_and_still_fences(folder, intercept):
    intercept(lambda request, forward: REFUSED if '"' in request.headers.get("If-Match", "") else forward())
    with leased(folder) as lease:
        lease._renew()
        for content in b"first", b"second":
            lease.guarded.write({"a": content})
    stale = folder.version("a")
    assert stale.content == b"second"
    folder.write({"a": b"third"})
    assert not folder.swap("a", stale, b"late")
    assert folder.read("a") == b"third"


def test_a_server_that_refuses_every_if_match_is_named(folder, intercept):
    intercept(lambda request, forward: REFUSED if "If-Match" in request.headers else forward())
    folder.write({"a": b"old"})
    with pytest.raises(OSError, match="the S3 server refuses a conditional write"):
        folder.write({"a": b"new"}, check=lambda: None)


def test_folder_markers_are_not_files(folder, intercept):
    """Amazon lists a marker as an object. SeaweedFS makes a folder of it, so the proxy adds it to the listings."""
    root = folder.path.name
    markers = f"{root}/", f"{root}/mask/", f"{root}/mask/c/"

    def with_markers(request, forward):
        status, body = forward()
        if "list-type" in request.path and "delimiter=%2F" not in request.path:
            prefix = re.search(rb"<Prefix>(.*?)</Prefix>", body)[1].decode().replace("%2F", "/")
            facts = '<Size>0</Size><ETag>"0"</ETag><LastModified>2026-03-01T00:00:00Z</LastModified>'
            added = "".join(
                f"<Contents><Key>{key}</Key>{facts}</Contents>" for key in markers if key.startswith(prefix)
            )
            body = body.replace(b"</ListBucketResult>", f"{added}</ListBucketResult>".encode())
        return status, body

    intercept(with_markers)
    folder.write({"mask/c/0": b"x"})
    assert "mask/c/" in folder._sizes("mask")
    assert folder.keys() == folder.keys("mask") == ["mask/c/0"]
    assert (folder.names(), folder.size()) == (["mask"], 1)


@pytest.mark.parametrize(
    ("code", "times", "deleted"), [("InternalError", 2, True), ("InternalError", 9, False), ("AccessDenied", 1, False)]
)
def test_one_keys_error_in_a_batch_delete(folder, intercept, monkeypatch, code, times, deleted):
    error = f"<DeleteResult><Error><Key>{folder.path.name}/b</Key><Code>{code}</Code></Error></DeleteResult>"
    failures = [(200, error.encode())] * times
    intercept(lambda request, forward: failures.pop() if "?delete" in request.path and failures else forward())
    monkeypatch.setattr(bucket, "DELETE_RETRY_SECONDS", (0, 0))
    folder.write({"b": b"x"})
    if deleted:
        folder.remove("a", "b")
    else:
        with pytest.raises(OSError, match=f"cannot delete .*/b .{code}"):
            folder.remove("a", "b")
    assert folder.has("b") != deleted


def test_a_stalled_bucket_does_not_hold_up_another(folder, intercept):
    stalled, released = [], threading.Event()

    def stalling(request, forward):
        if not request.path.startswith("/stalled/"):
            return forward()
        stalled.append(request.path)
        released.wait()
        return 200, b""

    intercept(stalling)
    with ThreadPoolExecutor(CONCURRENT_REQUESTS + 1) as pool:
        try:
            for number in range(CONCURRENT_REQUESTS):
                pool.submit(S3Path(f"stalled/{number}").read_bytes)
            wait_until(lambda: len(stalled) >= CONCURRENT_REQUESTS)
            pool.submit(folder.write, {"a": b"x"}).result(timeout=10)  # before any stalled request times out
        finally:
            released.set()
    assert folder.read("a") == b"x"


def test_giving_up_on_one_bucket_leaves_the_retries_of_another(folder, intercept, monkeypatch):
    unavailable, failures = (503, b"<Error><Code>ServiceUnavailable</Code></Error>"), []

    def failing(request, forward):
        if request.path.startswith("/down/"):
            return unavailable
        return failures.pop() if failures else forward()

    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    intercept(failing)
    requests.connection_to(str(folder.path)).has_answered = True  # so that a hiccup in the first write is retried
    folder.write({"a": b"x"})
    with monkeypatch.context() as patch, pytest.raises(ConnectionError):
        patch.setattr(requests, "OUTAGE_SECONDS", 0)
        S3Path("down/a").read_bytes()
    failures.append(unavailable)
    assert folder.read("a") == b"x"


def test_staged_files_are_taken_over_together_and_behind_the_guard(folder, intercept):
    files, together = {f"mask/{n}": b"new %d" % n for n in range(3)}, threading.Barrier(3, timeout=10)

    def meeting(request, forward):
        if request.command == "GET" and "/staged/" in request.path:
            together.wait()
        return forward()

    def lost():
        raise LookupError

    staged = folder.subfolder("staged")
    staged.write(files)
    folder.write({"mask/0": b"old"})
    intercept(meeting)
    with pytest.raises(LookupError):
        replace(folder, guard=lost).take_from(staged, files)
    assert list(folder.get_many(files)) == [b"old", None, None]
    replace(folder, guard=lambda: None).take_from(staged, files)
    assert list(folder.get_many(files)) == list(files.values())
