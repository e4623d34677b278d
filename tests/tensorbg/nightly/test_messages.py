import base64
import logging
import os
import shutil
import time
import uuid
from dataclasses import replace
from datetime import datetime, timedelta

import pytest

from archives import FRAMES, record
from inbox import SECRET, open_inbox
from runs import contents
from servers import BUCKET
from stores import blocks, write_store
from stores_with_footage import store_of
from tensorbg import nightly as steps
from tensorbg.cli.nightly import run_once
from tensorbg.nightly import messages, morning_report
from tensorbg_core.errors import COMPLETE, FAILED, PARTIAL, TensorbgError
from tensorbg_flows.config.notifications import read_rules
from tensorbg_flows.nightly_config import read_nightly
from tensorbg_flows.run import nightly
from tensorbg_flows.run.follow_up import CameraReport
from tensorbg_storage.regions import read_regions

REGIONS = read_regions(["door=0,0,60,25", "lawn=0,28,60,40"])
CAMERA = """
timezone = "Europe/Berlin"
[cameras.gate]
sources = "in"
output = "out/gate"
"""


@pytest.fixture
def inbox(monkeypatch):
    monkeypatch.setattr(nightly, "RETRY_SECONDS", (0, 0))
    with open_inbox(monkeypatch) as server:
        monkeypatch.setenv("PHONE", server.address())
        yield server


def configured(folder, text, top=""):
    (folder / "cameras.toml").write_text(top + CAMERA + text)
    return read_nightly(folder / "cameras.toml")


def follow_up(config, failures=()):
    steps.after_camera(config.cameras[0], report := CameraReport("gate", failures=list(failures)))
    return report


def write_day(folder, day, *starts, frames=30):
    """A visit to the door at each of some times of a day in UTC, which is an hour behind the camera's clock."""
    shutil.rmtree(path := folder / f"out/gate/{day}.zarr", ignore_errors=True)
    masks = blocks(frames * len(starts))
    for number in range(frames * len(starts)):
        masks[number, 10:22, number % frames :][:, :8] = number % frames >= 3
    files = [(f"{day}T{start}", frames) for start in starts]
    write_store(path, masks, files, timezone="Europe/Berlin", regions=REGIONS)


def test_events_in_a_region_and_hours_are_told_once(tmp_path, inbox):
    rule = '[[cameras.gate.notify]]\nto = "{}"\nregion = "{}"\nhours = "22:00-06:00"\n'
    config = configured(tmp_path, rule.format("${PHONE}", "door") * 2 + rule.format(inbox.address("b"), "lawn"))
    write_day(tmp_path, "2026-03-01", "04:30:00", "05:30:00", "20:30:00", "21:30:00")
    follow_up(config)
    [message] = inbox.take()
    assert (message["to"], message["title"]) == ("a", "Camera gate: 2 new events")
    assert [line[:38] for line in message["message"].splitlines()] == [
        "2026-03-01 05:30:00: something in door",
        "2026-03-01 22:30:00: something in door",
    ]
    write_day(tmp_path, "2026-03-01", "04:30:00", "21:29:59.8", frames=45)  # One grows, and one begins earlier.
    follow_up(config)
    assert inbox.take() == []
    write_day(tmp_path, "2026-02-20", "01:00:00")  # Its footage came late.
    follow_up(config)
    assert [message["message"][:16] for message in inbox.take()] == ["2026-02-20 02:00"]


def test_another_region_or_spelling_of_the_address_repeats_nothing(tmp_path, inbox):
    write_day(tmp_path, "2026-03-01", "12:00:00")
    for region in "all", "door", "porch=0,0,60,25":
        rules = f'notify = [{{to = "$PHONE", region = "{region}"}}, {{to = "${{PHONE}}", region = "{region}"}}]'
        follow_up(configured(tmp_path, rules))
    assert len(inbox.take()) == 1


def test_a_password_in_a_variable_may_hold_any_character(tmp_path, inbox, monkeypatch):
    monkeypatch.setenv("LOGIN", user := "me@home")
    monkeypatch.setenv("PASSWORD", password := "a:b/c?d#e 50%25@f")
    address = f"json://${{LOGIN}}:${{PASSWORD}}@127.0.0.1:{inbox.server_port}/a"
    follow_up(configured(tmp_path, f'notify = "{address}"'), ["it broke"])
    [message] = inbox.take()
    assert base64.b64decode(message["login"].removeprefix("Basic ")).decode() == f"{user}:{password}"


