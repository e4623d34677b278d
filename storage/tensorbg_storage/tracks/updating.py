"""Bringing a store's tracks up to date with its masks. It needs no footage."""

from collections.abc import Callable, Iterable

from tensorbg_core.tracking.tables import TrackTables
from tensorbg_storage.store.store import Store
from tensorbg_storage.tracks import group
from tensorbg_storage.tracks.windows import WINDOWS, TrackingWindow, busy_windows, decode_window, join_windows

Tracker = Callable[
    [list[TrackingWindow]], Iterable[bytes]
]  # calls `TrackingWindow.track` on each, and gives the results in order


def track_here(windows: list[TrackingWindow]) -> Iterable[bytes]:
    return map(TrackingWindow.track, windows)


def has_current_tracks(store: Store) -> bool:
    """Tell whether the store has all the files of tracks that match its masks. It reads none of the large ones."""
    checksums = group.current_checksums(store)
    return checksums is not None and checksums.keys() <= set(store.folder.keys(group.TRACKS))


def update_tracks(store: Store, tracker: Tracker = track_here) -> None:
    """Store the tracks of the published frames. It needs the lease, and is safe to stop and to repeat."""
    from tensorbg_storage.store.shard import BLOBS, blobs_key  # It is slow to import.

    windows = list(busy_windows(store))
    tables = work_out(store, windows, tracker, save=True)
    current = {window.key for window in windows} | set(map(blobs_key, store.layout.shards))
    store.folder.remove(*{*store.folder.keys(WINDOWS), *store.folder.keys(BLOBS)} - current)
    if group.fingerprint(store):
        group.write_group(store, tables)
    else:
        group.withdraw_group(store)


def work_out(store: Store, windows: list[TrackingWindow], tracker: Tracker, save: bool) -> TrackTables:
    """Track the windows that have no sound file, perhaps `save` those, and join them all."""
    keys = [window.key for window in windows]
    parts = dict(zip(keys, map(decode_window, store.folder.get_many(keys)), strict=True))
    if missing := [window for window in windows if parts[window.key] is None]:
        for window, content in zip(missing, tracker(missing), strict=True):
            parts[window.key] = decode_window(content)
            if save:
                store.folder.write({window.key: content}, durable=False)  # A damaged one is simply made again.
    return join_windows(windows, [part for part in parts.values() if part is not None])
