"""Reading a CSV list of events, and finding which cell of each row holds what."""

import codecs
import io
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.backends.paths import expand_user

SEPARATORS = "\t;|,"  # The comma comes last, since it may also be a decimal mark.
# What the words in a column's title mean. A column whose title has any other word is passed over.
TITLE_WORDS = {
    "start": "start starts started begin beginning from first in onset",
    "end": "end ends ended stop finish until till to last out",
    "time": "time times datetime timestamp when at t s sec secs seconds",
    "date": "date day",
    "frame": "frame frames",
    "duration": "duration length",
    "camera": "camera cam",
    "region": "region zone",
    "ms": "ms milliseconds",
    "min": "min mins minutes",
    "utc": "utc",
    "filler": "event of and local clock name id no number yyyy dd h hh m mm ss",
}
MEANINGS = {word: meaning for meaning, words in TITLE_WORDS.items() for word in words.split()}
UNITS = {"ms": "ms", "min": "min", "utc": " UTC"}  # what each adds to the cells of its column
TIME = re.compile(r"(?i)[-+.]?\d[\d\s:.,/e+–-]*(s|min)?|.*\d:\d\d.*|\d{8}[t_]\d{6}.*")
DATE = re.compile(r"(?i)\d+[-/.]\d+[-/.]\d+|(\d+\W+[a-z]{3,9}|[a-z]{3,9}\W+\d+)\W+\d{2,4}")
COMMENT = re.compile(r"#+( |$)|[-=_|+: ]{2,}$|```\w*$")  # also the rules and fences of Markdown; but not "#VALUE!"


class Row(NamedTuple):
    """The cells of one row, by role: start, start_date, start_frame, the same for end, duration, camera and region."""

    line: int
    cells: dict[str, str]


class ColumnMeaning(NamedTuple):
    role: str = ""  # A column with no role is passed over.
    unit: str = ""


def read_rows(path: Path, names: Mapping[str, Collection[str]]) -> list[Row]:
    """Return the rows below the header, or, if there is none, from the first row that has a time.

    `names` holds the known names for the roles camera and region. They identify those cells if there is no header.
    """
    table = _read_table(path)
    first = next((line for line, cells in table.items() if any(map(_is_time, cells))), None)
    # A title above the table may look like a header too, but the header is the wider or the later of the two.
    headers = [line for line, cells in table.items() if (first is None or line < first) and _header(cells)]
    if not headers:
        return [_headerless(path, line, cells, names) for line, cells in table.items() if line >= (first or 0)]
    top = max(headers, key=lambda line: (len(table[line]), line))
    columns = _header(table[top])
    return [
        _labelled(path, line, cells, columns) for line, cells in table.items() if line > top and cells != table[top]
    ]


