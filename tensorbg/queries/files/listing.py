"""List the clips and photographs that a store was made from, with their frames."""

from typing import NamedTuple

import numpy as np

from tensorbg.queries.reader import StoreReader
from tensorbg_core.tracking.columns import Flags, Integers
from tensorbg_storage.backends.paths import parse_path
from tensorbg_storage.footage.archive.cards import is_card_clip
from tensorbg_storage.footage.timing import SECOND


class StoreFiles(NamedTuple):
    """The files of one store, in order of time. Indices are along the store's time axis."""

    paths: list[str]
    is_photograph: Flags
    rates: np.ndarray  # frames a second
    times: Integers  # of the first frame that is used
    origins: Integers  # the `frame` that the file's own first frame has, or would have if it were used
    firsts: Integers  # the index of the first frame that is used
    stops: Integers  # the index after the last frame; the same as the first if none has a result
    is_whole: Flags  # No frame is damaged, left out, or still to be processed.
    precedes_gap: Flags  # It has no clock time, but the camera is known to have stopped after it.

    @classmethod
    def of(cls, reader: StoreReader) -> "StoreFiles":
        records, faults = reader.store.provenance.sources, reader.store.provenance.faults
        images = [reader.playback.images(number) for number in range(len(records))]
        paths = [path for record, own in zip(records, images, strict=True) for path in own or [record.path]]
        owners = np.repeat(np.arange(len(records)), [len(own) or 1 for own in images])
        is_photograph = np.array([bool(own) for own in images])[owners]
        bounds = np.cumsum([0, *np.where(is_photograph, 1, np.array([record.frames for record in records])[owners])])
        indices = np.searchsorted(reader.frames, bounds)
        firsts, stops = indices[:-1], indices[1:]
        damaged = np.append(0, np.cumsum(~reader.valid(range(len(reader.times)))))
        is_whole = (stops > firsts) & (damaged[stops] == damaged[firsts])
        is_whole &= (stops < len(reader.times)) | (len(reader.times) == reader.layout.count)
        is_whole &= is_photograph | np.array([record.key not in faults for record in records])[owners]
        times = np.array([record.start for record in records])[owners]
        times[stops > firsts] = reader.times[firsts[stops > firsts]]
        rates = np.array([record.rate for record in records])[owners]
        origins = bounds[:-1] - np.where(is_photograph, 0, np.array([record.first for record in records])[owners])
        is_clip = [r.named is None and is_card_clip(parse_path(r.path), r.duration / SECOND) for r in records]
        return cls(paths, is_photograph, rates, times, origins, firsts, stops, is_whole, np.array(is_clip)[owners])


def unread_files(reader: StoreReader) -> list[str]:
    """Return the paths of the files that the run passed over, such as those that cannot be decoded."""
    used = {record.key for record in reader.store.provenance.sources}
    return [key for key in reader.store.provenance.faults if key not in used]
