"""The default method on many kinds of input, against MOG2 and decoding alone."""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from benchmarks import footage
from benchmarks.tables import header, row
from benchmarks.timing.inputs import crowd, inputs
from benchmarks.timing.speed import command, decoding_rate, mog2_rate, peer_rate, seconds
from servers import BUCKET, S3
from tensorbg_storage.footage import open_footage


def _row(name: str, path: Path, elapsed: float) -> None:
    count, mog2, decoding = open_footage([path]).count, peer_rate(mog2_rate, path), peer_rate(decoding_rate, path)
    rate = count / elapsed
    row(name, f"{count:,}", f"{rate:.0f}", f"{mog2:.0f}", f"**{rate / mog2:.2f}**", f"{rate / decoding:.2f}")


def _by_way_of_s3(video: Path) -> float:
    """The server shares the cores."""
    with tempfile.TemporaryDirectory(dir=footage.WORK) as folder, S3(Path(folder)) as server:
        source = server.put(video.name, video.read_bytes())
        with patch.dict(os.environ, server.environment | {"AWS_EC2_METADATA_DISABLED": "true"}):
            start = time.perf_counter()
            subprocess.run(command(source, f"s3://{BUCKET}/s.zarr", ""), check=True, capture_output=True)
            return time.perf_counter() - start


def report(data: Path) -> None:
    header("Input", "Frames", "Frames a second", "MOG2", "Ratio", "Share of the rate of decoding alone")
    seconds(footage.busy(data, 10), "")  # compiles
    for name, make in inputs(data).items():
        _row(name, path := make(), seconds(path, ""))
    _row("Crowded, from S3 to S3", crowd(data), _by_way_of_s3(crowd(data)))
