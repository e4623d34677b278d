"""Read a text file with a table of numbers, as a program, an editor or a spreadsheet saves it."""

import codecs
import csv
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.errors import TensorbgError
from tensorbg_core.regions import NUMBER
from tensorbg_storage.backends.paths import expand_user

SEPARATORS = "\t;|, "  # The comma comes late, since it may also be a decimal mark.
_NUMBER = re.compile(NUMBER)


class NumberTable(NamedTuple):
    titles: list[str]  # of the columns, in lower case; empty if the file has no header
    values: NDArray[np.float64]  # (rows, columns), NaN where a cell is empty or is not a number
    lines: list[int]  # the line of the file that each row is from


def read_numbers(path: Path, least: int, layout: str) -> NumberTable:
    """Return the rows that hold at least `least` numbers, and the header above them.

    Titles, comments and empty rows are passed over. Any other row is an error, whose message asks for `layout`.
    """
    lines = {number: line.strip(" \x1a") for number, line in enumerate(_read_text(path).splitlines(), 1)}
    lines = {number: line for number, line in lines.items() if line and not re.match(r'"?(#|//|%)', line)}
    sample = list(lines.values())[:50]
    separator = max(SEPARATORS, key=lambda each: sum(_count(_cells(line, each), each) >= least for line in sample))
    header: list[str] = []
    rows: dict[int, list[float]] = {}
    for number, line in lines.items():
        cells = _cells(line, separator)
        if (count := _count(cells, separator)) >= least:
            rows[number] = [_value(cell, separator) for cell in cells]
        elif count > 1 or (count and rows):
            raise TensorbgError(f"{path} line {number}: {line!r:.80} has too few numbers; give {layout}")
        elif not rows and sum(any(map(str.isalpha, cell)) for cell in cells) >= least:
            header = [cell.lower() for cell in cells]
    if not rows:
        raise TensorbgError(f"{path} has no row of {least} numbers; give {layout}")
    values = np.full((len(rows), max(len(header), *map(len, rows.values()))), np.nan)
    for row, cell_values in zip(values, rows.values(), strict=True):
        row[: len(cell_values)] = cell_values
    used = np.flatnonzero(~np.isnan(values).all(axis=0))  # This drops columns of labels, and empty ones.
    titles = [header[column] if column < len(header) else "" for column in used] if header else []
    return NumberTable(titles, values[:, used], list(rows))


def _read_text(path: Path) -> str:
    try:
        content = expand_user(path).read_bytes()
    except OSError as error:
        raise TensorbgError(f"cannot read {path}: {error.strerror}") from None
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_utf16 else "utf-8", "replace")
    if "\0" in text:
        raise TensorbgError(f"{path} is not UTF-8 text; save it as CSV in UTF-8")
    return text.replace("\ufeff", "").replace("−", "-")


def _cells(line: str, separator: str) -> list[str]:
    # `=` and brackets may stand between the numbers, as on the command line.
    plain = re.sub(r"[()\[\]]", " ", line).replace("=", separator)
    return [cell.strip() for cell in next(csv.reader([plain], delimiter=separator, skipinitialspace=True))]


def _value(cell: str, separator: str) -> float:
    text = cell if separator == "," else cell.replace(",", ".")
    return float(text) if _NUMBER.fullmatch(text) else np.nan


def _count(cells: list[str], separator: str) -> int:
    return sum(not np.isnan(_value(cell, separator)) for cell in cells)
