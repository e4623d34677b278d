"""The workers that a command's stores share, and how many tasks and stores may be in flight on them."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

from distributed import Client

from tensorbg_core.detector import Detector
from tensorbg_core.errors import TensorbgError, TransientError
from tensorbg_flows.cluster import clients as cluster
from tensorbg_flows.cluster.compiling import compile_once
from tensorbg_flows.cluster.concurrency import PATIENCE_SECONDS, OverlappingStores, StoreWork, Turn, thread_group
from tensorbg_flows.cluster.preflight import Probe, check_access, check_versions
from tensorbg_flows.cluster.tasks import TOPIC
from tensorbg_flows.config.request import StoreOptions
from tensorbg_flows.run.planner import Plan, Workload, plan, plan_here
from tensorbg_storage.backends.paths import S3Path, map_concurrently
from tensorbg_storage.footage.archive.recordings import Recording

log = logging.getLogger("tensorbg")

QUEUED = 2  # tasks in flight for each thread, which hides the time between them
WAITING_STORES = 4  # that are being opened, or have units still to submit
MOST_STORES = 64  # in flight; each holds a lease, and its timeline in memory
COUNT_SECONDS = 2  # between counts of the workers
DESERTED_SECONDS = 3600  # without any worker, which a batch queue may take to start more
LOST = "lost the Dask scheduler; once it is back, the same command resumes"
INDEXED_HERE = 4  # recordings, up to which the driver reads them itself


class Stopped(KeyboardInterrupt):
    """In the thread of a store, once the command has been interrupted."""


class Pool(ABC):
    """Each store's driver takes a slot for each task that it submits."""

    def __init__(self) -> None:
        self.reported: dict[str, int] = {}  # the frames done by each unit in flight
        self.addresses: list[str] = []  # of the workers, if they can be chosen between
        self.stopping = threading.Event()
        self._taken, self._slots = 0, threading.Lock()

    @abstractmethod
    def plan(self, workload: Workload, probe: Probe, options: StoreOptions) -> Plan:
        """Raises if the workers cannot do the work."""

    @abstractmethod
    def working(self, chosen: Plan, detector: Detector) -> AbstractContextManager[Client]: ...

    @abstractmethod
    def window(self) -> int:
        """The tasks that may be in flight."""

    def index(self, read: Callable[[Recording], Any], recordings: list[Recording]) -> Iterator[Any]:
        return (map_concurrently if isinstance(recordings[0].path, S3Path) else map)(read, recordings)

    def take(self, wanted: int) -> int:
        window = self.window()
        with self._slots:
            granted = max(min(wanted, window - self._taken), 0)
            self._taken += granted
            return granted

    def give(self, count: int) -> None:
        with self._slots:
            self._taken -= count

    def heed(self) -> None:
        if self.stopping.is_set():
            raise Stopped

    @contextmanager
    def store_queue(self) -> Iterator[Callable[[StoreWork], None]]:
        """Yield a function that starts the work on a store. All work has ended when the block is left."""
        yield lambda work: work(Turn())

    def _hear(self, event: tuple[float, tuple[str, int]]) -> None:
        _, (key, frames) = event
        if key in self.reported:
            self.reported[key] = frames


class Embedded(Pool):
    """Threads in this process, as many as each store's plan has memory for. So stores take turns."""

    _window = 0

    def plan(self, workload: Workload, probe: Probe, options: StoreOptions) -> Plan:
        return plan_here(workload, cluster.this_host(options.memory), tile=options.tile, workers=options.workers)

    @contextmanager
    def working(self, chosen: Plan, detector: Detector) -> Iterator[Client]:
        compile_once(
            detector, lambda: log.info("Compiling kernels for this processor; later runs with these settings skip this")
        )
        self._window = QUEUED * chosen.workers
        with cluster.embedded(chosen.workers) as client:
            client.subscribe_topic(TOPIC, self._hear)
            yield client

    def window(self) -> int:
        return self._window


