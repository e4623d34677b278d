"""Starting up, every other command, every method, and the Python API."""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import tensorbg
from benchmarks import footage
from benchmarks.scale.clusters import local_cluster
from benchmarks.tables import header, row
from benchmarks.timing.inputs import room
from benchmarks.timing.speed import TENSORBG, command, decoding_rate, mog2_rate, peer_rate, seconds, timed
from tensorbg_core.methods import METHODS
from tensorbg_core.simd.compiler import cpu_features
from tensorbg_storage.footage import open_footage
from tensorbg_storage.store.store import Store


def _starting(data: Path, folder: Path) -> None:
    header("Start-up", "Seconds", "Against the imports")
    clip = footage.busy(data, 40, (640, 480))
    seconds(clip, "")
    imports = min(timed(sys.executable, "-c", "import av, distributed, numba, xarray, zarr")[0] for _ in range(3))
    times = {
        "Importing av, distributed, numba, xarray and zarr": imports,
        "`--help`": min(timed(*TENSORBG, "--help")[0] for _ in range(3)),
        "`run` on 40 frames of 480p": min(seconds(clip, "") for _ in range(3)),
        "The same with nothing compiled": timed(
            *command(clip, folder / "a.zarr", ""), NUMBA_CACHE_DIR=str(folder / "a")
        )[0],
    }
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "b")
    with local_cluster(2) as (_, flags):
        times["And on two worker processes"] = seconds(footage.busy(data, 600, (640, 480)), flags)
    del os.environ["NUMBA_CACHE_DIR"]
    for name, elapsed in times.items():
        row(name, f"{elapsed:.1f}", f"{elapsed / imports:.2f}")


def _commands(video: Path, folder: Path) -> None:
    count, store = open_footage([video]).count, folder / "s.zarr"
    decoding = count / peer_rate(decoding_rate, video)
    header(f"On {count:,} frames of 480p", "Seconds", "Against decoding them")
    times = {"run": timed(*command(video, store, ""))[0]}
    outputs = {"report": "r.html", "render": "r.mp4", "clips": "clips", "preview": "p.png", "reel": "reel.mp4"}
    flags = {name: ["-o", str(folder / output)] for name, output in outputs.items()}
    flags["count"] = ["--line", "middle=427,0,427,479"]
    for name in "info", "verify", "events", "activity", "tracks", "files", *flags:
        times[name] = timed(*TENSORBG, name, video if name == "preview" else store, *flags.get(name, []))[0]
    for name, elapsed in times.items():
        row(f"`{name}`", f"{elapsed:.1f}", f"{elapsed / decoding:.2f}")


def _methods(video: Path, folder: Path) -> None:
    """From Python, which leaves out the imports."""
    count, mog2 = open_footage([video]).count, peer_rate(mog2_rate, video)
    header(f"From Python, on {count:,} frames of 480p", "Frames a second", "Against MOG2")
    frames = np.stack(list(footage.frames_of(video)))
    for name in *METHODS, "segment":
        method = None if name == "segment" else name
        tensorbg.segment(frames[:8], method=method)  # loads the kernels
        start = time.perf_counter()
        tensorbg.run(video, folder / f"{name}.zarr", method=method) if method else tensorbg.segment(frames)
        rate = count / (time.perf_counter() - start)
        row(f"`run`, `{name}`" if method else "`segment`, `lookahead`", f"{rate:.0f}", f"{rate / mog2:.2f}")


def _without_avx512(video: Path, folder: Path) -> None:
    features = cpu_features()
    if "+avx512f" not in features:
        print("\nThis processor has no AVX-512 to turn off.")
        return
    header("AVX-512 turned off", "Rate", "Same masks")
    off = {"NUMBA_CPU_FEATURES": features.replace("+avx512", "-avx512")}
    timed(*command(video, folder / "compiling.zarr", ""), **off)
    full, less = (
        timed(*command(video, folder / f"v{n}.zarr", ""), **variables)[0] for n, variables in enumerate(({}, off))
    )
    masks = (Store.open(folder / f"v{n}.zarr").array("mask")[:] for n in range(2))
    row("`run`", f"**{full / less:.2f}**", np.array_equal(*masks))


def report(data: Path) -> None:
    with tempfile.TemporaryDirectory(dir=footage.WORK) as name:
        video, folder = room(data), Path(name)
        _starting(data, folder)
        _commands(video, folder)
        _methods(video.with_name("480p-once.mp4"), folder)
        _without_avx512(video.with_name("480p-once.mp4"), folder)
