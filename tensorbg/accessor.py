"""`ds.tensorbg`. Importing this is cheap; the first question imports the rest."""

from typing import TYPE_CHECKING, Any

from tensorbg_core.errors import TensorbgError

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from tensorbg.queries.results import Results


class Accessor:
    """Questions about a dataset that was opened from a store. They keep to the times that it has been narrowed to."""

    def __init__(self, dataset: "xr.Dataset") -> None:
        self._dataset = dataset

    def events(self, region: Any = None, **options: Any) -> "pd.DataFrame":
        """One row for each event. The options are those of `Results.events`, with `since` and `until`."""
        return self._results(options).events(region, **options)

    def activity(self, interval: Any = "1h", region: Any = None, **options: Any) -> "pd.DataFrame":
        """Seconds observed, seconds active and events for each region and interval; NaN where nothing was observed."""
        return self._results(options).activity(interval, region, **options)

    def objects(self, region: Any = "all", **options: Any) -> "pd.DataFrame":
        """The area, box and centroid of each connected piece of foreground in each frame."""
        return self._results(options).objects(region, **options)

    def area(self, region: Any = "all", **options: Any) -> "xr.DataArray":
        """The foreground pixels of each frame within a region."""
        return self._results(options).area(region, **options)

    def heatmap(self, **options: Any) -> "xr.DataArray":
        """The share of the time that each part of the picture was foreground."""
        return self._results(options).heatmap(**options)

    def frame(self, time: Any) -> "xr.DataArray":
        """The source frame that shows at a time, as (y, x, rgb). This needs the footage."""
        return self._results({}).frame(time)

    def region(self, region: Any) -> "xr.DataArray":
        """A region's pixels as bool (y, x), for plain xarray."""
        from tensorbg.queries.datasets import region_of

        return region_of(self._dataset, region)

    def matrices(self, name: str = "tensor") -> "xr.DataArray":
        """A field as 5x5 matrices over (row, column). `.values.reshape(-1, 5, 5)` is what pyRiemann takes."""
        from tensorbg import tensors

        return tensors.matrices(self._field(name))

    def log(self, name: str = "tensor") -> "xr.DataArray":
        """The matrix logarithms."""
        from tensorbg import tensors

        return tensors.logarithms(self._field(name))

    def mean(self, metric: str = "log", name: str = "tensor") -> "xr.DataArray":
        """The Fréchet mean over time at each point, without damaged frames."""
        from tensorbg import tensors

        return tensors.mean_over_time(self._field(name), metric)

    def distance(self, to: Any = None, metric: str = "log", name: str = "tensor") -> "xr.DataArray":
        """From each tensor to a field, a 5x5 matrix or a variable's name; by default to the mean over time."""
        from tensorbg import tensors

        other = self.mean(metric, name) if to is None else self._field(to) if isinstance(to, str) else to
        return tensors.distances(self._field(name), other, metric)

    def edges(self, name: str = "tensor") -> "xr.Dataset":
        """Each point's edge `orientation` in degrees (0 is level, 90 upright), `coherence` (0 to 1) and `strength`."""
        from tensorbg import tensors

        return tensors.edges(self._field(name), self._dataset.attrs["settings"]["epsilon"])

    def _field(self, name: str) -> "xr.DataArray":
        if name not in self._dataset.data_vars:
            raise TensorbgError(f"the dataset has no field {name!r}; see --tensor-every")
        return self._dataset[name]

    def _results(self, options: dict[str, Any]) -> "Results":
        from tensorbg.queries.datasets import camera_of
        from tensorbg.queries.results import Results

        return Results([camera_of(self._dataset)], options.pop("since", None), options.pop("until", None))


def register(xarray: Any) -> None:
    xarray.register_dataset_accessor("tensorbg")(Accessor)
