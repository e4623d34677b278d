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
    "tracks",
)
NAME_COLUMNS = ("camera", "region", "line", "origin", "destination", "tracks")
LISTED_TRACKS = 4  # of an event, in a table for a terminal
UNLIMITED = 100_000  # A row stays on one line however narrow the terminal is, so that it can be copied or piped.


def track_columns(tracks: pd.DataFrame) -> list[str]:
    """Choose the columns of a table of tracks for a terminal."""
    columns = ["id", "camera", "start_time", "duration", "entry", "exit", "direction", "size"]
    columns += ["distance_m", "speed_kmh"] if "speed_kmh" in tracks else ["speed"]
    columns += [name for name in tracks if name.startswith(("seconds_in_", "crossed_"))]
    return [*columns, "best_frame", "reason"] if (tracks.kind != "object").any() else [*columns, "best_frame"]


def print_table(table: pd.DataFrame, form: str, columns: Sequence[str], if_empty: str) -> None:
    """Print a table as "json" or "csv" with all its columns, or as a "table" for a terminal with only `columns`."""
    if form == "json":
        plain = _for_programs(table).astype(object)
        rows = plain.where(plain.notna(), None).to_dict("records")
        print("[" + ",\n ".join(json.dumps(row) for row in rows) + "]")
    elif form == "csv":
        _for_programs(table).map(_csv_cell).to_csv(sys.stdout, index=False, lineterminator="\n")
    elif len(table):
        _print_aligned(_for_people(table)[list(columns)])
    else:
        print(if_empty)


def _for_programs(table: pd.DataFrame) -> pd.DataFrame:
    """Write clock times in ISO 8601, other times in seconds, and counts as integers."""
    times = {
        name: [time.isoformat(timespec="milliseconds") for time in column]
        for name, column in table.items()
        if column.dtype.kind == "M"
    }
    seconds = {name: column.dt.total_seconds() for name, column in table.items() if column.dtype.kind == "m"}
    counts = {name: table[name].astype("Int64").astype(object) for name in ("events", "count") if name in table}
    return table.assign(**times, **seconds, **counts).rename(columns=_encodable)


def _csv_cell(value: object) -> object:
    """Join a list with spaces, and put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(value, list):
        return " ".join(map(str, value))
    if not isinstance(value, str):
        return value
    text = _encodable(value)
    return f"'{text}" if re.match(r"\s*[=+\-@]|[\t\r]", text) else text


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _for_people(table: pd.DataFrame) -> pd.DataFrame:
    """Format the times and numbers of a table of events, tracks, activity or counts."""
    shown = {
        name: [clock_text(time, 2 if "start_time" in table else 0) for time in column]
        for name, column in table.items()
        if column.dtype.kind in "Mm"
    }
    for name, column in table.items():
        if column.dtype.kind == "f" or name == "count":
            decimals = 0 if name in ("events", "count") else 1
            shown[name] = ["NaN" if pd.isna(value) else f"{value:.{decimals}f}" for value in column]
    rows = list(table.itertuples()) if "start_time" in table else []
    if "tracks" in table:
        shown["box"] = [f"{row.left},{row.top},{row.right},{row.bottom}" for row in rows]
        shown["file"] = [PurePath(source).name for source in table.source]
        shown["position"] = [clock_text(pd.Timedelta(seconds=seconds), 1) for seconds in table.source_seconds]
        shown["tracks"] = list(map(_some_ids, table.tracks))
    if "entry_x" in table:
        shown["entry"] = [f"{row.entry_x:.0f},{row.entry_y:.0f}" for row in rows]
        shown["exit"] = [f"{row.exit_x:.0f},{row.exit_y:.0f}" for row in rows]
        shown["size"] = [f"{row.width:.0f}x{row.height:.0f}" for row in rows]
    return table.assign(**shown)


def _some_ids(ids: list[int | str]) -> str:
    listed = ",".join(map(str, ids[:LISTED_TRACKS])) or "-"
    return f"{listed},+{len(ids) - LISTED_TRACKS}" if len(ids) > LISTED_TRACKS else listed


def _print_aligned(table: pd.DataFrame) -> None:
    """Each column goes to rich as one cell of many lines, which it lays out far faster than a cell for each value."""
    layout, cells = Table(box=None, pad_edge=False), []
    for name, column in table.items():
        # A terminal would obey the control characters in a name, so they are escaped.
        title, *lines = (text if text.isprintable() else ascii(text)[1:-1] for text in map(str, [name, *column]))
        is_number = re.fullmatch(r"[\d.:]+|NaN", lines[0]) and name not in NAME_COLUMNS
        layout.add_column(Text(title), justify="right" if is_number else "left", no_wrap=True)
        cells.append(Text("\n".join(lines)))
    layout.add_row(*cells)
    console = Console(width=UNLIMITED, height=UNLIMITED)
    with console.capture() as capture:
        console.print(layout)
    print(capture.get(), end="")
