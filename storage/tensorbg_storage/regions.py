"""Parse the regions that users give: corners in any punctuation, or a mask image, with or without a name."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tensorbg_core.errors import TensorbgError
from tensorbg_core.regions import NUMBER, PACKED, drawn_on, mask_text, polygon_text, split_frame_size
from tensorbg_storage.backends.paths import S3Path, parse_path

KEYS = ("ignore", "regions")  # the options that hold regions
WHOLE = "all"  # the name of the whole frame

_CORNERS = re.compile(rf"[\s,;:()\[\]]*(?:(?>{NUMBER})(?:[\s,;:()\[\]x]+|$))+")
_IMAGE = re.compile(r".*\.(png|jpe?g|bmp|tiff?|gif|webp|svg)", re.IGNORECASE | re.DOTALL)


def read_regions(given: Any, folder: Path = Path()) -> dict[str, str]:
    """Return the text of each region by its name. A bare name, which refers to a stored region, gets an empty text.

    `given` is a mapping, one region, or a list of them, each perhaps as "name=...". Corners may end in
    "@WxH", the size of the frames that they were drawn on. Relative paths of images start from `folder`.
    """
    if given is None:
        return {}
    if isinstance(given, Mapping):
        pairs = [(str(name).strip(), value) for name, value in given.items()]
    else:
        several = isinstance(given, list | tuple) and not _is_corners(given)
        pairs = [_split_name(value, number) for number, value in enumerate(given if several else [given], 1)]
    regions: dict[str, str] = {}
    for name, value in pairs:
        if name in regions or not name or (name == WHOLE and value is not None):
            reason = "is given twice" if name in regions else "is kept for the whole frame" if name else "is empty"
            raise TensorbgError(f"the region name {name!r} {reason}; give another")
        regions[name] = "" if value is None else _region_text(name, value, folder)
    return regions


def drawn_regions(given: Any, folder: Path = Path()) -> dict[str, str]:
    """Like `read_regions`, but refuse a bare name: a run has no stored regions to refer to."""
    regions = read_regions(given, folder)
    if bare := [name for name, text in regions.items() if not text]:
        raise TensorbgError(f"region {bare[0]!r} has no shape; write NAME=left,top,right,bottom, or NAME=image.png")
    return regions


def _split_name(value: Any, number: int) -> tuple[str, Any]:
    if isinstance(value, str) and "=" in value and not os.path.isfile(value):  # noqa: PTH113 (pathlib may raise)
        name, _, shape = value.partition("=")
        return name.strip(), shape
    if isinstance(value, os.PathLike) or (isinstance(value, str) and _IMAGE.fullmatch(value.strip())):
        return Path(value).stem, value
    if isinstance(value, str) and len(_numbers_in(value)) < 2:
        return value.strip(), None
    return f"region{number}", value


def _numbers_in(text: str) -> list[float]:
    """Return the coordinates in a list of corners, or nothing if `text` is not such a list."""
    corners, _ = split_frame_size(text)
    return [float(number) for number in re.findall(NUMBER, corners)] if _CORNERS.fullmatch(corners) else []


def _is_corners(value: Any) -> bool:
    try:
        shape = np.asarray(value, float).shape
    except (ValueError, TypeError):
        return False
    return bool(len(value)) and shape[1:] in ((), (2,))


def _region_text(name: str, value: Any, folder: Path) -> str:
    if isinstance(value, str) and value.startswith(PACKED) and not _IMAGE.fullmatch(value):
        return value
    if isinstance(value, str) and (numbers := _numbers_in(value)):
        text, shape = polygon_text(name, numbers), split_frame_size(value)[1]
        return drawn_on(text, shape) if shape else text
    if isinstance(value, str | os.PathLike) and _IMAGE.fullmatch(os.fspath(value).strip()):
        from tensorbg_storage.footage import read_grey

        path = parse_path(os.fspath(value).strip())
        return _painted_text(name, read_grey(path if isinstance(path, S3Path) else folder / path))
    if _is_corners(value) and np.asarray(value).dtype != bool:
        return polygon_text(name, np.asarray(value, float).ravel().tolist())
    if hasattr(value, "shape") and len(value.shape) == 2:
        return _painted_text(name, np.asarray(value))
    raise TensorbgError(
        f"region {name!r} is {value!r:.60}; give left,top,right,bottom, the corners as x,y, or a PNG image"
    )


def _painted_text(name: str, picture: np.ndarray) -> str:
    if picture.dtype == bool:
        return mask_text(picture)
    if picture.min() == picture.max():
        raise TensorbgError(f"the image of region {name!r} is of one colour; paint the region white on black")
    between = np.abs(picture / picture.max() - 0.5) < 0.3
    if between.mean() > 0.1:
        raise TensorbgError(f"the image of region {name!r} is not in two colours; paint the region white on black")
    return mask_text(picture > picture.max() / 2)
