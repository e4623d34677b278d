"""The steps of a night that read its results: labels, messages and the morning report.

They belong to the layer above, which this one may not import. That layer registers them as an entry point, so they
are found however the night was started: by `tensorbg nightly`, or by a Prefect worker that loads only the flow.
"""

from dataclasses import dataclass, field
from importlib.metadata import entry_points
from typing import Protocol

from tensorbg_core.errors import COMPLETE, FAILED, PARTIAL, TensorbgError
from tensorbg_flows.nightly_config import CameraConfig, MorningReport

ENTRY_POINT_GROUP = "tensorbg_flows.follow_up"


@dataclass
class CameraReport:
    """What one night did for one camera.

    Damage is a warning only on the night that finds it, so that an old broken file does not spoil every later night.
    """

    camera: str
    lines: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    silent_since: float | None = None  # the Unix time of the last file, if the camera has stopped delivering

    @property
    def status(self) -> int:
        return FAILED if self.failures else PARTIAL if self.warnings else COMPLETE

    def __str__(self) -> str:
        word = {COMPLETE: "complete", PARTIAL: "partial", FAILED: "failed"}[self.status]
        lines = [*self.failures, *self.warnings, *self.lines] or ["Nothing new."]
        return "\n  ".join([f"{self.camera}: {word}", *lines])


class FollowUp(Protocol):
    """Neither step raises. Each adds what it did, and what went wrong, to the reports."""

    def after_camera(self, camera: CameraConfig, report: CameraReport) -> None:
        """Label the camera's new objects, and then send its messages."""

    def after_night(self, page: MorningReport, reports: list[CameraReport]) -> None:
        """Write a morning report. `reports` are those of its cameras that ran."""


def load_follow_up() -> FollowUp:
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        steps: FollowUp = entry_point.load()
        return steps
    raise TensorbgError("this installation lacks the steps for label, notify and report; install tensorbg again")
