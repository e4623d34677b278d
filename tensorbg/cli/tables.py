"""Tables for a terminal, a spreadsheet or a program."""

import json
import re
import sys
from collections.abc import Sequence
from pathlib import PurePath

import pandas as pd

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


def print_table(table: pd.DataFrame, form: str, columns: Sequence[str], if_empty: str) -> None:
    """`columns` are those for a terminal."""
    if form == "json":
        plain = _plain(table).astype(object)
        rows = plain.where(plain.notna(), None).to_dict("records")
        print("[" + ",\n ".join(json.dumps(row) for row in rows) + "]")
    elif form == "csv":
        _plain(table).map(_inert).to_csv(sys.stdout, index=False, lineterminator="\n")
    else:
        print(_aligned(_readable(table)[list(columns)]) if len(table) else if_empty)


def clock_text(time: pd.Timestamp | pd.Timedelta, decimals: int = 0) -> str:
    """As a clock in its zone shows it, or as hours from the start."""
    if isinstance(time, pd.Timedelta):
        minutes, seconds = divmod(time.value // 10**9, 60)
        text = f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    else:
        text = f"{time:%Y-%m-%d %H:%M:%S}"
    return text + f".{time.value % 10**9:09}"[: decimals + 1] * bool(decimals)


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    """Clock times in ISO 8601, and others in seconds."""
    times = {
        name: [time.isoformat(timespec="milliseconds") for time in column]
        for name, column in table.items()
        if column.dtype.kind == "M"
    }
    seconds = {name: column.dt.total_seconds() for name, column in table.items() if column.dtype.kind == "m"}
    counts = {"events": table["events"].astype("Int64").astype(object)} if "events" in table else {}
    return table.assign(**times, **seconds, **counts)


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    return "'" * bool(re.match(r"\s*[=+\-@]|[\t\r]", value)) + value.encode(errors="backslashreplace").decode()


def _readable(table: pd.DataFrame) -> pd.DataFrame:
    decimals = 2 if "peak_area" in table else 0
    shown = {
        name: [clock_text(time, decimals) for time in column]
        for name, column in table.items()
        if column.dtype.kind in "Mm"
    }
    if "peak_area" in table:
        shown["box"] = [f"{row.left},{row.top},{row.right},{row.bottom}" for row in table.itertuples()]
        shown["file"] = [PurePath(source).name for source in table.source]
        shown["position"] = [clock_text(pd.Timedelta(seconds=seconds), 1) for seconds in table.source_seconds]
    else:
        shown |= {
            name: [f"{value:.{name != 'events':d}f}".replace("nan", "NaN") for value in table[name]]
            for name in list(table)[3:]
        }
    return table.assign(**shown)


def _aligned(table: pd.DataFrame) -> str:
    """A terminal would obey the control characters in a name."""
    columns = []
    for name, values in table.items():
        cells = [str(name), *(text if (text := str(value)).isprintable() else ascii(text)[1:-1] for value in values)]
        width, is_number = (
            max(map(len, cells)),
            re.fullmatch(r"[\d.:]+|NaN", cells[1]) and name not in ("camera", "region"),
        )
        columns.append([cell.rjust(width) if is_number else cell.ljust(width) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))
