"""The command that checks results against ground truth."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from tensorbg.cli.options import EVERYTHING, USUAL, Filter, Scope
from tensorbg_core.errors import TensorbgError

if TYPE_CHECKING:
    from tensorbg.queries.results import Results

ABBREVIATIONS = ("idf1", "idp", "idr", "mota", "motp")
TOLERANCE = "2"  # seconds: people note a time to the second, and a little late


def evaluate(
    store: str,
    sequence: str | None = None,
    /,
    *,
    events: Path | None = None,
    tracks: Path | None = None,
    tolerance: str | None = None,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
    scope: Scope = EVERYTHING,
    chosen: Filter = USUAL,
) -> None:
    """Score a store's masks against true masks, its events against a list of times, or its tracks against true ones.

    Parameters
    ----------
    store
        The store that `run` wrote; with --events, also an archive folder.
    sequence
        A folder in the layout of CDnet, with groundtruth/gt000001.png and so on.
    events
        A CSV file of what really happened: a start in each row, and perhaps an end, a camera and a region.
    tracks
        True tracks in the format of MOTChallenge: frame (from 1), id, left, top, width and height in each row.
    tolerance
        How far from a listed time an event may be. By default, 2 seconds.
    as_json
        Print JSON.
    """
    if sum(truth is not None for truth in (sequence, events, tracks)) != 1:
        raise TensorbgError(
            "give one thing to compare with: a folder of true masks, --events truth.csv, or --tracks gt.txt"
        )
    if events is not None:
        from tensorbg.evaluation.matching import compare
        from tensorbg.evaluation.printing import print_comparison

        print_comparison(compare(store, scope.open(store), events, tolerance or TOLERANCE, chosen.keywords()), as_json)
    elif tracks is not None:
        if (
            tolerance
            or chosen.threshold
            or chosen.merge
            or chosen.pad
            or chosen.region
            or chosen.ignore
            or chosen.config
        ):
            raise TensorbgError(
                "true tracks are compared in the whole frame; leave out regions and the options of events"
            )
        _score_tracks(scope.open(store), tracks, chosen, as_json)
    elif sequence is None or Path(sequence).is_file():
        raise TensorbgError(
            f"{sequence} is not a folder of true masks; for a list of times, put --events before it, "
            "and for true tracks, --tracks"
        )
    elif (scope, chosen, tolerance) != (EVERYTHING, USUAL, None):
        raise TensorbgError("true masks are compared whole; leave out the options other than --json, or give --events")
    else:
        _score_masks(store, sequence, as_json)


def _score_tracks(results: "Results", path: Path, chosen: Filter, as_json: bool) -> None:
    from tensorbg.evaluation.printing import print_scores
    from tensorbg.evaluation.tracks import evaluate_tracks

    rules = {key: getattr(chosen, key) for key in ("min_area", "max_area", "min_duration", "all_motion", "label")}
    scores = evaluate_tracks(results, path, rules)
    if as_json:
        print(json.dumps(scores))
    else:
        print_scores({name.upper() if name in ABBREVIATIONS else name: score for name, score in scores.items()})


def _score_masks(store: str, sequence: str, as_json: bool) -> None:
    from tensorbg.evaluation import masks as evaluation

    counts, frames = evaluation.evaluate(store, evaluation.labels(sequence))
    scores = {name: getattr(counts, name.lower()) for name in ("F", "precision", "recall", "TPR", "FPR")}
    if as_json:
        defined = {name.lower(): None if math.isnan(score) else score for name, score in scores.items()}
        print(json.dumps({"frames": frames, **defined, **asdict(counts)}))
    else:
        print(f"{'frames':<12}{frames}", *(f"{name:<12}{score:.4f}" for name, score in scores.items()), sep="\n")
