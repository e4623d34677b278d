"""How often `label` is right, with the default model. It needs the extra `label`."""

import time
from pathlib import Path

import tensorbg
from benchmarks.accuracy.tracks import store_of
from benchmarks.tables import header, row
from tensorbg.queries.tracks.labels import with_members

# Every track of a clip is taken to be of one kind. So a track of anything else counts as an error.
CLIPS = {"PETS09": ("tracks/PETS09/input.avi", "person"), "road_motorway": ("videos/road_motorway.mp4", "vehicle")}


def report(data: Path) -> None:
    header("Clip", "Tracks", "Share right", "The others", "Model calls a track", "Processor seconds a call")
    for name, (source, truth) in CLIPS.items():
        results, started = tensorbg.open_results(store_of(data / source, name)), time.process_time()
        summary = results.label(overwrite=True)
        seconds, labels = time.process_time() - started, results.tracks().label
        is_right = labels.isin(with_members([truth]))
        others = ", ".join(f"{count} {label}" for label, count in labels[~is_right].value_counts().items())
        calls = summary.model_calls
        row(name, len(labels), is_right.mean(), others or "none", calls / len(labels), seconds / calls)
