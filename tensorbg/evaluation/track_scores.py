"""Score tracks against true ones: IDF1 (Ristani et al. 2016) and CLEAR MOT (Bernardin and Stiefelhagen 2008)."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

OVERLAP = 0.5  # the least intersection over union of two boxes that match
MOSTLY_TRACKED, MOSTLY_LOST = 0.8, 0.2  # shares of a true track's boxes


class Boxes(NamedTuple):
    """The boxes of some tracks. A track has at most one in a frame."""

    frames: NDArray[np.int64]
    ids: NDArray[np.int64]
    edges: NDArray[np.float64]  # (n, 4): left, top, right and bottom

    def by_frame(self, frames: NDArray[np.int64]) -> list[NDArray[np.intp]]:
        """Return the rows of each of `frames`, which rise and include all that have a box."""
        order = np.argsort(self.frames, kind="stable")
        return np.split(order, np.searchsorted(self.frames[order], frames[1:]))


def score_tracks(truth: Boxes, found: Boxes) -> dict[str, float | int | None]:
    """Return the scores by name, as MOTChallenge defines them. A ratio with nothing to divide by is None.

    `motp` is the mean overlap of the boxes that match, so higher is better.
    """
    frames = np.union1d(truth.frames, found.frames)
    shared: Counter[tuple[int, int]] = Counter()  # frames in which a true and a found track overlap
    partners: dict[int, int] = {}  # the found track that each true one matched last
    is_matched, switches, overlap_sum = np.zeros(len(truth.ids), np.bool_), 0, 0.0
    for true_rows, found_rows in zip(truth.by_frame(frames), found.by_frame(frames), strict=True):
        true_ids, found_ids = truth.ids[true_rows].tolist(), found.ids[found_rows].tolist()
        overlaps = _overlaps(truth.edges[true_rows], found.edges[found_rows])
        shared.update((true_ids[i], found_ids[j]) for i, j in np.argwhere(overlaps >= OVERLAP))
        for i, j in _match(overlaps, [partners.get(each) for each in true_ids], found_ids):
            switches += partners.get(true_ids[i], found_ids[j]) != found_ids[j]
            partners[true_ids[i]], is_matched[true_rows[i]] = found_ids[j], True
            overlap_sum += float(overlaps[i, j])
    true, guessed, matched, identified = len(truth.ids), len(found.ids), int(is_matched.sum()), _best_pairing(shared)
    _, numbers, lengths = np.unique(truth.ids, return_inverse=True, return_counts=True)
    tracked = np.bincount(numbers, is_matched) / lengths
    return {
        "idf1": _ratio(2 * identified, true + guessed),
        "idp": _ratio(identified, guessed),
        "idr": _ratio(identified, true),
        "mota": _ratio(matched - (guessed - matched) - switches, true),
        "motp": _ratio(overlap_sum, matched),
        "precision": _ratio(matched, guessed),
        "recall": _ratio(matched, true),
        "id_switches": switches,
        "false_boxes": guessed - matched,
        "missed_boxes": true - matched,
        "mostly_tracked": int((tracked >= MOSTLY_TRACKED).sum()),
        "mostly_lost": int((tracked < MOSTLY_LOST).sum()),
        "true_tracks": len(lengths),
        "found_tracks": len(np.unique(found.ids)),
    }


def _overlaps(ones: NDArray[np.float64], others: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the intersection over union of each of `ones` with each of `others`."""
    sides = np.minimum(ones[:, None, 2:], others[:, 2:]) - np.maximum(ones[:, None, :2], others[:, :2])
    common = sides.clip(0).prod(axis=2)
    one_areas, other_areas = ((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (ones, others))
    return common / (one_areas[:, None] + other_areas - common)


def _match(overlaps: NDArray[np.float64], partners: list[int | None], found_ids: list[int]) -> list[tuple[int, int]]:
    """Pair the boxes of a frame. Earlier partners stay together while they overlap, and the rest are assigned."""
    gains, pairs = np.where(overlaps >= OVERLAP, len(overlaps) + overlaps, 0), []  # More pairs always gain more.
    for i, partner in enumerate(partners):
        if partner in found_ids and gains[i, j := found_ids.index(partner)]:
            pairs.append((i, j))
            gains[i], gains[:, j] = 0, 0
    return pairs + [(i, j) for i, j in zip(*linear_sum_assignment(gains, maximize=True), strict=True) if gains[i, j]]


def _best_pairing(shared: Counter[tuple[int, int]]) -> int:
    """Return the most boxes that match if each true track is given one found track for good."""
    if not shared:
        return 0
    rows, columns = (np.unique(ids, return_inverse=True)[1] for ids in zip(*shared, strict=True))
    counts = np.zeros((rows.max() + 1, columns.max() + 1), np.int64)
    counts[rows, columns] = list(shared.values())
    return int(counts[linear_sum_assignment(counts, maximize=True)].sum())


def _ratio(part: float, whole: int) -> float | None:
    return part / whole if whole else None
