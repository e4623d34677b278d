"""Cameras whose frame size or rate changes, and archives that hold a store twice."""

import base64
import io
import json
import re
import shutil
from datetime import timedelta
from fractions import Fraction

import numpy as np
import pytest
import xarray as xr
from PIL import Image

import tensorbg
from archives import NOON, record
from clips import write_video
from stores import blocks, write_store
from tensorbg.cli import main

GATE = "8,8 24,8 24,24 8,24"  # It holds the block of `blocks` at 60x40, and little of it at 120x80.


def write_day(folder, day, zoom, regions=None, masks=None):
    """The same visit each day, seen at `zoom` (y, x) times the size."""
    masks = blocks(30, (10, 19, 12, 12, 22, 22)) if masks is None else masks
    zoom = np.broadcast_to(zoom, 2)
    path, start = folder / f"gate/2026-03-0{day}.zarr", f"2026-03-0{day}T12:00"
    return write_store(path, masks.repeat(zoom[0], 1).repeat(zoom[1], 2), [(start, 30)], regions=regions)


def set_ignored(store, regions):
    root = json.loads((store / "zarr.json").read_text())
    root["attributes"]["settings"]["ignore"] = regions
    (store / "zarr.json").write_text(json.dumps(root))


@pytest.fixture(scope="module")
def resized(tmp_path_factory):
    """As version 0.2 left it: the region has the same text, with no size, on both days."""
    folder = tmp_path_factory.mktemp("resized")
    write_day(folder, 1, 1, {"gate": GATE})
    write_day(folder, 2, 2, {"gate": GATE})
    return folder


def test_a_stored_region_follows_the_view(resized):
    assert tensorbg.open_results(resized).events().peak_area.tolist() == [100, 400]
    assert tensorbg.open_results(resized, since="2026-03-02").events().peak_area.tolist() == [400]
    assert tensorbg.open_results(resized / "gate/2026-03-02.zarr").events().peak_area.tolist() == [400]
    ds = xr.open_zarr(resized / "gate/2026-03-02.zarr")
    assert ds.tensorbg.events().peak_area.tolist() == [400]
    assert (ds.tensorbg.region("gate").sum(), ds.tensorbg.region("0,0,5,5").sum()) == (32 * 32, 25)


@pytest.mark.parametrize(
    ("options", "areas"),
    [
        ({"region": "12,12,17,22"}, [50, 200]),
        ({"region": "24,24,34,44@120x80"}, [50, 200]),
        ({"ignore": "0,0,60,15"}, [70, 280]),
        ({"min_area": 101}, []),
        ({"min_area": 100, "max_area": 100}, [100, 400]),
    ],
)
def test_the_pixels_of_a_query_mean_the_same_for_any_time_range(resized, options, areas, caplog):
    assert tensorbg.open_results(resized).events(**options).peak_area.tolist() == areas
    assert ("changes its frame size" in caplog.text) == ("@" not in str(options))
    assert tensorbg.open_results(resized, since="2026-03-02").events(**options).peak_area.tolist() == areas[1:]


def test_the_corners_of_a_stored_region_mean_the_same_in_a_query(tmp_path):
    write_day(tmp_path, 1, 1)
    write_day(tmp_path, 2, 2, {"gate": "24,24 34,24 34,44 24,44 @120x80"})
    results = tensorbg.open_results(tmp_path)
    assert results.events("24,24,34,44").peak_area.tolist() == results.events().peak_area.tolist() == [50, 200]


def test_a_heat_map_weighs_days_of_different_sizes_alike(tmp_path):
    write_day(tmp_path, 1, 2, masks=blocks(30, (0, 29, 0, 0, 10, 10)))
    write_day(tmp_path, 2, 3, masks=blocks(30, (0, 14, 30, 20, 40, 30)))
    expected = np.zeros((120, 180))
    expected[:30, :30], expected[60:90, 90:120], expected[105:] = 0.5, 0.25, np.nan
    np.testing.assert_allclose(tensorbg.open_results(tmp_path).heatmap(ignore="0,70,120,80"), expected, atol=1e-9)


def test_other_proportions_are_refused_until_the_region_is_drawn_anew(tmp_path):
    write_day(tmp_path, 1, 1, {"gate": GATE})
    wide = write_day(tmp_path, 2, (1, 2), {"gate": GATE})
    with pytest.raises(tensorbg.TensorbgError, match="'gate' was drawn on frames of 60x40 and cannot be scaled"):
        tensorbg.open_results(tmp_path).events()
    with pytest.raises(tensorbg.TensorbgError, match="change their proportions"):
        tensorbg.open_results(tmp_path).heatmap().compute()
    assert len(tensorbg.open_results(tmp_path, until="2026-03-01").events()) == 1
    shutil.rmtree(wide)
    write_day(tmp_path, 2, (1, 2), {"gate": "16,8 48,8 48,24 16,24"})
    assert tensorbg.open_results(tmp_path).events().peak_area.tolist() == [100, 200]
    main(["report", str(tmp_path), "-o", str(tmp_path / "r.html")])
    assert "this map begins at 2026-03-02 12:00:00" in (tmp_path / "r.html").read_text()


