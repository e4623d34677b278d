"""The evidence and the integer network, against independent NumPy, and on other processors."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from scenes import as_bytes
from tensorbg_core.methods.lookahead.schedule import Schedule
from tensorbg_core.methods.lookahead.score.evidence import EvidenceSource
from tensorbg_core.methods.lookahead.score.evidence_kernels import PLANES
from tensorbg_core.methods.lookahead.score.network import LAYERS, UNSCORED, Network, read_weights, write_weights
from tensorbg_core.methods.lookahead.score.network_kernels import LARGEST_FEATURE, PLANAR_RUN
from tensorbg_core.methods.lookahead.settings import WEIGHTS_FILE, Lookahead
from training.examples import all_planes

SHAPE = 45, 70


def oracle_scores(weights, planes, blocks):
    """The network on whole arrays of int64."""

    def scored(side):
        return np.kron(blocks, np.ones((side, side), bool))[..., None]

    def convolved(features, layer, stride):
        size = len(layer.weights)
        padded = np.pad(features, (((size - 1) // 2,) * 2,) * 2 + ((0, 0),))
        windows = sliding_window_view(padded, (size, size), (0, 1))[::stride, ::stride]
        return (np.einsum("yxcij,ijco->yxo", windows, layer.weights.astype(np.int64)) + layer.bias) >> layer.shift

    features, kept = planes.astype(np.int64), {}
    for shape, layer in zip(LAYERS, weights, strict=False):
        features = convolved(features, layer, shape.stride).clip(-LARGEST_FEATURE, LARGEST_FEATURE) * scored(shape.side)
        if shape.rectified:
            kept[shape.side] = features = features.clip(0)
        else:
            features = (kept[2 * shape.side][..., : shape.outputs] + features.repeat(2, 0).repeat(2, 1)).clip(
                0, LARGEST_FEATURE
            )
    return np.where(scored(16), convolved(features, weights[-1], 1).clip(-127, 127), UNSCORED)[..., 0]


def test_the_network_is_exact_and_remembers_nothing_of_earlier_frames():
    random, weights = np.random.default_rng(0), read_weights(WEIGHTS_FILE)
    network, seen = Network(weights, SHAPE), set()
    for share, most in (1, 256), (0.5, 256), (0.3, 120), (0, 256), (0.7, 170):
        planes, blocks = random.integers(0, most, (48, 80, len(PLANES))), random.random((3, 5)) < share
        runs = planes.reshape(48, -1, PLANAR_RUN, len(PLANES) // 2, 2).swapaxes(2, 3)
        network.inputs.view(np.int16)[:] = runs.reshape(planes.shape)
        scores = network.score(blocks)
        np.testing.assert_array_equal(scores, oracle_scores(weights, planes, blocks)[: SHAPE[0], : SHAPE[1]])
        seen.update(scores.ravel().tolist())
    assert len(seen) > 50  # not everything was clipped


def test_no_input_can_overflow_the_shipped_weights():
    for layer in read_weights(WEIGHTS_FILE):
        largest = LARGEST_FEATURE * np.abs(layer.weights.astype(np.int64)).sum(axis=(0, 1, 2)) + np.abs(layer.bias)
        assert largest.max() < 2**31


def test_the_weights_are_small_and_named_in_the_version():
    assert WEIGHTS_FILE.stat().st_size < 200_000
    assert Lookahead.version.endswith(hashlib.sha256(WEIGHTS_FILE.read_bytes()).hexdigest()[:8])


def test_the_trained_network_and_the_integer_one_agree():
    torch = pytest.importorskip("torch", reason="PyTorch is in the optional group `training`")
    from training.network import Scorer, to_integers

    torch.manual_seed(0)
    random, scorer = np.random.default_rng(0), Scorer()
    planes, blocks = random.integers(0, 256, (2, 48, 80, len(PLANES)), np.uint8), random.random((2, 1, 3, 5)) < 0.7
    arguments = torch.from_numpy(planes), torch.from_numpy(blocks).float()
    with torch.no_grad():
        scorer.last.weight *= 5
        for _ in range(20):  # so that the normalisations have something to fold in
            scorer(*arguments)
        expected = 16 * scorer.eval()(*arguments)[0].numpy()
    scores = oracle_scores(to_integers(scorer), planes[0], blocks[0, 0])
    compared = (scores != UNSCORED) & (abs(expected) < 120)
    assert expected[compared].std() > 10
    np.testing.assert_allclose(scores[compared], expected[compared], atol=2)  # an eighth of a unit of log-odds


def scene():
    y, x = np.indices(SHAPE)
    return np.stack([110 + 30 * np.sin(x / 3) * np.cos(y / 4), 120 + 0 * x, 140 + 0 * x])


def evidence_for(frame, before=None, after=None, **settings):
    """The samples show the scene with no noise, and nothing is aligned."""
    samples = dict.fromkeys(range(0, 400, 10), as_bytes(scene()))
    source = EvidenceSource(samples, Lookahead(without="light,shake", **settings), Schedule(400, 10, 100, 3))
    frames = {205: frame, 202: before, 208: after}
    return source.evidence(205, {number: as_bytes(cells) for number, cells in frames.items() if cells is not None})


def planes_of(evidence):
    return dict(zip(PLANES, np.moveaxis(all_planes(evidence)[: SHAPE[0], : SHAPE[1]].astype(int), 2, 0), strict=True))


def assert_rises_with(plane, quantity):
    """The plane is a rising function of the quantity. Each plane's own curve is no part of its meaning."""
    ordered = plane.ravel()[np.argsort(quantity.ravel(), kind="stable")]
    assert (np.maximum.accumulate(ordered) - ordered).max() <= 1
    assert np.ptp(plane) > 20


