"""The command line. Each command imports what it needs, so that help and mistakes come at once."""

import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Literal, NoReturn

from cyclopts import App, CycloptsError, Parameter

from tensorbg.api import request_for
from tensorbg.cli.commands import evaluate, queries, render, tracks
from tensorbg.cli.commands.changes import changes
from tensorbg.cli.commands.files import files
from tensorbg.cli.commands.label import label
from tensorbg.cli.commands.reel import reel
from tensorbg.cli.commands.report import report
from tensorbg.cli.commands.view import view
from tensorbg.cli.process import stopping_on_signals, stopping_signal, whole_process
from tensorbg_core.errors import TensorbgError

NOT_OPTIONS = ("input", "output", "assignments", "config", "dry_run")

app = App(
    name="tensorbg",
    help="Find what moves in archives of fixed-camera video.",
    version=lambda: version("tensorbg"),
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)


@app.command
def run(
    input: list[str],
    /,
    *,
    output: Annotated[str, Parameter(alias="-o")],
    method: str | None = None,
    assignments: Annotated[list[str] | None, Parameter(name="--set")] = None,
    config: Path | None = None,
    ignore: list[str] | None = None,
    regions: Annotated[list[str] | None, Parameter(name="--region")] = None,
    lines: Annotated[list[str] | None, Parameter(name="--line")] = None,
    ground: list[str] | None = None,
    scale: str | None = None,
    sample_fps: float | None = None,
    segment: int | None = None,
    tensor_every: int | None = None,
    tensor_stride: int | None = None,
    source_fps: float | None = None,
    timezone: str | None = None,
    time_format: str | None = None,
    time_from: Literal["name", "metadata", "modified", "none"] | None = None,
    name_timezone: str | None = None,
    time_marks: Literal["start", "end"] | None = None,
    clock_offset: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    start: str | None = None,
    from_date: Annotated[str | None, Parameter(name="--from")] = None,
    until_date: Annotated[str | None, Parameter(name="--until")] = None,
    dry_run: bool = False,
    tile: int | None = None,
    workers: int | None = None,
    memory: str | None = None,
    scheduler: str | None = None,
    scheduler_file: str | None = None,
    tls_ca_file: str | None = None,
    tls_cert: str | None = None,
    tls_key: str | None = None,
    prefect: Annotated[bool | None, Parameter(negative="--no-prefect")] = None,
    overwrite: bool | None = None,
) -> int:
    """Find and follow what moves in some footage, and write the results to a Zarr store. Running it again resumes.

    Parameters
    ----------
    input
        Video files, a folder of videos or images, or a camera's card; on a disk or at s3://bucket/path.
    output
        The store to write, such as results.zarr. With {date} in it, a store for each day.
    method
        The background model: by default lookahead, or one from the papers, such as tensor-log or subspace.
    assignments
        A setting of the method as KEY=VALUE, such as sensitivity=1.5. May be repeated.
    config
        A TOML file of options and settings, which the flags override.
    ignore
        A region to store as background: NAME=left,top,right,bottom, NAME=x,y,x,y,x,y... or NAME=mask.png.
        May be repeated.
    regions
        A region to watch, given likewise. Queries then know it by its name.
    lines
        A line to count at: NAME=x1,y1,x2,y2. `count` then knows it by its name. May be repeated.
    ground
        For metres and km/h: four or more pixels with their places on the ground, each as x,y=X,Y, or a file of them.
    scale
        See less detail, for speed: 0.5, 0.33, 0.25 and so on. Masks keep the size of the source.
    sample_fps
        Look at and store only this many frames a second. Their times and numbers stay those of the source.
    segment
        Frames in a unit of work. Recursive models start afresh in each; 0 is one unbroken recursion.
    tensor_every
        Store tensor fields for every n-th frame. By default, one a minute at 1080p.
        0 stores none, and none of the snapshots that `changes` needs.
    tensor_stride
        Store fine tensor fields, which show faces and number plates, at every n-th pixel. By default they are blurred.
    source_fps
        Frames a second, for images and for streams without timestamps.
    timezone
        The camera's time zone, such as Europe/Berlin. Times are then stored as UTC.
    time_format
        How the names give the time, such as '%d-%m-%Y_%H-%M-%S', if not in one of the usual ways.
    time_from
        Take times only from the names, the metadata or the modification times. By default, from what they agree on.
    name_timezone
        The zone of the times in names and metadata, such as UTC, if it is not that of --timezone.
    time_marks
        Whether a file's time is that of its start or its end.
    clock_offset
        Time to add to a wrong clock, such as 90s or -1h, or SHOWN=TRUE as in '2020-01-01 00:05=2026-03-01 12:00'.
    start
        The clock time of the first frame, such as '2026-03-01 12:00:00', if the names give none.
    from_date
        The first day to process, such as 2026-03-01, yesterday or monday.
    until_date
        The last day to process.
    dry_run
        Print which times were read and why, and the work to expect, and write nothing.
    tile
        For the mixtures and kde: the side of square tiles, in pixels. By default, the fewest that fit and keep the
        workers busy.
    workers
        Tasks to run at once. By default, one for each core.
    memory
        Memory that the run may use, such as 4GiB; on a cluster, each worker. By default, most of what is free.
    scheduler
        Address of an existing Dask cluster, whose workers see the input and the store at the same paths.
    scheduler_file
        The file that the cluster's scheduler wrote, in place of its address.
    tls_ca_file
        The certificate that signed those of the cluster. By default, Dask's own configuration applies.
    tls_cert
        The certificate to show to the cluster.
    tls_key
        The file with its private key.
    prefect
        Run as a Prefect flow. By default, only if a Prefect API is configured.
    overwrite
        Replace the results in an existing store.
    """
    flags = {key: value for key, value in locals().items() if key not in NOT_OPTIONS}

    from tensorbg_flows.config.files import read_assignments, read_config

    options = (read_config(config) if config else {}) | read_assignments(assignments or [])
    request = request_for(input, output, options | {key: value for key, value in flags.items() if value is not None})

    from tensorbg.cli.progress import showing_progress
    from tensorbg_flows.run.dry_run import describe_work
    from tensorbg_flows.run.execution import execute

    if dry_run:
        for line in describe_work(request):
            print(line)
        return 0
    with showing_progress() as progress:
        outcome = execute(request, progress)
    print(outcome)
    return outcome.status


