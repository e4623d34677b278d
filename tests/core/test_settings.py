import json

import numpy as np
import pytest

from tensorbg_core.errors import TensorbgError
from tensorbg_core.methods import METHODS
from tensorbg_core.settings import Settings


def test_text_is_converted_and_spelling_is_forgiven():
    settings = Settings.parse({"Method": " Tensor_Affine", "lead-in": "20", " RATE": "0.01", "tensor-stride": "2"})
    method = settings.method
    assert (method.name, method.lead_in, method.rate, settings.tensor_stride) == ("tensor-affine", 20, 0.01, 2)


def test_none_means_the_default():
    assert Settings.parse({"method": None, "segment": None, "rate": None}) == Settings.parse({"method": "lookahead"})


@pytest.mark.parametrize(("value", "expected"), [(True, True), ("true", True), ("0", False), (False, False)])
def test_switches(value, expected):
    assert Settings.parse({"method": "gmm", "gradients": value}).method.gradients is expected


@pytest.mark.parametrize("name", METHODS)
def test_a_record_gives_its_settings_back(name):
    settings = Settings.parse({"method": name, "stride": 3})
    record = json.loads(json.dumps(settings.record()))
    assert record.pop("method_version") == settings.method.version
    assert Settings.parse(record) == settings


@pytest.mark.parametrize(("name", "matters"), [("tensor-log", True), ("gmm", True), ("kde", False), ("pca", False)])
def test_the_segment_is_recorded_only_where_it_changes_values(name, matters):
    first, second = (Settings.parse({"method": name, "segment": segment}).record() for segment in (0, 300))
    assert (first != second) == matters


@pytest.mark.parametrize(("scale", "stride"), [(1, 1), (0.5, 2), ("0.33", 3), (" 1/3", 3), (0.25, 4)])
def test_scale_is_a_stride(scale, stride):
    assert Settings.parse({"scale": scale}) == Settings.parse({"stride": stride})


def test_numpy_numbers_are_recorded_as_plain_ones():
    record = Settings.parse({"stride": np.int64(2), "sensitivity": np.float32(0.625)}).record()
    assert json.dumps(record) == json.dumps(Settings.parse({"stride": 2, "sensitivity": 0.625}).record())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "tensor-lgo"}, "unknown method 'tensor-lgo': did you mean 'tensor-log'"),
        ({"method": "zzz"}, "unknown method 'zzz': use one of .*gmm, kde"),
        ({"sensitivty": 2}, "unknown lookahead setting 'sensitivty': did you mean 'sensitivity'"),
        ({"without": "tensor"}, "'tensor' is not one of .*tensors"),
        ({"scale": 0.75}, "scale=0.75: use one over a whole number"),
        ({"scale": 0}, "scale=0: use one over"),
        ({"scale": 2}, "scale=2: use one over"),
        ({"scale": "half"}, "scale=half: use one over"),
        ({"scale": 0.5, "stride": 3}, "give only one"),
        ({"sample_fps": 0}, "sample_fps=0: .*greater than 0"),
        ({"method": "pca", "gradients": True}, "unknown pca setting 'gradients'"),
        ({"stride": 0}, "stride=0: .*greater than or equal to 1"),
        ({"stride": 1.5}, "stride=1.5: .*integer"),
        ({"stride": [1]}, r"stride=\[1\]: .*integer"),
        ({"stride": True}, "stride=True: .*not a switch"),
        ({"segment": False}, "segment=False: .*not a switch"),
        ({"min_size": "big"}, "min_size=big: .*number"),
        ({"sensitivity": "nan"}, "sensitivity=nan: .*finite"),
        ({"epsilon": float("inf")}, "epsilon=inf: .*finite"),
        ({"segment": -1}, "segment=-1: .*greater than or equal to 0"),
        ({"tensor_detail": "sharp"}, "tensor_detail=sharp: .*coarse.* or .*fine"),
        ({"tensor_stride": 0}, "tensor_stride=0"),
        ({"method": "kde", "window": 251}, "window=251: .*less than or equal to 250"),
        ({"method": "gmm", "gradients": "maybe"}, "gradients=maybe: .*boolean"),
    ],
    ids=str,
)
def test_a_bad_setting_is_named_in_one_line(options, message):
    with pytest.raises(TensorbgError, match=message) as caught:
        Settings.parse(options)
    assert "\n" not in str(caught.value)
