"""Export events as the table of `tensorbg events`, with their marks, and perhaps with their clips."""

from pathlib import Path
from zipfile import ZipFile

import pandas as pd

from tensorbg.cli.tables import write_csv
from tensorbg.queries.questions.event_table import text_column
from tensorbg.queries.regions import QueryRegions
from tensorbg.queries.results import Results
from tensorbg.queries.times import length_text
from tensorbg.render.clips import write_clips
from tensorbg.viewer.camera import ViewedCamera
from tensorbg.viewer.days import found_events
from tensorbg.viewer.requests import MILLISECOND, ExportRequest
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.footage.timing import SECOND

LONGEST_CLIPS = 3600 * SECOND  # together. The browser holds the whole archive before it saves it.


def export(camera: ViewedCamera, asked: ExportRequest, folder: Path) -> Path:
    """Write a CSV file into an empty `folder`, or a ZIP archive of that and the clips, and return its path."""
    events, table = _chosen_events(camera, asked), folder / "events.csv"
    with table.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs that mark to read accents.
        write_csv(events, file)
    if not asked.with_clips:
        return table
    if (length := round(events.duration.sum() * SECOND)) > LONGEST_CLIPS:
        raise TensorbgError(
            f"these events last {length_text(length)}, and the page exports at most {length_text(LONGEST_CLIPS)} of "
            "clips; choose fewer, or use `tensorbg clips`"
        )
    results, regions = Results([camera.stored]), QueryRegions.of([camera.stored], None, asked.ignore)
    saved = write_clips(results, events, folder / "clips", best_frame=False, overwrite=False, regions=regions)
    if not saved.written:
        raise TensorbgError(f"there are no clips to export: {next(iter(saved.skipped.values()))}")
    with ZipFile(folder / "events.zip", "w") as archive:
        for path in table, *saved.written:
            archive.write(path, path.name)
        if saved.skipped:
            lines = "".join(f"{name}: {reason}\n" for name, reason in saved.skipped.items())
            archive.writestr("missing-clips.txt", lines.encode(errors="backslashreplace"))
    return folder / "events.zip"


def _chosen_events(camera: ViewedCamera, asked: ExportRequest) -> pd.DataFrame:
    if not asked.events:
        raise TensorbgError("there are no events to export")
    events = pd.concat([found_events(camera, day, asked)[1] for day in set(asked.events.values())])
    events = events[events["id"].isin(asked.events)].drop_duplicates("id")
    if len(events) < len(asked.events):
        raise TensorbgError("a run has changed some of these events; reload the page")
    events = events.sort_values("start_time", ignore_index=True)
    marks, notes = camera.marks.read(), []
    for start, end in zip(events.start_time, events.end_time, strict=True):
        times = range(start.value // MILLISECOND, end.value // MILLISECOND + 1)
        notes.append([mark.note for mark in marks if mark.time in times])
    return events.assign(
        marked=list(map(bool, notes)), note=text_column(["; ".join(filter(None, own)) for own in notes])
    )
