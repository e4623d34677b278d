"""Stores with masks of our choosing, written as a run writes them. Their footage is gone."""

from pathlib import Path

import numpy as np

from tensorbg_core.detector import Result
from tensorbg_core.settings import Settings
from tensorbg_storage.backends.opening import folder_at
from tensorbg_storage.footage.archive.archive import ALWAYS, Selection
from tensorbg_storage.footage.archive.clock import Clock
from tensorbg_storage.footage.packed import Packed
from tensorbg_storage.footage.source import Stretch
from tensorbg_storage.store.records import Gone
from tensorbg_storage.store.shard import write_shard
from tensorbg_storage.store.update.replacement import begin, finish, locked
from tensorbg_storage.store.update.resume import plan_resume
from tensorbg_storage.tracks.updating import update_tracks

SECOND = 10**9


def begin_store(folder, shape, files, rate=10, timezone=None, regions=None, ignore=None):
    """`files` are pairs of a start and a count of frames. Starts are UTC as text, or None for no clock."""
    entries = []
    for number, (start, count) in enumerate(files):
        times, path = Packed(np.arange(count) * SECOND // rate), Path(f"/recordings/{number}.mp4")
        part = Gone(path, 1, str(number), (0,), shape, rate, times, (), (), count * SECOND // rate)
        named = None if start is None else int(np.datetime64(start, "ns").astype(np.int64))
        entries.append(Stretch.whole(str(path), part, named))
    selection = Selection([], Clock(timezone), ALWAYS, entries)
    settings = Settings.parse({"tensor_every": 0} | ({"ignore": ignore} if ignore else {}))
    plan = plan_resume(folder, None, selection, settings, regions=regions)
    begin(plan)
    return plan


def write_store(path, masks, files=None, valid=None, tracks=True, **options):
    with locked(folder := folder_at(path)):
        plan = begin_store(folder, masks.shape[1:], files or [(None, len(masks))], **options)
        valid = np.ones(len(masks), bool) if valid is None else valid
        for shard in plan.pending:
            write_shard(folder, plan.new.layout, shard, (Result(n, valid[n], masks[n] & valid[n], {}) for n in shard))
        finish(plan)
        if tracks:
            update_tracks(plan.new)
    return path


def blocks(count, *visits, shape=(40, 60)):
    """Masks with a still block for each visit: first frame, last frame, and perhaps left, top, right and bottom."""
    masks = np.zeros((count, *shape), bool)
    for first, last, *box in visits:
        left, top, right, bottom = box or (10, 10, 20, 22)
        masks[first : last + 1, top:bottom, left:right] = True
    return masks
