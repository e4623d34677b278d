"""The page in Chromium."""

import csv
import io
import tomllib
import zipfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import tensorbg
from servers import program
from stores import write_store
from tensorbg.cli import main
from viewing import BRIGHT, SHAPE, walkers

MARKUP = "<img src onerror>"
PATIENCE = 30_000  # milliseconds, for a machine that is busy


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-background-networking"])


@contextmanager
def opened(browser, results, width=1280, **options):
    """Yield the page, and then check that it logged nothing and asked nobody but its own server."""
    errors, addresses = [], []
    with tensorbg.view(results, browser=False, **options) as viewer:
        with browser.new_page(viewport={"width": width, "height": 800}) as page:
            page.on("console", lambda message: errors.append(message.text))
            page.on("pageerror", lambda error: errors.append(error))
            page.on("request", lambda request: addresses.append(request.url))
            page.goto(viewer.url)
            yield page
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert not errors
        assert all(address.startswith((viewer.url.partition("?")[0], "data:", "blob:")) for address in addresses)


def on_screen(page, x, y):
    box = page.locator("#stage").bounding_box()
    return box["x"] + box["width"] * x / SHAPE[1], box["y"] + box["height"] * y / SHAPE[0]


def drag(page, start, end):
    page.mouse.move(*on_screen(page, *start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, *end))
    page.mouse.up()


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def downloaded(page):
    with page.expect_download() as download:
        page.click("#download")
    return Path(download.value.path()).read_bytes()


def test_drawings_are_counted_at_once_and_saved_for_the_commands(browser, days, capsys):
    file = days / "gate/gate.drawings.toml"
    with opened(browser, days) as page:
        expect(page.locator("#shown")).to_have_text("1–6 of 6")
        page.click("#tools [value=lines]")
        drag(page, (60, 1), (60, 59))
        expect(page.locator(".tally")).to_have_text(["4 rightward, 2 leftward"])
        drag(page, (60, 59), (60, 30))  # Its lower end is moved above the lower path.
        expect(page.locator(".tally")).to_have_text(["4 rightward, 0 leftward"])
        expect(page.locator("#shown")).to_have_text("1–4 of 4")

        press(page, "r")
        for corner in (10, 34), (110, 34), (60, 59), (10, 34):
            page.mouse.click(*on_screen(page, *corner))
        page.locator("#drawings input").last.fill(MARKUP)
        press(page, "Enter")
        expect(page.locator("#shown")).to_have_text("1–2 of 2")
        expect(page.locator("#where option:checked")).to_have_text(f"in {MARKUP}")

        # With the keys alone: from the middle of the picture to its top right corner.
        press(page, "i Space" + " ArrowRight" * 31 + " ArrowUp" * 16 + " Space Enter")
        expect(page.locator("#drawings li")).to_have_count(3)
        press(page, "s")
        expect(page.locator("#saved")).to_contain_text(f"--config {file}")
        page.locator("#drawings [aria-label=Remove]").nth(1).click()
        page.click("#discard")
        expect(page.locator("#drawings li")).to_have_count(3)
        assert tomllib.loads(file.read_text()) == {
            "lines": {"line1": "60,1 60,30 @120x60"},
            "regions": {MARKUP: "10,34 110,34 60,59 @120x60"},
            "ignore": {"ignored1": "60,30 120,30 120,0 60,0 @120x60"},
        }
        page.locator("#drawings [aria-label=Remove]").nth(1).click()
        page.click("#save")
        expect(page.locator("#save")).to_be_disabled()
    assert not tomllib.loads(file.read_text())["ignore"]
    main(["events", str(days), "--from=2026-03-04", f"--config={file}", "--format=csv"])
    assert [row["region"] for row in csv.DictReader(io.StringIO(capsys.readouterr().out))] == [MARKUP] * 2
    main(["count", str(days), "--from=2026-03-04", f"--config={file}", "--format=csv"])
    assert [row["count"] for row in csv.DictReader(io.StringIO(capsys.readouterr().out))] == ["4", "0"]


