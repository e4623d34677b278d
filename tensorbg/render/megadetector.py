"""Verdicts in MegaDetector's output format (https://lila.science/megadetector-output-format), which Timelapse reads."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from tensorbg.queries.files.table import EMPTY, UNREAD, UNSURE_SCORE
from tensorbg.render import outputs
from tensorbg.render.sorting import relative_names
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.paths import Location, parse_path

FORMAT_VERSION = "1.4"  # the first with videos; later ones want a list of every frame that was looked at
CATEGORIES = {"1": "animal", "2": "person", "3": "vehicle"}
SOMETHING = "1"  # Motion does not tell what moved, and other tools look for this category by its name.
OPENING = '{"info": {"detector": "tensorbg '  # by which we know a file of our own
THRESHOLD = UNSURE_SCORE - 0.05  # so that no tool's default hides a file that is unsure


def checked_json(given: Location, overwrite: bool) -> Path:
    """Return the path of the file, if it may be written. One from MegaDetector itself may have taken days to make."""
    path = outputs.outside_stores(given)
    if path.suffix.lower() != ".json" or (path.exists() and not path.is_file()):
        raise TensorbgError(f"cannot write {path}: give a file whose name ends in .json")
    if path.exists() and not overwrite:
        with path.open("rb") as file:
            if file.read(len(OPENING)) != OPENING.encode():
                raise TensorbgError(
                    f"{path} exists and tensorbg did not write it; give another name, or add --overwrite to replace it"
                )
    return path


def write_json(files: pd.DataFrame, given: Location, root: Location | None, overwrite: bool) -> Path:
    """See `tensorbg.save_megadetector`."""
    path = checked_json(given, overwrite)
    outputs.refuse_footage([path], map(parse_path, files.source))
    thresholds = {"typical_detection_threshold": THRESHOLD, "conservative_detection_threshold": THRESHOLD / 2}
    info = {"detector": f"tensorbg {version('tensorbg')}", "format_version": FORMAT_VERSION}
    names = relative_names(list(files.source), root)
    document = {
        "info": info | {"detector_metadata": thresholds},
        "detection_categories": CATEGORIES,
        "images": [{"file": name} | _entry(row) for name, row in zip(names, files.itertuples(), strict=True)],
    }
    with outputs.writing(path) as temporary:
        temporary.write_text(json.dumps(document, allow_nan=False) + "\n", "ascii")
    return path


def _entry(row: Any) -> dict[str, Any]:
    """A file that is unsure for want of evidence gets a box around the whole frame, or it would pass for empty."""
    if row.reason == UNREAD:
        # The format's validator asks every video for a rate, even one that failed.
        return {"failure": "tensorbg could not use this file", "detections": None, "frame_rate": 0}
    boxes = row.boxes or ([] if row.verdict == EMPTY else [[0, 0, row.width, row.height]])
    detections = [{"category": SOMETHING, "conf": float(row.score), "bbox": _relative(box, row)} for box in boxes]
    if row.is_photograph:
        return {"detections": detections}
    frame = {"frame_number": 0 if pd.isna(row.source_frame) else int(row.source_frame)}
    return {"frame_rate": float(row.frame_rate), "detections": [detection | frame for detection in detections]}


def _relative(box: list[int], row: Any) -> list[float]:
    left, top, right, bottom = box
    shares = left / row.width, top / row.height, (right - left) / row.width, (bottom - top) / row.height
    return [round(float(share), 4) for share in shares]
