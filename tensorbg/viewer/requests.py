"""What the page's script may ask. Times are in milliseconds, since JavaScript's numbers cannot hold nanoseconds."""

from datetime import date, time
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints

MILLISECOND = 10**6  # nanoseconds
LONGEST_NOTE = 2000  # characters

# Corners or a painted region. A region may otherwise be the path of an image, which the page must not have read.
Shape = Annotated[str, StringConstraints(pattern=r"^([-+0-9.e, ]+( @[0-9]+x[0-9]+)?|mask [0-9]+x[0-9]+ [\w+/=]+)$")]
Milliseconds = Annotated[int, Field(gt=-(2**62) // MILLISECOND, lt=2**62 // MILLISECOND)]
Pixel = Annotated[int, Field(gt=-(10**6), lt=10**6)]
Kind = Literal["regions", "ignore", "lines"]  # the tables of a config file


class CameraRequest(BaseModel, frozen=True, extra="forbid"):
    camera: str  # its key in the list that the page was given
    ignore: dict[str, Shape] = {}  # the areas that are ignored in the page, whether saved or not


class AxisRequest(CameraRequest, frozen=True):
    first: date | None = None  # Footage without a clock has no days.
    last: date | None = None
    from_hour: time | None = None  # of each day. If it is later than `until_hour`, the hours span the night.
    until_hour: time | None = None
    bars: int = Field(ge=10, le=1000)


class DayRequest(CameraRequest, frozen=True):
    day: date | None = None
    label: str | None = None
    drawn: dict[str, Shape] = Field({}, max_length=1)  # the region to watch or the line to count at, by its name


class ThumbnailRequest(CameraRequest, frozen=True):
    time: Milliseconds
    box: tuple[Pixel, Pixel, Pixel, Pixel]  # left, top, right and bottom


class PlayRequest(CameraRequest, frozen=True):
    start: Milliseconds
    stop: Milliseconds
    speed: float = Field(1, gt=0, le=64)


class Edit(BaseModel, frozen=True):
    """A change to one drawing of a file. None stands for a drawing that is not there."""

    kind: Kind
    name: str
    before: str | None
    after: Shape | None


class SaveRequest(CameraRequest, frozen=True):
    edits: list[Edit]


class MarkRequest(CameraRequest, frozen=True):
    start: Milliseconds  # of the event
    stop: Milliseconds
    peak: Milliseconds
    note: str | None = Field(max_length=LONGEST_NOTE)  # None takes the mark away.


class ExportRequest(CameraRequest, frozen=True):
    events: dict[str, date | None]  # the day on which the page found each event, by its id
    label: str | None = None
    drawn: dict[str, Shape] = Field({}, max_length=1)
    with_clips: bool = False
