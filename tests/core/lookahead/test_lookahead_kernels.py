"""Each kernel of the look-ahead method against whole-array NumPy in float64."""

import numpy as np
import pytest
from scipy import ndimage

from tensorbg_core.image.components import Regions
from tensorbg_core.methods.lookahead import evidence_kernels as evidence
from tensorbg_core.methods.lookahead.align import illumination_kernels as light
from tensorbg_core.methods.lookahead.align import stabiliser_kernels as shake
from tensorbg_core.methods.lookahead.align.illumination import Relighter
from tensorbg_core.methods.lookahead.align.stabiliser import Steadier
from tensorbg_core.methods.lookahead.cells import sketch, to_cells
from tensorbg_core.methods.lookahead.fit import colour_kernels as gaussians
from tensorbg_core.methods.lookahead.fit import colours
from tensorbg_core.methods.lookahead.fit import patch_kernels as patches
from tensorbg_core.methods.lookahead.fit.patches import Patches, exposures
from tensorbg_core.methods.lookahead.masks import in_detail
from tensorbg_core.methods.lookahead.settings import usual_cell_size

SHAPE = 72, 100
ZERO = np.array([16, 128, 128])[:, None, None]


def texture(seed=0, shape=SHAPE):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(3, *shape)), (0, 2, 2))
    return np.array([110, 120, 140])[:, None, None] + noise / noise.std() * np.array([22, 6, 6])[:, None, None]


def as_bytes(values):
    return np.rint(values).clip(0, 255).astype(np.uint8)


def box(values, radius=1):
    return ndimage.uniform_filter(values.astype(float), 2 * radius + 1, mode="nearest", axes=(-2, -1))


