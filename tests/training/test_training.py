"""The training copies, the folds, and both commands on tiny footage."""

import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from benchmarks.footage import encode
from tensorbg_core.methods.lookahead.score.evidence_kernels import PLANES
from tensorbg_core.methods.lookahead.score.network import LAYERS, read_weights
from training import examples
from training.copies.clips import Clip
from training.examples import Recipe, examples_of, make_clip, misfitted
from training.scenes import BACKGROUND, FOREGROUND, find_scenes
from weather import scene


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    frames, truth = scene("rain")
    for name in "abcd":
        (masks := folder / "labelled" / name / "groundtruth").mkdir(parents=True)
        encode(masks.parent / "input.mp4", frames[25:45])
        for number, mask in enumerate(truth[25:45], 1):
            cv2.imwrite(str(masks / f"gt{number:06}.png"), mask * np.uint8(255))
    (folder / "empty").mkdir()
    encode(folder / "empty" / "e.mp4", frames[:16])
    return folder


def test_a_clip_is_the_same_each_time_and_its_labels_lie_where_the_evidence_is():
    first, again = (examples_of(make_clip(Recipe("sunny", "", 1), {}), True) for _ in range(2))
    for part, repeated in zip(first, again, strict=True):
        np.testing.assert_array_equal(part, repeated)
    distances = first.planes[..., PLANES.index("distance")]
    assert distances[first.labels == FOREGROUND].mean() > 2 * distances[first.labels == BACKGROUND].mean()


def test_an_object_that_the_fit_took_for_the_scene_loses_its_labels():
    scene, box = np.full((3, 40, 60), 100, np.uint8), np.s_[10:30, 20:40]
    covered, nothing = scene.copy(), np.full((40, 60), BACKGROUND, np.uint8)
    labels = nothing.copy()
    covered[0][box], labels[box] = 180, FOREGROUND
    clip = Clip(None, {0: scene, 1: covered}, {}, {0: nothing, 1: labels})
    assert not misfitted(clip, scene[0]).any()
    wrong = misfitted(clip, covered[0])
    assert wrong[box].all() and wrong.sum() < 1.5 * 400


def test_objects_are_cut_only_out_of_labelled_scenes_of_the_same_fold(data, tmp_path, monkeypatch):
    scenes = {found.name: found for found in find_scenes(data, tmp_path)}
    monkeypatch.setattr(examples, "altered_clip", lambda _random, _scene, donors: "".join(d.name for d in donors))
    assert [make_clip(Recipe("altered", name, 0), scenes) for name in "abcde"] == ["ad", "b", "c", "ad", "b"]


def test_a_work_folder_is_refused_for_another_effort_or_other_scenes(data, tmp_path):
    pytest.importorskip("torch", reason="PyTorch is in the optional group `training`")
    from training.stages import Training

    for _ in range(2):
        Training(data, tmp_path / "work", 0.1).check_work_folder()
    with pytest.raises(ValueError, match=r"--effort 0\.1"):
        Training(data, tmp_path / "work").check_work_folder()
    shutil.copytree(data / "labelled", tmp_path / "fewer" / "labelled")
    with pytest.raises(ValueError, match="other scenes"):
        Training(tmp_path / "fewer", tmp_path / "work", 0.1).check_work_folder()


def test_both_commands_run(data, tmp_path):
    pytest.importorskip("torch", reason="PyTorch is in the optional group `training`")

    def run(command, *options):
        arguments = [sys.executable, "-m", "training", command, data, "--work", tmp_path, "--effort", "0.003", *options]
        return subprocess.run(arguments, cwd=Path(__file__).parents[2], check=True, capture_output=True, text=True)

    run("train", "--output", tmp_path / "weights.npz")
    assert len(read_weights(tmp_path / "weights.npz")) == len(LAYERS) + 1
    rows = [line.split("|")[1].strip() for line in run("cross-validate").stdout.splitlines() if line.startswith("| ")]
    assert rows == ["Held out", "a", "b", "c", "d", "Mean", "Held out", "e", "Mean"]
