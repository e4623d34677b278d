"""A few of the trials in `faults.py`."""

import subprocess
from contextlib import ExitStack

import pytest

from faults import Rig, small_disk


@pytest.mark.parametrize(
    "faults", [("driver killed", "disk full"), ("scheduler lost",), ("S3 restarted",)], ids=" and ".join
)
def test_the_same_command_mends_a_fault(faults, tmp_path, request):
    if "disk full" in faults:
        try:
            with small_disk(tmp_path / "probe"):
                pass
        except (subprocess.CalledProcessError, FileNotFoundError):
            faults = faults[:1]  # this user cannot mount one
    in_bucket = "S3 restarted" in faults
    with ExitStack() as stack:
        rig = Rig(stack, tmp_path, request.getfixturevalue("s3") if in_bucket else None)
        for fault in faults:
            struck, _ = rig.trial(48, fault, in_bucket)  # this seed strikes early, on one machine where it can
            assert struck
    assert rig.reads
