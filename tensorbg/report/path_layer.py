"""The paths of objects, as the page draws them over a camera's view."""

from typing import NamedTuple

import numpy as np

from tensorbg.queries.tracks.paths import anchor_points
from tensorbg.queries.tracks.selection import Selected
from tensorbg.queries.tracks.table import track_directions
from tensorbg_core.regions import same_proportions

MOST_PATHS = 400  # More would hide the scene. They are taken evenly from the whole time range.
MOST_POINTS = 40_000  # of all paths together


class PathLayer(NamedTuple):
    total: int  # the tracks, of which `paths` may show only some
    paths: list[tuple[str, str]]  # the direction of each, and its outline for SVG in pixels

    @property
    def directions(self) -> list[str]:
        return sorted(dict(self.paths))


def path_layer(selected: Selected, shape: tuple[int, int]) -> PathLayer:
    """Trace the feet of the selected tracks on frames of `shape`, without those from frames of other proportions."""
    shown = selected.numbers[:: max(-(-len(selected.numbers) // MOST_PATHS), 1)]
    traced = []
    for reader, own in selected.tracks.by_store(shown):
        if same_proportions(reader.shape, shape):
            paths = selected.tracks.paths.of(own)
            points = anchor_points(paths.boxes, "foot") * shape[0] / reader.shape[0]
            directions = track_directions(selected.tracks.table.iloc[own])
            for direction, first, last in zip(directions, *paths.bounds, strict=True):
                kept = np.linspace(first, last, min(last - first + 1, MOST_POINTS // len(shown))).round().astype(int)
                traced.append((direction, "M" + "L".join(f"{x:.0f} {y:.0f}" for x, y in points[kept])))
    return PathLayer(len(selected.numbers), traced)
