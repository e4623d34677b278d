"""The file that lists the cameras of a nightly run."""

import os
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from tensorbg_core.errors import TensorbgError
from tensorbg_flows.config.drawings import with_drawings_file
from tensorbg_flows.config.files import read_toml, spelled
from tensorbg_flows.config.request import FILES, Request, StoreOptions, parse
from tensorbg_storage.backends.paths import S3Path, expand_user, parse_path
from tensorbg_storage.daily import DATE
from tensorbg_storage.footage.archive.clock import Clock
from tensorbg_storage.regions import KEYS, read_drawings

SILENT_HOURS = 24
NIGHTLY_KEYS = ("cameras", "schedule", "sources", "output", "silent_hours")  # Every other key is an option of `run`.


@dataclass(frozen=True)
class CameraConfig:
    name: str
    request: Request
    silent_hours: float  # Warn if no new file has come for this long. 0 turns the warning off.


@dataclass(frozen=True)
class NightlyConfig:
    path: Path
    schedule: str | None  # a cron line
    timezone: str | None
    cameras: list[CameraConfig]
    subset: str = ""  # the camera and day given to `narrowed`; runs of different subsets may overlap

    def narrowed(self, name: str | None, day: str | None, scheduler: str | None) -> "NightlyConfig":
        """Keep only the given camera and day, as a task of a job array needs, and use the given Dask scheduler."""
        names = [camera.name for camera in self.cameras]
        if name is not None and name not in names:
            raise TensorbgError(f"{self.path} has no camera {name!r}; use one of {', '.join(names)}")
        given = {"from_date": day, "until_date": day, "scheduler": scheduler}
        changes = parse(given, StoreOptions)[1].model_dump(exclude_unset=True)
        if scheduler:
            changes["scheduler_file"] = None

        def changed(camera: CameraConfig) -> CameraConfig:
            request = replace(camera.request, options=camera.request.options.model_copy(update=changes))
            return CameraConfig(camera.name, request, 0 if day else camera.silent_hours)

        cameras = [changed(camera) for camera in self.cameras if name in (None, camera.name)]
        return replace(self, cameras=cameras, subset=f"{name or ''}{day or ''}")

    def check_schedule(self) -> None:
        if not self.schedule or not self.timezone:
            raise TensorbgError(f'{self.path} needs a schedule, such as "0 2 * * *", and a timezone; or give --once')


def read_nightly(path: Path) -> NightlyConfig:
    """Read and check the file. Keys at the top apply to every camera, and relative paths start from its folder."""
    path = expand_user(path).absolute()
    shared = _spelled(read_toml(path))
    tables, schedule = shared.pop("cameras", None), shared.pop("schedule", None)
    try:
        _check_spelling(shared)
        if not isinstance(tables, dict) or not tables or not all(isinstance(table, dict) for table in tables.values()):
            raise TensorbgError("give each camera a table, such as [cameras.gate], with its sources and output")
        if not isinstance(schedule, str | None):
            raise TensorbgError('schedule must be a cron line in quotes, such as "0 2 * * *"')
        cameras = [
            _camera(name, _merged(shared, with_drawings_file(_spelled(table), path.parent), path.parent), path.parent)
            for name, table in tables.items()
        ]
    except TensorbgError as error:
        raise TensorbgError(f"{path}: {error}") from None
    owners: dict[str, str] = {}
    for camera in cameras:
        if (other := owners.setdefault(camera.request.store, camera.name)) != camera.name:
            raise TensorbgError(f"{path}: cameras {other} and {camera.name} have the same output; give each its own")
    return NightlyConfig(path, schedule, shared.get("timezone"), cameras)


def _merged(shared: dict[str, Any], own: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A camera's own keys replace the shared ones, except that its regions and lines are added to the shared ones."""
    both = [key for key in KEYS if key in shared and key in own]
    first, second = (read_drawings({key: table[key] for key in both}, folder) for table in (shared, own))
    return shared | own | {key: first[key] | second[key] for key in both}


def _spelled(table: dict[str, Any]) -> dict[str, Any]:
    return {spelled(key): value for key, value in table.items()}


def _check_spelling(table: dict[str, Any]) -> None:
    for key in table.keys() - NIGHTLY_KEYS - StoreOptions.model_fields.keys():
        close = ["schedule"] if key == "cron" else get_close_matches(key, NIGHTLY_KEYS, n=1, cutoff=0.75)
        if close:
            raise TensorbgError(f"unknown key {key!r}; did you mean {close[0]!r}?")


def _camera(name: str, table: dict[str, Any], folder: Path) -> CameraConfig:
    def located(given: object) -> str:
        if not isinstance(given, str) or not given:
            raise TensorbgError('it needs sources = ["a folder"] and output = "another folder"')
        return str(found) if isinstance(found := parse_path(given), S3Path) else os.path.normpath(folder / found)

    try:
        _check_spelling(table)
        sources, output = table.pop("sources", None), located(table.pop("output", None))
        silent_hours = table.pop("silent_hours", SILENT_HOURS)
        if isinstance(silent_hours, bool) or not isinstance(silent_hours, int | float) or not silent_hours >= 0:
            raise TensorbgError(f"silent_hours={silent_hours}: give a number of hours, or 0 for never")
        if run_only := table.keys() & {"overwrite", "prefect", "start"}:
            raise TensorbgError(f"{run_only.pop()} is for `tensorbg run` only")
        if DATE not in output:
            output = str(parse_path(output.removesuffix(".zarr")) / f"{DATE}.zarr")
        table |= {key: located(table[key]) for key in FILES if key in table}
        inputs = [located(source) for source in (sources if isinstance(sources, list) and sources else [sources])]
        request = Request(inputs, output, *parse(table, StoreOptions, folder))
        Clock(
            request.options.timezone, request.options.time_format, request.options.start
        )  # This raises if one is wrong.
    except TensorbgError as error:
        raise TensorbgError(f"camera {name}: {error}") from None
    return CameraConfig(name, replace(request, keeps_settings=True, camera=name), silent_hours)
