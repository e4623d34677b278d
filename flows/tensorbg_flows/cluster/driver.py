"""Feeding one store's plan to a Dask cluster, and publishing what it finishes."""

import logging
import queue
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, product
from typing import Any

from distributed import Client, Future

from tensorbg_core.errors import TensorbgError
from tensorbg_flows.cluster.concurrency import PATIENCE_SECONDS
from tensorbg_flows.cluster.pools import Pool
from tensorbg_flows.cluster.tasks import Job, Ticket, Unfit, finish, unit

log = logging.getLogger("tensorbg")

Progress = Callable[[float, int], None]  # frames done in this run, and frames to do

PUBLISH_SECONDS = 1.0  # between publications, at least: each rewrites the metadata
PUBLISH_SHARE = 0.05  # of the time, at most
PROGRESS_SECONDS = 0.05
BATCHES = 16  # in a window. One call submits a batch, whose units may then start in any order


class Driver:
    """Takes a slot of the pool for each task, so that its memory and the scheduler's do not grow with the footage."""

    def __init__(
        self, client: Client, pool: Pool, ticket: Ticket, job: Job, segments: Sequence[range], pending: Sequence[range]
    ) -> None:
        self._client, self._pool, self._ticket, self._job = client, pool, ticket, job
        self._units: Iterator[tuple[range, int]] = product(segments, range(len(job.tiles)))
        self._left = len(segments) * len(job.tiles)
        self._unfit, self._refusals = set[str](), 0
        self._unfinished = {shard.start: shard for shard in pending}  # rising
        self._total = sum(map(len, pending))
        self._awaited = Counter(shard.start for frames in segments for shard in job.layout.shards_of(frames))
        self._spilled: dict[int, list[tuple[int, int, list[str]]]] = defaultdict(list)
        self._joinable: deque[range] = deque()
        self._flying: dict[Future, tuple[int | None, range]] = {}  # the tile and its segment, or None and a shard
        self._landed: queue.SimpleQueue[Future] = queue.SimpleQueue()
        self._done = 0  # pixels of the units that have ended
        self._work = sum(map(len, segments)) * sum(tile.area for tile in job.tiles)
        self._published = pending[0].start
        self._rank = -time.time()  # stores that began earlier come first

    def run(self, progress: Progress, publish: Callable[[int], None], submitted: Callable[[], None]) -> None:
        """Return when every shard has its receipt. What is finished is published, even after a failure."""
        publish_due = progress_due = time.monotonic()
        try:
            while self._unfinished:
                self._pool.heed()
                self._submit()
                if not self._left:
                    submitted()
                self._collect_landed()
                if (now := time.monotonic()) >= publish_due and self._publish(publish):
                    publish_due = now + PUBLISH_SECONDS * max(1, (time.monotonic() - now) / PUBLISH_SHARE)
                if now >= progress_due or not self._unfinished:
                    progress_due = now + PROGRESS_SECONDS * PUBLISH_SECONDS
                    progress(self._frames_done(), self._total)
        except BaseException:
            for future in list(self._flying):
                self._forget(future)
            with suppress(OSError, TensorbgError):  # the first fault is the one to tell
                self._publish(publish)
            raise
        self._publish(publish)

    def _submit(self) -> None:
        while self._joinable and self._pool.take(1):
            self._start(finish, [(None, self._joinable.popleft())], priority=1)
        while count := self._pool.take(min(self._left, 1 + self._pool.window() // BATCHES)):
            self._left -= count
            batch = [(tile, frames) for frames, tile in islice(self._units, count)]
            self._start(unit, batch, priority=self._rank - batch[0][1].start / self._job.layout.count)

    def _start(self, task: Callable[..., Any], what: Sequence[tuple[int | None, range]], priority: float) -> None:
        name = f"{self._refusals}-{self._ticket.scratch.run}"  # Dask may still remember the key of a failed task
        keys = [f"{task.__name__}-{frames.start}-{tile or 0}-{name}" for tile, frames in what]
        arguments = [(frames, self._keys(frames)) if tile is None else (tile, frames) for tile, frames in what]
        columns = [self._ticket] * len(keys), *zip(*arguments, strict=True)
        fit = [address for address in self._pool.addresses if address not in self._unfit] if self._unfit else None
        options: dict[str, Any] = {"key": keys, "priority": priority, "workers": fit, "allow_other_workers": bool(fit)}
        try:
            futures = self._client.map(task, *columns, **options)
        except BaseException:
            self._pool.give(len(keys))
            raise
        self._pool.reported |= dict.fromkeys(keys, 0)
        for future, bounds in zip(futures, what, strict=True):
            self._flying[future] = bounds
            future.add_done_callback(self._landed.put)

    def _is_put_back(self, future: Future) -> bool:
        """A task that an unfit worker has refused goes to the others, as long as there are any."""
        if future.status != "error" or not isinstance(refusal := future.exception(), Unfit):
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
            self._units, self._left = chain([(frames, tile)], self._units), self._left + 1
        return True

    def _collect_landed(self) -> None:
        """Results are fetched together, since each fetch is a round trip to a worker."""
        try:
            landed = [self._landed.get(timeout=PATIENCE_SECONDS)]
        except queue.Empty:
            return
        landed += [self._landed.get() for _ in range(self._landed.qsize())]
        landed = [future for future in landed if not self._is_put_back(future)]
        needed = [future for future in landed if future.status != "finished" or self._spills(*self._flying[future])]
        results = dict(zip(needed, self._client.gather(needed), strict=True)) if needed else {}
        for future in landed:
            self._collect(*self._flying[future], results.get(future, {}))
            self._forget(future)

    def _spills(self, tile: int | None, frames: range) -> bool:
        shards = self._job.layout.shards_of(frames)
        return tile is not None and not all(self._job.stores_itself(frames, shard) for shard in (shards[0], shards[-1]))

    def _collect(self, tile: int | None, frames: range, keys: dict[int, list[str]]) -> None:
        if tile is None:
            del self._unfinished[frames.start], self._spilled[frames.start]
            return
        self._done += len(frames) * self._job.tiles[tile].area
        for shard in self._job.layout.shards_of(frames):
            if self._job.stores_itself(frames, shard):
                self._unfinished.pop(shard.start, None)
            elif shard.start in self._unfinished:
                self._spilled[shard.start].append((tile, frames.start, keys[shard.start]))
                if len(self._spilled[shard.start]) == self._awaited[shard.start] * len(self._job.tiles):
                    self._joinable.append(shard)

    def _forget(self, future: Future) -> None:
        del self._flying[future]
        self._pool.reported.pop(str(future.key), None)
        self._pool.give(1)
        future.release()

    def _keys(self, shard: range) -> list[list[str]]:
        by_tile: list[list[str]] = [[] for _ in self._job.tiles]
        for tile, _, keys in sorted(self._spilled[shard.start]):
            by_tile[tile] += keys
        return by_tile

    def _publish(self, publish: Callable[[int], None]) -> bool:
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
        return self._total * (self._done + running) / self._work
