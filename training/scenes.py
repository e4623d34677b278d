"""The real footage: labelled sequences and empty scenes, decoded once and kept at the size of cells."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from tensorbg.evaluation.masks import labels
from tensorbg_core.footage import Bytes
from tensorbg_core.methods.lookahead.settings import usual_cell_size
from tensorbg_storage.footage import Source, open_footage

BACKGROUND, FOREGROUND, UNKNOWN = range(3)  # the labels of cells
FOLDS = 3
MOST_EMPTY_FRAMES = 900


@dataclass(frozen=True)
class Scene:
    """One real view. `path` is a folder in the layout of CDnet, or a video with no object in it."""

    path: Path
    fold: int  # it is held out, with all that is made from it, when this fold is scored
    cache: Path

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def is_labelled(self) -> bool:
        return self.path.is_dir()

    @cached_property
    def source(self) -> Source:
        return open_footage([str(next(self.path.glob("input*")) if self.is_labelled else self.path)], None)

    @cached_property
    def frames(self) -> Bytes:
        """(time, rows, columns, 3) of RGB."""
        path = self.cache / f"{self.name}.npy"
        if not path.exists():
            count = self.source.count if self.is_labelled else min(self.source.count, MOST_EMPTY_FRAMES)
            np.save(path, np.stack([self._shrunk(frame.rgb()) for frame in self.source.frames(range(count))]))
        return np.load(path, mmap_mode="r")

    @cached_property
    def labels(self) -> Bytes:
        """(time, rows, columns). Frames with no mask are `UNKNOWN` all over."""
        path = self.cache / f"{self.name}-labels.npy"
        if not path.exists():
            cells = np.full(self.frames.shape[:3], UNKNOWN if self.is_labelled else BACKGROUND, np.uint8)
            for number, truth in labels(self.path) if self.is_labelled else ():
                inside, outside = (self._shrunk(part.astype(np.float32)) for part in (truth == 255, truth <= 50))
                cells[number] = np.where(inside + outside < 0.7, UNKNOWN, inside > outside)
            np.save(path, cells)
        return np.load(path, mmap_mode="r")

    @cached_property
    def labelled_frames(self) -> np.ndarray:
        return np.flatnonzero((self.labels[:, ::16, ::16] != UNKNOWN).any(axis=(1, 2)))

    def _shrunk(self, picture: np.ndarray) -> np.ndarray:
        size = usual_cell_size(self.source.shape)
        rows, columns = (-(-length // size) for length in self.source.shape)
        return cv2.resize(picture, (columns, rows), interpolation=cv2.INTER_AREA)


def find_scenes(data: Path, cache: Path) -> list[Scene]:
    """List the scenes in `labelled/` and `empty/`, dealing them to the folds in the order of their names."""
    cache.mkdir(parents=True, exist_ok=True)
    paths = [path for pattern in ("labelled/*/", "empty/*.*") for path in sorted(data.glob(pattern), key=_by_name)]
    return [Scene(path, n % FOLDS, cache) for n, path in enumerate(paths)]


def _by_name(path: Path) -> str:
    return path.name.lower()
