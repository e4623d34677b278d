import numpy as np
import pytest

import scenes
from oracles import online
from tensorbg_storage.footage.arrays import ArrayFootage

ROUNDING = 1.01  # scores are whole numbers, and exp's error of 1e-4 moves one by 0.003


@pytest.mark.parametrize(
    "options",
    [{}, {"window": 1}, {"window": 2}, {"window": 9, "least_change": 1, "threshold": 0.05}, {"stride": 2}],
    ids=str,
)
def test_scores_are_the_oracles(options):
    frames, method = scenes.busy_scene(120, (4, 67)), scenes.method("kde", **options)
    expected = online.kernel_density(method, frames)
    np.testing.assert_allclose(scenes.gains(method, ArrayFootage(frames))[:, 0], expected, atol=ROUNDING, rtol=0)
    assert (np.abs(expected) < 64).mean() > 0.01, "the scene must give scores that are not clipped"


def test_scores_with_gradients():
    frames, method = scenes.busy_scene(60, (6, 67)), scenes.method("kde", gradients=True, window=12)
    error = np.abs(scenes.gains(method, ArrayFootage(frames))[:, 0] - online.kernel_density(method, frames))
    # One gradient in 2,000 is exactly half way between levels, and a score rests on 26 gradients.
    assert (error > ROUNDING).mean() < 26 / 2000


@pytest.mark.parametrize("kind", ["random", "saturated"])
def test_the_longest_window_and_the_widest_kernel(kind):
    frames = np.array([scenes.picture(kind, (2, 5), seed) for seed in range(300)])
    method = scenes.method("kde", window=250, threshold=0.1)
    found = scenes.gains(method, ArrayFootage(frames))[:, 0]
    np.testing.assert_allclose(found, online.kernel_density(method, frames), atol=ROUNDING, rtol=0)


def test_damaged_frames_are_no_samples_wherever_a_unit_starts():
    frames, method = scenes.busy_scene(130, (4, 9)), scenes.method("kde", window=10)
    damaged = [0, 5, 6, *range(20, 95), 103]
    whole = scenes.gains(method, scenes.Damaged(frames, damaged))
    np.testing.assert_allclose(whole[:, 0], online.kernel_density(method, frames, damaged), atol=ROUNDING, rtol=0)
    np.testing.assert_array_equal(scenes.gains(method, scenes.Damaged(frames, damaged), range(110, 130)), whole[-20:])


def test_the_kernel_widens_with_the_noise():
    """The same step of 24 levels stands out of quiet pixels, and is lost among noisy ones."""
    noise = np.random.default_rng(0).normal(size=(101, 8, 64, 3)) * np.repeat([2, 20], 32)[:, None]
    noise[-1] = 24
    mask = scenes.detect("kde", ArrayFootage(scenes.as_bytes(120 + noise)))[-1].mask
    assert mask[:, :32].all()
    assert mask[:, 32:].mean() < 0.05