def test_the_planes_measure_what_they_are_named_for():
    random, old = np.random.default_rng(0), as_bytes(scene()).astype(float)
    new, before, after = (old + random.integers(-25, 26, old.shape) for _ in range(3))
    planes = planes_of(evidence_for(new, before, after))

    def apart(first, second):
        return np.tensordot([1, 2, 2], abs(first - second), 1)

    def edge(luma):
        return sum(abs(gradient) for gradient in np.gradient(np.pad(luma, 1, "edge")))[1:-1, 1:-1]

    nearby = sliding_window_view(np.pad(old[0], 2, "edge"), (5, 5))
    quantities = {
        "sharp_distance": (((new - old) / np.array([2.75, 1.6, 1.6])[:, None, None]) ** 2).sum(axis=0),
        "brightening": new[0] - old[0],
        "ratio": (new[0] - 8) / (old[0] - 8),
        "chroma_change": abs(new - old)[1:].sum(axis=0),
        "edge": edge(new[0]),
        "background_edge": edge(old[0]),
        "least_motion": np.minimum(apart(new, before), apart(new, after)),
        "most_motion": np.maximum(apart(new, before), apart(new, after)),
        "novelty": apart(new, old),
        "background_novelty": apart(new, old),
        "beyond_sway": abs(new[0] - new[0].clip(nearby.min(axis=(2, 3)), nearby.max(axis=(2, 3)))),
        "brightness": old[0],
    }
    for name, quantity in quantities.items():
        assert_rises_with(planes[name], quantity)


def test_a_colour_that_keeps_returning_is_told_from_one_that_stays_for_a_while():
    """Three squares take the same colour: in every third sample, in a run of eight, and in none."""
    places = {"flag": np.s_[8:20, 4:16], "visitor": np.s_[8:20, 28:40], "newcomer": np.s_[8:20, 52:64]}

    def picture(*names):
        cells = as_bytes(scene())
        for name in names:
            cells[0][places[name]] = 220
        return cells

    shown = {"flag": range(0, 24, 3), "visitor": range(2, 10)}
    samples = {10 * n: picture(*(name for name, times in shown.items() if n in times)) for n in range(24)}
    source = EvidenceSource(samples, Lookahead(without="light,shake,scenes"), Schedule(240, 10, 100, 3))
    planes = planes_of(source.evidence(225, {225: picture(*places)}))

    def typical(plane):
        return {name: np.median(planes[plane][place]) for name, place in places.items()}

    # The last three samples are too close in time to be searched, which leaves the flag seven turns.
    switches = {"flag": 14, "visitor": 2, "newcomer": 0}
    assert typical("returns") == {name: int(255 * count / (count + 5)) for name, count in switches.items()}
    assert typical("novelty")["visitor"] == 0
    assert min(typical("background_novelty")[name] for name in ("visitor", "newcomer")) > 200


def test_a_shadow_has_no_tint_and_no_new_edges_but_a_plain_object_has():
    dark = np.array([8, 128, 128])[:, None, None]
    shadow = planes_of(evidence_for(dark + 0.5 * (scene() - dark)))
    thing = planes_of(evidence_for(0 * scene() + [[[60]], [[135]], [[120]]]))
    for name in "tint", "new_edge":
        assert 3 * shadow[name].mean() < thing[name].mean()


def test_doubling_the_sensitivity_gives_the_evidence_of_twice_the_contrast():
    old = as_bytes(scene()).astype(float)
    change = np.random.default_rng(0).integers(-12, 13, old.shape)
    faint, strong = evidence_for(old + change, old, sensitivity=2), evidence_for(old + 2 * change, old)
    np.testing.assert_array_equal(all_planes(faint), all_planes(strong))


def test_only_blocks_near_a_difference_are_scored():
    frame = scene() + np.random.default_rng(0).normal(0, 1, (3, *SHAPE))
    assert not evidence_for(frame).blocks().any()
    frame[0, 23:25, 45:47] += 18
    assert np.argwhere(evidence_for(frame).blocks()).tolist() == [[1, 2], [1, 3]]


DIGEST = """
import hashlib, numpy as np, tensorbg
from weather import scene
masks = np.stack([tensorbg.segment(scene(name).frames[:40], workers=1) for name in ("wind", "shake", "clouds")])
print(masks.sum(), hashlib.sha256(masks.tobytes()).hexdigest())
"""


def test_a_processor_with_no_vector_extensions_gives_the_same_masks():
    def digest(**environment):
        tests = Path(__file__).parents[2]
        environment = os.environ | environment | {"PYTHONPATH": os.pathsep.join([str(tests), str(tests.parent)])}
        return subprocess.run([sys.executable, "-c", DIGEST], env=environment, check=True, capture_output=True).stdout

    usual = digest()
    assert int(usual.split()[0]) > 10_000
    assert usual == digest(NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")


def test_weights_for_other_evidence_are_refused(tmp_path):
    first, *rest = read_weights(WEIGHTS_FILE)
    write_weights(tmp_path / "old.npz", (first._replace(weights=first.weights[:, :, :20]), *rest))
    with pytest.raises(ValueError, match="train them again"):
        read_weights(tmp_path / "old.npz")
