"""The command that writes a page."""

from typing import Annotated

from cyclopts import Parameter

from tensorbg.cli.options import EVERYTHING, USUAL, Filter, Lines, Scope


def report(
    store: str,
    /,
    *,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    lines: Lines = None,
    no_images: bool = False,
    overwrite: bool = False,
    scope: Scope = EVERYTHING,
    chosen: Filter = USUAL,
) -> None:
    """Write one HTML page with activity, counts, a heat map, paths, events and coverage.

    Parameters
    ----------
    store
        A store, or an archive folder of them.
    output
        The page to write. By default, report.html.
    lines
        A line to count at, as for `count`. By default, the stored lines.
    no_images
        For sharing: leave out pictures of the footage, and the names of files and folders.
    overwrite
        Replace a file that tensorbg did not write.
    """
    from tensorbg.report import write_report

    results, line = scope.open(store), chosen.lines(lines)
    print(write_report(results, output, images=not no_images, overwrite=overwrite, line=line, **chosen.keywords()))
