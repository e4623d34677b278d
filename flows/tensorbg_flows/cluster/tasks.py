"""The two tasks that run on Dask workers. Either may run twice, late, or never finish, and do no harm."""

import hashlib
import pickle
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice, takewhile
from typing import NamedTuple, TypeVar
from weakref import WeakValueDictionary

from distributed import get_worker

from tensorbg_core.detector import Detector, Piece
from tensorbg_core.errors import TensorbgError, TransientError
from tensorbg_core.image.tiles import Box
from tensorbg_flows.cluster.compiling import compile_once
from tensorbg_flows.cluster.machine import keep_freed_memory
from tensorbg_flows.cluster.preflight import Probe, Versions, differences, versions
from tensorbg_storage.backends.folder import Folder
from tensorbg_storage.store.reading import CheckedFiles
from tensorbg_storage.store.receipts import has_receipt
from tensorbg_storage.store.schema import FORMAT, Layout
from tensorbg_storage.store.scratch import Scratch
from tensorbg_storage.store.shard import shard_memory, write_shard

SPILL_BYTES = 4 * 2**20  # the size of one spilled file of every tile together, since a finish task holds them all
PULSE_SECONDS = 0.25  # how often a task checks that it is still wanted
REMOTE_CHECK_SECONDS = 5  # how often a task checks that its run is still open, if that takes a request to S3
TOPIC = "tensorbg"  # for the progress of units. All runs share it, because a scheduler never forgets a topic.

T = TypeVar("T")
_loading_locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
_choosing_lock = threading.Lock()


@dataclass(frozen=True)
class Job:
    """What all the tasks of a run have in common."""

    detector: Detector
    layout: Layout
    tiles: Sequence[Box]
    report_seconds: float  # between a unit's reports of progress
    destination: Folder  # the store, or the subfolder in which a replacement waits
    kept: dict[int, range]  # by shard: its first frames, whose results are copied from the store
    old_layout: Layout  # of those results

    def stores_itself(self, frames: range, shard: range) -> bool:
        """Whether a unit for these frames has all of a shard, and so writes it with no finish task."""
        return len(self.tiles) == 1 and frames.start <= shard.start and shard.stop <= frames.stop


class Ticket(NamedTuple):
    """Tells a task where its job is. A job indexes thousands of files, so it is kept in the store and not sent."""

    scratch: Scratch
    digest: str  # so that whoever can write to the store cannot make workers unpickle something else
    versions: Versions
    probe: Probe

    @classmethod
    def of(cls, scratch: Scratch, job: bytes, probe: Probe) -> "Ticket":
        return cls(scratch, hashlib.sha256(job).hexdigest(), versions(), probe)


class UnfitWorker(TransientError):
    """A worker cannot do a run's tasks, though others may. Its arguments are its address and the reason."""

    def __str__(self) -> str:
        return "the worker {} {}".format(*self.args)


def _job(ticket: Ticket) -> Job:
    """Load a run's job once for all threads, so that their units can share work."""
    with _choosing_lock:
        lock = _loading_locks.setdefault(ticket.digest, threading.Lock())
    with lock:  # Each run has its own, so that one whose server has stalled holds up no other.
        return _load_job(ticket)


@lru_cache(4)
def _load_job(ticket: Ticket) -> Job:
    """Check that this worker can do the run's tasks, as it may have joined since the run began, and read the job."""
    ticket.probe.assume_reachable()
    if fault := differences(ticket.versions, versions()) or ticket.probe.fault():
        raise UnfitWorker(get_worker().address, fault)
    content = ticket.scratch.folder.get(ticket.scratch.marker)
    if content is None or hashlib.sha256(content).hexdigest() != ticket.digest:
        raise _not_found(ticket.scratch)
    job: Job = pickle.loads(content)
    keep_freed_memory()
    compile_once(job.detector)
    return job


def spill_memory(layout: Layout) -> int:
    """Estimate the bytes that `unit` needs to spill: a full file and one more frame, as arrays and as packed copies."""
    return 3 * (SPILL_BYTES + layout.field_bytes)


def finish_memory(detector: Detector, layout: Layout) -> int:
    """Estimate the peak bytes of `finish`."""
    return spill_memory(layout) + detector.join_memory() + shard_memory(layout)


