"""Give each clip or photograph a verdict. To call an occupied one empty is the costly error, so doubt is `unsure`."""

from typing import Any

import numpy as np
import pandas as pd

from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.files import sightings
from tensorbg.queries.files.listing import StoreFiles, unread_files
from tensorbg.queries.files.sightings import Kind, Sighting
from tensorbg.queries.questions.event_table import text_column
from tensorbg.queries.reader import StoreReader
from tensorbg.queries.tracks.loading import REACH, CameraTracks, batches_of
from tensorbg.queries.tracks.selection import Selected, TrackFilter
from tensorbg_core.footage import FEWEST_FILES
from tensorbg_core.tracking.columns import Flags
from tensorbg_storage.footage.archive.archive import ALWAYS
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.tracks.standing import read_standing

EMPTY, UNSURE, OCCUPIED = VERDICTS = "empty", "unsure", "occupied"
OCCUPIED_SCORE, UNSURE_SCORE = 0.6, 0.25  # the least scores of those verdicts. An empty file has 0.
# For the strongest sighting in a file: the reason, and the scores of a tiny thing and of a large one.
SIGHTED = {
    Kind.OBJECT: ("", OCCUPIED_SCORE, 1.0),
    Kind.STANDING: ("something stands still", 0.4, 0.55),
    Kind.STIRRING: ("something stirs", 0.3, 0.4),
}
LARGE = 0.05  # of the frame
UNREAD, PARTLY_READ, UNCOMPARED = "not read", "not all of it was seen", "too few files are like it"
COLUMNS = [
    *("camera", "source", "time", "duration", "verdict", "reason", "score", "objects", "tracks"),
    *("best_time", "best_frame", "source_frame", "boxes", "is_photograph", "frame_rate", "width", "height", "store"),
]
NO_TIME = np.iinfo(np.int64).min  # which pandas reads as NaT

Row = dict[str, Any]


def file_table(camera: StoredCamera, chosen: TrackFilter, span: range) -> pd.DataFrame:
    """Return a row for each file of a camera that has frames in `span`. Each is judged whole."""
    wide = range(max(span.start - REACH, ALWAYS.start), min(span.stop + REACH, ALWAYS.stop))
    rows: dict[object, Row] = {}
    unread: dict[str, Row] = {}
    done = set()
    for batch in batches_of(camera, wide):
        tracks = CameraTracks.read(camera, batch, chosen.rules.label)
        found = chosen.narrowed(tracks, np.flatnonzero(tracks.is_wanted | chosen.rules.all_motion))
        stirring = sightings.stirring_tracks(tracks, chosen)
        for reader in map(StoreReader, camera.open_stores(batch)):
            if reader.path in done:
                continue
            done.add(reader.path)
            for number, row in enumerate(_rows_of_store(reader, found, stirring, chosen)):
                key = (reader.path, number) if row["is_photograph"] else row["source"]  # A video may cross midnight.
                rows[key] = _joined(rows[key], row) if key in rows else row
            if len(reader.indices(span)):
                unread |= {path: _unread_row(path, reader) for path in unread_files(reader)}
    listed = [row for row in rows.values() if row["time"] < span.stop and row["last_time"] >= span.start]
    return _table(camera, listed + [row for path, row in unread.items() if path not in rows])


def _rows_of_store(reader: StoreReader, found: Selected, stirring: np.ndarray, chosen: TrackFilter) -> list[Row]:
    files, camera = StoreFiles.of(reader), found.tracks.camera
    shards = [
        shard for shard in reader.layout.shards_of(range(len(reader.times))) if shard.start not in reader.damage.shards
    ]
    clips = sightings.clips_of(reader, files)
    standing = read_standing(reader.store.files, shards)
    compared = {clip: standing[clip.start] for clip in clips if clip.start in standing}
    watched = np.any([region for _, region in chosen.regions.or_whole().masks(camera, reader)], axis=0)
    seen = [
        sightings.of_tracks(reader, files, found.tracks, found.numbers, Kind.OBJECT),
        sightings.of_standing(files, compared, watched),
        sightings.of_tracks(reader, files, found.tracks, stirring, Kind.STIRRING),
    ]
    in_clip, is_blind = _marked(files, clips), _marked(files, [clip for clip in clips if clip not in compared])
    # Photographs are the samples of each other's backgrounds, so only a burst can hide an animal from the masks.
    between_videos = np.cumsum(~files.is_photograph)
    has_samples = files.is_photograph & (
        np.bincount(between_videos, files.is_photograph)[between_videos] >= FEWEST_FILES
    )
    is_blind &= ~(has_samples & _marked(files, [clip for clip in clips if len(clip) == 1]))
    # So are files without times, unless they are a card's clips.
    is_blind &= files.precedes_gap | (reader.layout.dated or len(files.paths) < FEWEST_FILES)
    is_blind |= files.is_photograph & (len(reader.times) < FEWEST_FILES)
    facts = _facts(reader, files)
    for place, row in enumerate(facts):
        own = [sighting for kind in seen for sighting in kind.get(place, ())]
        if not (in_clip[place] or files.is_photograph[place]):  # In hours of footage, something always stirs.
            own = [sighting for sighting in own if sighting.kind != Kind.STIRRING]
        doubt = PARTLY_READ if not files.is_whole[place] else UNCOMPARED if is_blind[place] else ""
        row |= _verdict(own, doubt, reader.shape) | _best_frame(own, reader, files, place)
    return facts


