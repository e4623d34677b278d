"""The section "Where things moved": a camera's view, with its heat map and the outlines of its regions."""

from typing import NamedTuple

import numpy as np

from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.drawings import QueryLines
from tensorbg.queries.questions.heatmap import heatmap
from tensorbg.queries.reader import StoreReader
from tensorbg.queries.regions import QueryRegions
from tensorbg.report.images import Stills, jpeg_url, png_url
from tensorbg_core.footage import Bytes
from tensorbg_core.image.filters import count_blocks
from tensorbg_core.regions import Mask, corners, same_proportions, zone_mask
from tensorbg_storage.footage.frames import fitted

SIDE = 1280  # pixels of the picture, at most
CANDIDATES = 3000  # The emptiest of this many latest frames is shown.
MASK_ROWS = 270  # A painted region is drawn as at most this many rows of strips.
# RGBA at equal steps. The legend in page.css has the same colours.
RAMP = np.array([(70, 60, 200, 0), (130, 50, 190, 140), (225, 70, 110, 175), (250, 150, 50, 195), (255, 240, 130, 210)])


class Outline(NamedTuple):
    """A region or a line as the page draws it."""

    name: str
    kind: str  # "watched", "ignored" or "line"
    path: str  # for SVG, in pixels
    is_polygon: bool
    label: tuple[float, float]  # x and y, in per cent


class HeatPanel(NamedTuple):
    camera: str
    shape: tuple[int, int]
    picture: str | None
    why_no_picture: str | None
    heat: str
    heat_shape: tuple[int, int]  # in pixels; the last blocks may overhang the frame
    hottest: float  # share of the time
    outlines: list[Outline]
    since: int | None  # when the map begins, if earlier frames had other proportions


def heat_panel(
    camera: StoredCamera, regions: QueryRegions, lines: QueryLines, span: range, images: bool
) -> HeatPanel | None:
    """Describe the panel on the frames of the latest store in `span`. Returns None if there is no such store."""
    readers = camera.readers(span, backwards=True)
    if (latest := next(readers, None)) is None:
        return None
    reader, indices = latest
    first_time, since = int(reader.times[indices.start]), None
    for earlier, earlier_indices in readers:
        if not same_proportions(earlier.shape, reader.shape):
            since = first_time
            break
        first_time = int(earlier.times[earlier_indices.start])
    shares = np.nan_to_num(heatmap(camera, regions, range(first_time, span.stop)))
    blanked = regions.blanked(camera, reader)
    shares[count_blocks(blanked, reader.layout.block) > 0] = 0  # Earlier days may have ignored less.
    still = Stills(reader, blanked).at(emptiest_frame(reader, indices)) if images else None
    drawn = [
        ("ignored", reader.ignored),
        ("ignored", regions.ignored_in(camera, reader)),
        ("watched", regions.watched_in(camera, reader)),
    ]
    side = min(SIDE, max(reader.shape))
    return HeatPanel(
        camera=camera.name,
        shape=reader.shape,
        picture=jpeg_url(fitted(still, side, side)) if isinstance(still, np.ndarray) else None,
        why_no_picture=still if isinstance(still, str) else None,
        heat=png_url(_coloured(shares)),
        heat_shape=(shares.shape[0] * reader.layout.block, shares.shape[1] * reader.layout.block),
        hottest=float(shares.max()),
        outlines=[
            region_outline(name, kind, text, reader.shape)
            for kind, each in drawn
            for name, text in each.items()
            if text
        ]
        + [line_outline(name, ends, reader.shape) for name, ends in lines.ends(camera, reader).items()],
        since=since,
    )


def emptiest_frame(reader: StoreReader, indices: range) -> int:
    """Return the index of the latest valid frame that has least foreground."""
    latest = indices[-CANDIDATES:]
    foreground = np.where(reader.valid(latest), 0, np.inf)
    for part in reader.busy(latest):
        foreground[part.start - latest.start : part.stop - latest.start] += reader.counts(part).sum((1, 2))
    return latest[::-1][int(foreground[::-1].argmin())]


def _coloured(shares: np.ndarray) -> Bytes:
    """Colour by the square root, so that a path that is seldom taken still shows beside a busy one."""
    levels = np.sqrt(shares / (shares.max() or 1)) * (len(RAMP) - 1)
    return np.stack([np.interp(levels, range(len(RAMP)), channel) for channel in RAMP.T], -1).astype(np.uint8)


def region_outline(name: str, kind: str, text: str, shape: tuple[int, int]) -> Outline:
    """Trace a region, given as its text, on frames of `shape`."""
    mask, points = zone_mask(name, text, shape), corners(text, shape)
    path = _strips(mask) if points is None else "M" + "L".join(f"{x:g} {y:g}" for x, y in points) + "Z"
    y, x = (100 * float(np.average(np.arange(n) + 0.5, weights=mask.sum(1 - axis))) / n for axis, n in enumerate(shape))
    return Outline(name, kind, path, points is not None, (round(x, 1), round(y, 1)))


def line_outline(name: str, ends: np.ndarray, shape: tuple[int, int]) -> Outline:
    """Trace a line, given as its ends (2, 2), on frames of `shape`."""
    x, y = (100 * ends.mean(axis=0) / shape[::-1]).clip(3, 97).round(1).tolist()
    return Outline(name, "line", "M{:g} {:g}L{:g} {:g}".format(*ends.ravel()), True, (x, y))


def _strips(mask: Mask) -> str:
    """Return an SVG path that fills a mask with level strips."""
    step = -(-mask.shape[0] // MASK_ROWS)
    edges = np.argwhere(np.diff(mask[::step, ::step], axis=1, prepend=False, append=False)) * step
    return "".join(f"M{left} {y}H{right}v{step}H{left}Z" for y, left, _, right in edges.reshape(-1, 4))
