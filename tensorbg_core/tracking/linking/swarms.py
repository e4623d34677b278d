"""Gathering the specks of rain or leaves into swarms. One by one, a windy day's would take millions of rows."""

import numpy as np

from tensorbg_core.tracking.columns import SIDES, Columns, concatenate, group_bounds, ranges, take
from tensorbg_core.tracking.tables import Reason
from tensorbg_core.tracking.timing import SECOND, FrameTimes

SWARM_TIME = 2 * SECOND  # Brief tracks that begin in the same period of this length make a swarm,
SWARM_TRACKS = 3  # if there are at least this many.


def gather_swarms(rows: Columns, clock: FrameTimes) -> Columns:
    """Replace the tracks of each swarm by one, whose box holds them all. Rows stay in order of track and time."""
    firsts, lasts = group_bounds(rows["track"])
    places = rows["index"][firsts] - clock.first
    begins = clock.times[places]
    # What begins or ends with the frames may be a part of an object that crosses midnight.
    is_inside = (begins > clock.times[0] + SECOND) & (begins < clock.times[-1] - SECOND)
    brief = np.flatnonzero(is_inside & (rows["reason"][firsts] == Reason.BRIEF))
    periods = begins[brief] // SWARM_TIME + clock.stretches()[places[brief]]
    _, swarm, sizes = np.unique(periods, return_inverse=True, return_counts=True)
    members, swarm = brief[sizes[swarm] >= SWARM_TRACKS], swarm[sizes[swarm] >= SWARM_TRACKS]
    by_swarm = np.argsort(swarm, kind="stable")
    member, row = ranges(firsts[members[by_swarm]], lasts[members[by_swarm]] + 1)
    specks, (starts, _) = take(rows, row), group_bounds(swarm[by_swarm][member])

    whole = take(specks, starts)
    for name in "index", *SIDES[:2]:
        whole[name] = np.minimum.reduceat(specks[name], starts)
    for name in "area", *SIDES[2:]:
        whole[name] = np.maximum.reduceat(specks[name], starts)
    whole["log_tensor"][:] = np.nan
    owner, index = ranges(whole["index"], np.maximum.reduceat(specks["index"], starts) + 1)
    others = take(rows, np.delete(np.arange(len(rows["track"])), row))
    rows = concatenate([others, take(whole, owner) | {"index": index}])
    return take(rows, np.argsort(rows["track"], kind="stable"))
