"""Dividing the work into units that fit in memory and keep the workers busy.

Which frames need any work is decided before this, in `tensorbg_storage.store.update.resume`.
"""

import heapq
import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dask.utils import format_bytes

from tensorbg_core.detector import Detector
from tensorbg_core.errors import TensorbgError
from tensorbg_core.image.tiles import Box, split
from tensorbg_core.plurals import counted
from tensorbg_flows.cluster.shared_decoding import FRAME_BYTES_PER_PIXEL, MOST_AHEAD

SMALLEST_SIDE = 64  # in smaller tiles, most of the work is halo
UNIT_SECONDS = 0.02  # to schedule a unit, open its source and spill its pieces
GOOD_ENOUGH = 1.08  # the estimates are rough, so a plan with more tiles must be faster by this factor
ENOUGH_UNITS = 16  # With this many units for each worker, more tiles would save little idle time at the end.


@dataclass(frozen=True)
class Host:
    """A process that runs tasks: this one, or a worker of a Dask cluster."""

    threads: int
    memory: int  # the bytes that it may grow to
    baseline: int  # the bytes that it needs with no task running

    @property
    def share(self) -> int:
        """The bytes for one task."""
        return (self.memory - self.baseline) // self.threads


@dataclass(frozen=True)
class Workload:
    """The work to be planned."""

    detector: Detector
    shape: tuple[int, int]
    pending: Sequence[range]  # rising
    spill_memory: int  # the bytes that a unit needs beyond the detector's own
    finish_memory: int  # the bytes that joining and storing need
    shard_memory: int = 0  # the bytes that storing needs, in a unit that has whole frames and stores them itself


@dataclass(frozen=True)
class Plan:
    """How the work is divided, and what it is expected to take."""

    tiles: list[Box]
    segments: list[range]  # a unit is one tile for one of these
    workers: int  # the tasks that run at once
    memory: int  # the peak bytes of the process that needs most
    core_seconds: float
    ahead: int  # frames by which a decoder that tiles share may lead them; 0 if each decodes for itself

    def __str__(self) -> str:
        height, width = self.tiles[0].shape
        return (
            f"{counted(len(self.tiles), 'tile')} of {width}x{height} by {counted(len(self.segments), 'segment')} on "
            f"{counted(self.workers, 'worker')}; needs up to {format_bytes(self.memory)} of memory and about "
            f"{_duration(self.core_seconds)} of one core"
        )


def plan(workload: Workload, hosts: Sequence[Host], *, tile: int | None = None, workers: int | None = None) -> Plan:
    """Choose the fewest tiles that fit every host and keep the workers busy, or squares of `tile` pixels if given.

    A method that works on whole frames gets one tile, whatever `tile` says. At most `workers` tasks run at once.
    Raises `TensorbgError` if no division fits in memory.
    """
    threads = sum(host.threads for host in hosts)
    workers = min(workers or threads, threads)
    tightest = min(hosts, key=lambda host: host.share)
    segments = _trimmed(workload.detector.segments(workers, workload.pending[0].start), workload.pending)
    fitting: list[tuple[float, list[Box]]] = []
    for size in _tile_sizes(workload, tile):
        tiles = split(workload.shape, size)
        if (needed := _task_memory(workload, tiles)) <= tightest.share:
            fitting.append((_elapsed(workload.detector, tiles, segments, workers), tiles))
            if len(tiles) * len(segments) >= ENOUGH_UNITS * workers or len(tiles) >= 2 * workers:
                break
    if not fitting:
        raise _too_large(workload, tightest, needed, tile)
    best = min(elapsed for elapsed, _ in fitting)
    tiles = next(tiles for elapsed, tiles in fitting if elapsed <= GOOD_ENOUGH * best)
    needed, frame = _task_memory(workload, tiles), FRAME_BYTES_PER_PIXEL * Box.whole(workload.shape).area
    shares = len(tiles) > 1 and min(workers, max(host.threads for host in hosts)) > 1
    ahead = min(MOST_AHEAD, (tightest.share - needed) // frame) if shares else 0
    memory = max(host.baseline + min(host.threads, workers) * (needed + ahead * frame) for host in hosts)
    seconds = sum(workload.detector.seconds(box, frames) for box in tiles for frames in segments)
    return Plan(tiles, segments, workers, memory, seconds, ahead)


def plan_here(workload: Workload, host: Host, *, tile: int | None = None, workers: int | None = None) -> Plan:
    """A plan for this process. Unless `workers` is given, it uses as many of the host's threads as memory allows."""
    if workers is None:
        tiles = split(workload.shape, _tile_sizes(workload, tile)[-1])
        workers = max(1, min(host.threads, (host.memory - host.baseline) // _task_memory(workload, tiles)))
    return plan(workload, [Host(workers, host.memory, host.baseline)], tile=tile)


def _trimmed(segments: Sequence[range], pending: Sequence[range]) -> list[range]:
    """Cut each segment down to run from its first pending frame to its last, and drop those that have none."""
    trimmed = []
    for segment in segments:
        first = bisect_right(pending, segment.start, key=lambda frames: frames.stop)
        last = bisect_left(pending, segment.stop, key=lambda frames: frames.start) - 1
        if first <= last:
            trimmed.append(range(max(segment.start, pending[first].start), min(segment.stop, pending[last].stop)))
    return trimmed


def _sizes(shape: tuple[int, int]) -> Iterator[tuple[int, int]]:
    """Yield ever smaller tile sizes: the frame, then bands of full rows, which suit the kernels, then parts of them."""
    height, width = shape
    bands = parts = 1
    while True:
        yield -(-height // bands), -(-width // parts)
        if height // (more := bands + 1 + bands // 16) >= SMALLEST_SIDE:
            bands = more
        elif width // (more := parts + 1 + parts // 4) >= SMALLEST_SIDE:
            parts = more
        else:
            return


def _tile_sizes(workload: Workload, tile: int | None) -> list[tuple[int, int]]:
    """List the sizes of tile that a plan may use, from the largest down."""
    if not workload.detector.tiled:
        return [workload.shape]
    return [(tile, tile)] if tile else list(_sizes(workload.shape))


def _task_memory(workload: Workload, tiles: Sequence[Box]) -> int:
    """Estimate the peak bytes of the largest unit or finish task."""
    beside = workload.spill_memory
    if len(tiles) == 1:
        beside += workload.shard_memory
    return max(max(workload.detector.memory(tile) for tile in tiles) + beside, workload.finish_memory)


def _elapsed(detector: Detector, tiles: Sequence[Box], segments: Sequence[range], workers: int) -> float:
    """Estimate the time until the last unit ends, if each goes to the first worker that is free."""
    free = [0.0] * workers
    for frames in segments:
        for tile in tiles:
            heapq.heapreplace(free, free[0] + UNIT_SECONDS + detector.seconds(tile, frames))
    return max(free)


def _too_large(workload: Workload, host: Host, needed: int, tile: int | None) -> TensorbgError:
    remedies = []
    if tile and workload.detector.tiled and needed > workload.finish_memory:
        remedies.append("a smaller --tile")
    if host.threads > 1:
        remedies.append("fewer workers")
    remedies.append("more memory")
    height, width = workload.shape
    return TensorbgError(
        f"frames of {width}x{height} on {counted(host.threads, 'worker')} in one process need "
        f"{format_bytes(host.baseline + host.threads * needed)} of memory and {format_bytes(host.memory)} may be used; "
        f"use {' or '.join(remedies)}"
    )


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.0f} h"
