"""The chart of `count --chart`, as an image or as SVG. It has a row of bars for each thing that is counted."""

import math
from collections.abc import Iterator
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image, ImageDraw, ImageFont

from tensorbg.render.outputs import SVG_COMMENT, save_image, writing
from tensorbg_core.errors import TensorbgError

WIDTH, LEFT, RIGHT, TOP = 1000, 56, 24, 40  # All lengths are in pixels of the SVG.
ROW, TITLE, BARS = 180, 44, 104  # the height of a row, and of two of its parts
LETTERS, LETTER_WIDTH = 13, 7.5
ZOOM = 2  # Images have this many pixels for each, so that they stay sharp in a document.
MOST_ROWS = 60
INK, QUIET, BAR, OBSERVED, UNSEEN = "#1d252d", "#5d6975", "#17708f", "#e9f0f3", "#dcc49c"
PARTLY_SEEN = "#ece0cb"
FULLY = 0.95  # This share of an interval counts as all of it, since files seldom join exactly.


class Rectangle(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    colour: str


class Label(NamedTuple):
    x: float
    y: float  # of the baseline
    text: str
    colour: str = QUIET
    anchor: str = "start"  # or "middle" or "end"


def write_count_chart(bars: dict[str, Any] | None, path: Path) -> None:
    """Draw what `charts.count_bars` returned, in the format that the name of the file asks for."""
    if bars is None:
        raise TensorbgError("nothing was observed in this time range, so there is no chart")
    if len(bars["series"]) > MOST_ROWS:
        raise TensorbgError(f"a chart holds {MOST_ROWS} rows, not {len(bars['series'])}; choose fewer cameras or lines")
    shapes, height = list(_shapes(bars)), TOP + ROW * len(bars["series"])
    if path.suffix.lower() == ".svg":
        with writing(path) as temporary:
            temporary.write_text(_svg(shapes, height), "utf-8")
    else:
        save_image(path, _image(shapes, height))


def _shapes(bars: dict[str, Any]) -> Iterator[Rectangle | Label]:
    yield Label(LEFT, 20, f"Counts for each {bars['interval']}, from {bars['labels'][0]}", INK)
    yield Label(LEFT, 38, f"Times: {bars['clock']}")
    for x, colour, text in (600, UNSEEN, "not observed"), (740, PARTLY_SEEN, "partly observed"):
        yield from (Rectangle(x, 9, 14, 12, colour), Label(x + 20, 20, text))
    most = max(max(series["counts"]) for series in bars["series"]) or 1
    for number, series in enumerate(bars["series"]):
        yield from _row(bars, series, most, TOP + number * ROW)


def _row(bars: dict[str, Any], series: dict[str, Any], most: int, top: int) -> Iterator[Rectangle | Label]:
    step, base = (WIDTH - LEFT - RIGHT) / len(bars["labels"]), top + TITLE + BARS
    title = series["title"] if series["title"].isprintable() else ascii(series["title"])[1:-1]
    total = f"{sum(series['counts']):,} in all" if any(series["shares"]) else "not observed"
    yield Label(LEFT, top + 20, f"{title[:100]}: {total}", INK)
    yield from (Label(LEFT - 8, base - BARS + 10, f"{most:,}", anchor="end"), Label(LEFT - 8, base, "0", anchor="end"))
    for number, share in enumerate(series["shares"]):
        colour = OBSERVED if share >= FULLY else PARTLY_SEEN if share else UNSEEN
        yield Rectangle(LEFT + number * step, base - BARS, step, BARS, colour)
    for number, count in enumerate(series["counts"]):
        if count:
            x, tall, gap = LEFT + number * step, max(BARS * count / most, 1), step / 10 if step > 5 else 0
            yield Rectangle(x + gap, base - tall, step - 2 * gap, tall, BAR)
            if step > LETTER_WIDTH * len(str(most)) + 4:
                yield Label(x + step / 2, base - tall - 4, str(count), INK, "middle")
    free = 0.0
    for number, text in bars["ticks"]:
        if free <= (x := LEFT + number * step) <= WIDTH - LETTER_WIDTH * len(text):
            yield from (Rectangle(x, base, 1, 16, QUIET), Label(x + 4, base + 16, text))
            free = x + LETTER_WIDTH * len(text) + 12


def _svg(shapes: list[Rectangle | Label], height: int) -> str:
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" '
        f'font-size="{LETTERS}" shape-rendering="crispEdges">{SVG_COMMENT.decode()}',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for shape in shapes:
        common = f'x="{shape.x:.2f}" y="{shape.y:.2f}" fill="{shape.colour}"'
        if isinstance(shape, Label):
            lines.append(f'<text {common} text-anchor="{shape.anchor}">{escape(shape.text)}</text>')
        else:
            lines.append(f'<rect {common} width="{shape.width:.2f}" height="{shape.height:.2f}"/>')
    return "\n".join([*lines, "</svg>\n"])


def _image(shapes: list[Rectangle | Label], height: int) -> Image.Image:
    image, font = Image.new("RGB", (ZOOM * WIDTH, ZOOM * height), "white"), ImageFont.load_default(ZOOM * LETTERS)
    with suppress(OSError):  # Pillow's own font has no accents, so a common one that has is preferred.
        font = ImageFont.truetype("DejaVuSans.ttf", ZOOM * LETTERS)
    pen, anchors = ImageDraw.Draw(image), {"start": "ls", "middle": "ms", "end": "rs"}
    for shape in shapes:
        x, y = ZOOM * shape.x, ZOOM * shape.y
        if isinstance(shape, Label):
            pen.text((x, y), shape.text, shape.colour, font, anchors[shape.anchor])
        else:
            right, bottom = math.ceil(x + ZOOM * shape.width) - 1, math.ceil(y + ZOOM * shape.height) - 1
            pen.rectangle((int(x), int(y), right, bottom), shape.colour)
    return image
