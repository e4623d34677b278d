"""The workers that a command's stores share, and how many tasks and stores may be in flight on them."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

from distributed import Client

from tensorbg_core.detector import Detector
from tensorbg_core.errors import TensorbgError, TransientError
from tensorbg_flows.cluster import clients, sizing
from tensorbg_flows.cluster.compiling import compile_once
from tensorbg_flows.cluster.concurrency import PATIENCE_SECONDS, OverlappingStores, StoreWork, Turn, thread_group
from tensorbg_flows.cluster.preflight import Probe, check_access, check_versions
from tensorbg_flows.cluster.processes import WorkerProcesses, worker_processes
from tensorbg_flows.cluster.tasks import TOPIC
from tensorbg_flows.config.request import StoreOptions
from tensorbg_flows.run.planner import Host, Plan, Workload, plan, plan_here
from tensorbg_storage.backends.paths import S3Path, map_concurrently
from tensorbg_storage.footage.archive.recordings import Recording

log = logging.getLogger("tensorbg")

TASKS_PER_THREAD = 2  # in flight, so that a thread never waits for its next task
WAITING_STORES = 4  # the most stores that are being opened, or still have units to submit
MOST_STORES = 64  # in flight; each holds a lease, and its timeline in memory
RECOUNT_SECONDS = 2  # how often the workers are counted
NO_WORKER_SECONDS = 3600  # how long to wait when all workers have gone; a batch queue may be slow to start more
MOST_INDEXED_LOCALLY = 4  # More recordings than this are indexed on the workers.
MOST_BYTES_INDEXED_LOCALLY = 2**30  # For more footage than this, worker processes are started to index it.
MOST_TRACKED_ON_THREADS = 4  # For more windows than this, worker processes are started to track them.
TRACKING_THREADS = 4  # More would only wait for Python's lock.
LOST = "lost the Dask scheduler; once it is back, the same command resumes"


class Stopped(KeyboardInterrupt):
    """Raised in the thread of each store once the command has been interrupted."""


class Pool(ABC):
    """The workers of a command. Each task in flight takes a slot, whichever store it belongs to."""

    def __init__(self) -> None:
        self.reported: dict[str, int] = {}  # the frames done by each unit in flight
        self.addresses: list[str] = []  # of the workers, unless they are threads of this process
        self._places: list[list[str]] = []
        self.stopping = threading.Event()
        self._taken, self._slots = 0, threading.Lock()

    @abstractmethod
    def plan(self, workload: Workload, probe: Probe, options: StoreOptions) -> Plan:
        """Divide the work into units that fit these workers. Raise if the workers cannot do it."""

    @abstractmethod
    def working(self, chosen: Plan, detector: Detector) -> AbstractContextManager[Client]:
        """Yield a client of workers that are ready for the plan."""

    @abstractmethod
    def tracking(self, windows: int) -> AbstractContextManager[tuple[Client, int] | None]:
        """Yield a client for tracking and how many windows it may have at once, or None to track in this thread."""

    @abstractmethod
    def window(self) -> int:
        """Return the number of slots, which is how many tasks may be in flight."""

    def index(self, read: Callable[[Recording], Any], recordings: list[Recording]) -> Iterator[Any]:
        return (map_concurrently if isinstance(recordings[0].path, S3Path) else map)(read, recordings)

    def next_place(self) -> list[str] | None:
        """Return the address of a process that has had no unit of this store yet, if the pool chooses places."""
        return self._places.pop() if self._places else None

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

    def _index_on(self, client: Client, read: Callable[[Recording], Any], recordings: list[Recording]) -> Iterator[Any]:
        """Yield what the workers read from each recording, or None where they failed."""
        for future in client.map(read, recordings, key="index", pure=False, priority=2):
            while not future.done():
                self.check_stopped()
                self.window()  # This replaces lost workers, or raises.
                time.sleep(PATIENCE_SECONDS / 10)
            yield future.result() if future.status == "finished" else None

    def _note_progress(self, event: tuple[float, tuple[str, int]]) -> None:
        _, (key, frames) = event
        if key in self.reported:
            self.reported[key] = frames


class EmbeddedPool(Pool):
    """This machine: threads of this process, or worker processes where they save more time than their start takes.

    A store's plan may use all of the memory, so stores run one at a time. Processes stay for the stores that follow.
    """

    def __init__(self, stack: ExitStack) -> None:
        super().__init__()
        self.options = StoreOptions()
        self._stack, self._window = stack, 0
        self._processes: WorkerProcesses | None = None
        self._can_start, self._on_processes = True, False
        self._seconds_lost = 0.0  # by doing without processes, so that many small stores start them too

    def plan(self, workload: Workload, probe: Probe, options: StoreOptions) -> Plan:
        host, self._on_processes = self._host(), False
        on_threads = plan_here(workload, host, tile=options.tile, workers=options.workers)
        on_processes = sizing.plan_on_processes(workload, host, options)
        running = len(self._processes or ())
        if on_processes and (saved := sizing.seconds_saved(on_threads, on_processes)) > 0:
            self._seconds_lost += saved
            if running or self._seconds_lost > sizing.START_SECONDS:
                count = min(max(sizing.busy_workers(on_processes), running), on_processes.workers)
                if self._have_processes(count, meanwhile=partial(_compile, workload.detector)):
                    self._on_processes = True
                    return on_processes
        if self._processes and on_threads.memory + running * clients.WORKER_BYTES > host.memory:
            self._processes.resize(0)
        return on_threads

    @contextmanager
    def working(self, chosen: Plan, detector: Detector) -> Iterator[Client]:
        self._window = TASKS_PER_THREAD * chosen.workers
        if self._on_processes and self._processes:
            self._places = [[address] for address in self.addresses]
            yield self._processes.client
            return
        _compile(detector)
        self._places = []
        with clients.embedded(chosen.workers) as client:
            client.subscribe_topic(TOPIC, self._note_progress)
            yield client

    @contextmanager
    def tracking(self, windows: int) -> Iterator[tuple[Client, int] | None]:
        """Tracking holds Python's lock most of the time, so each process gets one window at a time."""
        if windows == 1:  # Starting a cluster would take longer than the work.
            yield None
        elif processes := self._processes_for(windows, is_worth_starting=windows > MOST_TRACKED_ON_THREADS):
            yield processes.client, len(processes)
        else:
            threads = min(self.options.workers or TRACKING_THREADS, TRACKING_THREADS)
            with clients.embedded(threads) as client:
                yield client, threads

    def window(self) -> int:
        if self._processes:
            self._processes.replace_dead()
        return self._window

    def index(self, read: Callable[[Recording], Any], recordings: list[Recording]) -> Iterator[Any]:
        """Index much footage on worker processes, since one process would take as long as 64 cores then compute."""
        sizes = accumulate(map(_size_on_disk, recordings))
        if len(recordings) > MOST_INDEXED_LOCALLY and (
            processes := self._processes_for(len(recordings), any(size > MOST_BYTES_INDEXED_LOCALLY for size in sizes))
        ):
            return self._index_on(processes.client, read, recordings)
        return super().index(read, recordings)

    def _host(self) -> Host:
        """Describe this machine as it would be without the worker processes."""
        host = clients.this_host(self.options.memory)
        if self._processes and not self.options.memory:
            return replace(host, memory=host.memory + int(clients.SAFE_SHARE * self._processes.resident_memory()))
        return host

    def _processes_for(self, tasks: int, is_worth_starting: bool) -> WorkerProcesses | None:
        """Return the processes for some tasks that need little memory, or None if this process should do them."""
        wanted = max(len(self._processes or ()), tasks if is_worth_starting else 0)
        count = min(wanted, sizing.most_processes(self._host(), self.options))
        return self._processes if count and self._have_processes(count) else None

    def _have_processes(self, count: int, meanwhile: Callable[[], None] = lambda: None) -> bool:
        """Have `count` processes connected, or return False if they cannot start. Call `meanwhile` as they do."""
        if not self._can_start:
            return False
        try:
            if self._processes is None:
                self._processes = self._stack.enter_context(worker_processes())
                self._processes.client.subscribe_topic(TOPIC, self._note_progress)
            if count > len(self._processes):
                log.info("Using %d worker processes", count)
            self._processes.resize(count)
            meanwhile()
            self.addresses = self._processes.wait_until_connected()
        except OSError as error:
            log.warning("Worker processes cannot start (%s), so threads do the work, on fewer cores", error)
            self._can_start = False
            if self._processes:
                self._processes.resize(0)
        return self._can_start


