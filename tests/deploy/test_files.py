"""The files of deploy/ pass their own tools' checks, and open no port that does not ask who is calling."""

import configparser
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from servers import program
from tensorbg_flows.nightly_config import read_nightly

KUBERNETES = "1.30"


def assert_closed(command):
    flags = dict(word.partition("=")[::2] for word in command)
    assert flags["--protocol"] == "tls"
    assert all(flags[name] for name in ("--tls-ca-file", "--tls-cert", "--tls-key"))
    assert flags["--dashboard-address"].startswith("127.0.0.1:")


def assert_dask_takes(command):
    from distributed.cli import dask_scheduler, dask_worker

    known = {"scheduler": dask_scheduler, "worker": dask_worker}[command[1]].main.params
    flags = {word.partition("=")[0] for word in command if word.startswith("--")}
    assert flags <= {name for option in known for name in (*option.opts, *option.secondary_opts)}


def assert_run_reaches(worker, config):
    """At the address, and with the files, that the worker uses."""
    for camera in read_nightly(config).cameras:
        options = camera.request.options
        files = f"--tls-ca-file={options.tls_ca_file}", f"--tls-cert={options.tls_cert}", f"--tls-key={options.tls_key}"
        assert {options.scheduler, *files} <= set(worker)


def test_compose_publishes_only_prefect_on_loopback_with_a_password(services):
    published = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", [])]
    assert published == [("prefect", "127.0.0.1")]
    assert not any("network_mode" in service for service in services.values())
    server, client = services["prefect"]["environment"], services["nightly"]["environment"]
    assert server["PREFECT_SERVER_API_AUTH_STRING"] == client["PREFECT_API_AUTH_STRING"] != ""
    assert server["PREFECT_SERVER_ANALYTICS_ENABLED"] == "false"


def test_compose_has_no_default_password(compose):
    result = compose(PREFECT_PASSWORD="")
    assert result.returncode != 0
    assert "PREFECT_PASSWORD" in result.stderr


def test_compose_closes_dask(services, deploy):
    for role in "scheduler", "worker":
        assert_closed(services[role]["command"])
        assert_dask_takes(services[role]["command"])
    assert_run_reaches(services["worker"]["command"], deploy / "compose/config/cameras.toml")
    assert services["worker"]["volumes"] == services["nightly"]["volumes"]


def test_the_image_gets_the_packages_and_nothing_else(deploy):
    project = tomllib.loads((deploy.parent / "pyproject.toml").read_text())
    packages = {path.split("/")[0] for path in project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]}
    rules = (deploy.parent / ".dockerignore").read_text().splitlines()
    assert "*" in rules
    assert {rule[1:] for rule in rules if rule.startswith("!")} == {*packages, "README.md", "pyproject.toml", "uv.lock"}
    assert re.search(r"^ARG UID=[1-9].*^USER \$UID", (deploy / "Dockerfile").read_text(), re.DOTALL | re.MULTILINE)


def test_a_certificate_is_private_and_never_replaced(deploy, tmp_path):
    program("openssl")
    subprocess.run([deploy / "make-certificate"], cwd=tmp_path, capture_output=True, check=True)
    key = (tmp_path / "dask.key").read_bytes()
    assert (tmp_path / "dask.key").stat().st_mode & 0o077 == 0
    assert subprocess.run([deploy / "make-certificate"], cwd=tmp_path, capture_output=True, check=False).returncode
    assert (tmp_path / "dask.key").read_bytes() == key


@pytest.fixture(scope="module")
def manifests(deploy):
    return {found["kind"]: found for found in yaml.safe_load_all((deploy / "kubernetes/tensorbg.yaml").read_text())}


def test_kubernetes_accepts_the_manifests_and_what_the_operator_makes_of_them(manifests):
    cluster = manifests["DaskCluster"]["spec"]
    made = [("Pod", cluster["scheduler"]["spec"]), ("Pod", cluster["worker"]["spec"])]
    made.append(("Service", cluster["scheduler"]["service"]))
    resources = [{"apiVersion": "v1", "kind": kind, "metadata": {"name": "x"}, "spec": spec} for kind, spec in made]
    for resource in *resources, *(found for kind, found in manifests.items() if kind != "DaskCluster"):
        kubernetes_validate.validate(resource, KUBERNETES, strict=True)


