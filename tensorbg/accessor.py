"""The accessor `ds.tensorbg`. Importing this module is cheap, because each method imports what it needs."""

from typing import TYPE_CHECKING, Any, Unpack

from tensorbg.keywords import (
    AreaLike,
    DurationLike,
    EventKeywords,
    GroundLike,
    LineLike,
    RegionLike,
    TimeLike,
    TrackKeywords,
)
from tensorbg.tensor_methods import TensorMethods

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from tensorbg.queries.results import Results


class Accessor(TensorMethods):
    """Questions about a dataset that was opened from a store, as `ds.tensorbg`.

    They keep to the times that the dataset has been narrowed to, and raise `TensorbgError` if the store has lost a
    file that they need. `since` and `until` narrow the times further, as for `open_results`.
    """

    def __init__(self, dataset: "xr.Dataset") -> None:
        self._dataset = dataset

    def events(
        self,
        region: RegionLike | None = None,
        *,
        ignore: RegionLike | None = None,
        since: TimeLike | None = None,
        until: TimeLike | None = None,
        **rules: Unpack[EventKeywords],
    ) -> "pd.DataFrame":
        """List the stretches of time in which objects were there. `Results.events` has the arguments and rows."""
        return self._results(since, until).events(region, ignore=ignore, **rules)

    def activity(
        self,
        interval: DurationLike = "1h",
        region: RegionLike | None = None,
        *,
        ignore: RegionLike | None = None,
        since: TimeLike | None = None,
        until: TimeLike | None = None,
        **rules: Unpack[EventKeywords],
    ) -> "pd.DataFrame":
        """Sum up the events over regular intervals. `Results.activity` describes the arguments and rows."""
        return self._results(since, until).activity(interval, region, ignore=ignore, **rules)

    def tracks(
        self,
        region: RegionLike | None = None,
        *,
        ignore: RegionLike | None = None,
        line: LineLike | None = None,
        ground: GroundLike | None = None,
        since: TimeLike | None = None,
        until: TimeLike | None = None,
        **rules: Unpack[TrackKeywords],
    ) -> "pd.DataFrame":
        """List the objects, each from when it came until it went. `Results.tracks` describes the arguments and rows."""
        return self._results(since, until).tracks(region, ignore=ignore, line=line, ground=ground, **rules)

    def boxes(
        self,
        region: RegionLike | None = None,
        *,
        ignore: RegionLike | None = None,
        since: TimeLike | None = None,
        until: TimeLike | None = None,
        **rules: Unpack[TrackKeywords],
    ) -> "pd.DataFrame":
        """List the box of each track in each frame. `Results.boxes` describes the arguments and rows."""
        return self._results(since, until).boxes(region, ignore=ignore, **rules)

    def counts(
        self,
        line: LineLike | None = None,
        interval: DurationLike | None = None,
        *,
        region: RegionLike | None = None,
        ignore: RegionLike | None = None,
        since: TimeLike | None = None,
        until: TimeLike | None = None,
        **rules: Unpack[TrackKeywords],
    ) -> "pd.DataFrame":
        """Count the objects that cross lines. `Results.counts` describes the arguments and rows."""
        return self._results(since, until).counts(line, interval, region=region, ignore=ignore, **rules)

    def movements(
        self,
        region: RegionLike | None = None,
        interval: DurationLike | None = None,
        *,
        ignore: RegionLike | None = None,
        since: TimeLike | None = None,
        until: TimeLike | None = None,
        **rules: Unpack[TrackKeywords],
    ) -> "pd.DataFrame":
        """Count the objects that go from one region to another. `Results.movements` has the arguments and rows."""
        return self._results(since, until).movements(region, interval, ignore=ignore, **rules)

    def objects(
        self,
        region: RegionLike | None = "all",
        *,
        ignore: RegionLike | None = None,
        min_area: AreaLike = 0,
        max_area: AreaLike | None = None,
        since: TimeLike | None = None,
        until: TimeLike | None = None,
    ) -> "pd.DataFrame":
        """List the connected pieces of foreground in each frame. `Results.objects` describes the arguments and rows."""
        return self._results(since, until).objects(region, ignore=ignore, min_area=min_area, max_area=max_area)

    def area(
        self,
        region: RegionLike | None = "all",
        *,
        ignore: RegionLike | None = None,
        since: TimeLike | None = None,
        until: TimeLike | None = None,
    ) -> "xr.DataArray":
        """Count the foreground pixels of each frame within a region, lazily, as `Results.area` does."""
        return self._results(since, until).area(region, ignore=ignore)

    def heatmap(
        self, *, ignore: RegionLike | None = None, since: TimeLike | None = None, until: TimeLike | None = None
    ) -> "xr.DataArray":
        """Map the share of the time that each part of the picture was foreground, lazily, as `Results.heatmap` does."""
        return self._results(since, until).heatmap(ignore=ignore)

    def frame(self, time: TimeLike) -> "xr.DataArray":
        """Decode the picture (y, x, rgb) that shows at a time, as `Results.frame` does. This needs the footage."""
        return self._results().frame(time)

    def region(self, region: RegionLike) -> "xr.DataArray":
        """Return the pixels of a region, for use with plain xarray.

        Parameters
        ----------
        region
            One region, or several, which are then joined.

        Returns
        -------
        xarray.DataArray
            bool, with the dataset's dimensions (y, x).
        """
        from tensorbg.queries.datasets import region_mask

        return region_mask(self._dataset, region)

    def between(self, start: TimeLike | None = None, end: TimeLike | None = None) -> "xr.Dataset":
        """Select frames by the camera's clock. `ds.sel(time=...)` goes by UTC, and refuses times that have a zone.

        Parameters
        ----------
        start, end
            The first and the last time, both included, such as an event's `start_time` and `end_time`.

        Returns
        -------
        xarray.Dataset
            The frames and tensor fields of those times. `heat` is left out, because its sums span other frames too.
        """
        from tensorbg.queries.datasets import between

        return between(self._dataset, start, end)

    def for_netcdf(self) -> "xr.Dataset":
        """Prepare the dataset for `to_netcdf`, which refuses the store's nested attributes.

        Returns
        -------
        xarray.Dataset
            The same values, still lazy. Attributes that are dicts or lists have become JSON text, and times will be
            written as microseconds in floats.
        """
        from tensorbg.queries.datasets import for_netcdf

        return for_netcdf(self._dataset)

    def _field(self, name: str) -> "xr.DataArray":
        from tensorbg.queries.datasets import checked_field

        return checked_field(self._dataset, name)

    def _epsilon(self) -> float:
        return self._dataset.attrs["settings"]["epsilon"]

    def _results(self, since: TimeLike | None = None, until: TimeLike | None = None) -> "Results":
        from tensorbg.queries.datasets import camera_of
        from tensorbg.queries.results import Results

        return Results([camera_of(self._dataset)], since, until)


def register(xarray: Any) -> None:
    xarray.register_dataset_accessor("tensorbg")(Accessor)
