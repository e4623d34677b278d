"""Reading and decoding on several threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_THREADS = 6  # Each thread holds some chunks of masks in memory.


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `function` to each item, in order. An error or Ctrl-C cancels the items that have not started."""
    from dask.system import CPU_COUNT

    threads = ThreadPoolExecutor(min(CPU_COUNT + 1, MOST_THREADS))
    try:
        return list(threads.map(function, items))
    finally:
        threads.shutdown(cancel_futures=True)
