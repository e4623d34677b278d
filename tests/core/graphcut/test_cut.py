import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from oracles import cuts
from tensorbg_core.graphcut import seams
from tensorbg_core.graphcut.cut import MAX_SCORE, MAX_SMOOTH, Cutter
from tensorbg_core.image.tiles import Box, split


def cut(scores, smooth):
    return Cutter(scores.shape, smooth).cut(scores)


def blobs(rng, shape, smooth):
    field = gaussian_filter(rng.normal(size=shape), 3, mode="wrap")
    return smooth * (8 * field + rng.normal(0, 0.5, shape))


KINDS = {
    "noise": lambda rng, shape, smooth: rng.normal(0, 2 * smooth, shape),
    "faint": lambda rng, shape, smooth: rng.integers(-1, 2, shape),
    "ties": lambda rng, shape, smooth: smooth * rng.integers(-3, 4, shape),
    "specks": lambda rng, shape, smooth: np.where(rng.random(shape) < 0.1, 5 * smooth, -(smooth // 3)),
    "extreme": lambda rng, shape, smooth: rng.choice([-MAX_SCORE, 0, MAX_SCORE], shape),
    "blobs": blobs,
}


def generate(kind, rng, shape, smooth):
    return np.clip(np.rint(KINDS[kind](rng, shape, smooth)), -MAX_SCORE, MAX_SCORE).astype(np.int16)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("smooth", [1, 3, 48, MAX_SMOOTH])
def test_the_cut_is_the_smallest_minimiser(kind, smooth):
    rng = np.random.default_rng(smooth)
    for shape in [(1, 1), (1, 70), (70, 1), (5, 31), (5, 32), (5, 33), *rng.integers(2, 70, (20, 2)).tolist()]:
        scores = generate(kind, rng, shape, smooth)
        mask = cut(scores, smooth)
        assert cuts.energy(mask, scores, smooth) == cuts.energy(cuts.some_minimiser(scores, smooth), scores, smooth)
        np.testing.assert_array_equal(mask, cuts.smallest_minimiser(scores, smooth))


@pytest.mark.parametrize("seed", range(10))
def test_against_every_set(seed):
    scores = np.random.default_rng(seed).integers(-3, 4, (3, 3))
    np.testing.assert_array_equal(cut(scores, 1), cuts.smallest_of_all_sets(scores, 1))


@pytest.mark.parametrize("weight", [2, 10, 35])
def test_the_cut_is_a_level_set_of_the_total_variation_solution(weight):
    picture = np.random.default_rng(weight).integers(-60, 60, (6, 7))
    picture[1:5, 2:6] += 110
    solution = cuts.total_variation(picture.astype(float), weight)
    for threshold in range(-60, 170, 3):
        # The solution's values are fractions with denominators up to 42, so this margin only settles ties.
        np.testing.assert_array_equal(cut(picture - threshold, weight), solution > threshold + 1e-6)


def test_a_pixel_must_more_than_pay_for_its_outline():
    scores = np.full((3, 7), -100)
    scores[1, 1], scores[1, 3], scores[0, 6] = 40, 41, 21  # the frame's border costs nothing
    assert np.argwhere(cut(scores, 10)).tolist() == [[0, 6], [1, 3]]


def test_without_smoothing_the_cut_is_a_threshold():
    assert cut(np.array([[-1, 0, 1]]), 0).tolist() == [[False, False, True]]


@pytest.mark.parametrize("kind", ["noise", "faint"])
def test_large_hard_pictures(kind):
    scores = generate(kind, np.random.default_rng(0), (150, 200), 16)
    np.testing.assert_array_equal(cut(scores, 48), cuts.smallest_minimiser(scores, 48))


@pytest.mark.parametrize("score", [-MAX_SCORE, -1, 0, 1, MAX_SCORE])
def test_large_even_pictures(score):
    assert (cut(np.full((1080, 1920), score), 48) == (score > 0)).all()


@pytest.mark.parametrize("corner", [0, 1])
def test_one_pixel_decides_a_wide_area_at_the_threshold(corner):
    scores = np.zeros((300, 400), int)
    scores[0, 0], scores[-1, -1] = 30 + corner, -30
    assert (cut(scores, 48) == bool(corner)).all()


def test_a_cutter_remembers_nothing():
    rng, cutter = np.random.default_rng(0), Cutter((23, 64), 12)
    for kind in [*KINDS] * 5:
        scores = generate(kind, rng, (23, 64), 12)
        np.testing.assert_array_equal(cutter.cut(scores), cuts.smallest_minimiser(scores, 12))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("smooth", [5, MAX_SMOOTH])
def test_a_bracket_holds_the_outside_at_background_and_at_foreground(kind, smooth):
    rng = np.random.default_rng(0)
    for shape in (1, 1), (1, 9), (14, 33):
        scores = generate(kind, rng, shape, smooth)
        found = Cutter(shape, smooth).bracket(scores, [np.s_[0, :], np.s_[:, 0], np.s_[-1, :], np.s_[:, -1]])
        for mask, outside in zip(found, (-MAX_SCORE, MAX_SCORE), strict=True):
            expected = cuts.smallest_minimiser(np.pad(scores, 1, constant_values=outside), smooth)
            np.testing.assert_array_equal(mask, expected[1:-1, 1:-1])


def tiled(scores, tile, margin, smooth):
    """The joined mask, and the one that the same haloed tiles give if they are simply cut and pasted."""
    shape = scores.shape
    tiles, pieces, pasted = split(shape, tile), [], np.zeros(shape, bool)
    for box in tiles:
        haloed = box.grown(margin).clipped(Box.whole(shape))
        pieces.append(seams.TileCutter(box, haloed, shape, smooth)(scores[haloed.slices]))
        pasted[box.slices] = cut(scores[haloed.slices], smooth)[box.within(haloed).slices]
    return seams.join(shape, tiles, pieces, smooth), pasted


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("tile", [(100, 100), (16, 16), (13, 22), (1, 45), (27, 2)], ids=str)
@pytest.mark.parametrize(("margin", "smooth"), [(0, 6), (2, MAX_SMOOTH), (seams.HALO, 6), (1, 0)])
def test_joined_tiles_are_the_whole_frames_cut(kind, tile, margin, smooth):
    scores = generate(kind, np.random.default_rng(1), (27, 45), smooth or 6)
    joined, _ = tiled(scores, tile, margin, smooth)
    np.testing.assert_array_equal(joined, cuts.smallest_minimiser(scores, smooth))


@pytest.mark.parametrize("tile", [(20, 20), (7, 33), (50, 3)], ids=str)
def test_seams_that_need_repair(tile):
    """A bar that just fails to pay for its sides lives on a strong end, far beyond any tile's halo."""
    scores = np.full((50, 160), -64, np.int16)
    scores[20:24] = 24
    scores[20:24, :3] = 64
    scores[30:34, 150:] = 64
    joined, pasted = tiled(scores, tile, seams.HALO, 48)
    expected = cuts.smallest_minimiser(scores, 48)
    assert expected[20:24].all()
    assert (pasted != expected).any()
    np.testing.assert_array_equal(joined, expected)
