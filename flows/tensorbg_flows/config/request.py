"""What a run is asked to do. Importing this is cheap, so that mistakes are told at once."""

import re
from calendar import monthrange
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import date, datetime
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    Field,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from tensorbg_core.errors import TensorbgError
from tensorbg_core.settings import Settings
from tensorbg_flows.config.offsets import offset_seconds
from tensorbg_storage.backends.paths import expand_user, parse_path
from tensorbg_storage.daily import DATE, day_called
from tensorbg_storage.footage.archive.clock import Clock, TimeSource, zone_name
from tensorbg_storage.regions import read_drawings

FILES = ("scheduler_file", "tls_ca_file", "tls_cert", "tls_key")

File = Annotated[Path, AfterValidator(expand_user)] | None


class ArrayOptions(BaseModel, frozen=True, extra="forbid"):
    """What any computation takes besides the settings of the detector."""

    tile: PositiveInt | None = None
    workers: PositiveInt | None = None
    memory: Annotated[ByteSize, Field(gt=0)] | None = None
    source_fps: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None


class StoreOptions(ArrayOptions, frozen=True):
    """The further options of a run that writes a store."""

    scheduler: Annotated[str, Field(min_length=1)] | None = None
    scheduler_file: File = None
    tls_ca_file: File = None  # without these three, Dask's own configuration applies
    tls_cert: File = None
    tls_key: File = None
    prefect: bool | None = None  # None: if a Prefect API is configured
    overwrite: bool = False
    regions: dict[str, str] = {}  # to watch
    lines: dict[str, str] = {}  # to count at
    ground: str | None = None
    timezone: Annotated[str, Field(min_length=1)] | None = None
    time_format: Annotated[str, Field(min_length=1)] | None = None
    start: datetime | None = None
    time_from: TimeSource | None = None
    name_timezone: Annotated[str, Field(min_length=1)] | None = None
    time_marks: Literal["start", "end"] | None = None
    clock_offset: Annotated[float, BeforeValidator(offset_seconds)] | None = None
    until_date: date | None = None  # included; it comes first, since a weekday in `from_date` is counted back from it
    from_date: date | None = None

    @property
    def clock(self) -> Clock:
        """The options for clock times. Raises if they do not go together."""
        return Clock(**{field.name: getattr(self, field.name) for field in fields(Clock)})

    @property
    def is_clustered(self) -> bool:
        return bool(self.scheduler or self.scheduler_file)

    @field_validator("start", "from_date", "until_date", mode="before")
    @classmethod
    def _read_iso(cls, given: object, info: ValidationInfo) -> object:
        """Pydantic would take 20260301 for seconds since 1970."""
        if isinstance(given, date):
            return given
        zone = info.data.get("timezone") and zone_name(info.data["timezone"])
        if info.field_name != "start" and (day := day_called(str(given), zone, info.data.get("until_date"))):
            return day
        if info.field_name != "start" and (month := re.fullmatch(r"(\d{4})-(0[1-9]|1[0-2])", str(given).strip())):
            year, number = map(int, month.groups())
            return date(year, number, 1 if info.field_name == "from_date" else monthrange(year, number)[1])
        try:
            return (datetime if info.field_name == "start" else date).fromisoformat(str(given).strip())
        except ValueError:
            example = "2026-03-01 12:00:00" if info.field_name == "start" else "2026-03-01, yesterday or monday"
            raise ValueError(f"write it like {example}") from None


R = TypeVar("R", bound=ArrayOptions)


@dataclass(frozen=True)
class Request:
    inputs: list[str]
    store: str
    settings: Settings
    options: StoreOptions
    keeps_settings: bool = False  # a store that exists goes on with its own
    camera: str = ""  # for the log

    def __post_init__(self) -> None:
        for location in *self.inputs, self.store:
            parse_path(location)  # refuses an address with a password before anything can log it
        if self.options.scheduler and self.options.scheduler_file:
            raise TensorbgError("--scheduler and --scheduler-file both name the cluster; give only one")
        if "PRIVATE KEY" in f"{self.options.tls_key} {self.options.tls_cert}":
            raise TensorbgError("--tls-key and --tls-cert take the paths of files, not their content")
        first, last = self.options.from_date, self.options.until_date
        if (first or last) and not self.is_daily:
            raise TensorbgError(
                f"--from and --until choose daily stores; put {DATE} in the output, as in out/{DATE}.zarr"
            )
        if first and last and last < first:
            raise TensorbgError(f"--until {last} is before --from {first}")

    @property
    def is_daily(self) -> bool:
        return DATE in self.store


def parse(given: Mapping[str, Any], kind: type[R], folder: Path = Path()) -> tuple[Settings, R]:
    """Divide one flat mapping between the detector's settings and `kind`. None stands for the default.

    The images of regions are looked for from `folder`.
    """
    given = {**given, **read_drawings(given, folder)}
    own = {key: value for key, value in given.items() if key in kind.model_fields and value is not None}
    rest = {key: value for key, value in given.items() if key not in kind.model_fields}
    for key, value in own.items():
        if isinstance(value, bool) and key in ArrayOptions.model_fields:  # pydantic would take it for 0 or 1
            raise TensorbgError(f"option {key}={value}: it is not a switch; give it a value")
    for key in rest:
        if close := get_close_matches(key, kind.model_fields, n=1, cutoff=0.8):
            raise TensorbgError(f"unknown setting {key!r}; did you mean {close[0]!r}?")
    try:
        return Settings.parse(rest), kind.model_validate(own)
    except ValidationError as error:
        fault = error.errors()[0]
        reason = fault["msg"].removeprefix("Value error, ").replace("Input", "it", 1)
        raise TensorbgError(f"option {fault['loc'][0]}={fault['input']}: {reason}") from None
