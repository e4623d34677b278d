"""Do all that is outstanding for some cameras, on Dask workers that are Slurm jobs.

Other settings of the jobs, such as the account, come from dask-jobqueue's own configuration.
"""

import argparse
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import dask
from dask_jobqueue import SLURMCluster
from distributed import Security

from tensorbg.cli import main as tensorbg
from tensorbg_core.errors import TensorbgError
from tensorbg_flows.nightly_config import read_nightly

# Dask always serves HTTP without a password. Nodes have other users, so it gets loopback and no routes.
LOOPBACK = "127.0.0.1:0"
WORKER_VARIABLES = "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]' OMP_NUM_THREADS=1"
QUEUE_SECONDS = 30  # between looks at the queue


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("config", type=Path, help="the cameras' file")
    parser.add_argument("--jobs", type=int, default=4, help="jobs to submit")
    parser.add_argument("--cores", type=int, default=8, help="of a job, each a worker with one thread")
    parser.add_argument("--gib", type=float, default=2, help="memory of a worker")
    parser.add_argument("--walltime", default="12:00:00", help="of a job")
    parser.add_argument("--partition", help="of the jobs")
    parser.add_argument("--interface", help="the network between the nodes, such as ib0")
    parser.add_argument("--keys", type=Path, default=Path.home(), help="a shared folder for this run's TLS key")
    given = parser.parse_args()
    if min(given.jobs, given.cores, given.gib) <= 0:
        parser.error("--jobs, --cores and --gib must be above 0")
    if not given.keys.is_dir() or " " in str(given.keys.absolute()):  # dask-jobqueue does not quote it
        parser.error("--keys must be a folder with no space in its path")
    return given


async def submit(cluster: SLURMCluster, jobs: int) -> set[str]:
    """Their ids."""
    cluster.scale(jobs=jobs)
    try:
        await cluster
    except (OSError, RuntimeError) as error:
        raise TensorbgError(f"sbatch failed: {str(error).strip().splitlines()[-1]}") from None
    return {job.job_id for job in cluster.workers.values()}


def stop_after(jobs: set[str]) -> None:
    """Jobs that fail or reach their time limit are not replaced, and a run would wait for a worker for ever."""
    while True:
        time.sleep(QUEUE_SECONDS)
        queue = subprocess.run(["squeue", "--me", "--noheader", "--format=%i"], capture_output=True, text=True)
        if queue.returncode == 0 and jobs.isdisjoint(queue.stdout.split()):
            print("tensorbg: all the jobs have ended; slurm-*.out says why", file=sys.stderr)
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
            return


def run(given: argparse.Namespace) -> None:
    read_nightly(given.config)  # a mistake in it should not wait in the queue
    security = Security.temporary()
    settings = {
        "distributed.comm.tls.ca-file": security.tls_ca_file,
        "distributed.comm.tls.client.cert": security.tls_client_cert,
        "distributed.comm.tls.client.key": security.tls_client_key,
        "distributed.scheduler.http.routes": [],
    }
    prologue = dask.config.get("jobqueue.slurm.job-script-prologue") or []
    with (
        dask.config.set(settings),
        SLURMCluster(
            job_name="tensorbg",
            cores=given.cores,
            processes=given.cores,
            memory=f"{given.cores * given.gib}GiB",
            walltime=given.walltime,
            queue=given.partition,
            interface=given.interface,
            security=security,
            shared_temp_directory=str(given.keys),
            scheduler_options={"dashboard": False, "dashboard_address": LOOPBACK},
            worker_extra_args=["--no-dashboard", f"--dashboard-address={LOOPBACK}"],
            job_script_prologue=[*prologue, f"export {WORKER_VARIABLES}"],
        ) as cluster,
    ):
        jobs = cluster.sync(submit, cluster, given.jobs)
        threading.Thread(target=stop_after, args=[jobs], daemon=True).start()
        print("Waiting for Slurm to start the first job", file=sys.stderr)
        cluster.wait_for_workers(1)  # a run would give up sooner than many queues move
        tensorbg(["nightly", str(given.config), "--once", f"--scheduler={cluster.scheduler_address}"])


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the jobs are cancelled
    try:
        run(arguments())
    except TensorbgError as error:
        sys.exit(f"tensorbg: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
