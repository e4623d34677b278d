"""Worker processes on this machine, one for each core, since threads wait for each other at Python's lock.

Dask's own `LocalCluster` starts them with `multiprocessing`, which runs the user's script again in each. These are
plain subprocesses. The scheduler is in this process, on loopback, and accepts only credentials that are made for it.
"""

import os
import pickle
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import dask
import fsspec.config
import psutil
from distributed import Client, Scheduler, Security, SpecCluster

from tensorbg_core.errors import TransientError
from tensorbg_flows.cluster.clients import QUIET, private_options, silenced_logs
from tensorbg_flows.cluster.worker_process import Briefing

CONNECT_SECONDS = 120  # Many processes that import from a network disk at once are slow.
RESTARTS = 5  # for each process and store. Dask gives up sooner on a task that kills its workers.
PROGRAM = "from tensorbg_flows.cluster.worker_process import main; main()"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class WorkerProcesses:
    """The processes that work for one scheduler, each under the name that the scheduler knows it by."""

    def __init__(self, client: Client, options: dict[str, Any]) -> None:
        """`options` are those that the scheduler and its workers have in common."""
        self.client, self._options = client, options
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._restarts = 0

    def __len__(self) -> int:
        return len(self._running)

    def resize(self, count: int) -> None:
        """Start or stop processes until there are `count`. It does not wait for new ones to connect."""
        self._restarts = 0
        self._stop([*self._dead(), *list(self._running)[count:]])
        while len(self) < count:
            self._start()

    def wait_until_connected(self) -> list[str]:
        """Return the addresses of the workers once all have connected. Raise `ChildProcessError` if one cannot."""
        deadline = time.monotonic() + CONNECT_SECONDS
        while True:
            workers = self.client.scheduler_info(n_workers=-1)["workers"]
            addresses = [address for address, worker in workers.items() if worker["name"] in self._running]
            if len(addresses) == len(self):
                return addresses
            if dead := self._dead():
                raise ChildProcessError(f"one ended with status {self._running[dead[0]].returncode}")
            if time.monotonic() > deadline:
                raise ChildProcessError(f"they did not connect within {CONNECT_SECONDS} s")
            time.sleep(0.05)

    def replace_dead(self) -> None:
        """Start a process for each that has died, for instance because the machine ran out of memory."""
        for name in self._dead():
            self._restarts += 1
            if self._restarts > RESTARTS * len(self):
                raise TransientError("worker processes died again and again; try fewer --workers")
            self._stop([name])
            self._start()

    def resident_memory(self) -> int:
        """Return the bytes that the processes hold, apart from the libraries that they share."""
        total = 0
        for process in self._running.values():
            with suppress(psutil.Error):
                memory = psutil.Process(process.pid).memory_info()
                total += memory.rss - getattr(memory, "shared", 0)
        return total

    def _dead(self) -> list[str]:
        return [name for name, process in self._running.items() if process.poll() is not None]

    def _start(self) -> None:
        name = uuid.uuid4().hex
        options = self._options | {
            "scheduler_ip": self.client.scheduler.address,
            "name": name,
            "nthreads": 1,  # On small frames, two threads would keep Python's lock busy for over half of the time.
            "memory_limit": 0,  # The planner keeps memory in bounds.
        }
        # With -P and this path, the worker imports the same modules as this process.
        environment = os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(str, filter(None, sys.path)))}
        with _blocking_ctrl_c():
            self._running[name] = process = subprocess.Popen(
                [sys.executable, "-P", "-c", PROGRAM], 0, stdin=subprocess.PIPE, env=environment
            )
        with suppress(BrokenPipeError):  # It has died already, which the callers notice.
            assert process.stdin
            pickle.dump(Briefing(options, QUIET, fsspec.config.conf), process.stdin)

    def _stop(self, names: list[str]) -> None:
        stopping = [self._running.pop(name) for name in set(names)]
        for process in stopping:
            process.kill()
        for process in stopping:
            process.communicate()


@contextmanager
def worker_processes() -> Iterator[WorkerProcesses]:
    """Start a scheduler with no worker yet. Leaving the block stops it and all of its processes."""
    security = Security.temporary()
    with private_options() as private, dask.config.set(QUIET), silenced_logs():
        options = private | {"protocol": "tls", "host": "127.0.0.1", "security": security}
        with (
            SpecCluster({}, {"cls": Scheduler, "options": options | {"port": 0}}, security=security) as cluster,
            closing(Client(cluster, security=security, set_as_default=False)) as client,
        ):
            client.forward_logging("tensorbg")
            processes = WorkerProcesses(client, options)
            try:
                yield processes
            finally:
                processes.resize(0)


@contextmanager
def _blocking_ctrl_c() -> Iterator[None]:
    """A terminal sends Ctrl-C to every process of a command. Those started in this block never see it."""
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)
