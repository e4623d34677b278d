"""Print tables for a terminal, a spreadsheet or a program."""

import json
import re
import sys
from collections.abc import Sequence
from pathlib import PurePath

import pandas as pd
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tensorbg.queries.times import clock_text

EVENT_COLUMNS = (
    "id",
    "camera",
    "region",
    "start_time",
    "end_time",
    "start_frame",
    "end_frame",
    "peak_area",
    "box",
    "file",
    "position",
)
UNLIMITED = 100_000  # A row stays on one line however narrow the terminal is, so that it can be copied or piped.


def print_table(table: pd.DataFrame, form: str, columns: Sequence[str], if_empty: str) -> None:
    """Print a table as "json" or "csv" with all its columns, or as a "table" for a terminal with only `columns`."""
    if form == "json":
        plain = _for_programs(table).astype(object)
        rows = plain.where(plain.notna(), None).to_dict("records")
        print("[" + ",\n ".join(json.dumps(row) for row in rows) + "]")
    elif form == "csv":
        _for_programs(table).map(_escape_formula).to_csv(sys.stdout, index=False, lineterminator="\n")
    elif len(table):
        _print_aligned(_for_people(table)[list(columns)])
    else:
        print(if_empty)


def _for_programs(table: pd.DataFrame) -> pd.DataFrame:
    """Write clock times in ISO 8601, other times in seconds, and counts of events as integers."""
    times = {
        name: [time.isoformat(timespec="milliseconds") for time in column]
        for name, column in table.items()
        if column.dtype.kind == "M"
    }
    seconds = {name: column.dt.total_seconds() for name, column in table.items() if column.dtype.kind == "m"}
    counts = {"events": table["events"].astype("Int64").astype(object)} if "events" in table else {}
    return table.assign(**times, **seconds, **counts)


def _escape_formula(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(value, str):
        return value
    text = value.encode(errors="backslashreplace").decode()
    return f"'{text}" if re.match(r"\s*[=+\-@]|[\t\r]", text) else text


def _for_people(table: pd.DataFrame) -> pd.DataFrame:
    """Format the times and numbers of a table of events or of activity."""
    is_events = "peak_area" in table
    shown = {
        name: [clock_text(time, 2 if is_events else 0) for time in column]
        for name, column in table.items()
        if column.dtype.kind in "Mm"
    }
    if is_events:
        shown["box"] = [f"{row.left},{row.top},{row.right},{row.bottom}" for row in table.itertuples()]
        shown["file"] = [PurePath(source).name for source in table.source]
        shown["position"] = [clock_text(pd.Timedelta(seconds=seconds), 1) for seconds in table.source_seconds]
    else:
        for name, decimals in ("seconds_observed", 1), ("seconds_active", 1), ("events", 0):
            shown[name] = [f"{value:.{decimals}f}".replace("nan", "NaN") for value in table[name]]
    return table.assign(**shown)


def _print_aligned(table: pd.DataFrame) -> None:
    """Each column goes to rich as one cell of many lines, which it lays out far faster than a cell for each value."""
    layout, cells = Table(box=None, pad_edge=False), []
    for name, column in table.items():
        # A terminal would obey the control characters in a name, so they are escaped.
        lines = [text if text.isprintable() else ascii(text)[1:-1] for text in map(str, column)]
        is_number = re.fullmatch(r"[\d.:]+|NaN", lines[0]) and name not in ("camera", "region")
        layout.add_column(str(name), justify="right" if is_number else "left", no_wrap=True)
        cells.append(Text("\n".join(lines)))
    layout.add_row(*cells)
    console = Console(width=UNLIMITED, height=UNLIMITED)
    with console.capture() as capture:
        console.print(layout)
    print(capture.get(), end="")
