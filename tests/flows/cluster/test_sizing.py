"""Which runs get worker processes, and how many. None is started here."""

from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from tensorbg_flows.cluster import clients, pools
from tensorbg_flows.config.request import StoreOptions
from tensorbg_flows.run.planner import Host, Workload

GIB = 2**30
TASK_BYTES = GIB // 2


@dataclass
class Costs:
    """A method for whole frames that takes 5 ms for each, and divides them into segments of 100 or more."""

    count: int
    tiled = False

    def segments(self, workers, first):
        length = max(100, -(-self.count // workers))
        return [range(start, min(start + length, self.count)) for start in range(0, self.count, length)]

    def memory(self, tile):
        return TASK_BYTES

    def seconds(self, tile, frames):
        return 0.005 * len(frames)


@pytest.fixture
def processes_for(monkeypatch):
    """Plan some stores in turn, and return the last plan and the numbers of processes that were asked for."""

    def planned(cores, memory, *counts, **options):
        asked, pool = [], pools.EmbeddedPool(ExitStack())
        monkeypatch.setattr(clients, "this_host", lambda limit: Host(cores, memory, GIB // 2))
        monkeypatch.setattr(pool, "_have_processes", lambda count, meanwhile: asked.append(count) or True)
        for count in counts:
            plan = pool.plan(Workload(Costs(count), (1080, 1920), [range(count)], 0, 0), None, StoreOptions(**options))
        return plan, asked

    return planned


@pytest.mark.parametrize(
    ("cores", "frames", "options", "expected"),
    [
        (2, 2_000_000, {}, []),
        (3, 2_000_000, {}, [3]),
        (64, 500, {}, []),
        (64, 3000, {}, [30]),
        (64, 90_000, {}, [64]),
        (64, 90_000, {"workers": 2}, []),
        (64, 90_000, {"workers": 9}, [9]),
    ],
)
def test_processes_need_several_cores_and_enough_work(processes_for, cores, frames, options, expected):
    assert processes_for(cores, 100 * GIB, frames, **options)[1] == expected


def test_many_small_stores_add_up_to_enough_work(processes_for):
    assert processes_for(64, 100 * GIB, *[600] * 2)[1] == []
    assert processes_for(64, 100 * GIB, *[600] * 3)[1] == [6]


@pytest.mark.parametrize("gibibytes", [2, 3, 4, 5, 8, 16])
def test_all_processes_together_fit_the_memory(processes_for, gibibytes):
    plan, asked = processes_for(64, gibibytes * GIB, 90_000)
    assert bool(asked) == (gibibytes > 3)
    assert GIB // 2 + sum(asked) * clients.WORKER_BYTES + plan.workers * TASK_BYTES <= plan.memory <= gibibytes * GIB
