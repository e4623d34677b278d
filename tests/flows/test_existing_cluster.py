"""A cluster as an operator starts it: Dask's own commands, a scheduler file and TLS."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

import pytest
from distributed import Client, Security

import tensorbg
from archives import NOON, record_run
from runs import QUICK, assert_same_values, command, flags_for, settings_for, stored_values, wait_until
from servers import BUCKET, S3, Cluster, certificate, namespaces, program
from tensorbg.api import request_for
from tensorbg.cli.nightly import run_once
from tensorbg_core.errors import COMPLETE
from tensorbg_flows.cluster import clients as cluster
from tensorbg_flows.cluster import driver, pools, preflight
from tensorbg_flows.nightly_config import read_nightly
from tensorbg_flows.run.execution import execute
from tensorbg_storage.backends.disk import Disk


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with ExitStack() as stack:
        running = Cluster(stack, tmp_path_factory.mktemp("dask"))
        running.start_worker()
        yield running


def workers_of(dask):
    tls = {name: str(path) for name, path in dask.options.items()}
    security = Security(tls_ca_file=tls["tls_ca_file"], tls_client_cert=tls["tls_cert"], tls_client_key=tls["tls_key"])
    with Client(scheduler_file=dask.file, security=security, set_as_default=False) as client:
        return len(client.nthreads())


def test_days_and_cameras_are_in_flight_together_and_equal_local_runs(dask, tmp_path, monkeypatch):
    for camera in "gate", "yard":
        for day in range(3):
            record_run(tmp_path / camera, 100 * day, 100 * day + 100, each=20, start=NOON + timedelta(day))
    shared = "".join(f"{name} = '{path}'\n" for name, path in dask.options.items())
    cameras = "".join(f"[cameras.{name}]\nsources = '{name}'\noutput = 'out/{name}'\n" for name in ("gate", "yard"))
    (tmp_path / "cameras.toml").write_text(shared + cameras)
    begun, run = set(), driver.Driver.run

    def meeting(self, *calls):
        begun.add(self._ticket.scratch.folder.path)
        wait_until(lambda: len(begun) >= 3 and len({path.parent for path in set(begun)}) == 2)
        run(self, *calls)

    with monkeypatch.context() as patch:
        patch.setattr(driver.Driver, "run", meeting)
        patch.setattr(pools, "WAITING_STORES", 6)
        assert run_once(read_nightly(tmp_path / "cameras.toml")) == COMPLETE
    for day in tensorbg.run(tmp_path / "gate", tmp_path / "local/{date}.zarr"):
        for camera in "gate", "yard":
            found = stored_values(tmp_path / f"out/{camera}/{day}.zarr")
            assert_same_values(found, stored_values(tmp_path / f"local/{day}.zarr"))


def test_a_worker_that_joins_takes_over_from_one_that_leaves(clip, reference, tmp_path):
    with ExitStack() as stack:
        dask = Cluster(stack, tmp_path)
        first = dask.start_worker()

        def swap(done, total):
            if done and first.poll() is None:
                first.kill()
                first.wait()
                dask.start_worker()

        execute(request_for(clip, tmp_path / "s.zarr", dask.options | settings_for(QUICK)), swap)
        assert first.poll() is not None
    assert_same_values(stored_values(tmp_path / "s.zarr"), reference(QUICK))


@pytest.mark.parametrize("shown", ["none", "another"])
def test_the_cluster_is_not_entered_without_its_certificate(dask, short_clip, tmp_path, shown, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    tls = certificate(tmp_path, "other") | {"tls_ca_file": dask.options["tls_ca_file"]} if shown == "another" else {}
    with pytest.raises(tensorbg.TensorbgError, match="--tls-cert"):
        tensorbg.run(short_clip, tmp_path / "s.zarr", scheduler_file=dask.file, **tls)
    assert not (tmp_path / "s.zarr").exists()


def test_a_missing_scheduler_file_is_named(short_clip, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0)
    with pytest.raises(tensorbg.TensorbgError, match=r"scheduler file .*none\.json"):
        tensorbg.run(short_clip, tmp_path / "s.zarr", scheduler=str(tmp_path / "none.json"))


def test_a_worker_with_other_code_is_refused_before_a_run_and_passed_over_in_one(
    dask, short_clip, tmp_path, monkeypatch, caplog
):
    shutil.copytree(Path(preflight.__file__).parents[1], tmp_path / "other/tensorbg_flows")
    (tmp_path / "other/tensorbg_flows/extra.py").write_text("changed = True")
    worker = dask.start_worker(env=os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "other"), *sys.path])})
    try:
        wait_until(lambda: workers_of(dask) == 2, worker, pause=0.5)
        with pytest.raises(tensorbg.TensorbgError, match=r"the worker tls://.* has tensorbg .* and this run has"):
            tensorbg.run(short_clip, tmp_path / "s.zarr", **dask.options)
        assert not (tmp_path / "s.zarr").exists()
        monkeypatch.setattr(pools, "check_versions", lambda _: None)  # as if it had joined later
        assert tensorbg.run(short_clip, tmp_path / "s.zarr", method="gmm", tile=40, **dask.options).mask.any()
        assert "Passing over a worker" in caplog.text
    finally:
        worker.terminate()
        wait_until(lambda: workers_of(dask) == 1, pause=0.2)


@pytest.mark.parametrize(("elsewhere", "told"), [("source", "cannot read"), ("store", "does not share")])
def test_a_worker_that_sees_other_files_is_named_before_any_work(
    dask, short_clip, tmp_path, monkeypatch, elsewhere, told
):
    of = preflight.Probe.of

    def as_seen_there(folder, token, parts):
        if elsewhere == "store":
            return of(Disk(tmp_path / "unshared"), token, parts)
        return of(folder, token, parts)._replace(sources=((tmp_path / "unmounted.mp4", 1),))

    monkeypatch.setattr(preflight.Probe, "of", as_seen_there)
    with pytest.raises(tensorbg.TensorbgError, match=f"the worker tls://.* {told}"):
        tensorbg.run(short_clip, tmp_path / "s.zarr", **dask.options)
    assert not list(tmp_path.iterdir())


def test_three_hosts_with_tls_and_s3_give_the_result_of_a_local_run(clip, reference, tmp_path, monkeypatch):
    program("weed")
    with namespaces(3) as (here, hosts), S3(tmp_path, here) as s3, ExitStack() as stack:
        for name, value in s3.environment.items():
            monkeypatch.setenv(name, value)
        dask = Cluster(stack, tmp_path, *hosts[0])
        for address, inside in hosts[1:]:
            dask.start_worker(host=address, inside=inside)
        wait_until(lambda: workers_of(dask) == 2, pause=0.5)
        source, store = s3.put("clip.mp4", clip.read_bytes()), f"s3://{BUCKET}/s.zarr"
        flags = "--tile=40", *dask.flags, *flags_for(settings_for(QUICK))
        done = subprocess.run(command("run", source, "-o", store, *flags), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert "on 2 workers" in done.stderr
        found = stored_values(store, storage_options={"skip_instance_cache": True})
    assert_same_values(found, reference(QUICK))
