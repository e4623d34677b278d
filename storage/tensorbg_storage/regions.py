"""Parse the regions, lines and ground points that users give: numbers in any punctuation, or a file."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tensorbg_core.errors import TensorbgError
from tensorbg_core.ground import ground_text
from tensorbg_core.regions import NUMBER, PACKED, drawn_on, line_text, mask_text, polygon_text, split_frame_size
from tensorbg_storage.backends.paths import S3Path, expand_user, parse_path
from tensorbg_storage.number_files import read_numbers

KEYS = ("ignore", "regions", "lines")  # the options that hold a table of drawings by name
WHOLE = "all"  # the name of the whole frame

_CORNERS = re.compile(rf"[\s,;:()\[\]]*(?:(?>{NUMBER})(?:[\s,;:()\[\]x]+|$))+")
_IMAGE = re.compile(r".*\.(png|jpe?g|bmp|tiff?|gif|webp|svg)", re.IGNORECASE | re.DOTALL)
_GROUND_TITLE = re.compile(r"ground|world|east|north|met(re|er)|(\b|_)m\b")
_GROUND_LAYOUT = "a row for each point, with x and y in the picture and then X and Y on the ground in metres"


def read_regions(given: Any, folder: Path = Path()) -> dict[str, str]:
    """Return the text of each region by its name. A bare name, which refers to a stored region, gets an empty text.

    `given` is a mapping, one region, or a list of them, each perhaps as "name=...". Corners may end in
    "@WxH", the size of the frames that they were drawn on. Relative paths of images start from `folder`.
    """
    regions = _by_name(given, "region")
    if regions.get(WHOLE) is not None:
        raise TensorbgError(f"the region name {WHOLE!r} is kept for the whole frame; give another")
    return {name: "" if value is None else _region_text(name, value, folder) for name, value in regions.items()}


def read_lines(given: Any) -> dict[str, str]:
    """Return the text of each line by its name, as `read_regions` does for regions."""
    return {name: "" if value is None else _line_text(name, value) for name, value in _by_name(given, "line").items()}


def read_ground(given: Any, folder: Path = Path()) -> str | None:
    """Return the text of a ground plane, or None if none is given.

    `given` is the path of a file, from `folder` if it is relative, or else x, y, X and Y of each point: as text, as
    numbers, or as a mapping from pixels to metres.
    """
    if isinstance(given, list | tuple) and all(isinstance(part, str) for part in given):
        given = " ".join(given) or None
    if given is None:
        return None
    shape = None
    if isinstance(given, str) and (numbers := _numbers_in(re.sub("->|=", ",", given))):
        given, shape = numbers, split_frame_size(given)[1]
    elif isinstance(given, str | os.PathLike):
        given = _read_ground_file(folder / expand_user(Path(given)))
    try:
        pairs = np.array(list(given.items()) if isinstance(given, Mapping) else given, float)
        pairs = np.asarray_chkfinite(pairs.reshape(-1 if pairs.ndim == 1 else len(pairs), 4))
    except (ValueError, TypeError):
        raise TensorbgError(
            f"the ground points are {given!r:.60}; give four numbers for each, as x,y=X,Y, or a file of them"
        ) from None
    return drawn_on(ground_text(pairs), shape) if shape else ground_text(pairs)


def read_drawings(options: Mapping[str, Any], folder: Path = Path()) -> dict[str, Any]:
    """Return those of a run's options that hold regions, lines or ground points, parsed.

    A bare name is refused, because a run has nothing stored that it could refer to.
    """
    drawings: dict[str, Any] = {}
    for key in filter(options.__contains__, KEYS):
        drawings[key] = read_lines(options[key]) if key == "lines" else read_regions(options[key], folder)
        if bare := [name for name, text in drawings[key].items() if not text]:
            raise TensorbgError(
                f"line {bare[0]!r} has no ends; write NAME=x1,y1,x2,y2"
                if key == "lines"
                else f"region {bare[0]!r} has no shape; write NAME=left,top,right,bottom, or NAME=image.png"
            )
    if "ground" in options:
        drawings["ground"] = read_ground(options["ground"], folder)
    return drawings


def _by_name(given: Any, kind: str) -> dict[str, Any]:
    if given is None:
        return {}
    if isinstance(given, Mapping):
        pairs = [(str(name).strip(), value) for name, value in given.items()]
    else:
        several = isinstance(given, list | tuple) and not _is_corners(given)
        pairs = [_split_name(value, f"{kind}{n}") for n, value in enumerate(given if several else [given], 1)]
    named: dict[str, Any] = {}
    for name, value in pairs:
        if name in named or not name:
            raise TensorbgError(f"the {kind} name {name!r} {'is given twice' if name else 'is empty'}; give another")
        named[name] = value
    return named


def _split_name(value: Any, default: str) -> tuple[str, Any]:
    if isinstance(value, str) and "=" in value and not os.path.isfile(value):  # noqa: PTH113 (pathlib may raise)
        name, _, shape = value.partition("=")
        return name.strip(), shape
    if isinstance(value, os.PathLike) or (isinstance(value, str) and _IMAGE.fullmatch(value.strip())):
        return Path(value).stem, value
    if isinstance(value, str) and len(_numbers_in(value)) < 2:
        return value.strip(), None
    return default, value


def _numbers_in(text: str) -> list[float]:
    """Return the coordinates in a list of corners, or nothing if `text` is not such a list."""
    corners, _ = split_frame_size(text)
    return [float(number) for number in re.findall(NUMBER, corners)] if _CORNERS.fullmatch(corners) else []


def _is_corners(value: Any) -> bool:
    try:
        shape = np.asarray(value, float).shape
    except (ValueError, TypeError):
        return False
    return bool(shape and shape[0]) and shape[1:] in ((), (2,))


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


def _line_text(name: str, value: Any) -> str:
    if isinstance(value, str) and (numbers := _numbers_in(value)):
        text, shape = line_text(name, numbers), split_frame_size(value)[1]
        return drawn_on(text, shape) if shape else text
    if not isinstance(value, str) and _is_corners(value):
        return line_text(name, np.asarray(value, float).ravel().tolist())
    if hasattr(value, "shape") or _IMAGE.fullmatch(str(value).strip()):
        raise TensorbgError(f"line {name!r} is an image, so it is a region; give x1,y1,x2,y2, or use --region")
    raise TensorbgError(f"line {name!r} is {value!r:.60}; give its two ends as x1,y1,x2,y2")


def _read_ground_file(path: Path) -> np.ndarray:
    titles, values, lines = read_numbers(path, 4, _GROUND_LAYOUT)
    if values.shape[1] == 5 and (np.diff(values[:, 0]) == 1).all():  # The points are numbered.
        titles, values = titles[1:], values[:, 1:]
    if values.shape[1] != 4:
        line = lines[int(np.isfinite(values).sum(axis=1).argmax())]
        raise TensorbgError(f"{path} line {line} has more than four numbers; give {_GROUND_LAYOUT}")
    if any(map(_GROUND_TITLE.search, titles[:2])):
        raise TensorbgError(f"{path} begins with the columns {', '.join(titles[:2])}; give {_GROUND_LAYOUT}")
    return values
