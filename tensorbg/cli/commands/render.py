"""The commands that write videos and images."""

import os
import sys
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

from cyclopts import Parameter

from tensorbg.api import cut_originals
from tensorbg.cli.options import EVERYTHING, USUAL, Filter, Scope
from tensorbg_core.errors import PARTIAL, TensorbgError
from tensorbg_core.plurals import counted

if TYPE_CHECKING:
    from tensorbg.render.clips import SavedClips
    from tensorbg.render.originals import SavedOriginals
    from tensorbg_core.settings import Settings

MOST_SENSITIVITIES = 8


def render(
    store: str,
    /,
    *,
    output: Annotated[str, Parameter(alias="-o")],
    tracks: Annotated[bool, Parameter(alias="--trails")] = False,
    fps: float | None = None,
    overwrite: bool = False,
    scope: Scope = EVERYTHING,
) -> None:
    """Write a video of the footage with its masks laid over it.

    Parameters
    ----------
    store
        A store, or an archive folder of them.
    output
        The video to write, such as out.mp4.
    tracks
        Also draw each object's box, its id and its trail of the last 3 seconds.
    fps
        Frames a second at which to play. By default those of the footage, or 5 for photographs and time-lapses.
    overwrite
        Replace the file even if tensorbg did not write it.
    """
    from tensorbg.render import outputs
    from tensorbg.render.overlay import write_overlay
    from tensorbg_storage.footage.video.writing import SUFFIXES

    results = scope.open(store)
    footage = outputs.recorded_footage(results.cameras)
    path = outputs.checked_file(output, SUFFIXES, overwrite=overwrite, footage=footage)
    print(f"Wrote {counted(write_overlay(results, path, tracks, fps), 'frame')} to {path}")


def clips(
    store: str,
    /,
    *,
    output: Annotated[str, Parameter(alias="-o")],
    best_frame: bool = False,
    original: bool = False,
    show_ignored: bool = False,
    ids: Annotated[list[str] | None, Parameter(name="--id")] = None,
    overwrite: bool = False,
    scope: Scope = EVERYTHING,
    chosen: Filter = USUAL,
) -> int:
    """Cut events out of the footage, or save the best frame of each.

    Parameters
    ----------
    store
        A store, or an archive folder of them.
    output
        The folder for the files, which are named by the events' cameras and their times on those cameras' clocks.
    best_frame
        Save the frame with the most foreground as a PNG image, in place of a video.
    original
        Copy the recordings without encoding again, with their sound, and write a list of checksums. With --from or
        --until, and no option that chooses events, all of that range is cut.
    show_ignored
        Allow --original although regions are ignored, which a copy cannot blank.
    ids
        Only the event with this id. May be repeated.
    overwrite
        Replace files of the same names, even if tensorbg did not write them. By default, they are kept.
    """
    from tensorbg.queries.regions import QueryRegions
    from tensorbg.render import outputs
    from tensorbg.render.clips import with_ids, write_clips
    from tensorbg.render.originals import unblanked

    if original and best_frame:
        raise TensorbgError("--original copies video and --best-frame saves images; give only one")
    if show_ignored and not original:
        raise TensorbgError("--show-ignored is for --original; other clips always blank the ignored regions")
    folder, results = outputs.checked_folder(output), scope.open(store)
    if original and not show_ignored and (ignored := chosen.keywords()["ignore"]):
        raise unblanked("this command", ignored)
    if original and (scope.since or scope.until) and replace(chosen, config=None) == USUAL and not ids:
        return _tell_originals(cut_originals(results, folder, show_ignored=show_ignored, overwrite=overwrite), folder)
    events = with_ids(results.events(**chosen.keywords()), ids)
    if events.empty:
        print("No events.")
        return 0
    if original:
        saved = cut_originals(results, folder, events, show_ignored=show_ignored, overwrite=overwrite)
        return _tell_originals(saved, folder)
    regions = QueryRegions.of(results.cameras, None, chosen.keywords()["ignore"])
    return tell_saved(write_clips(results, events, folder, best_frame, overwrite, regions), folder, sys.stdout)


def _tell_originals(done: "SavedOriginals", folder: Path) -> int:
    for line in done.lines:
        print(line)
    status = tell_saved(done, folder, sys.stdout)
    print("To check the files, run `sha256sum -c SHA256SUMS` in that folder")
    return status


