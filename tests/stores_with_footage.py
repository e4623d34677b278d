"""Stores with masks of our choosing whose footage is there, made without running a method."""

import numpy as np

from tensorbg_core.detector import Result
from tensorbg_core.settings import Settings
from tensorbg_storage.backends.opening import folder_at
from tensorbg_storage.footage import Clock
from tensorbg_storage.footage.archive.archive import Archive
from tensorbg_storage.store.shard import write_shard
from tensorbg_storage.store.update.replacement import begin, finish, locked
from tensorbg_storage.store.update.resume import plan_resume
from tensorbg_storage.tracks.updating import update_tracks


def store_of(footage, path, masks=None, day=None, timezone=None, **settings):
    """Without `masks`, nothing is foreground."""
    selection = Archive([str(footage)], Clock(timezone)).select(day)
    with locked(folder := folder_at(path)):
        plan = plan_resume(folder, None, selection, Settings.parse({"tensor_every": 0, **settings}))
        begin(plan)
        layout = plan.new.layout
        masks = np.zeros((layout.count, *layout.shape), bool) if masks is None else masks
        for shard in plan.pending:
            write_shard(folder, layout, shard, (Result(n, True, masks[n], {}) for n in shard))
        finish(plan)
        update_tracks(plan.new)
    return path
