"""The questions that a store, a dataset or a whole archive answers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Unpack

import pandas as pd

from tensorbg.keywords import (
    AreaLike,
    DurationLike,
    EventKeywords,
    GroundLike,
    LineLike,
    ModelLike,
    RegionLike,
    TimeLike,
    TrackKeywords,
)
from tensorbg.queries.cameras import StoredCamera, find_cameras, select_cameras
from tensorbg.queries.drawings import QueryLines
from tensorbg.queries.files.table import file_table
from tensorbg.queries.questions.activity import activity_table
from tensorbg.queries.questions.area import lazy_area
from tensorbg.queries.questions.event_rules import EventRules
from tensorbg.queries.questions.event_table import event_table
from tensorbg.queries.questions.events import Findings, find_events, observed_runs
from tensorbg.queries.reader import StoreReader
from tensorbg.queries.regions import QueryRegions
from tensorbg.queries.times import duration
from tensorbg.queries.tracks.counts import (
    LINE_KEYS,
    MOVEMENT_KEYS,
    Passages,
    Tally,
    count_table,
    joined_passages,
    line_passages,
    movement_passages,
    warn_of_slow_frames,
)
from tensorbg.queries.tracks.loading import batches_of, warn_of_empty_answer
from tensorbg.queries.tracks.selection import Selected, TrackFilter
from tensorbg.queries.tracks.table import box_table, track_table
from tensorbg.tensor_methods import TensorMethods
from tensorbg_core.errors import TensorbgError
from tensorbg_core.plurals import counted
from tensorbg_storage.backends.paths import Location, S3Path
from tensorbg_storage.regions import WHOLE, read_ground

if TYPE_CHECKING:
    import xarray as xr

    from tensorbg.labelling.labeller import LabelSummary


class Results(TensorMethods):
    """Some cameras over a time range, as `open_results` returns them.

    Nothing is read until a question is asked, and then only what that question needs. A lost or changed file raises
    `TensorbgError`. Areas and boxes in the answers are in the pixels of the store that they come from.
    """

    def __init__(
        self, cameras: list[StoredCamera], since: TimeLike | None = None, until: TimeLike | None = None
    ) -> None:
        if len({camera.calendar for camera in cameras}) > 1:
            kinds = {c.name: c.calendar.zone or ("no time zone" if c.calendar.dated else "no clock") for c in cameras}
            listed = ", ".join(f"{name} has {kind}" for name, kind in kinds.items())
            raise TensorbgError(f"the cameras keep different times ({listed}); choose some with --camera")
        self.cameras, self._since, self._until = cameras, since, until
        self.calendar = cameras[0].calendar
        self.span = self.calendar.span(since, until)

    @classmethod
    def open(
        cls,
        location: Location,
        cameras: str | Iterable[str] | None = None,
        since: TimeLike | None = None,
        until: TimeLike | None = None,
        triggered: bool = False,
    ) -> "Results":
        """See `tensorbg.open_results`."""
        if not isinstance(location, str | PathLike | S3Path):
            raise TensorbgError(f"give one store, or the folder that holds them all, not a {type(location).__name__}")
        found = find_cameras(location, [cameras] if isinstance(cameras, str) else list(cameras or ()))
        return cls([replace(camera, is_triggered=True) for camera in found] if triggered else found, since, until)

    def __repr__(self) -> str:
        return f"<Results of {', '.join(camera.name for camera in self.cameras)}>"

    def select(
        self, cameras: str | Iterable[str] | None = None, since: TimeLike | None = None, until: TimeLike | None = None
    ) -> "Results":
        """Choose fewer cameras, or another time range.

        Parameters
        ----------
        cameras
            The names of the cameras to keep. By default, all are kept.
        since, until
            The new ends of the time range, as for `open_results`. An end that is not given stays as it is.

        Returns
        -------
        Results
            A new object. This one is unchanged.
        """
        since = self._since if since is None else since
        until = self._until if until is None else until
        return Results(select_cameras(self.cameras, cameras), since, until)

    def events(
        self, region: RegionLike | None = None, *, ignore: RegionLike | None = None, **rules: Unpack[EventKeywords]
    ) -> pd.DataFrame:
        """List the stretches of time in which objects were there. If there is none, a warning says what was set aside.

        Parameters
        ----------
        region
            The regions to watch. By default, each stored region of a camera, or the whole frame if it has none.
        ignore
            Regions whose pixels do not count.
        **rules
            What counts as an event.

        Returns
        -------
        pandas.DataFrame
            A row for each event that touches the time range, in order of time. It has the event's `id`, `camera` and
            `region`, the times and frames of its start, end and peak, its `duration` in seconds, its area and box at
            the peak in pixels, the file in which it starts, and the list of the ids of its `tracks`.
        """
        parsed = EventRules.of(**rules)
        return self.event_table(self.findings(region, ignore, parsed, peaks=True), parsed.pad)

    def activity(
        self,
        interval: DurationLike = "1h",
        region: RegionLike | None = None,
        *,
        ignore: RegionLike | None = None,
        **rules: Unpack[EventKeywords],
    ) -> pd.DataFrame:
        """Sum up the events over regular intervals.

        Parameters
        ----------
        interval
            The length of the intervals, which follow the clock of the cameras' time zone.
        region, ignore, **rules
            As for `events`, except that `pad` is refused.

        Returns
        -------
        pandas.DataFrame
            A row for each `camera`, `region` and interval, with the `time` at which it starts, `seconds_observed`,
            `seconds_active` and the number of `events` that began. The last two are NaN if nothing was observed.
        """
        duration(interval, "interval")  # A mistake should be reported before the stores are read.
        if rules.get("pad"):
            raise TensorbgError("pad is for listing events; activity counts them as they are")
        return activity_table(self.findings(region, ignore, EventRules.of(**rules), peaks=False), self.span, interval)

    def tracks(
        self,
        region: RegionLike | None = None,
        *,
        ignore: RegionLike | None = None,
        line: LineLike | None = None,
        ground: GroundLike | None = None,
        **rules: Unpack[TrackKeywords],
    ) -> pd.DataFrame:
        """List the objects, each followed from when it came until it went.

        Parameters
        ----------
        region
            Only the objects that were in one of these regions. By default, all objects.
        ignore
            Regions to leave out, with the objects that stay within them.
        line
            Lines, for each of which a column says which way an object crossed it. By default, the stored lines.
        ground
            Points of the ground plane. By default, those that are stored with the camera, if any.
        **rules
            Which tracks count.

        Returns
        -------
        pandas.DataFrame
            A row for each track that touches the time range, in order of time. It has its `id` and `camera`, its times
            and frames, its `label` and `label_score`, its entry and exit points, `direction`, size, `speed` in pixels a
            second, the seconds in each given or stored region, and its best frame with its box there. With a ground
            plane it also has `distance_m` and `speed_kmh`.
        """
        chosen, plane, tables = TrackFilter.of(self.cameras, region, ignore, rules), read_ground(ground), []
        lines = QueryLines.of(self.cameras, line)
        for camera in filter(chosen.regions.names, self.cameras):
            selected = chosen.select(camera, self.span)
            tables.append(track_table(selected, chosen, lines, plane))
            if not len(selected.numbers):
                observed_runs(camera, self.span)  # This warns if nothing was observed.
                warn_of_empty_answer(camera, "tracks", selected.set_aside)
        return pd.concat(tables).sort_values("start_time", kind="stable", ignore_index=True)

    def boxes(
        self, region: RegionLike | None = None, *, ignore: RegionLike | None = None, **rules: Unpack[TrackKeywords]
    ) -> pd.DataFrame:
        """List the box of each track in each frame. A busy day has tens of millions, so narrow the time range.

        Parameters
        ----------
        region, ignore, **rules
            As for `tracks`.

        Returns
        -------
        pandas.DataFrame
            A row for each frame in the time range and each track in it: its `camera`, `time`, `frame` and `id`, its
            box (`left`, `top`, `right`, `bottom`) and `area` in pixels, and `seen`, which is false while it is hidden.
        """
        chosen = TrackFilter.of(self.cameras, region, ignore, rules)
        cameras = filter(chosen.regions.names, self.cameras)
        return pd.concat([box_table(chosen.select(each, self.span), self.span) for each in cameras], ignore_index=True)

    def files(
        self, region: RegionLike | None = None, *, ignore: RegionLike | None = None, **rules: Unpack[TrackKeywords]
    ) -> pd.DataFrame:
        """Say of each clip or photograph whether it is empty, occupied or unsure.

        Parameters
        ----------
        region, ignore, **rules
            As for `tracks`. They choose the objects that make a file occupied.

        Returns
        -------
        pandas.DataFrame
            A row for each file that has frames in the time range, in order of time. It has its `camera`, `source` and
            `time`, its `verdict`, the `reason` if that is unsure, a `score` from 0 to 1, and the number of its
            `objects`. Its best frame is given as `best_time`, `best_frame` and `source_frame`, with the `boxes` in it.
            Files that could not be read come last, as unsure.
        """
        chosen = TrackFilter.of(self.cameras, region, ignore, rules)
        tables = [file_table(camera, chosen, self.span) for camera in filter(chosen.regions.names, self.cameras)]
        return pd.concat(tables).sort_values("time", kind="stable", ignore_index=True)

    def counts(
        self,
        line: LineLike | None = None,
        interval: DurationLike | None = None,
        *,
        region: RegionLike | None = None,
        ignore: RegionLike | None = None,
        **rules: Unpack[TrackKeywords],
    ) -> pd.DataFrame:
        """Count the objects that cross lines, in each direction. One that dithers on a line counts once.

        Parameters
        ----------
        line
            The lines. By default, those that are stored with each camera.
        interval
            The length of the intervals, as for `activity`. By default, the totals are given.
        region, ignore, **rules
            As for `tracks`.

        Returns
        -------
        pandas.DataFrame
            A row for each `camera`, `line`, `direction` and interval, with its `time`, `count` and `seconds_observed`.
            The directions are rightward and leftward in the picture, or downward and upward. The count is missing
            (`pandas.NA`) if nothing was observed.
        """
        chosen, lines = TrackFilter.of(self.cameras, region, ignore, rules), QueryLines.of(self.cameras, line)
        if not (cameras := [each for each in self.cameras if lines.names(each) and chosen.regions.names(each)]):
            raise TensorbgError(
                "there is no line to count at; give --line NAME=x1,y1,x2,y2, or two regions to count movements between"
            )
        return self._count(cameras, chosen, lambda found: line_passages(found, chosen, lines), LINE_KEYS, interval)

    def movements(
        self,
        region: RegionLike | None = None,
        interval: DurationLike | None = None,
        *,
        ignore: RegionLike | None = None,
        **rules: Unpack[TrackKeywords],
    ) -> pd.DataFrame:
        """Count the objects that go from one region to another, such as the turning movements at a junction.

        Parameters
        ----------
        region
            Two or more regions. By default, those that are stored with each camera.
        interval, ignore, **rules
            As for `counts`.

        Returns
        -------
        pandas.DataFrame
            As for `counts`, with `origin` and `destination` in place of `line` and `direction`. An object counts once:
            from the first region that it is in to the last of the others, at the time when it reaches that.
        """
        chosen = TrackFilter.of(self.cameras, region, ignore, rules)
        if not (cameras := [camera for camera in self.cameras if len(chosen.regions.names(camera)) > 1]):
            raise TensorbgError(
                "movements go from one region to another, so give at least two; "
                "to count what crosses a line, give it as --line NAME=x1,y1,x2,y2 and not as a region"
            )
        return self._count(cameras, chosen, lambda found: movement_passages(found, chosen), MOVEMENT_KEYS, interval)

    def changes(
        self,
        region: RegionLike | None = None,
        *,
        ignore: RegionLike | None = None,
        min_duration: DurationLike | None = None,
        sensitivity: float = 1,
    ) -> pd.DataFrame:
        """List what was left, taken, parked or moved, and when a camera was covered or turned. It needs no footage.

        Parameters
        ----------
        region
            Only the changes that touch one of these regions. By default, all changes.
        ignore
            Regions to leave out.
        min_duration
            For how long a change must stay. By default 2 minutes, or a fifth of the footage if that is shorter.
        sensitivity
            From 0.25 to 4. At 2, a change needs half the usual contrast.

        Returns
        -------
        pandas.DataFrame
            A row for each change that may have happened in the time range, in order of time. It has its `id`, `camera`
            and `kind`, `before_time` (last seen as it was), `after_time` (first seen as it is), their frames, its box
            in pixels, and the ids of the `tracks` that touched the place between those times.
        """
        from tensorbg.queries.changes.table import change_table

        regions = QueryRegions.of(self.cameras, region, ignore).or_whole()
        cameras = filter(regions.names, self.cameras)
        tables = [change_table(camera, regions, self.span, min_duration, sensitivity) for camera in cameras]
        return pd.concat(tables).sort_values("before_time", kind="stable", ignore_index=True)

    def label(
        self, model: ModelLike | None = None, *, min_score: float | None = None, overwrite: bool = False
    ) -> "LabelSummary":
        """Find out what each object is, and store that. This needs the footage, and does only what is new.

        Parameters
        ----------
        model
            The detector, which sees at most three crops of each object. By default, facebook/detr-resnet-50. All but
            a function need the extra `label`.
        min_score
            An object in which nothing reaches this score is labelled `"unknown"`. By default, 0.5.
        overwrite
            Label again the objects that have a label.

        Returns
        -------
        LabelSummary
            It counts the tracks that were `labelled` (by name in `labels`), those that `kept` their labels, those that
            were `skipped` for each reason, and the `model_calls`. `tracks` lists the labels themselves.
        """
        from tensorbg.labelling.detectors import load_detector
        from tensorbg.labelling.labeller import Labeller

        labeller = Labeller(load_detector(model), min_score, overwrite)
        for camera in self.cameras:
            labeller.label(camera, self.span)
        return labeller.summary

    def objects(
        self,
        region: RegionLike | None = WHOLE,
        *,
        ignore: RegionLike | None = None,
        min_area: AreaLike = 0,
        max_area: AreaLike | None = None,
    ) -> pd.DataFrame:
        """List the connected pieces of foreground in each frame.

        Parameters
        ----------
        region
            The regions to look in. An object that touches one counts whole.
        ignore
            Regions whose pixels do not count.
        min_area, max_area
            The smallest and the largest objects to list.

        Returns
        -------
        pandas.DataFrame
            A row for each object: its `camera`, `region`, `time` and `frame`, and in pixels its `area`, its box
            (`left`, `top`, `right`, `bottom`, the last two excluded) and its centroid (`x`, `y`).
        """
        from tensorbg.queries.questions.objects import object_table

        rules = EventRules.of(min_area=min_area, max_area=max_area)
        return object_table(self.cameras, QueryRegions.of(self.cameras, region, ignore), rules, self.span)

    def area(self, region: RegionLike | None = WHOLE, *, ignore: RegionLike | None = None) -> "xr.DataArray":
        """Count the foreground pixels of each frame of one camera.

        Parameters
        ----------
        region
            The one region to count in.
        ignore
            Regions whose pixels do not count.

        Returns
        -------
        xarray.DataArray
            Lazy, with the dimension `time`. A damaged frame is NaN.
        """
        return lazy_area(self._one_camera("area"), QueryRegions.of(self.cameras, region, ignore), self.span)

    def heatmap(self, *, ignore: RegionLike | None = None) -> "xr.DataArray":
        """Map the share of the time for which each part of one camera's picture was foreground.

        Parameters
        ----------
        ignore
            Regions to leave out.

        Returns
        -------
        xarray.DataArray
            Lazy, with the dimensions (y, x) and values from 0 to 1, or NaN where pixels are ignored. It has at most
            480 blocks along a side, so they are 4x4 pixels at 1080p. Days of other sizes are scaled to the latest.
        """
        from tensorbg.queries.questions.heatmap import lazy_heatmap

        return lazy_heatmap(self._one_camera("heatmap"), QueryRegions.of(self.cameras, WHOLE, ignore), self.span)

    def frame(self, time: TimeLike) -> "xr.DataArray":
        """Decode the picture that one camera showed at a time. This needs the footage.

        Parameters
        ----------
        time
            Any time at which the frame shows, such as an event's `peak_time`.

        Returns
        -------
        xarray.DataArray
            uint8, with the dimensions (y, x, rgb).
        """
        from tensorbg.queries.questions.frame import source_frame  # It imports xarray, which takes a second.

        return source_frame(self._one_camera("frame"), time)

    # The rest serves the commands, and is not part of the public API.

    def readers(self) -> Iterator[tuple[StoredCamera, StoreReader, range]]:
        """Yield each store that has frames in the time range, with its camera and the indices of those frames."""
        return ((camera, *found) for camera in self.cameras for found in camera.readers(self.span))

    def findings(
        self, region: RegionLike | None, ignore: RegionLike | None, rules: EventRules, peaks: bool
    ) -> list[tuple[StoredCamera, Findings]]:
        """Find the events of each camera that has one of the regions."""
        regions = QueryRegions.of(self.cameras, region, ignore)
        cameras = [camera for camera in self.cameras if regions.names(camera)]
        found = [(camera, find_events(camera, regions, rules, self.span, peaks)) for camera in cameras]
        for camera, findings in found:
            warn_of_empty_answer(camera, "events", findings.set_aside)
        return found

    def event_table(self, findings: list[tuple[StoredCamera, Findings]], pad: int = 0) -> pd.DataFrame:
        """List the events of all cameras in order of time."""
        tables = [event_table(camera, found, pad) for camera, found in findings]
        return pd.concat(tables).sort_values(["start_time", "id"], ignore_index=True)

    def _count(
        self,
        cameras: list[StoredCamera],
        chosen: TrackFilter,
        passages_of: Callable[[Selected], Passages],
        keys: tuple[str, str],
        interval: DurationLike | None,
    ) -> pd.DataFrame:
        duration(interval or 0, "interval")  # A mistake should be reported before the stores are read.
        tallies = []
        for camera in cameras:
            warn_of_slow_frames(camera, self.span)
            batches = [(span, passages_of(chosen.select(camera, span))) for span in batches_of(camera, self.span)]
            tallies.append(Tally(camera, observed_runs(camera, self.span), joined_passages(batches)))
            if not any(map(len, tallies[-1].passages.values())):
                selected = chosen.select(camera, self.span)
                if len(selected.numbers):
                    selected.set_aside.append(f"{counted(len(selected.numbers), 'object')} not seen to pass there")
                warn_of_empty_answer(camera, "counts", selected.set_aside)
        return count_table(tallies, keys, self.span, interval)

    def _field(self, name: str) -> "xr.DataArray":
        from tensorbg.queries.questions.fields import field_across_days

        return field_across_days(self._one_camera(name), name, self.span)

    def _epsilon(self) -> float:
        return next(self.readers())[1].settings["epsilon"]

    def _one_camera(self, question: str) -> StoredCamera:
        if len(self.cameras) > 1:
            names = ", ".join(camera.name for camera in self.cameras)
            raise TensorbgError(
                f"`{question}` is for one camera, and there are {names}; choose one with `.select(name)`"
            )
        return self.cameras[0]
