"""The demo: the main job on a drawn scene, scored against the truth."""

import logging
import os
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from tensorbg.api import request_for
from tensorbg.demo.drawing import SHAPE
from tensorbg.demo.picture import picture
from tensorbg.demo.riverside import DEMO_FRAMES, DEMO_MOVERS, DEMO_RATE, GROUND, LINE, Riverside
from tensorbg.demo.scene import Scene
from tensorbg.evaluation.confusion import FOREGROUND
from tensorbg.evaluation.masks import evaluate
from tensorbg.queries.results import Results
from tensorbg.render.outputs import outside_stores, read_mark, save_image
from tensorbg.report import write_report
from tensorbg_core.errors import TensorbgError
from tensorbg_core.plurals import counted
from tensorbg_flows.cluster.driver import Progress
from tensorbg_flows.run.execution import execute
from tensorbg_storage.backends.paths import expand_user
from tensorbg_storage.store.store import Store, is_store

log = logging.getLogger("tensorbg")

SHOWN = 130  # the frame in the picture
FILES = "scene.mp4", "scene.zarr", "picture.png", "report.html"
FOLDER_MARKER = ".tensorbg-demo"  # Released versions marked the folder, and not each file.


def run_demo(folder: Path, progress: Progress) -> str:
    """Leave a video, its store, a picture and a report in `folder`, and return what to tell the user."""
    video, store, image, page = (expand_user(folder) / name for name in FILES)
    _clear(video, store, image, page)
    log.info("Drawing a riverside scene with swaying trees, rippling water and sensor noise")
    scene = Scene(Riverside(), DEMO_MOVERS, DEMO_RATE)
    scene.record(video, range(DEMO_FRAMES), crf=16)
    options = {"tensor_every": SHOWN, "tensor_stride": 1, "prefect": False, "lines": {"middle": LINE}, "ground": GROUND}
    summary = execute(request_for(video, store, options), progress).summaries[None]

    counts, _ = evaluate(store, ((n, scene.truth(n) * np.uint8(FOREGROUND)) for n in range(DEMO_FRAMES)))
    results = Store.open(store)
    panels = picture(scene.frame(SHOWN), results.array("tensor")[1], results.array("mask")[SHOWN])
    save_image(image, Image.fromarray(panels))
    questions = Results.open(store)
    write_report(questions, page)
    tracks, crossings = questions.tracks(), questions.counts()
    ways = (f"{row.direction} at {row.speed_kmh:.0f} km/h" for row in tracks.itertuples())
    totals = (f"{count} {direction}" for count, direction in zip(crossings["count"], crossings.direction, strict=True))
    return (
        f"{summary}\n"
        f"Against the known truth: F {counts.f:.3f}, precision {counts.precision:.3f}, recall {counts.recall:.3f}\n"
        f"Tracked {counted(len(tracks), 'object')}: {', '.join(ways)}\n"
        f"Across the middle of the picture: {' and '.join(totals)}\n"
        f"video    {video}\n"
        f"store    {store}\n"
        f"picture  {image} (a frame, its structure tensor, and what was found to move)\n"
        f"report   {page} (open it in a browser)\n"
        f"Next, try `tensorbg tracks` or `tensorbg count` on the store."
    )


def _clear(video: Path, store: Path, image: Path, page: Path) -> None:
    """Refuse to replace anything that tensorbg did not write, and remove the store of an earlier demo."""
    paths = [outside_stores(path) for path in (video, image, page)]
    was_demo = (video.parent / FOLDER_MARKER).exists()
    foreign = [path for path in paths if os.path.lexists(path) and not was_demo and read_mark(path) is None]
    if os.path.lexists(store) and not _is_demo_store(store, video):
        foreign.append(store)
    if foreign:
        raise TensorbgError(f"{foreign[0]} exists and the demo did not write it; give another folder with -o")
    if store.exists():
        shutil.rmtree(store)
    if was_demo:
        for path in *paths, video.parent / FOLDER_MARKER:
            path.unlink(missing_ok=True)


def _is_demo_store(path: Path, video: Path) -> bool:
    if path.is_symlink() or not is_store(path):
        return False
    store = Store.open(path)
    sources = [Path(record.path).name for record in store.provenance.sources]
    return (sources, store.layout.shape, store.layout.count) == ([video.name], SHAPE, DEMO_FRAMES)
