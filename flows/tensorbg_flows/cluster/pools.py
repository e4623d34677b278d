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
from tensorbg_flows.cluster import clients
from tensorbg_flows.cluster.compiling import compile_once
from tensorbg_flows.cluster.concurrency import PATIENCE_SECONDS, OverlappingStores, StoreWork, Turn, thread_group
from tensorbg_flows.cluster.preflight import Probe, check_access, check_versions
from tensorbg_flows.cluster.tasks import TOPIC
from tensorbg_flows.config.request import StoreOptions
from tensorbg_flows.run.planner import Plan, Workload, plan, plan_here
from tensorbg_storage.backends.paths import S3Path, map_concurrently
from tensorbg_storage.footage.archive.recordings import Recording

log = logging.getLogger("tensorbg")

TASKS_PER_THREAD = 2  # in flight, so that a thread never waits for its next task
WAITING_STORES = 4  # the most stores that are being opened, or still have units to submit
MOST_STORES = 64  # in flight; each holds a lease, and its timeline in memory
RECOUNT_SECONDS = 2  # how often the workers are counted
NO_WORKER_SECONDS = 3600  # how long to wait when all workers have gone; a batch queue may be slow to start more
MOST_INDEXED_LOCALLY = 4  # More recordings than this are indexed on the workers.
LOST = "lost the Dask scheduler; once it is back, the same command resumes"


class Stopped(KeyboardInterrupt):
    """Raised in the thread of each store once the command has been interrupted."""


class Pool(ABC):
    """The workers of a command. Each task in flight takes a slot, whichever store it belongs to."""

    def __init__(self) -> None:
        self.reported: dict[str, int] = {}  # the frames done by each unit in flight
        self.addresses: list[str] = []  # of the workers of an existing cluster
        self.stopping = threading.Event()
        self._taken, self._slots = 0, threading.Lock()

    @abstractmethod
    def plan(self, workload: Workload, probe: Probe, options: StoreOptions) -> Plan:
        """Divide the work into units that fit these workers. Raise if the workers cannot do it."""

    @abstractmethod
    def working(self, chosen: Plan, detector: Detector) -> AbstractContextManager[Client]:
        """Yield a client of workers that are ready for the plan."""

    @abstractmethod
    def window(self) -> int:
        """Return the number of slots, which is how many tasks may be in flight."""

    def index(self, read: Callable[[Recording], Any], recordings: list[Recording]) -> Iterator[Any]:
        return (map_concurrently if isinstance(recordings[0].path, S3Path) else map)(read, recordings)

    def take_slots(self, wanted: int) -> int:
        """Take as many of the wanted slots as are free, and return their number."""
        window = self.window()
        with self._slots:
            granted = max(min(wanted, window - self._taken), 0)
            self._taken += granted
            return granted

    def free_slots(self, count: int) -> None:
        with self._slots:
            self._taken -= count

    def check_stopped(self) -> None:
        """Raise `Stopped` if the command has been interrupted."""
        if self.stopping.is_set():
            raise Stopped

    @contextmanager
    def store_queue(self) -> Iterator[Callable[[StoreWork], None]]:
        """Yield a function that starts the work on a store. All work has ended when the block is left."""
        yield lambda work: work(Turn())

    def _note_progress(self, event: tuple[float, tuple[str, int]]) -> None:
        _, (key, frames) = event
        if key in self.reported:
            self.reported[key] = frames


class EmbeddedPool(Pool):
    """Threads in this process, as many as a store's plan has memory for. Stores therefore run one at a time."""

    _window = 0

    def plan(self, workload: Workload, probe: Probe, options: StoreOptions) -> Plan:
        return plan_here(workload, clients.this_host(options.memory), tile=options.tile, workers=options.workers)

    @contextmanager
    def working(self, chosen: Plan, detector: Detector) -> Iterator[Client]:
        compile_once(
            detector, lambda: log.info("Compiling kernels for this processor; later runs with these settings skip this")
        )
        self._window = TASKS_PER_THREAD * chosen.workers
        with clients.embedded(chosen.workers) as client:
            client.subscribe_topic(TOPIC, self._note_progress)
            yield client

    def window(self) -> int:
        return self._window


