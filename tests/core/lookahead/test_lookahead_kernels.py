"""The kernels that align and fit, against independent NumPy and SciPy, or against what they are for."""

import numpy as np
import pytest
from scipy import ndimage

from tensorbg_core.methods.lookahead.align import illumination_kernels as light
from tensorbg_core.methods.lookahead.align import stabiliser_kernels as shake
from tensorbg_core.methods.lookahead.align.illumination import IlluminationModel
from tensorbg_core.methods.lookahead.align.stabiliser import Stabiliser
from tensorbg_core.methods.lookahead.cells import half_size_features, to_cells
from tensorbg_core.methods.lookahead.constants import CHROMA_NOISE, LIGHT_NOISE, LUMA_NOISE
from tensorbg_core.methods.lookahead.fit import colour_kernels as gaussians
from tensorbg_core.methods.lookahead.fit import colours
from tensorbg_core.methods.lookahead.fit.patches import Patches, exposures
from tensorbg_core.methods.lookahead.masks import refined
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


def test_landmarks_match_only_at_the_true_shift():
    scene, random = as_bytes(texture()[0]), np.random.default_rng(0)
    places = random.integers(10, 60, 200) * SHAPE[1] + random.integers(10, 90, 200)
    steps = random.choice([1, SHAPE[1]], 200)
    rises = scene.ravel()[places + steps].astype(np.float32) - scene.ravel()[places - steps]
    marks, picture = shake.Landmarks(places, steps, rises), np.roll(scene, (1, 3), (0, 1))
    costs = np.zeros((5, 11), np.float32)
    shake.mismatches(picture, marks, -2, -4, costs)
    assert np.argwhere(costs == 0).tolist() == [[3, 7]]
    assert costs.max() <= 200  # a hidden landmark costs 1 at most
    true = SHAPE[1] + 3
    assert shake.agreement(picture.ravel(), marks, true) > 0.7
    assert shake.agreement(~picture.ravel(), marks, true) < -0.7
    assert abs(shake.agreement(picture.ravel(), marks, -5)) < 0.2


@pytest.mark.parametrize("shift", [(0, 0), (1, 0), (-2.5, 3.25), (9, -14)])
def test_a_shift_is_found_past_an_object(shift):
    scene = texture(shape=(180, 240))
    moved = ndimage.shift(scene, (0, *shift), order=3, mode="reflect")
    moved[:, 40:120, 30:130] = texture(1, (80, 100))
    found = Stabiliser(as_bytes(scene)).shift(as_bytes(moved), half_size_features(as_bytes(moved)))
    np.testing.assert_allclose(found, shift, atol=0.25)  # the step of the answer


def test_another_view_is_not_a_shift():
    other = as_bytes(texture(1, (180, 240)))
    assert Stabiliser(as_bytes(texture(0, (180, 240)))).shift(other, half_size_features(other)) == (0, 0)


def test_a_block_is_trusted_if_it_has_the_pattern_of_the_reference_in_any_light():
    def trust(picture):
        new, old = (half_size_features(as_bytes(cells)) for cells in (picture, texture()))
        products, own = np.empty((2, 2, *new.shape[1:]), np.float32)
        light.gradient_products(new, old, products)
        light.gradient_products(old, old, own)
        np.testing.assert_allclose(products[1], np.einsum("pyx,pyx->yx", new[3:], old[3:]), atol=1e-3)
        blocks = (box(np.concatenate([new[:3], planes]), 3).astype(np.float32) for planes in (products, own))
        light.trust(*blocks, out := np.empty(new.shape[1:], np.float32))
        return out.mean()

    assert trust(0.5 * texture() + 30) > 0.95
    assert trust(texture(1)) < 0.05


