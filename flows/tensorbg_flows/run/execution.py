"""Carrying out a request: for one store, or for a store a day."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from tensorbg_core.errors import COMPLETE, FAILED, PARTIAL, TensorbgError
from tensorbg_core.methods import METHODS
from tensorbg_core.plurals import counted
from tensorbg_flows.cluster.concurrency import Work
from tensorbg_flows.cluster.driver import Progress
from tensorbg_flows.cluster.pools import Pool, open_pools
from tensorbg_flows.config.request import DATE, Request, archive_root
from tensorbg_flows.prefect.settings import configured_api
from tensorbg_flows.run.stages import Run, Summary, faults_told
from tensorbg_storage.backends.folder import DAILY_INDEX, INDEX, Folder, folder_at
from tensorbg_storage.backends.paths import place
from tensorbg_storage.footage.archive.archive import Archive, Selection
from tensorbg_storage.footage.archive.clock import Clock
from tensorbg_storage.footage.archive.index import Index
from tensorbg_storage.store.lease import Lease
from tensorbg_storage.store.store import Store
from tensorbg_storage.store.update.resume import existing, locked

log = logging.getLogger("tensorbg")

Stage = Callable[[str, Callable[[], Any]], Any]  # calls a stage by its name, perhaps as a Prefect task


@dataclass
class Outcome:
    summaries: dict[date | None, Summary] = field(default_factory=dict)
    failures: list[TensorbgError] = field(default_factory=list)  # of whole days
    faults: list[str] = field(default_factory=list)  # of recordings that are in no store

    @property
    def computed(self) -> int:
        return sum(summary.computed for summary in self.summaries.values())

    @property
    def status(self) -> int:
        if self.failures or not self.summaries:
            return FAILED
        return COMPLETE if all(summary.complete for summary in self.summaries.values()) and not self.faults else PARTIAL

    def __str__(self) -> str:
        lines = [str(s) for day, s in self.summaries.items() if s.computed or not s.complete or day is None]
        if idle := len(self.summaries) - len(lines):
            lines.append(f"{counted(idle, 'day')} had nothing left to compute.")
        lines += [f"Passed over: {fault}" for fault in self.faults] + [f"Failed: {error}" for error in self.failures]
        verdicts = {
            COMPLETE: "Complete.",
            PARTIAL: "Partial: some footage is damaged or was passed over.",
            FAILED: "Failed.",
        }
        return "\n".join([*lines, verdicts[self.status]])


def directly(name: str, stage: Callable[[], Any]) -> Any:
    return stage()


def open_archive(request: Request) -> Archive:
    """List the footage. The index of its files is kept in the store, or beside the daily stores."""
    options = request.options
    cache = archive_root(request.store) / DAILY_INDEX if request.is_daily else place(request.store).resolve() / INDEX
    clock = Clock(options.timezone, options.time_format, options.start)
    archive = Archive(request.inputs, clock, Index(options.source_fps, cache))
    if request.is_daily and not archive.dated:
        raise archive.undated(f"{DATE} in the output")
    return archive


def days_of(request: Request, archive: Archive) -> Iterator[tuple[date, Folder]]:
    for day in archive.days(request.options.from_date, request.options.until_date):
        yield day, folder_at(request.store.replace(DATE, day.isoformat()))


def execute(request: Request, progress: Progress = lambda done, total: None) -> Outcome:
    """As a Prefect flow if the request asks for one or a Prefect API is configured."""
    with faults_told(request.store), open_pools() as pools:
        archive, pool = open_archive(request), pools.of(request.options)
        if request.is_daily:
            if not any(days_of(request, archive)):
                raise TensorbgError(
                    "there is no footage in the days from --from to --until; see --dry-run without them"
                )
            return _perhaps_as_flow(request, partial(run_days, request, archive, pool, progress))
        archive.index.share = pool.index
        with locked(folder_at(request.store)) as lease:
            run = Run(request, lease.guarded, archive.select())
            run.tell()
            work = partial(_stages, run, pool, lease, progress, begun=archive.index.save)
            return _perhaps_as_flow(request, lambda stage: Outcome({None: work(stage)}))


def run_days(request: Request, archive: Archive, pool: Pool, progress: Progress, stage: Stage = directly) -> Outcome:
    """On an existing cluster several days are in flight at once. One day's failure does not stop the others."""
    for note in archive.notes:
        log.warning("%s", note)
    days = _Days(
        request, archive, pool, _Tally(progress) if request.options.is_clustered else lambda _: progress, stage
    )
    with pool.turns() as turns:
        for day, folder in days_of(request, archive):
            turns.run(partial(days.prepare, day, folder))
    return replace(days.outcome, summaries=dict(sorted(days.outcome.summaries.items())))


