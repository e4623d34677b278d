"""What holds for every method."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import scenes
import tensorbg
from oracles import cuts, tensors
from tensorbg_core.detector import Detector
from tensorbg_core.image.tiles import Box
from tensorbg_core.methods import METHODS
from tensorbg_core.methods.base import Detection, Method, Model
from tensorbg_core.settings import Settings
from tensorbg_storage.footage.arrays import ArrayFootage

WITH_GAINS = [name for name, method in METHODS.items() if "smooth" in method.model_fields]
PER_PIXEL = ["tensor-log", "tensor-affine", "tensor-euclid", "gmm", "kde"]
every_method = pytest.mark.parametrize("name", METHODS)


@every_method
@pytest.mark.parametrize("shape", [(1, 1), (16, 16), (3, 17)], ids=str)
@pytest.mark.parametrize(("kind", "count"), [("grey", 12), ("black", 12), ("white", 2), ("random", 1)])
def test_a_still_clip_has_no_foreground(name, shape, kind, count):
    picture, method = scenes.picture(kind, shape), scenes.method(name)
    results = scenes.detect(name, ArrayFootage([picture] * count), tensor_every=11, tensor_stride=4)
    assert [(result.frame, result.valid, result.mask.shape) for result in results] == [
        (t, True, shape) for t in range(count)
    ]
    assert not any(result.mask.any() for result in results)
    expected = tensors.upper(tensors.structure_tensor(picture, method.sigma, method.epsilon))[::4, ::4]
    for result in results[::11]:
        np.testing.assert_allclose(result.fields["tensor"], expected, rtol=1e-5, atol=0.01)  # entries near 0 cancel
        assert ("background_tensor" in result.fields) == method.has_background_tensor
        assert all(np.isfinite(field).all() for field in result.fields.values())


@every_method
def test_an_object_is_found_in_grey_footage(name):
    rng = np.random.default_rng(0)
    frames = scenes.as_bytes(rng.uniform(60, 90, (48, 48)) + rng.normal(0, 2, (40, 48, 48)))
    frames[-1, 16:32, 20:36] = 240
    last = scenes.detect(name, ArrayFootage(frames))[-1].mask
    assert last[18:30, 22:34].all()
    last[12:36, 16:40] = False  # a tensor sees a few pixels around it
    assert last.mean() < 0.05  # without the cut, the tails of the noise are foreground


@every_method
def test_a_damaged_frame_has_an_empty_mask_and_no_fields(name):
    damaged = [0, 10, 11, 19]
    results = scenes.detect(name, scenes.Damaged(scenes.busy_scene(20, (9, 14)), damaged), tensor_every=5)
    assert [result.frame for result in results if not result.valid] == damaged
    assert not any(results[t].mask.any() for t in damaged)
    assert [result.frame for result in results if result.fields] == [0, 5, 10, 15]
    for result in results[::5]:
        assert all((np.isfinite(field) == result.valid).all() for field in result.fields.values())


@every_method
def test_the_only_good_frame_is_background(name):
    results = scenes.detect(name, scenes.Damaged(scenes.busy_scene(6, (9, 14)), [0, 1, 2, 4, 5]))
    assert results[3].valid
    assert not results[3].mask.any()


@every_method
def test_a_mask_does_not_depend_on_where_a_unit_starts(name):
    footage = ArrayFootage(scenes.busy_scene(40, (12, 50)))
    detector, whole = Detector(Settings.parse({"method": name, "segment": 0}), footage), Box.whole(footage.shape)
    early, late = ([piece.cut for piece in detector.run(whole, frames)] for frames in (range(40), range(27, 38)))
    np.testing.assert_array_equal(late, early[27:38])


@pytest.mark.parametrize("name", PER_PIXEL)
def test_a_score_does_not_depend_on_what_else_is_asked_for(name):
    footage, method = ArrayFootage(scenes.busy_scene(40, (12, 150))), scenes.method(name)
    whole = scenes.gains(method, footage)
    for cells in Box(1, 3, 5, 72), Box(5, 74, 6, 75):
        np.testing.assert_array_equal(
            scenes.gains(method, footage, range(27, 38), cells), whole[27:38, :, *cells.slices]
        )


@pytest.mark.parametrize("name", PER_PIXEL)
def test_tiles_change_no_result(name):
    footage = ArrayFootage(scenes.busy_scene(12, (21, 83)))
    whole, tiled = (scenes.detect(name, footage, tile, tensor_every=5, smooth=20) for tile in (None, (19, 27)))
    assert any(result.mask.any() for result in whole)
    np.testing.assert_equal([tuple(result) for result in tiled], [tuple(result) for result in whole])


@pytest.mark.parametrize("name", WITH_GAINS)
def test_the_mask_is_the_cut_of_the_scores(name):
    footage, method = ArrayFootage(scenes.busy_scene(12, (20, 30))), scenes.method(name, smooth=10)
    model = method.build(footage)
    for result, layers in zip(scenes.detect(name, footage, smooth=10), scenes.gains(method, footage), strict=True):
        expected = np.any([cuts.smallest_minimiser(layer, model.smooth) for layer in layers], axis=0)
        np.testing.assert_array_equal(result.mask[:: model.stride, :: model.stride], expected)


class Bright(Method):
    name = "bright"
    implementation = "bright_method:BrightModel"

    level: int = 100


class BrightModel(Model):
    def __init__(self, method, footage):
        self.method, self.footage = method, footage

    def detect(self, unit):
        for frame in self.footage.frames(unit.frames):
            yield Detection(frame.rgb()[..., 0] > self.method.level, frame)

    def memory(self, tile):
        return tile.area

    def seconds(self, tile, frames):
        return 1e-9 * tile.area * len(frames)


def test_a_new_method_needs_only_its_settings_its_model_and_an_entry(monkeypatch):
    monkeypatch.setitem(sys.modules, "bright_method", SimpleNamespace(BrightModel=BrightModel))
    monkeypatch.setitem(METHODS, "bright", Bright)
    frames = scenes.busy_scene(8, (20, 30))
    np.testing.assert_array_equal(tensorbg.segment(frames, method="bright", level=140, tile=7), frames[..., 0] > 140)
