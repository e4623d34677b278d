"""Reading the correction for a camera's clock."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

_UNITS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hour": 3600}
_UNITS |= {"d": 86_400, "day": 86_400}
_TERM = rf"(\d+(?:\.\d+)?) *({'|'.join(sorted(_UNITS, key=len, reverse=True))})s? *"


def offset_seconds(given: object) -> float:
    """Convert seconds, "-1h30min", "+1:00:00", a timedelta, or "SHOWN=TRUE" with two clock times, to seconds."""
    if isinstance(given, timedelta):
        return given.total_seconds()
    text = str(given).strip().replace("\N{MINUS SIGN}", "-")
    sign, length = -1 if text.startswith("-") else 1, re.sub(r"^[-+] *", "", text).lower()
    if re.fullmatch(r"\d+(\.\d+)?(:\d\d:\d\d)?", length):
        return sign * sum(float(part) * 60.0**n for n, part in enumerate(length.split(":")[::-1]))
    if re.fullmatch(f"(?:{_TERM})+", length):
        return sign * sum(float(number) * _UNITS[unit] for number, unit in re.findall(_TERM, length))
    with suppress(ValueError, TypeError):
        shown, true = (datetime.fromisoformat(part.strip()) for part in text.split("="))
        return (true - shown).total_seconds()
    raise ValueError(
        "give the time to add, such as 90s, -1h or +1:30:00, or what the camera showed and the true time, "
        "such as '2020-01-01 00:05=2026-03-01 12:00'"
    )
