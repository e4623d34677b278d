import numpy as np
import pytest
from numba import njit

from tensorbg_core.simd import functions
from tensorbg_core.simd.compiler import CACHE_LINE, LANES, aligned, unrolled
from tensorbg_core.simd.lanes import clip, difference, dot, maximum, minimum, where


def evaluate(formulas, *inputs, dtype=None):
    """Compile `formulas`, which gives a list of lanes for the lanes of `inputs`, and return their values as rows."""
    counts = []

    @unrolled()
    def block(source, out):
        results = formulas(*source.read(len(inputs)))
        counts.append(len(results))
        out.write(results)

    @njit
    def run(source, out):
        for k in range(len(source)):
            block(source[k], out[k])

    source = np.stack([values.reshape(-1, LANES) for values in inputs], axis=1)
    out = np.zeros((len(source), 32, LANES), dtype or source.dtype)
    run(source, out)
    return out.transpose(1, 0, 2).reshape(32, -1)[: counts[0]]


def operands(dtype):
    rng = np.random.default_rng(0)
    if np.issubdtype(dtype, np.floating):
        a, b = rng.normal(0, 100, (2, 256)).astype(dtype)
    else:
        a, b = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (2, 256), dtype, endpoint=True)
    b[::5] = a[::5]
    return a, b


def shared(a, b):
    return [a + b, a - b, a * b, -a, 3 - a, 2 * a, a < b, a <= b, a > b, a >= b, ~(a < b) & (a > 9) | (b < 2)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_operations_round_as_numpys(dtype):
    def floats(a, b):
        return [*shared(a, b), a / b, 1 / a, abs(a), a * 0.1, dtype(0.3) * a]

    a, b = operands(dtype)
    found = evaluate(lambda a, b: [*floats(a, b), abs(a).call("sqrt"), a.call("rint"), clip(a, -5, 70)], a, b)
    np.testing.assert_array_equal(found, [*floats(a, b), np.sqrt(abs(a)), np.rint(a), np.clip(a, -5, 70)])


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32])
def test_integer_operations_wrap_as_numpys(dtype):
    def integers(a, b):
        return [*shared(a, b), a >> 3, a << 3, a & b, a | b, ~a]

    a, b = operands(dtype)
    found = evaluate(lambda a, b: [*integers(a, b), minimum(a, b), maximum(a, b), difference(a, b)], a, b)
    distance = np.abs(a.astype(np.int64) - b).astype(dtype)
    np.testing.assert_array_equal(found, [*integers(a, b), np.minimum(a, b), np.maximum(a, b), distance])


def test_a_product_and_a_sum_are_rounded_once():
    a, b = operands(np.float32)
    c = a * b
    lost = a.astype(float) * b - c  # exact, and zero if the product is rounded first
    assert lost.any()
    found = evaluate(lambda a, b, c: [a * b - c, c - a * b, -c + a * b, dot([c, a], [-1, b])], a, b, c)
    np.testing.assert_array_equal(found, [lost, -lost, lost, lost])


def test_nan_fails_comparisons_and_gives_way_to_the_second_operand():
    nan = np.full(LANES, np.nan, np.float32)
    found = evaluate(lambda x: [x < 1, x >= 1, minimum(x, 2), maximum(x, 3), clip(x, 4, 5), where(x > 0, x, 6)], nan)
    np.testing.assert_array_equal(found.T, [[0, 0, 2, 3, 4, 6]] * LANES)


def test_conversions_and_picking():
    a, b = operands(np.float32)
    found = evaluate(
        lambda a, b: [
            a.astype(np.int16),
            a.astype(np.int32).astype(np.uint8).astype(np.float32),
            a.view(np.int32),
            a.pick(range(1, 2 * LANES, 2), b),
        ],
        a,
        b,
        dtype=np.float64,
    )
    odd = np.hstack([a.reshape(-1, LANES), b.reshape(-1, LANES)])[:, 1::2].ravel()
    np.testing.assert_array_equal(found, [np.trunc(a), np.trunc(a) % 256, a.view(np.int32), odd])


def test_memory_follows_strides_and_a_condition_returns_as_bits():
    @unrolled(4)
    def gather(source, row, out):
        lanes = source.at(row, 2).load(1, 3)
        out.after(1).store(lanes, 1)
        return lanes > 46

    source, out = np.arange(120, dtype=np.int16).reshape(6, 20)[::2], np.zeros(10, np.float32)
    assert njit(lambda source, out: gather(source, 1, out))(source, out) == 0b1100
    assert out.tolist() == [0, 0, 0, 0, 0, 43, 46, 49, 52, 0]


def test_branching_on_lanes_is_refused():
    with pytest.raises(TypeError, match="use where"):
        evaluate(lambda x: [x if x > 0 else -x], np.zeros(LANES, np.float32))


def test_log_is_good_to_a_millionth():
    x = np.concatenate([np.geomspace(1e-37, 1e38, 4096), np.linspace(0.5, 2, 4096)]).astype(np.float32)
    found = evaluate(lambda x: [functions.log(x)], x)[0]
    np.testing.assert_allclose(found, np.log(x.astype(float)), atol=1e-6, rtol=2**-23)  # and float32's own rounding


def test_exp_is_good_to_a_ten_thousandth():
    x = np.linspace(-80, 80, 2**14, dtype=np.float32)
    np.testing.assert_allclose(evaluate(lambda x: [functions.exp(x)], x)[0], np.exp(x.astype(float)), rtol=1e-4)


def test_the_score_is_bounded_for_any_ratio():
    ratios, scores = [0, np.nan, -1, 1e-30, 1, np.e, 1e30, np.inf], [-64, -64, -64, -64, 0, 32, 64, 64]
    found = evaluate(lambda x: [functions.log_score(x)], np.array(ratios * LANES, np.float32))[0]
    np.testing.assert_allclose(found, scores * LANES, atol=32e-6)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_aligned_arrays_start_on_a_cache_line(dtype):
    for array in [aligned((3, size), dtype) for size in range(1, 20)]:
        assert array.ctypes.data % CACHE_LINE == 0
        assert array.dtype == dtype
        assert not array.any()
