"""Fill the template. Users' text reaches the page only escaped, or as JSON that the script shows as text."""

import base64
import hashlib
from importlib.metadata import version
from importlib.resources import files
from pathlib import PurePath
from typing import Any

import jinja2
import pandas as pd

from tensorbg.queries.times import Calendar, clock_text, length_text
from tensorbg.report.thumbnails import Thumbnails
from tensorbg_core.plurals import counted

COMMON = "report/template/common"


def fill_template(calendar: Calendar, **values: Any) -> str:
    """Return the report's page."""

    def moment(time: int) -> str:
        return clock_text(calendar.shown([time])[0])

    return whole_page("report/template", ["page.js"], "'none'", {"moment": moment}, calendar=calendar, **values)


def whole_page(folder: str, scripts: list[str], connections: str, filters: dict[str, Any], **values: Any) -> str:
    """Return a page with its style and script inline, and a policy that lets it load nothing else.

    Parameters
    ----------
    folder
        The folder of this package that holds page.html, page.css and the `scripts`. The common style and script
        come before these.
    connections
        Where the script may send requests, as a Content Security Policy writes it.
    filters, **values
        For the template.
    """
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_read),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters.update(filters, counted=counted, length_text=length_text)
    style = "\n".join(map(_read, [f"{COMMON}.css", f"{folder}/page.css"]))
    script = "\n".join(map(_read, [f"{COMMON}.js", *(f"{folder}/{name}" for name in scripts)]))
    policy = (
        f"default-src 'none'; img-src data:; style-src {_digest(style)}; script-src {_digest(script)}; "
        f"connect-src {connections}; base-uri 'none'; form-action 'none'"
    )
    return environment.get_template(f"{folder}/page.html").render(
        values, style=style, script=script, policy=policy, version=version("tensorbg")
    )


def _read(name: str) -> str:
    return files("tensorbg").joinpath(name).read_text("utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def event_rows(
    events: pd.DataFrame, series: list[tuple[str, str]], thumbnails: Thumbnails, sources: bool
) -> list[list[Any]]:
    """Return a list of values for each event, in the order in which page.js unpacks them."""
    series_numbers = {pair: number for number, pair in enumerate(series)}
    return [
        [
            event.id,
            series_numbers[event.camera, event.region],
            event.start_time.value // 10**6,
            clock_text(event.start_time, 1),
            event.duration,
            event.peak_area,
            len(event.tracks),
            PurePath(event.source).name if sources else "",
            clock_text(pd.Timedelta(seconds=event.source_seconds)) if sources else "",
            thumbnails.pictures.get(event.Index, ""),
        ]
        for event in events.itertuples()
    ]