def test_events_play_and_their_marks_outlast_a_restart_and_are_exported(browser, days):
    with opened(browser, days) as page:
        page.locator("#cards button").first.click()
        page.wait_for_function("() => byId('clock').textContent > '2026-03-04 08:00:01.3' && !(togglePlaying())")
        expect(page.locator("#motion > *")).to_have_count(3)  # a trail, a box and an outline
        brightness = page.evaluate("""() => {
            const { x, y, width, height } = document.querySelector("#motion .mask").getBBox();
            return byId("picture").getContext("2d").getImageData(x + width / 2, y + height / 2, 1, 1).data[0];
        }""")
        assert brightness == pytest.approx(BRIGHT, abs=20)  # JPEG is lossy.
        press(page, "ArrowRight m ArrowRight ArrowRight n")
        page.keyboard.type("=SUM(é)")
        press(page, "Enter")
        expect(page.locator("#clock")).to_contain_text("2026-03-04 23:00")
        expect(page.locator("#cards .marked")).to_have_count(2)
        questions = []
        page.once("dialog", lambda dialog: (questions.append(dialog.message), dialog.dismiss()))
        press(page, "m")
        assert "delete 1 note" in questions[0]

    with opened(browser, days, width=360) as page:
        expect(page.locator("#cards .marked")).to_have_count(2)
        expect(page.locator("#cards img[src^='data:image/jpeg']")).to_have_count(6)
        page.click("#show-export")
        rows = list(csv.DictReader(io.StringIO(downloaded(page).decode("utf-8-sig"))))
        ids = tensorbg.open_results(days, since="2026-03-04").events()["id"]
        assert [(row["id"], row["note"]) for row in rows] == [(ids[1], ""), (ids[3], "'=SUM(é)")]
        page.fill("#from-hour", "22:00")
        page.fill("#until-hour", "06:00")
        expect(page.locator("#shown")).to_have_text("1–3 of 3")
        page.click("#show-export")
        page.check("#export-clips")
        table, clip = zipfile.ZipFile(io.BytesIO(downloaded(page))).namelist()
        assert (table, clip[-4:]) == ("events.csv", ".mp4")
        assert "20260304T2300" in clip


def test_what_is_missing_is_said_plainly(browser, days):
    with opened(browser, days) as page:
        expect(page.locator("#shown")).to_have_text("1–6 of 6")
        page.fill("#least", "5000")
        expect(page.locator("#empty")).to_have_text("No event passes the filters.")
        page.fill("#least", "")
        press(page, "Escape [")
        expect(page.locator("#notices")).to_contain_text("2026-03-03 is unfinished: its run has done 300 of 320")
        press(page, "[")
        expect(page.locator("#empty")).to_contain_text("Nothing was observed")
        press(page, "[")
        page.locator("#cards button").first.click()
        expect(page.locator("#hint")).to_contain_text("the footage is gone or has changed. Only the outlines")
        expect(page.locator("#motion .mask")).to_be_attached()

        page.click("#lengths [value='3']")
        page.fill("#last", "2026-03-04")
        expect(page.locator("#shown")).to_have_text("1–15 of 15")
        box = page.locator("#timeline").bounding_box()
        page.mouse.move(box["x"] + 0.84 * box["width"], box["y"] + 30)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] + 5, box["y"] + 30)
        page.mouse.up()
        expect(page.locator("#shown")).to_have_text("1–6 of 6")
        press(page, "?")
        expect(page.locator("#help")).to_be_visible()


def test_cameras_with_and_without_a_clock_share_a_page(browser, days):
    write_store(days / f"{MARKUP}.zarr", walkers() & False)
    with opened(browser, days) as page:
        expect(page.locator("#camera option")).to_have_text([MARKUP, "gate"])
        expect(page.locator("#empty")).to_have_text("No events in the time that was observed.")
        expect(page.locator("#days")).to_be_hidden()
        expect(page.locator("#timeline")).to_contain_text("0:00:10")
        page.select_option("#camera", "gate")
        expect(page.locator("#shown")).to_have_text("1–6 of 6")
