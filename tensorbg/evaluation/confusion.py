"""Scores of masks against ground truth."""

import math
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

FOREGROUND, SHADOW = 255, 50  # CDnet's labels: 0 and shadow are background, and 85 and 170 are not scored


def _ratio(part: int, rest: int) -> float:
    return part / (part + rest) if part + rest else math.nan


@dataclass(frozen=True)
class Confusion:
    """Counts of pixels; add them up over a sequence. A ratio with nothing to count is NaN."""

    tp: int = 0
    fp: int = 0
    fn: int = 0
    tn: int = 0

    @classmethod
    def of(cls, mask: NDArray[np.bool_], truth: NDArray[np.uint8]) -> "Confusion":
        foreground, background = truth == FOREGROUND, truth <= SHADOW
        tp, fp = int(np.count_nonzero(mask & foreground)), int(np.count_nonzero(mask & background))
        return cls(tp, fp, int(np.count_nonzero(foreground)) - tp, int(np.count_nonzero(background)) - fp)

    def __add__(self, other: "Confusion") -> "Confusion":
        return Confusion(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def f(self) -> float:
        return _ratio(2 * self.tp, self.fp + self.fn)

    @property
    def precision(self) -> float:
        return _ratio(self.tp, self.fp)

    @property
    def recall(self) -> float:
        return _ratio(self.tp, self.fn)

    @property
    def tpr(self) -> float:
        return self.recall

    @property
    def fpr(self) -> float:
        return _ratio(self.fp, self.tn)
