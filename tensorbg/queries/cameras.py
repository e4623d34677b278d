"""Find the stores of an archive folder, and group them by camera."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cache, cached_property

from tensorbg.queries.opener import Opener
from tensorbg.queries.reader import StoreReader
from tensorbg.queries.times import Calendar
from tensorbg_core.errors import TensorbgError
from tensorbg_core.regions import drawn_on, drawn_size, split_frame_size
from tensorbg_storage.backends.paths import AnyPath, Location, parse_path
from tensorbg_storage.daily import DATE, DATE_PATTERN, DailyPath, archive_root, listed_days, split_date
from tensorbg_storage.footage.archive.archive import ALWAYS
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.store.store import DEEPEST, Store, find_stores

log = logging.getLogger("tensorbg")

OVERRUN = 60 * SECOND  # far more than frames are ever pushed past the end of their file
ZONE_SPREAD = 26 * 3600 * SECOND  # the most by which the same day differs between two time zones


@dataclass(frozen=True)
class StoredCamera:
    """The stores of one camera. Its regions, lines and ground are its latest store's, and serve for all days."""

    name: str
    calendar: Calendar
    regions: dict[str, str]  # watched
    ignored: dict[str, str]
    lines: dict[str, str]
    ground: str | None
    drawings: list[str]  # the texts of all four
    stores: tuple[DailyPath, ...]  # in order of time
    latest_shape: tuple[int, int]
    limits: range = ALWAYS  # Nothing is read outside these times.
    is_triggered: bool = False  # It records only when something moves, and so watches between its clips too.
    dataset_reader: StoreReader | None = None  # For the accessor, this is read in place of the stores.
    opener: Opener = field(default_factory=Opener, compare=False, repr=False)
    _warnings: set[str] = field(default_factory=set, compare=False)
    _sized_regions: dict[str, str] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, latest: Store, stores: Sequence[DailyPath]) -> "StoredCamera":
        """Describe the camera that has `stores`, given the last of them opened."""
        provenance, settings = latest.provenance, latest.provenance.settings
        return cls(
            name=provenance.camera or _name_parts(stores[-1].path)[-1],
            calendar=Calendar(latest.layout.dated, settings.get("timezone")),
            regions=provenance.regions,
            ignored=settings.get("ignore", {}),
            lines=provenance.lines,
            ground=provenance.ground,
            drawings=provenance.drawings,
            stores=tuple(stores),
            latest_shape=latest.layout.shape,
        )

    def readers(self, span: range, *, backwards: bool = False) -> Iterator[tuple[StoreReader, range]]:
        """Yield a reader for each store that has frames in `span`, with their indices. One store is open at a time."""
        span = self.limited(span)
        stores = self.open_stores(span, backwards)
        for reader in [self.dataset_reader] if self.dataset_reader else map(self.opener.reader, stores):
            self.check(reader)
            if indices := reader.indices(span):
                yield reader, indices

    def latest(self) -> StoreReader:
        return self.dataset_reader or self.opener.reader(self.opener.store(self.stores[-1].path))

    def limited(self, span: range) -> range:
        return range(max(span.start, self.limits.start), min(span.stop, self.limits.stop))

    def unlimited(self) -> "StoredCamera":
        """Return the camera with all the frames of its stores, however its dataset has been narrowed."""
        store = self.dataset_reader and self.dataset_reader.tracked_store
        return replace(self, limits=ALWAYS, dataset_reader=StoreReader(store) if store else None)

    @cached_property
    def first_shape(self) -> tuple[int, int]:
        """The frame size of the earliest store. A query's pixels are of this size, whatever its time range."""
        return next((store.layout.shape for store in self._readable(self.stores[:-1])), self.latest_shape)

    def with_drawn_size(self, text: str) -> str:
        """Add to a region's text the size of the earliest store that has the same region, if one has it.

        That is the size that it was drawn on. A store records none while the size stays the same, and 0.2 never did.
        """
        if drawn_size(text):
            return text
        if text not in self._sized_regions:
            sized = (
                drawn_on(stored, store.layout.shape)
                for store in self._readable(self._history)
                for stored in store.provenance.drawings
                if split_frame_size(stored)[0] == text
            )
            self._sized_regions[text] = next(sized, text)
        return self._sized_regions[text]

    def warn(self, message: str) -> None:
        """Log a warning only once, however many passes over the stores a question takes."""
        if message not in self._warnings:
            self._warnings.add(message)
            log.warning("%s", message)

    @cached_property
    def _history(self) -> Sequence[DailyPath]:
        """All the camera's days, also when only one of them was asked about."""
        day, template = split_date(self.stores[0].path)
        if day and len(self.stores) == 1 and self.calendar.dated:
            with suppress(OSError, TensorbgError):
                return listed_days(template)
        return self.stores

    def _readable(self, stores: Iterable[DailyPath]) -> Iterator[Store]:
        """Open stores to learn their sizes. One that cannot be opened stops only the questions about its own day."""
        for _, path in stores:
            try:
                yield self.opener.store(path)
            except TensorbgError as error:
                if path.is_dir():
                    self.warn(f"The frame size of one day of camera {self.name} is unknown: {error}")

    def open_stores(self, span: range, backwards: bool = False) -> Iterator[Store]:
        """Yield the stores that may have frames in `span`, without opening those whose dates are far from it."""
        seen = set()
        for day, path in self.stores[::-1] if backwards else self.stores:
            if day is None or len(self.stores) == 1:
                yield self.opener.store(path)
                continue
            named = self.calendar.span(day, day)
            if named.stop + ZONE_SPREAD < span.start or named.start - ZONE_SPREAD > span.stop:
                continue
            store = self.opener.store(path)
            first, last = store.provenance.sources[0], store.provenance.sources[-1]
            if (first, last) in seen:
                self.warn(f"{path} is left out, because it is a copy of another day of camera {self.name}")
            elif first.start - SECOND < span.stop and last.start + last.duration + OVERRUN > span.start:
                seen.add((first, last))
                yield store

    def check(self, reader: StoreReader) -> None:
        """Raise if a store cannot be used, and warn if only a part of it can."""
        has_zone = bool(reader.settings.get("timezone"))
        if reader.layout.dated != self.calendar.dated or has_zone != bool(self.calendar.zone):
            raise TensorbgError(
                f"only one of {reader.path} and {self.stores[-1].path} has a time zone, so their times cannot be "
                "compared; ask about each alone, or run the older again with --timezone"
            )
        if reader.damage.labels:
            raise reader.damage_error("a coordinate or the metadata")
        if reader.damage.shards:
            self.warn(f"{reader.path} has damaged shards, which count as not observed until the next run mends them")
        if not self.dataset_reader and (published := reader.store.published()) < reader.layout.count:
            self.warn(f"{reader.path} is unfinished: only {published:,} of its {reader.layout.count:,} frames count")


