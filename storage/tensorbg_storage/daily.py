"""The paths of daily stores, which come from a template such as `results/gate/{date}.zarr`."""

import re
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from tensorbg_storage.backends.paths import AnyPath, parse_path

DATE = "{date}"
DATE_PATTERN = re.compile(r"\d{4}-\d\d-\d\d")


class DailyPath(NamedTuple):
    day: date | None  # None if the path holds no date
    path: AnyPath


def archive_root(template: str) -> AnyPath:
    """Return the folder that holds all the daily stores of a template."""
    return parse_path(template.partition(DATE)[0] + "x").resolve().parent  # The x stands for a date that begins a name.


def split_date(path: AnyPath | str) -> tuple[date | None, str]:
    """Return the last date in a path, if it has one, and the template that gives the path for that date."""
    text = str(path)
    for found in reversed(DATE_PATTERN.findall(text)):
        with suppress(ValueError):
            return date.fromisoformat(found), text.replace(found, DATE)
    return None, text


def listed_days(template: str) -> list[DailyPath]:
    """Return a template's path for each date that its archive folder names, in order. Some may hold no store."""
    days = {split_date(entry.name)[0] for entry in archive_root(template).iterdir()}
    return [DailyPath(day, parse_path(template.replace(DATE, str(day)))) for day in sorted(filter(None, days))]
