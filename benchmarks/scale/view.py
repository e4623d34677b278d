"""The page of `tensorbg view` in Chromium, on a generated month of 1080p with 20,000 events.

Each day has 1,440 files of a minute and 2,160,000 frames. The files are links to one, and the tracks are drawn. Only
the days that are played have masks and footage, which nothing else on the page reads.
"""

import json
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks import footage
from benchmarks.scale import counts, queries
from benchmarks.tables import header, row
from tensorbg_core.settings import Settings
from tensorbg_storage.backends.folder import DAILY_INDEX, RECEIPTS, SEAL
from tensorbg_storage.backends.opening import folder_at
from tensorbg_storage.footage.archive.archive import ALWAYS, Archive, Selection
from tensorbg_storage.footage.archive.clock import Clock
from tensorbg_storage.footage.archive.index import Index
from tensorbg_storage.footage.source import Part, Stretch
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.store.receipts import Receipt
from tensorbg_storage.store.schema import SHARD_FRAMES
from tensorbg_storage.store.shard import write_shard
from tensorbg_storage.store.store import Store
from tensorbg_storage.store.update.replacement import begin, locked
from tensorbg_storage.store.update.resume import plan_resume

DAYS = [date(2026, 3, 1) + timedelta(n) for n in range(30)]
OBJECTS = SCENERY = 710  # tracks in a day. Some objects overlap in time, and share an event.
PLAYED = DAYS[0], DAYS[-1]
EVENTS_PLAYED = 5


def _minute(data: Path, path: Path) -> None:
    frames = footage.sequence(data, "highway").frames[:SHARD_FRAMES]
    part = footage.kept("view-part.mp4", lambda part: footage.encode(part, footage.resized(frames, footage.FULL_HD)))
    footage.repeat(part, path, 60 * footage.RATE // SHARD_FRAMES)


def _day(path: Path, day: date, minute: Part, recordings: Path) -> None:
    starts = [datetime(day.year, day.month, day.day, tzinfo=UTC) + timedelta(minutes=n) for n in range(1440)]
    files = {recordings / f"gate_{start:%Y%m%d_%H%M%S}.mp4": round(start.timestamp()) * SECOND for start in starts}
    entries = [Stretch.whole(str(file), replace(minute, path=file), start) for file, start in files.items()]
    with locked(folder := folder_at(path)):
        selection = Selection([], Clock("UTC"), ALWAYS, entries)
        begin(plan := plan_resume(folder, None, selection, Settings.parse({"tensor_every": 0})))
        if day in PLAYED:
            for file in files:
                file.hardlink_to(minute.path)
            _link_masks(plan.new)
            _save_index(path.parent, minute, list(files))
        folder.write({SEAL: json.dumps([(0, 1)] * len(plan.pending)).encode()})
        plan.new.publish(plan.new.layout.count)
    counts.write_busy_tracks(Store.open(path), OBJECTS, SCENERY)


def _save_index(archive: Path, minute: Part, files: list[Path]) -> None:
    """Leave the index that a run would, without reading the same file 1,440 times."""
    index = Index(folder=archive / DAILY_INDEX)
    for _, recording in Archive(files, Clock("UTC")).starts:
        index._keep(recording, 0, replace(minute, path=recording.path))
    index.save()


def _link_masks(store: Store) -> None:
    """Write the first shard in earnest, and make the masks of the others links to its own."""
    first, *others = store.layout.shards
    write_shard(store.folder, store.layout, first, queries._visit(0))
    path = Path(store.folder.path)
    receipt = Receipt(**json.loads(next((path / RECEIPTS).glob("0*.json")).read_bytes()))
    for number, shard in enumerate(others, 1):
        keys = {key: re.sub("/c/0", f"/c/{number}", key) for key in receipt.files}
        for old, new in keys.items():
            if old.startswith(("mask/", "foreground_count/")):
                (path / new).parent.mkdir(parents=True, exist_ok=True)
                (path / new).hardlink_to(path / old)
        own = receipt._replace(start=shard.start, stop=shard.stop, files={keys[k]: v for k, v in receipt.files.items()})
        (path / RECEIPTS / f"{shard.start:010}-{shard.stop:010}.json").write_text(json.dumps(own._asdict()))


def _month(data: Path, folder: Path) -> None:
    archive = Archive([footage.kept("view-minute.mp4", lambda path: _minute(data, path)).resolve()])
    minute, recordings = archive.index.part(archive.starts[0][1]), footage.WORK.resolve() / "view-recordings"
    for stale in folder, recordings:
        shutil.rmtree(stale, ignore_errors=True)
    recordings.mkdir()
    for day in DAYS:
        _day(folder / f"gate/{day}.zarr", day, minute, recordings)


def _steps(page: Page, url: str, timed: Callable[[str, Callable[[], object]], None]) -> None:
    """Do what a user does, without waiting for the thumbnails or for the other days in between."""

    def open_page() -> None:
        page.goto(url)
        page.wait_for_selector("#cards li")

    def first_pictures() -> None:
        page.wait_for_selector("#cards img[src^='data:image/jpeg']")
        page.wait_for_function("() => player.scene.picture")

    def play() -> None:
        page.locator("#cards button").nth(4 * number).click()
        page.wait_for_function("() => player.index > 0 && player.showing.picture", polling=20)

    def count() -> None:
        box = page.locator("#stage").bounding_box()
        page.keyboard.press("l")
        for share in 0.02, 0.98:
            page.mouse.click(box["x"] + box["width"] / 2, box["y"] + share * box["height"])
        page.wait_for_selector(".tally:has-text('rightward')")

    timed("First screen: timeline and events", open_page)
    timed("Then the scene and a first thumbnail", first_pictures)
    for number in range(EVENTS_PLAYED):
        timed(f"Event {number + 1} plays", play)
    timed("A drawn line is counted for a day", count)
    page.click("#drawings [aria-label=Remove]")
    timed("All the days are read", lambda: page.wait_for_selector("#progress:empty", state="attached"))


def _measure(month: Path, page: Page, title: str, *options: str) -> None:
    def timed(step: str, action: Callable[[], object]) -> None:
        start, used = time.perf_counter(), sum(server.cpu_times()[:2])
        action()
        row(title, step, f"{time.perf_counter() - start:.2f}", f"{sum(server.cpu_times()[:2]) - used:.2f}")

    words = [sys.executable, "-m", "tensorbg", "view", str(month), "--no-browser", *options]
    with psutil.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        try:
            printed: list[str] = []
            timed("The command prints its address", lambda: printed.append(server.stdout.readline()))
            _steps(page, printed[0].split()[-1], timed)
            row(title, f"Events: {page.inner_text('#shown').split()[-1]}", "", "")
        finally:
            server.terminate()


def report(data: Path) -> None:
    month = footage.kept("view-month", lambda folder: _month(data, folder))
    header("Days shown", "Step", "Seconds", "The server's processor seconds")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for title, options in ("The latest", []), ("All 30", ["--from", str(DAYS[0])]):
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.set_default_timeout(300_000)
            _measure(month, page, title, *options)
            page.close()
