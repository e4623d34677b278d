"""The first stage of a run: finding the footage of each store, and the settings that apply to it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property, partial
from typing import Any

from tensorbg_core.errors import TensorbgError
from tensorbg_core.regions import drawn_on, split_frame_size
from tensorbg_core.settings import Settings
from tensorbg_flows.config.request import Request
from tensorbg_storage.backends.folder import DAILY_INDEX, INDEX, Folder
from tensorbg_storage.backends.opening import folder_at
from tensorbg_storage.backends.paths import parse_path
from tensorbg_storage.daily import DATE, archive_root, listed_days
from tensorbg_storage.footage.archive.archive import Archive, Selection
from tensorbg_storage.footage.archive.clock import Clock
from tensorbg_storage.footage.archive.index import Index
from tensorbg_storage.footage.frames import size_text
from tensorbg_storage.footage.source import Part
from tensorbg_storage.store.store import Store, enclosing_store
from tensorbg_storage.store.update.compatibility import recorded_settings
from tensorbg_storage.store.update.recognition import Recogniser
from tensorbg_storage.store.update.replacement import existing
from tensorbg_storage.store.update.resume import ResumePlan, plan_resume
from tensorbg_storage.store.update.retiming import DailySources, without_those_in


@dataclass(frozen=True)
class StoreInput:
    """All that one store is to be made from."""

    request: Request
    selection: Selection
    settings: Settings
    regions: dict[str, str]  # to watch
    lines: dict[str, str]  # to count at
    ground: str | None
    has_store: bool

    def plan_resume(self, folder: Folder, old: Store | None) -> ResumePlan:
        """Compare the footage with the `old` store in a folder, if it has one."""
        overwrite, camera = self.request.options.overwrite, self.request.camera
        return plan_resume(
            folder,
            old,
            self.selection,
            self.settings,
            overwrite=overwrite,
            camera=camera,
            regions=self.regions,
            lines=self.lines,
            ground=self.ground,
        )


class Indexer:
    """Lists a request's footage by name when it is made, and then indexes it a store at a time."""

    def __init__(self, request: Request, mapper: Callable[..., Iterable[Any]] | None = None) -> None:
        """`mapper` is a `map` that indexes several recordings side by side."""
        self.request = request
        top = archive_root(request.store) if request.is_daily else parse_path(request.store).resolve().parent
        if outer := enclosing_store(top):
            raise TensorbgError(f"{request.store} is within the store {outer}; give -o a place outside it")
        cache = top / DAILY_INDEX if request.is_daily else parse_path(request.store).resolve() / INDEX
        self._index = Index(request.options.source_fps, cache)
        self._index.share = mapper
        self._clock = request.options.clock
        self._only_store = None if request.is_daily else existing(self.folder(None))
        if self._stays_undated:
            self.archive = self._list(Clock(time_from="none"))
            self.archive.clock = self._clock  # The store records only what the user gave.
        else:
            self.archive = self._list(self._clock)
        self._archives = {self._clock: self.archive}
        self._daily_sources = DailySources()
        self._drawn: dict[str, str] = {}

    def days(self) -> list[date]:
        """The days that are asked for and have footage."""
        return list(self.archive.days(self.request.options.from_date, self.request.options.until_date))

    def stored_days(self) -> set[date]:
        """The days that are asked for and may have a store."""
        first, last = self.request.options.from_date or date.min, self.request.options.until_date or date.max
        return {day for day in self._listed_days if first <= day <= last}

    @cached_property
    def _listed_days(self) -> list[date]:
        template = self.request.store
        return [day for day, _ in listed_days(template) if day] if archive_root(template).is_dir() else []

    def folder(self, day: date | None) -> Folder:
        return folder_at(self.request.store.replace(DATE, day.isoformat()) if day else self.request.store)

    def index(self, day: date | None) -> StoreInput:
        """Index the footage of a day or, for None, all of it."""
        old = existing(self.folder(day)) if day else self._only_store
        return self.input_for(self.select(day, old), old)

    def select(self, day: date | None, old: Store | None) -> Selection:
        """Index the footage for the store of a `day`, which is `old` so far."""
        clock = self._clock
        if old and self.request.keeps_settings:
            clock = replace(Clock.recorded(old.provenance.settings, clock.time_format), start=clock.start)
        if clock not in self._archives:
            self._archives[clock] = self._list(clock)
        return self.without_stored_elsewhere(self._archives[clock].select(day), day, old)

    def without_stored_elsewhere(self, selection: Selection, day: date | None, old: Store | None) -> Selection:
        """Leave out the new files that another day has results for, because they were once read as another time."""
        if day is None:
            return selection
        self._daily_sources.add(day, old)
        known = {(record.key, record.fingerprint) for record in old.provenance.sources} if old else set()
        if not (new := [entry for entry in selection.entries if (entry.key, entry.part.fingerprint) not in known]):
            return selection
        for other in self._days_to_compare - self._daily_sources.days:
            self._daily_sources.add(other, self._store_of(other))
        for other in sorted(self._daily_sources.days_with(new) - {day}):
            if (store := self._store_of(other)) and not self._is_made_again(other, store):
                selection = without_those_in(selection, new, store)
        return selection

    @cached_property
    def _days_to_compare(self) -> set[date]:
        """The stored days that are asked for, and those to which another time zone could move their files."""
        options, margin = self.request.options, timedelta(days=1)
        first, last = options.from_date or date.min, options.until_date or date.max
        return {day for day in self._listed_days if first <= day + margin and day - margin <= last}

    def _is_made_again(self, day: date, store: Store) -> bool:
        """Whether this run overwrites a day's store, which then gives up the files that belong to other days."""
        if not self.request.options.overwrite or day not in self.days():
            return False
        return not any(match.problem for match in Recogniser(store).find_anywhere(self.archive.select(day)))

    @property
    def _stays_undated(self) -> bool:
        """Whether the store has times from the start, which it keeps unless the user asks for clock times."""
        store, is_asked = self._only_store, self._clock != Clock() or self.request.options.overwrite
        return bool(store and not store.layout.dated and not is_asked)

    def input_for(self, selection: Selection, old: Store | None) -> StoreInput:
        request = self.request
        settings = recorded_settings(old.provenance.settings) if old and request.keeps_settings else request.settings
        own = _sized_regions(old) if old and not request.options.overwrite else {}
        is_made_afresh = selection.entries and (not old or request.options.overwrite)
        with_size = partial(self._with_size, new_shape=selection.entries[0].part.shape if is_made_afresh else None)
        ignore = {name: own.get(text) or with_size(text) for name, text in settings.ignore.items()}
        regions = {name: with_size(text) for name, text in request.options.regions.items()}
        lines = {name: with_size(text) for name, text in request.options.lines.items()}
        ground = request.options.ground and with_size(request.options.ground)
        settings = settings.model_copy(update={"ignore": ignore})
        return StoreInput(request, selection, settings, regions, lines, ground, bool(old))

    def save(self) -> None:
        """Keep the index for later runs: beside daily stores, or else in the store, which must exist."""
        self._index.save()

    def _list(self, clock: Clock) -> Archive:
        is_daily = self.request.is_daily
        is_dated = bool(self._only_store and self._only_store.layout.dated and not self.request.options.overwrite)
        archive = Archive(self.request.inputs, clock, self._index, needs_times=is_daily or is_dated)
        if is_daily and not archive.dated:
            raise archive.undated(f"{DATE} in the output")
        return archive

    def _with_size(self, text: str, new_shape: tuple[int, int] | None) -> str:
        """Add to a region the size of the frames that it was drawn on, so that it follows a change of resolution.

        That is the size which it has in the earliest store. A region that no store has yet is taken to be drawn on the
        latest store's frames or, with no store, on the first footage. If a store of another `new_shape` is about to be
        made, it may as well have been drawn for that one, so the user must say.
        """
        if text in self._drawn or drawn_on(text, (1, 1)) == text:
            return self._drawn.get(text, text)
        shape = None
        for store in self._stores():
            if sized := _sized_regions(store).get(text):
                return self._drawn.setdefault(text, sized)
            shape = store.layout.shape
        shape = (shape or self._first_shape) if self.request.is_daily else (new_shape or shape)
        if shape and new_shape and shape != new_shape:
            raise TensorbgError(
                f"the camera has frames of {size_text(shape)} and of {size_text(new_shape)}; say which the region "
                f"{text:.60} was drawn on, by ending it in ' @{size_text(new_shape)}' or ' @{size_text(shape)}'"
            )
        return self._drawn.setdefault(text, drawn_on(text, shape)) if shape else text

    @cached_property
    def _first_shape(self) -> tuple[int, int] | None:
        parts = (self.archive.index.part(recording) for _, recording in self.archive.starts)
        return next((part.shape for part in parts if isinstance(part, Part)), None)

    def _stores(self) -> Iterator[Store]:
        """The request's stores that exist, from the earliest on."""
        for day in self._listed_days if self.request.is_daily else [None]:
            if store := self._store_of(day):
                yield store

    def _store_of(self, day: date | None) -> Store | None:
        with suppress(TensorbgError):  # It is reported when its own day comes.
            return existing(self.folder(day)) if day else self._only_store
        return None


def _sized_regions(store: Store) -> dict[str, str]:
    """A store's regions, lines and ground points with the sizes that they were drawn on, by their typed texts."""
    return {split_frame_size(text)[0]: drawn_on(text, store.layout.shape) for text in store.provenance.drawings}
