"""The file that lists the cameras of a nightly run."""

import os
import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from tensorbg_core.errors import TensorbgError
from tensorbg_flows.config.drawings import with_drawings_file
from tensorbg_flows.config.files import read_toml, spelled
from tensorbg_flows.config.notifications import NotifyRule, read_rules, without_addresses
from tensorbg_flows.config.request import FILES, Request, StoreOptions, parse
from tensorbg_storage.backends.paths import S3Path, expand_user, parse_path
from tensorbg_storage.daily import DATE
from tensorbg_storage.regions import KEYS, read_drawings

SILENT_HOURS = 24
# Every other key is an option of `run`.
NIGHTLY_KEYS = ("cameras", "schedule", "sources", "output", "silent_hours", "triggered", "label", "notify", "report")
CAMERA = "{camera}"


@dataclass(frozen=True)
class CameraConfig:
    name: str
    request: Request
    silent_hours: float  # Warn if no new file has come for this long. 0 turns the warning off.
    label: bool | str = False  # whether to label new objects, or the name or folder of the model to do it with
    notify: tuple[NotifyRule, ...] = ()
    page: str | None = None  # the path of its morning report, which may hold {date}
    is_one_day: bool = False  # If so, this run says nothing of whether the camera as a whole has recovered.
    is_triggered: bool = False  # It records only when something moves, and so watches between its clips too.


@dataclass(frozen=True)
class MorningReport:
    """A page, and the cameras that share it."""

    path: str  # It may hold {date}.
    stores: dict[str, str]  # the template of each camera's stores, by its name
    triggered: frozenset[str] = frozenset()  # the names of those that record only when something moves


@dataclass(frozen=True)
class NightlyConfig:
    path: Path
    schedule: str | None  # a cron line
    timezone: str | None
    cameras: list[CameraConfig]
    pages: list[MorningReport]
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
            hours = 0 if day else camera.silent_hours
            return replace(camera, request=request, silent_hours=hours, is_one_day=bool(day))

        cameras = [changed(camera) for camera in self.cameras if name in (None, camera.name)]
        pages = [page for page in self.pages if not day and name in (None, *page.stores)]
        return replace(self, cameras=cameras, pages=pages, subset=f"{name or ''}{day or ''}")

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
        pages = _pages(cameras)
    except TensorbgError as error:
        raise TensorbgError(f"{path}: {without_addresses(str(error))}") from None
    owners: dict[str, str] = {}
    for camera in cameras:
        if (other := owners.setdefault(camera.request.store, camera.name)) != camera.name:
            raise TensorbgError(f"{path}: cameras {other} and {camera.name} have the same output; give each its own")
    return NightlyConfig(path, schedule, shared.get("timezone"), cameras, pages)


def _pages(cameras: list[CameraConfig]) -> list[MorningReport]:
    pages = []
    for path in dict.fromkeys(camera.page for camera in cameras if camera.page):
        sharing = [camera for camera in cameras if camera.page == path]
        if len({camera.request.options.timezone for camera in sharing}) > 1:
            raise TensorbgError(
                f"the cameras of the report {path} differ in their time zones; put {CAMERA} in its path"
            )
        triggered = frozenset(camera.name for camera in sharing if camera.is_triggered)
        pages.append(MorningReport(path, {camera.name: camera.request.store for camera in sharing}, triggered))
    return pages


def _merged(shared: dict[str, Any], own: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A camera's own keys replace the shared ones, except that its regions, lines and `notify` are added to them."""
    both = [key for key in KEYS if key in shared and key in own]
    first, second = (read_drawings({key: table[key] for key in both}, folder) for table in (shared, own))
    rules = (*read_rules(shared.get("notify")), *read_rules(own.get("notify")))
    return shared | own | {key: first[key] | second[key] for key in both} | {"notify": rules}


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
        if not isinstance(triggered := table.pop("triggered", False), bool):
            raise TensorbgError(f"triggered = {triggered!r}: give true or false, without quotes")
        notify, label = table.pop("notify"), _model(table.pop("label", False), folder)
        page = _page_path(table.pop("report", False), name, folder)
        if run_only := table.keys() & {"overwrite", "prefect", "start"}:
            raise TensorbgError(f"{run_only.pop()} is for `tensorbg run` only")
        if DATE not in output:
            output = str(parse_path(output.removesuffix(".zarr")) / f"{DATE}.zarr")
        table |= {key: located(table[key]) for key in FILES if key in table}
        inputs = [located(source) for source in (sources if isinstance(sources, list) and sources else [sources])]
        request = Request(inputs, output, *parse(table, StoreOptions, folder))
        _ = request.options.clock  # This raises if the options for times are wrong.
    except TensorbgError as error:
        raise TensorbgError(f"camera {name}: {error}") from None
    request = replace(request, keeps_settings=True, camera=name)
    return CameraConfig(name, request, silent_hours, label, notify, page, is_triggered=triggered)


def _model(given: object, folder: Path) -> bool | str:
    """Read the value of `label`. A model's name looks like a relative path, so a folder that exists comes first."""
    if isinstance(given, bool):
        return given
    if not isinstance(given, str) or not given.strip() or "://" in given:
        raise TensorbgError(f"label = {given!r}: give true, or the name or the folder of a model in quotes")
    return str(path) if (path := folder / expand_user(given)).is_dir() else given


def _page_path(given: object, camera: str, folder: Path) -> str | None:
    """Read the value of `report`, which is a page or a folder for pages."""
    if given is False:
        return None
    given = "reports" if given is True else given
    if not isinstance(given, str) or not given.strip() or "://" in given:
        raise TensorbgError(f'report = {given!r}: give a place on a disk, such as "reports/{DATE}.html"')
    path = folder / expand_user(given.replace(CAMERA, re.sub(r"[/\\]", "-", camera)))
    return os.path.normpath(path if path.suffix.lower() in (".html", ".htm") else path / f"{DATE}.html")
