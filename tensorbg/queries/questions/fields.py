"""Join the tensor fields of a camera's days."""

import numpy as np
import xarray as xr

from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.datasets import checked_field
from tensorbg.queries.reader import StoreReader
from tensorbg_core.errors import TensorbgError


def field_across_days(camera: StoredCamera, name: str, span: range) -> xr.DataArray:
    """Return the fields in `span` lazily, as (tensor_time, tensor_y, tensor_x, component). They must be comparable."""
    fields = []
    kinds: dict[str, str] = {}
    for reader, indices in camera.readers(span):
        if name not in reader.layout.fields:
            camera.warn(f"{reader.path} is left out, because it has no field {name!r}")
            continue
        every = reader.layout.tensor_every
        if own := range(-(-indices.start // every), -(-indices.stop // every)):
            kinds.setdefault(_kind(reader), reader.path)
            fields.append(checked_field(xr.open_zarr(reader.path), name).isel(tensor_time=np.s_[own.start : own.stop]))
    if not fields:
        raise TensorbgError(f"camera {camera.name} has no field {name!r} in this time range; see --tensor-every")
    if len(kinds) > 1:
        listed = ", and ".join(f"{path} has {kind}" for kind, path in list(kinds.items())[:2])
        raise TensorbgError(f"the tensor fields cannot be compared: {listed}; choose a time range with only one kind")
    return xr.concat(fields, "tensor_time", coords="minimal", compat="override", join="exact")


def _kind(reader: StoreReader) -> str:
    """Describe all that must be the same for two stores' fields to be compared."""
    settings, (height, width) = reader.settings, reader.shape
    grid = f"{settings.get('tensor_detail') or 'fine'} fields at every {reader.layout.tensor_stride} pixels"
    return f"{grid} of {width}x{height}, with sigma {settings['sigma']:g} and epsilon {settings['epsilon']:g}"
