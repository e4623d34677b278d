"""Clock times as nanoseconds since 1970: UTC if the zone is known, and else as typed."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from difflib import get_close_matches
from zoneinfo import ZoneInfo, available_timezones

from tensorbg_core.errors import TensorbgError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Clock:
    """The user's settings for clock times: `--timezone`, `--time-format` and `--start`."""

    timezone: str | None = None
    time_format: str | None = None
    start: datetime | None = None

    def __post_init__(self) -> None:
        if self.start and self.time_format:
            raise TensorbgError("--start and --time-format both say when the footage starts; give only one")
        if self.start and not 1900 <= self.start.year < 2200:
            raise TensorbgError(f"--start is in the year {self.start.year}; give one from 1900 to 2199")
        if self.timezone:
            object.__setattr__(self, "timezone", zone_name(self.timezone))

    @property
    def _zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone or "UTC")

    def nanoseconds(self, moment: datetime, fold: int = 0) -> int:
        """Convert a local time to nanoseconds since 1970. `fold=1` means the second pass through a repeated hour."""
        aware = moment if moment.tzinfo else moment.replace(tzinfo=self._zone, fold=fold)
        return 1000 * ((aware - _EPOCH) // timedelta(microseconds=1))

    def local(self, nanoseconds: int) -> datetime:
        return (_EPOCH + timedelta(microseconds=nanoseconds // 1000)).astimezone(self._zone).replace(tzinfo=None)

    def midnight(self, day: date) -> int:
        return self.nanoseconds(datetime.combine(day, time()))


def zone_name(given: str) -> str:
    """Return a time zone's name as the time zone database spells it, or raise with the closest match."""
    names = {name.lower(): name for name in available_timezones()}
    wanted = given.strip().lower().replace(" ", "_")
    if wanted not in names:
        close = [name for name in names if name.endswith(f"/{wanted}")] or get_close_matches(wanted, names, n=1)
        hint = f"did you mean {names[close[0]]!r}?" if close else "give a name such as Europe/Berlin or UTC"
        raise TensorbgError(f"unknown time zone {given!r}: {hint}")
    return names[wanted]
