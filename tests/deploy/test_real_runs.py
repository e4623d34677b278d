"""What deploy/ starts, really started. These take minutes, so they need TENSORBG_SLOW_TESTS=1."""

import json
import os
import re
import shlex
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from datetime import timedelta
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest

import tensorbg
from archives import FRAMES, NOON, record
from runs import PATIENCE_SECONDS, assert_same_values, started, stored_values, wait_until
from servers import free_ports, namespaces, program

pytestmark = pytest.mark.skipif(os.environ.get("TENSORBG_SLOW_TESTS") != "1", reason="set TENSORBG_SLOW_TESTS=1")

DAYS = "2026-03-01", "2026-03-02"
CAMERAS = """
schedule = "0 2 * * *"
timezone = "UTC"
[cameras."front gate"]
sources = ["recordings/gate"]
output = "results/gate"
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The current folder, with two days of footage and a file for its camera."""
    for number in range(len(DAYS)):
        record(tmp_path / "recordings/gate", NOON + timedelta(days=number), FRAMES[60 * number :][:60])
    (tmp_path / "cameras.toml").write_text(CAMERAS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    return tmp_path


@pytest.fixture
def start(site):
    with ExitStack() as stack:
        yield lambda arguments, variables=(): stack.enter_context(started(arguments, env=os.environ | dict(variables)))


def call(*arguments, variables=()):
    options = {"env": os.environ | dict(variables), "text": True, "timeout": PATIENCE_SECONDS}
    return subprocess.check_output(arguments, **options)


def assert_same_as_a_local_run(site):
    tensorbg.run(site / "recordings/gate", site / "local/{date}.zarr", timezone="UTC", workers=1)
    for day in DAYS:
        assert_same_values(stored_values(site / f"results/gate/{day}.zarr"), stored_values(site / f"local/{day}.zarr"))


def ask(port, path, method="GET"):
    """The status of a request without a password."""
    with suppress(OSError):
        connection = HTTPConnection("127.0.0.1", port, timeout=10)
        connection.request(method, path)
        return connection.getresponse().status
    return None


def wait_for_a_closed_prefect(port, server):
    wait_until(lambda: ask(port, "/api/health") == 200, server, pause=0.5)
    assert ask(port, "/api/deployments/filter", "POST") == 401


def run_the_deployment(variables, process):
    listing = partial(call, "prefect", "deployment", "ls", "--output=json", variables=variables)
    wait_until(lambda: '"name"' in listing(), process, pause=2)
    (deployment,) = json.loads(listing())
    watch = "--watch", "--watch-interval=1"
    call("prefect", "deployment", "run", f"--id={deployment['id']}", *watch, variables=variables)


def listening(process):
    found = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    return [each.laddr for one in found for each in one.net_connections() if each.status == psutil.CONN_LISTEN]


def assert_on_loopback(process):
    """Prefect's runner has a port there for the flow runs that it starts, which asks them for a token."""
    assert {address.ip for address in listening(process)} <= {"127.0.0.1"}


def assert_asks_for_a_certificate(address, certificate):
    context = ssl.create_default_context(cafile=certificate)
    context.check_hostname = False
    context.maximum_version = ssl.TLSVersion.TLSv1_2  # in which the refusal is part of the handshake
    with (
        socket.create_connection(address, timeout=10) as plain,
        pytest.raises((ssl.SSLError, ConnectionError)) as error,
    ):
        context.wrap_socket(plain)
    assert not isinstance(error.value, ssl.SSLCertVerificationError)
    assert "WRONG_VERSION" not in str(error.value)  # which is how a port without TLS answers


def test_the_commands_of_the_compose_services(services, deploy, site, start):
    api, dask, http, tasks = free_ports(4)
    places = {
        "0.0.0.0": "127.0.0.1",
        "//prefect:": "//127.0.0.1:",
        "//scheduler:": "//127.0.0.1:",
        **{"4200": api, "8786": dask, "8787": http, "/run/secrets": site, "/etc/tensorbg": site},
        **{"/recordings": site / "recordings", "/results": site / "results"},
    }
    here = partial(re.sub, "|".join(map(re.escape, places)), lambda found: str(places[found[0]]))
    variables = {
        name: {key: here(value) for key, value in service.get("environment", {}).items()}
        for name, service in services.items()
    }

    def up(name, *flags):
        return start([*map(here, services[name]["command"]), *flags], variables[name])

    call(deploy / "make-certificate")
    (site / "cameras.toml").write_text(here((deploy / "compose/config/cameras.toml").read_text()))
    server, scheduler = up("prefect"), up("scheduler")
    worker = up("worker", "--host=127.0.0.1", f"--worker-port={tasks}")
    wait_for_a_closed_prefect(api, server)
    call(*map(here, services["prefect"]["healthcheck"]["test"][1:]))
    nightly = up("nightly")
    run_the_deployment(variables["nightly"], nightly)
    assert_same_as_a_local_run(site)

    assert_on_loopback(nightly)
    assert {address.port for address in listening(scheduler)} == {dask, http}
    assert [address.ip for address in listening(worker)] == ["127.0.0.1"] * 2
    for port in dask, tasks:
        assert_asks_for_a_certificate(("127.0.0.1", port), site / "dask.crt")


def test_prefect_yaml_on_a_process_pool(deploy, site, start):
    (port,) = free_ports(1)
    variables = {
        "PREFECT_HOME": str(site / "prefect-home"),
        "PREFECT_API_URL": f"http://127.0.0.1:{port}/api",
        "PREFECT_API_AUTH_STRING": "tensorbg:test",
        "PREFECT_SERVER_API_AUTH_STRING": "tensorbg:test",
    }
    server = start(["prefect", "server", "start", "--host=127.0.0.1", f"--port={port}"], variables)
    wait_for_a_closed_prefect(port, server)
    call("prefect", "work-pool", "create", "tensorbg", "--type=process", variables=variables)
    options = f"--prefect-file={deploy / 'prefect.yaml'}", "--name=nightly", f"--param=config={site / 'cameras.toml'}"
    call("prefect", "--no-prompt", "deploy", *options, variables=variables)
    worker = start(["prefect", "worker", "start", "--pool=tensorbg"], variables)
    run_the_deployment(variables, worker)
    assert_same_as_a_local_run(site)
    assert_on_loopback(worker)


def test_the_command_of_the_systemd_unit(deploy, site, start):
    (port,) = free_ports(1)
    unit = (deploy / "tensorbg.service").read_text().replace("/opt/tensorbg/bin/", "")
    unit = re.sub("/(etc|var/lib|var/cache)/tensorbg", str(site), unit)
    variables = dict(re.findall(r"^Environment=(\w+)=(.*)", unit, re.MULTILINE))
    service = start([*shlex.split(re.search("ExecStart=(.*)", unit)[1]), f"--port={port}"], variables)
    wait_for_a_closed_prefect(port, service)
    password = (site / "prefect/tensorbg-password").read_text().strip()
    run_the_deployment(
        {"PREFECT_API_URL": f"http://127.0.0.1:{port}/api", "PREFECT_API_AUTH_STRING": password}, service
    )
    assert_same_as_a_local_run(site)
    assert_on_loopback(service)
    assert any((site / "numba").iterdir())
    assert any((site / "prefect-ui").iterdir())
    service.terminate()
    assert service.wait(60) in (0, 143)
    assert ask(port, "/api/health") is None


SLURM = """
ClusterName=test
SlurmctldHost={host}({address})
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
NodeName={host} NodeAddr={address} CPUs=2 RealMemory=8192
PartitionName=all Nodes=ALL Default=YES State=UP
"""


@pytest.fixture
def slurm(site, monkeypatch):
    """One node, in a network namespace of its own. Yields what to put before a command."""
    if not all(map(shutil.which, ("munged", "slurmctld", "slurmd", "sbatch"))) or os.geteuid():
        pytest.skip("this needs root, and Debian's slurm-wlm")
    with ExitStack() as stack:
        _, [(address, inside)] = stack.enter_context(namespaces(1))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)  # munged wants all users to reach its socket
        host = socket.gethostname().split(".")[0]
        (folder / "slurm.conf").write_text(SLURM.format(host=host, address=address, folder=folder))
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # it is not used, and v2 would need systemd
        (folder / "spool").mkdir()
        monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        call(program("mungekey"), f"--keyfile={folder}/munge.key-file")
        files = [f"--{name}={folder}/munge.{name}" for name in ("socket", "key-file", "pid-file", "seed-file")]
        munge = stack.enter_context(started([*inside, "munged", "--foreground", *files]))
        wait_until((folder / "munge.socket").exists, munge)
        for daemon in "slurmctld", "slurmd":
            process = stack.enter_context(started([*inside, daemon, "-D"]))
        wait_until(lambda: "idle\n" in call(*inside, "sinfo", "--format=%T"), process, pause=0.5)
        stack.callback(wait_for_an_empty_queue, inside)
        stack.callback(call, *inside, "scancel", "--partition=all")
        yield inside


