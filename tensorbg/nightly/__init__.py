"""What a night does with its results. This module is the `FollowUp` that the nightly flow loads."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tensorbg.nightly.messages import send_messages
from tensorbg.nightly.morning_report import write_morning_report
from tensorbg.nightly.stored import camera_results
from tensorbg_core.errors import TensorbgError
from tensorbg_flows.nightly_config import CameraConfig, MorningReport
from tensorbg_flows.run.follow_up import CameraReport

log = logging.getLogger("tensorbg")

_one_camera = threading.Lock()  # Cameras on a cluster end side by side, and each would load a model of its own.


def after_camera(camera: CameraConfig, report: CameraReport) -> None:
    """Label the camera's new objects, and then send its messages. A message that fails never changes the status."""
    label_faults: list[str] = []
    with _one_camera:
        if camera.label:
            with _noting_failure("Its objects were not labelled", label_faults):
                report.lines += _label(camera)
        report.warnings += label_faults
        if camera.notify:
            with _noting_failure("Its messages were not sent, and will be tried again", report.lines):
                send_messages(camera, report, [*report.failures, *label_faults])


def after_night(page: MorningReport, reports: list[CameraReport]) -> None:
    """Write a morning report, and say so in the summary of its first camera."""
    with _noting_failure("The morning report was not written", reports[0].warnings):
        reports[0].lines += write_morning_report(page).splitlines()


def _label(camera: CameraConfig) -> list[str]:
    options = camera.request.options
    if not (results := camera_results({camera.name: camera.request.store})):
        return []
    model = None if isinstance(camera.label, bool) else camera.label
    summary = results.select(since=options.from_date, until=options.until_date).label(model)
    return [str(summary)] if summary.labelled else []


@contextmanager
def _noting_failure(consequence: str, notes: list[str]) -> Iterator[None]:
    try:
        yield
    except (TensorbgError, OSError) as error:
        notes.append(f"{consequence}: {error}")
    except Exception as error:  # A bug of our own, or of a model, must not stop the other steps and cameras.
        log.exception("%s", consequence)
        notes.append(f"{consequence}: {type(error).__name__}: {error}")