class _Days:
    def __init__(
        self, request: Request, archive: Archive, pool: Pool, progress: Callable[[date], Progress], stage: Stage
    ) -> None:
        self._request, self._pool, self._progress, self._stage = request, pool, progress, stage
        self._archives = {archive.clock.timezone: archive}
        self._zone = archive.clock.timezone
        self.outcome = Outcome(faults=list(archive.faults.values()))

    def prepare(self, day: date, folder: Folder) -> Work | None:
        """Index a day's footage. Returns its work, which no longer needs the archive."""
        with self._failing_alone(day, folder):
            old = existing(folder) if self._request.keeps_settings else None
            zone = old.provenance.settings["timezone"] if old else self._zone
            if zone not in self._archives:
                self._archives[zone] = open_archive(_with(self._request, timezone=zone))
            self._archives[zone].index.share = self._pool.index
            selection, outdated = self._archives[zone].select(day), bool(old and _is_outdated(old))
            self._archives[zone].index.save()
            if not selection.entries:
                self.outcome.faults += selection.faults.values()
            elif not (old and outdated and _holds_all(old, selection)):
                request = _with(self._request, overwrite=True) if outdated else self._request
                return partial(self._work, day, request, folder, selection)
        return None

    def _work(
        self, day: date, request: Request, folder: Folder, selection: Selection, submitted: Callable[[], None]
    ) -> None:
        def stage(name: str, call: Callable[[], Any]) -> Any:
            return self._stage(f"{name} {day}", call)

        with self._failing_alone(day, folder), locked(folder) as lease:
            run = Run(request, lease.guarded, selection, f"{request.camera} {day}".lstrip())
            # Months of finished days would bury the others, in the log and in Prefect's UI.
            if eventful := bool(run.pending or run.claim.new_faults):
                run.tell()
            self.outcome.summaries[day] = _stages(
                run, self._pool, lease, self._progress(day), stage if eventful else directly, submitted=submitted
            )

    @contextmanager
    def _failing_alone(self, day: date, folder: Folder) -> Iterator[None]:
        try:
            with faults_told(str(folder.path)):
                yield
        except TensorbgError as error:
            if str(error) not in map(str, self.outcome.failures):  # a lost cluster fails every day alike
                log.warning("%s: %s", f"{self._request.camera} {day}".lstrip(), error)
                self.outcome.failures.append(error)


class _Tally:
    """The progress of days that run side by side, as one."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._days, self._lock = progress, dict[date, tuple[float, int]](), threading.Lock()

    def __call__(self, day: date) -> Progress:
        def report(done: float, total: int) -> None:
            with self._lock:
                self._days[day] = max(done, self._days.get(day, (0, 0))[0]), total
                self._progress(*map(sum, zip(*self._days.values(), strict=True)))

        return report


def _stages(
    run: Run,
    pool: Pool,
    lease: Lease,
    progress: Progress,
    stage: Stage,
    begun: Callable[[], None] = lambda: None,
    submitted: Callable[[], None] = lambda: None,
) -> Summary:
    def process() -> None:
        pool.heed()
        run.claim.begin()
        begun()
        if chosen:
            run.process(chosen, pool, lease, progress, submitted)

    chosen = stage("plan", lambda: run.plan(pool, lease))
    stage("process", process)
    summary: Summary = stage("publish", run.publish)
    return summary


def _with(request: Request, **options: Any) -> Request:
    return replace(request, options=request.options.model_copy(update=options))


def _is_outdated(store: Store) -> bool:
    """An older version of its method made it. It is left alone if it is finished, and else made again."""
    settings = store.provenance.settings
    return bool(settings["method_version"] != METHODS[settings["method"]].version)


def _holds_all(store: Store, selection: Selection) -> bool:
    known = {record.fingerprint for record in store.provenance.sources}
    return not store.pending() and all(entry.part.fingerprint in known for entry in selection.entries)


def _perhaps_as_flow(request: Request, work: Callable[[Stage], Outcome]) -> Outcome:
    if not (configured_api() if request.options.prefect is None else request.options.prefect):
        return work(directly)
    from tensorbg_flows.prefect.flow import run_as_flow  # Prefect takes seconds to import

    return run_as_flow(request, Path(request.store).name, work)
