"""What a store weighs beside its footage: ten minutes of 1080p at 4 Mbit/s."""

import subprocess
import tempfile
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import numpy as np

import tensorbg
from benchmarks import footage
from benchmarks.tables import header, row
from benchmarks.timing.speed import command
from tensorbg_storage.footage import open_footage
from tensorbg_storage.store.store import Store

SECONDS, BITS = 600, 4_000_000
ROOM = "one-by-one-person-detection"
SCENES = {"car park": ("car-detection", None), "room": (ROOM, None), "the room while empty": (ROOM, range(50))}


def _enlarged(video: Path, frames: range | None, path: Path) -> None:
    """At the clip's own rate, over and over. The encoder pads each second to the bit rate."""
    rate, once = open_footage([video]).rate, path.with_name("once.mp4")
    pictures = list(footage.frames_of(video, frames)) if frames else footage.frames_of(video)
    if frames:  # to and fro, so that it never jumps
        pictures = [*pictures, *reversed(list(pictures))]
    steady = {"b": str(BITS), "maxrate": str(BITS), "bufsize": str(BITS), "x264-params": "nal-hrd=cbr", "crf": "-1"}
    footage.encode(once, footage.resized(pictures, footage.FULL_HD), Fraction(rate).limit_denominator(100), **steady)
    with av.open(str(once)) as container:
        times = int(np.ceil(SECONDS * av.time_base / container.duration))
    footage.repeat(once, path, times)
    once.unlink()


def report(data: Path) -> None:
    header("Scene", "Minutes", "Source, MB", "Store, MB", "Share", "Foreground", "Events")
    for scene, (name, frames) in SCENES.items():
        video = footage.kept(f"{scene.replace(' ', '-')}.mp4", partial(_enlarged, data / f"videos/{name}.mp4", frames))
        with tempfile.TemporaryDirectory(dir=footage.WORK) as folder:
            subprocess.run(command(video, path := Path(folder, "s.zarr"), ""), check=True, capture_output=True)
            store, events = Store.open(path), len(tensorbg.open_results(path).events())
            size, source = sum(file.stat().st_size for file in path.rglob("*") if file.is_file()), video.stat().st_size
            minutes = store.layout.count / store.provenance.frame_rate / 60
            shares = f"**{size / source:.1%}**", f"{store.totals().foreground_fraction:.1%}"
            row(scene, f"{minutes:.1f}", f"{source / 1e6:.0f}", f"{size / 1e6:.1f}", *shares, events)
