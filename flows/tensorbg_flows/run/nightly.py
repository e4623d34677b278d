"""One night's work: every camera, and all of its days that are outstanding."""

import hashlib
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import date
from functools import partial

from tensorbg_core.errors import COMPLETE, FAILED, PARTIAL, TensorbgError, TransientError
from tensorbg_core.plurals import counted
from tensorbg_flows.cluster.compiling import cache_folder
from tensorbg_flows.cluster.concurrency import thread_group
from tensorbg_flows.cluster.driver import Progress
from tensorbg_flows.cluster.pools import Pool, Pools, Stopped, open_pools
from tensorbg_flows.nightly_config import CameraConfig, NightlyConfig
from tensorbg_flows.run.execution import update_days
from tensorbg_flows.run.follow_up import CameraReport, load_follow_up
from tensorbg_flows.run.indexing import Indexer
from tensorbg_flows.run.outcome import Outcome
from tensorbg_flows.run.stages import explaining_failures
from tensorbg_storage.backends.locks import file_lock

log = logging.getLogger("tensorbg")

RETRY_SECONDS = 2, 15  # before the second try and the third
CONCURRENT_CAMERAS = 16  # Each holds the listing of its archive in memory.


class AlreadyRunning(TensorbgError):
    """Another run of the same file of cameras has not finished."""


def worst_status(reports: list[CameraReport]) -> int:
    return max((report.status for report in reports), key=[COMPLETE, PARTIAL, FAILED].index)


def run_cameras(config: NightlyConfig, run: Callable[[CameraConfig, Pools], CameraReport]) -> list[CameraReport]:
    """Call `run` for each camera: side by side for those on an existing cluster, and in turn for the others.

    Then write the morning reports.
    """
    reports: dict[str, CameraReport] = {}

    def report(camera: CameraConfig) -> None:
        reports[camera.name] = run(camera, pools)

    with exclusive_run(config):
        with open_pools() as pools, thread_group(CONCURRENT_CAMERAS, pools.stopping) as start:
            for camera in sorted(config.cameras, key=lambda camera: not camera.request.options.is_clustered):
                if camera.request.options.is_clustered:
                    start(partial(report, camera))
                else:
                    report(camera)
        for page in config.pages:
            load_follow_up().after_night(page, [reports[name] for name in page.stores if name in reports])
    return [reports[camera.name] for camera in config.cameras]


def camera_days(config: NightlyConfig) -> Iterator[tuple[date, str]]:
    """Yield the date and the camera's name for each day on which a camera has footage."""
    for camera in config.cameras:
        with explaining_failures(camera.request.store):
            yield from ((day, camera.name) for day in Indexer(camera.request).days())


def run_camera(camera: CameraConfig, pools: Pools, progress: Progress) -> CameraReport:
    """Process a camera's outstanding days, label them and send its messages. Failures go into the report."""
    log.info("Camera %s", camera.name)
    report = _process(camera, pools, progress)
    if camera.label or camera.notify:
        load_follow_up().after_camera(camera, report)
    return report


def _process(camera: CameraConfig, pools: Pools, progress: Progress) -> CameraReport:
    """Update the camera's stores, and retry after transient errors."""
    report = CameraReport(camera.name)
    for pause in (*RETRY_SECONDS, None):
        started = time.time()
        outcome, last_file = _attempt(camera, pools.of(camera.request.options), progress)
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
    silence = 0 if last_file is None else started - last_file
    if camera.silent_hours and silence > 3600 * camera.silent_hours:
        report.silent_since = last_file
        report.warnings.append(f"it has stopped delivering: no new file for {counted(int(silence / 3600), 'hour')}")
    return report


def _attempt(camera: CameraConfig, pool: Pool, progress: Progress) -> tuple[Outcome, float | None]:
    """Return the outcome of one try, and the Unix time at which the camera's newest file arrived, if it is known."""
    try:
        with explaining_failures(camera.request.store):
            indexer = Indexer(camera.request, pool.index)
            last_file = time.time() - indexer.archive.idle_seconds()
            return update_days(indexer, pool, progress), last_file
    except TensorbgError as error:
        return Outcome(failures=[error]), None
    except Exception as error:  # A bug of our own must not stop the other cameras either.
        log.exception("Camera %s failed", camera.name)
        return Outcome(failures=[TensorbgError(f"{type(error).__name__}: {error}")]), None


@contextmanager
def exclusive_run(config: NightlyConfig) -> Iterator[None]:
    """Refuse a second run of the same file by this user on this machine.

    Between machines, and on a file system without locks, the lease of each store keeps a second run out.
    """
    name = hashlib.sha256(os.fsencode(f"{config.path.resolve()}{config.subset}")).hexdigest()[:16]
    with ExitStack() as stack:
        with explaining_failures("the cache folder"):
            try:
                stack.enter_context(file_lock(cache_folder() / f"nightly-{name}.lock"))
            except BlockingIOError:
                raise AlreadyRunning(f"a run of {config.path} is still going; the next will catch up") from None
        yield
