import os
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil
import pytest

from archives import FRAMES, record
from runs import (
    QUICK,
    assert_same_values,
    command,
    flags_for,
    free_port,
    settings_for,
    started,
    stored_values,
    wait_until,
)
from servers import Relay
from tensorbg_flows.nightly_config import read_nightly
from tensorbg_flows.run.nightly import exclusive_run

QUICKLY = flags_for(settings_for(QUICK))


def is_up(api):
    try:
        return httpx.get(f"{api}/health").is_success
    except httpx.TransportError:
        return False


@pytest.fixture(scope="module")
def api():
    port = free_port()
    server = [sys.executable, "-m", "prefect", "server", "start", "--host=127.0.0.1", f"--port={port}", "--no-ui"]
    with started(server, stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: is_up(f"http://127.0.0.1:{port}/api"), process)
        yield f"http://127.0.0.1:{port}/api"


def run(api, *arguments):
    environment = os.environ | {"PREFECT_API_URL": api}
    return subprocess.run(command("run", *arguments), env=environment, capture_output=True, text=True, check=False)


def flow_run(api, name):
    [found] = httpx.post(f"{api}/flow_runs/filter", json={"flow_runs": {"name": {"any_": [name]}}}).json()
    return found


def test_with_an_api_configured_a_run_is_a_flow_with_a_task_for_each_stage(api, clip, reference, tmp_path):
    done = run(api, clip, "-o", tmp_path / "{day}.zarr", *flags_for(settings_for(QUICK)))
    assert done.returncode == 0, done.stderr
    assert_same_values(stored_values(tmp_path / "{day}.zarr"), reference(QUICK))

    recorded = flow_run(api, "{day}.zarr")
    assert recorded["state_type"] == "COMPLETED"
    assert recorded["parameters"]["settings"]["tensor_every"] == 70
    query = {"flow_runs": {"id": {"any_": [recorded["id"]]}}}

    def completed():
        tasks = httpx.post(f"{api}/task_runs/filter", json=query).json()
        return {task["name"].split("-")[0] for task in tasks if task["state_type"] == "COMPLETED"}

    wait_until(lambda: completed() == {"plan", "process", "publish", "track"})
    assert "650 frames" in httpx.post(f"{api}/artifacts/filter", json=query).json()[0]["data"]


def test_a_refusal_fails_the_flow_without_a_traceback(api, short_clip, tmp_path):
    done = run(api, short_clip, "-o", tmp_path / "refused.zarr", "--memory=1MB")
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert any(line.startswith("tensorbg: ") and "of memory" in line for line in done.stderr.splitlines())
    assert flow_run(api, "refused.zarr")["state_type"] == "FAILED"


def test_an_api_that_does_not_answer_is_named_and_the_work_is_done(short_clip, tmp_path):
    done = run(f"http://me:hush@127.0.0.1:{free_port()}/api", short_clip, "-o", tmp_path / "s.zarr", *QUICKLY)
    assert done.returncode == 0, done.stderr
    assert "cannot reach the Prefect API" in done.stderr
    assert "hush" not in done.stderr
    assert len(stored_values(tmp_path / "s.zarr")["mask"]) == 40


@pytest.fixture
def relay(api):
    with Relay(httpx.URL(api).port) as relay:
        relay.environment = os.environ | {"PREFECT_API_URL": f"http://127.0.0.1:{relay.port}/api"}
        yield relay


@pytest.fixture
def cameras(tmp_path):
    """A file with one camera, and a schedule that is not due during a test."""
    record(tmp_path / "site/in", 0, FRAMES[:10])
    lines = ['schedule = "0 0 29 2 *"', 'timezone = "UTC"', f'method = "{QUICK}"', "[cameras.gate]", 'sources = "in"']
    (tmp_path / "site/cameras.toml").write_text("\n".join([*lines, 'output = "out"']))
    return tmp_path / "site/cameras.toml"


