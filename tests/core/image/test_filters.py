import numpy as np
import pytest
from scipy import ndimage

from tensorbg_core.image import filters
from tensorbg_core.image.components import USUAL_RUNS, Components
from tensorbg_core.image.filter_kernels import slopes

shapes = pytest.mark.parametrize("shape", [(1, 1), (2, 37), (29, 1), (23, 70), (9, 64)], ids=str)


@shapes
@pytest.mark.parametrize("size", [1, 2, 3, 4, 6, 16, 24])
def test_shrinking_takes_block_means(shape, size):
    picture = np.random.default_rng(0).choice(np.array([0, 7, 254, 255], np.uint8), shape, p=[0.1, 0.1, 0.1, 0.7])
    padded = np.pad(picture, [(0, -length % size) for length in shape], "edge")
    expected = padded.reshape(len(padded) // size, size, -1, size).mean(axis=(1, 3))
    for source in picture, picture.astype(np.float32):
        np.testing.assert_allclose(filters.shrink(source, size), expected, rtol=1e-6)
    rounded = np.empty(expected.shape, np.uint8)
    filters.shrink_bytes(picture, size, rounded)
    np.testing.assert_allclose(rounded, expected, atol=0.5001)


@shapes
@pytest.mark.parametrize("depth", [(), (5,)], ids=str)
@pytest.mark.parametrize("radius", [1, 3])
def test_blur_is_a_box_filter(shape, depth, radius):
    picture = np.random.default_rng(0).random(shape + depth)
    expected = ndimage.uniform_filter(picture, 2 * radius + 1, mode="nearest", axes=(0, 1))
    np.testing.assert_allclose(filters.blur(picture, radius), expected, rtol=1e-5)


@shapes
def test_slopes_are_central_differences(shape):
    picture = np.random.default_rng(0).integers(0, 256, shape).astype(np.float32)
    found = np.full((2, *shape), np.nan, np.float32)
    slopes(picture, *found)
    across, down = (ndimage.correlate1d(picture, [-0.5, 0, 0.5], axis, mode="nearest") for axis in (1, 0))
    across[:, [0, -1]] = 0
    np.testing.assert_array_equal(found, [across, down])


@shapes
@pytest.mark.parametrize("radius", [1, 2])
def test_dilation_and_erosion(shape, radius):
    mask, side = np.random.default_rng(0).random(shape) < 0.04, 2 * radius + 1
    np.testing.assert_array_equal(filters.dilate(mask, radius), ndimage.maximum_filter(mask, side, mode="nearest"))
    np.testing.assert_array_equal(filters.erode(~mask, radius), ndimage.minimum_filter(~mask, side, mode="nearest"))


@shapes
@pytest.mark.parametrize("density", [0, 0.3, 0.6, 1])
def test_regions_are_those_of_scipy(shape, density):
    random = np.random.default_rng(0)
    mask, values = random.random(shape) < density, random.random(shape).astype(np.float32)
    labels, count = ndimage.label(mask)
    regions = Components(mask)
    assert regions.count == count
    np.testing.assert_array_equal(regions.areas, np.bincount(labels.ravel())[1:])
    np.testing.assert_allclose(regions.sums(values), np.bincount(labels.ravel(), values.ravel())[1:])
    regions.paint(mask, np.arange(count) % 2 == 0, False)
    np.testing.assert_array_equal(mask, (labels > 0) & (labels % 2 == 0))


@pytest.mark.parametrize("stride", [1, 2, 3, 4, 5, 8, 16])
@pytest.mark.parametrize("shape", [(1, 1), (16, 32), (17, 35)], ids=str)
def test_enlarging_fills_each_cells_square_or_takes_the_nearest_cell(stride, shape):
    cells = np.random.default_rng(0).random([len(range(0, side, stride)) for side in shape]) < 0.5
    squares = np.kron(cells, np.ones((stride, stride), bool))[: shape[0], : shape[1]]
    np.testing.assert_array_equal(filters.enlarge(cells, stride, shape), squares)
    nearest = [abs(np.arange(side)[:, None] - np.arange(0, side, stride)).argmin(axis=1) for side in shape]
    np.testing.assert_array_equal(filters.enlarge(cells, stride, shape, (stride - 1) // 2), cells[np.ix_(*nearest)])


@pytest.mark.parametrize("size", filters.WORD_SIZES)
@pytest.mark.parametrize("columns", [16, 37])
def test_whole_squares_of_bytes_are_averaged_exactly(size, columns):
    picture = np.random.default_rng(0).integers(0, 256, (5 * size, columns * size), np.uint8)
    picture[:size] = 255
    means = np.empty((5, columns), np.uint8)
    filters.shrink_bytes(picture, size, means)
    np.testing.assert_array_equal(means, np.floor(picture.reshape(5, size, -1, size).mean(axis=(1, 3)) + 0.5))


def test_a_mask_with_more_runs_than_usual_is_labelled_whole():
    mask = np.random.default_rng(0).random((300, 400)) < 0.5
    found, (labels, count) = Components(mask), ndimage.label(mask)
    assert len(found.runs) > USUAL_RUNS
    assert (found.count, found.areas.tolist()) == (count, np.bincount(labels.ravel())[1:].tolist())
