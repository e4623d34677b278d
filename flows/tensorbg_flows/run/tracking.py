"""The stage that links the published masks into tracks."""

import time
from collections import deque
from collections.abc import Iterator
from functools import partial

from distributed import Client, Future

from tensorbg_flows.cluster import clients
from tensorbg_flows.cluster.concurrency import PATIENCE_SECONDS
from tensorbg_flows.cluster.pools import ExistingPool, Pool
from tensorbg_flows.config.request import StoreOptions
from tensorbg_storage.store.store import Store
from tensorbg_storage.tracks.updating import has_current_tracks, track_here, update_tracks
from tensorbg_storage.tracks.windows import TrackingWindow

LOCAL_THREADS = 4  # More would only wait for Python's lock.


def track(store: Store, pool: Pool, options: StoreOptions) -> None:
    """Bring the tracks of a store up to date. Workers only read the store; the holder of the lease writes."""
    if not has_current_tracks(store):
        update_tracks(store, partial(_track_windows, pool, options))


def _track_windows(pool: Pool, options: StoreOptions, windows: list[TrackingWindow]) -> Iterator[bytes]:
    if isinstance(pool, ExistingPool):
        yield from _on_cluster(pool.client, pool, pool.window(), windows)
    elif len(windows) == 1:  # Starting a cluster would take longer than the work.
        yield from track_here(windows)
    else:
        threads = min(options.workers or LOCAL_THREADS, LOCAL_THREADS)
        with clients.embedded(threads) as client:
            yield from _on_cluster(client, pool, threads, windows)


def _on_cluster(client: Client, pool: Pool, in_flight: int, windows: list[TrackingWindow]) -> Iterator[bytes]:
    waiting, futures = deque(windows), deque[Future]()
    while waiting or futures:
        while waiting and len(futures) < in_flight:
            futures.append(client.submit(TrackingWindow.track, waiting.popleft(), pure=False, priority=1))
        while not futures[0].done():
            pool.check_stopped()
            pool.window()  # This raises if the cluster is lost.
            time.sleep(PATIENCE_SECONDS / 10)
        yield futures.popleft().result()
