"""Regions as people give them, and questions about a real run."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import cv2
import numpy as np
import pytest
import xarray as xr
from pyriemann.geometry.distance import distance_riemann
from pyriemann.geometry.mean import mean_logeuclid, mean_riemann

import tensorbg
from archives import NOON, record
from tensorbg.cli import main
from tensorbg_core.regions import drawn_on, zone_mask
from tensorbg_storage.footage import open_footage, write_image
from tensorbg_storage.regions import read_drawings, read_regions

SHAPE = (48, 64)
BOX = np.zeros(SHAPE, bool)
BOX[4:10, 2:20] = True
VISITS = [(0, 24), (70, 100), (150, 179)]


def mask_of(given, folder=Path()):
    [(name, text)] = read_drawings({"regions": given}, folder)["regions"].items()
    return zone_mask(name, text, SHAPE)


@pytest.mark.parametrize(
    "given",
    [
        "2,4,20,10",
        "a = 2 4 20 10",
        "4,8,40,20@128x96",
        "a=1,2 10,2 10,5 1,5 @ 32x24",
        "a=2,4;20,4;20,10;2,10",
        "a=(2, 4), (20, 4), (20, 10), (2, 10), (2, 4)",
        {"a": [[2, 4], [20, 10]]},
        [(2.2, 4.4), (2.2, 9.6), (19.9, 9.6), (19.9, 4.4)],
        (2, 4, 20, 10),
        BOX,
        {"a": xr.DataArray(BOX)},
    ],
)
def test_spellings_of_one_region(given):
    np.testing.assert_array_equal(mask_of(given), BOX)


@pytest.mark.parametrize(
    ("name", "white", "zoom"), [("a.png", 255, 1), ("a.PNG", 1, 1), ("a=b.jpg", 255, 4), ("a.bmp", 76, 2)]
)
def test_mask_images(tmp_path, name, white, zoom):
    write_image(tmp_path / name, np.kron(BOX, np.full((zoom, zoom), white)).astype(np.uint8))
    np.testing.assert_array_equal(mask_of(str(tmp_path / name)), BOX)
    np.testing.assert_array_equal(mask_of({"a": name}, tmp_path), BOX)


@pytest.mark.parametrize("seed", range(5))
def test_a_polygon_holds_the_pixels_whose_centres_it_holds(seed):
    corners = np.random.default_rng(seed).uniform(-10, 70, (7, 2)).astype(np.float32)
    inside = [[cv2.pointPolygonTest(corners, (x + 0.5, y + 0.5), False) > 0 for x in range(64)] for y in range(48)]
    np.testing.assert_array_equal(mask_of(corners), inside)


@pytest.mark.parametrize(
    ("given", "told"),
    [
        ("a=1,2,3", "has 3 numbers"),
        ("a=30,30,10,10", "not a width and height"),
        ("a=5,20,60,20", "is a line"),
        ("a=0.1,0.1,0.5,0.5", "fractions"),
        ("a=2,4,20,10 @64x36", "drawn on frames of 64x36 and cannot be scaled to 64x48"),
        ("a=2,4,20,10 @0x0", "give left,top"),
        ("a=none.png", "cannot read"),
        ("a=the gate", "give left,top"),
        ("gate", "has no shape"),
        (["a=0,0,5,5", "a=0,0,6,6"], "twice"),
        (np.ones((9, 9), bool), "draw it on a frame"),
        (np.random.default_rng(0).integers(0, 255, SHAPE), "two colours"),
    ],
)
def test_a_mistake_is_named(given, told):
    with pytest.raises(tensorbg.TensorbgError, match=told):
        mask_of(given)


def test_the_size_that_a_region_was_drawn_on_is_recorded_once():
    regions = read_regions({"typed": "2,4,20,10", "painted": BOX})
    sized = {name: drawn_on(text, SHAPE) for name, text in regions.items()}
    assert sized == {"typed": "2,4 20,4 20,10 2,10 @64x48", "painted": regions["painted"]}
    assert read_regions(sized) == sized
    for name, text in sized.items():
        assert drawn_on(text, (96, 128)) == text
        np.testing.assert_array_equal(zone_mask(name, text, (96, 128)), BOX.repeat(2, 0).repeat(2, 1))


def scene():
    """Three visitors, one there from the first frame and one until the last; and a clock."""
    random = np.random.default_rng(0)
    frames = random.integers(70, 130, (1, *SHAPE, 3)) + random.integers(-3, 4, (180, *SHAPE, 3))
    for (first, last), left in zip(VISITS, (12, -10, -10), strict=True):
        step = (64 - left) / (last - first + 1) if last < 179 else 2
        for n in range(first, last + 1):
            x = round(left + step * (n - first))
            frames[n, 22:40, max(x, 0) : max(x + 12, 0)] = 240, 200, 60
    for n in range(180):
        frames[n, 4:10, 2 + n // 10 % 3 * 6 :][:, :6] = 255
    return frames.astype(np.uint8)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for day in 0, 1:
        record(folder / "recordings/gate", NOON + timedelta(day), scene())
    write_image(folder / "clock.png", 255 * BOX.astype(np.uint8))
    config = 'timezone = "Europe/Berlin"\ntensor_every = 60\ntensor_detail = "fine"\n'
    config += '[ignore]\nclock = "clock.png"\n[regions]\nentrance = [0, 12, 30, 48]'
    (folder / "gate.toml").write_text(config)
    main(
        [
            "run",
            f"{folder}/recordings/gate",
            "-o",
            f"{folder}/results/gate/{{date}}.zarr",
            f"--config={folder}/gate.toml",
        ]
    )
    return folder


@pytest.fixture
def ds(site):
    return xr.open_zarr(site / "results/gate/2026-03-01.zarr")


def test_known_entries_are_found_within_three_frames_and_an_ignored_clock_is_not(ds):
    assert not ds.mask.values[:, BOX].any()
    events = ds.tensorbg.events("all")
    np.testing.assert_allclose(events[["start_frame", "end_frame"]], VISITS, atol=3)
    assert set(ds.tensorbg.events().region) == {"entrance"}
    assert ds.tensorbg.events("40,0,64,18").empty
    assert np.isnan(ds.tensorbg.heatmap().values[BOX]).all()
    np.testing.assert_array_equal(ds.tensorbg.frame(events.peak_time[1])[20:], scene()[events.peak_frame[1], 20:])
    np.testing.assert_array_equal(ds.tensorbg.frame(ds.time[7])[20:], scene()[7, 20:])
    assert (ds.tensorbg.frame(ds.time[7]).values[BOX] == 128).all()


def test_watched_regions_may_change_and_ignored_ones_may_not(tmp_path):
    video, store = record(tmp_path, 0, scene()[:30]), tmp_path / "s.zarr"
    first = tensorbg.run(video, store, ignore=BOX, regions="a=0,0,9,9").load()
    np.testing.assert_array_equal(first.mask, tensorbg.segment(scene()[:30], source_fps=10, ignore=BOX))
    assert list(tensorbg.run(video, store, ignore=BOX, regions="b=0,0,9,9").attrs["tensorbg_regions"]) == ["b"]
    assert list(tensorbg.run(video, store, ignore=BOX).attrs["tensorbg_regions"]) == ["b"]
    with pytest.raises(tensorbg.TensorbgError, match=r"ignore was region1=.* and is now not set"):
        tensorbg.run(video, store)


def test_tensor_fields_agree_with_pyriemann(ds):
    matrices, accessor = ds.tensorbg.matrices(), ds.tensorbg
    results = matrices, accessor.log(), accessor.mean(), accessor.mean("affine"), accessor.distance(metric="affine")
    assert all(result.chunks for result in (*results, accessor.edges().coherence))
    point, _, log_mean, mean, distance = (result.isel(tensor_y=7, tensor_x=5).values for result in results)
    assert point[0, 1, 3] == point[0, 3, 1] == ds.tensor.sel(component="Iy_G")[0, 7, 5]
    np.testing.assert_allclose(log_mean, mean_logeuclid(point), rtol=1e-4, atol=1e-2)
    np.testing.assert_allclose(mean, mean_riemann(point), rtol=1e-4, atol=1e-2)
    np.testing.assert_allclose(distance, distance_riemann(point, mean) / 2**0.5, atol=1e-5)
    damaged = ds.assign(tensor=ds.tensor.where(ds.tensor_frame != 60))
    np.testing.assert_allclose(damaged.tensorbg.mean("affine")[7, 5], mean_riemann(point[::2]), rtol=1e-4, atol=1e-2)


def test_edges_lie_across_the_gradient(tmp_path):
    y, x = np.indices((24, 96))
    picture = np.select([x < 24, x < 48, x < 72], [8 * y, 8 * (x - 24), 4 * (x - 48 + y)], 90).astype(np.uint8)
    edges = tensorbg.run(record(tmp_path, 0, [picture] * 3), tmp_path / "s.zarr", tensor_detail="fine").tensorbg.edges()
    found = edges.isel(tensor_time=0).sel(tensor_y=12, tensor_x=[12, 36, 60, 84])
    np.testing.assert_allclose(found.orientation, [0, 90, 135, np.nan], atol=0.1)
    np.testing.assert_allclose(found.coherence, [1, 1, 1, 0], atol=1e-3)


@pytest.mark.parametrize("imports", ["tensorbg, xarray", "xarray, tensorbg"])
def test_the_accessor_is_there_in_either_order_of_imports(imports):
    subprocess.run([sys.executable, "-c", f"import {imports}; xarray.Dataset().tensorbg"], check=True)


def test_the_code_of_the_page_of_questions(site, monkeypatch, capsys):
    monkeypatch.chdir(site)
    page, names = (Path(__file__).parents[2] / "docs/questions.md").read_text("utf-8"), {}
    for kind, code in re.findall(r"```(python|sh)\n(.*?)```", page, re.DOTALL):
        if kind == "python":
            exec(code, names)
        for line in code.splitlines() if kind == "sh" else ():
            main(shlex.split(line, comments=True)[1:])
    assert (names["area"] == names["ds"].tensorbg.area("0,12,30,48")).all()
    assert (len(names["events"]), names["by_hour"].idxmax()) == (6, 12)
    assert len(os.listdir("clips")) >= 1  # noqa: PTH208
    assert "gate_20260302T" in capsys.readouterr().out


def test_pictures_saved_among_the_footage_are_not_taken_for_it(tmp_path):
    footage, store = record(tmp_path / "in", 0, scene()[60:110], "a.mkv").parent, str(tmp_path / "s.zarr")
    before = tensorbg.run(footage, store).load()
    main(["render", store, "-o", f"{footage}/overlay.mp4"])
    main(["clips", store, "-o", f"{footage}/clips"])
    [clip] = footage.glob("clips/*.mp4")
    short = open_footage([clip]).count
    main(["clips", store, "-o", f"{footage}/clips", "--pad=0.5"])
    assert open_footage([clip]).count == short + 10
    shutil.copy(clip, footage / "b.mp4")
    shutil.copy(footage / "a.mkv", footage / "clips/20260301_120000.mkv")
    after = tensorbg.run(footage, store)
    assert after.equals(before)
    assert not after.attrs["faults"]
