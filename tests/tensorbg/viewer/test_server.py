"""What the server answers, and to whom."""

import base64
import io
import queue
import re
import zipfile
from datetime import date, datetime
from urllib.parse import urlsplit

import av
import numpy as np
import pytest
from PIL import Image

import tensorbg
from archives import FRAMES, record
from servers import BUCKET
from stores import write_store
from stores_with_footage import store_of
from tensorbg.cli import main
from tensorbg.viewer import playing, workspace
from tensorbg.viewer.server import Viewer
from tensorbg_storage.store.playback import GREY_RGB
from tensorbg_storage.store.store import Store
from viewing import BRIGHT, ask, request, walkers, write_day

DAY = "2026-03-04"
TOP = {"top": "0,0 120,0 120,30 0,30"}


@pytest.fixture
def viewer(days):
    with tensorbg.view(days, browser=False) as viewer:
        yield viewer


def decoded(url):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))


def test_only_the_page_itself_is_answered(viewer, monkeypatch):
    assert urlsplit(viewer.url).hostname == "127.0.0.1"
    assert request(viewer, "GET", "/").status_code == 200
    assert request(viewer, "GET", "/", headers={"Host": "localhost:8000"}).status_code == 200  # through a tunnel
    for refused in (
        {"token": ""},
        {"token": "é"},
        {"headers": {"Host": "cameras.example"}},
        {"headers": {"Host": "localhost.example"}},
        {"headers": {"Origin": "http://cameras.example"}},
        {"headers": {"Origin": "null"}},
    ):
        assert request(viewer, "GET", "/", **refused).status_code == 403
        assert request(viewer, "POST", "/api/marks", json={"camera": "gate"}, **refused).status_code == 403
    assert request(viewer, "GET", f"/gate/{DAY}.zarr/zarr.json").status_code == 404
    assert "should match" in ask(viewer, "events", day=DAY, drawn={"door": "door.png"})["error"]
    assert "no such camera" in ask(viewer, "marks", camera="yard")["error"]

    started = queue.Queue()
    monkeypatch.setenv("BROWSER", "any")
    monkeypatch.setattr("webbrowser.open", started.put)
    viewer.open_browser()
    token = started.get(timeout=30).partition("token=")[2]
    assert token not in viewer.url
    assert viewer.url.endswith(request(viewer, "GET", "/", token).headers["location"])
    assert request(viewer, "GET", "/", token).status_code == 403


def test_what_the_page_ignores_is_in_no_picture_and_no_clip(viewer):
    [event, _] = ask(viewer, "events", day=DAY, ignore=TOP)["events"]
    asked = {"start": event["time"] - 5000, "stop": event["time"] - 4000}  # An object passes along the top.
    assert decoded(ask(viewer, "play", **asked)[0]["picture"])[:30].max() > BRIGHT - 20
    frames = ask(viewer, "play", **asked, ignore=TOP)
    assert len(frames) == 10
    assert not any(frame["outline"] for frame in frames)
    archive = zipfile.ZipFile(io.BytesIO(ask(viewer, "export", events={event["id"]: DAY}, ignore=TOP, with_clips=True)))
    with av.open(archive.open(archive.namelist()[1])) as clip:
        pictures = [next(clip.decode(video=0)).to_ndarray(format="rgb24"), decoded(frames[0]["picture"])]
    thumbnail = ask(viewer, "thumbnail", time=event["peak"], box=[0, 59, 1, 60], ignore=TOP)
    for picture in *pictures, decoded(thumbnail["picture"]):
        assert np.abs(picture[:28].astype(int) - GREY_RGB).max() < 10  # Both codecs are lossy.


def test_an_event_is_played_in_parts_and_fast_playing_skips_frames(viewer, monkeypatch):
    monkeypatch.setattr(playing, "PART_FRAMES", 20)
    event = ask(viewer, "events", day=DAY)["events"][0]
    first = ask(viewer, "play", start=event["time"], stop=event["last"] + 1)
    rest = ask(viewer, "play", start=first[-1]["time"] + 1, stop=event["last"] + 1)
    assert [frame["time"] for frame in first + rest] == list(range(event["time"], event["last"] + 1, 100))
    assert [frame["objects"][0]["box"][0] for frame in first + rest] == list(range(2, 111, 4))
    fast = ask(viewer, "play", start=event["time"], stop=event["last"] + 1, speed=6)
    assert [frame["time"] for frame in fast] == [frame["time"] for frame in first + rest][::2]


