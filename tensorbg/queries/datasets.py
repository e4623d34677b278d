"""From a dataset back to its store, whose summaries make questions fast."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from tensorbg.queries.cameras import Camera
from tensorbg.queries.reading import DatasetReading, Reading
from tensorbg.queries.view import View
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.folder import folder_at
from tensorbg_storage.backends.paths import place
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.store.schema import MASK
from tensorbg_storage.store.store import Provenance, Store


def camera_of(dataset: xr.Dataset) -> Camera:
    """If its masks may differ from the store's, they are read from the dataset itself."""
    if "tensorbg_format" not in dataset.attrs or not {"mask", "valid", "frame"} <= dataset.variables.keys():
        raise TensorbgError(
            "this needs a dataset of a tensorbg store, with its attributes, `mask`, `valid` and `frame`"
        )
    dataset = dataset if "time" in dataset.dims else _with_time_axis(dataset)
    path = place(dataset.encoding.get("source") or "dataset").absolute()
    store = Store(folder_at(path), Provenance.model_validate(dataset.attrs))
    if dataset.mask.dims != MASK or any(
        dataset.sizes[d] != n or (np.diff(dataset[d]) != 1).any() for d, n in zip("yx", store.layout.shape, strict=True)
    ):
        raise TensorbgError("the dataset no longer has whole frames; give the part that you want as a region")
    camera, own = Camera.around(store, [(None, path)]), DatasetReading(store, dataset)
    _check_one_store(own)
    if (
        len(own.times)
        and "source" in dataset.encoding
        and all(_is_untouched(dataset[name]) for name in ("mask", "valid"))
    ):
        stored, limits = Reading(Store.open(path)), range(own.times[0], own.times[-1] + 1)
        places = stored.places(limits)
        if np.array_equal(stored.times[places.start : places.stop], own.times):
            return replace(camera, only=stored, limits=limits)
    return replace(camera, only=own)


def _check_one_store(reading: Reading) -> None:
    """Joined datasets keep the attributes of the first, by which every frame would be traced to a wrong file."""
    records, frames = reading.playback.records, reading.frames
    if len(frames) and (
        (np.diff(frames) <= 0).any()
        or frames[-1] >= sum(record.frames for record in records)
        or reading.times[-1]
        > (last := records[reading.playback.trace(frames[-1:])[0][0]]).start + last.duration + SECOND
    ):
        raise TensorbgError("the dataset's times are not those of one store; for several, use tensorbg.open_results")


def _with_time_axis(dataset: xr.Dataset) -> xr.Dataset:
    one = {name: dataset[name].variable.set_dims(("time", *dataset[name].dims)) for name in ("mask", "valid", "frame")}
    return xr.Dataset(one, {"time": [dataset.time.values], "y": dataset.y.values, "x": dataset.x.values}, dataset.attrs)


def _is_untouched(array: xr.DataArray) -> bool:
    """Computing drops the encoding, loading allows changes in place, and assigning to a part adds a Dask layer."""
    if "chunks" not in array.encoding or array.variable._in_memory:
        return False
    layers = array.data.dask.layers if array.chunks else ()
    return all(name.startswith(("original-open_dataset", "open_dataset", "getitem", "rechunk")) for name in layers)


def region_of(dataset: xr.Dataset, region: Any) -> xr.DataArray:
    store = Store(folder_at("dataset"), Provenance.model_validate(dataset.attrs))
    camera = Camera.around(store, [(None, store.folder.path)])
    masks = [mask for _, mask in View.of([camera], region, None).masks(camera, Reading(store))]
    whole = xr.DataArray(np.any(masks, axis=0), dims=("y", "x"), name="region")
    return whole.assign_coords({dim: np.arange(size) for dim, size in whole.sizes.items()}).sel(
        y=dataset.y, x=dataset.x
    )
