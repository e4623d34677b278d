"""The regions, ignored areas and lines that the page shows: those of the camera's file, and those of its stores."""

import shlex
from pathlib import Path
from typing import Any

from tensorbg.queries.regions import typed_with_size
from tensorbg.report.heat_panel import region_outline
from tensorbg.viewer.camera import ViewedCamera
from tensorbg.viewer.requests import CameraRequest, SaveRequest
from tensorbg_core.regions import corners, drawn_on, drawn_size


def listed_drawings(camera: ViewedCamera, _: CameraRequest) -> dict[str, Any]:
    """Return the `drawings` in the pixels of the latest frames, their `file`, and the `option` that names it."""
    stored, file = camera.stored, camera.drawings
    in_stores = {"regions": stored.regions, "ignore": stored.ignored, "lines": stored.lines}
    applying, own, latest, drawings = file.applying(), file.own(), stored.latest(), []
    for kind, texts in in_stores.items():
        for name, text in (texts | applying[kind]).items():
            if name in applying[kind]:
                sized = typed_with_size(repr(name), text, stored, latest)
            else:
                sized = drawn_on(stored.with_drawn_size(text), stored.latest_shape)
            drawings.append(
                {
                    "kind": kind,
                    "name": name,
                    "text": sized,
                    "saved": own[kind].get(name),
                    "origin": "own" if name in own[kind] else "shared" if name in applying[kind] else "stores",
                }
                | _geometry(name, sized, stored.latest_shape)
            )
    path = file.path.relative_to(Path.cwd()) if file.path.is_relative_to(Path.cwd()) else file.path
    given = str(path) if file.camera is None else f"{path}:{file.camera}"
    return {
        "drawings": drawings,
        "file": str(path),
        "option": f"--config {shlex.quote(given)}",
        "isNightly": file.camera is not None,
    }


def save_drawings(camera: ViewedCamera, asked: SaveRequest) -> dict[str, Any]:
    """Edit the camera's file, and return what `listed_drawings` then does."""
    camera.drawings.save(asked.edits)
    return listed_drawings(camera, asked)


def _geometry(name: str, text: str, shape: tuple[int, int]) -> dict[str, Any]:
    """Return the `points` of a polygon or a line, or the SVG `path` of a painted region with the size that it has."""
    if (points := corners(text, shape)) is not None:
        return {"points": points.round(2).tolist()}
    painted = drawn_size(text) or shape
    outline = region_outline(name, "", text, painted)
    return {"points": None, "path": outline.path, "painted": painted, "middle": outline.label}
