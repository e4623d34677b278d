"""One night's work: every camera, and all of its days that are outstanding."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import date
from functools import partial

import locket

from tensorbg_core.errors import COMPLETE, FAILED, PARTIAL, TensorbgError, TransientError
from tensorbg_core.plurals import counted
from tensorbg_flows.cluster.compiling import cache_folder
from tensorbg_flows.cluster.concurrency import thread_group
from tensorbg_flows.cluster.driver import Progress
from tensorbg_flows.cluster.pools import Pool, Pools, Stopped, open_pools
from tensorbg_flows.nightly_config import Camera, Nightly
from tensorbg_flows.run.execution import Outcome, days_of, open_archive, run_days
from tensorbg_flows.run.stages import faults_told

log = logging.getLogger("tensorbg")

RETRY_SECONDS = 2, 15  # before the second try and the third
MOST_CAMERAS = 16  # at once; each holds the listing of its archive


@dataclass
class Report:
    """Damage is told on the night that finds it, so that an old broken file does not spoil every later night."""

    camera: str
    lines: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def status(self) -> int:
        return FAILED if self.failures else PARTIAL if self.warnings else COMPLETE

    def __str__(self) -> str:
        verdict = {COMPLETE: "complete", PARTIAL: "partial", FAILED: "failed"}[self.status]
        lines = [*self.failures, *self.warnings, *self.lines] or ["Nothing new."]
        return "\n  ".join([f"{self.camera}: {verdict}", *lines])


def worst_status(reports: list[Report]) -> int:
    return max((report.status for report in reports), key=[COMPLETE, PARTIAL, FAILED].index)


def run_cameras(config: Nightly, run: Callable[[Camera, Pools], Report]) -> list[Report]:
    """Those on an existing cluster run side by side, and those on this machine in turn."""
    reports: dict[str, Report] = {}

    def report(camera: Camera) -> None:
        reports[camera.name] = run(camera, pools)

    with alone(config), open_pools() as pools, thread_group(MOST_CAMERAS, pools.stopping) as start:
        for camera in sorted(config.cameras, key=lambda camera: not camera.request.options.is_clustered):
            start(partial(report, camera)) if camera.request.options.is_clustered else report(camera)
    return [reports[camera.name] for camera in config.cameras]


def camera_days(config: Nightly) -> Iterator[tuple[date, str]]:
    """Those that have footage."""
    for camera in config.cameras:
        with faults_told(camera.request.store):
            yield from ((day, camera.name) for day, _ in days_of(camera.request, open_archive(camera.request)))


def run_camera(camera: Camera, pools: Pools, progress: Progress) -> Report:
    """Whatever goes wrong ends up in the report."""
    log.info("Camera %s", camera.name)
    report = Report(camera.name)
    for pause in (*RETRY_SECONDS, None):
        outcome, silence = _attempt(camera, pools.of(camera.request.options), progress)
        report.lines += [str(summary) for summary in outcome.summaries.values() if summary.computed]
        report.warnings += [line for summary in outcome.summaries.values() for line in summary.news]
        if pause is None or not any(isinstance(error, TransientError) for error in outcome.failures):
            break
        log.warning("%s; trying again in %d s", outcome.failures[0], pause)
        if pools.stopping.wait(pause):
            raise Stopped
    if kept := [summary.kept for summary in outcome.summaries.values() if summary.kept]:
        names = ", ".join(sorted(set().union(*kept)))
        report.lines.append(
            f"Earlier settings ({names}) stay for {counted(len(kept), 'day')}; delete a day's store to change them."
        )
    report.failures = [str(error) for error in outcome.failures]
    report.warnings += outcome.faults
    if camera.silent_hours and silence > 3600 * camera.silent_hours:
        report.warnings.append(f"it has stopped delivering: no new file for {counted(int(silence / 3600), 'hour')}")
    return report


def _attempt(camera: Camera, pool: Pool, progress: Progress) -> tuple[Outcome, float]:
    """With the seconds since the camera last delivered."""
    try:
        with faults_told(camera.request.store):
            archive = open_archive(camera.request)
            silence = archive.idle_seconds()
            return run_days(camera.request, archive, pool, progress), silence
    except TensorbgError as error:
        return Outcome(failures=[error]), 0
    except Exception as error:  # a fault of our own must not stop the other cameras either
        log.exception("Camera %s failed", camera.name)
        return Outcome(failures=[TensorbgError(f"{type(error).__name__}: {error}")]), 0


@contextmanager
def alone(config: Nightly) -> Iterator[None]:
    """Refuse a second run of the same file by this user on this machine. Each store has a lock of its own too."""
    name = hashlib.sha256(os.fsencode(f"{config.path.resolve()}{config.part}")).hexdigest()[:16]
    with ExitStack() as stack:
        try:
            with faults_told("the cache folder"):
                stack.enter_context(locket.lock_file(str(cache_folder() / f"nightly-{name}.lock"), timeout=0))
        except locket.LockError:
            raise TensorbgError(f"a run of {config.path} is still going; the next will catch up") from None
        yield
