"""The stage that links the published masks into tracks."""

import time
from collections import deque
from collections.abc import Iterator
from functools import partial

from distributed import Client, Future

from tensorbg_flows.cluster.concurrency import PATIENCE_SECONDS
from tensorbg_flows.cluster.pools import Pool
from tensorbg_storage.store.store import Store
from tensorbg_storage.tracks.updating import has_current_tracks, track_here, update_tracks
from tensorbg_storage.tracks.windows import TrackingWindow


def track(store: Store, pool: Pool) -> None:
    """Bring the tracks of a store up to date. Workers only read the store; the holder of the lease writes."""
    if not has_current_tracks(store):
        update_tracks(store, partial(_track_windows, pool))


def _track_windows(pool: Pool, windows: list[TrackingWindow]) -> Iterator[bytes]:
    with pool.tracking(len(windows)) as workers:
        yield from _on_cluster(pool, *workers, windows) if workers else track_here(windows)


def _on_cluster(pool: Pool, client: Client, in_flight: int, windows: list[TrackingWindow]) -> Iterator[bytes]:
    waiting, futures = deque(windows), deque[Future]()
    while waiting or futures:
        while waiting and len(futures) < in_flight:
            futures.append(client.submit(TrackingWindow.track, waiting.popleft(), pure=False, priority=1))
        while not futures[0].done():
            pool.check_stopped()
            pool.window()  # This raises if the cluster is lost.
            time.sleep(PATIENCE_SECONDS / 10)
        yield futures.popleft().result()
