"""The public geometry against pyRiemann, against NumPy and SciPy, and against its own laws."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.linalg
import scipy.stats
import xarray
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pyriemann.geometry import distance, geodesic, mean, tangentspace

from tensorbg import TensorbgError, geometry
from tensorbg_core.geometry.blocks import CHUNK

PEERS = {"log": "logeuclid", "affine": "riemann", "euclid": "euclid"}
LOG_ERROR = 1e-7  # promised for each eigenvalue's logarithm
CLOSE = 2e-6  # relative: a few logarithms of five eigenvalues each, and the affine mean's own 1e-6

all_metrics = pytest.mark.parametrize("metric", PEERS)
curved_metrics = pytest.mark.parametrize("metric", ["log", "affine"])
quick = settings(max_examples=15, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**32 - 1)


def rotations(rng, *shape, size=5):
    return np.linalg.qr(rng.normal(size=(*shape, size, size)))[0]


def moved(a, x):
    return a @ x @ a.mT


def tensors(seed, *shape, size=5, ratio=1e3):
    rng = np.random.default_rng(seed)
    return moved(rotations(rng, *shape, size=size), 100 * ratio ** rng.random((*shape, 1, size)) * np.eye(size))


def symmetric(seed, *shape, size=5):
    a = np.random.default_rng(seed).normal(size=(*shape, size, size))
    return a + a.mT


def spectral(function, a):
    values, vectors = np.linalg.eigh(a)
    return vectors * function(values)[..., None, :] @ vectors.mT


def frechet(a, direction):
    return np.array([scipy.linalg.expm_frechet(*pair)[1] for pair in zip(a, direction, strict=True)])


def slow_log_map(x, y, metric):
    if metric == "log":
        return frechet(spectral(np.log, x), spectral(np.log, y) - spectral(np.log, x))
    root = spectral(np.sqrt, x)
    return moved(root, spectral(np.log, moved(np.linalg.inv(root), y))) if metric == "affine" else y - x


def assert_close(found, expected, tolerance=CLOSE):
    """Each matrix, relative to its norm."""
    assert found.shape == expected.shape
    errors = np.linalg.norm(found - expected, axis=(-2, -1)) / np.linalg.norm(expected, axis=(-2, -1))
    assert errors.max() <= tolerance


@pytest.mark.parametrize("size", [1, 5])
@pytest.mark.parametrize("ratio", [1, 5, 100, 1e3, 1e4, 1e6, 1e9, 1e13])
def test_logarithm_keeps_its_tolerance(size, ratio):
    x = tensors(0, 500, size=size, ratio=ratio)
    rounding = 2e-15 * ratio  # which moves the least eigenvalue, in the oracle too
    assert abs(np.linalg.eigvalsh(geometry.logm(x) - spectral(np.log, x))).max() < LOG_ERROR + rounding


@pytest.mark.parametrize("scale", [1e-100, 1e-9, 1, 1e100])
def test_logarithm_of_matrices_that_need_no_reflection(scale):
    nearly = np.diag([1.0, 2, 3, 4, 5]) + 1e-160 * symmetric(0)
    grey = scipy.linalg.block_diag(np.zeros((2, 2)), np.full((3, 3), 255.0**2)) + 100 * np.eye(5)
    x = scale * np.stack([np.eye(5), np.diag([1e12, 1, 1e6, 1, 3]), nearly, grey])
    assert_allclose(geometry.logm(x), spectral(np.log, x), rtol=0, atol=LOG_ERROR)


@pytest.mark.parametrize("size", [1, 5])
def test_exponential_and_inverse(size):
    a, x = symmetric(1, 30, size=size) * np.geomspace(1e-6, 20, 30)[:, None, None], tensors(2, 30, size=size)
    assert_close(geometry.expm(a), spectral(np.exp, a), 1e-11)  # ten squarings double the rounding ten times
    assert_close(geometry.inverse(x), np.linalg.inv(x), 1e-12)  # rounding times the condition number


@pytest.mark.parametrize("values", [[0, 1, 2, 3, 7], [2, 2, 2, 2, 2], [1, 1, 1 + 1e-12, 5, 5], [-9, 0, 0, 3, 9]])
def test_differentials_even_at_equal_eigenvalues(values):
    turns = np.concatenate([rotations(np.random.default_rng(3), 8), [np.eye(5)]])
    a, direction = moved(turns, np.diag(values)), symmetric(4, 9)
    assert_close(geometry.dexpm(a, direction), frechet(a, direction), 1e-11)
    assert_close(geometry.dlogm(spectral(np.exp, a), frechet(a, direction)), direction)


def test_distances_by_hand():
    assert geometry.distance([[np.exp(3)]], [[1]]) == pytest.approx(3)
    assert geometry.distance([[np.exp(3)]], [[1]], "affine") == pytest.approx(3 / np.sqrt(2))
    x, y = np.eye(5), np.diag(np.exp([3.0, -4.0, 0, 0, 0]))
    assert geometry.distance(x, y) == pytest.approx(5)
    assert geometry.distance(x, y, "affine") == pytest.approx(5 / np.sqrt(2))
    assert geometry.distance(x, x + 1, "euclid") == pytest.approx(5)


@all_metrics
def test_agrees_with_pyriemann(metric):
    def peer(module, name):
        return getattr(module, f"{name}_{PEERS[metric]}")

    x, y = tensors(5, 2, 37)
    factor = np.sqrt(0.5) if metric == "affine" else 1
    assert_allclose(geometry.distance(x, y, metric), factor * peer(distance, "distance")(x, y), rtol=CLOSE)
    assert_close(geometry.geodesic(x, y, 0.3, metric), peer(geodesic, "geodesic")(x, y, 0.3))
    velocity = peer(tangentspace, "log_map")(y, x[0], C12=True)
    assert_close(geometry.log_map(x[0], y, metric), velocity)
    assert_close(
        geometry.exp_map(x[0], velocity / 2, metric), peer(tangentspace, "exp_map")(velocity / 2, x[0], Cm12=True)
    )
    samples = tensors(6, 6, 11, ratio=100)
    assert_close(geometry.mean(samples, metric, axis=1), peer(mean, "mean")(samples))


@all_metrics
def test_maps_agree_with_scipy(metric):
    x, y = tensors(7, 2, 21)
    velocity = slow_log_map(x, y, metric)
    assert_close(geometry.log_map(x, y, metric), velocity)
    assert_close(geometry.exp_map(x, velocity, metric), y)
    assert_close(geometry.geodesic(x, y, 1.5, metric), geometry.exp_map(x, 1.5 * velocity, metric))


def test_affine_distance_is_that_of_the_generalised_eigenvalues():
    x, y = tensors(8, 2, 21)
    values = np.array([scipy.linalg.eigvalsh(*pair) for pair in zip(x, y, strict=True)])
    assert_allclose(geometry.distance(x, y, "affine"), np.sqrt((np.log(values) ** 2).sum(axis=1) / 2), rtol=CLOSE)


@pytest.mark.parametrize("ratio", [10, 1e4, 1e8])
def test_affine_mean_is_where_the_gradient_vanishes(ratio):
    samples = tensors(9, 7, 13, ratio=ratio)
    whitener = spectral(lambda values: values**-0.5, geometry.mean(samples, "affine"))
    assert abs(spectral(np.log, moved(whitener, samples)).mean(axis=0)).max() < CLOSE


@all_metrics
def test_covariance_and_density(metric):
    samples = tensors(10, 60, 2, ratio=5)
    centre, spread = geometry.mean(samples, metric), geometry.covariance(samples, metric)
    rows, columns = np.triu_indices(5)
    for point in range(2):
        beta = slow_log_map(np.tile(centre[point], (60, 1, 1)), samples[:, point], metric)
        vectors = beta[:, rows, columns] * np.where(rows == columns, 1, np.sqrt(2))
        assert_close(spread[point], vectors.T @ vectors / 60)
        expected = scipy.stats.multivariate_normal(cov=spread[point]).logpdf(vectors)
        assert_allclose(geometry.log_density(samples, centre, spread, metric)[:, point], expected, rtol=CLOSE)
        assert_allclose(geometry.density(samples, centre, spread, metric)[:, point], np.exp(expected), rtol=100 * CLOSE)
    assert_close(geometry.covariance(samples.swapaxes(0, 1), metric, axis=-1, centre=centre), spread)


@all_metrics
@quick
@given(seed=seeds, t=st.floats(0, 1))
def test_laws_of_a_metric(metric, seed, t):
    x, y, z = tensors(seed, 3, 9)
    length = geometry.distance(x, y, metric)
    assert (geometry.distance(x, x, metric) < CLOSE).all()
    assert_allclose(geometry.distance(y, x, metric), length, rtol=CLOSE)
    assert (length <= geometry.distance(x, z, metric) + geometry.distance(z, y, metric)).all()
    assert_allclose(geometry.distance(x, geometry.geodesic(x, y, t, metric), metric) / length, t, atol=CLOSE)
    assert_close(geometry.mean([x, y], metric), geometry.geodesic(x, y, 0.5, metric))


@all_metrics
@quick
@given(seed=seeds, scale=st.floats(1e-3, 1e3))
def test_invariance(metric, seed, scale):
    """All metrics ignore rotations, the Log-Euclidean also scale, and the affine any change of basis."""
    samples, rng = tensors(seed, 4, 9), np.random.default_rng(seed + 1)
    a = rotations(rng) * {"euclid": 1, "log": scale, "affine": scale * rng.uniform(0.2, 5, 5)}[metric] @ rotations(rng)
    there = moved(a, samples)
    assert_allclose(geometry.distance(*there[:2], metric), geometry.distance(*samples[:2], metric), rtol=CLOSE)
    assert_close(geometry.mean(there[::-1], metric), moved(a, geometry.mean(samples, metric)))


@curved_metrics
@quick
@given(seed=seeds)
def test_inversion_and_determinants(metric, seed):
    samples = tensors(seed, 4, 9)
    inverses, centre = np.linalg.inv(samples), geometry.mean(samples, metric)
    assert_allclose(geometry.distance(*inverses[:2], metric), geometry.distance(*samples[:2], metric), rtol=CLOSE)
    assert_close(geometry.mean(inverses, metric), np.linalg.inv(centre))
    assert_allclose(np.linalg.slogdet(centre)[1], np.linalg.slogdet(samples)[1].mean(axis=0), rtol=0, atol=CLOSE)


def operations(metric):
    """Every function of two fields."""
    return [
        lambda x, y: geometry.distance(x, y, metric),
        lambda x, y: geometry.log_map(x, y, metric),
        lambda x, y: geometry.geodesic(x, y, 0.4, metric),
        lambda x, y: geometry.mean(np.stack(np.broadcast_arrays(x, y)), metric),
        lambda x, y: geometry.exp_map(x, np.asarray(y) / 1024, metric),
    ]


@all_metrics
@pytest.mark.parametrize("side", [0, 1])
def test_nan_passes_through_and_neighbours_do_not_matter(metric, side):
    calm = tensors(11, 2, 11, ratio=3)
    wild = calm.copy()
    wild[0, 1], wild[side, 2], wild[side, 9, 1, 3] = tensors(12, ratio=1e7), np.nan, np.nan
    others = [0, 3, 4, 5, 6, 7, 8, 10]
    for operation in operations(metric):
        found, expected = operation(*wild), operation(*calm)[others]
        assert np.isnan(found[2]).all() and np.isnan(found[9]).any()
        assert_allclose(found[others], expected, rtol=0, atol=CLOSE * abs(expected).max())


def test_what_the_models_store_is_exactly_independent_of_neighbours():
    a = symmetric(13, 11) * np.geomspace(1e-3, 10, 11)[:, None, None]
    for function, field in (geometry.expm, a), (geometry.inverse, tensors(14, 11)):
        assert_array_equal(function(field), [function(matrix) for matrix in field])


@all_metrics
def test_nan_passes_through_the_statistics(metric):
    samples = tensors(15, 40, 3, ratio=5)
    samples[7, 1] = np.nan
    spread = geometry.covariance(samples, metric)
    found = geometry.log_density(samples[0], geometry.mean(samples, metric), spread, metric)
    assert np.isnan(found).tolist() == np.isnan(spread).any(axis=(1, 2)).tolist() == [False, True, False]


@curved_metrics
@pytest.mark.parametrize("diagonal", [[1, 1, -7, 1, 1], [-7] * 5, [7, 7, 7, 7, 0], [0] * 5, [1, 1, np.inf, 1, 1]])
def test_other_matrices_are_refused(metric, diagonal):
    good = tensors(16, 11)
    bad = good.copy()
    bad[10] = np.diag(diagonal)
    *symmetrical, exp_map = operations(metric)
    calls = [(call, pair) for call in symmetrical for pair in [(good, bad), (bad, good), (bad, bad)]]
    for call, pair in [*calls, (exp_map, (bad, good))]:
        with pytest.raises(TensorbgError, match="not positive definite") as error:
            call(*pair)
        assert np.array2string(bad[10]).replace("\n", "") in str(error.value)


def test_matrices_too_far_apart_are_refused():
    x = np.diag([1e10, 1, 1, 1, 1])
    with pytest.raises(TensorbgError, match="differ too much"):
        geometry.distance(x, np.linalg.inv(x), "affine")


@all_metrics
def test_broadcasting_layouts_and_empty_fields(metric):
    x, y = tensors(17, 3, 1), tensors(18, 7)
    for operation in operations(metric):
        expected = operation(np.tile(x, (1, 7, 1, 1)), np.tile(y, (3, 1, 1, 1)))
        assert expected.shape[:2] == (3, 7)
        assert_array_equal(operation(x, y), expected)
        assert_array_equal(operation(np.triu(x), np.asfortranarray(np.triu(y))), expected)
        assert operation(x[0, 0], y[0]).shape == expected.shape[2:]
        assert operation(x, y[:0]).shape == (3, 0, *expected.shape[2:])
    assert geometry.covariance(np.empty((3, 0, 5, 5)), metric).shape == (0, 15, 15)
    assert x.flags.writeable and y.flags.writeable


@all_metrics
def test_fields_longer_than_one_pass(metric):
    few = tensors(19, 20, 7, ratio=10)
    order = np.arange(CHUNK + 3) % 7
    many = np.ascontiguousarray(few[:, order])
    assert_allclose(geometry.distance(*many[:2], metric), geometry.distance(*few[:2], metric)[order], rtol=CLOSE)
    assert_close(geometry.log_map(*many[:2], metric), geometry.log_map(*few[:2], metric)[order])
    for layout in many, few[:, order]:
        assert_close(geometry.mean(layout, metric), geometry.mean(few, metric)[order])


@all_metrics
def test_stored_fields_are_computed_in_float64(metric):
    stored = xarray.DataArray(geometry.to_components(tensors(20, 2, 3, 4)).astype(np.float32))
    single = geometry.from_components(stored)
    assert_array_equal(geometry.to_components(single), stored)
    for operation in operations(metric):
        assert_array_equal(operation(*xarray.DataArray(single)), operation(*single.astype(np.float64)), strict=True)
    assert geometry.coordinates(single).dtype == np.float64


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: geometry.distance(np.eye(5), np.eye(5), "riemann"), "use one of log, affine, euclid"),
        (lambda: geometry.logm(np.ones((4, 15))), "from_components"),
        (lambda: geometry.logm(np.eye(9)), "n up to 8"),
        (lambda: geometry.logm(np.eye(5, dtype=complex)), "real"),
        (lambda: geometry.distance(np.eye(5), np.eye(1)), "do not match"),
        (lambda: geometry.distance(tensors(0, 2), tensors(0, 3)), "do not match"),
        (lambda: geometry.mean(np.eye(5)), "no samples"),
        (lambda: geometry.mean(np.empty((0, 5, 5))), "no samples"),
        (lambda: geometry.from_components(np.ones(14)), "upper triangles"),
        (lambda: geometry.density(np.eye(5), np.eye(5), np.eye(5)), "expected covariances"),
        (lambda: geometry.density(np.eye(5), np.eye(5), np.zeros((15, 15))), "singular"),
        (lambda: geometry.density(tensors(0, 2), np.eye(5), np.tile(np.eye(15), (3, 1, 1))), "do not match"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises(TensorbgError, match=message):
        call()


def test_importing_the_package_does_not_load_the_geometry():
    subprocess.run([sys.executable, "-c", "import sys, tensorbg; assert 'numba' not in sys.modules"], check=True)
