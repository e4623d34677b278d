"""The command that checks results against ground truth."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from tensorbg.cli.options import EVERYTHING, USUAL, Filter, Scope
from tensorbg_core.errors import TensorbgError

TOLERANCE = "2"  # seconds: people note a time to the second, and a little late


def evaluate(
    store: str,
    sequence: str | None = None,
    /,
    *,
    events: Path | None = None,
    tolerance: str | None = None,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
    scope: Scope = EVERYTHING,
    chosen: Filter = USUAL,
) -> None:
    """Score the masks of a store against true masks, or its events against a list of times.

    Parameters
    ----------
    store
        The store that `run` wrote; with --events, also an archive folder.
    sequence
        A folder in the layout of CDnet, with groundtruth/gt000001.png and so on.
    events
        A CSV file of what really happened: a start in each row, and perhaps an end, a camera and a region.
    tolerance
        How far from a listed time an event may be. By default, 2 seconds.
    as_json
        Print JSON.
    """
    if events is not None and sequence is None:
        from tensorbg.evaluation.matching import compare
        from tensorbg.evaluation.printing import print_comparison

        print_comparison(compare(store, scope.open(store), events, tolerance or TOLERANCE, chosen.keywords()), as_json)
    elif events is not None or sequence is None:
        raise TensorbgError("give one thing to compare with: a folder of true masks, or --events truth.csv")
    elif Path(sequence).is_file():
        raise TensorbgError(f"{sequence} is not a folder of true masks; for a list of times, put --events before it")
    elif (scope, chosen, tolerance) != (EVERYTHING, USUAL, None):
        raise TensorbgError("true masks are compared whole; leave out the options other than --json, or give --events")
    else:
        _score_masks(store, sequence, as_json)


def _score_masks(store: str, sequence: str, as_json: bool) -> None:
    from tensorbg.evaluation import masks as evaluation

    counts, frames = evaluation.evaluate(store, evaluation.labels(sequence))
    scores = {name: getattr(counts, name.lower()) for name in ("F", "precision", "recall", "TPR", "FPR")}
    if as_json:
        defined = {name.lower(): None if math.isnan(score) else score for name, score in scores.items()}
        print(json.dumps({"frames": frames, **defined, **asdict(counts)}))
    else:
        print(f"{'frames':<12}{frames}", *(f"{name:<12}{score:.4f}" for name, score in scores.items()), sep="\n")
