"""A time-lapse and a triggered camera with default settings, and pictures on the camera's clock."""

from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import tensorbg
from cards import clip, name_at, parked
from stores import blocks, write_store
from tensorbg.cli.app import main
from tensorbg.cli.previewed import previewed

PHOTOGRAPHS, WITH_ANIMAL = 30, 17
NIGHTLY = """
timezone = "Europe/Berlin"
[cameras.yard]
sources = ["photographs"]
output = "out/yard"
sensitivity = 2
ignore.window = [0, 0, 20, 20]
[cameras.gate]
sources = ["elsewhere"]
output = "out/gate"
"""


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """A photograph every two minutes from 08:00 in Berlin, of which one has an animal."""
    folder = tmp_path_factory.mktemp("lapse")
    (folder / "photographs").mkdir()
    for n in range(PHOTOGRAPHS):
        [picture] = clip(n, *[parked(40, 30)] * (n == WITH_ANIMAL), frames=1)
        Image.fromarray(picture).save(folder / "photographs" / name_at(2 * n, ".jpg"), quality=90)
    (folder / "cameras.toml").write_text(NIGHTLY)
    tensorbg.run(folder / "photographs", folder / "yard.zarr", timezone="Europe/Berlin", workers=1)
    return folder / "yard.zarr"


def test_one_photograph_is_an_event_that_names_it(store):
    results = tensorbg.open_results(store)
    [event] = results.events().itertuples()
    assert (Path(event.source).name, event.source_frame, event.duration) == (name_at(2 * WITH_ANIMAL, ".jpg"), 0, 120)
    assert list(results.files().verdict) == ["occupied" if n == WITH_ANIMAL else "empty" for n in range(PHOTOGRAPHS)]
    assert results.activity("1h").seconds_observed.tolist() == [3600]


@pytest.mark.parametrize(("flags", "seconds"), [([], 6), (["--fps", "15"], 2)])
def test_a_time_lapse_plays_in_seconds(store, tmp_path, flags, seconds):
    main(["render", str(store), "-o", str(tmp_path / "out.mp4"), *flags])
    with av.open(str(tmp_path / "out.mp4")) as video:
        assert (video.streams.video[0].frames, video.duration / 1e6) == (PHOTOGRAPHS, pytest.approx(seconds, abs=0.01))


@pytest.mark.parametrize("fps", ["0", "-1", "nan", "1e9"])
def test_an_impossible_rate_is_refused(store, tmp_path, capsys, fps):
    with pytest.raises(SystemExit):
        main(["render", str(store), "-o", str(tmp_path / "out.mp4"), f"--fps={fps}"])
    assert "frames a second" in capsys.readouterr().err


def test_clips_and_plots_go_by_the_cameras_clock(store, tmp_path):
    results = tensorbg.open_results(store)
    main(["clips", str(store), "-o", str(tmp_path), "--best-frame"])
    assert results.events()["id"].tolist() == ["yard_20260501T063400.000Z"]
    assert [path.name for path in tmp_path.glob("*.png")] == ["yard_20260501T083400.000+0200.png"]
    local = results.area().local_time
    assert (local.values[0], local.long_name) == (np.datetime64("2026-05-01T08:00"), "Europe/Berlin (UTC+02:00)")
    assert results.frame("2026-05-01 08:34").local_time == "2026-05-01 08:34:00+02:00"


def test_preview_takes_a_camera_of_a_nightly_file(store, tmp_path, capsys):
    file = store.parent / "cameras.toml"
    main(["preview", str(file), "--camera", "yard", "--at", "2026-05-01 08:34", "-o", str(tmp_path / "a.png")])
    told = capsys.readouterr().out
    assert "sensitivity 4" in told and "08:34:00.0+02:00" in told
    inputs, settings, _ = previewed([], Path(f"{file}:yard"), None, {"ignore": ["tree=50,0,60,9"]})
    assert (inputs, set(settings.ignore)) == ([str(store.parent / "photographs")], {"window", "tree"})
    for arguments, message in [
        (([str(file)], None, None), "choose one of yard, gate"),
        (([str(file)], None, "door"), "no camera 'door'"),
        ((inputs, None, "yard"), "nightly file"),
        (([], None, None), "give the footage"),
    ]:
        with pytest.raises(tensorbg.TensorbgError, match=message):
            previewed(*arguments, {})


def test_a_triggered_camera_watches_between_its_clips_but_not_through_damage(tmp_path, capsys):
    files = [("2026-05-01T08:30", 50), ("2026-05-01T12:00", 50), ("2026-05-01T16:10", 50)]
    valid = np.arange(150) // 10 != 7
    store = write_store(tmp_path / "trap.zarr", blocks(150, (10, 30), (110, 130)), files, valid)
    assert tensorbg.open_results(store).activity("1h").events.isna().sum() == 6
    watched = tensorbg.open_results(store, triggered=True)
    table = watched.activity("1h")
    assert table.seconds_observed.tolist() == [1800, 3600, 3600, 3600, 3599, 3600, 3600, 3600, 605]
    assert table.events.tolist() == [1, 0, 0, 0, 0, 0, 0, 0, 1]
    assert not watched.counts("gate=30,0,30,39", "1h")["count"].isna().any()
    assert watched.select(since="2026-05-01 09:00", until="2026-05-01 10:00").activity("1h").events.tolist() == [0]
    pd.testing.assert_frame_equal(watched.events(pad=5), tensorbg.open_results(store).events(pad=5))
    main(["activity", str(store)])
    assert "--triggered" in capsys.readouterr().err


def test_files_without_times_share_an_event_only_if_they_share_an_object(tmp_path):
    masks = blocks(150, (30, 49), (50, 69, 40, 20, 50, 32), (90, 110))
    events = tensorbg.open_results(write_store(tmp_path / "s.zarr", masks, [(None, 50)] * 3)).events()
    assert events[["start_frame", "end_frame"]].values.tolist() == [[30, 49], [50, 69], [90, 110]]
