"""What each ingredient of the default method adds, by leaving it out."""

from pathlib import Path

import numpy as np

from benchmarks import footage
from benchmarks.accuracy.disturbances import disturbed
from benchmarks.accuracy.scoring import f_header, f_row, ours, outcomes, pool
from tensorbg_core.methods.lookahead.settings import INGREDIENTS


def report(data: Path) -> None:
    sequences, short = footage.sequences(data), footage.sequence(data, "IBMtest2")
    spoiled = [
        footage.Sequence(name, np.stack(list(disturbed(short.frames, len(short.frames), name))), short.truths)
        for name in ("clouds", "infrared")
    ]
    f_header("F without", sequences, *(f"{short.name}, {sequence.name}" for sequence in spoiled))
    with pool() as workers:
        for name in ("", *(name for name in INGREDIENTS if name != "detail")):  # cells are pixels at this size
            found = [outcome.counts for outcome in outcomes(workers, ours(without=name), sequences + spoiled).values()]
            more = (counts.f for counts in found[len(sequences) :])
            f_row(f"`{name}`" if name else "nothing", found[: len(sequences)], *more)
