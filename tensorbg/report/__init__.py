"""One HTML page that needs no other file: activity, counts, heat maps, paths, events and coverage."""

from dataclasses import replace
from functools import partial
from typing import Unpack

from tensorbg.keywords import EventKeywords, LineLike, RegionLike
from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.drawings import QueryLines
from tensorbg.queries.questions.activity import extent_of
from tensorbg.queries.questions.event_rules import EventRules
from tensorbg.queries.regions import QueryRegions
from tensorbg.queries.results import Results
from tensorbg.queries.tracks.counts import (
    LINE_KEYS,
    Tally,
    count_table,
    line_passages,
    start_passages,
    warn_of_slow_frames,
)
from tensorbg.queries.tracks.selection import TrackFilter
from tensorbg.render.outputs import PAGE_SUFFIXES, checked_file, recorded_footage, writing
from tensorbg.report.charts import count_bars, hours, timeline
from tensorbg.report.coverage import coverage_of
from tensorbg.report.heat_panel import heat_panel
from tensorbg.report.page import event_rows, fill_template
from tensorbg.report.path_layer import path_layer
from tensorbg.report.thumbnails import Thumbnails, thumbnails_of
from tensorbg_core.plurals import counted
from tensorbg_storage.backends.paths import Location
from tensorbg_storage.store.store import Store

DEFAULT_NAME = "report.html"


def write_report(
    results: Results,
    output: Location | None = None,
    *,
    images: bool = True,
    overwrite: bool = False,
    region: RegionLike | None = None,
    ignore: RegionLike | None = None,
    line: LineLike | None = None,
    **rules: Unpack[EventKeywords],
) -> str:
    """Write the report, and return the lines to tell the user.

    Parameters
    ----------
    results
        The cameras and the time range.
    output
        The page to write. By default, report.html.
    images
        Whether the page may have pictures of the footage and the names of files.
    overwrite
        Whether a file that tensorbg did not write may be replaced.
    region, ignore, **rules
        As for `Results.events`.
    line
        As for `Results.counts`. A camera that has no line gets a chart of its objects by direction.
    """
    originals, parsed = results.cameras, EventRules.of(**rules)
    output = DEFAULT_NAME if output is None else output
    path = checked_file(output, PAGE_SUFFIXES, overwrite=overwrite, footage=recorded_footage(originals))
    if not images:
        results = results.select()
        results.cameras = [_anonymous(camera, number) for number, camera in enumerate(originals, 1)]
    regions, span = QueryRegions.of(results.cameras, region, ignore), results.span
    lines = QueryLines.of(results.cameras, line)
    findings = results.findings(region, ignore, parsed, peaks=True)
    events = results.event_table(findings, parsed.pad)
    extent = extent_of([run for _, found in findings for run in found.observed], span)
    series = [(camera.name, name) for camera, found in findings for name in found.events]
    thumbnails = thumbnails_of(results.cameras, regions, events) if images else Thumbnails()
    chosen, scenes, tallies, objects = TrackFilter(regions, parsed, "foot"), [], [], 0
    for camera, found in findings:
        selected = chosen.select(camera, span)
        if lines.names(camera):
            warn_of_slow_frames(camera, span)
        passages = line_passages(selected, chosen, lines) if lines.names(camera) else start_passages(selected)
        tallies.append(Tally(camera, found.observed, passages))
        objects += len(selected.numbers)
        if panel := heat_panel(camera, regions, lines, span, images):
            scenes.append((panel, path_layer(selected, panel.shape)))
    page = fill_template(
        images=images,
        calendar=results.calendar,
        extent=extent,
        rules={name: value for name, value in rules.items() if value is not None and value is not False},
        objects=objects,
        set_aside={camera.name: found.set_aside for camera, found in findings if found.set_aside},
        scenes=scenes,
        coverages=[coverage_of(camera, found.observed, span, extent, images) for camera, found in findings],
        thumbnails=thumbnails,
        data={
            "series": series,
            "timeline": timeline(results, findings, extent),
            "counts": count_bars(results, partial(count_table, tallies, LINE_KEYS, span), extent),
            "hours": hours(results, findings, extent),
            "events": event_rows(events, series, thumbnails, images),
        },
    )
    with writing(path) as temporary:
        temporary.write_text(page, "utf-8", errors="backslashreplace")  # File names need not be valid Unicode.
    pairs = zip(originals, results.cameras, strict=True)
    renamed = [f"{new.name} is {old.name}" for old, new in pairs if new is not old]
    return "\n".join([f"Wrote {path}, with {counted(len(events), 'event')}", *renamed, *thumbnails.notices()])


def _anonymous(camera: StoredCamera, number: int) -> StoredCamera:
    """Rename a camera that is called after its store's path. One that was given a name keeps it."""
    is_named = Store.open(camera.stores[-1].path).provenance.camera == camera.name
    return camera if is_named else replace(camera, name=f"camera-{number}")
