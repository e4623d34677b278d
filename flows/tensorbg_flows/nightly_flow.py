"""The nightly run as a Prefect flow, and its deployment."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from tensorbg_core.errors import COMPLETE, TensorbgError
from tensorbg_flows.cluster.pools import Pools
from tensorbg_flows.nightly_config import CameraConfig, NightlyConfig, read_nightly
from tensorbg_flows.prefect.flow import Reporter, check_api, reporting, run_flow
from tensorbg_flows.run.follow_up import CameraReport
from tensorbg_flows.run.nightly import AlreadyRunning, run_camera, run_cameras
from tensorbg_storage.footage.archive.clock import zone_name

# isort: split
# These imports come after `tensorbg_flows.prefect.flow`, which turns Prefect's analytics off.
from prefect import flow, get_run_logger
from prefect.context import FlowRunContext, refresh_global_settings_context
from prefect.schedules import Cron
from prefect.states import Cancelled, Completed, Failed, State
from prefect.types.entrypoint import EntrypointType

log = logging.getLogger("tensorbg")

# Prefect's runner gives up after three failed requests, and kills the night that it is running. With these settings
# each request is retried for a day and a half, with pauses that double.
OUTLAST_OUTAGES = {"PREFECT_CLIENT_MAX_RETRIES": "16", "PREFECT_CLIENT_RETRY_EXTRA_CODES": "500,504"}


@flow(name="tensorbg-nightly", persist_result=False)
def scheduled(config: str) -> State[Any]:
    """Run one night for the cameras in the file `config`, which is read anew each time."""
    try:
        with reporting() as reporter:
            message = _failure(_run_night(read_nightly(Path(config)), reporter))
    except AlreadyRunning as error:
        get_run_logger().warning("%s", error)
        return Cancelled(message=str(error))
    except TensorbgError as error:
        return Failed(message=str(error), data=error)  # Raising it would make Prefect log a traceback.
    return Failed(message=message) if message else Completed()


def run_once(config: NightlyConfig) -> list[CameraReport]:
    """Run one night now, and show it on the configured Prefect API."""
    return run_flow(scheduled.name, None, {"config": str(config.path)}, partial(_run_night, config), _failure)


def serve(config: NightlyConfig) -> None:
    """Run the schedule until stopped. It then stays active, so that a missed night runs at the next start."""
    try:
        schedule = Cron(config.schedule or "", timezone=zone_name(config.timezone or ""))
    except ValueError:
        raise TensorbgError(
            f'{config.path}: schedule "{config.schedule}" is not a cron line like "0 2 * * *"'
        ) from None
    try:
        check_api()
    except TensorbgError as error:
        raise TensorbgError(f"{error}; start the server, or give --once") from None
    os.environ.update(OUTLAST_OUTAGES | dict(os.environ))
    refresh_global_settings_context()
    scheduled.serve(
        name="".join(c if c.isalnum() else "-" for c in f"{config.path.parent.name}-{config.path.stem}"),
        schedule=schedule,
        parameters={"config": str(config.path)},
        # A killed run can keep its slot in Prefect for ever, so our own locks prevent overlaps. Passing None also
        # deletes a limit that the deployment already has.
        global_limit=None,
        pause_on_shutdown=False,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )


def _run_night(config: NightlyConfig, reporter: Reporter) -> list[CameraReport]:
    def as_task(camera: CameraConfig, pools: Pools) -> CameraReport:
        work = partial(_run_reported, camera, pools, reporter)
        return reporter.task(camera.name, work, lambda report: None if report.status == COMPLETE else str(report))

    with _logging_to_prefect():
        return run_cameras(config, as_task)


def _run_reported(camera: CameraConfig, pools: Pools, reporter: Reporter) -> CameraReport:
    progress = reporter.progress_bar(f"{camera.name}: progress of the days that are being processed")
    progress(0, 1)
    report = run_camera(camera, pools, progress)
    progress(1, 1)
    reporter.summary(f"{camera.name}: summary", str(report))
    return report


def _failure(reports: list[CameraReport]) -> str:
    """Give the first problem of each camera that is not complete. The text is empty if there is none."""
    troubled = (report for report in reports if report.status != COMPLETE)
    return "; ".join(f"{report.camera}: {(report.failures or report.warnings)[0]}" for report in troubled)


class _Forwarder(logging.Handler):
    """Send each line to the log of the task that it comes from, or else to the flow's. Prefect only queues it."""

    def __init__(self) -> None:
        super().__init__()
        self._flow_logger = get_run_logger()

    def emit(self, record: logging.LogRecord) -> None:
        target = get_run_logger() if FlowRunContext.get() else self._flow_logger
        target.log(record.levelno, "%s", record.getMessage(), exc_info=record.exc_info)


@contextmanager
def _logging_to_prefect() -> Iterator[None]:
    level, propagate, handlers = log.level, log.propagate, log.handlers
    if FlowRunContext.get():  # There is no flow run if the API was down at the start.
        log.setLevel(logging.INFO)
        log.propagate, log.handlers = False, [_Forwarder()]
    try:
        yield
    finally:
        log.setLevel(level)
        log.propagate, log.handlers = propagate, handlers