def test_the_tone_line_ignores_what_does_not_follow_it():
    random = np.random.default_rng(0)
    old = np.stack([random.uniform(20, 200, 600), *random.normal(0, 20, (2, 600))])
    new = old * [[0.7], [0.5], [0.5]] + [[15], [3], [-2]]
    new[0, :200], trusted = 210, (np.arange(600) >= 200).astype(np.float32)
    found = light.tone(new.astype(np.float32), old.astype(np.float32), trusted, *np.zeros((2, 600), np.float32))
    np.testing.assert_allclose(found, (0.7, 15, 0.5, 3, -2), rtol=0.02)  # the prior toward a plain gain pulls 1%


@pytest.mark.parametrize(("gain", "offset", "tint"), [(1, 0, 0), (0.7, 20, 4), (1.25, -10, -6)])
def test_undoing_the_light_gives_back_the_scene_and_an_object_in_it(gain, offset, tint):
    scene = texture(shape=(160, 240)).clip(40, 180)
    entered = scene.copy()
    entered[:, 60:90, 90:120] = np.array([50, 100, 160])[:, None, None]
    cells = as_bytes(ZERO + (entered - ZERO) * gain + np.array([offset, tint, -tint])[:, None, None])
    relit = IlluminationModel(as_bytes(scene)).undo(cells, half_size_features(cells))
    assert np.quantile(abs(relit.cells - entered), 0.999) < 4  # of the 25 levels or more that the light changed
    np.testing.assert_allclose(relit.ground, 16 + (scene[0] - 16) * gain + offset, atol=3)


def test_the_field_follows_soft_light_and_not_an_object():
    scene = texture(shape=(160, 240))
    y, x = np.indices(scene.shape[1:])
    gain = 0.8 + 0.25 * np.sin(x / 60) * np.cos(y / 70)
    picture = ZERO + (scene - ZERO) * gain
    picture[0, 60:110, 90:130] = 40
    cells = as_bytes(picture)
    change = IlluminationModel(as_bytes(scene)).undo(cells, half_size_features(cells)).cells[0] - scene[0]
    assert change[60:110, 90:130].mean() < -65
    change[60:110, 90:130] = 0
    assert np.quantile(abs(change), 0.99) < 6  # of the 45 levels that the light took


def test_exposures_are_found_though_objects_hide_most_of_every_sample():
    gains, samples = np.linspace(0.7, 1.3, 9), []
    for n, gain in enumerate(gains):
        picture = ZERO + (texture() - ZERO) * gain
        hidden = (np.arange(SHAPE[1]) + 11 * n) % 100 > 35
        picture[..., hidden] = texture(n + 1)[..., hidden] / 2 + 20
        samples.append(half_size_features(as_bytes(picture)))
    np.testing.assert_allclose(exposures(np.stack(samples)) * gains, 1, atol=0.1)  # half-hidden patches pull a little