def test_kubernetes_closes_dask(manifests, tmp_path):
    cluster = manifests["DaskCluster"]["spec"]
    assert cluster.keys() == {"scheduler", "worker"}
    commands = {role: cluster[role]["spec"]["containers"][0]["command"] for role in cluster}
    for command in commands.values():
        assert_closed(command)
        assert_dask_takes(command)
    (config := tmp_path / "cameras.toml").write_text(manifests["ConfigMap"]["data"]["cameras.toml"])
    assert_run_reaches(commands["worker"], config)
    service = cluster["scheduler"]["service"]
    assert (service["type"], [port["port"] for port in service["ports"]]) == ("ClusterIP", [8786])

    policy = manifests["NetworkPolicy"]["spec"]
    assert policy["ingress"] == [{"from": [{"podSelector": policy["podSelector"]}]}]
    for pod in *cluster.values(), manifests["CronJob"]["spec"]["jobTemplate"]["spec"]["template"]:
        assert pod["metadata"]["labels"] == policy["podSelector"]["matchLabels"]
        assert pod["spec"]["securityContext"]["runAsNonRoot"]


def test_a_stuck_job_does_not_skip_later_nights(manifests):
    assert manifests["CronJob"]["spec"]["concurrencyPolicy"] == "Replace"


def test_systemd_accepts_the_unit(deploy, tmp_path):
    text = (deploy / "tensorbg.service").read_text()
    (unit := tmp_path / "tensorbg.service").write_text(text.replace("/opt/tensorbg/bin/tensorbg", sys.executable))
    result = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert unit.name not in result.stderr  # a key that it does not know is only a warning
    parser = configparser.ConfigParser(strict=False, interpolation=None)
    parser.read_string(text)
    assert parser["Service"]["User"] == "tensorbg"


def test_prefect_accepts_its_file(deploy):
    from prefect.cli.deploy._models import PrefectYamlModel
    from prefect.utilities.importtools import import_object

    given = yaml.safe_load((deploy / "prefect.yaml").read_text())
    (deployment,) = PrefectYamlModel.model_validate(given).deployments
    assert given["deployments"][0].keys() == deployment.model_fields_set  # it passes over a key that it does not know
    assert import_object(deployment.entrypoint).parameters.properties.keys() == deployment.parameters.keys()


def test_an_array_has_a_task_for_each_camera_day_whatever_the_names(deploy, tmp_path):
    """With stand-ins: for sbatch one that runs the tasks in turn, and for tensorbg one that prints its arguments."""
    days = [("2026-03-01", "front  gate"), ("2026-03-01", "-$(yard) 'a' \\n *"), ("2026-03-02", "front  gate")]
    (tmp_path / "days").write_text("".join(f"{day}\t{camera}\n" for day, camera in days))
    scripts = {
        "tensorbg": 'if [ "$3" = --list ]; then cat "$(dirname "$0")/days"; else printf "%s\\n" "$@"; fi',
        "sbatch": 'n=${2#*1-}; for i in $(seq "${n%\\%*}"); do SLURM_ARRAY_TASK_ID=$i bash "${@: -3}"; done',
    }
    for name, text in scripts.items():
        (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{text}\n")
        (tmp_path / name).chmod(0o755)
    (folder := tmp_path / "my work").mkdir()
    variables = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}", "ARRAY_SIZE": "2"}
    printed = subprocess.check_output([deploy / "slurm/submit-array", "a b.toml"], cwd=folder, env=variables, text=True)
    config = str(Path(folder, "a b.toml").resolve())
    assert printed.splitlines() == [
        word for day, camera in days for word in ("nightly", config, "--once", f"--camera={camera}", f"--day={day}")
    ]
