import numpy as np
import pytest

import scenes
from oracles import fitted
from tensorbg_core.methods.subspace.model import training_numbers
from tensorbg_storage.footage.arrays import ArrayFootage

SCALE = 16  # scores are sixteenths of a grey level
TOLERANCE = 0.1  # grey levels: 1/32 from whole scores, and the rest from coefficients that are rounded to 2⁻¹⁶
BACKGROUNDS = {"subspace": fitted.two_directional, "pca": fitted.eigenbackground}


def cases(method, frames, damaged=()):
    """For each undamaged frame: its training frames, itself in grey, and the residual that the method found."""
    footage = ArrayFootage(frames)
    greys = np.array([fitted.grey(frame.yuv()[0], method.stride) for frame in footage.frames(range(len(frames)))])
    scores = scenes.gains(method, scenes.Damaged(frames, damaged)).astype(float)
    np.testing.assert_array_equal(scores.sum(axis=1), -2 * round(SCALE * (method.threshold + method.sparsity)))
    for t, (brighter, darker) in zip([t for t in range(len(frames)) if t not in damaged], scores, strict=True):
        numbers = fitted.training_numbers(t, len(frames), method.samples, method.spacing)
        yield greys[[n for n in numbers if n not in damaged]], greys[t], (brighter - darker) / (2 * SCALE)


def largest_error(method, frames, damaged=()):
    errors = [
        np.abs(frame - BACKGROUNDS[method.name](training, frame, method) - residual).max()
        for training, frame, residual in cases(method, frames, damaged)
    ]
    return np.max(errors)


@pytest.mark.parametrize("name", BACKGROUNDS)
@pytest.mark.parametrize(
    ("count", "shape", "options"),
    [
        (230, (13, 21), {}),
        (30, (5, 135), {"stride": 1, "samples": 6, "spacing": 3, "eigenvectors": 2, "sparsity": 4.5}),
        (12, (200, 25), {"stride": 3, "samples": 5, "spacing": 2}),
        (3, (8, 10), {}),
        (2, (8, 10), {}),
    ],
    ids=["defaults", "wide", "tall", "three frames", "two frames"],
)
def test_residuals_are_the_oracles(name, count, shape, options):
    assert largest_error(scenes.method(name, **options), scenes.busy_scene(count, shape)) < TOLERANCE


@pytest.mark.parametrize("name", BACKGROUNDS)
def test_damaged_frames_do_not_train(name):
    method = scenes.method(name, samples=6, spacing=2)
    assert largest_error(method, scenes.busy_scene(30, (12, 20)), [0, 3, 8, 10, 29]) < TOLERANCE


@pytest.mark.parametrize("name", BACKGROUNDS)
def test_training_frames_of_low_rank(name):
    frames = np.array([np.full((140, 20, 3), 40 + 9 * (t % 3), np.uint8) for t in range(12)])
    frames[-1, 20:60, 4:12] = 255
    assert largest_error(scenes.method(name, samples=5, spacing=1), frames) < TOLERANCE


@pytest.mark.parametrize(("options", "excess"), [({}, 0.03), ({"iterations": 60}, 0.02)], ids=["default", "converged"])
def test_sparse_comes_close_to_the_least_absolute_residual(options, excess):
    """Reweighting treats residuals under ½ as squares. That costs at most ¼ a pixel, and far less in practice."""
    method, ratios = scenes.method("sparse", samples=6, spacing=2, **options), []
    for training, frame, residual in cases(method, scenes.busy_scene(20, (16, 30))):
        basis = training.reshape(len(training), -1).T
        background = (frame - residual).ravel()
        assert np.abs(basis @ np.linalg.lstsq(basis, background)[0] - background).max() < TOLERANCE
        ratios.append(np.abs(residual).sum() / np.abs(frame - fitted.least_absolute(training, frame)).sum())
    assert 0.995 < min(ratios) <= max(ratios) < 1 + excess


def test_one_round_of_sparse_is_least_squares():
    method = scenes.method("sparse", samples=6, spacing=2, iterations=1)
    for training, frame, residual in cases(method, scenes.busy_scene(20, (16, 30))):
        basis = training.reshape(len(training), -1).T
        expected = frame.ravel() - basis @ np.linalg.lstsq(basis, frame.ravel())[0]
        np.testing.assert_allclose(residual.ravel(), expected, atol=TOLERANCE)


@pytest.mark.parametrize(
    ("frame", "count", "expected"),
    [
        (55, 100, [30, 40, 50]),
        (50, 100, [20, 30, 40]),
        (21, 100, [0, 10, 20]),
        (5, 100, [0, 10, 20]),
        (10, 100, [0, 20]),
        (0, 100, [10, 20]),
        (1, 12, [0, 4, 8]),
        (1, 2, [0]),
        (0, 1, []),
    ],
)
def test_training_frames_by_hand(frame, count, expected):
    assert training_numbers(frame, count, samples=3, spacing=10) == expected


@pytest.mark.parametrize(("samples", "spacing"), [(1, 1), (1, 7), (4, 1), (5, 6)])
def test_training_frames_of_every_short_clip(samples, spacing):
    for count in range(1, 45):
        for frame in range(count):
            arguments = frame, count, samples, spacing
            assert training_numbers(*arguments) == fitted.training_numbers(*arguments)