class Existing(Pool):
    """A cluster that is already running. It is not called until there is work."""

    def __init__(self, options: StoreOptions, stack: ExitStack) -> None:
        super().__init__()
        self._options, self._stack, self._connecting = options, stack, threading.Lock()
        self._client: Client | None = None
        self._failure: TensorbgError | None = None
        self._threads, self._counted = 0, -float("inf")
        self._manned = time.monotonic()  # when it last had a worker
        self._checked: set[object] = set()
        self._stores = OverlappingStores(WAITING_STORES, MOST_STORES, self.heed)

    @property
    def client(self) -> Client:
        """After a failure every further store fails at once, until `try_again`."""
        with self._connecting:
            if self._failure:
                raise self._failure
            if self._client is None or self._client.status != "running":
                try:
                    client = self._stack.enter_context(cluster.existing(self._options))
                    cluster.wait_for_a_worker(client, self.heed)
                    check_versions(client)
                except TensorbgError as error:
                    self._failure = (
                        TransientError(LOST) if self._client and isinstance(error, TransientError) else error
                    )
                    raise self._failure from None
                self._manned = time.monotonic()
                client.subscribe_topic(TOPIC, self._hear)
                self._client = client
            return self._client

    def try_again(self) -> None:
        self._failure = None

    def plan(self, workload: Workload, probe: Probe, options: StoreOptions) -> Plan:
        client, places = self.client, (probe.folder.path.parent, *(path.parts[:3] for path, _ in probe.sources))
        try:
            while not (hosts := cluster.hosts_of(client, options.memory)):
                cluster.wait_for_a_worker(client, self.heed)
            if places not in self._checked:  # those that join later check themselves
                check_access(client, probe)
                self._checked.add(places)
        except OSError:
            raise TransientError(LOST) from None
        return plan(workload, list(hosts.values()), tile=options.tile, workers=options.workers)

    def working(self, chosen: Plan, detector: Detector) -> AbstractContextManager[Client]:
        return nullcontext(self.client)

    def window(self) -> int:
        """It follows the workers that join and leave. Only the window can hold a larger cluster to --workers."""
        if time.monotonic() - self._counted > COUNT_SECONDS and (client := self._client):
            self._counted = time.monotonic()
            try:
                workers = client.nthreads()
            except (OSError, RuntimeError, AttributeError):  # the last two from a client that has closed
                raise TransientError(LOST) from None
            if self._threads and not workers:
                log.warning("The cluster has no worker; waiting for one")
            self._threads, self.addresses = sum(workers.values()), list(workers)
            self._manned = self._counted if workers else self._manned
        if self._counted - self._manned > DESERTED_SECONDS:
            raise TransientError("the cluster has had no worker for an hour; start one, and the same command resumes")
        most = self._options.workers
        return most if most and most < self._threads else QUEUED * max(self._threads, 1)

    def index(self, read: Callable[[Recording], Any], recordings: list[Recording]) -> Iterator[Any]:
        """On the workers: one machine cannot read footage as fast as a thousand cores use it up."""
        if len(recordings) <= INDEXED_HERE:
            yield from super().index(read, recordings)
            return
        client, step = self.client, self._options.workers or len(recordings)
        for first in range(0, len(recordings), step):
            for future in client.map(read, recordings[first : first + step], key="index", pure=False, priority=2):
                while not future.done():
                    self.heed()
                    time.sleep(PATIENCE_SECONDS / 10)
                yield future.result() if future.status == "finished" else None

    @contextmanager
    def store_queue(self) -> Iterator[Callable[[StoreWork], None]]:
        with thread_group(MOST_STORES, self.stopping) as start:
            yield partial(self._stores.start, start)


class Pools:
    """One pool for each cluster that some options name."""

    def __init__(self, stack: ExitStack) -> None:
        self.stopping = threading.Event()
        self._stack, self._existing = stack, dict[object, Existing]()

    def of(self, options: StoreOptions) -> Pool:
        if not options.is_clustered:
            return Embedded()
        key = options.scheduler, options.scheduler_file, options.tls_cert, options.workers
        pool = self._existing.setdefault(key, Existing(options, self._stack))
        pool.stopping = self.stopping
        pool.try_again()
        return pool


@contextmanager
def open_pools() -> Iterator[Pools]:
    with ExitStack() as stack:
        yield Pools(stack)
