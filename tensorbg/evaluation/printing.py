"""Printing a comparison of events with a list, as text or as JSON."""

import json
from typing import Any

import pandas as pd

from tensorbg.cli.tables import EVENT_COLUMNS, print_table
from tensorbg.evaluation.listed_events import ListedEvent
from tensorbg.evaluation.matching import Comparison
from tensorbg.queries.times import clock_text


def print_comparison(comparison: Comparison, as_json: bool) -> None:
    """Print the counts, precision and recall, and then the missed, unobserved and false events."""
    false, scores = comparison.events[comparison.matches == 0], _scores(comparison)
    lists = {"missed": comparison.missed, "not_observed": comparison.not_observed}
    if as_json:
        rows = {f"{name}_events": [_record(comparison, row) for row in each] for name, each in lists.items()}
        events = false[["id", "camera", "region", "start_time", "end_time"]].to_dict("records")
        print(json.dumps(scores | rows | {"false_events": events}, default=_json_time))
        return
    print_scores(scores)
    for name, each in lists.items():
        if each:
            print(f"\n{name.replace('_', ' ').capitalize()}:", *(_line(comparison, row) for row in each), sep="\n")
    if len(false):
        print("\nFalse:")
        print_table(false, "table", EVENT_COLUMNS, "")


def print_scores(scores: dict[str, Any]) -> None:
    """Print a line for each score, with a dash for one that is not defined."""
    width = max(map(len, scores)) + 2
    for name, value in scores.items():
        shown = "-" if value is None else f"{value:.4f}" if isinstance(value, float) else value
        print(f"{name.replace('_', ' '):<{width}}{shown}")


def _scores(comparison: Comparison) -> dict[str, Any]:
    found, missed, events = len(comparison.found), len(comparison.missed), len(comparison.events)
    false = int((comparison.matches == 0).sum())
    return {
        "listed": found + missed + len(comparison.not_observed),
        "found": found,
        "missed": missed,
        "not_observed": len(comparison.not_observed),
        "left_out": len(comparison.left_out),
        "events": events,
        "false": false,
        "split": comparison.split,
        "merged": int((comparison.matches > 1).sum()),
        "precision": (events - false) / events if events else None,
        "recall": found / (found + missed) if found + missed else None,
    }


def _record(comparison: Comparison, row: ListedEvent) -> dict[str, Any]:
    start, end = comparison.calendar.shown([row.start, row.end])
    return {"line": row.line, "camera": row.camera, "region": row.region, "start_time": start, "end_time": end}


def _line(comparison: Comparison, row: ListedEvent) -> str:
    times = dict.fromkeys(clock_text(time, 2) for time in comparison.calendar.shown([row.start, row.end]))
    names = (name if name.isprintable() else ascii(name) for name in (row.camera, row.region) if name)
    return "  ".join([f"line {row.line}", " to ".join(times), *names])


def _json_time(time: pd.Timestamp | pd.Timedelta) -> str | float:
    """Give a time as `events` does: in ISO 8601, or in seconds if the footage has no clock."""
    return time.total_seconds() if isinstance(time, pd.Timedelta) else time.isoformat(timespec="milliseconds")
