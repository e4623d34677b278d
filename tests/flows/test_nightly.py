import os
import subprocess
import time
from datetime import datetime

import httpx
import pytest

from archives import FRAMES, record
from runs import command, free_port, open_plainly, started, wait_until
from tensorbg.cli.nightly import run_once
from tensorbg_core.errors import COMPLETE, FAILED, PARTIAL, TensorbgError
from tensorbg_core.methods.lookahead.settings import Lookahead
from tensorbg_flows.cluster.driver import Driver
from tensorbg_flows.nightly_config import read_nightly
from tensorbg_flows.run import nightly

CONFIG = """\
schedule = "* * * * *"
timezone = "Europe/Berlin"
sensitivity = 1.5

[cameras.gate]
sources = ["in/gate"]
output = "out/gate/{date}.zarr"

[cameras.yard]
sources = "in/yard"
output = "out/yard"
min-size = 4
"""


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setattr(nightly, "RETRY_SECONDS", (0, 0))
    for camera in "gate", "yard":
        record(tmp_path / "in" / camera, 0, FRAMES[:30])
    (tmp_path / "cameras.toml").write_text(CONFIG)
    return tmp_path / "cameras.toml"


def night(config):
    return run_once(read_nightly(config))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_as_people_save_it(config, tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    config.write_bytes(CONFIG.replace("out/yard", "~/yard").replace("\n", "\r\n").encode(encoding))
    gate, yard = (camera.request for camera in read_nightly(config).cameras)
    assert (gate.inputs, yard.store) == ([str(tmp_path / "in/gate")], str(tmp_path / "home/yard/{date}.zarr"))
    assert (yard.settings.method.sensitivity, yard.settings.method.min_size, gate.settings.method.min_size) == (
        1.5,
        4,
        None,
    )


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("schedule", "shedule", "did you mean 'schedule'"),
        ("schedule", "cron", "did you mean 'schedule'"),
        ("[cameras.yard]", "[camera.yard]", "did you mean 'cameras'"),
        ('sources = "in', 'source = "in', "camera yard: .*did you mean 'sources'"),
        ("sensitivity", "sensitivty", "did you mean 'sensitivity'"),
        ("timezone", "time_zone", "did you mean 'timezone'"),
        ("Europe/Berlin", "Europe/Berlim", "did you mean 'Europe/Berlin'"),
        ('output = "out/yard"', "", "camera yard: it needs"),
        ("out/yard", "out/gate", "the same output"),
        ("min-size = 4", "overwrite = true", "`tensorbg run` only"),
    ],
)
def test_a_mistake_in_the_file_is_named(config, old, new, told):
    config.write_text(CONFIG.replace(old, new))
    with pytest.raises(TensorbgError, match=told):
        read_nightly(config)


def test_changed_settings_apply_to_new_days_only(config, tmp_path, capsys):
    assert night(config) == COMPLETE
    config.write_text(CONFIG.replace("1.5", "2"))
    for day in 1, 2, 3:  # two nights were missed
        record(tmp_path / "in/gate", datetime(2026, 3, day, 20), FRAMES[:10])
    assert night(config) == COMPLETE
    assert "Earlier settings (sensitivity) stay for 1 day" in capsys.readouterr().out
    days = [open_plainly(path) for path in sorted((tmp_path / "out/gate").glob("*.zarr"))]
    assert [(ds.attrs["settings"]["sensitivity"], ds.sizes["time"]) for ds in days] == [(1.5, 40), (2, 10), (2, 10)]
    config.write_text(CONFIG.replace("Europe/Berlin", "UTC"))
    assert night(config) == COMPLETE
    assert open_plainly(tmp_path / "out/gate/2026-03-01.zarr").identical(days[0])
    record(tmp_path / "in/gate", datetime(2026, 3, 3, 21), FRAMES[:10])
    assert night(config) == COMPLETE
    assert str(open_plainly(tmp_path / "out/gate/2026-03-03.zarr").time.values[10]).startswith("2026-03-03T20:00")


def test_a_new_version_of_the_method_leaves_finished_days_alone(config, tmp_path, monkeypatch):
    night(config)
    monkeypatch.setattr(Lookahead, "version", 99)
    record(tmp_path / "in/yard", 3, FRAMES[30:40])
    assert night(config) == COMPLETE
    stores = (open_plainly(tmp_path / f"out/{camera}/2026-03-01.zarr") for camera in ("gate", "yard"))
    assert [(ds.attrs["settings"]["method_version"] == 99, ds.sizes["time"]) for ds in stores] == [
        (False, 30),
        (True, 40),
    ]
    assert open_plainly(tmp_path / "out/yard/2026-03-01.zarr").attrs["tensorbg_earlier_methods"][0]["stop"] == 30


