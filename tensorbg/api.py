"""The Python API. The heavy libraries are imported by the first call, not by `import tensorbg`."""

from collections.abc import Iterable, Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from tensorbg.keywords import EventKeywords, Location, RegionLike, RunKeywords, SegmentKeywords, TimeLike
from tensorbg_core.errors import TensorbgError

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from numpy.typing import ArrayLike, NDArray

    from tensorbg.queries.results import Results
    from tensorbg.render.clips import SavedClips
    from tensorbg.render.originals import SavedOriginals
    from tensorbg.viewer.server import Viewer
    from tensorbg_flows.config.request import Request


def run(input: Location | Iterable[Location], store: Location, **options: Unpack[RunKeywords]) -> Any:
    """Find the foreground of every frame of some footage, write it to a Zarr store, and open that.

    Calling it again resumes the work, and takes in new files. Messages go to the logger "tensorbg".

    Parameters
    ----------
    input
        A video file, several, a folder of them, or a folder of numbered images.
    store
        The store to write, such as `"gate.zarr"`. With `{date}` in its path, a store for each day.
    **options
        The options of `tensorbg run` and the method's settings, as in `run("a.mp4", "a.zarr", stride=2, workers=4)`.

    Returns
    -------
    xarray.Dataset
        The store, opened lazily, with `mask` as bool (time, y, x). If `store` holds `{date}`, a dict of datasets by
        `datetime.date`. A partial result is returned too, with its faults in `attrs["faults"]`.

    Raises
    ------
    TensorbgError
        If an option is wrong, or the run fails. The message names the cause and the remedy.
    """
    request = request_for(input, store, options)

    import xarray

    from tensorbg_flows.run.execution import execute

    outcome = execute(request)
    if outcome.failures or not outcome.summaries:
        raise TensorbgError(outcome.reason_for_failure)
    datasets = {day: xarray.open_zarr(str(summary.store)) for day, summary in outcome.summaries.items()}
    return datasets if request.is_daily else datasets[None]


def segment(frames: "ArrayLike", **options: Unpack[SegmentKeywords]) -> "NDArray[np.bool_]":
    """Find the foreground of frames in memory. The masks are those that `run` gives for the same pictures.

    Parameters
    ----------
    frames
        uint8, either RGB (time, y, x, 3) or grey (time, y, x).
    **options
        The method and its settings, as in `segment(frames, method="tensor-log", stride=2)`.

    Returns
    -------
    numpy.ndarray
        bool (time, y, x), true for foreground. With `sample_fps`, only the sampled frames have a mask.

    Raises
    ------
    TensorbgError
        If the frames or an option are wrong.
    """
    from tensorbg_flows.config.request import ArrayOptions, parse

    settings, own = parse({**options, "tensor_every": 0}, ArrayOptions)

    from tensorbg_flows.run.in_memory import masks_of
    from tensorbg_storage.footage import ArrayFootage
    from tensorbg_storage.footage.thinning import Thinned, sampled_frames

    footage = ArrayFootage(frames, own.source_fps) if own.source_fps else ArrayFootage(frames)
    fps = settings.sample_fps
    return masks_of(
        Thinned(footage, sampled_frames(footage.times, footage.rate, fps), fps) if fps else footage, settings, own
    )


def open_results(
    location: Location,
    cameras: str | Iterable[str] | None = None,
    since: TimeLike | None = None,
    until: TimeLike | None = None,
    *,
    triggered: bool = False,
) -> "Results":
    """Open a store or a whole archive folder for questions such as `events()` and `activity()`.

    Parameters
    ----------
    location
        A store, a folder that holds stores, or a path with `{date}` as `run` took it.
    cameras
        The names of the cameras to ask about. By default, all.
    since, until
        The time range, in the cameras' zone. `until` is excluded, but a day or a month alone counts as all of it.
    triggered
        The cameras record only when something moves, so the time between their clips counts as observed.

    Returns
    -------
    Results
        Its methods are the questions. No mask has been read yet.

    Raises
    ------
    TensorbgError
        If there is no store or no such camera, or the cameras are in different time zones.
    """
    from tensorbg.queries.results import Results

    return Results.open(location, cameras, since, until, triggered)


def view(
    location: Location,
    cameras: str | Iterable[str] | None = None,
    since: TimeLike | None = None,
    until: TimeLike | None = None,
    *,
    config: Location | None = None,
    port: int = 0,
    browser: bool = True,
    triggered: bool = False,
) -> "Viewer":
    """Serve the page of `tensorbg view` from a thread, and return at once.

    Parameters
    ----------
    location, cameras, triggered
        As for `open_results`.
    since, until
        The days that the page shows first. By default, the latest.
    config
        The TOML file whose regions and lines are shown and saved: one as for `run`, or a nightly file. By default,
        CAMERA.drawings.toml beside the camera's stores.
    port
        The port to listen on, at 127.0.0.1. By default, a free one.
    browser
        Whether to open the page in the user's browser.

    Returns
    -------
    Viewer
        Its `url` is the page's address, `wait()` blocks, and `stop()` ends it, as does the end of a `with` block.

    Raises
    ------
    TensorbgError
        If there is no store or no such camera, `config` cannot be used, or the port is taken.
    """
    from tensorbg.viewer.server import Viewer
    from tensorbg.viewer.workspace import Workspace

    viewer = Viewer(Workspace(location, cameras, since, until, config, triggered), port)
    if browser:
        viewer.open_browser()
    return viewer


