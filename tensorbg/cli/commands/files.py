"""The command that gives each clip or photograph a verdict."""

import sys

from tensorbg.api import save_megadetector, sort_files
from tensorbg.cli.commands.queries import Format
from tensorbg.cli.options import ALL_OBJECTS, EVERYTHING, ObjectFilter, Scope
from tensorbg_core.errors import PARTIAL
from tensorbg_core.plurals import counted

SHOWN = "camera", "file", "time", "verdict", "score", "objects", "source_frame", "reason"


def files(
    store: str,
    /,
    *,
    form: Format = "table",
    sort: str | None = None,
    megadetector: str | None = None,
    root: str | None = None,
    overwrite: bool = False,
    scope: Scope = EVERYTHING,
    chosen: ObjectFilter = ALL_OBJECTS,
) -> int:
    """Say of each clip or photograph whether it is empty, occupied or unsure.

    Parameters
    ----------
    store
        A store, or an archive folder of them.
    form
        CSV and JSON have more columns than the table.
    sort
        A folder in which to put links to the files, under empty/, unsure/ and occupied/. No file is moved.
    megadetector
        A JSON file to write, which MegaDetector's tools and Timelapse read.
    root
        The folder from which paths count in those two. By default, the deepest that holds all the files.
    overwrite
        Replace the JSON file even if tensorbg did not write it.
    """
    from tensorbg.cli.tables import print_table
    from tensorbg.render.sorting import relative_names

    table, gone = scope.open(store).files(**chosen.keywords()), []
    if megadetector is not None:
        print(f"Wrote {save_megadetector(table, megadetector, root=root, overwrite=overwrite)}", file=sys.stderr)
    if sort is not None:
        gone = sort_files(table, sort, root=root)
        print(f"Sorted {counted(len(table) - len(gone), 'link')} into {sort}", file=sys.stderr)
    if form == "table":
        table = table.assign(file=relative_names(list(table.source), root), score=table.score.map("{:.2f}".format))
        table = table.assign(source_frame=table.source_frame.astype(object).fillna("-")).drop(columns="tracks")
    print_table(table, form, SHOWN, "No files in this time range.")
    if gone:
        print(
            f"tensorbg: no link was made for {counted(len(gone), 'file')} now gone, such as {gone[0]}", file=sys.stderr
        )
    return PARTIAL if gone else 0