def test_patch_distances_and_votes():
    random = np.random.default_rng(0)
    features = np.stack(
        [half_size_features(as_bytes(texture(n // 3) + random.normal(0, 2, (3, *SHAPE)))) for n in range(7)]
    )
    weighted = np.rint(features * np.array([0.5, 2, 2, 1, 1])[:, None, None])

    def pooled(values):
        return box(values.reshape(*values.shape[:-2], 18, 2, 25, 2).mean(axis=(-3, -1)))

    apart, textures = pooled(abs(weighted[:, None] - weighted).sum(2)), pooled(abs(weighted[:, 3:]).sum(1))
    found = Patches(features)
    np.testing.assert_allclose(np.moveaxis(found.distances(4), 2, 0), apart[4], atol=1e-3)
    np.testing.assert_allclose(found.between(1, 5), apart[1, 5], atol=1e-3)
    np.testing.assert_allclose(np.moveaxis(found.textures, 2, 0), textures, atol=1e-3)
    matches, support = (votes.mean(axis=(0, 1)) for votes in found.votes())
    assert matches[:6].min() > matches[6] + 1  # each has two twins, but the last has none
    assert support[:6].min() > 2 * support[6]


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

    mean = (pictures * kept[:, None]).sum(0) / kept.sum(0)
    offsets = (pictures - mean) * kept[:, None]
    pooled = box(np.einsum("niyx,njyx->ijyx", offsets, offsets)) / (box(kept.sum(0)) - 1)
    noise = np.moveaxis(pooled, (0, 1), (2, 3)) + np.diag([LUMA_NOISE, CHROMA_NOISE, CHROMA_NOISE]) ** 2
    lit, residual = (np.moveaxis(a, 0, 2)[..., None] for a in (LIGHT_NOISE * (mean - ZERO), frame - mean))
    plain, allowed = (
        np.sqrt(residual.mT @ np.linalg.solve(c, residual))[..., 0, 0] for c in (noise, noise + lit @ lit.mT)
    )
    np.testing.assert_allclose(sharp, plain, rtol=2e-3)  # float32 sums of squares near 255²
    calm = fitted.restless == 0
    np.testing.assert_allclose(usual[calm], allowed[calm], rtol=2e-3)
    assert (usual >= allowed * (1 - 2e-3)).all()


def test_a_plain_object_stands_out_on_ripples_that_span_its_colour():
    pictures = np.full((41, 3, 30, 30), 128, np.uint8)
    pictures[:, 0] = as_bytes(np.random.default_rng(0).normal(100, 25, (41, 30, 30)))
    pictures[40, 0, 8:22, 8:22] = 140
    fitted = colours.fit(pictures[:40], [colours.widened(p) for p in pictures[:40]], np.ones((40, 30, 30), bool))
    usual, sharp = colours.distances(pictures[40], colours.widened(pictures[40]), fitted)
    assert sharp[12:18, 12:18].max() < 2.5
    assert usual[12:18, 12:18].min() > 4


def test_settling_takes_the_mean_of_the_samples_that_agree():
    pictures = np.full((8, 3, 1, 3), 100, np.uint8)
    pictures[:, 0, 0, 0] = 9, 200, 202, 201, 199, 200, 198, 30  # something passes in the last sample
    pictures[:, 0, 0, 1] = 200, 200, 200, 200, 200, 60, 60, 60  # one sample short
    axes, mean = np.zeros((9, 1, 3), np.float32), np.zeros((3, 1, 3), np.float32)
    axes[[0, 2, 5]] = 0.5
    cells = np.arange(2)
    assert cells[: gaussians.settle(pictures, 4, cells, axes, 6, mean)].tolist() == [1]
    np.testing.assert_array_equal(mean[:, 0].T, [[200, 100, 100], [0, 0, 0], [0, 0, 0]])


@pytest.mark.parametrize(("size", "stride"), [(2, 1), (4, 1), (8, 2)])
def test_the_outline_follows_the_pixels(size, stride):
    y, x = np.indices((160, 240))
    truth = (y - 77) ** 2 + (x - 115) ** 2 < 50**2
    pixels = np.where(truth, 200, 70).astype(np.uint8)
    luma = as_bytes(pixels.reshape(160 // size, size, -1, size).mean(axis=(1, 3)))
    mask, truth = luma > 135, truth[stride // 2 :: stride, stride // 2 :: stride]
    blocky = np.kron(mask, np.ones((size // stride,) * 2, bool))
    assert (refined(mask, luma, np.full_like(luma, 70), pixels, size, stride) != truth).sum() < (
        blocky != truth
    ).sum() / 10


def test_with_no_contrast_the_outline_is_the_interpolated_mask():
    mask, flat = np.random.default_rng(0).random((9, 12)) < 0.5, np.full((36, 48), 90, np.uint8)
    smooth = ndimage.map_coordinates(mask.astype(float), (np.indices(flat.shape) + 0.5) / 4 - 0.5, order=1)
    found = refined(mask, flat[:9, :12].copy(), flat[:9, :12].copy(), flat, 4, 1)
    np.testing.assert_array_equal(found[2:-2, 2:-2], smooth[2:-2, 2:-2] > 0.5)
