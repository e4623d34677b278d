"""The nightly run as a Prefect flow, and its deployment."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tensorbg_core.errors import COMPLETE, TensorbgError
from tensorbg_flows.cluster.pools import Pools
from tensorbg_flows.nightly_config import Camera, Nightly, read_nightly
from tensorbg_flows.prefect.flow import as_markdown, check_api, failed
from tensorbg_flows.run.nightly import Report, run_camera, run_cameras
from tensorbg_storage.footage.archive.clock import zone_name

# isort: split
# After `prefect_flow`, which turns Prefect's analytics off.
from prefect import flow, get_run_logger, task
from prefect.artifacts import create_markdown_artifact, create_progress_artifact, update_progress_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.context import TaskRunContext
from prefect.schedules import Cron
from prefect.states import Failed
from prefect.types.entrypoint import EntrypointType

PROGRESS_SECONDS = 5


def _run_cameras(config: Nightly, reports: list[Report]) -> Any:
    """Fills `reports`, and returns the flow's state if it is not to be green."""
    with _logging_to_prefect():
        reports += run_cameras(config, _as_task)
    troubled = [report for report in reports if report.status != COMPLETE]
    if not troubled:
        return None
    return Failed(
        message="; ".join(f"{report.camera}: {[*report.failures, *report.warnings][0]}" for report in troubled)
    )


def _as_task(camera: Camera, pools: Pools) -> Report:
    reports = []

    @task(name=camera.name, cache_policy=NO_CACHE, persist_result=False)
    def work() -> Any:
        reports.append(_reported(camera, pools))
        return None if reports[0].status == COMPLETE else Failed(message=str(reports[0]))

    state = work(return_state=True)
    return reports[0] if reports else Report(camera.name, failures=[str(state.message)])


def _reported(camera: Camera, pools: Pools) -> Report:
    bar: Any = create_progress_artifact(0, description=as_markdown(f"{camera.name}: the days in hand"))
    due = 0.0

    def progress(done: float, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + PROGRESS_SECONDS
            update_progress_artifact(bar, 100 * done / total)

    report = run_camera(camera, pools, progress)
    update_progress_artifact(bar, 100)
    create_markdown_artifact(as_markdown(str(report)), description=as_markdown(f"{camera.name}: summary"))
    return report


@flow(name="tensorbg-nightly", persist_result=False)
def scheduled(config: str) -> Any:
    """The file is read anew each night."""
    try:
        return _run_cameras(read_nightly(Path(config)), [])
    except TensorbgError as error:
        return failed(error)


def run_once(config: Nightly) -> list[Report]:
    """Now, on the configured Prefect API."""
    reports: list[Report] = []

    @flow(name=scheduled.name, persist_result=False)
    def once(path: str) -> Any:
        try:
            return _run_cameras(config, reports)
        except TensorbgError as error:
            return failed(error)

    check_api()
    state = once(str(config.path), return_state=True)
    if len(reports) < len(config.cameras):
        raise TensorbgError(state.message)
    return reports


def _cron(config: Nightly) -> Any:
    try:
        return Cron(config.schedule or "", timezone=zone_name(config.timezone or ""))
    except ValueError:
        raise TensorbgError(
            f'{config.path}: schedule "{config.schedule}" is not a cron line like "0 2 * * *"'
        ) from None


def serve(config: Nightly) -> None:
    """Until stopped. The schedule stays active meanwhile, so that a night that was missed runs at the next start."""
    check_api()
    scheduled.serve(
        name="".join(c if c.isalnum() else "-" for c in f"{config.path.parent.name}-{config.path.stem}"),
        schedule=_cron(config),
        parameters={"config": str(config.path)},
        global_limit=ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW),
        pause_on_shutdown=False,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )


class _Forwarder(logging.Handler):
    """To the task on whose thread a line is logged, or else to the flow."""

    def __init__(self) -> None:
        super().__init__()
        self._flow = get_run_logger()

    def emit(self, record: logging.LogRecord) -> None:
        target = get_run_logger() if TaskRunContext.get() else self._flow
        target.log(record.levelno, "%s", record.getMessage(), exc_info=record.exc_info)


@contextmanager
def _logging_to_prefect() -> Iterator[None]:
    log = logging.getLogger("tensorbg")
    before = log.level, log.propagate, log.handlers
    log.setLevel(logging.INFO)
    log.propagate, log.handlers = False, [_Forwarder()]
    try:
        yield
    finally:
        log.setLevel(before[0])
        log.propagate, log.handlers = before[1:]
