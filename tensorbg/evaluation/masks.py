"""Scoring a store against ground truth in the layout of CDnet."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from tensorbg.evaluation.confusion import Confusion
from tensorbg_core.errors import TensorbgError
from tensorbg_core.footage import Bytes
from tensorbg_storage.backends.paths import Location, expand_user
from tensorbg_storage.footage import read_grey
from tensorbg_storage.store.schema import CHUNK_FRAMES
from tensorbg_storage.store.store import Store

MASK_NAME = re.compile(r"gt(\d+)\.(png|bmp|pgm|tiff?)", re.IGNORECASE)


def labels(sequence: str | Path) -> Iterator[tuple[int, Bytes]]:
    """Yield the number and the (height, width) true mask of each scored frame of a CDnet sequence.

    Frames count from 0, so `groundtruth/gt000001.png` belongs to frame 0.
    """
    folder = expand_user(sequence)
    if not (folder / "groundtruth").is_dir():
        raise TensorbgError(f"{folder} has no groundtruth folder; give a sequence in the layout of CDnet")
    matches = ((MASK_NAME.fullmatch(path.name), path) for path in (folder / "groundtruth").iterdir())
    files = {int(match[1]): path for match, path in matches if match}
    first, last = _temporal_roi(folder / "temporalROI.txt") or (1, max(files, default=0))
    numbers = [number for number in sorted(files) if max(first, 1) <= number <= last]
    if not numbers:
        raise TensorbgError(f"{folder} has no mask to score; they are named like groundtruth/gt000001.png")
    return ((number - 1, read_grey(files[number])) for number in numbers)


def evaluate(store: Location, truths: Iterable[tuple[int, Bytes]]) -> tuple[Confusion, int]:
    """Compare a store's masks with true ones, given as `labels` yields them.

    Returns the counts of pixels, summed over the frames that the store holds, and the number of those frames.
    """
    opened = Store.open(store)
    mask, published = opened.array("mask"), opened.published()
    places = {frame: place for place, frame in enumerate(opened.array("frame")[:published].tolist())}
    total, scored = Confusion(), 0
    checked = (_checked(opened, published, *label) for label in truths)
    stored = ((places[frame], truth) for frame, truth in checked if frame in places)  # --sample-fps leaves some out
    for chunk, labelled in groupby(stored, lambda label: label[0] // CHUNK_FRAMES):
        masks = mask[chunk * CHUNK_FRAMES : (chunk + 1) * CHUNK_FRAMES]
        for place, truth in labelled:
            total += Confusion.of(masks[place % CHUNK_FRAMES], truth)
            scored += 1
    return total, scored


def _checked(store: Store, published: int, frame: int, truth: Bytes) -> tuple[int, Bytes]:
    path, (height, width) = store.folder.path, store.layout.shape
    if truth.shape != (height, width):
        sizes = f"{width}x{height} and the true masks {truth.shape[1]}x{truth.shape[0]}"
        raise TensorbgError(f"the masks of {path} are {sizes}; give the store of this sequence")
    finished = published == store.layout.count
    if frame >= (sum(source.frames for source in store.provenance.sources) if finished else published):
        remedy = "give the store of this sequence" if finished else "finish the run first"
        raise TensorbgError(f"{path} holds {published:,} frames, but there is a true mask number {frame + 1}; {remedy}")
    return frame, truth


def _temporal_roi(path: Path) -> tuple[int, int] | None:
    if not path.exists():
        return None
    try:
        first, last = map(int, path.read_text("utf-8-sig").split())
    except ValueError:
        raise TensorbgError(f"{path} must hold two numbers: the first and the last frame to score") from None
    return first, last
