"""The mathematics of lasting changes, against slow and obvious twins."""

import numpy as np
import pytest
from scipy import ndimage

from tensorbg_core.changes import view
from tensorbg_core.changes.light import Relighting, distance, gradients, picture_of
from tensorbg_core.changes.watcher import Watcher
from tensorbg_core.snapshots import snapshot_grid, snapshot_of_field

SHAPE = 30, 40
EVERYWHERE = np.ones(SHAPE, bool)
BAG = np.s_[12:16, 20:25]


def scene(seed=0):
    """Return a snapshot of a textured scene, in floats."""
    texture = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal((*SHAPE, 3)), (1.5, 1.5, 0))
    return np.array([120, 128, 128]) + texture * [90, 25, 25]


def with_bag(snapshot):
    snapshot = snapshot.copy()
    snapshot[BAG] = 40, 128, 128
    return snapshot


def watched(snapshots, lasting=3):
    watcher = Watcher(lasting)
    return [found for time, each in enumerate(snapshots) for found in watcher.see(time, np.rint(each).astype(np.uint8))]


def test_gradients_are_those_of_numpy_inside_the_border():
    plane = scene()[..., 0].astype(np.float32)
    np.testing.assert_allclose(gradients(plane)[:, 1:-1, 1:-1], np.stack(np.gradient(plane))[:, 1:-1, 1:-1])


def test_likeness_is_the_weighted_cosine_of_twice_the_angle_between_edges():
    pictures = [picture_of(scene(seed).astype(np.uint8))[0] for seed in (0, 1)]
    inner = ndimage.binary_erosion(EVERYWHERE)
    slopes = [np.stack(np.gradient(picture[0].astype(float)))[:, inner] for picture in pictures]
    first, second = (np.hypot(*each) ** 2 / (np.hypot(*each) ** 2 + view.WEAK_EDGE**2) for each in slopes)
    angles = np.arctan2(*slopes[0]) - np.arctan2(*slopes[1])
    expected = (first * second * np.cos(2 * angles)).sum() / np.linalg.norm(first) / np.linalg.norm(second)
    old, new = (view.edge_directions(picture, inner) for picture in pictures)
    assert view.likeness(old, new) == pytest.approx(expected, abs=1e-5)  # the rounding of float32
    assert view.likeness(old, view.edge_directions(-pictures[0], inner)) == pytest.approx(1)


def test_shifted_likenesses_are_those_of_each_shift_in_turn():
    random = np.random.default_rng(0)
    first, second = (random.standard_normal((2, 5, 7, 2), np.float32).view(np.complex64)[..., 0] for _ in range(2))
    expected = np.zeros(first.shape)
    for block, down, across in np.ndindex(first.shape):
        expected[block, down, across] = view.likeness(first[block], np.roll(second[block], (-down, -across), (0, 1)))
    np.testing.assert_allclose(view.shifted_likenesses(first, second), expected, atol=1e-6)


def test_relighting_takes_out_the_light_and_leaves_the_object():
    old = picture_of(scene().astype(np.uint8))[0]
    y, x = np.mgrid[: SHAPE[0], : SHAPE[1]]
    lit = np.stack([0.8 * old[0] + 0.01 * x - 0.0005 * y**2, 0.9 * old[1] + 0.05, old[2] - 0.03]).astype(np.float32)
    new = lit.copy()
    new[0][BAG] -= 0.7
    # The ridge holds the fit back a little. The least difference that counts is 0.08.
    assert distance(Relighting.between(old, new, EVERYWHERE)(old), lit).max() < 0.03


def test_a_fine_tensor_field_gives_the_colours_of_its_frame():
    colour = np.array([0, 0, 200, 100, 50])
    tensor = (np.outer(colour, colour) + 64 * np.eye(5))[np.triu_indices(5)].astype(np.float32)
    snapshot = snapshot_of_field(np.tile(tensor, (12, 16, 1)), 4, 64, snapshot_grid((48, 64), 4))
    luma = 0.299 * 200 + 0.587 * 100 + 0.114 * 50
    expected = 16 + luma * 219 / 255, 128 + (50 - luma) / 1.772 * 224 / 255, 128 + (200 - luma) / 1.402 * 224 / 255
    assert (snapshot == np.rint(expected)).all()


def test_a_bag_is_found_while_the_light_fades_and_someone_walks_past_it():
    snapshots = [with_bag(scene()) if 5 <= time < 14 else scene() for time in range(20)]
    snapshots[7][8:20, 18:28] = 200, 100, 150
    found = watched([(each - [0, 128, 128]) * 0.985**time + [0, 128, 128] for time, each in enumerate(snapshots)])
    assert [(each.kind, each.before_time) for each in found] == [("appeared", 4), ("disappeared", 13)]
    assert all(each.points.sum() == each.points[BAG].sum() == 20 for each in found)


def test_what_stays_too_briefly_is_no_change():
    snapshots = [with_bag(scene()) if 5 <= time < 9 else scene() for time in range(20)]
    assert watched(snapshots, lasting=3)
    assert not watched(snapshots, lasting=4)


def test_the_edge_of_a_shadow_is_told_from_a_thing_of_the_same_tone():
    def shaded(place):
        snapshot = scene() / 4 + [90, 96, 96]
        snapshot[place] = (snapshot[place] - [0, 128, 128]) * 0.6 + [0, 128, 128]
        return snapshot

    [crept] = watched(5 * [shaded(np.s_[15:, :18])] + 5 * [shaded(np.s_[15:, :21])])
    [left] = watched(5 * [shaded(np.s_[:0])] + 5 * [shaded(BAG)])
    assert crept.may_be_shadow
    assert not left.may_be_shadow


def half_covered(snapshot):
    return np.where(np.arange(SHAPE[1])[:, None] < 22, [30, 128, 128], snapshot)


def in_infrared(snapshot):
    """The lamp lights only the near ground, where things have other tones than by day."""
    y, x = np.mgrid[: SHAPE[0], : SHAPE[1]]
    lamp = np.exp(-((x - 20) ** 2 + (y - 27) ** 2) / 120)
    return np.stack([18 + lamp * (snapshot[..., 0] - 4 * (snapshot[..., 1] - 128)), *np.full((2, *SHAPE), 128)], -1)


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda each: (each - [0, 128, 128]) / 2 + [0, 128, 128], []),
        (in_infrared, []),
        (lambda each: np.full_like(each, 30), ["covered", "uncovered"]),
        (half_covered, ["covered", "uncovered"]),
        (lambda each: np.roll(each, 5, axis=1), ["turned", "turned"]),
        (lambda each: ndimage.rotate(each, 10, reshape=False, mode="mirror"), ["turned", "turned"]),
    ],
    ids=["dimmed", "infrared", "covered", "half covered", "panned", "twisted"],
)
def test_a_camera_that_loses_its_view(spoil, expected):
    found = watched([spoil(scene()) if 5 <= time < 10 else scene() for time in range(15)])
    assert [each.kind for each in found] == expected
    assert [(each.before_time, each.after_time) for each in found] == [(4, 5), (9, 10)][: len(expected)]
