"""The shipped weights in each kind of weather, so that worse weights fail."""

import pytest

import tensorbg
from tensorbg.evaluation.confusion import Confusion
from weather import NAMES, scene

# About 0.02 under what the shipped weights reach, which leaves room for the chance in training them again.
LEAST_F = dict.fromkeys(NAMES, 0.96) | {"haze": 0.945, "shake": 0.945, "snow": 0.935}
# The share of the frames with no figure that may have any foreground. Large flakes leave specks.
MOST_FLAGGED = dict.fromkeys(NAMES, 0.1) | {"snow": 0.6}


@pytest.mark.parametrize("name", NAMES)
def test_the_figure_is_found_and_the_weather_is_not(name):
    frames, truth = scene(name)
    masks = tensorbg.segment(frames)
    assert Confusion.of(masks, 255 * truth).f > LEAST_F[name]
    assert masks[~truth.any(axis=(1, 2))].any(axis=(1, 2)).mean() < MOST_FLAGGED[name]
