"""Saving the best picture of each track."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from tensorbg.keywords import RegionLike
from tensorbg.queries.questions.event_table import safe_name
from tensorbg.queries.reader import StoreReader
from tensorbg.queries.regions import QueryRegions
from tensorbg.queries.results import Results
from tensorbg.render import outputs
from tensorbg.render.clips import SavedClips
from tensorbg_core.footage import Bytes
from tensorbg_core.regions import Mask, mask_text
from tensorbg_storage.footage.archive.recordings import CLIPS_MARKER
from tensorbg_storage.store.playback import BlankedFrame, SourceGone
from tensorbg_storage.store.store import Store
from tensorbg_storage.tracks.windows import digest

MARGIN = 0.15  # of the box's longer side, on each side of it
LEAST_MARGIN = 4  # pixels


def write_crops(
    results: Results, tracks: pd.DataFrame, folder: Path, ignore: RegionLike | None, overwrite: bool
) -> SavedClips:
    """Save a PNG image of each row of `Results.tracks`, named after its camera and id. Files are kept as clips are."""
    names = [f"{safe_name(camera)}_{id}" for camera, id in zip(tracks.camera, tracks["id"], strict=True)]
    tracks = tracks.assign(file=[outputs.outside_stores(folder / f"{name}.png") for name in names])
    outputs.refuse_footage(tracks.file, outputs.recorded_footage(results.cameras))
    regions, cameras = QueryRegions.of(results.cameras, None, ignore), {each.name: each for each in results.cameras}
    saved, is_new = SavedClips(), not folder.exists()
    for (camera, store), own in tracks.groupby(["camera", "store"], sort=False):
        reader = StoreReader(Store.open(store))
        blanked = regions.blanked(cameras[camera], reader)
        for _, rows in own.groupby("source", sort=False):
            _save_from_recording(reader, blanked, list(rows.itertuples()), overwrite, saved)
    if is_new and saved.written:
        (folder / CLIPS_MARKER).touch()
    return saved


def _save_from_recording(
    reader: StoreReader, blanked: Mask, tracks: list[Any], overwrite: bool, saved: SavedClips
) -> None:
    """Decode the frames in one pass, since many tracks have theirs between the same two keyframes."""
    wanted: dict[int, list[Any]] = {}
    blanking = digest(mask_text(blanked))[:8]

    def title(track: Any) -> str:
        return f"{track.best_time} at {track.left},{track.top},{track.right},{track.bottom} ({blanking})"

    for track in tracks:
        if outputs.is_kept(track.file, title(track), overwrite):
            saved.kept.append(track.file)
        else:
            wanted.setdefault(track.best_frame, []).append(track)
    numbers, fault = sorted(wanted), "its frame can no longer be decoded; restore the footage"
    try:
        for number, frame in zip(numbers, reader.playback.frames(np.array(numbers, np.int64)), strict=True):
            if frame.valid:
                picture = BlankedFrame(frame, blanked).rgb()
                for track in wanted.pop(number):
                    outputs.save_image(track.file, Image.fromarray(_cropped(picture, track)), title(track))
                    saved.written.append(track.file)
    except SourceGone as error:
        fault = str(error)
    saved.skipped |= {track.file.stem: fault for rest in wanted.values() for track in rest}


def _cropped(picture: Bytes, box: Any) -> Bytes:
    margin = max(round(MARGIN * max(box.right - box.left, box.bottom - box.top)), LEAST_MARGIN)
    return picture[max(box.top - margin, 0) : box.bottom + margin, max(box.left - margin, 0) : box.right + margin]
