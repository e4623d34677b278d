"""The two undocumented parts of Dask that we rely on. If one of these fails, Dask has changed it."""

import threading

from distributed import get_worker
from distributed.comm import inproc

from runs import wait_until
from tensorbg_flows.cluster.clients import embedded


def test_inproc_global_manager_ip_replaces_the_lookup_of_this_machines_address(monkeypatch):
    """`clients._label_inproc_as_loopback` sets it."""
    monkeypatch.setattr(inproc.global_manager, "_ip", None)
    with embedded(1) as client:
        assert client.scheduler.address.startswith("inproc://127.0.0.1/")


def test_worker_state_tasks_shows_a_running_task_that_it_is_cancelled():
    """A task in `cluster.tasks` reads it, to stop when its driver has gone."""
    with embedded(1) as client:
        [worker] = client.cluster.workers.values()
        worker.released = threading.Event()
        future = client.submit(lambda: get_worker().released.wait())
        try:
            wait_until(lambda: future.key in worker.active_threads.values())
            future.cancel()
            wait_until(lambda: worker.state.tasks[future.key].state == "cancelled")
        finally:
            worker.released.set()
