"""The Dask cluster of a run: threads in this process, or one that is already running."""

import json
import logging
import os
import re
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import dask
from distributed import Client, Scheduler, Security, SpecCluster, Worker
from distributed.comm import inproc
from threadpoolctl import threadpool_limits

from tensorbg_core.errors import TensorbgError, TransientError
from tensorbg_flows.cluster.machine import resident_memory, usable_cores, usable_memory
from tensorbg_flows.config.request import StoreOptions
from tensorbg_flows.run.planner import Host
from tensorbg_storage.backends.paths import expand_user

log = logging.getLogger("tensorbg")

LOADED_BYTES = 300 * 2**20  # what a process gains from loading the libraries and compiling the kernels
WORKER_BYTES = 500 * 2**20  # what a worker process holds after that
SAFE_SHARE = 0.8  # of a memory limit; Dask pauses a worker that holds more
CONNECT_SECONDS = 10
WORKER_SECONDS = 300  # long enough for an autoscaler to start one

QUIET = {
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.large-graph-warning-threshold": "1 TB",  # Nothing crosses a network here.
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.scheduler.http.routes": [],
    "distributed.scheduler.worker-ttl": None,  # A laptop that sleeps has not lost its worker.
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}


def this_host(memory: int | None = None) -> Host:
    """Describe this machine for the planner. `memory` is the user's limit in bytes, if any."""
    return Host(usable_cores(), memory or int(SAFE_SHARE * usable_memory()), resident_memory() + LOADED_BYTES)


@contextmanager
def private_options() -> Iterator[dict[str, Any]]:
    """Yield the options that keep other users out of a scheduler or a worker that a run starts.

    Both always serve HTTP, by default on every interface. Here it is loopback, and `QUIET` leaves it no routes.
    Both also put their scratch folder first on Python's path. By default that lies in a folder that all users share,
    whose owner could put other modules there.
    """
    with tempfile.TemporaryDirectory(prefix="tensorbg-dask-", ignore_cleanup_errors=True) as folder:
        yield {"dashboard": False, "dashboard_address": "127.0.0.1:0", "local_directory": folder}


@contextmanager
def embedded(threads: int) -> Iterator[Client]:
    """Start a cluster of one worker in this process. It has no port for tasks, so nobody else can submit any."""
    _label_inproc_as_loopback()
    with private_options() as private, dask.config.set(QUIET), silenced_logs(), threadpool_limits(1):
        closed = private | {"protocol": "inproc://"}
        # The planner keeps memory in bounds; Dask would count all of the user's own data and pause.
        worker = {"cls": Worker, "options": closed | {"nthreads": threads, "memory_limit": 0}}
        scheduler = {"cls": Scheduler, "options": closed}
        with SpecCluster({0: worker}, scheduler) as cluster, Client(cluster, set_as_default=False) as client:
            yield client


def _label_inproc_as_loopback() -> None:
    """Dask looks up this machine's address only to label in-process connections, and warns when it is offline.

    No public setting prevents that, so this sets a private attribute.
    """
    inproc.global_manager._ip = inproc.global_manager._ip or "127.0.0.1"


@contextmanager
def silenced_logs() -> Iterator[None]:
    """Quiet Dask's loggers. Its `silence_logs` misses the handler that Prefect gives the root logger."""
    levels = {logger: logger.level for logger in map(logging.getLogger, ("distributed", "distributed.client"))}
    for logger in levels:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


@contextmanager
def existing(options: StoreOptions) -> Iterator[Client]:
    """Connect to the running scheduler that the options name, or raise a `TransientError`."""
    address, security = _address(options), _security(options)
    if "://" not in address and security.require_encryption:
        address = f"tls://{address}"
    with silenced_logs():
        try:
            client = Client(address, security=security, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            remedy = "and --tls-ca-file, --tls-cert and --tls-key" if address.startswith("tls:") else "or leave it out"
            cause = re.sub(r"in <.*>: ", "", str(error.__cause__ or error))
            raise TransientError(
                f"cannot reach a Dask scheduler at {address} ({cause}); check the address, {remedy}"
            ) from None
        try:
            yield client
        finally:
            with suppress(Exception):  # Closing raises whatever ended the client's attempts to reconnect.
                client.close(timeout=CONNECT_SECONDS / 3)


def _address(options: StoreOptions) -> str:
    """Return the scheduler's address. We read its file ourselves, because Dask would wait for ever for one."""
    if options.scheduler and not options.scheduler.lower().endswith(".json"):
        return options.scheduler
    path, deadline = options.scheduler_file or expand_user(options.scheduler or ""), time.monotonic() + CONNECT_SECONDS
    while True:
        try:
            return str(json.loads(path.read_bytes())["address"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            if time.monotonic() > deadline:
                reason = error.strerror if isinstance(error, OSError) else "it holds no address"
                raise TransientError(f"cannot read the scheduler file {path}: {reason}; start the scheduler") from None
            time.sleep(0.2)


def _security(options: StoreOptions) -> Security:
    files = {"tls_ca_file": options.tls_ca_file, "tls_client_cert": options.tls_cert, "tls_client_key": options.tls_key}
    given = {name: str(path) for name, path in files.items() if path}
    for path in given.values():
        if not os.access(path, os.R_OK):
            raise TensorbgError(f"cannot read the TLS file {path}; check its path and its permissions")
    return Security(require_encryption=bool(given) or None, **given)


def wait_for_a_worker(client: Client, check_stopped: Callable[[], None]) -> None:
    """Wait until the cluster has a worker. `check_stopped` raises if the command has been interrupted."""
    deadline = time.monotonic() + WORKER_SECONDS
    if not client.nthreads():
        log.info("Waiting for the cluster's first worker")
    while not client.nthreads():
        check_stopped()
        if time.monotonic() > deadline:
            raise TransientError(f"the cluster has had no worker for {WORKER_SECONDS} s; start one")
        time.sleep(0.2)


def hosts_of(client: Client, memory: int | None = None) -> dict[str, Host]:
    """Describe the workers of an existing cluster for the planner, by address, each with at most `memory` bytes."""
    workers = client.scheduler_info(n_workers=-1)["workers"]
    unlimited = [address for address, worker in workers.items() if not worker["memory_limit"]]
    free = client.run(usable_memory, workers=unlimited, on_error="ignore") if unlimited else {}
    neighbours = Counter(worker["host"] for worker in workers.values())
    hosts = {}
    for address, worker in workers.items():
        limit = worker["memory_limit"] or free.get(address, 2**62) // neighbours[worker["host"]]
        hosts[address] = Host(worker["nthreads"], min(memory or limit, int(SAFE_SHARE * limit)), WORKER_BYTES)
    return hosts
