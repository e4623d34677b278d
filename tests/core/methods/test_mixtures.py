import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import scenes
from oracles import online, tensors
from tensorbg_core.image.tiles import Box
from tensorbg_core.methods.base import Unit
from tensorbg_core.sample_cache import SampleCache
from tensorbg_core.simd.compiler import LANES, cpu_features
from tensorbg_storage.footage.arrays import ArrayFootage

TENSOR_METHODS = ["tensor-log", "tensor-affine", "tensor-euclid"]
VARIANTS = {name: (name, {}) for name in [*TENSOR_METHODS, "gmm"]} | {"gmm-gradients": ("gmm", {"gradients": True})}
every_space = pytest.mark.parametrize(("name", "options"), VARIANTS.values(), ids=VARIANTS)


def schedule(method, count):
    return method.build(ArrayFootage(np.zeros((count, 1, 1), np.uint8))).schedule(count, count)


def oracle(method, frames):
    rates, floor_axes, _ = schedule(method, len(frames))
    return online.mixture(method, frames, rates, floor_axes)


def assert_scores_agree(method, frames):
    """Scores are whole numbers, so they are up to 1 from the oracle's; a matrix logarithm's error adds under ½.

    A distance that falls within that error of the gate may match on one side only, and the pixel's two histories then
    part for good. So a few pixels may differ, whereas a wrong formula moves nearly all of them.
    """
    found, expected = scenes.gains(method, ArrayFootage(frames))[:, 0], oracle(method, frames)[0]
    tolerance = 1.5 if method.name in ("tensor-log", "tensor-affine") else 1.05
    assert (np.abs(found - expected) < tolerance).all(axis=0).mean() > 0.94
    return expected


@every_space
@pytest.mark.parametrize(
    "changes", [{}, {"rate": 0.05, "background": 0.55, "match": 0.99, "floor": 0.3}], ids=["defaults", "fast"]
)
def test_scores_are_the_oracles(name, options, changes):
    frames, method = scenes.busy_scene(140, (6, 19)), scenes.method(name, **options, **changes)
    expected = assert_scores_agree(method, frames)
    assert (np.abs(expected) < 64).mean() > 0.05, "the scene must give scores that are not clipped"


