"""The types of the Python API's arguments and keywords. This module imports nothing heavy.

The keywords are checked where they are used, by the models of the settings and options. A test keeps the two in step.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from os import PathLike
from typing import Any, Literal, Protocol, TypedDict


class SupportsArray(Protocol):
    """A NumPy array or scalar, or an xarray DataArray."""

    def __array__(self) -> Any: ...


Location = str | PathLike[str]
"""A path on a disk, or an address such as `s3://bucket/path`."""

DurationLike = float | str | timedelta | SupportsArray
"""Seconds, text such as `"90s"`, `"1.5h"` or `"2:30"`, or a timedelta."""

TimeLike = date | DurationLike
"""A date, a datetime or text such as `"2026-03-01 12:00"`, in the camera's time zone unless it states one. A
`numpy.datetime64`, as xarray gives it, is a time as stored. For footage without a clock, a duration from the start."""

AreaLike = float | str
"""Pixels, or a share of the region such as `"2%"`."""

RegionLike = (
    str | PathLike[str] | SupportsArray | Sequence[float] | Sequence["RegionLike"] | Mapping[str, "RegionLike | None"]
)
"""Corners in pixels (`"left,top,right,bottom"`, `"x,y,x,y,x,y"` or the same as numbers or pairs), the path of a mask
image, a bool array (y, x), or in a query the name of a stored region; or a list or a dict by name of any of these."""

LineLike = str | SupportsArray | Sequence[float] | Sequence["LineLike"] | Mapping[str, "LineLike | None"]
"""The two ends in pixels (`"x1,y1,x2,y2"`, or the same as numbers or pairs), or in a query the name of a stored line;
or a list or a dict by name of these."""

GroundLike = str | PathLike[str] | SupportsArray | Sequence[Any] | Mapping[tuple[float, float], tuple[float, float]]
"""Four or more pixels with their places on the ground in metres: text such as `"x,y=X,Y x,y=X,Y ..."`, rows of x, y, X
and Y, a dict from pixels to places, or the path of a file of such rows."""

LabelLike = str | Sequence[str]
"""What `label` has found an object to be, such as `"person"`, or a list of such. `"vehicle"` and `"animal"` stand for
all of their kinds, and `"unknown"` for an object in which the detector found nothing."""

ModelLike = str | PathLike[str] | Callable[[Any], Any]
"""The name of a Hugging Face object-detection model, its folder, or a function. The function takes a `PIL.Image` and
returns a list of `(label, score, (left, top, right, bottom))`. A classifier may return one `(label, score)`."""

Anchor = Literal["foot", "centre"]
"""The point that stands for an object's place: the middle of its box's lower edge, where it touches the ground, or
the centre of its box, for a camera that looks straight down."""


class EventKeywords(TypedDict, total=False):
    """What counts as an event. None stands for the default.

    Attributes
    ----------
    threshold
        The foreground from which a frame is active. By default any object, or with `all_motion` 0.005% of the frame.
    min_area
        The foreground that an event must reach. By default none, or with `all_motion` and no `threshold` 0.05% of the
        frame.
    max_area
        Events that have more foreground in any frame are left out.
    min_duration
        Shorter events are left out. By default, 0.2 seconds.
    merge
        The longest pause within an event. By default, 1 second.
    pad
        Time to add before and after each event.
    all_motion
        Count all foreground, scenery too, and not only objects. This reads masks, which is slower.
    label
        Count only the objects that have this label, or one of these.
    """

    threshold: AreaLike | None
    min_area: AreaLike | None
    max_area: AreaLike | None
    min_duration: DurationLike | None
    merge: DurationLike | None
    pad: DurationLike | None
    all_motion: bool | None
    label: LabelLike | None


class TrackKeywords(TypedDict, total=False):
    """Which tracks count, and where they are. None stands for the default.

    Attributes
    ----------
    min_area, max_area
        Bounds on the most pixels that a track has in any frame. A share such as `"2%"` is of the frame.
    min_duration
        Shorter tracks are left out.
    all_motion
        Count the tracks of scenery too.
    label
        Count only the objects that have this label, or one of these.
    anchor
        The point of an object that crosses lines, is in regions and moves on the ground. By default, `"foot"`.
    """

    min_area: AreaLike | None
    max_area: AreaLike | None
    min_duration: DurationLike | None
    all_motion: bool | None
    label: LabelLike | None
    anchor: Anchor | None


class MethodKeywords(TypedDict, total=False):
    """The settings of the methods. Each method takes only its own, and None stands for the default.

    The page "Settings" of the documentation gives the meaning, range and default of each.
    """

    # Every method
    sigma: float | None
    epsilon: float | None
    stride: int | None
    # lookahead
    sensitivity: float | None
    min_size: float | None
    still_seconds: float | None
    cell_size: int | None
    without: str | None
    # The mixtures, subspaces and kde
    threshold: float | None
    smooth: float | None
    gradients: bool | None
    lead_in: int | None
    rate: float | None
    background: float | None
    match: float | None
    prior: float | None
    floor: float | None
    samples: int | None
    spacing: int | None
    sparsity: float | None
    eigenvectors: int | None
    iterations: int | None
    window: int | None
    least_change: int | None


class SegmentKeywords(MethodKeywords, total=False):
    """The keywords of `segment`: these, and those of `MethodKeywords`. None stands for the default.

    Attributes
    ----------
    method
        The background model. By default, `"lookahead"`.
    ignore
        Regions whose pixels are always background.
    scale
        See less detail, for speed: 0.5, 0.33, 0.25 and so on. Masks keep the size of the source.
    sample_fps
        Look at only this many frames a second.
    segment
        Frames in a unit of work. Recursive models start afresh in each; 0 is one unbroken recursion.
    source_fps
        Frames a second, for arrays, images and streams without timestamps.
    tile
        The side of the square tiles in pixels. It changes no result.
    workers
        Tasks to run at once. By default, one for each core.
    memory
        The memory that a process may use, in bytes or as text such as `"4GiB"`.
    """

    method: str | None
    ignore: RegionLike | None
    scale: float | str | None
    sample_fps: float | None
    segment: int | None
    source_fps: float | None
    tile: int | None
    workers: int | None
    memory: int | str | None


class RunKeywords(SegmentKeywords, total=False):
    """The keywords of `run`: these, and those of `SegmentKeywords`. None stands for the default.

    Attributes
    ----------
    regions
        Regions to watch, which queries then know by name.
    lines
        Lines to count at, which `counts` then knows by name.
    ground
        Points of the ground plane, by which `tracks` then gives metres and km/h.
    tensor_detail
        Coarse tensor fields are blurred, and fine ones show the frame as a small photograph does. By default they
        are coarse, unless `tensor_every` or `tensor_stride` is given.
    tensor_every
        Store tensor fields for every n-th frame; 0 stores none.
    tensor_stride
        Store tensor fields at every n-th pixel.
    timezone
        The camera's time zone, such as `"Europe/Berlin"`. Times are then stored as UTC.
    time_format
        How the names give the time, such as `"%d-%m-%Y_%H-%M-%S"`, if not in one of the usual ways.
    time_from
        Take times only from the names, the metadata or the modification times. By default, from what they agree on.
    name_timezone
        The zone of the times in names and metadata, such as `"UTC"`, if it is not `timezone`.
    time_marks
        Whether a file's time is that of its start or its end.
    clock_offset
        Time to add to a wrong clock: seconds, a timedelta, `"-1h"`, or `"SHOWN=TRUE"` with two clock times.
    start
        The clock time of the first frame, if the names give none.
    from_date, until_date
        The first and the last day to process, for daily stores. `"yesterday"` and `"monday"` are days too.
    overwrite
        Replace the results in an existing store.
    prefect
        Whether to run as a Prefect flow. By default, only if a Prefect API is configured.
    scheduler, scheduler_file
        The address of an existing Dask cluster, or the file that its scheduler wrote.
    tls_ca_file, tls_cert, tls_key
        The files for a cluster that uses TLS. By default, Dask's own configuration applies.
    """

    regions: RegionLike | None
    lines: LineLike | None
    ground: GroundLike | None
    tensor_detail: Literal["coarse", "fine"] | None
    tensor_every: int | None
    tensor_stride: int | None
    timezone: str | None
    time_format: str | None
    time_from: Literal["name", "metadata", "modified", "none"] | None
    name_timezone: str | None
    time_marks: Literal["start", "end"] | None
    clock_offset: str | float | timedelta | None
    start: str | date | None
    from_date: str | date | None
    until_date: str | date | None
    overwrite: bool | None
    prefect: bool | None
    scheduler: str | None
    scheduler_file: Location | None
    tls_ca_file: Location | None
    tls_cert: Location | None
    tls_key: Location | None
