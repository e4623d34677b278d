"""Carrying out a request. `update_store` tells the story of a run from top to bottom."""

import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from tensorbg_core.errors import TensorbgError
from tensorbg_flows.cluster.concurrency import Turn
from tensorbg_flows.cluster.driver import Progress
from tensorbg_flows.cluster.pools import Pool, open_pools
from tensorbg_flows.config.request import Request
from tensorbg_flows.prefect.settings import configured_api
from tensorbg_flows.run import stages, tracking
from tensorbg_flows.run.indexing import Indexer
from tensorbg_flows.run.outcome import Outcome, Summary
from tensorbg_flows.run.stages import explaining_failures
from tensorbg_storage.store.update import replacement
from tensorbg_storage.tracks.group import withdraw_group

log = logging.getLogger("tensorbg")

Stage = Callable[[str, Callable[[], Any]], Any]  # calls a stage by its name, perhaps as a Prefect task


def directly(name: str, stage: Callable[[], Any]) -> Any:
    return stage()


def execute(request: Request, progress: Progress = lambda done, total: None) -> Outcome:
    """Bring a request's stores up to date, as a Prefect flow if it asks for one or a Prefect API is configured."""
    with explaining_failures(request.store), open_pools() as pools:
        pool = pools.of(request.options)
        indexer = Indexer(request, pool.index)
        if request.is_daily and not indexer.days():
            raise TensorbgError("there is no footage in the days from --from to --until; see --dry-run without them")

        def work(stage: Stage) -> Outcome:
            if request.is_daily:
                return update_days(indexer, pool, progress, stage)
            return update_store(indexer, None, pool, progress, stage, Turn())

        if not (configured_api() if request.options.prefect is None else request.options.prefect):
            return work(directly)
        from tensorbg_flows.prefect.flow import run_as_flow  # Prefect takes seconds to import.

        return run_as_flow(request, Path(request.store).name, work)


def update_store(
    indexer: Indexer, day: date | None, pool: Pool, progress: Progress, stage: Stage, turn: Turn
) -> Outcome:
    """Bring one store up to date: that of a `day`, or the request's only one."""
    # 1. Index: read the frames' times out of every recording that no earlier run has seen.
    given = indexer.index(day)
    if day:
        indexer.save()
    turn.indexed()
    if day and not given.selection.entries and not given.has_store:
        return Outcome(faults=list(given.selection.faults.values()))

    name, suffix = (f"{given.request.camera} {day}: ".lstrip(), f" {day}") if day else ("", "")
    with replacement.locked(indexer.folder(day), is_checked=True) as (lease, old):
        # 2. Plan: find which shards the store lacks, and divide them into units. A refusal here changes nothing.
        resume = given.plan_resume(lease.guarded, old)
        if day and not resume.pending and not resume.new_faults:
            stage = directly  # Months of finished days would bury the others, in the log and in Prefect's UI.
        else:
            stages.describe(resume, name)
        units = stage(f"plan{suffix}", lambda: stages.plan(resume, given.request, pool, lease, name))

        # 3. Compute: Dask workers decode the frames, run the method and write the shards.
        def compute() -> float:
            pool.check_stopped()
            if resume.work.shards and not resume.work.replaces:
                withdraw_group(resume.new)
            destination = replacement.begin(resume)
            if not day:
                indexer.save()
            return stages.compute(resume, units, destination, pool, lease, progress, turn) if units else 0

        seconds = stage(f"process{suffix}", compute)

        # 4. Publish: put replacements in place, and show readers every frame.
        summary: Summary = stage(f"publish{suffix}", lambda: stages.publish(resume, given.request, seconds))

        # 5. Track: link the blobs of the windows whose masks are new, and store the tracks.
        stage(f"track{suffix}", lambda: tracking.track(resume.new, pool))
        return Outcome({day: summary})


def update_days(indexer: Indexer, pool: Pool, progress: Progress, stage: Stage = directly) -> Outcome:
    """Update the store of each day. On an existing cluster several are in flight at once. Each fails alone."""
    request, outcome = indexer.request, Outcome(faults=list(indexer.archive.faults.values()))
    for note in indexer.archive.notes:
        log.warning("%s", note)
    combined = _CombinedProgress(progress)

    days = set(indexer.days())

    def update(day: date, turn: Turn) -> None:
        report = partial(combined.report, day) if request.options.is_clustered else progress
        try:
            with explaining_failures(str(indexer.folder(day).path)):
                if day not in days:  # Its footage is gone, but a run may have died while it replaced the results.
                    return replacement.finish_interrupted(indexer.folder(day))
                result = update_store(indexer, day, pool, report, stage, turn)
        except TensorbgError as error:
            if str(error) not in map(str, outcome.failures):  # A lost cluster fails every day alike.
                log.warning("%s: %s", f"{request.camera} {day}".lstrip(), error)
                outcome.failures.append(error)
        else:
            outcome.summaries.update(result.summaries)
            outcome.faults.extend(result.faults)

    with pool.store_queue() as start:
        for day in sorted(days | indexer.stored_days()):
            start(partial(update, day))
    return replace(outcome, summaries=dict(sorted(outcome.summaries.items())))


class _CombinedProgress:
    """Adds up the progress of days that run side by side."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._days, self._lock = progress, dict[date, tuple[float, int]](), threading.Lock()

    def report(self, day: date, done: float, total: int) -> None:
        with self._lock:
            self._days[day] = max(done, self._days.get(day, (0, 0))[0]), total
            self._progress(*map(sum, zip(*self._days.values(), strict=True)))