def test_a_retry_does_not_hide_a_broken_file(config, tmp_path, monkeypatch):
    record(tmp_path / "in/gate", 60, FRAMES[:5]).write_bytes(b"junk")
    faults, run = [OSError(28, "No space left on device")], Driver.run

    def failing_once(driver, *calls):
        if faults:
            raise faults.pop()
        run(driver, *calls)

    monkeypatch.setattr(Driver, "run", failing_once)
    assert night(config) == PARTIAL


def test_one_camera_fails_alone(config, tmp_path, capsys):
    (tmp_path / "in/gate").rename(tmp_path / "unmounted")
    assert night(config) == FAILED
    assert "gate: failed" in capsys.readouterr().out
    assert open_plainly(tmp_path / "out/yard/2026-03-01.zarr").sizes["time"] == 30


def test_a_passing_fault_is_tried_again(config, tmp_path, monkeypatch):
    away = (tmp_path / "in/gate").rename(tmp_path / "unmounted")
    monkeypatch.setattr(nightly.log, "warning", lambda *_: away.exists() and away.rename(tmp_path / "in/gate"))
    assert night(config) == COMPLETE


def test_a_broken_file_spoils_one_night_and_a_silent_camera_every_night(config, tmp_path, capsys):
    record(tmp_path / "in/gate", 60, FRAMES[:5]).write_bytes(b"junk")
    assert [night(config), night(config)] == [PARTIAL, COMPLETE]
    assert "120100.mkv is not a video" in capsys.readouterr().out
    os.utime(next((tmp_path / "in/yard").iterdir()), (time.time() - 30.5 * 3600,) * 2)
    assert [night(config), night(config)] == [PARTIAL, PARTIAL]
    assert "stopped delivering: no new file for 30 hours" in capsys.readouterr().out


def test_runs_never_overlap(config):
    with nightly.exclusive_run(read_nightly(config)), pytest.raises(TensorbgError, match="still going"):
        night(config)


def test_a_scheduled_run_fires_takes_in_new_files_and_reports_a_broken_one(config, tmp_path, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect"))
    monkeypatch.setenv("PREFECT_RUNNER_POLL_FREQUENCY", "1")
    monkeypatch.setenv("PREFECT_SERVER_SERVICES_SCHEDULER_RECENT_DEPLOYMENTS_LOOP_SECONDS", "1")
    monkeypatch.setenv("PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS", "3")
    port = free_port()
    api, password = f"http://127.0.0.1:{port}/api", tmp_path / "prefect/tensorbg-password"

    def ask(what, **query):
        try:
            return httpx.post(
                f"{api}/{what}/filter", json=query, auth=tuple(password.read_text().strip().split(":"))
            ).json()
        except (httpx.TransportError, FileNotFoundError):
            return []

    def ended(state):
        return ask("flow_runs", flow_runs={"state": {"type": {"any_": [state]}}})

    night(config)
    with started(command("nightly", config, "--port", port), stdout=subprocess.DEVNULL, cwd=tmp_path) as process:
        record(tmp_path / "in/gate", 3, FRAMES[30:50])
        record(tmp_path / "in/gate", 60, FRAMES[:5], "cam1_%Y%m%d_%H%M%S_<b>.mkv").write_bytes(b"junk")
        wait_until(lambda: ended("FAILED"), process)
        [run] = ended("FAILED")
        assert run["auto_scheduled"]
        assert "_<b>.mkv is not a video" in run["state"]["message"]
        assert open_plainly(tmp_path / "out/gate/2026-03-01.zarr").sizes["time"] == 50
        artifacts = ask("artifacts", flow_runs={"id": {"any_": [run["id"]]}})
        assert sorted(a["data"].splitlines()[0] for a in artifacts if a["type"] == "markdown") == [
            "    gate: partial",
            "    yard: complete",
        ]
        assert [a["data"] for a in artifacts if a["type"] == "progress"] == [100, 100]
        assert httpx.post(f"{api}/deployments/filter").status_code == 401
        assert password.stat().st_mode & 0o077 == 0
        [deployment] = ask("deployments")
        assert deployment["global_concurrency_limit"] is None
        assert deployment["schedules"][0]["schedule"]["timezone"] == "Europe/Berlin"
    with pytest.raises(httpx.TransportError):
        httpx.get(f"{api}/health")
