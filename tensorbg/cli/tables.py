"""Print tables for a terminal, a spreadsheet or a program."""

import json
import re
import sys
from collections.abc import Sequence
from pathlib import PurePath
from typing import TextIO

import pandas as pd
from rich.cells import cell_len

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
WHOLE_NUMBERS = ("events", "count", "best_frame", "source_frame")  # These may be missing.
LISTED_TRACKS = 4  # of an event, in a table for a terminal


def track_columns(tracks: pd.DataFrame) -> list[str]:
    """Choose the columns of a table of tracks for a terminal."""
    columns = ["id", "camera", "start_time", "duration", "entry", "exit", "direction", "size"]
    columns[2:2] = ["label"] if tracks.label.any() else []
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
        write_csv(table, sys.stdout)
    elif len(table):
        _print_aligned(_for_people(table, columns))
    else:
        print(if_empty)


def write_csv(table: pd.DataFrame, file: TextIO) -> None:
    """Write all the columns of a table, so that a spreadsheet takes no name for a formula."""
    _for_programs(table).map(_csv_cell).to_csv(file, index=False, lineterminator="\n")


def _for_programs(table: pd.DataFrame) -> pd.DataFrame:
    """Write clock times in ISO 8601, other times in seconds, and counts as integers."""
    times = {
        name: [None if pd.isna(time) else time.isoformat(timespec="milliseconds") for time in column]
        for name, column in table.items()
        if column.dtype.kind == "M"
    }
    seconds = {name: column.dt.total_seconds() for name, column in table.items() if column.dtype.kind == "m"}
    counts = {name: table[name].astype("Int64").astype(object) for name in table if name in WHOLE_NUMBERS}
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


def _for_people(table: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Format the times and numbers of a table of events, tracks, activity or counts."""
    shown = {
        name: ["-" if pd.isna(time) else clock_text(time, 2 if "start_time" in table else 0) for time in column]
        for name, column in table.filter(columns).items()
        if column.dtype.kind in "Mm"
    }
    for name, column in table.filter(columns).items():
        if column.dtype.kind == "f" or name == "count":
            decimals = 0 if name in ("events", "count") else 1
            shown[name] = ["NaN" if pd.isna(value) else f"{value:.{decimals}f}" for value in column]
    if "tracks" in table:
        shown["box"] = _joined(table[["left", "top", "right", "bottom"]], ",")
        shown["file"] = table.source.map({source: PurePath(source).name for source in set(table.source)}.get)
        shown["position"] = [clock_text(time, 1) for time in pd.to_timedelta(table.source_seconds, "s")]
        shown["tracks"] = list(map(_some_ids, table.tracks))
    if "entry_x" in table:
        shown["entry"] = _joined(table[["entry_x", "entry_y"]], ",")
        shown["exit"] = _joined(table[["exit_x", "exit_y"]], ",")
        shown["size"] = _joined(table[["width", "height"]], "x")
    return table.assign(**shown)[list(columns)]


def _joined(numbers: pd.DataFrame, separator: str) -> list[str]:
    return [separator.join(map(str, row)) for row in numbers.round().astype(int).to_numpy().tolist()]


def _some_ids(ids: list[int | str]) -> str:
    listed = ",".join(map(str, ids[:LISTED_TRACKS])) or "-"
    return f"{listed},+{len(ids) - LISTED_TRACKS}" if len(ids) > LISTED_TRACKS else listed


def _print_aligned(table: pd.DataFrame) -> None:
    """Keep each row on one line however narrow the terminal is, so that it can be copied or piped."""
    columns = []
    for name, column in table.items():
        # A terminal would obey the control characters in a name, so they are escaped.
        cells = [text if text.isprintable() else ascii(text)[1:-1] for text in map(str, [name, *column.tolist()])]
        widths = [len(text) if text.isascii() else cell_len(text) for text in cells]
        widest, is_number = max(widths), re.fullmatch(r"[\d.:]+|NaN", cells[1]) and name not in NAME_COLUMNS
        pads = (" " * (widest - width) for width in widths)
        columns.append([pad + text if is_number else text + pad for text, pad in zip(cells, pads, strict=True)])
    print("\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True)))
