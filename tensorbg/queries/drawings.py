"""The lines and the ground plane of a query, fitted to the frame size of each store."""

from dataclasses import dataclass

from tensorbg.keywords import LineLike
from tensorbg.queries.cameras import StoredCamera
from tensorbg.queries.reader import StoreReader
from tensorbg.queries.regions import stored_with_size, typed_with_size
from tensorbg_core.errors import TensorbgError
from tensorbg_core.ground import GroundPlane
from tensorbg_core.regions import line_ends
from tensorbg_core.tracking.columns import Floats
from tensorbg_storage.regions import read_lines


@dataclass(frozen=True)
class QueryLines:
    """The texts of lines by name. An empty text stands for the camera's stored line of that name."""

    asked: dict[str, str]

    @classmethod
    def of(cls, cameras: list[StoredCamera], line: LineLike | None) -> "QueryLines":
        """Parse what the user gave, and raise if it names a line that none of the cameras has."""
        asked, known = read_lines(line), sorted({name for camera in cameras for name in camera.lines})
        for name in (name for name, text in asked.items() if not text and name not in known):
            if any(name in camera.regions | camera.ignored for camera in cameras):
                raise TensorbgError(f"{name!r} is a region, not a line; give it to --region, or write NAME=x1,y1,x2,y2")
            stored = f"use {', '.join(known)}, or " if known else ""
            raise TensorbgError(f"there is no stored line {name!r}; {stored}write NAME=x1,y1,x2,y2")
        return cls(asked)

    def names(self, camera: StoredCamera) -> list[str]:
        """Return the lines to count at. By default these are the camera's stored ones."""
        if not self.asked:
            return list(camera.lines)
        return [name for name, text in self.asked.items() if text or name in camera.lines]

    def ends(self, camera: StoredCamera, reader: StoreReader) -> dict[str, Floats]:
        """Return the ends (2, 2) of each line in the pixels of one store."""
        ends = {}
        for name in self.names(camera):
            if typed := self.asked.get(name):
                text = typed_with_size(f"Line {name!r}", typed, camera, reader)
            else:
                text = stored_with_size(camera.lines[name], reader.store.provenance.lines.get(name), camera, reader)
            ends[name] = line_ends(name, text, reader.shape)
        return ends


def ground_in(typed: str | None, camera: StoredCamera, reader: StoreReader) -> GroundPlane | None:
    """Return the ground plane for one store: the `typed` one, or else the camera's, if it has one."""
    if typed:
        return GroundPlane.from_text(typed_with_size("The ground plane", typed, camera, reader), reader.shape)
    if camera.ground:
        text = stored_with_size(camera.ground, reader.store.provenance.ground, camera, reader)
        return GroundPlane.from_text(text, reader.shape)
    return None