def unit(ticket: Ticket, tile: int, frames: range) -> dict[int, list[str]]:
    """Compute one tile for one segment. Returns the keys of the spilled pieces, by the first frame of their shard."""
    job, scratch = _job(ticket), ticket.scratch
    heartbeat = _Heartbeat(scratch, job.report_seconds)
    heartbeat.check()
    limit = SPILL_BYTES * job.tiles[tile].area // Box.whole(job.layout.shape).area
    shards = job.layout.shards_of(frames)
    done = list(takewhile(partial(has_receipt, job.destination), shards))  # by an earlier try of this unit
    keys: dict[int, list[str]] = {shard.start: [] for shard in done}
    if len(done) == len(shards):
        return keys
    rest = range(max(frames.start, shards[len(done)].start), frames.stop)
    with closing(job.detector.run(job.tiles[tile], rest, heartbeat)) as running:
        pieces = heartbeat.counting(running)
        for shard in shards[len(done) :]:
            part = islice(pieces, min(shard.stop, frames.stop) - max(shard.start, frames.start))
            if stored := has_receipt(job.destination, shard):
                deque(part, 0)  # the model must pass through these frames, but none is kept
            if not job.stores_itself(frames, shard):
                keys[shard.start] = scratch.spill(tile, part, limit)
            elif not stored:
                _store(job, scratch, shard, zip(part), heartbeat)
    return keys


def finish(ticket: Ticket, shard: range, keys: Sequence[Sequence[str]]) -> None:
    """Join and store one shard, given the keys of each tile's pieces in order of time."""
    job, scratch = _job(ticket), ticket.scratch
    heartbeat = _Heartbeat(scratch, job.report_seconds)
    heartbeat.check()
    try:
        if not has_receipt(job.destination, shard):
            _store(job, scratch, shard, heartbeat.counting(zip(*map(scratch.pieces, keys), strict=True)), heartbeat)
    except FileNotFoundError:
        if not has_receipt(job.destination, shard):  # If it has one, another copy of this task used the pieces.
            raise
    scratch.release(key for tile in keys for key in tile)


def _store(
    job: Job, scratch: Scratch, shard: range, frames: Iterable[Sequence[Piece]], heartbeat: "_Heartbeat"
) -> None:
    results = (job.detector.join(job.tiles, pieces) for pieces in frames)
    if shard.start in job.kept:
        old = CheckedFiles(scratch.folder, job.old_layout, FORMAT).results(job.kept[shard.start])
        results = (next(old, result) for result in results)
    write_shard(job.destination, job.layout, shard, results, heartbeat.check)


def _not_found(scratch: Scratch) -> TransientError:
    return TransientError(
        f"the worker {get_worker().address} does not find this run in {scratch.folder.path}; "
        "the store must stay in place, where all workers see it at the same path"
    )


class _Heartbeat:
    """A task's link with the driver: it reports progress, and stops the task when nobody wants it any more."""

    def __init__(self, scratch: Scratch, report_seconds: float) -> None:
        self._scratch, self._worker = scratch, get_worker()
        self._key, self._frames = self._worker.get_current_task(), 0
        check_seconds = REMOTE_CHECK_SECONDS if scratch.folder.is_remote else PULSE_SECONDS
        self._pauses = {self._check_task: PULSE_SECONDS, self.check: check_seconds, self._report: report_seconds}
        self._last = dict.fromkeys(self._pauses, time.monotonic())

    def __call__(self) -> None:
        now = time.monotonic()
        for duty, pause in self._pauses.items():
            if now - self._last[duty] >= pause:
                self._last[duty] = now
                duty()

    def counting(self, frames: Iterator[T]) -> Iterator[T]:
        """Yield the frames, and count each as progress."""
        for frame in frames:
            self._frames += 1
            self()
            yield frame

    def check(self) -> None:
        self._check_task()
        if not self._scratch.is_open():
            raise _not_found(self._scratch)

    def _check_task(self) -> None:
        # Dask cannot stop a thread: it only marks the task, for instance when the driver has been killed.
        task = self._worker.state.tasks.get(self._key)
        if task is not None and task.state == "cancelled":
            raise TensorbgError("the run was stopped; run the same command again to resume")

    def _report(self) -> None:
        if self._frames:
            self._worker.log_event(TOPIC, (self._key, self._frames))
