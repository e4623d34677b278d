import json
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import stores
from archives import RATE, record
from runs import contents
from servers import program
from tensorbg.cli import main
from tensorbg.report import thumbnails
from tensorbg_core.detector import Result
from tensorbg_core.settings import Settings
from tensorbg_storage.backends.disk import Disk
from tensorbg_storage.footage.archive.archive import Archive
from tensorbg_storage.store.shard import write_shard
from tensorbg_storage.store.update.replacement import begin, finish, locked
from tensorbg_storage.store.update.resume import plan_resume

SHAPE = (24, 32)
MARKUP = "<img src=x onerror=alert(1)>"
HOUR = 3600


def write_store(path, files, active, camera="", regions=None):
    """A block shows in the frames for which `active` is true."""
    folder, settings = Disk(path), Settings.parse({"tensor_every": 0, "ignore": {"clock": "20,0 32,0 32,4"}})
    masks = np.zeros((2, *SHAPE), bool)
    masks[1, 6:14, 4:12] = True
    with locked(folder):
        plan = plan_resume(folder, None, Archive(files).select(), settings, camera=camera, regions=regions)
        begin(plan)
        for shard in plan.pending:
            write_shard(folder, plan.new.layout, shard, (Result(n, True, masks[int(active(n))], {}) for n in shard))
        finish(plan)
    return path


def grey(seconds):
    return np.full((seconds * RATE, *SHAPE, 3), 120, np.uint8)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """One camera has 30 events, a gap and a damaged file. The other saw nothing move, and then was down."""
    root = tmp_path_factory.mktemp("private")
    files = [record(root / "secret", start, grey(30), f"secret{MARKUP}_%Y%m%d_%H%M%S.mkv") for start in (0, 2 * HOUR)]
    (broken := root / "secret" / f"secret{MARKUP}_20260301_130000.mkv").write_bytes(b"junk")
    regions = {f"</script>{MARKUP}": "0,0 16,0 16,24 0,24"}
    write_store(root / "stores/a.zarr", [*files, broken], lambda n: 5 <= n % 20 < 10, "gate", regions)
    write_store(root / "stores/secret.zarr", files[:1], lambda n: False)
    return root / "stores"


@pytest.fixture
def report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def written(*arguments):
        main(["report", *map(str, arguments)])
        return (tmp_path / "report.html").read_text()

    return written


@pytest.fixture
def clip_store(tmp_path):
    video = record(tmp_path, 0, grey(3), "clip.mkv")
    return write_store(tmp_path / "clip.zarr", [video], lambda n: 10 <= n < 20)


def data_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page)[1])


def test_the_page_works_in_a_browser_and_asks_for_nothing(report, archive, tmp_path):
    report(archive)
    report(archive, "--from", "2030-01-01", "-o", "empty.html")
    report(archive, "--camera", "secret", "--no-images", "-o", "still.html")
    addresses = [(tmp_path / f"{name}.html").as_uri() for name in ("empty", "still", "report")]
    errors, requests = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 360, "height": 800})
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        for address in addresses:
            page.goto(address)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert f"</script>{MARKUP}" in page.inner_text("#timeline")
        assert MARKUP in page.inner_text("#coverage")
        assert "30 in all" in page.inner_text("#counts")
        assert page.locator("img").count() == page.locator("#cards li").count() == 24
        page.click("#next")
        assert page.inner_text("#shown") == "25–30 of 30"
        page.select_option("#order", "latest")
        assert page.locator(".when").first.inner_text() == "2026-03-01 14:00:28.5"
        page.locator("#hours .choice").first.click()
        assert page.inner_text("#shown") == "1–15 of 15"
        page.fill("#find", "12:00:02")
        assert page.inner_text("#shown") == "1–1 of 1"
    assert not errors
    assert [url for url in requests if not url.startswith("data:")] == addresses


def test_nothing_moved_is_not_camera_down(report, archive):
    page = report(archive)
    gate, other = data_of(page)["hours"]["series"]
    assert (gate["observed"][12:15], gate["active"][12:15]) == ([30, 0, 30], [7.5, 0, 7.5])
    assert (other["observed"][12:15], other["active"][12:15]) == ([30, 0, 0], [0, 0, 0])
    gaps = re.findall(r"<td>\S+ (\S+)</td><td>\S+ (\S+)</td>", page)
    assert gaps == [("12:00:30", "14:00:00"), ("12:00:30", "14:00:30")]
    assert "No events in the time" in report(archive, "--camera", "secret")
    assert "Nothing was observed" in report(archive, "--from", "2026-03-01 13:00", "--until", "2026-03-01 13:30")


def test_a_page_for_sharing_has_no_picture_and_no_name_of_a_file(report, archive, capsys):
    page = report(archive, "--no-images")
    assert not re.search(r"secret|private|\.zarr|\.mkv|image/jpeg", page)
    assert page.count("data:image/") == 2  # the heat maps
    assert "1 damaged file" in page
    assert [camera for camera, _ in data_of(page)["series"]] == ["gate", "camera-2"]
    assert "camera-2 is secret" in capsys.readouterr().out


def test_thumbnails_are_bounded(report, archive, monkeypatch):
    monkeypatch.setattr(thumbnails, "MOST", 4)
    monkeypatch.setattr(thumbnails, "DECODING_SECONDS", 0)
    page = report(archive)
    assert sum(bool(event[-1]) for event in data_of(page)["events"]) == 4
    assert "only 4 events" in page
    assert "4 pictures, because decoding took too long" in page


def test_silhouettes_stand_in_for_footage_that_is_gone(report, clip_store, tmp_path):
    assert "footage is gone" not in report(clip_store)
    (tmp_path / "clip.mkv").unlink()
    page = report(clip_store)
    assert page.count("because the footage is gone") == 2
    assert data_of(page)["events"][0][-1].startswith("data:image/jpeg")


def test_only_reports_are_replaced_unless_told(report, clip_store, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    (tmp_path / "link.html").symlink_to("clip.mkv")
    before = contents(tmp_path)
    for output in None, "report.html", "clip.mkv", "link.html", "clip.zarr/mask/a.html", ".":
        with pytest.raises(SystemExit, match="1"):
            report(clip_store, *(["-o", output] if output else []))
    assert contents(tmp_path) == before
    assert "<h1>clip</h1>" in report(clip_store, "--overwrite")
    assert "<h1>other</h1>" in report(shutil.copytree(clip_store, tmp_path / "other.zarr"))


def test_charts_name_the_offset_and_tell_the_repeated_hour_apart(report, tmp_path):
    files = [("2026-10-25T00:30", 30), ("2026-10-25T01:30", 30)]  # Both are at 02:30 in Berlin.
    stores.write_store(tmp_path / "s.zarr", stores.blocks(60), files, timezone="Europe/Berlin")
    timeline = data_of(report("s.zarr"))["timeline"]
    assert timeline["clock"] == "Europe/Berlin, UTC+02:00 and UTC+01:00"
    assert timeline["labels"][0] == "2026-10-25 02:30:00 UTC+02:00"
    assert timeline["labels"][-1] == "2026-10-25 02:30:00 UTC+01:00"
