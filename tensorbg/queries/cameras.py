"""The stores of an archive folder, by camera."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date

from tensorbg.queries.reading import Reading
from tensorbg.queries.times import Calendar
from tensorbg_core.errors import TensorbgError
from tensorbg_flows.config.request import DATE, archive_root
from tensorbg_storage.backends.paths import Location, Place, place
from tensorbg_storage.footage.archive.archive import ALWAYS
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.store.store import DEEPEST, Store, find_stores

log = logging.getLogger("tensorbg")

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_OVERRUN = 60 * SECOND  # far more than frames are ever pushed past the end of their file
_SLACK = 26 * 3600 * SECOND  # between the days of any two zones


@dataclass(frozen=True)
class Camera:
    name: str
    calendar: Calendar
    regions: dict[str, str]  # of its latest store, so that one added today serves for all days
    stores: tuple[tuple[date | None, Place], ...]  # in order
    limits: range = ALWAYS  # times beyond which nothing is read
    ignored: dict[str, str] = field(default_factory=dict)  # by its latest store
    only: Reading | None = None  # in place of the stores
    _told: set[str] = field(default_factory=set, compare=False)

    @classmethod
    def of(cls, stores: list[tuple[date | None, Place]]) -> "Camera":
        return cls.around(Store.open(stores[-1][1]), stores)

    @classmethod
    def around(cls, latest: Store, stores: list[tuple[date | None, Place]]) -> "Camera":
        calendar = Calendar(latest.layout.dated, latest.provenance.settings.get("timezone"))
        name = latest.provenance.camera or _name_parts(stores[-1][1])[-1]
        return cls(
            name,
            calendar,
            latest.provenance.regions,
            tuple(stores),
            ignored=latest.provenance.settings.get("ignore", {}),
        )

    def readings(self, span: range) -> Iterator[tuple[Reading, range]]:
        """Each store that has frames in `span`, with their places. One is in memory at a time."""
        span = range(max(span.start, self.limits.start), min(span.stop, self.limits.stop))
        for day, path in self.stores:
            store = None
            if day and self.calendar.dated and len(self.stores) > 1:
                usual = self.calendar.day(day)
                if usual.stop + _SLACK < span.start or usual.start - _SLACK > span.stop:
                    continue
                if not _may_overlap(store := Store.open(path), span):
                    continue
            reading = self.only or Reading(store or Store.open(path))
            if not self.only:
                self._check(reading)
            if places := reading.places(span):
                yield reading, places

    def warn(self, line: str) -> None:
        """Once, however many passes a question takes."""
        if line not in self._told:
            self._told.add(line)
            log.warning("%s", line)

    def _check(self, reading: Reading) -> None:
        if (reading.layout.dated, bool(reading.settings.get("timezone"))) != (
            self.calendar.dated,
            bool(self.calendar.zone),
        ):
            raise TensorbgError(
                f"only one of {reading.path} and {self.stores[-1][1]} has a time zone, so their times cannot be "
                "compared; ask about each alone, or run the older again with --timezone"
            )
        if (shown := len(reading.times)) < reading.layout.count:
            self.warn(f"{reading.path} is unfinished: only {shown:,} of its {reading.layout.count:,} frames count")
        if reading.known_damage:
            self.warn(f"{reading.path} has damaged shards, which count as not observed until the next run")


def _may_overlap(store: Store, span: range) -> bool:
    first, last = store.provenance.sources[0], store.provenance.sources[-1]
    return first.start - SECOND < span.stop and last.start + last.duration + _OVERRUN > span.start


def find_cameras(location: Location, names: Iterable[str] | None = None) -> list[Camera]:
    """Stores whose paths differ only in a date are one camera's. `location` may hold {date}, as `run` took it."""
    text = str(place(location).resolve())
    root = archive_root(text) if DATE in text else location
    groups = defaultdict(list)
    for path in find_stores(root):
        if DATE not in text or _dated(path)[1] == text:
            groups[_dated(path)[1]].append((_dated(path)[0], path))
    if not groups:
        raise TensorbgError(f"there is no store at {text}; give what `tensorbg run -o` wrote")
    found, failures = [], []
    for stores in groups.values():
        try:
            found += _cameras(sorted(stores))
        except TensorbgError as error:
            failures.append(error)
    cameras = _told_apart(found)
    if failures and not (names and {camera.name for camera in cameras}.issuperset(names)):
        raise failures[0]
    by_name = {camera.name: camera for camera in cameras}
    for name in names or ():
        if name not in by_name:
            raise TensorbgError(f"{text} has no camera {name!r}; use one of {', '.join(by_name)}")
    return [camera for camera in cameras if not names or camera.name in names]


def _cameras(stores: list[tuple[date | None, Place]]) -> list[Camera]:
    """Stores without clock times share no timeline, whatever their names."""
    camera = Camera.of(stores)
    if camera.calendar.dated or len(stores) == 1:
        return [camera]
    return [replace(Camera.of([store]), name=f"{camera.name} {store[0]}") for store in stores]


def _dated(path: Place) -> tuple[date | None, str]:
    """The last date in its path, and the path with {date} in its place."""
    for found in reversed(_DATE.findall(text := str(path))):
        with suppress(ValueError):
            return date.fromisoformat(found), text.replace(found, DATE)
    return None, text


def _name_parts(path: Place) -> list[str]:
    parts = (_DATE.sub("", part.removesuffix(".zarr")).strip("-_. /\\") for part in path.parts)
    return [part for part in parts if part] or ["camera"]


def _told_apart(cameras: list[Camera]) -> list[Camera]:
    """Those of one name get their folders' names too."""
    for depth in range(2, DEEPEST + 3):
        counts = Counter(camera.name for camera in cameras)
        cameras = [
            replace(camera, name="/".join(_name_parts(camera.stores[-1][1])[-depth:]))
            if counts[camera.name] > 1
            else camera
            for camera in cameras
        ]
    counts = Counter(camera.name for camera in cameras)
    named = (replace(c, name=str(c.stores[-1][1])) if counts[c.name] > 1 else c for c in cameras)
    return sorted(named, key=lambda camera: camera.name)
