"""The command that lists lasting changes of the scene."""

import sys
from typing import Annotated

from cyclopts import Parameter

from tensorbg.api import save_changes
from tensorbg.cli.commands.queries import Format
from tensorbg.cli.commands.render import tell_saved
from tensorbg.cli.options import EVERYTHING, EVERYWHERE, Places, Scope

SHOWN = "id", "camera", "kind", "before_time", "after_time", "box", "file", "position", "tracks"


def changes(
    store: str,
    /,
    *,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    min_duration: str | None = None,
    sensitivity: float = 1,
    form: Format = "table",
    overwrite: bool = False,
    scope: Scope = EVERYTHING,
    places: Places = EVERYWHERE,
) -> int:
    """List what was left, taken, parked or moved, and when a camera was covered or turned. It needs no footage.

    Parameters
    ----------
    store
        A store, or an archive folder of them.
    output
        A folder for a picture from before each change, one from after it, and a clip. These need the footage.
    min_duration
        For how long a change must stay, in seconds or as in 10min. By default 2 minutes, or a fifth of a short clip.
    sensitivity
        Higher values find fainter changes. At 2, a change needs half the usual contrast.
    form
        CSV and JSON have more columns than the table.
    overwrite
        Replace files of the same names, even if tensorbg did not write them. By default, they are kept.
    """
    from tensorbg.cli.tables import print_table
    from tensorbg.render.outputs import checked_folder

    folder, results, keywords = None if output is None else checked_folder(output), scope.open(store), places.keywords()
    table = results.changes(**keywords, min_duration=min_duration, sensitivity=sensitivity)
    print_table(table, form, SHOWN, "No lasting changes were found.")
    if folder is None or table.empty:
        return 0
    saved = save_changes(results, table, folder, ignore=keywords["ignore"], overwrite=overwrite)
    return tell_saved(saved, folder, sys.stderr)
