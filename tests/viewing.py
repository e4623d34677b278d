"""Results with footage for the tests of `tensorbg view`, and a way to ask its server as the page does."""

import json
from datetime import datetime
from urllib.parse import urlsplit

import httpx
import numpy as np

from archives import record
from tensorbg_core.detector import Result
from tensorbg_core.settings import Settings
from tensorbg_storage.backends.disk import Disk
from tensorbg_storage.footage.archive.archive import Archive
from tensorbg_storage.store.shard import write_shard
from tensorbg_storage.store.update.replacement import begin, finish, locked
from tensorbg_storage.store.update.resume import plan_resume
from tensorbg_storage.tracks.updating import update_tracks

SHAPE = 60, 120
BRIGHT = 250  # the objects, on a background of 40


def walkers():
    """Masks of 16 s. Two objects go right along the top, and between them one goes left along the bottom."""
    masks = np.zeros((160, *SHAPE), bool)
    for first, top, step in (10, 4, 1), (60, 40, -1), (110, 4, 1):
        for frame, left in enumerate(range(2, 111, 4)[::step], first):
            masks[frame, top : top + 12, left : left + 8] = True
    return masks


def write_day(root, day, hours=(12,), finished=True):
    """A store of the camera "gate" with a recording of `walkers` at each hour, in a codec that no browser plays."""
    masks = walkers()
    frames = np.where(masks[..., None], BRIGHT, 40).astype(np.uint8).repeat(3, -1)
    files = [record(root / "footage", datetime(2026, 3, day, hour), frames) for hour in hours]
    with locked(folder := Disk(root / f"results/gate/2026-03-{day:02}.zarr")):
        begin(
            plan := plan_resume(
                folder, None, Archive(files).select(), Settings.parse({"tensor_every": 0}), camera="gate"
            )
        )
        for shard in plan.pending if finished else plan.pending[:1]:
            write_shard(folder, plan.new.layout, shard, (Result(n, True, masks[n % len(masks)], {}) for n in shard))
        if finished:
            finish(plan)
            update_tracks(plan.new)
        else:
            plan.new.publish(plan.pending[0].stop)
    return files


def request(viewer, method, path, token=None, **options):
    address = urlsplit(viewer.url)
    query = address.query if token is None else f"token={token}"
    with httpx.Client(trust_env=False, verify=False) as client:  # It is plain HTTP, and certificates are slow to load.
        return client.request(method, f"http://{address.netloc}{path}?{query}", **options)


def ask(viewer, name, camera="gate", **body):
    response = request(viewer, "POST", f"/api/{name}", json={"camera": camera, **body})
    if name == "play":
        return list(map(json.loads, response.text.splitlines()))
    return response.json() if response.headers["content-type"] == "application/json" else response.content
