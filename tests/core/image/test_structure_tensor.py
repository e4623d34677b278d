import numpy as np
import pytest

import scenes
from oracles import tensors
from tensorbg_core.geometry import rational_log
from tensorbg_core.image.structure_tensor import COMPONENTS, LARGEST_TRACE, StructureTensor
from tensorbg_core.image.tiles import Box
from tensorbg_core.simd.compiler import LANES

DEFAULTS = scenes.method("tensor-log")
SIGMA, EPSILON = DEFAULTS.sigma, DEFAULTS.epsilon


def field(picture, sigma=SIGMA, epsilon=EPSILON, stride=1, points=None):
    return StructureTensor(sigma, epsilon).field(
        picture, points or Box.whole(picture.shape[:2]).sampled(stride), stride
    )


def assert_tensors_agree(found, expected):
    """An entry is a float32 sum of some tens of products, none larger than the root of its two diagonal entries."""
    roots = np.sqrt(np.diagonal(expected, axis1=-2, axis2=-1))
    error = np.abs(tensors.symmetric(found) - expected) / (roots[..., :, None] * roots[..., None, :])
    assert error.max() < 1e-5


@pytest.mark.parametrize("kind", scenes.PICTURE_KINDS)
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (9, 64), (11, 131)])
def test_the_tensor_is_the_oracles_up_to_the_borders(kind, shape):
    picture = scenes.picture(kind, shape)
    assert_tensors_agree(field(picture), tensors.structure_tensor(picture, SIGMA, EPSILON))


@pytest.mark.parametrize(("sigma", "epsilon", "stride"), [(SIGMA, EPSILON, 4), (0.3, 1, 7), (1.5, 1000, 2)])
def test_other_windows_and_strides(sigma, epsilon, stride):
    picture = scenes.picture("random", (23, 66 * stride + 1))
    expected = tensors.structure_tensor(picture, sigma, epsilon)[::stride, ::stride]
    assert_tensors_agree(field(picture, sigma, epsilon, stride), expected)


@pytest.mark.parametrize("stride", [1, 4])
@pytest.mark.parametrize("points", [Box(0, 0, 1, 1), Box(2, 3, 5, 70), Box(5, 74, 6, 75)])
def test_part_of_a_field_has_the_bits_of_the_whole(points, stride):
    picture = scenes.picture("random", (22, 299))
    whole = field(picture, stride=stride)
    np.testing.assert_array_equal(field(picture, stride=stride, points=points), whole[points.slices])


def test_components_are_what_their_labels_say():
    y, x = np.indices((15, 15))
    ramp = (2 * x + 3 * y)[..., None] + [0, 10, 20]
    centre = dict(zip(COMPONENTS, field(ramp.astype(np.uint8))[7, 7], strict=True))
    expected = {"Ix_Ix": 4 + EPSILON, "Ix_Iy": 6, "Iy_Iy": 9 + EPSILON, "Ix_R": 2 * 35, "Ix_G": 2 * 45, "Iy_B": 3 * 55}
    assert {name: centre[name] for name in expected} == pytest.approx(expected, rel=1e-5)


def logarithm_error(triangles):
    """The largest Frobenius error of the mixture's logarithm."""
    triangles = np.resize(triangles, (-(-triangles.size // (15 * LANES)), LANES, 15)).astype(np.float32)
    blocks = np.ascontiguousarray(triangles.mT)
    out = np.full_like(blocks, np.nan)
    rational_log.log_blocks(blocks, rational_log.model_resolvents(EPSILON, EPSILON + LARGEST_TRACE), out)
    error = tensors.symmetric(out.mT) - tensors.apply(np.log, tensors.symmetric(triangles))
    return np.linalg.norm(error, axis=(-2, -1)).max()


@pytest.mark.parametrize("kind", scenes.PICTURE_KINDS)
def test_logarithm_of_a_pictures_tensors(kind):
    assert logarithm_error(field(scenes.picture(kind, (32, 48)))) < 0.01


@pytest.mark.parametrize("distinct", [1, 2, 5])
def test_logarithm_over_the_whole_range_and_with_equal_eigenvalues(distinct):
    rng = np.random.default_rng(distinct)
    values = EPSILON * (1 + LARGEST_TRACE / EPSILON) ** rng.random((2000, distinct))
    axes = np.linalg.qr(rng.normal(size=(2000, 5, 5))).Q
    assert logarithm_error(tensors.upper(axes * values[:, None, np.arange(5) % distinct] @ axes.mT)) < 0.01


@pytest.mark.parametrize("kind", scenes.PICTURE_KINDS)
def test_eigenvalues_stay_in_the_range_that_the_logarithm_is_fitted_to(kind):
    values = np.linalg.eigvalsh(tensors.symmetric(field(scenes.picture(kind, (16, 16)))))
    rounding = 1e-6 * LARGEST_TRACE
    assert EPSILON - rounding < values.min() <= values.max() < EPSILON + LARGEST_TRACE + rounding
