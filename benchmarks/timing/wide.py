"""The default method on many kinds of input, against MOG2 and decoding alone."""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from benchmarks import footage
from benchmarks.tables import is_wanted
from benchmarks.timing.inputs import WIDE, crowd
from benchmarks.timing.speed import command, ratio_row, report_inputs
from servers import BUCKET, S3


def _by_way_of_s3(video: Path) -> float:
    """The server shares the cores."""
    with tempfile.TemporaryDirectory(dir=footage.WORK) as folder, S3(Path(folder)) as server:
        source = server.put(video.name, video.read_bytes())
        with patch.dict(os.environ, server.environment | {"AWS_EC2_METADATA_DISABLED": "true"}):
            start = time.perf_counter()
            subprocess.run(command(source, f"s3://{BUCKET}/s.zarr", ""), check=True, capture_output=True)
            return time.perf_counter() - start


def report(data: Path) -> None:
    report_inputs(WIDE, data)
    if is_wanted(name := "Crowded, from S3 to S3"):
        ratio_row(name, crowd(data), lambda: _by_way_of_s3(crowd(data)))
