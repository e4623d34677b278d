"""The command that writes a page."""

from typing import Annotated

from cyclopts import Parameter

from tensorbg.cli.options import EVERYTHING, USUAL, Filter, Scope


def report(
    store: str,
    /,
    *,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    no_images: bool = False,
    overwrite: bool = False,
    scope: Scope = EVERYTHING,
    chosen: Filter = USUAL,
) -> None:
    """Write one HTML page with activity, a heat map, events and coverage.

    Parameters
    ----------
    store
        A store, or an archive folder of them.
    output
        The page to write. By default, report.html.
    no_images
        For sharing: leave out pictures of the footage, and the names of files and folders.
    overwrite
        Replace a file that tensorbg did not write.
    """
    from tensorbg.report import write_report

    print(write_report(scope.open(store), output, images=not no_images, overwrite=overwrite, **chosen.keywords()))
