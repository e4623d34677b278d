"""Telling a leap of a camera's timestamps from a real pause in its recording."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tensorbg_storage.footage.packed import Packed
from tensorbg_storage.footage.source import Part
from tensorbg_storage.footage.timing import SECOND, frames_text

SHORTEST_LEAP = 2 * SECOND
SHORT_LEAP = (
    10 * SECOND
)  # A shorter one is closed only if it is the only one, and the file then ends as the next begins.
LONG_LEAP = 600 * SECOND  # A shorter one is closed only if it runs into the next file.
SLACK = 3 * SECOND  # for names in whole seconds, and files that end at a keyframe


class Neighbours(NamedTuple):
    """What lies around a file, in nanoseconds from its start."""

    since_previous: int | None
    until_next: int | None
    until_modified: Callable[[], int]  # a function, since the answer may cost a request


def without_leaps(part: Part, neighbours: Neighbours) -> Part:
    """Close the largest gaps in a file's times, if it fits among its neighbours only without them."""
    step = round(SECOND / part.rate)
    if part.duration - part.count * step < SHORTEST_LEAP:
        return part
    steps = np.diff(part.times.array, prepend=0)
    gaps = np.flatnonzero(steps > max(SHORTEST_LEAP, 20 * step))
    gaps = gaps[gaps > 0]
    gaps = gaps[np.argsort(-steps[gaps], kind="stable")]
    lengths = part.duration - np.cumsum(steps[gaps] - step)  # after closing one gap, two, and so on
    if neighbours.until_next is not None and part.duration > neighbours.until_next + SLACK:
        fits = (lengths <= neighbours.until_next + SLACK) & (steps[gaps] > SHORT_LEAP)
        fits |= (abs(lengths - neighbours.until_next) <= SECOND) & (len(gaps) == 1)
    else:
        fits = abs(lengths - neighbours.until_modified()) <= SLACK
        fits |= abs(lengths - (neighbours.since_previous or -LONG_LEAP)) <= SLACK
        fits &= steps[gaps] > LONG_LEAP
    if not fits.any():
        return part
    leaps = np.sort(gaps[: fits.argmax() + 1])
    note = (
        f"timestamps leap by {(steps[leaps] - step).sum() / SECOND:,.0f} s at {frames_text(leaps)}, which the files "
        "around it refute; time carries on from the frame before"
    )
    steps[leaps] = step
    notes = [other for other in part.notes if not other.startswith("frames are missing")]
    return replace(part, times=Packed(steps.cumsum()), notes=(*notes, note))
