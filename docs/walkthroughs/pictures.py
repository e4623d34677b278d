"""Make the pictures of the walk-throughs and the README. Run it in a folder in which all three were followed.

It needs Chromium, for the page of `tensorbg view`.
"""

import shutil
from pathlib import Path

import av
from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import sync_playwright

import tensorbg

HERE = Path(__file__).parent
GAP = 8  # pixels between panels
STREET = 224, 146, 224, 210
BUSIEST = 224  # the frame of the road
COLOURS = {"empty": "#d8dde2", "unsure": "#ffc83c", "occupied": "#ff5aaa"}


def frame_of(video: str, number: int) -> Image.Image:
    with av.open(video) as container:
        return next(frame for n, frame in enumerate(container.decode(video=0)) if n == number).to_image()


def sheet(panels: list[Image.Image], columns: int) -> Image.Image:
    """Lay out panels of one height in rows."""
    rows = [panels[first : first + columns] for first in range(0, len(panels), columns)]
    step = panels[0].height + GAP
    whole = Image.new("RGB", (sum(panel.width + GAP for panel in rows[0]) - GAP, len(rows) * step - GAP), "white")
    for number, row in enumerate(rows):
        left = 0
        for panel in row:
            whole.paste(panel, (left, number * step))
            left += panel.width + GAP
    return whole


def scaled(picture: Image.Image, height: int) -> Image.Image:
    return picture.resize((round(picture.width * height / picture.height), height), Image.Resampling.LANCZOS)


def save(picture: Image.Image, name: str) -> None:
    picture.convert("RGB").save(HERE / name, quality=88, subsampling="4:4:4", optimize=True)


def traffic() -> None:
    tracks, chart = frame_of("tracks.mp4", BUSIEST), Image.open("counts.png")
    grid = Image.open("grid.png")
    save(grid.crop((0, 0, grid.width, grid.height // 3)), "traffic-grid.jpg")
    save(scaled(chart, 400), "traffic-counts.png")
    save(scaled(tracks, 432), "traffic-tracks.jpg")
    ImageDraw.Draw(tracks).line(STREET, "#00e678", 3)
    save(sheet([scaled(tracks, 400), scaled(chart, 400)], 2), "../tracks-and-counts.jpg")


def camera_trap() -> None:
    panels, font = [], ImageFont.load_default(26)
    for file in tensorbg.open_results("card.zarr").files().fillna({"source_frame": 0}).itertuples():
        pen = ImageDraw.Draw(panel := frame_of(file.source, int(file.source_frame)))
        for left, top, right, bottom in file.boxes:
            pen.rectangle((left - 4, top - 4, right + 4, bottom + 4), None, COLOURS[file.verdict], 4)
        pen.rectangle((0, 0, panel.width, 38), COLOURS[file.verdict])
        pen.text((10, 19), Path(file.source).stem, "black", font, "lm")
        pen.text((panel.width - 10, 19), file.verdict, "black", font, "rm")
        panels.append(scaled(panel, 180))
    save(sheet(panels, 5), "camera-trap-verdicts.jpg")


def site() -> None:
    sides = [Image.open(next(Path("changes").glob(f"*_{side}.png"))) for side in ("before", "after")]
    save(sheet(sides, 2), "site-change.jpg")
    save(scaled(frame_of("weekend.mp4", 75), 432), "site-reel.jpg")
    with (
        tensorbg.view("results", since="2026-03-06", triggered=True, browser=False) as viewer,
        sync_playwright() as own,
    ):
        browser = own.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.goto(viewer.url)
        page.locator("#cards button").nth(2).click()
        page.wait_for_function("() => byId('clock').textContent > '2026-03-08 02:17:16' && !togglePlaying()", timeout=0)
        page.screenshot(path=HERE / "site-view.jpg", quality=85)


if __name__ == "__main__":
    traffic()
    camera_trap()
    site()
