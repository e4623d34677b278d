"""Numbers and times as the page words them."""

from tensorbg.cli.tables import clock_text
from tensorbg.queries.times import Calendar
from tensorbg_storage.footage.timing import SECOND


def length_text(nanoseconds: int) -> str:
    """In its two largest units."""
    if (seconds := round(nanoseconds / SECOND, 1)) < 60:
        return f"{seconds:g} s"
    whole = round(seconds)
    parts = [(whole // 86_400, "d"), (whole // 3600 % 24, "h"), (whole // 60 % 60, "min"), (whole % 60, "s")]
    first = next(n for n, (number, _) in enumerate(parts) if number)
    return " ".join(f"{number} {unit}" for number, unit in parts[first : first + 2] if number)


def moment_text(calendar: Calendar, time: int) -> str:
    return clock_text(calendar.shown([time])[0])