@app.command
def nightly(
    config: Path,
    /,
    *,
    once: bool = False,
    list_days: Annotated[bool, Parameter(name="--list")] = False,
    camera: str | None = None,
    day: str | None = None,
    scheduler: str | None = None,
    port: int = 4200,
) -> int:
    """Keep the daily stores of some cameras up to date, on a schedule.

    Parameters
    ----------
    config
        A TOML file with the schedule and the cameras.
    once
        Run now and stop, as from cron.
    list_days
        Print a line for each camera and day that has footage: the date, a tab and the camera.
    camera
        With --once or --list: only this camera.
    day
        With --once or --list: only this day, such as 2026-03-01.
    scheduler
        With --once: the address of a Dask cluster, in place of the file's.
    port
        The port of the Prefect server that is started on loopback if none is configured.
    """
    from tensorbg_flows.nightly_config import read_nightly

    if (camera or day or scheduler) and not (once or list_days):
        raise TensorbgError("--camera, --day and --scheduler are for one run; add --once")
    cameras = read_nightly(config).narrowed(camera, day, scheduler)

    from tensorbg.cli import nightly as forms

    if list_days:
        return forms.list_days(cameras)
    return forms.run_once(cameras) if once else forms.serve(cameras, port)


app.command(queries.events)
app.command(queries.activity)
app.command(tracks.tracks)
app.command(tracks.count)
app.command(changes)
app.command(label)
app.command(files)
app.command(render.render)
app.command(render.clips)
app.command(reel)
app.command(render.preview)
app.command(report)
app.command(view)


@app.command
def info(store: str, /) -> None:
    """Say what a store, or each in a folder, holds, what it was made from and whether it is finished."""
    from tensorbg.cli.info import describe
    from tensorbg_storage.store.store import Store, find_stores

    print(*(describe(Store.open(path)) for path in find_stores(store)), sep="\n\n")


@app.command
def verify(store: str, /) -> int:
    """Find missing or damaged files in a store, or in a folder of stores. The same `run` then computes them again."""
    from tensorbg.cli.verify import verify_all

    return verify_all(store)


@app.command
def upgrade(store: str, /, *, remove_fields: bool = False) -> int:
    """Save a store, or each in a folder, in today's format. It needs no footage, and changes no mask.

    Parameters
    ----------
    store
        A store, or a folder of stores.
    remove_fields
        Also delete the tensor fields for good, and store none when the store grows.
    """
    from tensorbg.cli.verify import upgrade_all

    return upgrade_all(store, remove_fields)


app.command(evaluate.evaluate)


@app.command
def demo(
    example: Literal["road", "card", "yard"] | None = None,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
) -> None:
    """Draw a scene with known truth, find what moves in it, and score the result.

    Parameters
    ----------
    example
        Only draw the footage for one of the manual's walk-throughs: a road, a camera trap's card, or a yard.
    output
        The folder to write to. By default tensorbg-demo, or the name of the example.
    """
    from tensorbg.cli.progress import showing_progress
    from tensorbg.demo import run_demo
    from tensorbg.demo.examples import draw_example

    if example:
        print(draw_example(example, output or Path(example)))
        return
    with showing_progress() as progress:
        report = run_demo(output or Path("tensorbg-demo"), progress)
    print(report)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command: that of the process, or the one in `arguments`."""
    with whole_process() if arguments is None else nullcontext():
        _run_command(arguments)


def _run_command(arguments: Sequence[str] | None) -> None:
    """This is the one place where errors become messages."""
    try:
        with stopping_on_signals():
            if status := app(arguments, exit_on_error=False, print_error=False):
                sys.exit(status)
    except CycloptsError as error:
        _fail(f"{str(error).rstrip('.')}; see --help", 2)
    except TensorbgError as error:
        _fail(str(error), 1)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + 13)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except KeyboardInterrupt as stop:
        _fail("stopped; the same command resumes", 128 + stopping_signal(stop))


def _fail(message: str, status: int) -> NoReturn:
    print("tensorbg:", " ".join(message.splitlines()), file=sys.stderr)
    sys.exit(status)
