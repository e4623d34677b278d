"""The rows of a typed list, with each cell's meaning worked out but its text not yet read."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.paths import expanded

Line = tuple[int, list[str]]  # its number and its cells

SEPARATORS = "\t;|, "  # of those that serve equally well, the first is taken
HEADER = "add a header such as start,end"
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"

_STARTS = {"start", "starts", "started", "begin", "beginning", "from", "first", "in", "onset"}
_ENDS = {"end", "ends", "ended", "stop", "finish", "until", "till", "to", "last", "out"}
_UNITS = {"ms": "ms", "milliseconds": "ms", "min": "min", "mins": "min", "minutes": "min", "utc": " UTC"}
_TIMES = {"time", "times", "datetime", "timestamp", "when", "at", "t", "s", "sec", "secs", "seconds"}
_KINDS = {"date", "day", "frame", "frames", "duration", "length"}
_FILLERS = {"event", "of", "and", "local", "clock", "name", "id", "no", "number", "h", "hh", "m", "mm", "ss"}
_NAMES = {"camera": "camera", "cam": "camera", "region": "region", "zone": "region"}

_DATE = re.compile(rf"(?i)\d+[-/.]\d+[-/.]\d+|[\w\s,./-]*{MONTH}[\w\s,./-]*\d{{2}}")
_TIME = re.compile(r"(?i)[-+]?\.?\d[\d\s:.,/+-]*(?:(?:[thmsze–—]|to|min|sec|[ap]\.?m\.?|utc)[\d\s:.,+-]*)*|.*\d:\d\d.*")
_RANGE = re.compile(r"(?i)\s+(?:-|to)\s+|\s*[–—]\s*|(?<=:\d\d)-(?=\d+:\d\d:\d\d)")


class Row(NamedTuple):
    line: int
    cells: dict[str, str]  # by role: start, start_date, start_frame, the same for end, duration, camera and region


def read_rows(path: Path, names: Mapping[str, Collection[str]]) -> list[Row]:
    """`names` are the cameras and regions in lower case, by which their columns are known if there is no header."""
    text = _text(path)
    try:
        tables = {separator: list(_lines(text, separator)) for separator in SEPARATORS}
    except csv.Error as error:
        raise TensorbgError(f"{path} is not a table: {error}; correct that, or save it as CSV") from None
    headers = {separator: _header(lines, separator) for separator, lines in tables.items()}
    best = max(SEPARATORS, key=lambda separator: sum(bool(role) for role, _ in headers[separator][1]))
    place, columns = headers[best]
    if columns:
        header, lines = tables[best][place][1], _entries(tables[best][place + 1 :])
        return [_under(path, line, columns) for line in lines if line[1] != header]
    best = max(SEPARATORS[:-1], key=lambda separator: _fit(tables[separator], separator))
    if not _fit(tables[best], best) and any(re.fullmatch(r"[\d:.]+( +[\d:.]+)", cells[0]) for _, cells in tables[best]):
        best = " "
    lines = _entries(tables[best])
    first = next((n for n, (_, cells) in enumerate(lines) if not _is_title(cells)), 0)
    return [_bare(path, line, names, best) for line in lines[first:]]


def _text(path: Path) -> str:
    """Letters of another encoding matter only in a name, which is then reported as unknown."""
    try:
        content = expanded(path).read_bytes()
    except OSError as error:
        raise TensorbgError(f"cannot read {path}: {error.strerror}; give a CSV file") from None
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if "\0" in (text := content.decode("utf-16" if wide else "utf-8-sig", "replace")):
        raise TensorbgError(f"{path} is not UTF-8 text; save it as CSV in UTF-8")
    return text


def _lines(text: str, separator: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    last = 0
    for row in reader:
        if reader.line_num > last + 1 and text.count('"') % 2:  # it would swallow the rows below
            raise csv.Error(f"the quote in line {last + 1} is not closed")
        last = reader.line_num
        cells = [" ".join(cell.strip("\ufeff\x1a").split()) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield reader.line_num, cells


def _entries(lines: list[Line]) -> list[Line]:
    """Without comments and rules. A comment needs its space, since #1 and #VALUE! are cells."""
    return [line for line in lines if not re.match(r"#+( |$)|[-=_|+: ]{2,}$|```\w*$", " ".join(line[1]))]


def _fit(lines: list[Line], separator: str) -> float:
    """A comma may also be part of a number, so any other separator goes before it."""
    count = sum(len(cells) > 1 and any(map(_is_time, cells)) and "," not in cells[0][-1:] for _, cells in lines)
    return min(count, 0.5) if separator == "," else count


