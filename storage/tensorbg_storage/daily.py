"""Days: the words for recent ones, and the paths of daily stores, as from `results/gate/{date}.zarr`."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tensorbg_storage.backends.paths import AnyPath, parse_path

DATE = "{date}"
DATE_PATTERN = re.compile(r"\d{4}-\d\d-\d\d")
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


class DailyPath(NamedTuple):
    day: date | None  # None if the path holds no date
    path: AnyPath


def day_called(word: str, zone: str | None, latest: date | None = None) -> date | None:
    """Return the day that "today", "yesterday" or a weekday's name means, or None for any other word.

    Today is that of the time `zone`, or else of this machine. A weekday is the last one up to the day `latest`, or
    up to today. Its name may be cut to three letters.
    """
    word, today = word.strip().lower(), datetime.now(ZoneInfo(zone) if zone else None).date()
    if word in ("today", "yesterday"):
        return today - timedelta(days=word == "yesterday")
    latest = min(latest or today, today)
    for number, name in enumerate(WEEKDAYS):
        if len(word) >= 3 and name.startswith(word):
            return latest - timedelta(days=(latest.weekday() - number) % 7)
    return None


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
