"""Runs on a machine that seems to have more cores than threads can use."""

import asyncio
import logging
import os
import signal
import subprocess
import sys
import uuid
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import fsspec.config
import psutil
import pytest
from distributed import Client, Security, get_worker

import tensorbg
from archives import record_run
from runs import QUICK, assert_same_values, open_plainly, settings_for, started, stored_values, wait_until
from servers import BUCKET
from tensorbg.api import request_for
from tensorbg_flows.cluster import clients, pools, processes, sizing
from tensorbg_flows.run.execution import execute
from tensorbg_storage.tracks import windows

# It has no guard for `__main__`, and waits in the middle of its run.
SCRIPT = """
import sys, time
from tensorbg.cli import main
from tensorbg_flows.cluster import clients, driver, sizing

clients.usable_cores, sizing.THREADS_WORTH, sizing.seconds_saved = lambda: 2, 1, lambda *plans: 100
driver.Driver._collect_ended = lambda self: (print("running", flush=True), time.sleep(1000))
main()
"""


@pytest.fixture
def two_cores(monkeypatch):
    """Any run with two units gets two worker processes, however small it is."""
    monkeypatch.setattr(clients, "usable_cores", lambda: 2)
    monkeypatch.setattr(sizing, "seconds_saved", lambda *plans: 100)
    monkeypatch.setattr(sizing, "THREADS_WORTH", 1)


def workers_of(pid=None):
    alive = [child for child in psutil.Process(pid).children() if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in alive if processes.PROGRAM in child.cmdline()]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_processes_give_the_same_values_and_one_that_dies_is_replaced(two_cores, clip, reference, tmp_path):
    seen = set()

    def kill_one(done, total):
        if not seen:
            seen.update(workers_of())
            next(iter(seen)).kill()
        seen.update(workers_of())

    async def notebook_cell():  # A notebook's code runs inside an event loop.
        execute(request_for(clip, tmp_path / "s.zarr", {"tile": 25, **settings_for(QUICK)}), kill_one)

    asyncio.run(notebook_cell())
    assert len(seen) == 3
    assert not workers_of()
    assert_same_values(stored_values(tmp_path / "s.zarr"), reference(QUICK))


def test_the_same_processes_index_compute_and_track_several_days_in_a_bucket(
    two_cores, s3, tmp_path, monkeypatch, caplog
):
    """The credentials are only in this process's memory, where a notebook would put them."""
    credentials = {"key": os.environ["AWS_ACCESS_KEY_ID"], "secret": os.environ["AWS_SECRET_ACCESS_KEY"]}
    monkeypatch.setitem(fsspec.config.conf, "s3", credentials)
    for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY":
        monkeypatch.delenv(name)
    monkeypatch.setattr(pools, "MOST_BYTES_INDEXED_LOCALLY", 0)
    monkeypatch.setattr(windows, "WINDOW_FRAMES", 300)
    monkeypatch.setattr(clients, "embedded", None)  # Nothing may run on threads.
    files = record_run(tmp_path, 0, 400, each=80)
    for file in files:
        os.link(file, str(file).replace("20260301", "20260302"))
    with caplog.at_level(logging.INFO, "tensorbg"):
        days = tensorbg.run(tmp_path, f"s3://{BUCKET}/{uuid.uuid4().hex}/{{date}}.zarr", method=QUICK, segment=100)
    assert caplog.messages[0] == "Using 2 worker processes"
    assert caplog.text.count("worker processes") == 1
    first, second = (day.mask.values for day in days.values())
    assert first.any()
    assert (first == second).all()


def test_only_the_run_itself_can_use_the_ports_and_the_scratch_folder():
    before = set(psutil.Process().net_connections())
    with processes.worker_processes() as running:
        running.resize(1)
        (address,), (worker,) = running.wait_until_connected(), workers_of()
        sockets = {*psutil.Process().net_connections(), *worker.net_connections()} - before
        listening = {socket.laddr for socket in sockets if socket.status == psutil.CONN_LISTEN}
        assert {ip for ip, _ in listening} == {"127.0.0.1"}
        assert "PRIVATE KEY" not in f"{worker.cmdline()} {worker.environ()}"
        folder = Path(running.client.submit(lambda: get_worker().local_directory).result()).parents[1]
        assert folder.stat().st_mode & 0o777 == 0o700
        for_tasks = running.client.scheduler.address, address
        for each in for_tasks:
            assert each.startswith("tls://")
            with pytest.raises(OSError):
                Client(each, security=Security.temporary(), timeout=0.3, set_as_default=False)
        for port in {port for _, port in listening} - {int(each.rpartition(":")[2]) for each in for_tasks}:
            with pytest.raises(HTTPError, match="404"):
                build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/health")
    assert not folder.exists()


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)], ids=["Ctrl-C", "killed"]
)
def test_a_stopped_script_leaves_no_process(short_clip, tmp_path, send, number):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    words = [sys.executable, script, "run", short_clip, "-o", tmp_path / "s.zarr", "--method", QUICK, "--tile=25"]
    with started(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdout.readline() == "running\n"
        workers = workers_of(process.pid)
        send(process.pid, number)
        errors = process.communicate()[1]
    assert len(workers) == 2
    wait_until(lambda: all(map(has_ended, workers)))
    assert "Traceback" not in errors
    assert process.returncode == (130 if number == signal.SIGINT else -number)


def test_threads_do_the_work_if_no_process_can_start(two_cores, short_clip, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(processes, "PROGRAM", "raise SystemExit(3)")
    tensorbg.run(short_clip, tmp_path / "s.zarr", method=QUICK, tile=25)
    assert "Worker processes cannot start (one ended with status 3)" in caplog.text
    assert open_plainly(tmp_path / "s.zarr").mask.any()
