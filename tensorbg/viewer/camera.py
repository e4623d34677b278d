"""A camera as the page knows it: its days, and what has lately been read of them."""

from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np

from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.opener import KeepingOpener, Recent
from tensorbg.queries.questions.event_table import safe_name
from tensorbg.queries.reader import StoreReader
from tensorbg.queries.regions import QueryRegions
from tensorbg.queries.tracks.loading import CameraTracks
from tensorbg.report.images import Stills
from tensorbg.viewer.drawing_file import DrawingFile
from tensorbg.viewer.marks import Marks
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.footage.archive.archive import ALWAYS

KEPT_TRACKS = 2  # days
KEPT_STILLS = 4  # stores


class ViewedCamera:
    """One camera. Reloading the page makes a new one, which sees what runs have added meanwhile."""

    def __init__(self, stored: StoredCamera, drawings: DrawingFile, marks: Marks) -> None:
        self.stored = replace(stored, opener=KeepingOpener())
        self.calendar, self.drawings, self.marks = stored.calendar, drawings, marks
        self.key = safe_name(stored.name)
        self._tracks, self._stills = Recent[CameraTracks](KEPT_TRACKS), Recent[Stills](KEPT_STILLS)

    def span(self, first: date | None, last: date | None = None) -> range:
        """Return the times of a day or of some days. Footage without a clock is all one day, which is None."""
        if not self.calendar.dated:
            return ALWAYS
        if first is None:
            raise TensorbgError("choose a day")
        return self.calendar.span(first, last or first)

    def day_of(self, time: int) -> date | None:
        return self.calendar.shown([time])[0].date() if self.calendar.dated else None

    def days(self) -> dict[str, Any]:
        """Return the `first` and `last` day that may have frames, and the `usual` one to begin with."""
        if not self.calendar.dated:
            return dict.fromkeys(("first", "last", "usual"))
        earliest, latest = self.stored.stores[0], self.stored.stores[-1]
        end = (source := self.stored.opener.store(latest.path).provenance.sources[-1]).start + source.duration - 1
        first = earliest.day
        with suppress(TensorbgError):  # A store that cannot be opened spoils only its own day.
            first = self.day_of(self.stored.opener.store(earliest.path).provenance.sources[0].start)
        return {"first": str(first), "last": str(self.day_of(end)), "usual": str(self.day_of(source.start))}

    def tracks(self, day: date | None) -> CameraTracks:
        return self._tracks.get(day, lambda: CameraTracks.read(self.stored, self.span(day)))

    def readers(self, day: date | None) -> list[StoreReader]:
        """Return a reader for each store that may have frames of a day, whether or not it has published any."""
        return list(map(self.stored.opener.reader, self.stored.open_stores(self.span(day))))

    def stills(self, reader: StoreReader, ignore: dict[str, str]) -> Stills:
        """Return the pictures of a store, with all that the runs or the page ignore blanked."""
        regions = QueryRegions.of([self.stored], None, ignore)
        return self._stills.get(
            (reader.path, *ignore.values()), lambda: Stills(reader, regions.blanked(self.stored, reader))
        )


def labels_by_id(tracks: CameraTracks, numbers: np.ndarray) -> dict[int | str, str]:
    """Return the label of each of some tracks by its id. It is empty until the track is labelled."""
    return dict(zip(tracks.ids(numbers), tracks.labels.label.to_numpy()[numbers].tolist(), strict=True))
