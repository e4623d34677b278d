"""The manual's walk-throughs, followed to the letter, give the true answers of their drawn scenes."""

import hashlib
import json
import sys
from datetime import date, datetime, timedelta
from pathlib import Path

import pytest

from inbox import open_inbox
from tensorbg.demo import meadow, riverside, yard
from tensorbg.demo.scene import METRE
from tensorbg.viewer.server import Viewer
from viewing import ask
from walkthroughs import PAGES, ROOT, blocks, call, follow, output_of, table_of, words_of


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shown(page, language):
    return [block.text for block in blocks(page) if block.language == language]


def names_in(folder):
    return sorted(path.name for path in Path(folder).glob("[!.]*"))


def test_counting_traffic():
    printed = follow(PAGES / "traffic.md")
    courses = sorted(vehicle.course for vehicle in riverside.VEHICLES)
    speeds = [3.6 * (end - start) / METRE / (leaves - enters) for (enters, start), (leaves, end) in courses]
    directions = ["rightward" if speed > 0 else "leftward" for speed in speeds]
    counts = {row["direction"]: int(row["count"]) for row in table_of(printed, "count")}
    assert counts == {direction: directions.count(direction) for direction in directions}
    assert output_of(printed, "count") == shown(PAGES / "traffic.md", "text")[0]
    assert len(Path("counts.csv").read_text().splitlines()) == 1 + 2 * 4

    tracks = table_of(printed, "tracks")
    assert [track["direction"] for track in tracks] == directions
    # These are within 2% today. The rest is room for masks that join two vehicles as they pass.
    assert [float(track["speed_kmh"]) for track in tracks] == pytest.approx(list(map(abs, speeds)), rel=0.1)
    assert {"grid.png", "counts.png", "tracks.mp4"} <= set(names_in("."))


def test_the_readme_begins_as_the_walk_through_about_traffic_does():
    commands = [line.partition("#")[0].strip() for line in shown(ROOT / "README.md", "sh")[0].splitlines()[1:]]
    assert (
        commands
        == [line for line in "".join(shown(PAGES / "traffic.md", "sh")).splitlines() if " preview " not in line][:3]
    )
    assert shown(ROOT / "README.md", "text")[0] == shown(PAGES / "traffic.md", "text")[0]


def test_sorting_a_card():
    printed = follow(PAGES / "camera-trap.md")
    truth = {"empty": [], "occupied": [], "unsure": []}
    for number, animals in enumerate(meadow.CLIPS.values(), 1):
        places = {x for animal in animals for _, x in animal.course}
        truth["empty" if not places else "unsure" if len(places) == 1 else "occupied"].append(f"IMAG{number:04}.MP4")
    assert {verdict: names_in(f"sorted/{verdict}") for verdict in truth} == truth
    assert [row["time"] for row in table_of(printed, "files")] == [f"{time}:00" for time in meadow.CLIPS]
    images = json.loads(Path("card.json").read_text())["images"]
    assert [image["file"] for image in images if not image["detections"]] == truth["empty"]
    assert len(names_in("animals")) == len(truth["occupied"])
    assert sum(int(row["events"]) for row in table_of(printed, "activity")) == len(truth["occupied"])


def test_watching_a_site(monkeypatch):
    theft, answers = datetime.fromisoformat(yard.THEFT), []
    monkeypatch.delenv("GUARD", raising=False)
    monkeypatch.setattr(sys, "setswitchinterval", lambda _: None)
    monkeypatch.setattr(Viewer, "open_browser", lambda _: None)
    monkeypatch.setattr(Viewer, "wait", lambda page: answers.append(ask(page, "events", "yard", day=str(theft.date()))))
    printed = follow(PAGES / "site.md")
    assert "GUARD is not set" in output_of(printed, "nightly")
    assert names_in("reports") == [f"{date(2026, 3, 8)}.html"]

    [change] = table_of(printed, "changes")
    before, after = (datetime.fromisoformat(change[name]) for name in ("before_time", "after_time"))
    assert before <= theft + timedelta(seconds=yard.TAKEN) <= after <= before + timedelta(seconds=yard.SECONDS)
    left, top, right, bottom = map(int, change["box"].split(","))
    assert change["kind"] == "disappeared"
    assert left < yard.CRATE_X < right < left + 80 and top < yard.CRATE_Y - 10 < bottom < top + 80
    assert len(names_in("changes")) == 3

    [sunday] = answers
    assert len(sunday["events"]) == 2
    assert len(sunday["observed"]) == 1  # With --triggered, the time between the two clips was watched too.
    assert Path("weekend.mp4").exists()
    checksum, name = Path("evidence/SHA256SUMS").read_text().split()
    assert hashlib.sha256(Path("evidence", name).read_bytes()).hexdigest() == checksum

    with open_inbox(monkeypatch) as inbox:
        monkeypatch.setenv("GUARD", inbox.address())
        for _ in range(2):
            call("tensorbg nightly site.toml --once")
        [message] = inbox.take()
    assert message["message"].startswith(yard.THEFT)
    assert words_of(f"{message['title']}\n{message['message']}") == words_of(*shown(PAGES / "site.md", "message"))


def test_an_example_is_not_drawn_among_other_files(capsys):
    Path("yard").mkdir()
    Path("yard/2026-03-01_12-00-00.mp4").write_text("mine")
    with pytest.raises(SystemExit):
        call("tensorbg demo yard")
    assert "the demo did not write it" in capsys.readouterr().err
    assert names_in("yard") == ["2026-03-01_12-00-00.mp4"]
