"""The options that several commands share."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from tensorbg.keywords import Anchor
from tensorbg_core.errors import TensorbgError

if TYPE_CHECKING:
    from tensorbg.queries.results import Results

Lines = Annotated[list[str] | None, Parameter(name="--line")]

EVENT_KEYS = {"events", "min_area", "max_area", "min_duration", "merge", "pad"}  # `threshold` is also a setting of runs


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Scope:
    """Which cameras and times a command is about."""

    camera: list[str] | None = None
    """Only this camera of an archive folder. May be repeated."""
    since: Annotated[str | None, Parameter(name="--from", alias="--since")] = None
    """The start of the time range, in the camera's time zone: 2026-03-01, '2026-03-01 12:00', today, monday or
    'yesterday 18:00'. For footage without a clock, 90 or 1:30."""
    until: Annotated[str | None, Parameter(alias="--to")] = None
    """The end of the time range, written like --from. A day or a month alone is included."""
    triggered: bool = False
    """The cameras record only when something moves, so the time between their clips counts as observed."""

    def open(self, store: str) -> "Results":
        from tensorbg.queries.results import Results

        return Results.open(store, self.camera, self.since, self.until, self.triggered)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Places:
    """Which parts of the picture count."""

    region: list[str] | None = None
    """A stored region's name, or NAME=left,top,right,bottom, NAME=x,y,x,y,x,y... or NAME=mask.png. May be repeated.
    Corners may end in the size that they were drawn on, as in @1920x1080. The whole frame is called all."""
    ignore: list[str] | None = None
    """A region to leave out, written like --region. It is grey in pictures."""
    config: Path | None = None
    """A TOML file, as for `run`, whose regions, lines and ground points are used.
    A camera of a nightly file is given as cameras.toml:gate."""

    def keywords(self) -> dict[str, Any]:
        """Return the keywords for a question of `Results`. A bare name may be one from --config."""
        from tensorbg_storage.regions import read_regions

        given = {key: value for key, value in asdict(self).items() if key != "config"}
        drawn, ignored = self.configured("regions") or {}, self.configured("ignore") or {}
        given["region"] = {name: text or drawn.get(name) for name, text in read_regions(self.region).items()} or drawn
        given["ignore"] = ignored | {
            name: text or (ignored | drawn).get(name) for name, text in read_regions(self.ignore).items()
        }
        return given

    def lines(self, given: list[str] | None) -> dict[str, str | None]:
        """Return the lines of --line, or else those of --config. A bare name may be one from --config."""
        from tensorbg_storage.regions import read_lines

        drawn = self.configured("lines") or {}
        return {name: text or drawn.get(name) for name, text in read_lines(given).items()} or drawn

    def configured(self, key: str) -> Any:
        """Return an option of the file of --config, or None."""
        return self.table.get(key)

    @cached_property
    def table(self) -> dict[str, Any]:
        """The options of `run` that --config gives."""
        return _read_run_config(self.config) if self.config else {}


@dataclass(frozen=True, kw_only=True)
class _SharedFilter(Places):
    all_motion: bool = False
    """Count scenery too, such as leaves, water and rain. By default, only objects count."""
    label: list[str] | None = None
    """Only objects that `tensorbg label` found to be this, such as person, car, vehicle or animal. May be repeated."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Filter(_SharedFilter):
    """Which regions to watch, and what counts as an event in them. By default, the stored regions are watched."""

    min_area: str | None = None
    """The foreground that an event must reach: pixels, or a share of the region such as 2%.
    By default any object, or with --all-motion 0.05% of the frame."""
    max_area: str | None = None
    """Leave out events that have more foreground than this."""
    threshold: str | None = None
    """The foreground from which a frame is active. By default any object, or with --all-motion 0.005% of the frame."""
    min_duration: str | None = None
    """The shortest event, in seconds or as in 2min. By default, 0.2."""
    merge: str | None = None
    """The longest pause within an event. By default, 1 second."""
    pad: str | None = None
    """Time to add before and after each event."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ObjectFilter(_SharedFilter):
    """Which tracks count."""

    min_area: str | None = None
    """Leave out objects that never have this many pixels, or this share of the frame, such as 2%."""
    max_area: str | None = None
    """Leave out objects that ever have more."""
    min_duration: str | None = None
    """Leave out objects that stay for less time, in seconds or as in 2min."""
    anchor: Anchor = "foot"
    """The point of an object that crosses lines and moves on the ground. Use centre if the camera looks down."""


def _read_run_config(config: Path) -> dict[str, Any]:
    from tensorbg_flows.config.files import read_config, read_toml
    from tensorbg_flows.config.request import StoreOptions, parse
    from tensorbg_flows.nightly_drawings import camera_drawings

    file, colon, camera = str(config).partition(".toml:")
    if colon and not config.exists():
        return camera_drawings(Path(f"{file}.toml"), camera)
    if "cameras" in (keys := read_toml(config).keys()):
        return camera_drawings(config, "")
    if unfit := {key.replace("-", "_") for key in keys} & EVENT_KEYS:
        raise TensorbgError(f"{config} has {unfit.pop()}; the file gives only regions, so use the flags for events")
    parse(table := read_config(config), StoreOptions)  # This raises for whatever `run` would refuse too.
    return table


EVERYTHING, EVERYWHERE, USUAL, ALL_OBJECTS = Scope(), Places(), Filter(), ObjectFilter()
