"""Seeded faults at random moments of real runs: `python tests/faults.py 100`. Run it as root, to fill a small disk.

After each, the same command must finish with the values of a clean run and leave no process. Meanwhile a reader keeps
opening the stores, and must never see a frame that differs from the clean run's.
"""

import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import warnings
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path

import numpy as np
import psutil
import xarray as xr

import tensorbg
from archives import NOON, record_run
from runs import PATIENCE_SECONDS, assert_same_values, command, flags_for, free_port, started, stored_values, wait_until
from servers import BUCKET, S3, Cluster
from tensorbg_storage.backends.folder import LOCK
from tensorbg_storage.backends.opening import folder_at
from tensorbg_storage.store.store import Store
from tensorbg_storage.store.update.damage import find_damage

FAULTS = ("worker killed", "driver killed", "scheduler lost", "Ctrl-C", "SIGTERM", "disk full", "S3 restarted")
SIGNALS = {"driver killed": signal.SIGKILL, "Ctrl-C": signal.SIGINT, "SIGTERM": signal.SIGTERM}
DAYS = "2026-03-01", "2026-03-02"
SETTINGS = (
    {"still_seconds": 5, "tensor_every": 70},
    {"method": "tensor-log", "segment": 220, "lead_in": 30, "tensor_every": 70, "tile": 20},
)


class Rig:
    """Footage, clean results, and the servers that a trial needs, which are started when first asked for."""

    def __init__(self, stack, folder, s3=None):
        self.stack, self.folder, self._s3, self._dask, self.workers = stack, folder, s3, None, []
        for day in 0, 1:
            record_run(folder / "in", 700 * day, 700 * day + 700, each=175, start=NOON + timedelta(day))
        self._clean, self._seconds, self.reads, self._url = {}, {}, 0, None

    def clean(self, kind):
        if kind not in self._clean:
            tensorbg.run(self.folder / "in", self.folder / f"clean{kind}/{{date}}.zarr", **SETTINGS[kind])
            self._clean[kind] = [stored_values(self.folder / f"clean{kind}/{day}.zarr") for day in DAYS]
        return self._clean[kind]

    def bucket(self):
        """The server, and the address of the footage in it."""
        if not self._s3:
            self._s3 = self.stack.enter_context(S3(self.folder))
            os.environ.update(self._s3.environment)
        self._url = self._url or self._s3.upload(self.folder / "in", "faults/in")
        return self._s3, self._url

    def cluster(self):
        self._dask = self._dask or Cluster(self.stack, self.folder, port=free_port())
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        self.workers += [self._dask.start_worker() for _ in range(2 - len(self.workers))]
        return self._dask

    def trial(self, seed, fault, in_bucket=None):
        """Returns whether the fault struck while the run was going, and the run's exit status."""
        choose = random.Random(seed)
        kind, share = choose.randrange(len(SETTINGS)), choose.random()
        clustered = fault in ("worker killed", "scheduler lost") or (choose.random() < 0.4 and fault != "disk full")
        if in_bucket is None:
            in_bucket = fault == "S3 restarted" or (choose.random() < 0.3 and fault != "disk full")
        clean, name = self.clean(kind), f"out{seed}-{time.time_ns()}"
        source, out = (
            (self.bucket()[1], f"s3://{BUCKET}/{name}") if in_bucket else (self.folder / "in", self.folder / name)
        )
        flags = flags_for(SETTINGS[kind]) + (self.cluster().flags if clustered else [])
        run, stores = (
            command("run", source, "-o", f"{out}/{{date}}.zarr", *flags),
            [f"{out}/{day}.zarr" for day in DAYS],
        )
        with ExitStack() as stack:
            if fault == "disk full":
                stack.enter_context(small_disk(out))
            stack.enter_context(self._reading(stores, clean))
            with running(run) as process:
                wait_until(lambda: folder_at(stores[0]).has(LOCK), process, pause=0.05)
                start = time.monotonic()
                time.sleep(share * self._seconds.get((kind, clustered, in_bucket), 2))
                struck = process.poll() is None
                with self._fault(fault, process, out):
                    told = process.communicate(timeout=PATIENCE_SECONDS)[0]
                if not process.returncode:
                    self._seconds.setdefault((kind, clustered, in_bucket), min(time.monotonic() - start, 4))
            if clustered:
                self.cluster()
            with running(run) as again:
                told += again.communicate(timeout=PATIENCE_SECONDS)[0]
            assert again.returncode == 0, told
            for store, expected in zip(stores, clean, strict=True):
                assert_same_values(stored_values(store), expected)
                assert not find_damage(Store.open(store))
        assert "Traceback" not in told, told
        return struck, process.returncode

    @contextmanager
    def _fault(self, fault, process, out):
        """What it has broken is mended when the run has ended."""
        if fault in SIGNALS:
            process.send_signal(SIGNALS[fault])
        elif fault == "worker killed":
            self.workers[0].kill()
        elif fault == "scheduler lost":
            self._dask.scheduler.kill()
        elif fault == "S3 restarted":
            self._s3.stop()
            self._s3.start()
        else:
            with suppress(OSError), (out / "ballast").open("wb", buffering=0) as ballast:
                while ballast.write(bytes(4096)):
                    pass
        yield
        if fault == "disk full":
            (out / "ballast").unlink()
        if fault == "scheduler lost":
            for worker in self.workers:
                worker.kill()
                worker.wait()
            self._dask.start_scheduler()

    @contextmanager
    def _reading(self, stores, clean):
        over, wrong = threading.Event(), []

        def read():
            while not over.wait(0.25):
                for store, expected in zip(stores, clean, strict=True):
                    try:
                        ds = xr.open_zarr(store, chunks=None, consolidated=True).load()
                    except Exception:  # not there yet, or its server is down: it is told so, and sees nothing
                        continue
                    self.reads += 1
                    for name in "mask", "valid", "foreground_fraction", "time", "tensor":
                        if not np.array_equal(ds[name], expected[name][: len(ds[name])]):
                            wrong.append(f"{name} of {store}")

        reader = threading.Thread(target=read)
        reader.start()
        try:
            yield
        finally:
            over.set()
            reader.join()
        assert not wrong, f"the reader saw unfinished frames in {wrong}"


@contextmanager
def running(arguments):
    heeding = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}  # a background job ignores it
    with started(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True, **heeding) as run:
        yield run
    for pid in psutil.pids():
        with suppress(ProcessLookupError):
            assert os.getsid(pid) != run.pid, f"process {pid} is left over"


@contextmanager
def small_disk(folder):
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def main(count, first=0):
    warnings.simplefilter("ignore")
    os.environ.update(AWS_EC2_METADATA_DISABLED="true", PREFECT_API_URL="")
    outcomes, seed = Counter(), first
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        rig = Rig(stack, Path(folder))
        rig.bucket()  # before any worker, which must find the server in its environment
        while (done := outcomes.total()) < count:
            fault = FAULTS[done % len(FAULTS)]
            try:
                struck, status = rig.trial(seed, fault)
            except AssertionError:
                traceback.print_exc()
                struck, status = True, "FAILED"
            print(
                f"seed {seed}: {fault}, " + (f"exit status {status}" if struck else "too late, not counted"), flush=True
            )
            outcomes[fault, str(status)] += struck
            seed += 1
    for (fault, status), times in sorted((+outcomes).items()):
        print(f"{fault}, exit status {status}: {times}")
    assert not any(status == "FAILED" for _, status in outcomes)
    print(f"All {count} were mended. The reader opened a store {rig.reads:,} times, and saw no unfinished frame.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
