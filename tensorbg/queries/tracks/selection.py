"""Choose the tracks that a question is about."""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from tensorbg.keywords import Anchor, RegionLike, TrackKeywords
from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.questions.event_rules import EventRules
from tensorbg.queries.questions.events import ROUNDING
from tensorbg.queries.regions import QueryRegions
from tensorbg.queries.tracks.loading import CameraTracks
from tensorbg.queries.tracks.presence import region_stays
from tensorbg_core.errors import TensorbgError
from tensorbg_core.plurals import counted
from tensorbg_core.tracking.columns import Flags, Integers


@dataclass(frozen=True)
class Selected:
    """The chosen tracks of one camera."""

    tracks: CameraTracks
    numbers: Integers
    set_aside: list[str]  # how many were left out, and why


@dataclass(frozen=True)
class TrackFilter:
    """The parsed `keywords.TrackKeywords`, with the regions. Only regions that were asked for narrow the tracks."""

    regions: QueryRegions
    rules: EventRules
    anchor: Anchor

    @classmethod
    def of(
        cls, cameras: list[StoredCamera], region: RegionLike | None, ignore: RegionLike | None, given: TrackKeywords
    ) -> "TrackFilter":
        if unknown := given.keys() - TrackKeywords.__annotations__.keys():
            raise TensorbgError(
                f"unknown option {min(unknown)!r}: use one of {', '.join(TrackKeywords.__annotations__)}"
            )
        if (anchor := given.get("anchor") or "foot") not in get_args(Anchor):
            raise TensorbgError(f"anchor={anchor}: use foot or centre")
        rules = EventRules.of(
            min_area=given.get("min_area"),
            max_area=given.get("max_area"),
            min_duration=given.get("min_duration"),
            all_motion=given.get("all_motion"),
            label=given.get("label"),
        )
        return cls(QueryRegions.of(cameras, region, ignore), rules, anchor)

    def select(self, camera: StoredCamera, span: range) -> Selected:
        """Read a camera's tracks, and choose among those that touch `span`."""
        tracks = CameraTracks.read(camera, span, self.rules.label)
        numbers = np.flatnonzero(tracks.touching(span) & (tracks.is_wanted | self.rules.all_motion))
        set_aside = [] if self.rules.all_motion else tracks.scenery_text(span) + tracks.other_labels_text(span)
        narrowed = self.narrowed(tracks, numbers)
        return Selected(tracks, narrowed.numbers, set_aside + narrowed.set_aside)

    def narrowed(self, tracks: CameraTracks, numbers: Integers) -> Selected:
        """Choose among some tracks by their size, duration and place."""
        set_aside = []
        for test, fault in (self._fits, "of another size or duration"), (self._is_watched, "outside the regions"):
            passes = test(tracks, numbers)
            if not passes.all():
                set_aside.append(f"{counted(int((~passes).sum()), 'object')} {fault}")
            numbers = numbers[passes]
        return Selected(tracks, numbers, set_aside)

    def _fits(self, tracks: CameraTracks, numbers: Integers) -> Flags:
        fits = durations(tracks) + ROUNDING >= (self.rules.min_duration or 0)
        for reader, own in tracks.by_store(numbers) if self.rules.min_area or self.rules.max_area else ():
            limits = self.rules.object_limits(tracks.camera, np.ones(reader.shape, np.bool_))
            fits[own] &= tracks.table.peak_area.iloc[own].between(limits.least, limits.most).to_numpy()
        return fits[numbers]

    def _is_watched(self, tracks: CameraTracks, numbers: Integers) -> Flags:
        if not self.regions.watched and not self.regions.ignored:
            return np.ones(len(numbers), np.bool_)
        regions, is_watched = self.regions.or_whole(), np.zeros(len(tracks.table), np.bool_)
        for reader, own in tracks.by_frames(numbers):
            paths = tracks.paths.of(own)
            for _, region in regions.masks(tracks.camera, reader):
                graze = EventRules.of().object_limits(tracks.camera, region).graze
                stays = region_stays(paths, reader, region, graze)
                is_watched[paths.track[stays.point]] = True
        return is_watched[numbers]


def durations(tracks: CameraTracks) -> Integers:
    """Return the nanoseconds for which each track shows, which include its last frame."""
    table = tracks.table
    elapsed = (table.last_time - table.first_time).to_numpy()
    usual = np.array([store.provenance.frame_rate for store in tracks.stores])[table.store.to_numpy()]
    steps = table.frames.to_numpy() - 1
    return elapsed + np.where(steps > 0, elapsed // np.maximum(steps, 1), np.rint(1e9 / usual).astype(np.int64))
