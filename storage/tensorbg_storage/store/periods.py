"""How long a frame stands for: the usual time to the next one."""

from collections.abc import Callable

import numpy as np

from tensorbg_storage.footage.packed import Integers
from tensorbg_storage.footage.timing import SECOND
from tensorbg_storage.store.records import Provenance

LONE_PHOTOGRAPH = SECOND
STEADY_SHARE, JITTER = 0.7, 0.1  # In a time-lapse, this share of the steps is within this share of the usual one.


def source_periods(provenance: Provenance, read: Callable[[str], Integers]) -> Integers:
    """Return the period in nanoseconds of each of a store's sources. `read` gives its `time` or its `frame`.

    A photograph of a time-lapse stands for the time until the next. One that a trigger took says nothing of that time.
    """
    sources = provenance.sources
    rates = np.minimum([source.rate for source in sources], provenance.settings.get("sample_fps") or np.inf)
    periods = np.rint(SECOND / rates).astype(np.int64)
    if not any(source.is_photographs for source in sources):
        return periods
    bounds = np.searchsorted(read("frame"), np.cumsum([0, *(source.frames for source in sources)]))
    for number, (source, times) in enumerate(zip(sources, np.split(read("time"), bounds[1:-1]), strict=True)):
        is_usual = np.abs(np.diff(times) - periods[number]) <= max(JITTER * periods[number], SECOND)
        is_steady = is_usual.sum() >= max(2, STEADY_SHARE * len(is_usual))
        if source.is_photographs and (len(times) == 1 or (periods[number] > LONE_PHOTOGRAPH and not is_steady)):
            periods[number] = LONE_PHOTOGRAPH
    return periods
