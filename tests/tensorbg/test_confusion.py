import math

import numpy as np
import pytest

from tensorbg.evaluation.confusion import Confusion


def test_shadow_is_background_and_unknown_pixels_are_not_scored():
    truth = np.array([255, 255, 255, 0, 50, 0, 50, 0, 85, 85, 170, 170], np.uint8)
    mask = np.array([1, 0, 0, 1, 1, 0, 0, 0, 1, 0, 1, 0], bool)
    assert Confusion.of(mask, truth) == Confusion(tp=1, fp=2, fn=2, tn=3)


def test_ratios_of_added_counts():
    total = Confusion(1, 2, 3, 4) + Confusion(5, 0, 1, 14)
    assert total == Confusion(tp=6, fp=2, fn=4, tn=18)
    assert (total.precision, total.recall, total.tpr, total.fpr, total.f) == pytest.approx((0.75, 0.6, 0.6, 0.1, 2 / 3))


def test_a_ratio_with_nothing_to_count_is_nan():
    empty, missed = Confusion(tn=5), Confusion(fn=5)
    assert all(map(math.isnan, [empty.f, empty.precision, empty.recall, missed.precision, missed.fpr]))
    assert (empty.fpr, missed.f, missed.recall) == (0, 0, 0)