def test_the_report_draws_regions_at_the_size_of_its_picture(resized, tmp_path):
    main(["report", str(resized), "-o", str(tmp_path / "r.html")])
    page = (tmp_path / "r.html").read_text()
    assert 'd="M16 16L48 16L48 48L16 48Z"' in page
    assert "this map begins" not in page


def test_a_region_that_an_old_run_ignored_in_the_wrong_place_is_left_out(tmp_path, caplog):
    clock = "40,30 60,30 60,40 40,40"
    set_ignored(write_day(tmp_path, 1, 1, masks=blocks(30)), {"clock": clock})
    set_ignored(write_day(tmp_path, 2, 2, masks=blocks(30, (5, 20, 45, 32, 55, 38))), {"clock": clock})
    assert tensorbg.open_results(tmp_path).events().empty
    assert "2026-03-02.zarr ignores the wrong place" in caplog.text


def test_each_file_has_its_own_frame_rate(tmp_path):
    """Twenty seconds at 25 frames a second, sixty at 0.5, and twenty at 25."""
    (tmp_path / "in").mkdir()
    for name, rate, count in ("120000", 25, 500), ("120020", Fraction(1, 2), 30), ("120120", 25, 500):
        frames = np.full((count, 16, 16, 3), 100, np.uint8)
        write_video(tmp_path / f"in/20260301_{name}.mp4", frames, rate=rate)
    ds = tensorbg.run(tmp_path / "in", tmp_path / "s.zarr", method="gmm", tensor_every=0, workers=1)
    assert tensorbg.open_results(tmp_path / "s.zarr").activity().seconds_observed.tolist() == [100]
    slow = (ds.frame >= 500) & (ds.frame < 530)
    busy = ds.assign(mask=ds.mask | slow).tensorbg
    assert busy.events().duration.tolist() == busy.activity().seconds_active.tolist() == [60]
    main(["report", str(tmp_path / "s.zarr"), "-o", str(tmp_path / "r.html")])
    assert re.search(r"1 min 40 s observed, 100% of the time.*no gaps", (tmp_path / "r.html").read_text(), re.DOTALL)


@pytest.mark.parametrize("twin", ["latest.zarr", "gate/2026-03-01 copy.zarr", "gate/2026-03-09.zarr", "backup"])
def test_a_copy_counts_once(tmp_path, twin, caplog):
    first, _ = write_day(tmp_path, 1, 1), write_day(tmp_path, 2, 1)
    shutil.copytree(tmp_path / "gate" if twin == "backup" else first, tmp_path / twin.replace("backup", "old/gate"))
    events = tensorbg.open_results(tmp_path).events()
    assert events.id.tolist() == ["gate_20260301T120001.000", "gate_20260302T120001.000"]
    assert "is a copy of" in caplog.text


@pytest.mark.parametrize(("link", "target"), [("latest", "gate/2026-03-02.zarr"), ("current", "gate")])
def test_a_link_or_a_name_given_twice_counts_once(tmp_path, link, target):
    write_day(tmp_path, 1, 1), write_day(tmp_path, 2, 1)
    (tmp_path / link).symlink_to(target)
    results = tensorbg.open_results(tmp_path)
    assert results.events().camera.tolist() == results.select(["gate", "gate"]).events().camera.tolist() == ["gate"] * 2


@pytest.mark.parametrize("footage_kept", [True, False])
def test_no_picture_of_the_report_depends_on_an_ignored_region(tmp_path, footage_kept):
    """The first day's run ignored nothing, the second day's the top left, and the report ignores the top right."""

    def pictures(folder, secret):
        frames = np.full((30, 40, 60, 3), 90, np.uint8)
        frames[:, :8] = 250 if secret else 90
        for day in 1, 2:
            masks = blocks(30, (10, 19))
            masks[10:20, :8, 30:] = secret
            masks[0, :8, :30] = secret and day == 1
            store = write_day(folder, day, 1, masks=masks)
            video = record(folder / "in", NOON + timedelta(day - 1), frames)
            adopt(store, video)
            if not footage_kept:
                video.unlink()
        set_ignored(store, {"window": "0,0 30,0 30,8 0,8"})
        main(["report", str(folder / "gate"), "--ignore=30,0,60,8", "--min-duration=0.5", "-o", f"{folder}/r.html"])
        found = re.findall(r"data:image/\w+;base64,([\w+/=]+)", (folder / "r.html").read_text())
        return [np.asarray(Image.open(io.BytesIO(base64.b64decode(text)))) for text in found]

    plain, secret = pictures(tmp_path / "plain", False), pictures(tmp_path / "secret", True)
    assert len(plain) == (4 if footage_kept else 3)
    for one, other in zip(plain, secret, strict=True):
        np.testing.assert_array_equal(one, other)


def adopt(store, video):
    """Make a store with masks of our choosing point to real footage."""
    ds = tensorbg.run(video, store.parents[1] / f"real-{store.name}", method="gmm", tensor_every=0, workers=1)
    root = json.loads((store / "zarr.json").read_text())
    root["attributes"]["sources"] = ds.attrs["sources"]
    (store / "zarr.json").write_text(json.dumps(root))
