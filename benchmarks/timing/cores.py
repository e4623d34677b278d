"""How well a run uses the cores of one machine: two workers against one, and how busy Python's locks would be on 64.

On 64 cores a run has 64 worker processes, and its own process, which holds the driver and the scheduler.
"""

import json
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import tensorbg
from benchmarks import footage
from benchmarks.tables import header, is_wanted, row
from benchmarks.timing.inputs import HEADLINE, indoors, motorway
from benchmarks.timing.speed import compile_kernels, decoding_rate, peer_rate, seconds, timed
from tensorbg_flows.cluster import sizing
from tensorbg_flows.cluster.driver import Driver
from tensorbg_flows.cluster.processes import PROGRAM
from tensorbg_storage.footage import open_footage

CORES = 64
SEVERAL = 4  # worker processes, which show what each further one costs the run's own process
SAMPLES_A_SECOND = 100


class Usage(NamedTuple):
    """The processor time of one run."""

    worker_seconds: float  # of all worker processes, from their start to their end
    driver_share: float  # of one core, that the run's own process took while the workers computed


def run_on_processes(video: str, store: str, processes: int) -> Usage:
    """Run on this many worker processes, even where threads would be as good."""
    shares, drive = [], Driver.run

    def measured(*arguments: Any, **keywords: Any) -> None:
        start, used = time.perf_counter(), time.process_time()
        drive(*arguments, **keywords)
        shares.append((time.process_time() - used) / (time.perf_counter() - start))

    with patch.multiple(sizing, THREADS_WORTH=0.5, START_SECONDS=0), patch.object(Driver, "run", measured):
        tensorbg.run(video, store, workers=processes, prefect=False)
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Usage(children.ru_utime + children.ru_stime, *shares)


def _measure(video: Path, folder: Path, processes: int, *wrapper: object) -> Usage:
    shutil.rmtree(store := folder / "s.zarr", ignore_errors=True)
    timed(*wrapper, sys.executable, "-m", __name__, video, store, processes, usage := folder / "usage.json")
    return Usage(*json.loads(usage.read_text()))


def _worker_share(video: Path, folder: Path) -> float:
    """Return the share of the time for which a worker process holds its lock, if it has a core."""
    spy = Path(sys.executable).with_name("py-spy"), "record", "--gil", "--subprocesses", "--nonblocking"
    output = "--rate", SAMPLES_A_SECOND, "--format", "raw", "--output", (samples := folder / "samples.txt")
    usage, importing, working = _measure(video, folder, 1, *spy, *output, "--"), 0.0, 0.0
    for line in samples.read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        if PROGRAM.partition(";")[0] not in stack:
            continue
        if "_find_and_load" in stack:
            importing += int(count) / SAMPLES_A_SECOND
        else:
            working += int(count) / SAMPLES_A_SECOND
    if not working:
        raise RuntimeError("py-spy found no worker process")
    if importing + working > usage.worker_seconds:  # Samples go by the clock, even while a thread waits for a core.
        raise RuntimeError("other programs kept the worker process waiting; measure on an idle machine")
    return working / (usage.worker_seconds - importing)


def _driver_share(video: Path, folder: Path) -> float:
    """Extend the line through one worker process and several. Processor time is an upper bound of the lock's."""
    one, several = (_measure(video, folder, processes).driver_share for processes in (1, SEVERAL))
    return one + max(0, several - one) * (CORES - 1) / (SEVERAL - 1)


def _locks(data: Path, folder: Path) -> None:
    header(f"Python's lock, on {CORES} cores", "Share of the time")
    for name, make in HEADLINE.items():
        if is_wanted(name := f"A worker process: {name}"):
            row(name, f"**{_worker_share(make(data), folder):.0%}**")
    if is_wanted(name := "The run's own process"):
        row(name, f"**{_driver_share(indoors(data), folder):.0%}**")


def _two_workers(video: Path) -> None:
    count = open_footage([video]).count
    header("Frames of 1080p", "One worker, frames a second", "Two", "Ratio", "The same ratio for decoding alone")
    one, two = (count / seconds(video, f"--workers {workers}") for workers in (1, 2))
    decoding = peer_rate(decoding_rate, video, 2) / peer_rate(decoding_rate, video, 1)
    row(f"{count:,}", f"{one:.1f}", f"{two:.1f}", f"**{two / one:.2f}**", f"{decoding:.2f}")


def report(data: Path) -> None:
    compile_kernels(data)
    with tempfile.TemporaryDirectory(dir=footage.WORK) as folder:
        _locks(data, Path(folder))
    if is_wanted("Two workers"):
        _two_workers(motorway(data))


if __name__ == "__main__":
    Path(sys.argv[4]).write_text(json.dumps(run_on_processes(sys.argv[1], sys.argv[2], int(sys.argv[3]))))
