import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from servers import program

VARIABLES = {
    "PREFECT_PASSWORD": "test-password-91c2",
    "OWNER_UID": "1000",
    "OWNER_GID": "1000",
    "RECORDINGS": "/srv/recordings",
    "RESULTS": "/srv/results",
}


@pytest.fixture(scope="session")
def deploy():
    return Path(__file__).parents[2] / "deploy"


@pytest.fixture
def compose(deploy, tmp_path):
    """Runs `docker-compose config` on a copy, so that the user's own .env and s3.env are not read."""
    (folder := tmp_path / "compose").mkdir()
    shutil.copy(deploy / "compose/compose.yaml", folder)

    def config(**changes):
        variables = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)} | VARIABLES | changes
        arguments = [program("docker-compose"), "config", "--format=json"]
        return subprocess.run(arguments, cwd=folder, env=variables, capture_output=True, text=True, check=False)

    return config


@pytest.fixture
def services(compose):
    result = compose()
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]
