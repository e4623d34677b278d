"""What was seen in each file of a store: objects, motion that may be an animal, and things that stand still."""

from collections import defaultdict
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from tensorbg.queries.files.listing import StoreFiles
from tensorbg.queries.reader import StoreReader
from tensorbg.queries.tracks.labels import overlaps
from tensorbg.queries.tracks.loading import CameraTracks
from tensorbg.queries.tracks.presence import whole_pixels
from tensorbg.queries.tracks.selection import TrackFilter
from tensorbg_core.footage import GAP_SECONDS, LONGEST_CLIP_SECONDS
from tensorbg_core.regions import Mask
from tensorbg_core.tracking.columns import SIDES, Flags, Integers, ranges
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.tracks.standing import Boxes

LEAST_STIRRING = 0.001  # of the frame. Scenery that is smaller raises no doubt,
LEAST_AMID_SCENERY = 0.004  # nor does this much in a clip that has familiar scenery, of which it may be a scrap.
LEAST_BRIEF = 0.005  # of the frame, which a brief track in a video must fill, as an animal does that is leaving
HABIT_CLIPS, HABIT_TRACKS = 2, 32  # So many clips show a habit, among so many familiar tracks before and after.
SAME_PLACE = 0.4  # the intersection over union of two tracks' boxes


class Kind(IntEnum):
    """The kinds of sighting, from the weakest sign of a subject to the strongest."""

    STIRRING = 1
    STANDING = 2
    OBJECT = 3


class Sighting(NamedTuple):
    """One thing in one file, in the frame that shows it best."""

    kind: Kind
    area: int  # pixels
    frame_index: int
    box: list[int]  # left, top, right and bottom
    track: int | str = 0  # the id of its track, if it has one


Sightings = dict[int, list[Sighting]]  # by the place of the file in `StoreFiles`


def clips_of(reader: StoreReader, files: StoreFiles) -> list[range]:
    """Return the indices of each clip or burst of photographs: frames between gaps, if they last only minutes."""
    times = reader.times
    is_photograph, periods = reader.are_photographs(every := np.arange(len(times))), reader.periods(every)
    longest = GAP_SECONDS * SECOND + np.where(is_photograph, 0, 2 * periods)
    long = np.flatnonzero((np.diff(times) > longest[:-1]) | (is_photograph[1:] != is_photograph[:-1]))
    resumes = np.union1d(long + 1, files.stops[files.precedes_gap]).tolist()
    recordings = (range(*ends) for ends in pairwise([0, *resumes, len(times)]))
    return [each for each in recordings if each and times[each[-1]] - times[each[0]] < LONGEST_CLIP_SECONDS * SECOND]


def stirring_tracks(tracks: CameraTracks, chosen: TrackFilter) -> Integers:
    """Return the numbers of the tracks of scenery that other clips do not explain, and that may be animals."""
    table, homes = tracks.table, tracks.table.store.to_numpy(int)
    frame_areas = np.array([np.prod(store.layout.shape) for store in tracks.stores])[homes]
    is_familiar = (table.reason == "familiar").to_numpy() | _is_habitual(table)
    familiar = table[is_familiar]
    begun = np.searchsorted(familiar.first_time, table.last_time + GAP_SECONDS * SECOND // 2)
    latest_end = np.append(np.iinfo(np.int64).min, np.maximum.accumulate(familiar.last_time.to_numpy()))[begun]
    is_amid = latest_end >= table.first_time.to_numpy() - GAP_SECONDS * SECOND // 2
    is_brief = (table.reason == "brief").to_numpy()
    is_video = np.ones(len(table), np.bool_)
    for reader, own in tracks.by_store(np.flatnonzero(is_brief)):
        files, _ = reader.trace(np.searchsorted(reader.times, table.first_time.to_numpy()[own]))
        is_video[own] = ~np.isin(files, [file for file in np.unique(files).tolist() if reader.playback.images(file)])
    least = np.select([is_brief & is_video, is_amid], [LEAST_BRIEF, LEAST_AMID_SCENERY], LEAST_STIRRING) * frame_areas
    is_doubt = ~tracks.is_object & ~is_familiar & (table.area.to_numpy() >= least)
    return chosen.narrowed(tracks, np.flatnonzero(is_doubt & ~(is_brief & is_amid))).numbers


def _is_habitual(table: pd.DataFrame) -> Flags:
    """Tell for each track whether it is scenery of the size, and in the place, that other clips have familiar scenery.

    A flag takes many shapes, of which only some are found in the pictures of other clips.
    """
    boxes, areas, times = table[list(SIDES)].to_numpy(float), table.area.to_numpy(), table.first_time.to_numpy()
    known, asked = (np.flatnonzero(table.reason.isin(kinds)) for kinds in (["familiar"], ["restless", "swaying"]))
    middles = np.searchsorted(known, asked)
    owners, places = ranges((middles - HABIT_TRACKS).clip(0), (middles + HABIT_TRACKS).clip(max=len(known)))
    own, other = asked[owners], known[places]
    is_like = (overlaps(boxes[own], boxes[other]) >= SAME_PLACE) & (areas[own] <= 2 * areas[other])
    is_like &= np.abs(times[own] - times[other]) > GAP_SECONDS * SECOND
    moments = np.unique(np.stack([own, times[other] // (LONGEST_CLIP_SECONDS * SECOND)])[:, is_like], axis=1)
    return np.bincount(moments[0], minlength=len(table)) >= HABIT_CLIPS


def of_tracks(reader: StoreReader, files: StoreFiles, tracks: CameraTracks, numbers: Integers, kind: Kind) -> Sightings:
    """Return a sighting of each of these tracks, whose numbers rise, in each file that it is in."""
    numbers = numbers[tracks.within(reader)[numbers]]
    rows, paths = tracks.table.iloc[numbers], tracks.paths.of(numbers)
    firsts, bests = (np.searchsorted(reader.times, rows[name].to_numpy()) for name in ("first_time", "best_time"))
    stops = np.searchsorted(reader.times, rows.last_time.to_numpy(), "right")
    owners, places = ranges(np.searchsorted(files.stops, firsts, "right"), np.searchsorted(files.firsts, stops))
    has_frames = files.stops[places] > files.firsts[places]
    owners, places = owners[has_frames], places[has_frames]
    indices = bests[owners].clip(files.firsts[places], files.stops[places] - 1)
    points = paths.point_before(owners, times := reader.times[indices])
    boxes = whole_pixels(paths.interpolate(paths.boxes, points, times)).tolist()
    areas = np.rint(paths.interpolate(paths.area, points, times)).astype(np.int64).tolist()
    found = defaultdict(list)
    columns = places.tolist(), areas, indices.tolist(), boxes, tracks.ids(numbers[owners])
    for place, area, index, box, track in zip(*columns, strict=True):
        found[place].append(Sighting(kind, area, index, box, track))
    return found


def of_standing(files: StoreFiles, clips: dict[range, Boxes], watched: Mask) -> Sightings:
    """Return a sighting of each thing that stands in the `watched` pixels, in each file of its clip."""
    found = defaultdict(list)
    for frames, boxes in clips.items():
        for left, top, right, bottom in boxes:
            if (inside := watched[top:bottom, left:right]).any():
                for place in places_of(files, frames):
                    index = int(files.firsts[place])
                    found[place].append(Sighting(Kind.STANDING, inside.size // 2, index, [left, top, right, bottom]))
    return found


def places_of(files: StoreFiles, indices: range) -> range:
    """Return the places of the files that have some of these frames."""
    return range(np.searchsorted(files.stops, indices.start, "right"), np.searchsorted(files.firsts, indices.stop))
