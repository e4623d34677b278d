import os
import subprocess
import sys

import httpx
import pytest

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
from tensorbg_flows.prefect.settings import configured_api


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


def test_with_an_api_configured_a_run_is_a_flow_of_three_tasks(api, clip, reference, tmp_path):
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

    wait_until(lambda: completed() == {"plan", "process", "publish"})
    assert "650 frames" in httpx.post(f"{api}/artifacts/filter", json=query).json()[0]["data"]


def test_a_refusal_fails_the_flow_without_a_traceback(api, short_clip, tmp_path):
    done = run(api, short_clip, "-o", tmp_path / "refused.zarr", "--memory=1MB")
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert any(line.startswith("tensorbg: ") and "of memory" in line for line in done.stderr.splitlines())
    assert flow_run(api, "refused.zarr")["state_type"] == "FAILED"


def test_an_api_that_does_not_answer_is_named(short_clip, tmp_path):
    done = run(f"http://127.0.0.1:{free_port()}/api", short_clip, "-o", tmp_path / "s.zarr")
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("tensorbg: cannot reach the Prefect API")


def test_the_flag_alone_starts_a_temporary_server(short_clip, tmp_path, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "home"))  # two servers must not share a database
    done = run("", short_clip, "-o", tmp_path / "s.zarr", "--prefect")
    assert done.returncode == 0, done.stderr
    assert "temporary server on http://127.0.0.1" in done.stderr
    assert "Traceback" not in done.stderr
    assert len(stored_values(tmp_path / "s.zarr")["mask"]) == 40


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        (".env", "PREFECT_API_URL=here", "here"),
        ("prefect.toml", "api.url = 'here'", "here"),
        ("pyproject.toml", "[tool.prefect]\napi.url = 'here'", "here"),
        ("pyproject.toml", "not toml", None),
        ("profiles.toml", "active = 'a'\n[profiles.a]\nPREFECT_API_URL = 'here'", "here"),
        ("profiles.toml", "active = 'b'\n[profiles.a]\nPREFECT_API_URL = 'here'", None),
    ],
)
def test_the_api_is_found_where_prefect_keeps_it(tmp_path, monkeypatch, name, text, found):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path))
    (tmp_path / name).write_text(text)
    assert configured_api() == found
