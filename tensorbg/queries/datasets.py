"""Lead from an xarray dataset back to its store, whose summaries make questions fast and whose receipts are checked."""

import json
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from tensorbg.keywords import RegionLike, TimeLike
from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.reader import StoreReader, chunks_of
from tensorbg.queries.regions import QueryRegions
from tensorbg_core.errors import TensorbgError
from tensorbg_core.regions import Mask
from tensorbg_storage.backends.opening import folder_at
from tensorbg_storage.backends.paths import parse_path
from tensorbg_storage.daily import DailyPath
from tensorbg_storage.footage.packed import Integers
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.store.migration import migrated_attributes
from tensorbg_storage.store.records import Provenance
from tensorbg_storage.store.schema import MASK, SHARD_FRAMES
from tensorbg_storage.store.store import Damage, Store, is_store


class DatasetReader(StoreReader):
    """Reads a dataset whose frames or masks may differ from its store's, so that the summaries do not apply."""

    def __init__(self, dataset: xr.Dataset) -> None:
        super().__init__(_described_store(dataset))
        self._dataset = dataset
        self.origin = _origin_of(dataset)
        self.times = dataset.time.values.astype(f"{dataset.time.dtype.kind}8[ns]").astype(np.int64)
        self.frames = dataset.frame.values
        self.damage = self.origin.damage if self.origin else Damage()
        if (np.diff(self.times) <= 0).any():
            raise TensorbgError("the dataset's times do not rise; sort it by time, and take one camera at a time")
        if len(self.frames) and not self._is_of_one_store():
            raise TensorbgError(
                "the dataset's times are not those of one store; for several, use tensorbg.open_results"
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return DatasetReader, (self._dataset,)

    @property
    def cell(self) -> int:
        return max(self.shape)

    @cached_property
    def tracked_store(self) -> Store | None:
        """Loading or thinning a dataset leaves its masks as the store has them. Finding that out reads them all."""
        if self.origin is None or not np.isin(self.times, self.origin.times).all():
            return None
        indices = np.searchsorted(self.origin.times, self.times)
        for chunk in chunks_of(range(len(indices))):
            valid = self.valid(chunk)
            wanted = indices[chunk.start : chunk.stop][valid]
            if len(wanted) and not np.array_equal(self.masks(chunk)[valid], self.origin.values("mask", wanted)):
                return None
        return self.origin.store

    def values(self, name: str, where: Any) -> NDArray[Any]:
        return self._dataset[name].variable[where].values > 0  # `Dataset.where` turns booleans into floats and NaN.

    def periods(self, indices: Integers) -> Integers:
        return np.rint(super().periods(indices) * self._thinning).astype(np.int64)

    def valid(self, indices: range) -> Mask:
        within = np.s_[indices.start : indices.stop]
        return self.values("valid", within) & _check_masks(self.origin, self.times[within])

    def busy(self, indices: range) -> list[range]:
        return [indices[first : first + SHARD_FRAMES] for first in range(0, len(indices), SHARD_FRAMES)]

    def counts(self, part: range) -> NDArray[Any]:
        return np.concatenate([self.masks(chunk).sum((1, 2), keepdims=True) for chunk in chunks_of(part)])

    @cached_property
    def _tallies(self) -> dict[range, Any]:
        return {}

    @cached_property
    def _thinning(self) -> float:
        """This is n for a dataset that holds every n-th frame of its store."""
        if len(self.times) <= 2:
            return 1
        return max(1, float(np.median(np.diff(self.times) / super().periods(np.arange(len(self.times) - 1)))))

    def _is_of_one_store(self) -> bool:
        """Joined datasets keep the attributes of the first, by which their frames would be traced to wrong files."""
        sources = self.store.provenance.sources
        if (np.diff(self.frames) <= 0).any() or self.frames[-1] >= sum(source.frames for source in sources):
            return False
        last = sources[self.playback.trace(self.frames[-1:])[0][0]]
        return self.times[-1] <= last.start + last.duration + SECOND


def camera_of(dataset: xr.Dataset) -> StoredCamera:
    """Return a camera that reads the dataset's frames: from its store if they are unchanged, and else from itself."""
    if not {"mask", "valid", "frame"} <= dataset.variables.keys():
        raise TensorbgError("this needs a dataset of a tensorbg store, with its `mask`, `valid` and `frame`")
    camera = _described_camera(dataset)
    dataset = dataset if "time" in dataset.dims else _with_time_axis(dataset)
    if dataset.mask.dims != MASK or any(
        dataset.sizes[axis] != size or (np.diff(dataset[axis]) != 1).any()
        for axis, size in zip("yx", camera.latest_shape, strict=True)
    ):
        raise TensorbgError("the dataset no longer has whole frames; give the part that you want as a region")
    reader = DatasetReader(dataset)
    limits = range(reader.times[0], reader.times[-1] + 1) if len(reader.times) else range(0)
    if reader.origin and len(reader.times) and _is_untouched(dataset.mask) and _is_untouched(dataset.valid):
        indices = reader.origin.indices(limits)
        if np.array_equal(reader.origin.times[indices.start : indices.stop], reader.times):
            return replace(camera, dataset_reader=reader.origin, limits=limits)
    return replace(camera, dataset_reader=reader, limits=limits)


def region_mask(dataset: xr.Dataset, region: RegionLike) -> xr.DataArray:
    """Return the pixels of the dataset that are in any of the regions."""
    camera, reader = _described_camera(dataset), StoreReader(_described_store(dataset))
    masks = [mask for _, mask in QueryRegions.of([camera], region, None).masks(camera, reader)]
    coordinates = {axis: np.arange(size) for axis, size in zip("yx", reader.shape, strict=True)}
    return xr.DataArray(np.any(masks, axis=0), coordinates, ("y", "x"), "region").sel(y=dataset.y, x=dataset.x)


def checked_field(dataset: xr.Dataset, name: str) -> xr.DataArray:
    """Return a tensor field that raises when it is computed if the store has lost a file of it.

    xarray reads a lost file as NaN, which would pass for a damaged frame. So each time of the field is also read
    through the store, which checks it.
    """
    if name not in dataset.data_vars:
        raise TensorbgError(f"the dataset has no field {name!r}; see --tensor-every")
    field, origin = dataset[name], _origin_of(dataset)
    if origin is None or name not in origin.layout.fields or "tensor_frame" not in field.coords:
        return field
    stored = origin.values("tensor_frame", np.s_[:])

    def check(frames: Integers) -> NDArray[np.float32]:
        for index in np.flatnonzero(np.isin(stored, frames)).tolist():
            origin.values(name, index)
        return np.zeros(np.shape(frames), np.float32)

    frames = field.tensor_frame.variable.chunk(1) if field.chunks else field.tensor_frame.variable.compute()
    return field + xr.apply_ufunc(check, frames, dask="parallelized", output_dtypes=[np.float32])


def between(dataset: xr.Dataset, start: TimeLike | None, end: TimeLike | None) -> xr.Dataset:
    """Narrow a dataset to the frames from `start` to `end`, both included."""
    calendar = _described_camera(dataset).calendar
    first = last = None
    if start is not None:
        first = calendar.stored(calendar.moment(start, "start"))[()]
    if end is not None:
        # For a day or a month alone, the second of these is its last nanosecond.
        last = calendar.stored(max(calendar.moment(end, "end"), calendar.moment(end, "end", to_the_end=True) - 1))[()]
    times = {axis: slice(first, last) for axis in ("time", "tensor_time") if axis in dataset.dims}
    return dataset.drop_dims(["heat_time", "heat_y", "heat_x"], errors="ignore").sel(times)


def for_netcdf(dataset: xr.Dataset) -> xr.Dataset:
    """Return a copy with only the attributes and encodings that every netCDF format can hold."""
    if "time" in dataset.variables:
        _check_masks(_origin_of(dataset), np.atleast_1d(dataset.time.values).astype(np.int64))
    plain = dataset.drop_encoding()
    if "component" in plain.coords:
        plain = plain.assign_coords(component=plain.component.copy(data=np.array(plain.component.values.tolist())))
    plain.attrs = {
        name: json.dumps(value) if isinstance(value, dict | list | bool) else value
        for name, value in dataset.attrs.items()
        if value is not None
    }
    for variable in plain.variables.values():
        # netCDF 3 has no 64-bit integers, and most netCDF tools know no nanoseconds.
        if variable.dtype.kind == "M":
            day = variable.values.min().astype("M8[D]") if variable.size else "1970-01-01"
            variable.encoding = {"units": f"microseconds since {day}", "dtype": "float64"}
        elif variable.dtype.kind == "m":
            variable.encoding = {"units": "microseconds", "dtype": "float64"}
    return plain


def _described_store(dataset: xr.Dataset) -> Store:
    """Return the store as the dataset's attributes describe it. It need not exist."""
    if "tensorbg_format" not in dataset.attrs or isinstance(dataset.attrs.get("layout"), str):
        raise TensorbgError("this needs a dataset that was opened from a tensorbg store and still has its attributes")
    path = parse_path(dataset.encoding.get("source") or "dataset").absolute()
    return Store(folder_at(path), Provenance.model_validate(migrated_attributes(dataset.attrs)))


def _described_camera(dataset: xr.Dataset) -> StoredCamera:
    store = _described_store(dataset)
    return StoredCamera.of(store, [DailyPath(None, store.folder.path)])


def _origin_of(dataset: xr.Dataset) -> StoreReader | None:
    """Return a reader of the store that the dataset was opened from, if that is known and still there."""
    source = dataset.encoding.get("source")
    return StoreReader(Store.open(source)) if source and is_store(parse_path(source)) else None


def _check_masks(origin: StoreReader | None, times: Integers) -> Mask:
    """Raise if the store has lost masks at these times, which xarray has read as background.

    Returns whether the store holds each frame as valid. One pixel is read of each file, so that the file is checked.
    """
    if origin is None or not len(times):
        return np.ones(len(times), np.bool_)
    indices = origin.indices(range(times.min(), times.max() + 1))
    rows, columns = origin.layout.mask_block
    for part in origin.busy(indices):
        origin.values("mask", np.s_[part.start, ::rows, ::columns])
    for shard in origin.layout.shards_of(indices) if indices else ():
        if shard.start not in origin.damage.shards:
            origin.values("valid", shard.start)
    return ~np.isin(times, origin.times[indices.start : indices.stop][~origin.valid(indices)])


def _with_time_axis(dataset: xr.Dataset) -> xr.Dataset:
    """Restore the axis that selecting a single frame has dropped."""
    restored = dataset[["mask", "valid"]].expand_dims("time")
    restored.encoding = dataset.encoding
    return restored.assign_coords(frame=("time", [dataset.frame.values]))


def _is_untouched(array: xr.DataArray) -> bool:
    """Whether a variable has at most been narrowed since it was opened.

    Computing with it drops its encoding, loading it allows changes in place, and assigning to a part of it adds a
    layer to its Dask graph.
    """
    if "chunks" not in array.encoding or array.variable._in_memory:
        return False
    layers = array.data.dask.layers if array.chunks else ()
    return all(name.startswith(("original-open_dataset", "open_dataset", "getitem", "rechunk")) for name in layers)
