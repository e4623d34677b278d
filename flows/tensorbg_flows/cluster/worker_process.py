"""The program of one worker process. `processes.py` starts it, and writes a `Briefing` to its standard input."""

import asyncio
import gc
import logging
import os
import pickle
import sys
import threading
from importlib import import_module
from typing import Any, NamedTuple


class Briefing(NamedTuple):
    """What a worker process needs to know. It holds secrets, so it travels only through a pipe."""

    options: dict[str, Any]  # of Dask's `Worker`, with the scheduler's address and the TLS credentials
    dask_config: dict[str, Any]
    fsspec_config: dict[str, Any]  # A program may have put its S3 credentials there.


def main() -> None:
    """Work until standard input is closed, which also happens if the parent is killed."""
    try:
        briefing = pickle.load(sys.stdin.buffer)
    except EOFError:
        return
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    gc.disable()  # Importing makes many objects and no garbage.
    import_module("tensorbg_flows.cluster.tasks")
    gc.freeze()
    gc.enable()
    asyncio.run(_work(briefing))


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)  # A task may be stopped at any moment, so there is nothing to clean up.


async def _work(briefing: Briefing) -> None:
    import dask
    import fsspec.config
    from distributed import Worker

    dask.config.set(briefing.dask_config)
    fsspec.config.conf.update(briefing.fsspec_config)
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # The driver reports the errors of tasks.
    async with Worker(**briefing.options) as worker:
        await worker.finished()
        os._exit(0)  # Python would wait for the threads of unfinished tasks.