class ExistingPool(Pool):
    """A cluster that is already running. The connection is made only when there is work for it."""

    def __init__(self, options: StoreOptions, stack: ExitStack) -> None:
        super().__init__()
        self._options, self._stack, self._connecting = options, stack, threading.Lock()
        self._client: Client | None = None
        self._failure: TensorbgError | None = None
        self._threads, self._counted = 0, -float("inf")
        self._last_worker_seen = time.monotonic()
        self._checked: set[object] = set()
        self._stores = OverlappingStores(WAITING_STORES, MOST_STORES, self.check_stopped)

    @property
    def client(self) -> Client:
        """Connect, if need be. After a failure, raise the same error at once until `try_again` is called."""
        with self._connecting:
            if self._failure:
                raise self._failure
            if self._client is None or self._client.status != "running":
                try:
                    client = self._stack.enter_context(clients.existing(self._options))
                    clients.wait_for_a_worker(client, self.check_stopped)
                    check_versions(client)
                except TensorbgError as error:
                    self._failure = (
                        TransientError(LOST) if self._client and isinstance(error, TransientError) else error
                    )
                    raise self._failure from None
                self._last_worker_seen = time.monotonic()
                client.subscribe_topic(TOPIC, self._note_progress)
                self._client = client
            return self._client

    def try_again(self) -> None:
        self._failure = None

    def plan(self, workload: Workload, probe: Probe, options: StoreOptions) -> Plan:
        client, places = self.client, (probe.folder.path.parent, *(path.parts[:3] for path, _ in probe.sources))
        try:
            while not (hosts := clients.hosts_of(client, options.memory)):
                clients.wait_for_a_worker(client, self.check_stopped)
            if places not in self._checked:  # Workers that join later check themselves.
                check_access(client, probe)
                self._checked.add(places)
        except OSError:
            raise TransientError(LOST) from None
        return plan(workload, list(hosts.values()), tile=options.tile, workers=options.workers)

    def working(self, chosen: Plan, detector: Detector) -> AbstractContextManager[Client]:
        return nullcontext(self.client)

    def window(self) -> int:
        """The number follows the workers that join and leave, and limits a larger cluster to --workers tasks."""
        if time.monotonic() - self._counted > RECOUNT_SECONDS and (client := self._client):
            self._counted = time.monotonic()
            try:
                workers = client.nthreads()
            except (OSError, RuntimeError, AttributeError):  # A closed client raises the last two.
                raise TransientError(LOST) from None
            if self._threads and not workers:
                log.warning("The cluster has no worker; waiting for one")
            self._threads, self.addresses = sum(workers.values()), list(workers)
            self._last_worker_seen = self._counted if workers else self._last_worker_seen
        if self._counted - self._last_worker_seen > NO_WORKER_SECONDS:
            raise TransientError("the cluster has had no worker for an hour; start one, and the same command resumes")
        most = self._options.workers
        return most if most and most < self._threads else TASKS_PER_THREAD * max(self._threads, 1)

    def index(self, read: Callable[[Recording], Any], recordings: list[Recording]) -> Iterator[Any]:
        """Index on the workers, because one machine cannot read footage fast enough for a large cluster."""
        if len(recordings) <= MOST_INDEXED_LOCALLY:
            yield from super().index(read, recordings)
            return
        client, step = self.client, self._options.workers or len(recordings)
        for first in range(0, len(recordings), step):
            for future in client.map(read, recordings[first : first + step], key="index", pure=False, priority=2):
                while not future.done():
                    self.check_stopped()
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
        self._stack, self._existing = stack, dict[object, ExistingPool]()

    def of(self, options: StoreOptions) -> Pool:
        if not options.is_clustered:
            return EmbeddedPool()
        key = options.scheduler, options.scheduler_file, options.tls_cert, options.workers
        pool = self._existing.setdefault(key, ExistingPool(options, self._stack))
        pool.stopping = self.stopping
        pool.try_again()
        return pool


@contextmanager
def open_pools() -> Iterator[Pools]:
    with ExitStack() as stack:
        yield Pools(stack)
