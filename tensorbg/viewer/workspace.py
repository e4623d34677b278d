"""The cameras that the page may show, and where the drawings and marks of each are kept."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from tensorbg.keywords import TimeLike
from tensorbg.queries.cameras import StoredCamera, find_cameras
from tensorbg.queries.questions.event_table import safe_name
from tensorbg.render.outputs import outside_stores
from tensorbg.viewer.camera import ViewedCamera
from tensorbg.viewer.drawing_file import DrawingFile
from tensorbg.viewer.marks import Marks
from tensorbg_core.errors import TensorbgError
from tensorbg_flows.config.files import read_toml, spelled
from tensorbg_flows.nightly_config import read_nightly
from tensorbg_storage.backends.paths import Location
from tensorbg_storage.daily import archive_root, split_date
from tensorbg_storage.footage.archive.archive import ALWAYS

FIRST_DAYS = 31  # of a single store, that the page shows when it opens


class Workspace:
    """What `tensorbg.view` was asked to show. Mistakes in that are raised here, before a server starts."""

    def __init__(
        self,
        location: Location,
        cameras: str | Iterable[str] | None,
        since: TimeLike | None,
        until: TimeLike | None,
        config: Location | None,
        triggered: bool,
    ) -> None:
        self._location, self._since, self._until, self._triggered = location, since, until, triggered
        self._names = [cameras] if isinstance(cameras, str) else list(cameras or ())
        self._config = None if config is None else outside_stores(config).absolute()
        self._cameras: dict[str, ViewedCamera] = {}
        self._listing: list[dict[str, Any]] | None = self._open()
        for camera in self._cameras.values() if config else ():
            camera.drawings.applying()

    def camera(self, key: str) -> ViewedCamera:
        if key not in self._cameras:
            raise TensorbgError("these results have no such camera; reload the page")
        return self._cameras[key]

    def listing(self) -> list[dict[str, Any]]:
        """Describe the cameras for a page that is being loaded. For any but the first, the results are opened anew."""
        listing, self._listing = self._listing or self._open(), None
        return listing

    def _open(self) -> list[dict[str, Any]]:
        stored = [replace(each, is_triggered=self._triggered) for each in find_cameras(self._location, self._names)]
        files = self._drawing_files(stored)
        cameras = [ViewedCamera(each, files[each.name], Marks(_own_file(each, "marks.json"))) for each in stored]
        self._cameras = {camera.key: camera for camera in cameras}
        return list(map(self._described, cameras))

    def _described(self, camera: ViewedCamera) -> dict[str, Any]:
        days, span = camera.days(), camera.calendar.span(self._since, self._until)
        first = last = days["usual"]
        if camera.calendar.dated and camera.stored.stores[-1].day is None:  # One store holds all the days.
            last = days["last"]
            first = max(days["first"], str(date.fromisoformat(last) - timedelta(FIRST_DAYS - 1)))
        if camera.calendar.dated and span != ALWAYS:
            first = days["first"] if self._since is None else str(camera.day_of(span.start))
            last = days["last"] if self._until is None else str(camera.day_of(span.stop - 1))
        return {
            "key": camera.key,
            "name": camera.stored.name,
            "shape": camera.stored.latest_shape,
            "days": days,
            "chosen": (first, last),
        }

    def _drawing_files(self, cameras: list[StoredCamera]) -> dict[str, DrawingFile]:
        usual, config = {each.name: DrawingFile(_own_file(each, "drawings.toml")) for each in cameras}, self._config
        if config is None:
            return usual
        if not config.exists() and config.suffix.lower() != ".toml":
            raise TensorbgError(f"{config} does not exist; give a TOML file, or a new name that ends in .toml")
        if config.exists() and "cameras" in map(spelled, read_toml(config)):
            names = [camera.name for camera in read_nightly(config).cameras]
            if not usual.keys() & names:
                raise TensorbgError(
                    f"{config} has the cameras {', '.join(names)}, and these results are of {', '.join(usual)}; "
                    "give the nightly file that made them, or leave out --config"
                )
            return usual | {name: DrawingFile(config, name) for name in names}
        if len(cameras) > 1:
            raise TensorbgError(
                f"{config} holds the drawings of one camera, and there are {', '.join(usual)}; "
                "choose one with --camera, or give a nightly file"
            )
        return {cameras[0].name: DrawingFile(config)}


def _own_file(camera: StoredCamera, ending: str) -> Path:
    """Return the path of a file beside a camera's stores or, if none can be written there, in the user's own folder."""
    store = camera.stores[-1].path.resolve()
    day, template = split_date(store)
    is_daily = day and camera.calendar.dated and len(store.parts) - len(archive_root(template).parts) <= 2
    folder = archive_root(template) if is_daily else store.parent
    # Clips without a clock are called after their folder if their own name is only a date.
    name = f"{safe_name(camera.name.rpartition('/')[2] if camera.calendar.dated else store.stem)}.{ending}"
    if isinstance(folder, Path) and ((folder / name).exists() or os.access(folder, os.W_OK)):
        return folder / name
    place = hashlib.sha256(os.fsencode(str(folder))).hexdigest()[:12]
    return user_data_path("tensorbg", appauthor=False) / place / name
