import subprocess
import sys
from typing import get_args, get_type_hints

import numpy as np
import pytest

import tensorbg
from clips import write_video
from runs import SHAPE, restless_scene
from tensorbg.keywords import EventKeywords, MethodKeywords, RunKeywords, SegmentKeywords
from tensorbg.queries.questions.event_rules import EventRules
from tensorbg_core.methods import METHODS
from tensorbg_core.settings import Settings
from tensorbg_flows.config.request import ArrayOptions, StoreOptions


def test_the_typed_keywords_are_the_settings_and_options():
    """If this fails, add the new setting to tensorbg/keywords.py and run docs/api.py."""
    fields = [item for method in METHODS.values() for item in method.model_fields.items()]
    of_methods, declared = {name for name, _ in fields}, get_type_hints(MethodKeywords)
    assert declared.keys() == of_methods
    for name, field in fields:
        if kinds := {bool, int, float, str} & {field.annotation, *get_args(field.annotation)}:
            allowed = set(get_args(declared[name]))
            assert kinds <= (allowed | {int} if float in allowed else allowed), name
    settings = {*of_methods, *Settings.model_fields, "scale"}
    assert get_type_hints(RunKeywords).keys() == settings | StoreOptions.model_fields.keys()
    of_fields = {name for name in settings if name.startswith("tensor_")}
    assert get_type_hints(SegmentKeywords).keys() == (settings - of_fields) | ArrayOptions.model_fields.keys()
    assert get_type_hints(EventKeywords).keys() == EventRules.__dataclass_fields__.keys() - {"counts_hidden"}


def test_importing_is_cheap_and_queries_need_no_flows():
    code = """
import sys, tensorbg
assert not {"numpy", "pandas", "pydantic", "xarray"} & sys.modules.keys()
import tensorbg.queries.results
assert "xarray" not in sys.modules
import tensorbg.queries.datasets
assert "tensorbg_flows" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_segment_finds_a_block_in_grey_frames():
    frames = np.random.default_rng(0).integers(95, 105, (60, *SHAPE), np.uint8)
    frames[55, 10:30, 20:40] = 250
    masks = tensorbg.segment(frames)
    assert (masks.shape, masks.dtype) == ((60, *SHAPE), bool)
    assert masks[55, 12:28, 22:38].all()
    assert not masks[30:55].any()


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 1, 200), (2, 200, 1)])
def test_segment_takes_the_smallest_inputs(shape):
    assert tensorbg.segment(np.zeros(shape, np.uint8)).shape == shape


@pytest.mark.parametrize(
    ("frames", "options", "told"),
    [
        (restless_scene(2) / 255, {}, "uint8"),
        (np.zeros((5, 5), np.uint8), {}, "shape"),
        (restless_scene(2), {"scheduler": "here"}, "unknown"),
        (restless_scene(2), {"workers": 0}, "workers=0"),
    ],
)
def test_segment_names_a_mistake(frames, options, told):
    with pytest.raises(tensorbg.TensorbgError, match=told):
        tensorbg.segment(frames, **options)


def test_run_returns_the_store_opened_lazily(short_clip, tmp_path):
    ds = tensorbg.run([short_clip, str(short_clip)], tmp_path / "a [1] é#?.zarr")
    assert ds.mask.chunks is not None
    assert int(ds.mask.sum()) == round(float(ds.foreground_fraction.sum()) * np.prod(SHAPE)) > 0
    assert ds.sizes["time"] == 80


@pytest.mark.parametrize(("fps", "frames"), [(5, range(0, 40, 5)), (10, [0, 3, 5, 8, 10, 13]), (60, range(40))])
def test_fewer_frames_and_less_detail_keep_the_times_and_pixels_of_the_source(tmp_path, fps, frames):
    pictures = np.full((40, 61, 90, 3), 80, np.uint8)
    for t in range(40):
        pictures[t, 20:40, 2 * t : 2 * t + 12] = 240
    video = write_video(tmp_path / "v.mkv", pictures, codec="ffv1", pix_fmt="bgr0")
    ds = tensorbg.run(video, tmp_path / "s.zarr", scale=0.5, sample_fps=fps)
    assert list(ds.frame.values[: len(frames)]) == list(frames)
    np.testing.assert_array_equal(ds.time, ds.frame * np.timedelta64(40, "ms"))
    truth = pictures[ds.frame, ..., 0] > 100
    assert (ds.mask != truth).sum() < 0.05 * truth.sum()
    np.testing.assert_array_equal(ds.mask, tensorbg.segment(pictures, scale=0.5, sample_fps=fps))
