"""The commands that list and count tracks."""

import sys
from typing import Annotated, Literal

from cyclopts import Parameter

from tensorbg.cli.commands.queries import Format
from tensorbg.cli.commands.render import tell_saved
from tensorbg.cli.options import ALL_OBJECTS, EVERYTHING, Lines, ObjectFilter, Scope
from tensorbg_core.errors import TensorbgError


def tracks(
    store: str,
    /,
    *,
    form: Annotated[Literal["table", "csv", "json", "mot"], Parameter(name="--format")] = "table",
    lines: Lines = None,
    ground: list[str] | None = None,
    crops: str | None = None,
    overwrite: bool = False,
    scope: Scope = EVERYTHING,
    chosen: ObjectFilter = ALL_OBJECTS,
) -> int:
    """List each object, with its times, way, size and speed.

    Parameters
    ----------
    store
        A store, or an archive folder of them.
    form
        CSV and JSON have more columns than the table. mot has a row for each box: frame (from 1), id, left, top, width
        and height.
    lines
        A line as for `count`, for which a column says which way each object crossed it. By default, the stored lines.
    ground
        For metres and km/h: four or more pixels with their places on the ground, each as x,y=X,Y, or a file of them.
        By default, those that are stored with the camera.
    crops
        A folder in which to save the best picture of each object. This needs the footage.
    overwrite
        Replace pictures of the same names, even if tensorbg did not write them. By default, they are kept.
    """
    from tensorbg.cli.tables import print_table, track_columns

    if crops is not None:
        from tensorbg.render.outputs import checked_folder

        folder = checked_folder(crops)
    results, keywords = scope.open(store), chosen.keywords()
    if form == "mot":
        from tensorbg.evaluation.tracks import mot_table

        mot_table(results, keywords).to_csv(sys.stdout, header=False, index=False, lineterminator="\n")
    table = results.tracks(line=chosen.lines(lines), ground=ground or chosen.configured("ground"), **keywords)
    if form != "mot":
        print_table(table, form, track_columns(table), "No tracks.")
    if crops is None or table.empty:
        return 0

    from tensorbg.render.crops import write_crops

    return tell_saved(write_crops(results, table, folder, keywords["ignore"], overwrite), folder, sys.stderr)


def count(
    store: str,
    /,
    *,
    lines: Lines = None,
    movements: bool = False,
    interval: str | None = None,
    chart: str | None = None,
    form: Format = "table",
    overwrite: bool = False,
    scope: Scope = EVERYTHING,
    chosen: ObjectFilter = ALL_OBJECTS,
) -> None:
    """Count the objects that cross lines, or that go from one region to another.

    Parameters
    ----------
    store
        A store, or an archive folder of them.
    lines
        A stored line's name, or NAME=x1,y1,x2,y2. May be repeated. By default, the stored lines.
    movements
        Count from each region to each other. This is also done if --region is given and --line is not.
    interval
        Such as 15min, 1h or 1d. By default, the totals are given.
    chart
        Also draw the counts over time in this file: .png, .jpg or .svg.
    form
        Where nothing was observed, the table has NaN, CSV an empty cell and JSON null.
    overwrite
        Replace the chart's file even if tensorbg did not write it.
    """
    from functools import partial

    from tensorbg.cli.tables import print_table

    if movements and lines:
        raise TensorbgError("--movements counts between regions, and --line at lines; give only one")
    results, keywords = scope.open(store), chosen.keywords()
    if chart is not None:
        from tensorbg.render.outputs import CHART_SUFFIXES, checked_file, recorded_footage

        path = checked_file(chart, CHART_SUFFIXES, overwrite=overwrite, footage=recorded_footage(results.cameras))
    if movements or (chosen.region and not lines):
        ask = partial(results.movements, **keywords)
    else:  # The regions of --config are there to watch, and narrow the counts only if they are named.
        ask = partial(
            results.counts, chosen.lines(lines), **(keywords if chosen.region else keywords | {"region": None})
        )
    table = ask(interval=interval)
    print_table(table, form, list(table), "No frames in this time range.")
    if chart is not None:
        from tensorbg.report.charts import count_bars, observed_extent
        from tensorbg.report.count_chart import write_count_chart

        write_count_chart(count_bars(results, ask, observed_extent(results), interval), path)
        print(f"Wrote {path}", file=sys.stderr)
