"""tensorbg as others get it. These tests need a package index and compile afresh, so they run only with CI=true."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from runs import open_plainly

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.skipif(os.environ.get("CI") != "true", reason="set CI=true to install into a new environment")


def call(*arguments, **options):
    done = subprocess.run(arguments, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr


def wheel(folder):
    call("uv", "build", "--out-dir", folder, ROOT)  # by way of the source distribution
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{ROOT.as_uri()}"


def newest_python():
    """Among those that pyenv or uv keep beside ours. It gets the newest libraries, which ours may be too old for."""
    found = Path(sys.base_prefix).parent.glob("*3.[0-9]*/bin/python3")
    return max(found, key=lambda path: int(re.search(r"3\.(\d+)", path.parts[-3])[1]), default=sys.executable)


@pytest.mark.parametrize(
    ("source", "python"), [(wheel, newest_python()), (git_url, sys.executable)], ids=["wheel", "git"]
)
def test_an_installed_copy_runs_beside_modules_called_flows_and_storage(source, python, short_clip, tmp_path):
    call("uv", "venv", "--python", python, tmp_path / "env")
    call("uv", "pip", "install", "--python", tmp_path / "env", source(tmp_path / "dist"))
    for name in ("flows.py", "storage.py"):
        (tmp_path / name).write_text("raise SystemExit('imported a module of the user')")
    with_own_modules = os.environ | {"PYTHONPATH": str(tmp_path)}
    method = "--method=" + ("lookahead" if source is wheel else "pca")  # which compiles in a few seconds
    for words in ("run", short_clip, "-o", "s.zarr", method), ("report", "s.zarr"):
        call(tmp_path / "env/bin/tensorbg", *words, cwd=tmp_path, env=with_own_modules)
    assert open_plainly(tmp_path / "s.zarr").mask.any()