def _is_time(cell: str) -> bool:
    return bool(_TIME.fullmatch(cell) or _DATE.fullmatch(cell))


def _is_title(cells: list[str]) -> bool:
    return not any(re.match(r"[-+.]?\d", cell) or (cell[:3].isalpha() and _is_spelled(cell)) for cell in cells)


def _is_spelled(cell: str) -> bool:
    return bool(re.match(rf"(?i)(\w+, )?{MONTH}\.? \d\d?\b|\w+, \d", cell))


def _header(lines: list[Line], separator: str) -> tuple[int, list[tuple[str, str]]]:
    """Its place, and the role and unit of each column. A title may look like a header, but has fewer columns."""
    found: tuple[int, list[tuple[str, str]]] = 0, []
    for place, (_, cells) in enumerate(lines):
        if any(map(_is_time, cells)):
            if found[1]:
                break
            continue
        columns = [_column(cell) for cell in cells]
        if separator == " " and 2 * sum(bool(role) for role, _ in columns) <= len(columns):
            continue  # a sentence, with a word such as "at" in it
        if any(role.startswith("start") for role, _ in columns) and len(columns) >= len(found[1]):
            found = place, columns
    return found


def _column(title: str) -> tuple[str, str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title).lower()
    spaced = re.sub(r"\b(start|end)(?=time|date|frame)|\bin (?=sec|min|ms)", r"\1 ", spaced)
    words = set(re.findall(r"[^\W_]+", spaced)) - _FILLERS - {"yyyy", "dd"}
    if len(words) == 1 and (role := _NAMES.get(min(words))):
        return role, ""
    if not words - _UNITS.keys() or words - _STARTS - _ENDS - _TIMES - _KINDS - _UNITS.keys():
        return "", ""
    if words & _STARTS and words & _ENDS:
        return "", ""
    side, unit = "end" if words & _ENDS else "start", next((_UNITS[w] for w in sorted(words & _UNITS.keys())), "")
    if words & {"duration", "length"}:
        return "" if words & {"frame", "frames"} else "duration", unit
    if words & {"frame", "frames"}:
        return f"{side}_frame", ""
    return (f"{side}_date" if words & {"date", "day"} and not words & _TIMES else side), unit


def _under(path: Path, line: Line, columns: list[tuple[str, str]]) -> Row:
    number, cells = line
    if len(cells) > len(columns) and (columns[-1][0] or cells[len(columns) - 1].isdigit()):
        raise TensorbgError(
            f"{path} line {number}: {','.join(cells)!r} has more cells than the header; "
            "write decimals with a point, and name every column"
        )
    found: dict[str, str] = {}
    for (role, unit), cell in zip(columns, cells, strict=False):
        if not role or cell.lower() in ("", "-", "n/a", "na", "#n/a", "nan", "null", "none", "?"):
            continue
        if role in found:
            raise TensorbgError(f"{path} line {number}: both {found[role]!r} and {cell!r} are its {role}; keep one")
        found[role] = cell + unit * bool(re.fullmatch(r".*[:_T][\d.,]+" if unit == " UTC" else r"[\d.,]+", cell))
    if not any(role.startswith("end") for role in found) and len(ends := _split(found.get("start", ""))) == 2:
        found["start"], found["end"] = ends
    return Row(number, found)


def _bare(path: Path, line: Line, names: Mapping[str, Collection[str]], separator: str) -> Row:
    number, cells = line
    found = {role: cell for cell in cells for role in names if cell.lower() in names[role] and not _is_time(cell)}
    times = [part for cell in cells if _is_time(cell) and cell not in found.values() for part in _split(cell)]
    is_cut = separator == "," and len(times) == 2 and ":" in times[0] and times[1].isdigit()
    mistyped = [cell for cell in cells if re.match(r"\d+[:.]", cell) and not _is_time(cell)]
    for side in "start", "end":
        if times[1:] and _DATE.fullmatch(times[0]):
            found[f"{side}_date"] = times.pop(0)
        if times:
            found[side] = times.pop(0)
    if times or is_cut or mistyped or "start" not in found:
        raise TensorbgError(
            f"{path} line {number}: cannot tell the start and end in {separator.join(cells)!r:.80}; {HEADER}"
        )
    return Row(number, found)


def _split(cell: str) -> list[str]:
    """A cell may hold both ends, as 0:10-0:25 does."""
    return cell.split("-") if re.fullmatch(r"[\d:.,]+-[\d:.,]+", cell) else _RANGE.split(cell)