# It runs a night, and stops for a line of input just before its camera starts.
PAUSING_NIGHT = """
import sys
from tensorbg.cli import main
from tensorbg_flows import nightly_flow
from tensorbg_flows.prefect import flow, shutdown

run_camera, flow.SEND_SECONDS = nightly_flow.run_camera, 0.1

def pausing(*arguments):
    flow.WAIT_SECONDS = shutdown.EXIT_SECONDS = 1
    input("paused\\n")
    return run_camera(*arguments)

nightly_flow.run_camera = pausing
with shutdown.exiting_promptly():
    main(["nightly", sys.argv[1], "--once"])
"""


@pytest.mark.parametrize("state", ["down", "frozen"])
def test_an_outage_during_a_night_neither_fails_it_nor_holds_it_up(relay, cameras, state):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with started([sys.executable, "-u", "-c", PAUSING_NIGHT, cameras], env=relay.environment, **pipes) as night:
        assert night.stdout.readline() == "paused\n"
        relay.state = state
        # One request to a frozen server takes 60 s to time out.
        assert night.communicate("\n", timeout=55)[0].startswith("gate: complete")
    assert night.returncode == 0
    assert len(stored_values(cameras.parent / "out/2026-03-01.zarr")["mask"]) == 10


def call(method, url, **body):
    """The server answers 503 while its SQLite database is busy."""
    while (response := httpx.request(method, url, json=body or None, timeout=60)).status_code == 503:
        time.sleep(0.2)
    assert response.is_success, response.text
    return response.content and response.json()


def deployment_with_a_stuck_slot(api, name):
    """What 0.2 leaves in the database when it is killed during a night."""
    flow = call("POST", f"{api}/flows/", name="tensorbg-nightly")
    limit = {"concurrency_limit": 1, "concurrency_options": {"collision_strategy": "CANCEL_NEW"}}
    made = call("POST", f"{api}/deployments/", name=name, flow_id=flow["id"], **limit)
    call("PATCH", f"{api}/v2/concurrency_limits/{made['global_concurrency_limit']['id']}", active_slots=1)
    return f"{api}/deployments/{made['id']}"


def test_served_nights_survive_a_stuck_slot_an_overlap_and_an_outage(api, relay, cameras):
    deployment = deployment_with_a_stuck_slot(api, "site-cameras")
    cameras.write_text(f"report = true\n{cameras.read_text()}")  # The flow must find the steps of the layer above.

    def start_night():
        made = call("POST", f"{deployment}/create_flow_run", state={"type": "SCHEDULED"})
        return lambda: call("GET", f"{api}/flow_runs/{made['id']}")["state"]

    def wait_beyond(state, *types):
        wait_until(lambda: state()["type"] not in ("SCHEDULED", "PENDING", *types), service, pause=0.2)
        return state()

    environment = relay.environment | {"PREFECT_RUNNER_POLL_FREQUENCY": "1"}
    with started(command("nightly", cameras), env=environment) as service:
        wait_until(lambda: call("GET", deployment)["entrypoint"], service, pause=0.5)
        with exclusive_run(read_nightly(cameras)):
            overlapping = wait_beyond(start_night(), "RUNNING")
        assert (overlapping["type"], "still going" in overlapping["message"]) == ("CANCELLED", True)

        night = start_night()
        wait_beyond(night)
        relay.state = "down"
        time.sleep(6)  # twice the three polls after which Prefect's runner would give up
        relay.state = "up"
        assert wait_beyond(night, "RUNNING")["type"] == "COMPLETED"
    assert len(stored_values(cameras.parent / "out/2026-03-01.zarr")["mask"]) == 10
    assert (cameras.parent / "reports/2026-03-01.html").exists()


