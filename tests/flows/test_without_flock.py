"""A night on a machine whose file systems have no `flock`."""

import errno
import fcntl

from archives import FRAMES, record
from runs import QUICK, open_plainly
from tensorbg.cli import main
from tensorbg_core.detector import Detector
from tensorbg_flows.cluster import compiling


def test_the_locks_of_the_night_the_store_and_the_compiler_are_done_without(tmp_path, monkeypatch):
    refused = []

    def flock(descriptor, _):
        refused.append(descriptor)
        raise OSError(errno.ENOLCK, "No locks available")

    record(tmp_path / "in", 0, FRAMES[:10])
    (tmp_path / "cameras.toml").write_text(f'[cameras.gate]\nmethod = "{QUICK}"\nsources = "in"\noutput = "out"')
    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(compiling, "_compiled", set())
    monkeypatch.setattr(Detector, "compile", lambda _, on_missing: on_missing())  # as if numba's cache were empty
    main(["nightly", str(tmp_path / "cameras.toml"), "--once"])
    assert open_plainly(tmp_path / "out/2026-03-01.zarr").sizes["time"] == 10
    assert len(refused) >= 3
