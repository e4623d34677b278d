import os
import platform
import re
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from dask.utils import parse_bytes

from clips import write_video
from tensorbg_core.errors import TensorbgError
from tensorbg_core.image.tiles import Box
from tensorbg_flows.cluster import machine
from tensorbg_flows.run.planner import Host, Workload, plan, plan_here

SHAPE = (1080, 1920)
GIB = 2**30


@dataclass
class Costs:
    """A detector whose costs are easy to work out: 1,000 bytes and 50 ns for a pixel of tile and halo."""

    count: int
    tiled: bool = True

    def segments(self, workers, first):
        return [range(start, min(start + 4500, self.count)) for start in range(0, self.count, 4500)]

    def memory(self, tile):
        return 1000 * tile.grown(16).clipped(Box.whole(SHAPE)).area

    def seconds(self, tile, frames):
        return len(frames) * (50e-12 * self.memory(tile) + 1.5e-9 * Box.whole(SHAPE).area)


def workload(count, pending=None, finish=0):
    return Workload(Costs(count), SHAPE, pending or [range(count)], 0, finish)


@pytest.mark.parametrize(
    ("count", "threads", "tiles"),
    [(1500, 1, 1), (1500, 2, 2), (1500, 8, 8), (9000, 2, 1), (13500, 2, 2), (2_160_000, 8, 1)],
)
def test_the_fewest_bands_that_keep_the_workers_busy(count, threads, tiles):
    chosen = plan(workload(count), [Host(threads, 100 * GIB, 0)])
    assert len(chosen.tiles) == tiles
    assert {tile.shape[1] for tile in chosen.tiles} == {SHAPE[1]}


def test_the_tightest_host_decides_the_tiles():
    chosen = plan(workload(2_160_000), [Host(1, 100 * GIB, 0), Host(2, 2 * GIB, GIB // 2)])
    assert len(chosen.tiles) == 3  # 392 rows take 0.70 GiB of the 0.75; 556 rows would take 0.99
    assert chosen.workers == 3
    assert chosen.memory <= 2 * GIB


def test_bands_are_cut_across_when_they_cannot_get_thinner():
    chosen = plan(workload(4500), [Host(1, GIB // 16, 0)])
    covered = np.zeros(SHAPE, int)
    for tile in chosen.tiles:
        covered[tile.slices] += 1
    assert (covered == 1).all()
    assert chosen.memory <= GIB // 16


def test_workers_yield_to_memory_unless_they_were_asked_for():
    tight, host = workload(4500, finish=GIB), Host(8, 3 * GIB, GIB // 2)
    assert plan_here(tight, host).workers == 2
    with pytest.raises(TensorbgError, match=r"8 workers .* need 8.50 GiB .* 3.00 GiB .* fewer workers or more memory"):
        plan_here(tight, host, workers=8)


def test_a_given_tile_is_kept_or_refused():
    assert plan_here(workload(10), Host(1, GIB, 0), tile=500).tiles[0].shape == (500, 500)
    with pytest.raises(TensorbgError, match="a smaller --tile"):
        plan_here(workload(10), Host(1, GIB, 0), tile=2000)


@pytest.mark.parametrize("tile", [None, 100])
def test_a_whole_frame_method_gets_one_tile(tile):
    whole = Workload(Costs(1500, tiled=False), SHAPE, [range(1500)], 0, 0)
    assert plan_here(whole, Host(8, 100 * GIB, 0), tile=tile).tiles == [Box.whole(SHAPE)]
    with pytest.raises(TensorbgError, match="use more memory"):
        plan_here(whole, Host(8, GIB, 0), tile=tile)


def test_segments_are_trimmed_to_what_is_pending():
    pending = [range(600, 900), range(1500, 1800), range(9000, 9300)]
    assert plan(workload(18000, pending), [Host(1, 100 * GIB, 0)]).segments == [range(600, 1800), range(9000, 9300)]


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job/step", {"job/memory.max": "5000", "job/step/memory.max": "max", "job/cpu.max": "50000 100000"}),
        ("4:memory:/job\n0::/", {"memory/job/memory.limit_in_bytes": "5000", "cpu.max": "100000 100000"}),
    ],
)
def test_limits_of_enclosing_cgroups_count(tmp_path, monkeypatch, membership, files):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    assert (machine.usable_cores(), machine.usable_memory()) == (1, 5000)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize(("method", "limit"), [("tensor-log", 1.3), ("lookahead", 2.5)])
def test_the_real_peak_is_within_the_estimate_which_is_within_the_limit(tmp_path, method, limit):
    noise = np.random.default_rng(0).integers(0, 256, (24, 720, 1280), np.uint8)
    video = write_video(tmp_path / "noise.mp4", noise, preset="ultrafast")
    code = "from tensorbg.cli import main; main(); print(open('/proc/self/status').read())"
    arguments = ["run", video, "-o", tmp_path / "s.zarr", f"--memory={limit}GiB", "--workers=2", f"--method={method}"]
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True)
    estimate = parse_bytes(re.search(r"needs up to (.*) of memory", done.stderr)[1])
    peak = 1024 * int(re.search(r"VmHWM:\s*(\d+)", done.stdout)[1])
    assert peak <= estimate <= limit * GIB


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")
def test_a_worker_reuses_freed_memory_despite_dasks_setting():
    program = """
from resource import RUSAGE_SELF, getrusage
from tensorbg_flows.cluster.machine import keep_freed_memory
for _ in range(2):
    before = getrusage(RUSAGE_SELF).ru_minflt
    for _ in range(100):
        b"1" * 2**20
    print(getrusage(RUSAGE_SELF).ru_minflt - before)
    keep_freed_memory()
"""
    dasks = os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"}
    before, after = map(int, subprocess.check_output([sys.executable, "-c", program], env=dasks).split())
    assert after < before / 10
