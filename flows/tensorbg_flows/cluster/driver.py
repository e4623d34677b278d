"""Feeding one store's plan to a Dask cluster, and publishing what it finishes."""

import logging
import queue
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from distributed import Client, Future

from tensorbg_core.errors import TensorbgError
from tensorbg_flows.cluster.concurrency import PATIENCE_SECONDS
from tensorbg_flows.cluster.pools import Pool
from tensorbg_flows.cluster.tasks import Job, Ticket, UnfitWorker, finish, unit

log = logging.getLogger("tensorbg")

Progress = Callable[[float, int], None]  # frames done in this run, and frames to do

PUBLISH_SECONDS = 1.0  # the least time between publications, since each rewrites the metadata
PUBLISH_SHARE = 0.05  # the most of a run's time that publishing may take
PROGRESS_SECONDS = 0.05
BATCHES = 16  # The pool's slots are filled in about this many calls. The units of one call may start in any order.


class _Task(NamedTuple):
    """A unit, which computes one tile of a segment, or a finish task, which joins and stores a shard."""

    tile: int | None  # None for a finish task
    frames: range


class _Spill(NamedTuple):
    """The files in which a unit left its pieces of one shard."""

    tile: int
    first_frame: int  # of the unit
    keys: list[str]


class Driver:
    """Submits a store's units, and then a finish task for each shard whose pieces are all spilled.

    Each task takes one of the pool's slots, so memory here and in the scheduler does not grow with the footage.
    """

    def __init__(
        self, client: Client, pool: Pool, ticket: Ticket, job: Job, segments: Sequence[range], pending: Sequence[range]
    ) -> None:
        self._client, self._pool, self._ticket, self._job = client, pool, ticket, job
        self._units: Iterator[_Task] = (_Task(tile, frames) for frames in segments for tile in range(len(job.tiles)))
        self._unsubmitted = len(segments) * len(job.tiles)
        self._unfit, self._refusals = set[str](), 0
        self._unfinished = {shard.start: shard for shard in pending}  # rising
        self._total = sum(map(len, pending))
        self._awaited = Counter(shard.start for frames in segments for shard in job.layout.shards_of(frames))
        self._spilled: dict[int, list[_Spill]] = defaultdict(list)
        self._joinable: deque[range] = deque()
        self._flying: dict[Future, _Task] = {}
        self._ended: queue.SimpleQueue[Future] = queue.SimpleQueue()
        self._pixels_done = 0  # by the units that have ended
        self._pixels = sum(map(len, segments)) * sum(tile.area for tile in job.tiles)
        self._published = pending[0].start
        self._rank = -time.time()  # stores that began earlier come first

    def run(self, progress: Progress, publish: Callable[[int], None], submitted: Callable[[], None]) -> None:
        """Run until every shard has its receipt. What is finished is published, even after a failure.

        `publish` is called with the number of first frames that are stored, and `submitted` once no unit is waiting.
        """
        publish_due = progress_due = time.monotonic()
        try:
            while self._unfinished:
                self._pool.check_stopped()
                self._submit()
                if not self._unsubmitted:
                    submitted()
                self._collect_ended()
                if (now := time.monotonic()) >= publish_due and self._publish(publish):
                    publish_due = now + PUBLISH_SECONDS * max(1, (time.monotonic() - now) / PUBLISH_SHARE)
                if now >= progress_due or not self._unfinished:
                    progress_due = now + PROGRESS_SECONDS * PUBLISH_SECONDS
                    progress(self._frames_done(), self._total)
        except BaseException:
            for future in list(self._flying):
                self._forget(future)
            with suppress(OSError, TensorbgError):  # report the first fault, and not this one
                self._publish(publish)
            raise
        self._publish(publish)

    def _submit(self) -> None:
        while self._joinable and self._pool.take_slots(1):
            self._start(finish, [_Task(None, self._joinable.popleft())], priority=1)
        while self._unsubmitted:
            # Neighbouring units have most of their samples in common, which they share if they are in one process.
            place = self._pool.next_place()
            wanted = 1 if place else 1 + self._pool.window() // BATCHES
            if not (count := self._pool.take_slots(min(self._unsubmitted, wanted))):
                break
            self._unsubmitted -= count
            batch = list(islice(self._units, count))
            self._start(unit, batch, self._rank - batch[0].frames.start / self._job.layout.count, place)

    def _start(
        self, function: Callable[..., Any], tasks: Sequence[_Task], priority: float, place: list[str] | None = None
    ) -> None:
        name = f"{self._refusals}-{self._ticket.scratch.run}"  # Dask may still remember the key of a failed task
        keys = [f"{function.__name__}-{frames.start}-{tile or 0}-{name}" for tile, frames in tasks]
        arguments = [(frames, self._keys(frames)) if tile is None else (tile, frames) for tile, frames in tasks]
        columns = [self._ticket] * len(keys), *zip(*arguments, strict=True)
        fit = [address for address in self._pool.addresses if address not in self._unfit] if self._unfit else place
        options: dict[str, Any] = {"key": keys, "priority": priority, "workers": fit, "allow_other_workers": bool(fit)}
        try:
            futures = self._client.map(function, *columns, **options)
        except BaseException:
            self._pool.free_slots(len(keys))
            raise
        self._pool.reported |= dict.fromkeys(keys, 0)
        for future, task in zip(futures, tasks, strict=True):
            self._flying[future] = task
            future.add_done_callback(self._ended.put)

    def _requeue_if_refused(self, future: Future) -> bool:
        """If an unfit worker has refused this task, queue it for the others and return True. Raise if none is left."""
        if future.status != "error" or not isinstance(refusal := future.exception(), UnfitWorker):
            return False
        if refusal.args[0] not in self._unfit:
            self._unfit.add(refusal.args[0])
            log.warning("Passing over a worker: %s", refusal)
        if self._unfit.issuperset(self._pool.addresses):
            raise refusal
        self._refusals += 1
        tile, frames = self._flying[future]
        self._forget(future)
        if tile is None:
            self._joinable.append(frames)
        else:
            self._units, self._unsubmitted = chain([_Task(tile, frames)], self._units), self._unsubmitted + 1
        return True

    def _collect_ended(self) -> None:
        """Take in the tasks that have ended. Their results are fetched together, since a fetch is a round trip."""
        try:
            ended = [self._ended.get(timeout=PATIENCE_SECONDS)]
        except queue.Empty:
            return
        ended += [self._ended.get() for _ in range(self._ended.qsize())]
        ended = [future for future in ended if not self._requeue_if_refused(future)]
        needed = [future for future in ended if future.status != "finished" or self._spills(*self._flying[future])]
        results = dict(zip(needed, self._client.gather(needed), strict=True)) if needed else {}
        for future in ended:
            self._collect(*self._flying[future], results.get(future, {}))
            self._forget(future)

    def _spills(self, tile: int | None, frames: range) -> bool:
        """Tell whether a task is a unit that leaves pieces for a finish task."""
        shards = self._job.layout.shards_of(frames)
        return tile is not None and not all(self._job.stores_itself(frames, shard) for shard in (shards[0], shards[-1]))

    def _collect(self, tile: int | None, frames: range, keys: dict[int, list[str]]) -> None:
        if tile is None:
            del self._unfinished[frames.start], self._spilled[frames.start]
            return
        self._pixels_done += len(frames) * self._job.tiles[tile].area
        for shard in self._job.layout.shards_of(frames):
            if self._job.stores_itself(frames, shard):
                self._unfinished.pop(shard.start, None)
            elif shard.start in self._unfinished:
                self._spilled[shard.start].append(_Spill(tile, frames.start, keys[shard.start]))
                if len(self._spilled[shard.start]) == self._awaited[shard.start] * len(self._job.tiles):
                    self._joinable.append(shard)

    def _forget(self, future: Future) -> None:
        del self._flying[future]
        self._pool.reported.pop(str(future.key), None)
        self._pool.free_slots(1)
        future.release()

    def _keys(self, shard: range) -> list[list[str]]:
        by_tile: list[list[str]] = [[] for _ in self._job.tiles]
        for spill in sorted(self._spilled[shard.start]):
            by_tile[spill.tile] += spill.keys
        return by_tile

    def _publish(self, publish: Callable[[int], None]) -> bool:
        """Publish the frames before the first unfinished shard, and tell whether any of them were new."""
        ready = next(iter(self._unfinished), self._job.layout.count)
        if ready <= self._published:
            return False
        publish(ready)
        self._published = ready
        return True

    def _frames_done(self) -> float:
        running = sum(
            self._pool.reported.get(str(future.key), 0) * self._job.tiles[tile].area
            for future, (tile, _) in self._flying.items()
            if tile is not None
        )
        return self._total * (self._pixels_done + running) / self._pixels
