"""Atomic writes, syncing and locks on a disk."""

import errno
import fcntl
import os
import sys

import pytest

from tensorbg_core.errors import TransientError
from tensorbg_storage.backends.atomic import replacing
from tensorbg_storage.backends.disk import Disk
from tensorbg_storage.backends.folder import HOLDER
from tensorbg_storage.backends.locks import file_lock
from tensorbg_storage.store import lease
from tensorbg_storage.store.lease import Holder, leased


def failing_with(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path):
    (path := tmp_path / "a.png").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    with replacing(path) as temporary:
        temporary.write_text("new")
        assert (temporary.suffix, path.read_text()) == (".png", "old")
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "new")


def test_an_error_names_the_file_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError) as error, replacing(tmp_path / "missing/a.png"):
        pass
    assert error.value.filename == str(tmp_path / "missing/a.png")


@pytest.mark.parametrize("supported", [True, False])
def test_macos_gets_a_full_sync_where_the_file_system_has_one(tmp_path, monkeypatch, supported):
    full, plain, command = set(), set(), 51

    def full_sync(descriptor, given):
        assert given == command
        if not supported:
            raise OSError(errno.ENOTSUP, "not supported")
        full.add(os.fstat(descriptor).st_ino)

    with leased(folder := Disk(tmp_path)), monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(fcntl, "F_FULLFSYNC", command, raising=False)
        patch.setattr(fcntl, "fcntl", full_sync)
        patch.setattr(os, "fsync", lambda descriptor: plain.add(os.fstat(descriptor).st_ino))
        folder.write({"mask/0": b"x"})
    written = {path.stat().st_ino for path in (tmp_path, tmp_path / "mask", tmp_path / "mask/0")}
    assert (full, plain) == ((written, set()) if supported else (set(), written))


def test_another_failure_of_a_lock_is_raised(tmp_path, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", failing_with(errno.EIO))
    with pytest.raises(OSError, match="Input/output"), file_lock(tmp_path / "lock"):
        pass


@pytest.fixture(params=[errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP], ids=errno.errorcode.get)
def lockless(request, tmp_path, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", failing_with(request.param))
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.02)
    monkeypatch.setattr(lease, "POLL_SECONDS", 0.02)
    return Disk(tmp_path / "s.zarr")


def test_without_flock_a_second_writer_on_this_machine_is_still_refused(lockless):
    with leased(lockless) as first:
        with pytest.raises(TransientError, match="another run is writing"), leased(lockless):
            pass
        first.guarded.write({"a": b"x"})
    assert lockless.read("a") == b"x"


def test_without_flock_a_dead_writer_is_waited_out(lockless, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 0.1)
    with leased(lockless):
        lockless.write({"_tensorbg/work/kept": b""})
        left = lockless.read(HOLDER)
    lockless.write({HOLDER: left})
    with leased(lockless) as mine:
        assert Holder.of(lockless.version(HOLDER)).token == mine.token


def test_without_flock_only_the_last_of_two_simultaneous_writers_goes_on(lockless, monkeypatch):
    swap, rival = Disk.swap, lease.Lease(lockless)._me.model_dump_json().encode()
    monkeypatch.setattr(Disk, "swap", lambda *given: swap(*given) and (lockless.path / HOLDER).write_bytes(rival))
    with pytest.raises(TransientError, match="another run is writing"), leased(lockless):
        pass
    assert lockless.read(HOLDER) == rival
