"""Tracks in the format of MOTChallenge: listing a store's, and comparing them with true ones."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tensorbg.evaluation.mot_files import read_mot
from tensorbg.evaluation.track_scores import Boxes, score_tracks
from tensorbg.queries.reader import StoreReader
from tensorbg.queries.results import Results
from tensorbg_core.errors import TensorbgError
from tensorbg_core.plurals import counted


def mot_table(results: Results, keywords: dict[str, Any]) -> pd.DataFrame:
    """Return the ten columns of the format, with frames from 1. `keywords` are those of `Results.boxes`."""
    boxes = _alone(results)[0].boxes(**keywords)
    columns = {
        "frame": boxes.frame + 1,
        "id": [int(str(id).rpartition("_")[2]) for id in boxes["id"]],  # without the date of a daily store
        "left": boxes.left,
        "top": boxes.top,
        "width": boxes.right - boxes.left,
        "height": boxes.bottom - boxes.top,
    }
    return pd.DataFrame(columns).assign(confidence=1, x=-1, y=-1, z=-1)


def evaluate_tracks(results: Results, path: Path, keywords: dict[str, Any]) -> dict[str, float | int | None]:
    """Score a store's tracks against those in a file, on the valid frames that the store has in the time range."""
    truth, (results, reader, indices) = read_mot(path), _alone(results)
    frames = reader.frames[indices.start : indices.stop][reader.valid(indices)] + 1
    if not (is_scored := np.isin(truth.frames, frames)).any():
        raise TensorbgError(
            f"none of the frames in {path} is in this store and time range; give the footage's own file"
        )
    length = sum(source.frames for source in reader.store.provenance.sources)
    if beyond := int((truth.frames > length).sum()):
        results.cameras[0].warn(f"{path} has {counted(beyond, 'row')} after the footage's {length:,} frames")
    found = mot_table(results, keywords)
    found = found[found.frame.isin(frames)]
    corners, sides = found[["left", "top"]].to_numpy(float), found[["width", "height"]].to_numpy(float)
    guessed = Boxes(found.frame.to_numpy(), found["id"].to_numpy(np.int64), np.hstack([corners, corners + sides]))
    return {"frames": len(frames)} | score_tracks(Boxes._make(column[is_scored] for column in truth), guessed)


def _alone(results: Results) -> tuple[Results, StoreReader, range]:
    """Narrow the results to their one store, so that no track is joined to another day's and takes its number."""
    readers = results.readers()
    if (found := next(readers, None)) is None:
        raise TensorbgError("there are no frames in this time range; `tensorbg activity` shows when there are")
    if next(readers, None):
        raise TensorbgError("MOT files number the frames of one store; choose it with --camera, --from and --until")
    camera, reader, indices = found
    alone = results.select()
    alone.cameras = [replace(camera, dataset_reader=reader)]
    return alone, reader, indices
