"""A store's tensor fields as labelled arrays of matrices. Dask-backed fields give lazy results."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from tensorbg_core import geometry
from tensorbg_core.errors import TensorbgError
from tensorbg_core.geometry.metrics import METRICS

FEATURES = ["Ix", "Iy", "R", "G", "B"]
MATRIX = ["row", "column"]
MEAN_POINTS = 2**18  # matrices in a chunk of the affine mean, which needs all times at once: 50 MB


def matrices(field: xr.DataArray) -> xr.DataArray:
    if set(MATRIX) <= set(field.dims):
        return field.transpose(..., *MATRIX)
    if field.sizes.get("component") != 15:
        raise TensorbgError("a tensor field needs all of its 15 components")
    found = _apply(lambda values: geometry.from_components(values).astype(float), [field], ["component"], MATRIX)
    return found.assign_coords(row=FEATURES, column=FEATURES)


def logarithms(field: xr.DataArray) -> xr.DataArray:
    return _apply(geometry.logm, [matrices(field)], MATRIX, MATRIX)


def distances(field: xr.DataArray, other: Any, metric: str) -> xr.DataArray:
    _check_metric(metric)
    other = matrices(other) if isinstance(other, xr.DataArray) else xr.DataArray(np.asarray(other, float), dims=MATRIX)
    return _apply(partial(geometry.distance, metric=metric), [matrices(field), other], MATRIX, []).rename("distance")


def mean_over_time(field: xr.DataArray, metric: str) -> xr.DataArray:
    """Return the Fréchet mean at each point, without the damaged frames, whose fields are NaN."""
    found = matrices(field)
    if not found.sizes.get("tensor_time"):
        raise TensorbgError("there are no tensor fields over time to take a mean of")
    if metric == "euclid":
        return found.mean("tensor_time")
    if metric == "log":  # This mean can be summed a chunk at a time.
        return _apply(geometry.expm, [logarithms(found).mean("tensor_time")], MATRIX, MATRIX)
    _check_metric(metric)
    if found.chunks:
        side = max(1, int((MEAN_POINTS / found.sizes["tensor_time"]) ** 0.5))
        found = found.chunk({dim: side for dim in ("tensor_y", "tensor_x") if dim in found.dims} | {"tensor_time": -1})
    return _apply(partial(_mean, metric=metric), [found], ["tensor_time", *MATRIX], MATRIX)


def _check_metric(metric: str) -> None:
    """Report a wrong name at once, and not only when the lazy result is computed."""
    if metric not in METRICS:
        raise TensorbgError(f"unknown metric {metric!r}: use one of {', '.join(METRICS)}")


def _mean(values: np.ndarray, metric: str) -> np.ndarray:
    sound = ~np.isnan(values[..., 0, 0]).reshape(-1, values.shape[-3]).all(axis=0)
    return geometry.mean(values[..., sound, :, :], metric, axis=-1) if sound.any() else values[..., 0, :, :]


def edges(field: xr.DataArray, epsilon: float) -> xr.Dataset:
    """Describe edges by the gradient block without its ε. An edge's `orientation` is across the gradient."""
    xx, xy, yy = (field.sel(component=name, drop=True).astype(float) for name in ("Ix_Ix", "Ix_Iy", "Iy_Iy"))
    strength = (xx + yy - 2 * epsilon).clip(0)
    spread: Any = np.hypot(xx - yy, 2 * xy)  # the difference between the two eigenvalues
    is_flat = strength <= 1e-5 * epsilon  # within the rounding of float32
    orientation: Any = (np.degrees(np.arctan2(2 * xy, xx - yy)) / 2 + 90) % 180
    return xr.Dataset(
        {
            "orientation": orientation.where(~is_flat).assign_attrs(units="degrees", long_name="from x towards y"),
            "coherence": (spread / strength.where(~is_flat)).clip(max=1).where(~is_flat, 0),
            "strength": strength,
        }
    )


def _apply(function: Callable[..., Any], arrays: list[xr.DataArray], given: list[str], made: list[str]) -> xr.DataArray:
    """Apply a NumPy function lazily. It consumes the last dimensions `given`, and produces the dimensions `made`."""
    return xr.apply_ufunc(
        function,
        *arrays,
        input_core_dims=[given] * len(arrays),
        output_core_dims=[made],
        dask="parallelized",
        output_dtypes=[float],
        dask_gufunc_kwargs={"output_sizes": dict.fromkeys(made, len(FEATURES))},
        keep_attrs=False,
    )