def test_deploying_prefect_yaml_frees_a_stuck_slot(api, tmp_path):
    deployment = deployment_with_a_stuck_slot(api, "nightly")
    call("POST", f"{api}/work_pools/", name="tensorbg", type="process")
    file = Path(__file__).parents[2] / "deploy/prefect.yaml"
    deploy = [sys.executable, "-m", "prefect", "--no-prompt", "deploy", f"--prefect-file={file}", "--name=nightly"]
    subprocess.run(deploy, env=os.environ | {"PREFECT_API_URL": api}, cwd=tmp_path, check=True)
    assert call("GET", deployment)["global_concurrency_limit"] is None


# It starts a server, runs a flow there, and keeps the server until it gets a line of input.
SERVER_OWNER = """
import sys
from tensorbg_flows.prefect.server import own_server

with own_server(int(sys.argv[1])):
    from tensorbg_flows.prefect import flow

    flow.WAIT_SECONDS = 100
    flow.run_flow("probe", "probe", {"a": 1}, lambda reporter: reporter.task("stage", str), lambda _: None)
    input("up\\n")
"""


def test_our_own_server_is_private_is_restarted_and_ends_with_a_killed_nightly(tmp_path):
    port, home = free_port(), tmp_path / "new/home"
    own_api, environment = f"http://127.0.0.1:{port}/api", os.environ | {"PREFECT_HOME": str(home)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with started([sys.executable, "-u", "-c", SERVER_OWNER, str(port)], env=environment, **pipes) as owner:
        assert owner.stdout.readline() == "up\n"
        assert home.stat().st_mode & 0o077 == 0
        assert httpx.post(f"{own_api}/flows/filter").status_code == 401
        assert httpx.get(f"{own_api}/variables/name/health").status_code == 401  # It only looks like a health check.
        password = (home / "tensorbg-password").read_text().strip()
        assert flow_run(own_api.replace("//", f"//{password}@"), "probe")["state_type"] == "COMPLETED"
        [server] = psutil.Process(owner.pid).children()
        server.kill()
        wait_until(lambda: not server.is_running() and is_up(own_api), owner, pause=0.5)
        owner.kill()
        wait_until(lambda: not is_up(own_api), pause=0.2)


def test_the_flag_alone_starts_a_temporary_server(short_clip, tmp_path, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "new/home"))  # two servers must not share a database
    done = run("", short_clip, "-o", tmp_path / "s.zarr", "--prefect", *QUICKLY)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "new/home").stat().st_mode & 0o077 == 0
    assert "temporary server on http://127.0.0.1" in done.stderr
    assert "Traceback" not in done.stderr
    assert len(stored_values(tmp_path / "s.zarr")["mask"]) == 40


@pytest.mark.parametrize(
    ("name", "text", "found", "imported"),
    [
        (".env", "PREFECT_API_URL=http://127.0.0.1/api", True, True),
        ("prefect.toml", "api.url = 'http://127.0.0.1/api'", True, True),
        ("pyproject.toml", "[tool.prefect]\napi.url = 'http://127.0.0.1/api'", True, True),
        ("profiles.toml", "active = 'a'\n[profiles.a]\nPREFECT_API_URL = 'http://127.0.0.1/api'", True, True),
        (
            "profiles.toml",
            "active = 'b'\n[profiles.b]\n[profiles.a]\nPREFECT_API_URL = 'http://127.0.0.1'",
            False,
            True,
        ),
        ("profiles.toml", "active = 'a'\n[profiles.a]\nPREFECT_LOGGING_LEVEL = 'INFO'", False, False),
        ("pyproject.toml", "dependencies = ['prefect'", False, False),
        (".env", "OTHER=1", False, False),
    ],
)
def test_prefect_is_asked_for_its_api_only_if_a_file_may_name_one(tmp_path, monkeypatch, name, text, found, imported):
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path))
    (tmp_path / name).write_text(text)
    code = "import sys, tensorbg_flows.prefect.settings as s; print(bool(s.configured_api()), 'prefect' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == f"{found} {imported}\n"