def _read_table(path: Path) -> dict[int, list[str]]:
    """Return the cells of each row by its line number, without empty rows, comments and empty cells at the end."""
    try:
        content = expand_user(path).read_bytes()
    except OSError as error:
        raise TensorbgError(f"cannot read {path}: {error.strerror}; give a CSV file") from None
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # Letters of another encoding matter only in a name, which is then reported as unknown.
    text = "\n".join(content.decode("utf-16" if is_utf16 else "utf-8", "replace").replace("\ufeff", "").splitlines())
    if "\0" in text:
        raise TensorbgError(f"{path} is not UTF-8 text; save it as CSV in UTF-8")
    lines = text.split("\n")
    separator = max(SEPARATORS, key=lambda separator: _fit([line.split(separator) for line in lines]))
    width = 2 * max(line.count(separator) + 1 for line in lines)  # with room for a row that takes several lines
    try:
        frame = pd.read_csv(
            io.StringIO(text),
            sep=separator,
            names=range(width),
            dtype=str,
            skipinitialspace=True,
            skip_blank_lines=False,
        )
    except pd.errors.ParserError:
        line = next((number for number, line in enumerate(lines, 1) if line.count('"') % 2), 1)
        raise TensorbgError(f"{path} is not a table: the quote in line {line} is not closed; correct that") from None
    table, line = {}, 1
    for row in frame.fillna("").to_numpy().tolist():
        cells = [" ".join(cell.strip("\x1a").split()) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not COMMENT.match(" ".join(cells)):
            table[line] = cells
        line += 1 + "".join(row).count("\n")
    return table


def _fit(rows: list[list[str]]) -> tuple[int, int]:
    """Rate a way of splitting the lines: by the roles in its best header, or else by the times that it finds."""
    if roles := max(sum(bool(column.role) for column in _header(cells)) for cells in rows):
        return roles, 0
    return 0, sum(_is_time(cell.strip(' "')) for cells in rows if len(cells) > 1 for cell in cells)


def _is_time(cell: str) -> bool:
    return bool(TIME.fullmatch(cell) or DATE.fullmatch(cell))


def _header(cells: list[str]) -> list[ColumnMeaning]:
    """Return the columns that these titles name, or none if no title names a start."""
    columns = [_column(cell) for cell in cells]
    return columns if any(column.role.startswith("start") for column in columns) else []


def _column(title: str) -> ColumnMeaning:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title).lower()
    spaced = re.sub(r"(start|end)(?=time|date|frame)|\bin (?=sec|min|ms)", r"\1 ", spaced)
    meanings = {MEANINGS.get(word, "unknown") for word in re.findall(r"[^\W_]+", spaced)} - {"filler"}
    if meanings in ({"camera"}, {"region"}):
        return ColumnMeaning(meanings.pop())
    is_unclear = meanings >= {"start", "end"} or meanings >= {"duration", "frame"} or meanings <= UNITS.keys()
    if is_unclear or meanings & {"unknown", "camera", "region"}:
        return ColumnMeaning()
    side, unit = "end" if "end" in meanings else "start", next((UNITS[key] for key in UNITS if key in meanings), "")
    if "frame" in meanings:
        return ColumnMeaning(f"{side}_frame")
    if "date" in meanings and "time" not in meanings:
        return ColumnMeaning(f"{side}_date")
    return ColumnMeaning("duration" if "duration" in meanings else side, unit)


def _labelled(path: Path, line: int, cells: list[str], columns: list[ColumnMeaning]) -> Row:
    if len(cells) > len(columns) and (columns[-1].role or cells[len(columns) - 1].isdigit()):
        raise TensorbgError(
            f"{path} line {line}: {','.join(cells)!r} has more cells than the header; "
            "write decimals with a point, and name every column"
        )
    found: dict[str, str] = {}
    for (role, unit), cell in zip(columns, cells, strict=False):
        if role in found and cell:
            raise TensorbgError(f"{path} line {line}: both {found[role]!r} and {cell!r} are its {role}; keep one")
        if role and cell not in ("", "-", "?"):
            found[role] = cell + unit if cell[-1].isdigit() else cell
    if "end" not in found and len(ends := _split_range(found.get("start", ""))) == 2:
        found["start"], found["end"] = ends
    return Row(line, found)


def _headerless(path: Path, line: int, cells: list[str], names: Mapping[str, Collection[str]]) -> Row:
    """Take the first time in the row as its start and the second as its end. Each may follow a date."""
    others = [cell for cell in cells if not _is_time(cell)]
    found = {role: cell for cell in others for role in names if cell.lower() in map(str.lower, names[role])}
    times = [part for cell in cells if _is_time(cell) for part in _split_range(cell)]
    is_cut_at_comma = len(times) == 2 and ":" in times[0] and times[1].isdigit()
    for side in "start", "end":
        if times[1:] and DATE.fullmatch(times[0]):
            found[f"{side}_date"] = times.pop(0)
        if times:
            found[side] = times.pop(0)
    if times or is_cut_at_comma or "start" not in found or any(re.match(r"\d+[:.]", cell) for cell in others):
        raise TensorbgError(
            f"{path} line {line}: cannot tell the start and end in {','.join(cells)!r:.80}; "
            "add a header such as start,end"
        )
    return Row(line, found)


def _split_range(cell: str) -> list[str]:
    """Split a cell that holds both ends, such as 13:00-13:05, which a date parser would take for a UTC offset."""
    return cell.split("-") if re.fullmatch(r"[\d:.,]+-[\d:.,]+", cell) else re.split(r" - | to | ?– ?", cell)
