"""How many worker processes a run on this machine should have, and how much time they would save."""

from dataclasses import replace

from tensorbg_core.errors import TensorbgError
from tensorbg_flows.cluster.clients import WORKER_BYTES
from tensorbg_flows.config.request import StoreOptions
from tensorbg_flows.run.planner import Host, Plan, Workload, plan_here

START_SECONDS = 2.5  # for worker processes to import the libraries and load the kernels, side by side
THREADS_WORTH = 2  # Threads share Python's lock, so however many there are, they do the work of about this many cores.


def most_processes(host: Host, options: StoreOptions) -> int:
    """Return how many processes may index or track on this host. It is 0 if threads are as good."""
    workers = min(options.workers or host.threads, (host.memory - host.baseline) // WORKER_BYTES)
    return workers if workers > THREADS_WORTH else 0


def plan_on_processes(workload: Workload, host: Host, options: StoreOptions) -> Plan | None:
    """Plan for worker processes that share the host's memory. Return None if too few fit to be of use."""
    charged = replace(  # Each task is charged with its process's own memory.
        workload,
        spill_memory=workload.spill_memory + WORKER_BYTES,
        finish_memory=workload.finish_memory + WORKER_BYTES,
    )
    try:
        plan = plan_here(charged, host, tile=options.tile, workers=options.workers)
    except TensorbgError:
        return None
    return plan if busy_workers(plan) > THREADS_WORTH else None


def busy_workers(plan: Plan) -> int:
    """Return how many of a plan's workers have a unit to compute."""
    return min(plan.workers, len(plan.tiles) * len(plan.segments))


def seconds_saved(on_threads: Plan, on_processes: Plan) -> float:
    """Estimate how much sooner processes that are running already would finish."""
    threaded = on_threads.core_seconds / min(busy_workers(on_threads), THREADS_WORTH)
    return threaded - on_processes.core_seconds / busy_workers(on_processes)