def find_cameras(location: Location, names: Iterable[str] | None = None) -> list[StoredCamera]:
    """Return the cameras at `location`, or only the named ones, sorted by name.

    Stores whose paths differ only in a date belong to one camera. `location` may hold {date}, as `run` took it.
    """
    text = str(parse_path(location).resolve())
    groups = defaultdict(list)
    for path in find_stores(archive_root(text) if DATE in text else location):
        day, template = split_date(path)
        if DATE not in text or template == text:
            groups[template].append(DailyPath(day, path))
    if not groups:
        raise TensorbgError(f"there is no store at {text}; give what `tensorbg run -o` wrote")
    found, failures = [], []
    for stores in _without_copies([sorted(group) for group in groups.values()]):
        try:
            found += _cameras_of(stores)
        except TensorbgError as error:
            failures.append(error)
    cameras = _with_distinct_names(found)
    if failures and not (names and {camera.name for camera in cameras}.issuperset(names)):
        raise failures[0]
    return select_cameras(cameras, names)


def select_cameras(cameras: list[StoredCamera], names: str | Iterable[str] | None) -> list[StoredCamera]:
    """Return each of the named cameras once, or all cameras if no name is given."""
    wanted, known = {names} if isinstance(names, str) else set(names or ()), [camera.name for camera in cameras]
    if unknown := wanted.difference(known):
        raise TensorbgError(f"there is no camera {min(unknown)!r}; use one of {', '.join(known)}")
    return [camera for camera in cameras if not wanted or camera.name in wanted]


def _without_copies(groups: list[list[DailyPath]]) -> list[list[DailyPath]]:
    """Leave out each store that is a copy of one in a longer group, such as a backup, which would count twice."""
    open_store = cache(Store.open)
    kept: list[list[DailyPath]] = []
    for group in sorted(groups, key=lambda group: (-len(group), len(str(group[0].path)), str(group[0].path))):
        others = [store for other in kept for store in other]
        # Opening every store is slow, so a group is searched only if it begins or ends with a copy.
        if others and any(_find_original(path, others, open_store) for _, path in (group[0], group[-1])):
            copies = {path: original for _, path in group if (original := _find_original(path, others, open_store))}
            for path, original in copies.items():
                log.warning("%s is left out, because it is a copy of %s", path, original)
            group = [store for store in group if store.path not in copies]
        if group:
            kept.append(group)
    return kept


def _find_original(path: AnyPath, others: list[DailyPath], open_store: Callable[[AnyPath], Store]) -> AnyPath | None:
    """Return the path of a store among `others` that has the same footage, settings and results."""
    with suppress(TensorbgError):  # A store that cannot be opened is reported when it is asked about.
        store = open_store(path)
        utc_day = date(1970, 1, 1) + timedelta(seconds=store.provenance.sources[-1].start // SECOND)
        for day, other_path in others:
            if day is None or abs((day - utc_day).days) <= 1 or not store.layout.dated:
                other = open_store(other_path)
                if other.provenance == store.provenance and other.tallies() == store.tallies():
                    return other_path
    return None


def _cameras_of(stores: list[DailyPath]) -> list[StoredCamera]:
    """Stores without clock times share no timeline, so each is a camera of its own even if their names have dates."""
    camera = StoredCamera.of(Store.open(stores[-1].path), stores)
    if camera.calendar.dated or len(stores) == 1:
        return [camera]
    return [
        replace(StoredCamera.of(Store.open(store.path), [store]), name=f"{camera.name} {store.day}") for store in stores
    ]


def _name_parts(path: AnyPath) -> list[str]:
    parts = (DATE_PATTERN.sub("", part.removesuffix(".zarr")).strip("-_. /\\") for part in path.parts)
    return [part for part in parts if part] or ["camera"]


def _with_distinct_names(cameras: list[StoredCamera]) -> list[StoredCamera]:
    """Give cameras that share a name the names of more and more of their folders, and at last their whole paths."""
    for depth in [*range(2, DEEPEST + 3), None]:
        counts = Counter(camera.name for camera in cameras)
        for number, camera in enumerate(cameras):
            if counts[camera.name] > 1:
                path = camera.stores[-1].path
                cameras[number] = replace(camera, name="/".join(_name_parts(path)[-depth:]) if depth else str(path))
    return sorted(cameras, key=lambda camera: camera.name)
