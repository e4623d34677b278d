"""A camera's view, with its heat map and its regions."""

from typing import NamedTuple

import numpy as np

from tensorbg.queries.arrays import heat
from tensorbg.queries.reading import Reading
from tensorbg.queries.view import View
from tensorbg.report.encoding import jpeg, png
from tensorbg.report.stills import Stills
from tensorbg.report.survey import Survey
from tensorbg_core.footage import Bytes
from tensorbg_core.regions import Mask, corners, zone_mask
from tensorbg_storage.footage.frames import fitted

SIDE = 1280  # pixels of the picture, at most
CANDIDATES = 3000  # the latest frames, of which the emptiest is shown
MASK_ROWS = 270  # in which a region that is an image is drawn
# RGBA at equal steps. The legend in page.css has the same.
RAMP = np.array([(70, 60, 200, 0), (130, 50, 190, 140), (225, 70, 110, 175), (250, 150, 50, 195), (255, 240, 130, 210)])


class Zone(NamedTuple):
    name: str
    kind: str  # watched or ignored
    path: str  # for SVG, in pixels
    is_polygon: bool
    label: tuple[float, float]  # x and y, in per cent


class Scene(NamedTuple):
    camera: str
    shape: tuple[int, int]
    picture: str | None
    excuse: str | None  # for having none
    heat: str
    heat_shape: tuple[int, int]  # in pixels; the last blocks may overhang the frame
    hottest: float  # share of the time
    zones: list[Zone]
    since: int | None  # if the frames had another size before


def scene_of(survey: Survey, view: View, images: bool) -> Scene:
    assert survey.latest
    camera, (reading, places) = survey.camera, survey.latest
    shares = np.nan_to_num(heat(camera, view, survey.steady))
    still = Stills(reading).at(_emptiest(reading, places)) if images else None
    ignored = {name: text or camera.regions.get(name) for name, text in view.ignored.items()}
    kinds = [("ignored", reading.settings.get("ignore", {})), ("ignored", ignored), ("watched", view.zones(camera))]
    side = min(SIDE, max(reading.shape))
    return Scene(
        camera=camera.name,
        shape=reading.shape,
        picture=jpeg(fitted(still, side, side)) if isinstance(still, np.ndarray) else None,
        excuse=still if isinstance(still, str) else None,
        heat=png(_coloured(shares)),
        heat_shape=(shares.shape[0] * reading.layout.block, shares.shape[1] * reading.layout.block),
        hottest=float(shares.max()),
        zones=[_zone(name, kind, text, reading.shape) for kind, zones in kinds for name, text in zones.items() if text],
        since=survey.steady.start if survey.resized else None,
    )


def _emptiest(reading: Reading, places: range) -> int:
    latest = places[-CANDIDATES:]
    foreground = reading.values("foreground_fraction", np.s_[latest.start : latest.stop])
    return latest[::-1][int(np.where(reading.valid(latest), foreground, np.inf)[::-1].argmin())]


def _coloured(shares: np.ndarray) -> Bytes:
    """By the square root, so that a path that is seldom taken still shows beside a busy one."""
    levels = np.sqrt(shares / (shares.max() or 1)) * (len(RAMP) - 1)
    return np.stack([np.interp(levels, range(len(RAMP)), channel) for channel in RAMP.T], -1).astype(np.uint8)


def _zone(name: str, kind: str, text: str, shape: tuple[int, int]) -> Zone:
    mask, points = zone_mask(name, text, shape), corners(text)
    path = _strips(mask) if points is None else "M" + "L".join(f"{x:g} {y:g}" for x, y in points) + "Z"
    y, x = (100 * float(np.average(np.arange(n) + 0.5, weights=mask.sum(1 - axis))) / n for axis, n in enumerate(shape))
    return Zone(name, kind, path, points is not None, (round(x, 1), round(y, 1)))


def _strips(mask: Mask) -> str:
    step = -(-mask.shape[0] // MASK_ROWS)
    edges = np.argwhere(np.diff(mask[::step, ::step], axis=1, prepend=False, append=False)) * step
    return "".join(f"M{left} {y}H{right}v{step}H{left}Z" for y, left, _, right in edges.reshape(-1, 4))