def _compile(detector: Detector) -> None:
    compile_once(
        detector, lambda: log.info("Compiling kernels for this processor; later runs with these settings skip this")
    )


def _size_on_disk(recording: Recording) -> int:
    """Return the bytes of a video file on a disk. Threads index the others well, as that is mostly waiting."""
    with suppress(OSError):
        return 0 if recording.images or isinstance(recording.path, S3Path) else recording.path.stat().st_size
    return 0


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
        step = self._options.workers or len(recordings)
        for first in range(0, len(recordings), step):
            yield from self._index_on(self.client, read, recordings[first : first + step])

    def tracking(self, windows: int) -> AbstractContextManager[tuple[Client, int]]:
        return nullcontext((self.client, self.window()))

    @contextmanager
    def store_queue(self) -> Iterator[Callable[[StoreWork], None]]:
        with thread_group(MOST_STORES, self.stopping) as start:
            yield partial(self._stores.start, start)


class Pools:
    """One pool for this machine, and one for each cluster that some options name."""

    def __init__(self, stack: ExitStack) -> None:
        self.stopping = threading.Event()
        self._stack, self._existing = stack, dict[object, ExistingPool]()
        self._embedded = EmbeddedPool(stack)

    def of(self, options: StoreOptions) -> Pool:
        if not options.is_clustered:
            self._embedded.options = options
            return self._embedded
        key = options.scheduler, options.scheduler_file, options.tls_cert, options.workers
        pool = self._existing.setdefault(key, ExistingPool(options, self._stack))
        pool.stopping = self.stopping
        pool.try_again()
        return pool


@contextmanager
def open_pools() -> Iterator[Pools]:
    with ExitStack() as stack:
        yield Pools(stack)