def make_reel(
    results: "Results",
    output: Location,
    *,
    plain: bool = False,
    speed: float | None = None,
    overwrite: bool = False,
    region: RegionLike | None = None,
    ignore: RegionLike | None = None,
    **rules: Unpack[EventKeywords],
) -> "pd.DataFrame":
    """Write one short video in which objects that passed at different times appear together, each with its time.

    Parameters
    ----------
    results
        One camera and a time range, from `open_results`.
    output
        The video to write, whose name ends in .mp4, .mov or .mkv. If there is nothing to show, it is not written.
    plain
        Show the events as they were, one after another.
    speed
        Such as 2 for twice as fast as life. By default, the lowest that fits 75 objects in a minute; with `plain`, 1.
    overwrite
        Replace the file even if tensorbg did not write it.
    region, ignore, **rules
        Which objects to show, as for `Results.tracks`; with `plain`, which events, as for `Results.events`.

    Returns
    -------
    pandas.DataFrame
        A row for each object or event: its `id`, its `start_time`, and `reel_start` and `reel_end` in seconds of the
        video. Those two are NaN if its footage is gone.
    """
    from tensorbg.reel import write_reel

    return write_reel(
        results, output, plain=plain, speed=speed, overwrite=overwrite, region=region, ignore=ignore, rules=rules
    )


def cut_originals(
    results: "Results",
    folder: Location,
    events: "pd.DataFrame | None" = None,
    *,
    show_ignored: bool = False,
    overwrite: bool = False,
) -> "SavedOriginals":
    """Cut a time range out of the recordings without encoding again, with its sound, and list the files' checksums.

    Parameters
    ----------
    results
        The cameras and the time range, from `open_results`.
    folder
        It gets a file for each recording in the range, and the list `SHA256SUMS`.
    events
        Rows of `Results.events`, to cut in place of the whole range.
    show_ignored
        Allow it for a camera that ignores regions. A copy cannot blank them.
    overwrite
        Replace files of the same names, even if tensorbg did not write them.

    Returns
    -------
    SavedOriginals
        Its `written` and `kept` are lists of paths, `skipped` has the reason for each recording that could not be cut,
        and `lines` say what each file holds.
    """
    from tensorbg.render.originals import write_originals

    return write_originals(results, folder, events, show_ignored, overwrite)


def save_changes(
    results: "Results",
    changes: "pd.DataFrame",
    folder: Location,
    *,
    ignore: RegionLike | None = None,
    overwrite: bool = False,
) -> "SavedClips":
    """Save a picture from before each lasting change, one from after it, and a clip. This needs the footage.

    Parameters
    ----------
    results
        The cameras, from `open_results`.
    changes
        The table from `Results.changes`, or some of its rows.
    folder
        It gets ID_before.png, ID_after.png and ID.mp4 for each row.
    ignore
        Regions to blank, besides those that the run ignored.
    overwrite
        Replace files of the same names, even if tensorbg did not write them.

    Returns
    -------
    SavedClips
        Its `written` and `kept` are lists of paths, and `skipped` has the reason for each file that was not made.
    """
    from tensorbg.render.changes import write_changes

    return write_changes(results, changes, folder, ignore, overwrite)


def request_for(input: Location | Iterable[Location], store: Location, options: Mapping[str, Any]) -> "Request":
    """Check the arguments of a run, and return them as the flows take them."""
    from tensorbg_flows.config.request import Request, StoreOptions, parse

    inputs = [input] if isinstance(input, str | PathLike) else input
    return Request([fspath(path) for path in inputs], fspath(store), *parse(options, StoreOptions))


def sort_files(files: "pd.DataFrame", folder: Location, *, root: Location | None = None) -> list[str]:
    """Put a link to each clip or photograph in `empty/`, `unsure/` or `occupied/` of a folder. No file is moved.

    Parameters
    ----------
    files
        The table from `Results.files`, or some of its rows.
    folder
        Where the three folders are made. A link from an earlier sorting moves if its verdict has changed.
    root
        The folder from which the links' paths count. By default, the deepest that holds all the files.

    Returns
    -------
    list of str
        The files that are gone, and so got no link.
    """
    from tensorbg.render.sorting import sort_links

    return sort_links(files, folder, root)


def save_megadetector(
    files: "pd.DataFrame", path: Location, *, root: Location | None = None, overwrite: bool = False
) -> Path:
    """Write verdicts as the JSON that MegaDetector's tools and Timelapse read.

    Parameters
    ----------
    files
        The table from `Results.files`, or some of its rows.
    path
        The file to write, whose name ends in `.json`.
    root
        The folder from which the paths in it count. By default, the deepest that holds all the files.
    overwrite
        Replace the file even if tensorbg did not write it.

    Returns
    -------
    pathlib.Path
        The file that was written.
    """
    from tensorbg.render.megadetector import write_json

    return write_json(files, path, root, overwrite)
