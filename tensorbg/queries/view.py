"""The regions that a query looks at, and those that it leaves out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorbg.queries.cameras import Camera
from tensorbg.queries.reading import Reading
from tensorbg_core.errors import TensorbgError
from tensorbg_core.regions import Mask, outside, zone_mask
from tensorbg_storage.regions import WHOLE, read_regions


@dataclass(frozen=True)
class View:
    """Zones by name. One with no text is a camera's stored region."""

    watched: dict[str, str]
    ignored: dict[str, str]

    @classmethod
    def of(cls, cameras: list[Camera], regions: Any, ignore: Any) -> "View":
        view, known = (
            cls(read_regions(regions), read_regions(ignore)),
            {name for c in cameras for name in c.regions | c.ignored},
        )
        for name, text in (*view.watched.items(), *view.ignored.items()):
            if not text and name not in known and (name != WHOLE or name in view.ignored):
                stored = f"use {', '.join([*sorted(known), WHOLE])}, or " if known else ""
                raise TensorbgError(f"there is no stored region {name!r}; {stored}write NAME=left,top,right,bottom")
        return view

    def zones(self, camera: Camera) -> dict[str, str]:
        """Unless some are asked for: those that the camera watches, or else the whole frame, whose text is empty."""
        asked = self.watched or {name: "" for name in camera.regions if name not in self.ignored} or {WHOLE: ""}
        return _stored(asked, camera) | ({WHOLE: ""} if WHOLE in asked else {})

    def names(self, camera: Camera) -> list[str]:
        return list(self.zones(camera))

    def heeded(self, camera: Camera, reading: Reading) -> Mask:
        return outside(_stored(self.ignored, camera), reading.shape)

    def masks(self, camera: Camera, reading: Reading) -> Iterator[tuple[str, Mask]]:
        heeded = self.heeded(camera, reading)
        for name, text in self.zones(camera).items():
            mask = heeded & zone_mask(name, text, reading.shape) if text else heeded
            if not np.any(mask & reading.heeded):
                raise TensorbgError(f"all of region {name!r} is ignored, so nothing can be seen in it")
            yield name, mask


def _stored(zones: dict[str, str], camera: Camera) -> dict[str, str]:
    stored = camera.ignored | camera.regions
    return {name: text or stored[name] for name, text in zones.items() if text or name in stored}
