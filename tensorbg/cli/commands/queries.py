"""The commands that print tables."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from tensorbg.cli.options import EVERYTHING, USUAL, Filter, Scope
from tensorbg_core.errors import COMPLETE, TensorbgError

Format = Annotated[Literal["table", "csv", "json"], Parameter(name="--format")]


def events(
    input: list[str],
    /,
    *,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    assignments: Annotated[list[str] | None, Parameter(name="--set")] = None,
    form: Format = "table",
    scope: Scope = EVERYTHING,
    chosen: Filter = USUAL,
) -> int:
    """List when objects were there.

    Parameters
    ----------
    input
        A store, or an archive folder of them. Or footage, as `run` takes it, which is then processed first.
    output
        For footage: the store to keep, so that later questions are answered at once. By default, none is kept.
    assignments
        For footage: a setting or an option of `run` as KEY=VALUE, such as sensitivity=1.5. May be repeated.
    form
        CSV and JSON have more columns than the table.
    """
    from tensorbg.cli.scanning import is_footage, scanned
    from tensorbg.cli.tables import EVENT_COLUMNS, print_table

    keywords = chosen.keywords()
    if from_footage := is_footage(input):
        source: AbstractContextManager[tuple[str, int]] = scanned(
            input, output, _run_options(chosen, assignments, output)
        )
    elif output or assignments:
        scope.open(input[0])  # This raises if it is no store either.
        raise TensorbgError(f"-o and --set are for footage, and {input[0]} holds results; leave them out")
    else:
        source = nullcontext((input[0], COMPLETE))
    with source as (store, status):
        table = scope.open(store).events(**keywords)
    if from_footage and not output:  # The temporary store is gone.
        table = table.assign(store="", end_store="")
    print_table(table, form, EVENT_COLUMNS, "No events.")
    return status


def _run_options(chosen: Filter, assignments: list[str] | None, store: str | None) -> dict[str, Any]:
    """Return the options of the run that comes before a question. A mistake in the question is reported first."""
    from tensorbg.queries.questions.event_rules import EventRules
    from tensorbg_flows.config.files import read_assignments
    from tensorbg_storage.regions import WHOLE

    rules = chosen.keywords()
    regions, _ = rules.pop("region"), rules.pop("ignore")
    if EventRules.of(**rules).label:
        raise TensorbgError("footage has no labels yet; make a store with `run`, `label` it, and ask that")
    options = chosen.table | read_assignments(assignments or [])
    if store:
        return options
    # A run checks the regions to watch against the frames before it computes any.
    return options | {"regions": {name: text for name, text in regions.items() if name != WHOLE}}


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
