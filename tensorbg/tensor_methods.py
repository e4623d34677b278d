"""The methods on tensor fields, which `ds.tensorbg` and `Results` share. Each imports what it needs."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Literal

from tensorbg.keywords import SupportsArray

if TYPE_CHECKING:
    import xarray as xr

MetricName = Literal["log", "affine", "euclid"]


class TensorMethods(ABC):
    """`ds.tensorbg` has these methods for its store, and `Results` has them for one camera, across its days."""

    def matrices(self, name: str = "tensor") -> "xr.DataArray":
        """Unpack a tensor field into symmetric matrices over the features Ix, Iy, R, G and B.

        Parameters
        ----------
        name
            The field: `"tensor"`, or `"background_tensor"` if the method stores it.

        Returns
        -------
        xarray.DataArray
            Lazy float64 (tensor_time, tensor_y, tensor_x, row, column). pyRiemann takes `.values.reshape(-1, 5, 5)`.
        """
        from tensorbg.queries.questions import tensors

        return tensors.matrices(self._field(name))

    def log(self, name: str = "tensor") -> "xr.DataArray":
        """Take the matrix logarithm of each tensor. The argument and the shape are those of `matrices`."""
        from tensorbg.queries.questions import tensors

        return tensors.logarithms(self._field(name))

    def mean(self, metric: MetricName = "log", name: str = "tensor") -> "xr.DataArray":
        """Take the Fréchet mean over time at each point of a tensor field, without the damaged frames.

        Parameters
        ----------
        metric
            Log-Euclidean, affine-invariant or Euclidean.
        name
            The field, as for `matrices`.

        Returns
        -------
        xarray.DataArray
            Lazy float64 (tensor_y, tensor_x, row, column).
        """
        from tensorbg.queries.questions import tensors

        return tensors.mean_over_time(self._field(name), metric)

    def distance(
        self, to: str | SupportsArray | None = None, metric: MetricName = "log", name: str = "tensor"
    ) -> "xr.DataArray":
        """Measure the distance from each tensor of a field to another.

        Parameters
        ----------
        to
            A field, the name of one, or a single 5x5 matrix. By default, the mean over time at the same point.
        metric, name
            As for `mean`.

        Returns
        -------
        xarray.DataArray
            Lazy float64 (tensor_time, tensor_y, tensor_x).
        """
        from tensorbg.queries.questions import tensors

        if to is None:
            to = self.mean(metric, name)
        elif isinstance(to, str):
            to = self._field(to)
        return tensors.distances(self._field(name), to, metric)

    def edges(self, name: str = "tensor") -> "xr.Dataset":
        """Describe the edge at each point of a tensor field.

        Parameters
        ----------
        name
            The field, as for `matrices`.

        Returns
        -------
        xarray.Dataset
            Lazy, over (tensor_time, tensor_y, tensor_x): `orientation` in degrees (0 is level, 90 is upright, NaN
            where the picture is flat), `coherence` from 0 to 1, and `strength`, the mean squared gradient.
        """
        from tensorbg.queries.questions import tensors

        return tensors.edges(self._field(name), self._epsilon())

    @abstractmethod
    def _field(self, name: str) -> "xr.DataArray":
        """Return a stored field, lazily, as (tensor_time, tensor_y, tensor_x, component)."""

    @abstractmethod
    def _epsilon(self) -> float:
        """Return the ε on the diagonal of each tensor."""
