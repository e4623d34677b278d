"""Saving each lasting change as a picture from before it, a picture from after it, and a clip of the time between."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from tensorbg.keywords import Location, RegionLike
from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.questions.event_table import clip_name, locate_frames
from tensorbg.queries.questions.events import valid_runs
from tensorbg.queries.reader import StoreReader
from tensorbg.queries.regions import QueryRegions
from tensorbg.queries.results import Results
from tensorbg.queries.times import length_text
from tensorbg.render import outputs
from tensorbg.render.clips import SavedClips, write_clips
from tensorbg_core.regions import mask_text
from tensorbg_storage.footage.archive.recordings import CLIPS_MARKER
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.store.playback import Playback, SourceGone
from tensorbg_storage.store.store import Store
from tensorbg_storage.tracks.windows import digest

PAD = 5 * SECOND  # on each side of a clip, to show who came and went
LONGEST_CLIP = 900 * SECOND  # of footage. A change that was hidden for a whole night is not worth encoding.
OUTLINE = "magenta"


def write_changes(
    results: Results, changes: pd.DataFrame, output: Location, ignore: RegionLike | None, overwrite: bool
) -> SavedClips:
    """Save ID_before.png, ID_after.png and ID.mp4 for each row of `Results.changes`. Files are kept as clips are."""
    folder, regions = outputs.checked_folder(output), QueryRegions.of(results.cameras, None, ignore)
    saved, is_new = SavedClips(), not folder.exists()
    for camera in results.cameras:
        writer = _Writer(results.select(camera.name), regions, folder, overwrite, saved)
        for change in changes[changes.camera == camera.name].itertuples():
            writer.save_picture(change, "before", change.store, change.before_frame)
            writer.save_picture(change, "after", change.end_store, change.after_frame)
            writer.save_clip(change)
    if is_new and saved.written:
        (folder / CLIPS_MARKER).touch()
    return saved


class _Writer:
    """Saves the files of one camera, and notes in `saved` what became of each."""

    def __init__(
        self, results: Results, regions: QueryRegions, folder: Path, overwrite: bool, saved: SavedClips
    ) -> None:
        self._results, self._camera, self._regions = results, results.cameras[0], regions
        self._folder, self._overwrite, self._saved = folder, overwrite, saved

    def save_picture(self, change: Any, side: str, store_path: str, number: int) -> None:
        name = f"{clip_name(change.id, self._camera.calendar)}_{side}.png"
        path, store = outputs.outside_stores(self._folder / name), Store.open(store_path)
        outputs.refuse_footage([path], outputs.recorded_footage([self._camera]))
        box, blanked = (change.left, change.top, change.right, change.bottom), self._blanked(store)
        title = f"frame {number} at {','.join(map(str, box))} ({digest(mask_text(blanked))[:8]})"
        if outputs.is_kept(path, title, self._overwrite):
            self._saved.kept.append(path)
            return
        try:
            [frame] = Playback(store, blanked).frames(np.array([number]))
            if not frame.valid:
                raise SourceGone(f"frame {number} can no longer be decoded; restore the footage")
        except SourceGone as error:
            self._saved.skipped[path.name] = str(error)
            return
        outputs.save_image(path, _outlined(Image.fromarray(frame.rgb()), box), title)
        self._saved.written.append(path)

    def save_clip(self, change: Any) -> None:
        span = range(change.before_time.value - PAD, change.after_time.value + PAD)
        length = sum(run.stop - run.start for run in valid_runs(self._camera, span))
        if length > LONGEST_CLIP:
            reason = f"it would last {length_text(length)}; cut it with `clips --from --until --original`"
            self._saved.skipped[f"{change.id}.mp4"] = reason
            return
        clip = write_clips(
            self._results,
            _as_event(change.id, self._camera, span),
            self._folder,
            best_frame=False,
            overwrite=self._overwrite,
            regions=self._regions,
        )
        self._saved.written += clip.written
        self._saved.kept += clip.kept
        self._saved.skipped |= {f"{name}.mp4": reason for name, reason in clip.skipped.items()}

    def _blanked(self, store: Store) -> np.ndarray:
        return self._regions.blanked(self._camera, StoreReader(store))


def _as_event(name: str, camera: StoredCamera, span: range) -> pd.DataFrame:
    """Describe the frames of `span` with the columns of an event that `write_clips` needs."""
    [first], [last] = locate_frames(camera, [[span.start]], True), locate_frames(camera, [[span.stop]], False)
    times = {"start_time": camera.calendar.shown(first["time"]), "end_time": camera.calendar.shown(last["time"])}
    frames = {"start_frame": first["frame"], "end_frame": last["frame"]}
    stores = {"store": first["store"], "end_store": last["store"]}
    return pd.DataFrame({"id": name, "camera": camera.name, **times, **frames, **stores}, dtype=object)


def _outlined(picture: Image.Image, box: tuple[int, int, int, int]) -> Image.Image:
    """Draw the outline outside the box, so that it hides nothing of what changed."""
    width, (left, top, right, bottom) = max(1, round(max(picture.size) / 400)), box
    corners = left - width, top - width, right + width - 1, bottom + width - 1
    ImageDraw.Draw(picture).rectangle(corners, outline=OUTLINE, width=width)
    return picture