def wait_for_an_empty_queue(inside):
    wait_until(lambda: not call(*inside, "squeue", "--noheader"), pause=0.5)


def test_a_slurm_array(deploy, site, slurm):
    (site / "cameras.toml").write_text(f"workers = 1\n{CAMERAS}")
    job = call(*slurm, deploy / "slurm/submit-array", "cameras.toml", "--cpus-per-task=2").strip()
    wait_for_an_empty_queue(slurm)
    assert re.findall(r"JobState=(\w+)", call(*slurm, "scontrol", "show", "job", job)) == ["COMPLETED"] * len(DAYS)
    assert ["front gate: complete" in log.read_text() for log in site.glob("tensorbg-*/*.log")] == [True] * len(DAYS)
    assert_same_as_a_local_run(site)


def test_dask_jobqueue(deploy, site, slurm, start):
    (site / "cameras.toml").write_text(f"silent_hours = 0\n{CAMERAS}")
    (keys := site / "keys").mkdir()
    options = "cameras.toml", "--jobs=1", "--cores=2", "--interface=eth0", f"--keys={keys}"
    sockets = partial(call, *slurm, "ss", "--listening", "--tcp", "--numeric", "--no-header")
    before, seen, modes = set(re.findall(r"(\S+):(\d+) ", sockets())), set(), set()
    driver = start([*slurm, sys.executable, deploy / "slurm/jobqueue.py", *options])

    def has_ended():
        seen.update(re.findall(r"(\S+):(\d+) ", sockets()))
        with suppress(FileNotFoundError):
            modes.update(path.stat().st_mode & 0o777 for path in keys.iterdir())
        return driver.poll() is not None

    wait_until(has_ended, pause=0.2)
    assert driver.returncode == 0
    wait_for_an_empty_queue(slurm)
    assert_same_as_a_local_run(site)
    assert (modes, list(keys.iterdir())) == ({0o600}, [])
    # Beyond loopback there are only the ports that the log gives as TLS: of the scheduler, nannies and workers.
    tls = set(re.findall(r"tls://([\d.]+):(\d+)", "".join(log.read_text() for log in site.glob("slurm-*.out"))))
    assert set() < {address for address in seen - before if address[0] != "127.0.0.1"} <= tls


@pytest.mark.parametrize(
    ("option", "status", "message"),
    [("--partition=none", 1, "tensorbg: sbatch failed"), ("--cores=1", 143, "all the jobs have ended")],
)
def test_dask_jobqueue_does_not_wait_for_jobs_that_will_never_come(deploy, site, slurm, option, status, message):
    arguments = [*slurm, sys.executable, deploy / "slurm/jobqueue.py", "cameras.toml", "--cores=2", option]
    variables = os.environ | {"DASK_JOBQUEUE__SLURM__JOB_SCRIPT_PROLOGUE": "['exit 1']"}
    with started([*arguments, "--interface=eth0", f"--keys={site}"], env=variables, stderr=subprocess.PIPE) as driver:
        assert message in driver.communicate(timeout=90)[1]
    assert driver.returncode == status
