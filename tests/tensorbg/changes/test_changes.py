"""Lasting changes, and the tensor methods across days, on a drawn yard."""

import json
import re
import shutil
import zipfile
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image

import tensorbg
from benchmarks.accuracy.yard import BOX, DAY, HOUR, Yard
from clips import write_video
from runs import QUICK
from tensorbg.cli import main
from tensorbg_storage.backends.folder import SNAPSHOTS

FIRST_DAY, THEFT = pd.Timestamp("2026-03-06"), DAY + 130
QUICKLY = {"stride": 2, "workers": 1}


def record(folder, yard, times):
    folder.mkdir(exist_ok=True)
    name = f"{FIRST_DAY + pd.Timedelta(seconds=times.start):%Y-%m-%d_%H-%M-%S}.mp4"
    write_video(folder / name, yard.frames(times), Fraction(1, times.step), preset="ultrafast")


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """Two daily stores with fine fields, as 0.2 stored them. The box is stolen just after midnight."""
    folder, yard = tmp_path_factory.mktemp("night"), Yard(theft=THEFT)
    record(folder / "footage", yard, range(DAY - 800, DAY, 4))
    record(folder / "footage", yard, range(DAY, DAY + 1000, 4))
    tensorbg.run(folder / "footage", folder / "yard/{date}.zarr", tensor_every=50, tensor_stride=4, **QUICKLY)
    return folder / "yard"


def assert_is_the_theft(table):
    [change] = table.itertuples()
    assert change.kind == "disappeared"
    assert change.before_time <= FIRST_DAY + pd.Timedelta(seconds=THEFT) <= change.after_time
    assert change.after_time - change.before_time <= pd.Timedelta(minutes=2)
    np.testing.assert_allclose([change.left, change.top, change.right, change.bottom], BOX, atol=8)  # one point
    assert change.tracks


def test_a_theft_is_found_with_its_time_place_and_thief(night):
    assert_is_the_theft(tensorbg.open_results(night).changes())


def test_regions_and_times_narrow_the_answer(night):
    results = tensorbg.open_results(night)
    assert_is_the_theft(results.select(since="2026-03-07").changes("90,60,130,90"))
    assert results.select(until="2026-03-06").changes().empty
    assert results.changes("0,0,60,120").empty
    assert results.changes(ignore="90,60,130,90").empty
    assert results.changes(min_duration="1h").empty


def test_an_empty_answer_says_from_when_a_change_cannot_show_yet(night, caplog):
    results = tensorbg.open_results(night)
    assert results.select(until="2026-03-06").changes().empty
    assert "not be listed yet" not in caplog.text
    assert results.changes(min_duration="15min").empty  # The footage ends sooner than that after the theft.
    [since] = re.findall("a change after (.*) would not be listed yet", caplog.text)
    assert FIRST_DAY + pd.Timedelta(seconds=THEFT - 600) < pd.Timestamp(since) < FIRST_DAY + pd.Timedelta(seconds=THEFT)


def test_tensor_fields_stand_in_for_snapshots(night, tmp_path, caplog):
    copy = shutil.copytree(night, tmp_path / "yard", ignore=shutil.ignore_patterns(Path(SNAPSHOTS).name))
    assert_is_the_theft(tensorbg.open_results(copy).changes())
    assert "no snapshots" in caplog.text


def test_a_short_store_of_version_0_2_says_that_it_cannot_tell(tmp_path, caplog):
    zipfile.ZipFile(Path(__file__).parents[2] / "released/format2.zip").extractall(tmp_path)
    assert tensorbg.open_results(tmp_path / "gate.zarr").changes().empty
    assert "too few stored pictures" in caplog.text


def test_the_command_saves_pictures_and_a_clip(night, tmp_path, capsys):
    main(["changes", str(night), "-o", str(tmp_path), "--ignore", "0,0,20,20", "--format", "json"])
    [change] = json.loads(capsys.readouterr().out)
    before, after = (np.asarray(Image.open(tmp_path / f"{change['id']}_{side}.png")) for side in ("before", "after"))
    assert before[70:78, 102:114].mean() > after[70:78, 102:114].mean() + 30  # The box is brighter than the paving.
    assert (before[:20, :20] == 128).all()
    assert (tmp_path / f"{change['id']}.mp4").exists()
    main(["changes", str(night), "-o", str(tmp_path), "--ignore", "0,0,20,20"])
    assert "Kept 3 files" in capsys.readouterr().err


@pytest.mark.parametrize("options", [{"sensitivity": 0}, {"sensitivity": np.nan}, {"min_duration": "soon"}])
def test_a_mistake_is_named(night, options):
    with pytest.raises(tensorbg.TensorbgError, match=next(iter(options))):
        tensorbg.open_results(night).changes(**options)


def test_dusk_and_the_switch_to_infrared_are_no_change(tmp_path):
    record(tmp_path / "footage", Yard(theft=None), range(17 * HOUR, 19 * HOUR, 12))
    tensorbg.run(tmp_path / "footage", tmp_path / "yard.zarr", **QUICKLY)
    assert tensorbg.open_results(tmp_path / "yard.zarr").changes().empty


@pytest.fixture(scope="module")
def busy_place(tmp_path_factory):
    """A clock ticks over, a lamp blinks, and then the camera is covered. No one comes by."""
    [scene] = Yard(theft=None).frames([12 * HOUR])
    frames = np.repeat(scene[None], 40, axis=0)
    frames[10:, 2:14, 110:124] = 255
    frames[np.isin(np.arange(40), [4, 5, 6, 8, 9, 11, 12, 13, 15]), 70:86, 20:40] = 255
    frames[32:] = 30
    path = tmp_path_factory.mktemp("busy") / "clip.mp4"
    write_video(path, (frame for frame in frames for _ in range(50)), 25, preset="ultrafast")
    tensorbg.run(path, path.with_suffix(".zarr"), method=QUICK, workers=1)
    return path.with_suffix(".zarr")


def test_a_clock_and_a_blinking_lamp_are_no_changes_but_a_cover_is(busy_place):
    table = tensorbg.open_results(busy_place).changes(min_duration=4)
    assert table[["kind", "before_frame", "after_frame"]].values.tolist() == [["covered", 1550, 1600]]


def test_tensor_methods_join_the_days(night):
    results = tensorbg.open_results(night, since="2026-03-06 23:50", until="2026-03-07 00:05")
    days = [xr.open_zarr(path).tensorbg.matrices().values for path in sorted(night.glob("*.zarr"))]
    expected = np.concatenate([days[0][1:], days[1][:2]])
    np.testing.assert_array_equal(results.matrices(), expected)
    np.testing.assert_allclose(results.mean("euclid"), expected.mean(axis=0))
    assert results.edges().strength.shape == expected.shape[:3]
    with pytest.raises(tensorbg.TensorbgError, match="no field 'background_tensor'"):
        results.log("background_tensor")
