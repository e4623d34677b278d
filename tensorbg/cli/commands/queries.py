"""The commands that print tables."""

import sys
from typing import Annotated, Literal

from cyclopts import Parameter

from tensorbg.cli.options import EVERYTHING, USUAL, Filter, Scope

Format = Annotated[Literal["table", "csv", "json"], Parameter(name="--format")]


def events(store: str, /, *, form: Format = "table", scope: Scope = EVERYTHING, chosen: Filter = USUAL) -> None:
    """List when objects were there.

    Parameters
    ----------
    store
        A store, or an archive folder of them.
    form
        CSV and JSON have more columns than the table.
    """
    from tensorbg.cli.tables import EVENT_COLUMNS, print_table

    table = scope.open(store).events(**chosen.keywords())
    print_table(table, form, EVENT_COLUMNS, "No events.")


def activity(
    store: str, /, *, interval: str = "1h", form: Format = "table", scope: Scope = EVERYTHING, chosen: Filter = USUAL
) -> None:
    """Count seconds observed, seconds active and events for each camera, region and interval.

    Parameters
    ----------
    store
        A store, or an archive folder of them.
    interval
        Such as 15min, 1h or 1d.
    form
        Where nothing was observed, the table has NaN, CSV an empty cell and JSON null.
    """
    from tensorbg.cli.tables import print_table

    table = scope.open(store).activity(interval, **chosen.keywords())
    print_table(table, form, list(table), "No frames in this time range.")
    if form == "table" and not scope.triggered and table.events.isna().mean() > 1 / 2:
        print(
            "If the camera records only when something moves, add --triggered to count the time between clips.",
            file=sys.stderr,
        )
