"""One HTML page that needs nothing else: activity, heat maps, events and coverage."""

from dataclasses import replace
from typing import Any

from tensorbg.queries.cameras import Camera
from tensorbg.queries.results import Results
from tensorbg.queries.rules import Rules
from tensorbg.queries.view import View
from tensorbg.report import charts
from tensorbg.report.coverage import coverage_of, extent_of
from tensorbg.report.page import event_rows, render
from tensorbg.report.scene import scene_of
from tensorbg.report.survey import survey_of
from tensorbg.report.target import checked_target, save
from tensorbg.report.thumbnails import Thumbnails, thumbnails_of
from tensorbg_core.plurals import counted
from tensorbg_storage.backends.paths import Location
from tensorbg_storage.store.store import Store


def write_report(
    results: Results,
    output: Location | None = None,
    *,
    images: bool = True,
    region: Any = None,
    ignore: Any = None,
    **rules: Any,
) -> str:
    """Returns what to tell the user. Without `images`, the page has no picture of the footage and no file's name."""
    target, given, chosen = checked_target(output, results.cameras), results.cameras, Rules.of(**rules)
    if not images:
        results = results.select()
        results.cameras = [_anonymous(camera, number) for number, camera in enumerate(given, 1)]
    view, calendar = View.of(results.cameras, region, ignore), results.calendar
    findings = results.findings(region, ignore, chosen, peaks=True)
    events = results.event_table(findings, chosen.pad)
    extent = extent_of([span for _, found in findings for span in found.observed], results.span)
    surveys = [survey_of(camera, results.span) for camera, _ in findings]
    series = [(camera.name, name) for camera, found in findings for name in found.events]
    thumbnails = thumbnails_of(results.cameras, events) if images else Thumbnails()
    page = render(
        images=images,
        calendar=calendar,
        extent=extent,
        rules={name: value for name, value in rules.items() if value is not None},
        scenes=[scene_of(survey, view, images) for survey in surveys if survey.latest],
        coverages=[
            coverage_of(survey, found.observed, results, extent, images)
            for survey, (_, found) in zip(surveys, findings, strict=True)
        ],
        thumbnails=thumbnails,
        data={
            "series": series,
            "timeline": charts.timeline(results, findings, extent),
            "hours": charts.hours(results, findings, extent),
            "events": event_rows(events, series, thumbnails, images),
        },
    )
    save(target, page)
    renamed = [f"{new.name} is {old.name}" for old, new in zip(given, results.cameras, strict=True) if new is not old]
    return "\n".join([f"Wrote {target}, with {counted(len(events), 'event')}", *renamed, *thumbnails.excuses()])


def _anonymous(camera: Camera, number: int) -> Camera:
    """A camera that was given no name is called after its store's path."""
    is_named = Store.open(camera.stores[-1][1]).provenance.camera == camera.name
    return camera if is_named else replace(camera, name=f"camera-{number}")
