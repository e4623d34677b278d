"""The questions that a store, a dataset or a whole archive answers."""

from collections.abc import Iterable, Iterator
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from tensorbg.queries.cameras import Camera, find_cameras
from tensorbg.queries.events import Findings, find_events
from tensorbg.queries.reading import Reading
from tensorbg.queries.rules import Rules
from tensorbg.queries.tables import activity_table, event_table, object_table
from tensorbg.queries.times import Calendar, duration
from tensorbg.queries.view import View
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.paths import Location, Remote
from tensorbg_storage.footage.archive.archive import ALWAYS
from tensorbg_storage.regions import WHOLE

MOST_INTERVALS = 5_000_000  # of a camera and region: ten years by the minute


class Results:
    """Some cameras over some time. Nothing is read until a question is asked, and then only what it needs.

    `region` and `ignore` each take a stored region's name, corners, the path of a mask image or a bool array; or a
    list or a dict of those. `rules` are `threshold`, `min_area`, `max_area`, `min_duration`, `merge` and `pad`.
    """

    def __init__(self, cameras: list[Camera], since: Any = None, until: Any = None) -> None:
        if len({camera.calendar for camera in cameras}) > 1:
            kinds = {c.name: c.calendar.zone or ("no time zone" if c.calendar.dated else "no clock") for c in cameras}
            told = ", ".join(f"{name} has {kind}" for name, kind in kinds.items())
            raise TensorbgError(f"the cameras keep different times ({told}); choose some with --camera")
        self.cameras, self._range = cameras, (since, until)
        self.calendar: Calendar = cameras[0].calendar  # in which all times are read and shown
        self.span = self.calendar.span(since, until)

    @classmethod
    def open(
        cls, location: Location, cameras: str | Iterable[str] | None = None, since: Any = None, until: Any = None
    ) -> "Results":
        if not isinstance(location, str | PathLike | Remote):
            raise TensorbgError(f"give one store, or the folder that holds them all, not a {type(location).__name__}")
        return cls(find_cameras(location, [cameras] if isinstance(cameras, str) else list(cameras or ())), since, until)

    def __repr__(self) -> str:
        return f"<Results of {', '.join(camera.name for camera in self.cameras)}>"

    def select(self, cameras: str | Iterable[str] | None = None, since: Any = None, until: Any = None) -> "Results":
        """Fewer cameras, or another time range."""
        by_name = {camera.name: camera for camera in self.cameras}
        names = [cameras] if isinstance(cameras, str) else list(cameras or by_name)
        if unknown := set(names) - by_name.keys():
            raise TensorbgError(f"there is no camera {min(unknown)!r}; use one of {', '.join(by_name)}")
        since, until = (old if new is None else new for new, old in zip((since, until), self._range, strict=True))
        return Results([by_name[name] for name in names], since, until)

    def events(self, region: Any = None, *, ignore: Any = None, **rules: Any) -> pd.DataFrame:
        """One row for each event that touches the time range, in order of time."""
        return self.event_table(self.findings(region, ignore, chosen := Rules.of(**rules), peaks=True), chosen.pad)

    def activity(self, interval: Any = "1h", region: Any = None, *, ignore: Any = None, **rules: Any) -> pd.DataFrame:
        """Seconds observed, seconds active and events begun, for each camera, region and interval.

        Where nothing was observed, the last two are NaN.
        """
        duration(interval, "interval")
        if rules.get("pad"):
            raise TensorbgError("pad is for listing events; activity counts them as they are")
        return self.activity_table(self.findings(region, ignore, Rules.of(**rules), peaks=False), interval)

    def objects(
        self, region: Any = WHOLE, *, ignore: Any = None, min_area: Any = 0, max_area: Any = None
    ) -> pd.DataFrame:
        """One row for each connected piece of foreground in each frame: its area, box and centroid (x, y)."""
        view, rules = View.of(self.cameras, region, ignore), Rules.of(min_area=min_area, max_area=max_area)
        tables = []
        for camera in self.cameras:
            for reading, places in camera.readings(self.span):
                for name, mask in view.masks(camera, reading):
                    _, least, most = rules.in_pixels(mask.size, int(mask.sum()))
                    table = object_table(reading, places, mask, view.heeded(camera, reading), least, most)
                    tables.append(table.assign(camera=camera.name, region=name, time=self.calendar.shown(table.time)))
        columns = ["camera", "region", "time", "frame", "area", "left", "top", "right", "bottom", "x", "y"]
        return pd.concat(tables, ignore_index=True)[columns] if tables else pd.DataFrame(columns=columns)

    def area(self, region: Any = WHOLE, *, ignore: Any = None) -> Any:
        """The foreground pixels of each frame within one region, as a lazy DataArray. NaN for a damaged frame."""
        from tensorbg.queries.arrays import lazy_area

        return lazy_area(self._one_camera("area"), View.of(self.cameras, region, ignore), self.span)

    def heatmap(self, *, ignore: Any = None) -> Any:
        """The share of the time that each part of the picture was foreground, as a lazy DataArray (y, x).

        Its blocks are at most 480 along a side, so 4x4 pixels at 1080p. NaN where pixels are ignored.
        """
        from tensorbg.queries.arrays import lazy_heat

        return lazy_heat(self._one_camera("heatmap"), View.of(self.cameras, WHOLE, ignore), self.span)

    def frame(self, time: Any) -> Any:
        """The source frame that shows at a time, as a DataArray (y, x, rgb). This needs the footage."""
        from tensorbg.queries.arrays import source_frame

        return source_frame(self._one_camera("frame"), self.calendar.moment(time), time)

    def readings(self) -> Iterator[tuple[Camera, Reading, range]]:
        return ((camera, *found) for camera in self.cameras for found in camera.readings(self.span))

    def findings(self, region: Any, ignore: Any, rules: Rules, peaks: bool) -> list[tuple[Camera, Findings]]:
        """What both tables are made from."""
        view = View.of(self.cameras, region, ignore)
        return [(c, find_events(c, view, rules, self.span, peaks)) for c in self.cameras if view.names(c)]

    def event_table(self, findings: list[tuple[Camera, Findings]], pad: int = 0) -> pd.DataFrame:
        tables = [event_table(camera, found, pad, self.calendar) for camera, found in findings]
        return pd.concat(tables).sort_values(["start_time", "id"], ignore_index=True)

    def activity_table(self, findings: list[tuple[Camera, Findings]], interval: Any) -> pd.DataFrame:
        """All cameras get the same intervals, so that one that was down shows as such."""
        spans = [
            span
            for _, found in findings
            for span in found.observed
            if span.stop > self.span.start and span.start < self.span.stop
        ]
        first = (
            min((span.start for span in spans), default=None) if self.span.start == ALWAYS.start else self.span.start
        )
        stop = max((span.stop for span in spans), default=None) if self.span.stop == ALWAYS.stop else self.span.stop
        length = duration(interval, "interval")
        if first is None or stop is None:
            span, edges = range(0), np.zeros(1, np.int64)
        elif not length or (stop - first) // length > MOST_INTERVALS:
            raise TensorbgError(f"interval={interval} makes more than {MOST_INTERVALS:,} rows; give a longer one")
        else:
            edges = self.calendar.edges(span := range(first, stop), length)
        tables = (activity_table(camera, found, span, edges, self.calendar) for camera, found in findings)
        return pd.concat([table for each in tables for table in each], ignore_index=True)

    def _one_camera(self, question: str) -> Camera:
        if len(self.cameras) > 1:
            names = ", ".join(camera.name for camera in self.cameras)
            raise TensorbgError(
                f"`{question}` is for one camera, and there are {names}; choose one with `.select(name)`"
            )
        return self.cameras[0]