@every_space
@pytest.mark.parametrize("kind", scenes.PICTURE_KINDS)
def test_scores_on_extreme_pictures(name, options, kind):
    frames = np.array([scenes.picture(kind, (4, 9), seed=t // 4 % 2) for t in range(16)])
    frames[10:13] = 255 - frames[10:13]
    method = scenes.method(name, **options)
    assert_scores_agree(method, frames)


@pytest.mark.parametrize("name", ["tensor-log", "gmm"])
def test_scores_at_a_stride_and_across_strips(name):
    frames, method = scenes.busy_scene(24, (5, 141)), scenes.method(name, stride=2)
    assert_scores_agree(method, frames)


@pytest.mark.parametrize("name", TENSOR_METHODS)
def test_background_tensor_is_the_heaviest_mean(name):
    frames = scenes.busy_scene(61, (5, 70))
    results = scenes.detect(name, ArrayFootage(frames), tensor_every=20, tensor_stride=4)
    found = tensors.symmetric(np.array([result.fields["background_tensor"] for result in results[::20]]))
    expected = oracle(scenes.method(name), frames)[1][::20, ::4, ::4]
    whitener = np.linalg.inv(np.linalg.cholesky(expected))
    error = np.linalg.norm(whitener @ found @ whitener.mT - np.eye(5), axis=(-2, -1))
    assert np.isfinite(found).all()
    assert np.quantile(error, 0.95) < 0.01  # the logarithm's bound, in all but the pixels that parted at a gate


def test_a_mixture_learns_the_direction_of_the_noise():
    """Where brightness flickers, a large change of it is background, and a smaller change of hue is not."""
    frames = 120 + np.random.default_rng(0).normal(0, 12, (400, 4, 32, 1)) + np.zeros(3)
    frames[-1, :, :16], frames[-1, :, 16:] = (145, 145, 145), (140, 100, 120)
    mask = scenes.detect("gmm", ArrayFootage(scenes.as_bytes(frames)))[-1].mask
    assert not mask[:, :16].any()
    assert mask[:, 16:].all()


def test_a_mixture_keeps_two_colours_apart():
    """A blinking lamp is background in both states, and the colour half way between them is not."""
    rng = np.random.default_rng(0)
    frames = rng.choice([50.0, 200.0], (400, 1, 1, 1)) + rng.normal(0, 2, (400, 4, 16, 3))
    frames[-1] = 125
    masks = np.array([result.mask for result in scenes.detect("gmm", ArrayFootage(scenes.as_bytes(frames)))])
    assert not masks[200:-1].any()
    assert masks[-1].all()


def test_a_young_mixture_takes_in_a_change_sooner_than_an_old_one():
    def frames_flagged(changed_at):
        frames = np.full((changed_at + 120, 1, 4, 3), 60, np.uint8)
        frames[changed_at:] = 180
        return sum(result.mask.any() for result in scenes.detect("gmm", ArrayFootage(frames)))

    # The old colour is all of the background until its weight, (1 − rate)ⁿ, falls below that share.
    method = scenes.method("gmm")
    assert frames_flagged(400) == pytest.approx(np.log(method.background) / np.log(1 - method.rate), abs=1)
    assert 0 < frames_flagged(10) < frames_flagged(400) / 4


@pytest.mark.parametrize("channel", range(3))
def test_the_floor_keeps_a_constant_pixel_from_growing_touchy(channel):
    """Its variance settles at the floor in every channel, so the gate lies at about 4 of the floor's σ."""
    method, frames = scenes.method("gmm"), np.full((3000, 1, 2, 3), 100.0)
    frames[-1, 0, :, channel] += np.array([3.5, 4.5]) * np.sqrt(method.floor * method.prior)
    assert scenes.detect("gmm", ArrayFootage(scenes.as_bytes(frames)))[-1].mask.tolist() == [[False, True]]


@pytest.mark.parametrize("period", [1, 2, 3, 5, 15, 30])
def test_a_component_that_matches_every_nth_frame_gets_the_floor_on_all_axes(period):
    visits = np.bincount(schedule(scenes.method("tensor-log"), 600 * period).axes[::period], minlength=15)
    np.testing.assert_allclose(visits, 600 / 15, rtol=0.2)


@every_space
def test_damaged_frames_teach_nothing(name, options):
    frames, method = scenes.busy_scene(200, (4, 9)), scenes.method(name, **options)
    damaged = [0, 7, *range(30, 170), 199]
    expected = scenes.gains(method, ArrayFootage(np.delete(frames, damaged, axis=0)))
    np.testing.assert_array_equal(scenes.gains(method, scenes.Damaged(frames, damaged)), expected)


@every_space
def test_a_segment_starts_afresh_at_its_lead_in(name, options):
    frames, method = scenes.busy_scene(90, (4, 9)), scenes.method(name, **options, lead_in=15)
    found = scenes.gains(method, ArrayFootage(frames), range(60, 90), origin=50)
    np.testing.assert_array_equal(found, scenes.gains(method, ArrayFootage(frames[35:]))[25:])


class Endless:
    """Four bands of pixels: noisy, constant, flickering and drifting. An object covers them in the last frame."""

    count, shape, rate = 100_000, (1, 32), 25.0

    def __init__(self):
        rng = np.random.default_rng(0)
        frames = np.tile(rng.uniform(70, 130, (*self.shape, 3)).astype(np.float32), (self.count, 1, 1, 1))
        frames[:, :, :8] += 4 * rng.standard_normal((self.count, 1, 8, 3), np.float32)
        frames[rng.random(self.count) < 0.5, :, 16:24] += 50
        frames[:, :, 24:] += 60 * np.sin(np.arange(self.count) / 5000)[:, None, None, None]
        frames[-1] = [250, 10, 240]
        self.pixels = scenes.as_bytes(frames)

    def frames(self, numbers):
        return (scenes.Still(self.pixels[number]) for number in numbers)


@pytest.fixture(scope="module")
def endless():
    return Endless()


@every_space
def test_the_mixture_is_healthy_after_100_000_frames(name, options, endless):
    method, last = scenes.method(name, **options), endless.count - 1
    model, whole = method.build(endless), Box.whole(endless.shape)
    unit = Unit(range(last - 2000, last + 1), SampleCache(), whole, field_frames=range(last, last + 1))
    scored = [(each.scores[0].copy(), each.state) for each in model.score(unit, whole)]
    scores = np.array([scores for scores, _ in scored])
    assert (scores[:-1] > 0).mean(axis=0).max() < 0.02  # in the worst pixel; noise passes any gate now and then
    assert (scores[-1] > 0).all()
    if method.has_background_tensor:
        background = tensors.symmetric(model.background(scored[-1][1], whole)(Box(0, 0, 1, 32), 1))
        assert np.linalg.eigvalsh(background).min() > 0.99 * method.epsilon
        constant = tensors.structure_tensor(endless.pixels[0], method.sigma, method.epsilon)[0, 11:13]
        error = tensors.apply(np.log, background[0, 11:13]) - tensors.apply(np.log, constant)
        assert np.linalg.norm(error, axis=(-2, -1)).max() < 0.01


OTHER_WIDTH = """
import sys
import numpy as np
import scenes
from tensorbg_core.simd.compiler import LANES

footage = scenes.ArrayFootage(scenes.busy_scene(150, (9, 75)))
np.savez(sys.argv[1], lanes=LANES, **{name: scenes.gains(scenes.method(name), footage) for name in sys.argv[2:]})
"""


@pytest.mark.skipif("+fma" not in cpu_features().split(","), reason="needs an x86 processor with FMA")
def test_scores_do_not_depend_on_the_vector_width(tmp_path):
    # The last word on a feature wins in LLVM. So naming AVX-512 and then taking it back gives its blocks, on AVX2.
    features = "+avx,+fma" if LANES == 16 else "+avx,+fma,+avx512f,-avx512f"
    if "+avx2" not in cpu_features():
        features += ",-avx2"
    environment = os.environ | {
        "NUMBA_CPU_NAME": "x86-64",
        "NUMBA_CPU_FEATURES": features,
        "NUMBA_CACHE_DIR": str(tmp_path),
        "PYTHONPATH": str(Path(scenes.__file__).parent),
    }
    names, path = ["tensor-log", "gmm"], tmp_path / "scores.npz"
    subprocess.run([sys.executable, "-c", OTHER_WIDTH, path, *names], env=environment, check=True, timeout=600)
    footage = ArrayFootage(scenes.busy_scene(150, (9, 75)))
    with np.load(path) as other:
        assert other["lanes"] != LANES
        for name in names:
            np.testing.assert_array_equal(other[name], scenes.gains(scenes.method(name), footage))