@pytest.mark.parametrize(
    ("shape", "size"),
    {
        (120, 160): 1,
        (288, 352): 1,
        (360, 640): 2,
        (480, 640): 2,
        (576, 720): 2,
        (720, 1280): 3,
        (960, 1280): 4,
        (1920, 1080): 4,
        (1440, 2560): 6,
        (2160, 3840): 8,
    }.items(),
)
def test_cells_follow_the_resolution(shape, size):
    assert usual_cell_size(shape) == size


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 6, 18])
@pytest.mark.parametrize("shape", [(24, 36), (23, 35), (26, 100)])
def test_cells_are_means_of_pixels(size, shape):
    random, (height, width) = np.random.default_rng(0), shape
    luma = random.integers(0, 256, shape, np.uint8)
    blue, red = random.integers(0, 256, (2, -(-height // 2), -(-width // 2)), np.uint8)
    full = np.stack([luma, *(np.kron(plane, np.ones((2, 2)))[:height, :width] for plane in (blue, red))])
    full = np.pad(full, ((0, 0), (0, -height % size), (0, -width % size)), "edge")
    expected = full.reshape(3, full.shape[1] // size, size, -1, size).mean(axis=(2, 4))
    np.testing.assert_allclose(to_cells((luma, blue, red), size), expected, atol=0.5001)


@pytest.mark.parametrize("shift", [(0.25, 0.0), (-3.5, 2.75), (6.0, -7.25)])
def test_moving_interpolates(shift):
    picture, out = as_bytes(texture()), np.zeros((3, *SHAPE), np.uint8)
    shake.move(picture, *shift, out)
    expected = ndimage.shift(picture.astype(float), (0, -shift[0], -shift[1]), order=1)
    np.testing.assert_allclose(out[:, 8:-8, 8:-8], expected[:, 8:-8, 8:-8], atol=0.5001)


def test_mismatch_and_agreement_of_landmarks():
    picture, random = as_bytes(texture()[0]), np.random.default_rng(0)
    places = random.integers(10, 60, 50) * SHAPE[1] + random.integers(10, 90, 50)
    marks = shake.Landmarks(places, random.choice([1, SHAPE[1]], 50), random.normal(0, 9, 50).astype(np.float32))
    moved = places + (np.arange(-2, 3)[:, None] * SHAPE[1] + np.arange(-4, 7))[..., None]
    rises = picture.ravel()[moved + marks.steps].astype(float) - picture.ravel()[moved - marks.steps]
    costs = np.zeros((5, 11), np.float32)
    shake.mismatches(picture, marks, -2, -4, costs)
    np.testing.assert_allclose(costs, np.minimum(abs(rises - marks.rises) / (abs(marks.rises) + 4), 1).sum(-1), 1e-5)
    expected = (rises[2, 5] * np.sign(marks.rises) / 8).clip(-1, 1).mean()
    assert shake.agreement(picture.ravel(), marks, 1) == pytest.approx(expected)


@pytest.mark.parametrize("shift", [(0, 0), (1, 0), (-2.5, 3.25), (9, -14)])
def test_a_shift_is_found_past_an_object(shift):
    scene = texture(shape=(180, 240))
    moved = ndimage.shift(scene, (0, *shift), order=3, mode="reflect")
    moved[:, 40:120, 30:130] = texture(1, (80, 100))
    found = Steadier(as_bytes(scene)).shift(as_bytes(moved), sketch(as_bytes(moved)))
    np.testing.assert_allclose(found, shift, atol=0.25)  # the step of the answer


def test_another_view_is_not_a_shift():
    other = as_bytes(texture(1, (180, 240)))
    assert Steadier(as_bytes(texture(0, (180, 240)))).shift(other, sketch(other)) == (0, 0)


def test_products_and_trust():
    new, old = np.random.default_rng(0).normal(0, 3, (2, 5, 9, 13)).astype(np.float32)
    found = np.empty((2, 9, 13), np.float32)
    light.products(new, old, found)
    np.testing.assert_allclose(found, [(new[3:] ** 2).sum(0), (new[3:] * old[3:]).sum(0)], atol=1e-4)
    new, old = abs(new) * 2, abs(old)
    light.trust(new, old, found[0])
    np.testing.assert_allclose(
        found[0], (4 * (new[4] / np.sqrt((new[3] + 2) * (old[3] + 2)) - 0.6)).clip(0, 1), atol=1e-5
    )


def test_the_tone_line_ignores_what_does_not_follow_it():
    random = np.random.default_rng(0)
    old = np.stack([random.uniform(20, 200, 600), *random.normal(0, 20, (2, 600))])
    new = old * [[0.7], [0.5], [0.5]] + [[15], [3], [-2]]
    new[0, :200], trusted = 210, (np.arange(600) >= 200).astype(np.float32)
    found = light.tone(new.astype(np.float32), old.astype(np.float32), trusted, np.zeros(256, np.float32))
    np.testing.assert_allclose(found, (0.7, 15, 0.5, 3, -2), rtol=0.02)  # the prior toward a plain gain pulls 1%


def test_relighting_applies_the_line_and_the_field():
    picture, reference, line = as_bytes(texture(1)), as_bytes(texture()), np.array([1.2, -9, 0.8, 0, 0], np.float32)
    field = np.random.default_rng(0).uniform([0.4, -5, -5, 0], [1.9, 5, 5, 1], (9, 13, 4)).astype(np.float32)
    out = np.empty((4, *SHAPE), np.uint8)
    light.relight(picture, reference, line, field, 0.6, np.empty((3, 10, SHAPE[1]), np.float32), out)
    places = (np.indices(SHAPE) + 0.5) / 8 - 0.5
    gain, *tints = (ndimage.map_coordinates(field[..., c], places, order=1, mode="nearest") for c in range(3))
    lit = (((1.2 * (reference[0] - 16.0) - 9).clip(0, 219) + 8) * gain - 8).clip(0, 219) + 16
    np.testing.assert_allclose(out[3], lit, atol=0.501)
    change = picture - np.stack([out[3], *(128 + (reference[1:] - 128.0) * 0.8 * gain + tints)])
    change[1:] *= ((231.0 - np.minimum(picture[0], out[3])) / 16).clip(0, 1)  # white has lost its colour
    np.testing.assert_allclose(out[:3], (reference + change / (1.2 * gain).clip(0.6)).clip(0, 255), atol=0.501)


def test_the_field_follows_soft_light_and_not_an_object():
    scene = texture(shape=(160, 240))
    y, x = np.indices(scene.shape[1:])
    gain = 0.8 + 0.25 * np.sin(x / 60) * np.cos(y / 70)
    picture = ZERO + (scene - ZERO) * gain
    picture[0, 60:110, 90:130] = 40
    cells = as_bytes(picture)
    change = Relighter(as_bytes(scene))(cells, sketch(cells))[0][0] - scene[0]
    assert change[60:110, 90:130].mean() < -65
    change[60:110, 90:130] = 0
    assert np.quantile(abs(change), 0.99) < 6  # of the 45 levels that the light took


def test_exposures_are_found_though_objects_hide_most_of_every_sample():
    gains, samples = np.linspace(0.7, 1.3, 9), []
    for n, gain in enumerate(gains):
        picture = ZERO + (texture() - ZERO) * gain
        hidden = (np.arange(SHAPE[1]) + 11 * n) % 100 > 35
        picture[..., hidden] = texture(n + 1)[..., hidden] / 2 + 20
        samples.append(sketch(as_bytes(picture)))
    np.testing.assert_allclose(exposures(np.stack(samples)) * gains, 1, atol=0.1)  # half-hidden patches pull a little


def test_patch_distances_and_votes():
    random = np.random.default_rng(0)
    sketches = np.stack([sketch(as_bytes(texture(n // 3) + random.normal(0, 2, (3, *SHAPE)))) for n in range(7)])
    weighted = np.rint(sketches * np.array([0.5, 2, 2, 1, 1])[:, None, None])

    def pooled(values):
        return box(values.reshape(*values.shape[:-2], 18, 2, 25, 2).mean(axis=(-3, -1)))

    apart, textures = pooled(abs(weighted[:, None] - weighted).sum(2)), pooled(abs(weighted[:, 3:]).sum(1))
    found = Patches(sketches)
    np.testing.assert_allclose(np.moveaxis(found.distances(4), 2, 0), apart[4], atol=1e-3)
    np.testing.assert_allclose(found.between(1, 5), apart[1, 5], atol=1e-3)
    matches, support = np.zeros((2, 18 * 25, 7), np.float32)
    patches.vote(found.distances(4).reshape(-1, 7), 4, found.textures.reshape(-1, 7), 5.0, matches, support)
    match = 1 / (1 + (apart[4] / (5 + 0.15 * textures)) ** 4)
    match[4] = 0
    np.testing.assert_allclose(matches.T.reshape(match.shape), match, atol=1e-4)
    pattern = (textures - apart[4]).clip(0) / (textures + 5)
    np.testing.assert_allclose(support.T.reshape(match.shape), match * pattern, atol=1e-4)


@pytest.mark.parametrize("kind", ["colour", "grey", "black", "white"])
def test_distances_are_mahalanobis(kind):
    random = np.random.default_rng(0)
    mixing = np.array([[14, 0, 0], [5, 2, 0], [-4, 1, 3]]) * ([[1], [0], [0]] if kind == "grey" else kind == "colour")
    centre = {"black": ZERO, "white": 255}.get(kind, texture()[:, :9, :21])
    noise = np.einsum("ij,njyx->niyx", mixing, random.normal(size=(41, 3, 9, 21))) * np.linspace(0, 1, 21)
    *pictures, frame = as_bytes(centre + noise)
    pictures, frame, kept = np.stack(pictures), frame // 8 * 7, random.random((40, 9, 21)) < 0.7
    fitted = colours.fit(pictures, [colours.widened(cells) for cells in pictures], kept)
    usual, sharp = colours.distances(frame, colours.widened(frame), fitted)

    values = np.concatenate([pictures, box(pictures[:, :1], 3)], axis=1)
    mean = (values * kept[:, None]).sum(0) / kept.sum(0)
    offsets = (values - mean) * kept[:, None]
    pooled = box(np.einsum("niyx,njyx->ijyx", offsets, offsets)) / (box(kept.sum(0)) - 1)
    noise = np.moveaxis(pooled[:3, :3], (0, 1), (2, 3)) + np.diag([2.75, 1.6, 1.6]) ** 2
    lit, residual = (np.moveaxis(a, 0, 2)[..., None] for a in (0.05 * (mean[:3] - ZERO), frame - mean[:3]))
    plain, allowed = (
        np.sqrt(residual.mT @ np.linalg.solve(c, residual))[..., 0, 0] for c in (noise, noise + lit @ lit.mT)
    )
    floor = 2.75**2 + lit[..., 0, 0] ** 2
    restless = (2.5 * (0.8 - np.sqrt((pooled[3, 3] + floor) / (pooled[0, 0] + floor)))).clip(0, 1)
    wide = (abs(box(frame[0], 3) - mean[3]) / np.sqrt(pooled[3, 3] + floor)).clip(max=8)
    np.testing.assert_allclose(sharp, plain, rtol=2e-3)  # float32 sums of squares near 255²
    np.testing.assert_allclose(usual, allowed + restless * (wide - allowed).clip(0), rtol=2e-3)


def test_settling_takes_the_mean_of_the_samples_that_agree():
    pictures = np.full((8, 3, 1, 3), 100, np.uint8)
    pictures[:, 0, 0, 0] = 9, 200, 202, 201, 199, 200, 198, 30  # something passes in the last sample
    pictures[:, 0, 0, 1] = 200, 200, 200, 200, 200, 60, 60, 60  # one sample short
    axes, mean = np.zeros((9, 1, 3), np.float32), np.zeros((3, 1, 3), np.float32)
    axes[[0, 2, 5]] = 0.5
    gaussians.settle(pictures, np.arange(2), axes, 3.0, 6, mean)
    np.testing.assert_array_equal(mean[:, 0].T, [[200, 100, 100], [0, 0, 0], [0, 0, 0]])


def test_gains_and_the_evidence_for_shadow():
    random, mean = np.random.default_rng(0), texture().astype(np.float32)
    picture = as_bytes(ZERO + (mean - ZERO) * np.linspace(0.2, 1.2, SHAPE[1]) + random.normal(0, 1, mean.shape))
    ratios, unlike = np.empty((2, *SHAPE), np.float32)
    evidence.dimming(picture, mean, ratios, unlike)
    ratio = (picture[0] - 12.0) / (mean[0] - 12)
    tint = abs(picture[1:] - 128.0 - ratio * (mean[1:] - 128)).sum(0)
    np.testing.assert_allclose([ratios, unlike], [ratio, tint], atol=1e-4)
    across, down, far, restless = random.uniform(0, [[[0.05]], [[0.05]], [[12]], [[0.6]]], (4, *SHAPE)).astype("f4")
    evidence.unlike_shadow(across.ravel(), down.ravel(), unlike.ravel())
    np.testing.assert_allclose(unlike, np.maximum(tint / 4, (across + down) / 0.04), atol=1e-4)
    found = np.empty(SHAPE, np.int16)
    evidence.gains(far.ravel(), 3.0, ratios.ravel(), unlike.ravel(), restless.ravel(), found.ravel())
    gain = 128 * np.tanh(np.log(far / 3) / 2)
    shadow = (10 * ratio - 3).clip(0, 1) * (ratio < 1) * (2 - unlike).clip(0, 1) * (1 - 2 * restless).clip(0, 1)
    np.testing.assert_allclose(found, np.minimum(gain, gain * (1 - shadow) - 16 * shadow).clip(-40), atol=1.001)


def region_sums(kernel, *arguments):
    """Its two sums for each region of a random mask, what the mask's inside is, and how to sum a picture likewise."""
    mask, inside = np.random.default_rng(1).random((2, *SHAPE)) < 0.55
    regions = Regions(mask)
    kernel(regions.runs, inside, *arguments, found := np.zeros((2, regions.count)))
    return found, inside, lambda values: np.bincount(ndimage.label(mask)[0].ravel(), values.ravel())[1:]


def test_rims():
    far = np.random.default_rng(0).random(SHAPE, np.float32)
    found, inside, summed = region_sums(evidence.rims, far, 2)
    steps = np.maximum(*(abs(ndimage.correlate1d(far, [-1, 0, 0, 0, 1], axis, mode="nearest")) for axis in (0, 1)))
    np.testing.assert_allclose(found, [summed(~inside), summed(steps * ~inside)], rtol=1e-5)


def test_patterns():
    mean, luma = texture()[0].astype(np.float32), as_bytes(texture(1)[0])
    found, inside, summed = region_sums(evidence.patterns, luma, mean)
    new, old = (
        np.stack([ndimage.correlate1d(a.astype(float), [-1, 0, 1], axis, mode="nearest") for axis in (0, 1)])
        for a in (luma, mean)
    )
    old *= (luma - 12.0) / (mean - 12)
    clear = inside * (old**2).sum(0) / ((old**2).sum(0) + 16)
    kept = clear * 2 * (new * old).sum(0) / ((new**2 + old**2).sum(0) + 1)
    np.testing.assert_allclose(found, [summed(clear), summed(kept)], atol=1e-3)


@pytest.mark.parametrize(("size", "stride"), [(2, 1), (4, 1), (8, 2)])
def test_the_outline_follows_the_pixels(size, stride):
    y, x = np.indices((160, 240))
    truth = (y - 77) ** 2 + (x - 115) ** 2 < 50**2
    pixels = np.where(truth, 200, 70).astype(np.uint8)
    luma = as_bytes(pixels.reshape(160 // size, size, -1, size).mean(axis=(1, 3)))
    mask, truth = luma > 135, truth[stride // 2 :: stride, stride // 2 :: stride]
    blocky = np.kron(mask, np.ones((size // stride,) * 2, bool))
    assert (in_detail(mask, luma, np.full_like(luma, 70), pixels, size, stride) != truth).sum() < (
        blocky != truth
    ).sum() / 10


def test_with_no_contrast_the_outline_is_the_interpolated_mask():
    mask, flat = np.random.default_rng(0).random((9, 12)) < 0.5, np.full((36, 48), 90, np.uint8)
    smooth = ndimage.map_coordinates(mask.astype(float), (np.indices(flat.shape) + 0.5) / 4 - 0.5, order=1)
    found = in_detail(mask, flat[:9, :12].copy(), flat[:9, :12].copy(), flat, 4, 1)
    np.testing.assert_array_equal(found[2:-2, 2:-2], smooth[2:-2, 2:-2] > 0.5)
