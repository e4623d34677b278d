"""The outcome of checking events against a list, for a terminal or a program."""

import json
from typing import Any

import pandas as pd

from tensorbg.cli.tables import EVENT_COLUMNS, clock_text, print_table
from tensorbg.evaluation.listed_events import Listed
from tensorbg.evaluation.matching import Verdict


def print_verdict(verdict: Verdict, as_json: bool) -> None:
    false, figures = verdict.events[verdict.matches == 0], _figures(verdict)
    lists = {"missed": verdict.missed, "not_observed": verdict.not_observed}
    if as_json:
        rows = {f"{name}_events": [_record(verdict, row) for row in each] for name, each in lists.items()}
        events = false[["id", "camera", "region", "start_time", "end_time"]].to_dict("records")
        print(json.dumps(figures | rows | {"false_events": events}, default=_plain))
        return
    for name, value in figures.items():
        shown = "-" if value is None else f"{value:.4f}" if isinstance(value, float) else value
        print(f"{name.replace('_', ' '):<14}{shown}")
    for name, each in lists.items():
        if each:
            print(f"\n{name.replace('_', ' ').capitalize()}:", *(_line(verdict, row) for row in each), sep="\n")
    if len(false):
        print("\nFalse:")
        print_table(false, "table", EVENT_COLUMNS, "")


def _figures(verdict: Verdict) -> dict[str, Any]:
    found, missed, events = len(verdict.found), len(verdict.missed), len(verdict.events)
    false = int((verdict.matches == 0).sum())
    return {
        "listed": found + missed + len(verdict.not_observed),
        "found": found,
        "missed": missed,
        "not_observed": len(verdict.not_observed),
        "left_out": len(verdict.left_out),
        "events": events,
        "false": false,
        "split": verdict.split,
        "merged": int((verdict.matches > 1).sum()),
        "precision": (events - false) / events if events else None,
        "recall": found / (found + missed) if found + missed else None,
    }


def _record(verdict: Verdict, row: Listed) -> dict[str, Any]:
    start, end = verdict.calendar.shown([row.start, row.end])
    return {"line": row.line, "camera": row.camera, "region": row.region, "start_time": start, "end_time": end}


def _line(verdict: Verdict, row: Listed) -> str:
    times = dict.fromkeys(clock_text(time, 2) for time in verdict.calendar.shown([row.start, row.end]))
    names = (name if name.isprintable() else ascii(name) for name in (row.camera, row.region) if name)
    return "  ".join([f"line {row.line}", " to ".join(times), *names])


def _plain(time: pd.Timestamp | pd.Timedelta) -> str | float:
    """As `events` gives times."""
    return time.total_seconds() if isinstance(time, pd.Timedelta) else time.isoformat(timespec="milliseconds")
