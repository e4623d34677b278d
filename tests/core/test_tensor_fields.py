"""What the stored tensor fields show, and what they hide."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from numcodecs import Zstd
from scipy import ndimage

import scenes
import tensorbg
from clips import write_video
from oracles import tensors
from tensorbg_core.detector import Detector
from tensorbg_core.methods import METHODS
from tensorbg_core.settings import Settings
from tensorbg_core.warmup import WarmupClip
from tensorbg_storage.footage.arrays import ArrayFootage

SHAPE = 64, 96
IGNORED = np.s_[:, 15:31, 21:45]  # odd edges, which cut through samples of chroma
IGNORE = {"window": "21,15 45,15 45,31 21,31"}
DETAILS = {
    "coarse": {"tensor_detail": "coarse", "tensor_every": 3},
    "fine": {"tensor_stride": 1, "tensor_every": 3},
}


def twin_clips():
    """Two clips that differ only inside the ignored region, and there as much as they can."""
    first = scenes.busy_scene(7, SHAPE)
    second = first.copy()
    first[IGNORED], second[IGNORED] = (255, 0, 255), scenes.picture("saturated", (16, 24))
    return first, second


def fields_of(frames, name="gmm", tile=None, **options):
    results = scenes.detect(name, ArrayFootage(frames), tile, **options)
    return {key: np.array([each.fields[key] for each in results if each.fields]) for key in results[0].fields}


@pytest.mark.parametrize("detail", DETAILS)
@pytest.mark.parametrize(
    ("name", "options"), [*((name, {}) for name in METHODS), ("tensor-euclid", {"stride": 12, "sigma": 0.3})], ids=str
)
def test_nothing_of_an_ignored_region_reaches_a_field(name, options, detail):
    first, second = (fields_of(clip, name, ignore=IGNORE, **options, **DETAILS[detail]) for clip in twin_clips())
    np.testing.assert_equal(first, second)
    for field in first.values():
        assert np.isfinite(field[:, -1]).all()
        assert np.isfinite(field[:, :, -1]).all()


@pytest.mark.parametrize(("pix_fmt", "detail"), [("yuv420p", "fine"), ("yuv420p", "coarse"), ("yuv411p", "fine")])
def test_nor_does_it_through_the_chroma_of_a_video(tmp_path, pix_fmt, detail):
    stores = []
    for number, clip in enumerate(twin_clips()):
        video = write_video(tmp_path / f"{number}.mkv", clip, codec="ffv1", pix_fmt=pix_fmt)
        options = {"method": "tensor-euclid", "ignore": {"window": [21, 15, 45, 31]}, "workers": 1, **DETAILS[detail]}
        stores.append(tensorbg.run(video, tmp_path / f"{number}.zarr", **options))
    for name in "tensor", "background_tensor":
        np.testing.assert_array_equal(stores[0][name], stores[1][name])
        assert np.isfinite(stores[0][name][:, -1]).all()


def test_fine_points_away_from_an_ignored_region_keep_their_values():
    frames = twin_clips()[0]
    whole, hidden = (fields_of(frames, tensor_stride=1, ignore=ignore)["tensor"] for ignore in ({}, IGNORE))
    kept = np.isfinite(hidden)
    assert kept.mean() > 0.7
    np.testing.assert_array_equal(hidden[kept], whole[kept])


def test_a_coarse_field_is_the_structure_tensor_over_a_wide_window():
    noise = np.random.default_rng(0).normal(size=(*SHAPE, 3))
    picture = scenes.as_bytes(128 + 900 * ndimage.gaussian_filter(noise, (6, 6, 0)))
    found = fields_of(picture[None])["tensor"][0]
    fine = tensors.upper(tensors.structure_tensor(picture, 0.7, 100))
    window = np.repeat([1, 2, 1], 8) / 32
    expected = ndimage.correlate1d(ndimage.correlate1d(fine, window, 0), window, 1)[::8, ::8]
    np.testing.assert_allclose(found[2:-1, 2:-1], expected[2:-1, 2:-1], atol=8.1, rtol=0)  # it is rounded to 16


@pytest.mark.parametrize("name", ["tensor", "background_tensor"])
@pytest.mark.parametrize("period", [2, 6, 8, 10, 16])
def test_stripes_finer_than_two_points_are_blurred_away_by_default(name, period):
    stripes = 128 + 100 * np.cos(2 * np.pi * np.arange(160) / period)
    field = fields_of(scenes.as_bytes(np.broadcast_to(stripes[:, None], (1, 24, 160, 3))), "tensor-log")[name]
    red = np.sqrt(tensors.symmetric(field[0, 1, 2:-2])[:, 2, 2])
    assert np.ptp(red) < 0.13 * 200  # the window's largest side lobe passes 12%; single pixels would show it all
    assert red.mean() == pytest.approx(np.sqrt(np.mean(stripes**2)), rel=0.02)


@pytest.mark.parametrize("epsilon", [1, 100, 128])
@pytest.mark.parametrize("kind", scenes.PICTURE_KINDS)
def test_rounded_tensors_are_positive_definite(kind, epsilon):
    field = fields_of(scenes.picture(kind, SHAPE)[None], epsilon=epsilon)["tensor"]
    assert np.linalg.eigvalsh(tensors.symmetric(field)).min() > epsilon / 3


@pytest.mark.parametrize("options", [{}, {"smooth": 0}, {"smooth": 0, "stride": 12}], ids=str)
def test_tiles_change_no_coarse_field(options):
    frames = scenes.busy_scene(4, (45, 83))
    options = options | DETAILS["coarse"] | ({"sigma": 0.3} if "stride" in options else {})
    whole, tiled = (fields_of(frames, "tensor-euclid", tile, **options) for tile in (None, (7, 27)))
    np.testing.assert_equal(tiled, whole)


def test_the_background_of_a_still_scene_is_its_own_coarse_field():
    fields = fields_of(np.array([scenes.picture("random", SHAPE)] * 4), "tensor-euclid", **DETAILS["coarse"])
    np.testing.assert_allclose(fields["background_tensor"], fields["tensor"], atol=16)


def sized(shape, rate):
    return SimpleNamespace(shape=shape, rate=rate)


def chosen(shape, rate, **options):
    settings = Settings.parse(options).for_footage(sized(shape, rate))
    return settings.tensor_detail, settings.tensor_stride, settings.tensor_every


@pytest.mark.parametrize("method", ["lookahead", "tensor-log"])
@pytest.mark.parametrize(("shape", "rate"), [((1080, 1920), 25), ((1920, 1080), 30), ((2160, 3840), 15)])
def test_large_frames_get_120_points_across_once_a_minute(method, shape, rate):
    assert chosen(shape, rate, method=method) == ("coarse", max(shape) // 120, 60 * rate)


@pytest.mark.parametrize("shape", [(360, 640), (480, 640), (1080, 1920)], ids=str)
def test_coarse_fields_take_no_more_space_than_fine_ones(shape):
    noise = np.random.default_rng(0).normal(size=(*shape, 3))
    picture = scenes.as_bytes(128 + 1500 * ndimage.gaussian_filter(noise, (12, 12, 0)) + 3 * noise)
    size = {detail: len(Zstd(1).encode(fields_of(picture[None], tensor_detail=detail)["tensor"])) for detail in DETAILS}
    for method in "lookahead", "tensor-log":
        for rate in 1 / 60, 1, 10, 25, 60:
            every = {detail: chosen(shape, rate, method=method, tensor_detail=detail)[2] for detail in DETAILS}
            assert size["coarse"] / every["coarse"] <= size["fine"] / every["fine"]
    assert chosen(shape, 25)[2] <= 400 * 25


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"tensor_every": 10}, ("coarse", 16, 10)),
        ({"tensor_stride": 1}, ("fine", 1, 15_000)),
        ({"tensor_detail": "fine", "method": "tensor-log"}, ("fine", 4, 250)),
        ({"tensor_detail": "fine", "tensor_every": 10}, ("fine", 4, 10)),
    ],
    ids=str,
)
def test_fine_fields_come_on_request(options, expected):
    assert chosen((1080, 1920), 25, **options) == expected


@pytest.mark.parametrize("first", [{}, {"tensor_every": 15_000, "tensor_stride": 4}, {"tensor_every": 0}], ids=str)
def test_a_resumed_store_keeps_its_fields_whatever_the_footage_now_is(first):
    recorded = Settings.parse(first).for_footage(sized((360, 640), 25)).record()
    assert ("tensor_detail" in recorded) == ("tensor_stride" not in first), "released versions recorded no detail"
    restated = {key: value for key, value in recorded.items() if key != "method_version"}
    for settings in Settings.parse({}).resuming(recorded), Settings.parse(restated):
        detector = pickle.loads(pickle.dumps(Detector(settings, WarmupClip(60))))
        assert settings.record() == detector.settings.record() == recorded
