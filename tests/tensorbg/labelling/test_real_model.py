"""The default model, downloaded as a user's would be."""

import json
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import tensorbg
from clips import write_video
from tensorbg.cli import main

pytestmark = pytest.mark.skipif(
    not (find_spec("torch") and find_spec("transformers")), reason="this needs the extra: uv sync --extra label"
)


def carried_sign():
    """Yield frames in which a stop sign crosses the picture. Of the model's classes, it is the easiest to draw."""
    scene = np.random.default_rng(0).integers(-6, 7, (144, 256, 1)) + np.array([130, 160, 190])
    for frame in range(70):
        picture, x = Image.fromarray(scene.astype(np.uint8)), 8 * frame - 160
        draw = ImageDraw.Draw(picture)
        draw.regular_polygon((x, 70, 32), 8, fill=(200, 20, 30), outline="white", width=2)
        draw.text((x, 70), "STOP", "white", ImageFont.load_default(19), anchor="mm")
        yield np.asarray(picture)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sign")
    tensorbg.run(write_video(folder / "sign.mp4", carried_sign(), rate=10), folder / "s.zarr", workers=1)
    return str(folder / "s.zarr")


def test_the_default_model_knows_a_stop_sign(store, capsys):
    main(["label", store])
    assert capsys.readouterr().out == "Labelled 1 track: 1 stop sign.\n"
    assert tensorbg.open_results(store).tracks(label="stop sign").label_score.item() > 0.5


def test_code_that_comes_with_a_model_is_not_run(store, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(tensorbg.TensorbgError, match="code of its own"):
        tensorbg.open_results(store).label(tmp_path, overwrite=True)
    assert not (tmp_path / "ran").exists()
