"""The regions, ignored areas and lines that the page shows: those of the camera's file, and those of its stores."""

import shlex
from pathlib import Path
from typing import Any

from tensorbg.queries.regions import typed_with_size
from tensorbg.report.heat_panel import region_outline
from tensorbg.viewer.camera import ViewedCamera
from tensorbg.viewer.requests import CameraRequest, Edit, SaveRequest
from tensorbg_core.errors import TensorbgError
from tensorbg_core.regions import corners, drawn_on, drawn_size, line_ends, outside, zone_mask
from tensorbg_storage.regions import KEYS, read_drawings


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
    _check_usable(listed_drawings(camera, asked)["drawings"], asked.edits, camera.stored.latest_shape)
    camera.drawings.save(asked.edits)
    return listed_drawings(camera, asked)


def _check_usable(listed: list[dict[str, Any]], edits: list[Edit], shape: tuple[int, int]) -> None:
    """Refuse drawings that a run or a question would refuse, since once they are saved they would stop the night."""
    drawings = {kind: {each["name"]: each["text"] for each in listed if each["kind"] == kind} for kind in KEYS}
    try:
        for edit in edits:
            drawings[edit.kind].pop(edit.name, None)
            if edit.after is not None:
                drawings[edit.kind] |= read_drawings({edit.kind: {edit.name: edit.after}})[edit.kind]
                (line_ends if edit.kind == "lines" else zone_mask)(edit.name, drawings[edit.kind][edit.name], shape)
    except TensorbgError as error:
        cause = str(error).partition(";")[0]  # Its remedy is for numbers that are typed.
        raise TensorbgError(f"nothing was saved, because {cause}; move its corners, or remove it") from None
    if any(edit.after is not None and edit.kind != "lines" for edit in edits):
        counted = outside(drawings["ignore"], shape)
        hidden = [name for name, text in drawings["regions"].items() if not zone_mask(name, text, shape)[counted].any()]
        if hidden or not counted.any():
            what = f"region {hidden[0]!r}" if hidden else "the picture"
            raise TensorbgError(f"nothing was saved, because all of {what} would be ignored; ignore less of it")


def _geometry(name: str, text: str, shape: tuple[int, int]) -> dict[str, Any]:
    """Return the `points` of a polygon or a line, or the SVG `path` of a painted region with the size that it has."""
    if (points := corners(text, shape)) is not None:
        return {"points": points.round(2).tolist()}
    painted = drawn_size(text) or shape
    outline = region_outline(name, "", text, painted)
    return {"points": None, "path": outline.path, "painted": painted, "middle": outline.label}