def tell_saved(done: "SavedClips", folder: Path, stream: TextIO) -> int:
    """Say what became of the files for a folder, and return the exit status."""
    if done.skipped and not done.written and not done.kept:
        (name, reason), *others = done.skipped.items()
        more = f" or the {len(others):,} others" if others else ""
        raise TensorbgError(f"cannot save {name}{more}: {reason}")
    for name, reason in done.skipped.items():
        print(f"tensorbg: skipped {name}:", *reason.splitlines(), file=sys.stderr)
    print(f"Wrote {counted(len(done.written), 'file')} to {folder}", file=stream)
    if done.kept:
        print(f"Kept {counted(len(done.kept), 'file')} from before, which --overwrite would replace", file=stream)
    return PARTIAL if done.skipped else 0


def preview(
    input: list[str] | None = None,
    /,
    *,
    camera: str | None = None,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    at: str | None = None,
    sensitivity: Annotated[list[float] | None, Parameter(consume_multiple=True)] = None,
    method: str | None = None,
    assignments: Annotated[list[str] | None, Parameter(name="--set")] = None,
    config: Path | None = None,
    regions: Annotated[list[str] | None, Parameter(name="--region")] = None,
    ignore: list[str] | None = None,
    overwrite: bool = False,
) -> None:
    """Show the masks of a few frames under several sensitivities, with a grid for drawing regions.

    Parameters
    ----------
    input
        Footage, as for `run`, or a nightly file.
    camera
        The camera of that nightly file, whose footage, settings and regions are then used.
    output
        The image to write. By default preview.png, or preview-2.png and so on if that exists.
    at
        Such as '2026-03-01 12:00', or 90 for seconds from the start. By default, a time at which something moves.
    sensitivity
        One or several, such as 0.5 1 2. By default, the one that is set, half of it and twice it.
    method
        The background model. Only the default has a sensitivity.
    assignments
        A setting or an option of `run` as KEY=VALUE, such as min_size=12 or sample_fps=5. May be repeated.
    config
        A TOML file, as for `run`, or a nightly file.
    regions
        A region to outline: NAME=left,top,right,bottom, NAME=x,y,x,y,x,y... or NAME=mask.png. May be repeated.
    ignore
        A region to blank and to take as background, given in the same way.
    overwrite
        Replace the image even if tensorbg did not write it.
    """
    from tensorbg.cli.previewed import previewed
    from tensorbg.render import outputs
    from tensorbg.render.contact_sheet import contact_sheet
    from tensorbg.render.excerpts import ExcerptArchive
    from tensorbg.render.preview import preview as compute
    from tensorbg_flows.config.files import read_assignments

    flags = {key: value for key, value in (("method", method), ("regions", regions), ("ignore", ignore)) if value}
    input, settings, options = previewed(input or [], config, camera, read_assignments(assignments or []) | flags)
    variants = _variants(settings, sensitivity)
    _refuse_stores(input)
    archive = ExcerptArchive(input, options.clock, options.source_fps)
    output = _unused_name() if output is None else output
    inputs = [file for recording in archive.recordings for file in recording.images or [recording.path]]
    inputs += [
        Path(text.rpartition("=")[2]) for text in (*(regions or ()), *(ignore or ())) if Path(output).name in text
    ]
    path = outputs.checked_file(output, outputs.IMAGE_SUFFIXES, overwrite=overwrite, footage=inputs)
    moments = compute(archive, list(variants.values()), at, options.regions)
    outputs.save_image(path, contact_sheet(moments, list(variants), options.regions, settings.ignore))
    print(f"Wrote {path}: {', '.join(variants)} at {', '.join(moment.time for moment in moments)}")


def _unused_name() -> str:
    names = chain(["preview.png"], (f"preview-{number}.png" for number in count(2)))
    return next(name for name in names if not os.path.lexists(name))


def _variants(settings: "Settings", asked: list[float] | None) -> dict[str, "Settings"]:
    """Return the settings for each column of the image, by its title."""
    if (usual := getattr(settings.method, "sensitivity", None)) is None:
        if asked:
            raise TensorbgError(f"method {settings.method.name} has no sensitivity; use --set for its own settings")
        return {settings.method.name: settings}
    if len(values := asked or [max(usual / 2, 0.1), usual, min(usual * 2, 10)]) > MOST_SENSITIVITIES:
        raise TensorbgError(f"{len(values)} sensitivities do not fit side by side; give up to {MOST_SENSITIVITIES}")
    given: dict[str, Any] = settings.model_dump() | settings.method.model_dump() | {"method": settings.method.name}
    return {f"sensitivity {value:g}": settings.parse(given | {"sensitivity": value}) for value in values}


def _refuse_stores(inputs: list[str]) -> None:
    from tensorbg_storage.backends.paths import parse_path
    from tensorbg_storage.store.store import is_store

    if stores := [name for name in inputs if is_store(parse_path(name))]:
        raise TensorbgError(
            f"{stores[0]} is a store, and `preview` takes footage; to see a store's masks, use `render`"
        )
