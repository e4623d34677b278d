"""Opening the results of the cameras of a nightly file."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import date

from tensorbg.queries.cameras import StoredCamera, find_cameras
from tensorbg.queries.results import Results
from tensorbg_storage.daily import archive_root, listed_days
from tensorbg_storage.store.schema import METADATA


def camera_results(stores: Mapping[str, str], triggered: Collection[str] = ()) -> Results | None:
    """Open cameras, given the template of each one's stores by its name. Those that have no store yet are left out."""
    cameras = [
        replace(camera, name=name, is_triggered=name in triggered)
        for name, template in stores.items()
        if archive_root(template).is_dir() and any((path / METADATA).exists() for _, path in listed_days(template))
        for camera in find_cameras(template)
    ]
    return Results(cameras) if cameras else None


def stored_days(cameras: list[StoredCamera]) -> list[date]:
    """Return the days for which any of the cameras has a store, in order."""
    return sorted({day for camera in cameras for day, _ in camera.stores if day})
