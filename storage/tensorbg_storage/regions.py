"""Regions as people give them: corners in any punctuation, or an image; by name or not."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tensorbg_core.errors import TensorbgError
from tensorbg_core.regions import NUMBER, PACKED, mask_text, polygon_text
from tensorbg_storage.backends.paths import Remote, place

KEYS = ("ignore", "regions")  # of the options
WHOLE = "all"  # the name of the whole frame

_CORNERS = re.compile(rf"[\s,;:()\[\]]*(?:(?>{NUMBER})(?:[\s,;:()\[\]x]+|$))+")
_IMAGE = re.compile(r".*\.(png|jpe?g|bmp|tiff?|gif|webp|svg)", re.IGNORECASE | re.DOTALL)


def read_regions(given: Any, folder: Path = Path()) -> dict[str, str]:
    """Zones by name. A name that is given alone, as of a stored region, gets an empty text.

    `given` is a mapping, one region, or a list of them, each perhaps as "name=...". Paths start from `folder`.
    """
    if given is None:
        return {}
    if isinstance(given, Mapping):
        pairs = [(str(name).strip(), value) for name, value in given.items()]
    else:
        several = isinstance(given, list | tuple) and not _is_corners(given)
        pairs = [_named(value, number) for number, value in enumerate(given if several else [given], 1)]
    zones: dict[str, str] = {}
    for name, value in pairs:
        if name in zones or not name or (name == WHOLE and value is not None):
            reason = "is given twice" if name in zones else "is kept for the whole frame" if name else "is empty"
            raise TensorbgError(f"the region name {name!r} {reason}; give another")
        zones[name] = "" if value is None else _text(name, value, folder)
    return zones


def drawn_regions(given: Any, folder: Path = Path()) -> dict[str, str]:
    """The same, where a name alone means nothing."""
    zones = read_regions(given, folder)
    if bare := [name for name, text in zones.items() if not text]:
        raise TensorbgError(f"region {bare[0]!r} has no shape; write NAME=left,top,right,bottom, or NAME=image.png")
    return zones


def _named(value: Any, number: int) -> tuple[str, Any]:
    if isinstance(value, str) and "=" in value and not os.path.isfile(value):  # noqa: PTH113 (pathlib may raise)
        name, _, shape = value.partition("=")
        return name.strip(), shape
    if isinstance(value, os.PathLike) or (isinstance(value, str) and _IMAGE.fullmatch(value.strip())):
        return Path(value).stem, value
    if isinstance(value, str) and not (_CORNERS.fullmatch(value) and len(re.findall(NUMBER, value)) > 1):
        return value.strip(), None
    return f"region{number}", value


def _is_corners(value: Any) -> bool:
    try:
        shape = np.asarray(value, float).shape
    except (ValueError, TypeError):
        return False
    return bool(len(value)) and shape[1:] in ((), (2,))


def _text(name: str, value: Any, folder: Path) -> str:
    if isinstance(value, str) and value.startswith(PACKED) and not _IMAGE.fullmatch(value):
        return value
    if isinstance(value, str) and _CORNERS.fullmatch(value):
        return polygon_text(name, [float(number) for number in re.findall(NUMBER, value)])
    if isinstance(value, str | os.PathLike) and _IMAGE.fullmatch(os.fspath(value).strip()):
        from tensorbg_storage.footage import read_grey

        path = place(os.fspath(value).strip())
        return _picture(name, read_grey(path if isinstance(path, Remote) else folder / path))
    if _is_corners(value) and np.asarray(value).dtype != bool:
        return polygon_text(name, np.asarray(value, float).ravel().tolist())
    if hasattr(value, "shape") and len(value.shape) == 2:
        return _picture(name, np.asarray(value))
    raise TensorbgError(
        f"region {name!r} is {value!r:.60}; give left,top,right,bottom, the corners as x,y, or a PNG image"
    )


def _picture(name: str, picture: np.ndarray) -> str:
    if picture.dtype == bool:
        return mask_text(picture)
    if picture.min() == picture.max():
        raise TensorbgError(f"the image of region {name!r} is of one colour; paint the region white on black")
    between = np.abs(picture / picture.max() - 0.5) < 0.3
    if between.mean() > 0.1:
        raise TensorbgError(f"the image of region {name!r} is not in two colours; paint the region white on black")
    return mask_text(picture > picture.max() / 2)