def test_only_what_failed_is_sent_again_and_no_secret_gets_out(tmp_path, inbox, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    addresses = ["$PHONE", inbox.address("b"), "${UNSET}", f"nosuch://{SECRET}"]
    config = configured(tmp_path, f'notify = {{to = {addresses}, on = ["failure", "event"]}}')
    write_day(tmp_path, "2026-03-01", "12:00:00")
    inbox.broken = {"b"}
    report = follow_up(config, ["the disk is on fire"])
    assert [message["to"] for message in inbox.take()] == ["a", "a"]
    assert not report.warnings and "HTTP status 503" in str(report) and "UNSET is not set" in str(report)
    inbox.broken = set()
    monkeypatch.setenv("UNSET", inbox.address("c"))
    assert follow_up(config).status == COMPLETE
    titles = "Camera gate failed", "Camera gate: 1 new event"
    assert [(m["to"], m["title"]) for m in inbox.take()] == [(to, title) for to in "bc" for title in titles]
    assert SECRET not in f"{report} {config} {caplog.text} {contents(tmp_path / 'out')}"


def test_a_run_that_is_killed_as_it_sends_does_not_send_again(tmp_path, inbox, monkeypatch):
    config, deliver = configured(tmp_path, 'notify = {to = "$PHONE", on = "event"}'), messages.deliver
    write_day(tmp_path, "2026-03-01", "12:00:00")

    def copy_what_a_kill_would_leave(*arguments):
        deliver(*arguments)
        shutil.copytree(tmp_path / "out", tmp_path / "killed")

    with monkeypatch.context() as patch:
        patch.setattr(messages, "deliver", copy_what_a_kill_would_leave)
        follow_up(config)
    shutil.rmtree(tmp_path / "out")
    (tmp_path / "killed").rename(tmp_path / "out")
    assert "was stopped as it sent" in str(follow_up(config))
    assert len(inbox.take()) == 1


def test_the_record_of_messages_may_be_in_a_bucket(tmp_path, inbox, s3):
    output = f"s3://{BUCKET}/{uuid.uuid4().hex}"
    (tmp_path / "cameras.toml").write_text(CAMERA.replace("out/gate", output) + 'notify = "$PHONE"')
    reports = [follow_up(read_nightly(tmp_path / "cameras.toml"), ["it broke"]) for _ in range(2)]
    assert [report.lines for report in reports] == [['Sent "Camera gate failed" to the address in PHONE.'], []]
    assert len(inbox.take()) == 1


def test_old_and_damaged_days_hold_up_no_new_event(tmp_path, inbox, monkeypatch):
    monkeypatch.setattr(messages, "RECENT_DAYS", 2)
    config = configured(tmp_path, 'notify = {to = "$PHONE", on = "event"}')
    for day in "01", "10", "20":
        write_day(tmp_path, f"2026-03-{day}", "12:00:00")
    shutil.rmtree(tmp_path / "out/gate/2026-03-10.zarr/time/c")
    assert "cannot be listed" in str(follow_up(config))
    assert [message["message"][:10] for message in inbox.take()] == ["2026-03-20"]


def test_a_failure_is_told_once_even_if_the_results_cannot_be_written(tmp_path, inbox):
    config = configured(tmp_path, 'notify = "$PHONE"')
    (tmp_path / "out").touch()
    for day in 1, 2:
        follow_up(config, [f"cannot write day {day} as {uuid.UUID(int=day * 0xABC1).hex}"])
    assert len(inbox.take()) == 1
    (tmp_path / "out").unlink()
    follow_up(config)
    assert inbox.take() == []
    follow_up(config, ["cannot write day 4"])
    assert len(inbox.take()) == 1


def test_whole_nights_tell_of_failure_and_silence_and_leave_a_report(tmp_path, inbox):
    config = configured(tmp_path, "", 'notify = "${PHONE}"\nreport = "pages"\nmethod = "gmm"\n')
    assert [run_once(config), run_once(config)] == [FAILED, FAILED]
    [message] = inbox.take()
    assert message["type"] == "failure" and str(tmp_path / "in") in message["message"]
    os.utime(record(tmp_path / "in", 0, FRAMES[:20]), (0, time.time() - 30 * 3600))
    assert [run_once(config), run_once(config)] == [PARTIAL, PARTIAL]
    assert [message["title"] for message in inbox.take()] == ["Camera gate has fallen silent"]
    assert "gate" in (tmp_path / "pages/2026-03-01.html").read_text()


def test_objects_are_labelled_before_a_rule_chooses_by_label(tmp_path, inbox):
    masks = blocks(30, shape=FRAMES.shape[1:3])
    for number in range(3, 25):
        masks[number, 6:18, number : number + 6] = True
    record(tmp_path / "in", 0, FRAMES[:30])
    store_of(tmp_path / "in", tmp_path / "out/gate/2026-03-01.zarr", masks, timezone="Europe/Berlin")
    rules = 'notify = [{to = "$PHONE", label = "person"}, {to = "$PHONE", label = "car"}]'
    config = configured(tmp_path, f'label = "a/model"\n{rules}')
    assert config.cameras[0].label == "a/model"
    config.cameras[0] = replace(config.cameras[0], label=lambda picture: 1 / 0)
    report = follow_up(config)
    assert report.status == PARTIAL and "not labelled" in report.warnings[0] and inbox.take() == []
    config.cameras[0] = replace(config.cameras[0], label=lambda picture: [("person", 0.9)])
    assert follow_up(config).status == COMPLETE
    assert [message["message"][21:27] for message in inbox.take()] == ["person"]


def test_after_missed_nights_the_report_begins_with_the_last_one(tmp_path):
    [page] = configured(tmp_path, 'report = "{camera}/{date}.html"').pages
    told = []
    for days in ("01", "02", "03"), ("04", "05"):
        for day in days:
            write_day(tmp_path, f"2026-03-{day}", "12:00:00")
        steps.after_night(page, [report := CameraReport("gate")])
        told.append(report.lines[0].removeprefix(f"Wrote {tmp_path}/"))
    assert told == ["gate/2026-03-03.html, with 2 events", "gate/2026-03-05.html, with 3 events"]


def test_the_report_counts_the_time_between_the_clips_of_a_triggered_camera(tmp_path, monkeypatch):
    write_day(tmp_path, "2026-03-01", "12:00:00", "13:00:00")
    shutil.copytree(tmp_path / "out/gate", tmp_path / "out/yard")
    yard = '[cameras.yard]\nsources = "in"\noutput = "out/yard"\ntriggered = false'
    [page] = configured(tmp_path, yard, "report = true\ntriggered = true").pages
    monkeypatch.setattr(morning_report, "write_report", lambda results, _: results.activity(region="door"))
    observed = morning_report.write_morning_report(page).groupby("camera").seconds_observed.sum()
    assert observed.to_dict() == {"gate": 3603, "yard": 6}


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ('notfy = "URL"', "did you mean 'notify'"),
        ('to = "URL"', "unknown"),
        ('workers = "URL"', "workers=json://..."),
        ('notify = {url = "URL"}', "unknown key 'url'"),
        ('notify = {to = "SECRET"}', "needs an Apprise URL"),
        ('notify = {to = "URL", on = "URL"}', "one or more of failure"),
        ('notify = {to = "URL", on = "failure", region = "door"}', "region chooses events"),
        ('notify = {to = "URL", hours = "10pm-6am"}', "24-hour clock"),
        ('notify = [{to = "URL"}, {to = "URL", label = "URL"}]', "notify number 2"),
        ('report = "s3://bucket/a.html"', "on a disk"),
        ("label = 1", "give true"),
        ('triggered = "no"', "true or false"),
        ("trigger = true", "did you mean 'triggered'"),
    ],
)
def test_a_mistake_is_named_without_the_address(tmp_path, text, told):
    with pytest.raises(TensorbgError, match=told) as raised:
        configured(tmp_path, text.replace("URL", "json://user:SECRET@127.0.0.1").replace("SECRET", SECRET))
    assert SECRET not in str(raised.value)


@pytest.mark.parametrize(
    ("hours", "start", "minutes", "is_in"),
    [
        ("22-6", "23:59", 0, True),
        ("22:00 – 06:00", "05:59", 0, True),
        ("22-6", "06:00", 900, False),
        ("22-6", "21:50", 11, True),
        ("9:30 to 17:00", "08:00", 60, False),
        ("18-24", "00:00", 0, False),
        ("0-24", "12:00", 0, True),
    ],
)
def test_hours(hours, start, minutes, is_in):
    [rule] = read_rules({"to": "$PHONE", "hours": hours})
    assert rule.hours[0].overlaps(datetime.fromisoformat(f"2026-03-01 {start}"), timedelta(minutes=minutes)) == is_in
