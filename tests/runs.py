"""Helpers for tests of whole runs."""

import socket
import subprocess
import sys
import time
import warnings
from contextlib import contextmanager

import numpy as np
import xarray as xr

from tensorbg_core.methods import DEFAULT_METHOD, METHODS

SHAPE = (46, 70)
QUICK = "gmm"  # for tests of the machinery: it is quick, and works in tiles
PATIENCE_SECONDS = 240  # only to end a test that hangs


def restless_scene(count, shape=SHAPE, seed=0):
    """A block crosses a noisy wall, under blotches of every strength, which leave the cut in doubt at the seams."""
    random = np.random.default_rng(seed)
    frames = random.integers(60, 160, (1, *shape, 3)) + random.integers(-6, 7, (count, *shape, 3))
    for number in range(10, count):
        left = 3 * number % (shape[1] + 20) - 12
        frames[number, 12:30, max(left, 0) : max(left + 12, 0)] = 250, 220, 130
        if number % 7 == 0:
            frames[number, 5:-5] += (
                random.uniform(0, 40) * random.standard_normal((shape[0] - 10, shape[1], 3))
            ).astype(int)
    return frames.clip(0, 255).astype(np.uint8)


def settings_for(method=None):
    """Settings under which segments, shards and sampled fields all end in different places."""
    method = method or DEFAULT_METHOD
    lead_in = {"lead_in": 30} if "lead_in" in METHODS[method].model_fields else {}
    return {"method": method, "segment": 220, "tensor_every": 70, "tensor_stride": 3, **lead_in}


def flags_for(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


def open_plainly(store, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return xr.open_zarr(store, **options).load()


def stored_values(store, **options):
    return {name: variable.values for name, variable in open_plainly(store, **options).variables.items()}


def assert_same_values(found, expected):
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_array_equal(found[name], values, err_msg=name, strict=True)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def receipts(store):
    return sorted((store / "_tensorbg/receipts").glob("0*.json"))


def command(*arguments):
    return [sys.executable, "-m", "tensorbg", *map(str, arguments)]


@contextmanager
def started(arguments, **options):
    """A process that does not outlive the block."""
    with subprocess.Popen(arguments, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()


def wait_until(condition, process=None, pause=0.01):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert process is None or process.poll() is None, "the process ended first"
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def faults_of(store):
    return " ".join(open_plainly(store).attrs["faults"].values())