def test_an_outline_is_every_edge_between_foreground_and_background():
    mask, found = np.random.default_rng(0).random((7, 9)) < 0.5, set()
    for x, y, way, length in re.findall(r"M(\d+) (\d+)([hv])(\d+)", playing.outline_path(mask, 10, 20, 2)):
        x, y = (int(x) - 10) // 2, (int(y) - 20) // 2
        found |= {(x + n, y, way) if way == "h" else (x, y + n, way) for n in range(int(length) // 2)}
    expected = set()
    for y, x in np.argwhere(mask).tolist():  # An edge that two pixels share cancels out.
        expected ^= {(x, y, "h"), (x, y + 1, "h"), (x, y, "v"), (x + 1, y, "v")}
    assert found == expected


def test_labels_are_offered_shown_and_filtered_by(days):
    def detector(picture):
        return "person", 0.9

    tensorbg.open_results(days, since=DAY, until=f"{DAY} 12:00").label(detector)
    with tensorbg.view(days, browser=False) as viewer:
        answer = ask(viewer, "events", day=DAY)
        assert answer["labels"] == ["person"]
        assert [event["labels"] for event in answer["events"]] == ["person"] * 3 + [""] * 3
        people = ask(viewer, "events", day=DAY, label="person")
        assert len(people["events"]) == 3 and "leaves out 3 objects" in people["notices"][0]
        crossings = ask(viewer, "crossings", day=DAY, label="person", drawn={"a": "60,0 60,60"})["crossings"]
        assert {way: len(times) for way, times in crossings.items()} == {"rightward": 2, "leftward": 1}


def test_reloading_shows_a_new_day(viewer, tmp_path):
    assert '"usual":"2026-03-04"' in request(viewer, "GET", "/").text
    write_day(tmp_path, 5)
    assert '"usual":"2026-03-05"' in request(viewer, "GET", "/").text


def test_a_day_that_begins_in_a_recording_of_the_day_before_is_named_as_unfinished(tmp_path):
    record(tmp_path / "in", datetime(2026, 3, 1, 23, 59, 59), FRAMES[:20])
    for day in 1, 2:
        store = store_of(tmp_path / "in", tmp_path / f"gate/2026-03-0{day}.zarr", day=date(2026, 3, day))
    Store.open(store).publish(0)
    with tensorbg.view(tmp_path / "gate", browser=False) as viewer:
        first, [second] = (ask(viewer, "events", day=f"2026-03-0{day}")["notices"] for day in (1, 2))
    assert not first and second.startswith("2026-03-02 is unfinished")


def test_a_single_store_opens_with_all_its_days(tmp_path):
    store = write_store(tmp_path / "trail.zarr", walkers(), [("2026-03-01T12:00", 100), ("2026-03-09T12:00", 60)])
    with tensorbg.view(store, browser=False) as viewer:
        assert '"chosen":["2026-03-01","2026-03-09"]' in request(viewer, "GET", "/").text


def test_marks_are_shared_with_a_single_day_and_a_damaged_file_is_kept(viewer, days):
    mark = {"start": 10, "stop": 20, "peak": 15}
    ask(viewer, "mark", **mark, note="a")
    with tensorbg.view(days / f"gate/{DAY}.zarr", browser=False) as other:
        assert ask(other, "mark", **mark | {"peak": 12}, note="b")["marks"] == [{"time": 15, "note": "b"}]
    assert ask(viewer, "mark", **mark, note=None)["marks"] == []
    (file := days / "gate/gate.marks.json").write_text("[{")
    assert "left as it is" in ask(viewer, "mark", **mark, note="")["error"]
    assert file.read_text() == "[{"


def test_results_in_a_bucket_keep_their_marks_in_the_users_folder(s3, tmp_path, monkeypatch):
    monkeypatch.setattr(workspace, "user_data_path", lambda *_, **__: tmp_path)
    with tensorbg.view(write_store(f"s3://{BUCKET}/viewed/gate.zarr", walkers()), browser=False) as viewer:
        assert len(ask(viewer, "events")["events"]) == 3
        ask(viewer, "mark", start=10, stop=20, peak=15, note="")
    assert len(list(tmp_path.glob("*/gate.marks.json"))) == 1


def test_the_command_prints_its_address_and_ends_quietly(days, monkeypatch, capsys):
    def interrupt(viewer):
        assert '"chosen":["2026-03-02","2026-03-04"]' in request(viewer, "GET", "/").text
        raise KeyboardInterrupt

    monkeypatch.setattr(Viewer, "wait", interrupt)
    monkeypatch.setattr("sys.setswitchinterval", lambda _: None)  # It would apply to all later tests.
    main(["view", str(days), "--no-browser", "--from=2026-03-02"])
    assert re.search(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}\n", capsys.readouterr().out)


def test_mistakes_are_named_before_a_server_starts(viewer, days, tmp_path):
    write_store(days / "yard.zarr", walkers() & False)
    (tmp_path / "night.toml").write_text("[cameras.road]\nsources = 'a'\noutput = 'b'")
    for options, message in (
        ({"port": urlsplit(viewer.url).port}, "cannot listen on port"),
        ({"config": tmp_path / "new.toml"}, "choose one with --camera"),
        ({"config": tmp_path / "clip.mp4"}, "ends in .toml"),
        ({"config": days / "yard.zarr/a.toml"}, "within the store"),
        ({"config": tmp_path / "night.toml"}, "has the cameras road"),
    ):
        with pytest.raises(tensorbg.TensorbgError, match=message):
            tensorbg.view(days, browser=False, **options)
