"""The Python API. The heavy libraries are imported by the first call, not by `import tensorbg`."""

from collections.abc import Iterable, Mapping
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any

from tensorbg_core.errors import TensorbgError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

    from tensorbg.queries.results import Results
    from tensorbg_flows.config.request import Request

Location = str | PathLike[str]


def run(input: Location | Iterable[Location], store: Location, **options: Any) -> Any:
    """Find the foreground of every frame of `input`, write it to the Zarr `store`, and open that.

    `input` is a video file, several, a folder of them, or a folder of numbered images. The options are those of
    `tensorbg run`, with the method's settings among them: `run("a.mp4", "a.zarr", stride=2, workers=4)`.
    Calling it again resumes, and takes in new files. Messages go to the logger "tensorbg", and failures are raised as
    `TensorbgError`. Returns an `xarray.Dataset`; if `store` has `{date}` in it, a dict of them by `datetime.date`.
    """
    request = request_for(input, store, options)

    import xarray

    from tensorbg_flows.run.execution import execute

    outcome = execute(request)
    if outcome.failures or not outcome.summaries:
        raise TensorbgError([*map(str, outcome.failures), *outcome.faults, "there is no footage to read yet"][0])
    datasets = {day: xarray.open_zarr(str(summary.store)) for day, summary in outcome.summaries.items()}
    return datasets if request.is_daily else datasets[None]


def segment(frames: "ArrayLike", **options: Any) -> "NDArray[np.bool_]":
    """The masks (time, y, x) of `frames`, an array of uint8: RGB (time, y, x, 3) or grey (time, y, x).

    The masks are those that `run` gives for the same pictures. The options are the method and its settings,
    `scale`, `sample_fps`, `segment`, `source_fps`, `tile`, `workers` and `memory`.
    """
    from tensorbg_flows.config.request import ArrayOptions, parse

    settings, own = parse(options | {"tensor_every": 0}, ArrayOptions)

    from tensorbg_flows.run.in_memory import masks_of
    from tensorbg_storage.footage import ArrayFootage
    from tensorbg_storage.footage.thinning import Thinned, sampled_frames

    footage = ArrayFootage(frames, own.source_fps) if own.source_fps else ArrayFootage(frames)
    fps = settings.sample_fps
    return masks_of(
        Thinned(footage, sampled_frames(footage.times, footage.rate, fps), fps) if fps else footage, settings, own
    )


def open_results(
    location: Location, cameras: str | Iterable[str] | None = None, since: Any = None, until: Any = None
) -> "Results":
    """A store or a whole archive folder, to ask what `ds.tensorbg` answers: `events()`, `activity()` and so on.

    Times are in the cameras' zone. `until` is excluded, but a day or a month alone counts as all of it.
    """
    from tensorbg.queries.results import Results

    return Results.open(location, cameras, since, until)


def request_for(input: Location | Iterable[Location], store: Location, options: Mapping[str, Any]) -> "Request":
    from tensorbg_flows.config.request import Request, StoreOptions, parse

    inputs = [input] if isinstance(input, str | PathLike) else input
    return Request([fspath(path) for path in inputs], fspath(store), *parse(options, StoreOptions))
