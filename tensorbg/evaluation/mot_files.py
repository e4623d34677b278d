"""Read true tracks in the format of MOTChallenge."""

import re
from pathlib import Path

import numpy as np

from tensorbg.evaluation.track_scores import Boxes
from tensorbg_core.errors import TensorbgError
from tensorbg_storage.number_files import read_numbers

LAYOUT = "a row for each box, with frame, id, left, top, width and height"
# What a header may call each column, without its punctuation.
TITLES = {
    "frame": r"frame(id|no|num|number|index)?",
    "id": r"(track|object|obj|target)?id|track|identity",
    "left": r"(bb|bbox|box)?(left|x|x1|xmin|xtl)",
    "top": r"(bb|bbox|box)?(top|y|y1|ymin|ytl)",
    "width": r"(bb|bbox|box)?(width|w)",
    "height": r"(bb|bbox|box)?(height|h)",
    "considered": r"conf(idence)?|flag|consider(ed)?|active|notignored",
}


def read_mot(path: Path) -> Boxes:
    """Return the boxes of a file, with its own frame numbers. A row whose seventh number is 0 is left out.

    With a header, the columns may be in any order.
    """
    titles, values, lines = read_numbers(path, 6, LAYOUT)
    values = values[:, _columns(path, titles)] if titles else values[:, :7]
    for is_wrong, fault in (
        (~np.isfinite(values[:, :6]).all(axis=1), "lacks one of its first six numbers"),
        ((values[:, :2] % 1 != 0).any(axis=1), "has a frame or an id that is not a whole number"),
        (values[:, 0] < 1, "has a frame below 1, and the first frame is 1"),
        (values[:, 1] < 0, "has no id, as in a file of detections"),
        ((values[:, 4:6] <= 0).any(axis=1), "has a box with no width or height"),
        (_repeats(values[:, :2]), "gives an id a second box in one frame"),
    ):
        if is_wrong.any():
            raise TensorbgError(f"{path} line {lines[int(is_wrong.argmax())]} {fault}; give {LAYOUT}")
    values = values[(values[:, 6:] != 0).all(axis=1)]
    if not len(values):
        raise TensorbgError(f"every row of {path} has 0 as its seventh number, which leaves it out; make those 1")
    corners = values[:, 2:4]
    frames, ids = values[:, :2].astype(np.int64).T
    return Boxes(frames, ids, np.hstack([corners, corners + values[:, 4:6]]))


def _columns(path: Path, titles: list[str]) -> list[int]:
    plain, columns = [re.sub(r"\(.*|[\W_]|px$", "", title) for title in titles], []
    for name, pattern in TITLES.items():
        matching = [number for number, title in enumerate(plain) if re.fullmatch(pattern, title)]
        if not matching and name != "considered":
            raise TensorbgError(f"the header of {path} has no column {name}; give {LAYOUT}")
        columns += matching[:1]
    return columns


def _repeats(rows: np.ndarray) -> np.ndarray:
    is_repeat = np.ones(len(rows), np.bool_)
    is_repeat[np.unique(rows, axis=0, return_index=True)[1]] = False
    return is_repeat
