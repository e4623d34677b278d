"""Stores with masks of our choosing, written as a run writes them. Their footage is gone."""

from pathlib import Path

import numpy as np

from tensorbg_core.detector import Result
from tensorbg_core.settings import Settings
from tensorbg_storage.backends.folder import folder_at
from tensorbg_storage.footage.packed import Packed
from tensorbg_storage.footage.source import Source, Stretch
from tensorbg_storage.store.records import Gone
from tensorbg_storage.store.schema import Layout
from tensorbg_storage.store.shard import write_shard
from tensorbg_storage.store.update.growth import Timeline
from tensorbg_storage.store.update.resume import Claim, locked

SECOND = 10**9


def begin_store(folder, shape, files, rate=10, timezone=None, summarised=True, regions=None):
    """`files` are pairs of a start and a count of frames. Starts are UTC as text, or None for no clock."""
    stretches, end = [], 0
    for number, (start, count) in enumerate(files):
        times, path = Packed(np.arange(count) * SECOND // rate), Path(f"/recordings/{number}.mp4")
        part = Gone(path, 1, str(number), (0,), shape, rate, times, (), (), count * SECOND // rate)
        named = None if start is None else int(np.datetime64(start, "ns").astype(np.int64))
        stretches.append(Stretch(str(path), part, range(count), end if named is None else named, named))
        end += part.duration
    source = Source(tuple(stretches), [], {})
    layout = Layout(source.count, shape, dated=source.dated, summarised=summarised)
    settings = Settings.parse({"tensor_every": 0}).record() | {"timezone": timezone}
    claim = Claim(folder, None, Timeline(source, None, np.arange(source.count), source.times), layout, settings, 0)
    claim.label("", regions or {})
    claim.begin()
    return claim


def write_store(path, masks, files=None, valid=None, **options):
    with locked(folder := folder_at(path)):
        claim = begin_store(folder, masks.shape[1:], files or [(None, len(masks))], **options)
        valid = np.ones(len(masks), bool) if valid is None else valid
        for shard in claim.pending:
            write_shard(
                folder, claim.store.layout, shard, (Result(n, valid[n], masks[n] & valid[n], {}) for n in shard)
            )
        claim.end()
    return path


def blocks(count, *visits, shape=(40, 60)):
    """Masks with a still block for each visit: first frame, last frame, and perhaps left, top, right and bottom."""
    masks = np.zeros((count, *shape), bool)
    for first, last, *box in visits:
        left, top, right, bottom = box or (10, 10, 20, 22)
        masks[first : last + 1, top:bottom, left:right] = True
    return masks
