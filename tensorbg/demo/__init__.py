"""The demo: the main job on a drawn scene, scored against the truth."""

import logging
from pathlib import Path

import numpy as np

from tensorbg.api import request_for
from tensorbg.demo.picture import picture
from tensorbg.demo.scene import COUNT, RATE, SHAPE, Scene
from tensorbg.evaluation.confusion import FOREGROUND
from tensorbg.evaluation.masks import evaluate
from tensorbg.queries.results import Results
from tensorbg.report import write_report
from tensorbg_core.errors import TensorbgError
from tensorbg_flows.cluster.driver import Progress
from tensorbg_flows.run.execution import execute
from tensorbg_storage.backends.paths import expanded
from tensorbg_storage.footage import write_image
from tensorbg_storage.footage.video.writing import write_video
from tensorbg_storage.store.store import Store

log = logging.getLogger("tensorbg")

SHOWN = 130  # the frame in the picture
FILES = "scene.mp4", "scene.zarr", "picture.png", "report.html"
MARKER = ".tensorbg-demo"


def run_demo(folder: Path, progress: Progress) -> str:
    """Leave a video, its store, a picture and a report in `folder`, and return what to tell the user."""
    video, store, image, page = (expanded(folder) / name for name in FILES)
    _reserve(video, store, image, page)
    log.info("Drawing a riverside scene with swaying trees, rippling water and sensor noise")
    scene = Scene()
    write_video(video, map(scene.frame, range(COUNT)), SHAPE, RATE)
    options = {"tensor_every": SHOWN, "tensor_stride": 1, "overwrite": True, "prefect": False}
    summary = execute(request_for(video, store, options), progress).summaries[None]

    counts, _ = evaluate(store, ((n, scene.truth(n) * np.uint8(FOREGROUND)) for n in range(COUNT)))
    results = Store.open(store)
    write_image(image, picture(scene.frame(SHOWN), results.array("tensor")[1], results.array("mask")[SHOWN]))
    write_report(Results.open(store), page)
    return (
        f"{summary}\n"
        f"Against the known truth: F {counts.f:.3f}, precision {counts.precision:.3f}, recall {counts.recall:.3f}\n"
        f"video    {video}\n"
        f"store    {store}\n"
        f"picture  {image} (a frame, its structure tensor, and what was found to move)\n"
        f"report   {page} (open it in a browser)"
    )


def _reserve(*paths: Path) -> None:
    """The demo replaces its own files only."""
    folder = paths[0].parent
    try:
        if not (folder / MARKER).exists() and (taken := [path for path in paths if path.exists()]):
            raise TensorbgError(f"{taken[0]} exists and the demo did not write it; give another folder with -o")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / MARKER).touch()
    except OSError as error:
        raise TensorbgError(f"cannot write {folder}: {error.strerror}; give another folder with -o") from None
