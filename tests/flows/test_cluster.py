import errno
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster

import tensorbg
from runs import (
    QUICK,
    assert_same_values,
    free_port,
    open_plainly,
    receipts,
    settings_for,
    started,
    stored_values,
    wait_until,
)
from tensorbg.api import request_for
from tensorbg_flows.cluster import clients as cluster
from tensorbg_flows.cluster import driver, tasks
from tensorbg_flows.run.execution import execute
from tensorbg_storage.backends.disk import Disk


@pytest.fixture(scope="module")
def separate():
    """Two worker processes, as an operator would have them."""
    closed = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="2GiB", **closed) as running,
        Client(running, set_as_default=False) as client,
    ):
        yield client


def test_worker_processes_give_the_same_values_even_if_one_is_killed(separate, clip, reference, tmp_path):
    store, victim, killed = tmp_path / "s.zarr", next(iter(separate.cluster.workers.values())).pid, []

    def kill_once(done, total):
        if done > total / 3 and not killed:
            killed.append(victim)
            psutil.Process(victim).kill()

    execute(
        request_for(clip, store, {"scheduler": separate.scheduler.address, "tile": 25, **settings_for(QUICK)}),
        kill_once,
    )
    assert killed
    assert_same_values(stored_values(store), reference(QUICK))
    wait_until(lambda: not separate.cluster.scheduler.tasks)


def test_the_plan_uses_the_real_threads_and_memory_of_the_workers(separate, short_clip, tmp_path):
    separate.wait_for_workers(2)
    assert [(host.threads, host.memory) for host in cluster.hosts_of(separate).values()] == [(1, int(0.8 * 2**31))] * 2
    with pytest.raises(tensorbg.TensorbgError, match="of memory"):
        tensorbg.run(short_clip, tmp_path / "s.zarr", scheduler=separate.scheduler.address, memory="100MB")


def test_a_scheduler_that_is_not_there_is_named(short_clip, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    address = f"tcp://127.0.0.1:{free_port()}"
    with pytest.raises(tensorbg.TensorbgError, match=f"cannot reach a Dask scheduler at {address}"):
        tensorbg.run(short_clip, tmp_path / "s.zarr", scheduler=address)
    assert not list(tmp_path.iterdir())


def test_a_scheduler_that_dies_ends_the_run_with_a_message(clip, tmp_path, monkeypatch):
    port = free_port()
    code = (
        "import sys, distributed\n"
        f"with distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, host='127.0.0.1', "
        f"scheduler_port={port}, dashboard_address=None, scheduler_kwargs={{'dashboard_address': '127.0.0.1:0'}}):\n"
        "    print(flush=True); sys.stdin.read()"
    )
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 2)
    with started([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        request = request_for(clip, tmp_path / "s.zarr", {"scheduler": f"127.0.0.1:{port}", "tile": 12})
        with pytest.raises(tensorbg.TensorbgError, match="lost the Dask scheduler"):
            execute(request, lambda done, total: process.kill())


def listening():
    return {socket.laddr for socket in psutil.Process().net_connections() if socket.status == psutil.CONN_LISTEN}


def test_the_embedded_cluster_listens_on_loopback_only_and_takes_no_tasks_there():
    before = listening()
    with cluster.embedded(2) as client:
        assert {address.ip for address in listening() - before} <= {"127.0.0.1"}
        assert all(address.startswith("inproc://") for address in (client.scheduler.address, *client.nthreads()))
    assert listening() <= before


def test_the_embedded_cluster_imports_from_no_folder_that_others_can_change():
    before = set(sys.path)
    with cluster.embedded(1):
        [folder] = {Path(added).parents[1] for added in set(sys.path) - before}
        assert folder.stat().st_mode & 0o777 == 0o700
    assert not folder.exists()
    assert set(sys.path) == before


def test_tasks_in_flight_are_bounded_and_progress_reaches_the_end(clip, tmp_path, monkeypatch):
    flying, done, submit = [], [], driver.Driver._submit
    monkeypatch.setattr(driver.Driver, "_submit", lambda self: (submit(self), flying.append(len(self._flying))))
    request = request_for(clip, tmp_path / "s.zarr", {"tile": 30, "workers": 2, **settings_for(QUICK)})
    execute(request, lambda frames, total: done.append(frames))
    assert max(flying) == 4
    assert done == sorted(done)
    assert done[-1] == 650


def test_tasks_that_run_twice_do_no_harm(clip, reference, tmp_path, monkeypatch):
    def twice(task):
        return lambda *arguments: [task(*arguments), task(*arguments)][1]

    monkeypatch.setattr(driver, "unit", twice(tasks.unit))
    monkeypatch.setattr(driver, "finish", twice(tasks.finish))
    monkeypatch.setattr(tasks, "SPILL_BYTES", 10_000)  # many files a shard
    tensorbg.run(clip, tmp_path / "s.zarr", tile=40, **settings_for(QUICK))
    assert_same_values(stored_values(tmp_path / "s.zarr"), reference(QUICK))


def test_a_full_disk_is_told_and_what_was_finished_is_kept(clip, reference, tmp_path, monkeypatch):
    store, write = tmp_path / "s.zarr", Disk.write

    def fill_up(folder, files, **options):
        if "mask/c/1/0/0" in files:
            wait_until(lambda: receipts(store))
            raise OSError(errno.ENOSPC, "No space left on device")
        write(folder, files, **options)

    with monkeypatch.context() as patch, pytest.raises(tensorbg.TensorbgError, match="No space left"):
        patch.setattr(Disk, "write", fill_up)
        tensorbg.run(clip, store, workers=2, **settings_for(QUICK))
    assert open_plainly(store).sizes["time"] == 300
    tensorbg.run(clip, store, **settings_for(QUICK))
    assert_same_values(stored_values(store), reference(QUICK))