def _marked(files: StoreFiles, clips: list[range]) -> Flags:
    marked = np.zeros(len(files.paths), np.bool_)
    for places in (sightings.places_of(files, clip) for clip in clips):
        marked[places.start : places.stop] = True
    return marked


def _facts(reader: StoreReader, files: StoreFiles) -> list[Row]:
    has_frames, last_times = files.stops > files.firsts, files.times.copy()
    last_times[has_frames] = reader.times[files.stops[has_frames] - 1]
    columns = {
        "source": files.paths,
        "time": files.times,
        "last_time": last_times,
        "duration": np.where(files.is_photograph, 0, (last_times - files.times) / SECOND + 1 / files.rates),
        "is_photograph": files.is_photograph,
        "frame_rate": np.where(files.is_photograph, np.nan, files.rates),
    }
    shared = {"width": reader.shape[1], "height": reader.shape[0], "store": reader.path}
    return [dict(zip(columns, values, strict=True)) | shared for values in zip(*columns.values(), strict=True)]


def _strongest(seen: list[Sighting]) -> Sighting:
    return max(seen, key=lambda sighting: (sighting.kind, sighting.area))


def _verdict(seen: list[Sighting], doubt: str, shape: tuple[int, int]) -> Row:
    tracks = [sighting.track for sighting in seen if sighting.kind == Kind.OBJECT]
    if not seen:
        return {
            "verdict": UNSURE if doubt else EMPTY,
            "reason": doubt,
            "score": UNSURE_SCORE * bool(doubt),
            "tracks": [],
        }
    strongest = _strongest(seen)
    reason, least, most = SIGHTED[strongest.kind]
    size = min(np.sqrt(strongest.area / (LARGE * shape[0] * shape[1])), 1)
    score = round(least + (most - least) * float(size), 3)
    return {"verdict": OCCUPIED if tracks else UNSURE, "reason": reason, "score": score, "tracks": tracks}


def _best_frame(seen: list[Sighting], reader: StoreReader, files: StoreFiles, place: int) -> Row:
    """Describe the frame that shows the strongest sighting best, with the boxes of all that are best seen there."""
    if not seen:
        return {"best_time": NO_TIME, "best_frame": None, "source_frame": None, "boxes": []}
    strongest = _strongest(seen)
    frame = int(reader.frames[strongest.frame_index])
    return {
        "best_time": reader.times[strongest.frame_index],
        "best_frame": frame,
        "source_frame": frame - int(files.origins[place]),
        "boxes": [
            each.box for each in seen if (each.kind, each.frame_index) == (strongest.kind, strongest.frame_index)
        ],
    }


def _joined(earlier: Row, later: Row) -> Row:
    """Make one row of those that two days' stores have for a video."""
    return max(earlier, later, key=lambda row: row["score"]) | {
        "time": earlier["time"],
        "last_time": later["last_time"],
        "duration": earlier["duration"] + later["duration"],
        "tracks": list(dict.fromkeys(earlier["tracks"] + later["tracks"])),
    }


def _unread_row(path: str, reader: StoreReader) -> Row:
    facts = {"source": path, "time": NO_TIME, "best_time": NO_TIME, "is_photograph": False, "boxes": []}
    return facts | _verdict([], UNREAD, reader.shape) | {"store": reader.path}


def _table(camera: StoredCamera, rows: list[Row]) -> pd.DataFrame:
    columns: dict[str, Any] = {name: [row.get(name) for row in rows] for name in COLUMNS}
    columns |= {"camera": [camera.name] * len(rows), "objects": np.array(list(map(len, columns["tracks"])), np.int64)}
    for name in "camera", "source", "verdict", "reason", "tracks", "boxes", "store":
        columns[name] = text_column(columns[name])
    columns |= {name: camera.calendar.shown(columns[name]) for name in ("time", "best_time")}
    columns |= {name: pd.array(columns[name], "Int64") for name in ("best_frame", "source_frame", "width", "height")}
    columns |= {name: np.array(columns[name], float).round(3) for name in ("duration", "score", "frame_rate")}
    return pd.DataFrame(columns).astype({"is_photograph": bool})
