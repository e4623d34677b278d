"""Separate worker processes: how the rate grows with them, and 4K under a memory limit."""

import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from distributed import LocalCluster

from benchmarks import footage
from benchmarks.tables import header, row
from benchmarks.timing.speed import command, decoding_rate, peer_rate, seconds

UHD = 3840, 2160


@contextmanager
def local_cluster(workers: int, threads: int = 1, memory: str = "2GiB") -> Iterator[tuple[LocalCluster, str]]:
    """With the flags that admit a run to it."""
    closed = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(
            n_workers=workers, threads_per_worker=threads, memory_limit=memory, security=True, protocol="tls", **closed
        ) as cluster,
        tempfile.TemporaryDirectory() as folder,
    ):
        cert, key = Path(folder, "cert"), Path(folder, "key")
        cert.write_text(cluster.security.tls_client_cert)
        key.write_text(cluster.security.tls_client_key)
        yield cluster, f"--scheduler {cluster.scheduler_address} --tls-ca-file {cert} --tls-cert {cert} --tls-key {key}"


def _scaling(data: Path) -> None:
    """18,000 frames are two units of the length that archives have."""
    header("Frames of 1080p", "One worker, frames a second", "Two", "Ratio", "The same ratio for decoding alone")
    for count in 6000, 18_000:
        video, rates = footage.busy(data, count), []
        for workers in 1, 2:
            with local_cluster(workers) as (_, flags):
                seconds(footage.busy(data, 600, (640, 480)), flags)  # the workers load the kernels
                rates.append((count / seconds(video, flags), peer_rate(decoding_rate, video, workers)))
        (one, decoding), (two, both) = rates
        row(f"{count:,}", f"{one:.1f}", f"{two:.1f}", f"**{two / one:.2f}**", f"{both / decoding:.2f}")


def _large_frames(data: Path) -> None:
    header("`tensor-log`, 2 GiB a worker", "Tiles", "Seconds", "Peak of a worker, GiB", "Workers restarted")
    video, peak, over = footage.busy(data, 60, UHD), [0], threading.Event()
    with local_cluster(2) as (cluster, flags), tempfile.TemporaryDirectory(dir=footage.WORK) as folder:
        workers = [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]

        def watch() -> None:
            while not over.wait(0.05):
                peak[0] = max(peak[0], *(worker.memory_info().rss for worker in workers))

        threading.Thread(target=watch, daemon=True).start()
        start = time.perf_counter()
        run = command(video, Path(folder, "s.zarr"), f"--method tensor-log {flags}")
        told = subprocess.run(run, check=True, capture_output=True, text=True).stderr
        over.set()
        cells = f"{time.perf_counter() - start:.0f}", f"{peak[0] / 2**30:.2f}", sum(not w.is_running() for w in workers)
        row("60 frames of 4K", re.findall(r"Plan: (\d+) tile", told)[0], *cells)


def report(data: Path) -> None:
    _large_frames(data)
    _scaling(data)
