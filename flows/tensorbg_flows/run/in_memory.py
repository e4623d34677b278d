"""Running the units of a plan on plain threads, for frames that are already in memory."""

import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from itertools import product

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from tensorbg_core.detector import Detector, Piece
from tensorbg_core.footage import Footage
from tensorbg_core.image.tiles import Box
from tensorbg_core.regions import outside
from tensorbg_core.settings import Settings
from tensorbg_flows.cluster.clients import this_host
from tensorbg_flows.cluster.compiling import compile_once
from tensorbg_flows.config.request import ArrayOptions
from tensorbg_flows.run.planner import Workload, plan_here


def masks_of(footage: Footage, settings: Settings, options: ArrayOptions) -> NDArray[np.bool_]:
    """Compute the (frames, rows, columns) masks of `footage`, with no store and no cluster."""
    detector = Detector(settings, footage)
    workload = Workload(detector, footage.shape, [range(footage.count)], 0, detector.join_memory())
    plan = plan_here(workload, this_host(options.memory), tile=options.tile, workers=options.workers)
    outside(settings.ignore, footage.shape)  # raises for a region that does not fit the frames
    compile_once(detector)
    masks = np.empty((footage.count, *footage.shape), bool)
    waiting: dict[int, dict[Box, Piece]] = {}
    lock, stop = threading.Lock(), threading.Event()

    def pulse() -> None:
        if stop.is_set():
            raise CancelledError

    def unit(work: tuple[range, Box]) -> None:
        """The thread that brings the last piece of a frame joins it."""
        frames, tile = work
        for piece in detector.run(tile, frames, pulse):
            pulse()
            with lock:
                pieces = waiting.setdefault(piece.frame, {})
                pieces[tile] = piece
                if len(pieces) < len(plan.tiles):
                    continue
                del waiting[piece.frame]
            masks[piece.frame] = detector.join(plan.tiles, [pieces[box] for box in plan.tiles]).mask

    with threadpool_limits(1), ThreadPoolExecutor(plan.workers) as pool:
        try:
            list(pool.map(unit, product(plan.segments, plan.tiles)))
        finally:
            stop.set()
    return masks
