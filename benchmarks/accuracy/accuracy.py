"""Every method beside OpenCV's on the labelled sequences, and the tables of the two papers."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks import footage
from benchmarks.accuracy.scoring import f_header, f_row, ours, outcomes, pool
from benchmarks.tables import header, row
from tensorbg_core.footage import Bytes
from tensorbg_core.methods import METHODS

# TPR and FPR on HighwayI (Caseiro et al. 2010), and F on WavingTrees (Xue et al. 2013), in per cent.
CASEIRO = {
    "`gmm`": (55.20, 16.07),
    "`gmm`, gradients": (61.30, 13.50),
    "`kde`": (62.80, 12.83),
    "`kde`, gradients": (69.10, 10.95),
    "`tensor-euclid`": (72.50, 8.72),
    "`tensor-affine`": (93.00, 2.08),
    "`tensor-log`": (91.40, 2.20),
}
XUE = {"`gmm`": 68.07, "`kde`": 73.08, "`sparse`": 76.31, "`subspace`": 86.81}
START_UP = 5  # frames


def _opencv(name: str, frames: Bytes) -> np.ndarray:
    """Run one of OpenCV's subtractors with its defaults.

    Shadows count as background, and a start-up frame that is mostly foreground counts as empty.
    """
    cv2.setNumThreads(1)
    cv2.setRNGSeed(0)
    model = getattr(cv2.bgsegm if name == "GSOC" else cv2, f"createBackgroundSubtractor{name}")()
    masks = np.stack([model.apply(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR)) == 255 for frame in frames])
    masks[:START_UP][masks[:START_UP].mean(axis=(1, 2)) > 0.9] = False
    return masks


def report(data: Path) -> None:
    detectors = {f"`{name}`": ours(method=name) for name in METHODS}
    detectors |= {f"`{name}`, gradients": ours(method=name, gradients=True) for name in ("gmm", "kde")}
    detectors |= {f"OpenCV {name}": partial(_opencv, name) for name in ("MOG2", "KNN", "GSOC")}
    sequences, found = footage.sequences(data), {}
    f_header("F", sequences, "ns a pixel")
    with pool() as workers:
        for title, detector in detectors.items():
            found[title] = outcomes(workers, detector, sequences)
            speed = np.median([outcome.nanoseconds for outcome in found[title].values()])
            f_row(title, (outcome.counts for outcome in found[title].values()), f"{speed:.0f}")

    header("HighwayI, per cent", "TPR", "FPR", "Paper's TPR", "Paper's FPR")
    for title, printed in CASEIRO.items():
        counts = found[title]["HighwayI"].counts
        row(title, *(f"{value:.1f}" for value in (100 * counts.tpr, 100 * counts.fpr, *printed)))
    header("WavingTrees, per cent", "F", "Paper's F")
    for title, value in XUE.items():
        row(title, f"{100 * found[title]['WavingTrees'].counts.f:.1f}", f"{value:.1f}")
