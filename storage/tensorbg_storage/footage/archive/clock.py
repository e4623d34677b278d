"""Clock times as nanoseconds since 1970: UTC if the zone is known, and else as typed."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from difflib import get_close_matches
from functools import cache
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from tensorbg_core.errors import TensorbgError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
LARGEST_OFFSET_YEARS = 100

TimeSource = Literal["name", "metadata", "modified", "none"]
# The options that a store records among its settings, if they are given. It always records `timezone`.
CORRECTIONS = ("time_from", "name_timezone", "time_marks", "clock_offset")


@dataclass(frozen=True)
class Clock:
    """The user's options for clock times. `docs/archives.md` describes each."""

    timezone: str | None = None
    time_format: str | None = None
    start: datetime | None = None
    time_from: TimeSource | None = None  # None: whichever the files support
    name_timezone: str | None = None
    time_marks: Literal["start", "end"] | None = None
    clock_offset: float | None = None  # seconds to add

    def __post_init__(self) -> None:
        given = [f"--{name.replace('_', '-')}" for name in ("time_format", *CORRECTIONS) if getattr(self, name)]
        if self.start and given:
            raise TensorbgError(f"--start and {given[0]} both say when the footage starts; give only one")
        if self.start and not 1900 <= self.start.year < 2200:
            raise TensorbgError(f"--start is in the year {self.start.year}; give one from 1900 to 2199")
        if self.time_format and self.time_from not in (None, "name"):
            raise TensorbgError(f"--time-format reads names, and --time-from {self.time_from} does not; give only one")
        if self.time_from == "none" and (self.timezone or len(given) > 1):
            raise TensorbgError("--time-from none gives no clock times; leave out the other options for times")
        if self.name_timezone and not self.timezone:
            raise TensorbgError("--name-timezone needs --timezone too, which is the zone that times are shown in")
        if not abs(self.clock_offset or 0) < LARGEST_OFFSET_YEARS * 365 * 86_400:
            raise TensorbgError(f"--clock-offset is {self.clock_offset:g} s; give under {LARGEST_OFFSET_YEARS} years")
        for name in "timezone", "name_timezone":
            if zone := getattr(self, name):
                object.__setattr__(self, name, zone_name(zone))

    @classmethod
    def recorded(cls, settings: Mapping[str, Any], time_format: str | None = None) -> Self:
        """The clock that a store's `settings` were recorded with. A store does not record the `time_format`."""
        corrections = {name: settings.get(name) for name in CORRECTIONS}
        reads_names = corrections["time_from"] in (None, "name")
        return cls(settings.get("timezone"), time_format if reads_names else None, **corrections)

    def record(self) -> dict[str, Any]:
        """What a store records of the clock among its settings."""
        return {"timezone": self.timezone} | {name: value for name in CORRECTIONS if (value := getattr(self, name))}

    @property
    def _zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone or "UTC")

    def nanoseconds(self, moment: datetime, fold: int = 0) -> int:
        """Convert a local time to nanoseconds since 1970. `fold=1` means the second pass through a repeated hour."""
        aware = moment.replace(tzinfo=moment.tzinfo or self._zone, fold=fold)
        return 1000 * ((aware - _EPOCH) // timedelta(microseconds=1))

    def local(self, nanoseconds: int) -> datetime:
        return (_EPOCH + timedelta(microseconds=nanoseconds // 1000)).astimezone(self._zone).replace(tzinfo=None)

    def midnight(self, day: date) -> int:
        return self.nanoseconds(datetime.combine(day, time()))

    def in_name_zone(self, moment: datetime) -> datetime:
        """Give `name_timezone` to a time that has no zone of its own."""
        is_changed = self.name_timezone and not moment.tzinfo
        return moment.replace(tzinfo=ZoneInfo(self.name_timezone or "UTC")) if is_changed else moment


@cache
def zone_name(given: str) -> str:
    """Return a time zone's name as the time zone database spells it, or raise with the closest match."""
    names = {name.lower(): name for name in available_timezones()}
    wanted = given.strip().lower().replace(" ", "_")
    if wanted not in names:
        close = [name for name in names if name.endswith(f"/{wanted}")] or get_close_matches(wanted, names, n=1)
        hint = f"did you mean {names[close[0]]!r}?" if close else "give a name such as Europe/Berlin or UTC"
        raise TensorbgError(f"unknown time zone {given!r}: {hint}")
    return names[wanted]
