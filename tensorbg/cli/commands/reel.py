"""The command that writes one short video of a time range."""

from typing import Annotated

from cyclopts import Parameter

from tensorbg.api import make_reel
from tensorbg.cli.options import EVERYTHING, USUAL, Filter, Scope
from tensorbg_core.errors import PARTIAL
from tensorbg_core.plurals import counted


def reel(
    store: str,
    /,
    *,
    output: Annotated[str, Parameter(alias="-o")] = "reel.mp4",
    plain: bool = False,
    speed: float | None = None,
    overwrite: bool = False,
    scope: Scope = EVERYTHING,
    chosen: Filter = USUAL,
) -> int:
    """Write one short video in which objects that passed at different times appear together, each with its time.

    Parameters
    ----------
    store
        A store, or an archive folder of them.
    output
        The video to write.
    plain
        Show the events as they were, one after another.
    speed
        Such as 2 for twice as fast as life. By default, the lowest that fits 75 objects in a minute; with --plain, 1.
    overwrite
        Replace the file even if tensorbg did not write it.
    """
    from tensorbg.queries.times import length_text

    contents = make_reel(scope.open(store), output, plain=plain, speed=speed, overwrite=overwrite, **chosen.keywords())
    noun, shown = "event" if plain else "object", contents.dropna()
    if contents.empty:
        print(f"No {noun}s.")
    else:
        print(f"Wrote {output}: {counted(len(shown), noun)} in {length_text(round(shown.reel_end.max() * 1e9))}")
    return PARTIAL if len(shown) < len(contents) else 0
