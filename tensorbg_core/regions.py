"""Regions, the named parts of a camera's view, in the text form that settings and stores hold.

A polygon is `x,y x,y x,y`, in pixels. It may end in ` @WxH`, the size of the frames that it was drawn on, and is then
scaled to frames of other sizes. A painted region is `mask WxH BASE64`, and is always scaled. A line to count
at is written like a polygon with two corners.
"""

import base64
import re
import zlib

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.errors import TensorbgError

Mask = NDArray[np.bool_]

PACKED = "mask "
BLANK_MARGIN = 4  # Chroma is stored at half size and interpolated, which carries colour up to 3 pixels.
MOST_CORNERS = 10_000
FARTHEST = 1e6  # pixels from the frame's corner
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
PROPORTION_TOLERANCE = 0.02  # encoders pad frames, so 1920x1088 shows the same view as 1920x1080

_FRAME_SIZE = re.compile(r"@\s*([1-9]\d{0,5})\s*[xX]\s*([1-9]\d{0,5})\s*$")


def polygon_text(name: str, numbers: list[float]) -> str:
    """Return the text of a polygon, given x and y of each corner in turn, or two opposite corners of a rectangle."""
    if len(numbers) % 2 or not 4 <= len(numbers) <= 2 * MOST_CORNERS or not all(abs(n) < FARTHEST for n in numbers):
        raise TensorbgError(
            f"region {name!r} has {len(numbers):,} numbers; give pixels: left,top,right,bottom for a rectangle, "
            f"or x,y for each of 3 to {MOST_CORNERS:,} corners"
        )
    if len(numbers) == 4:
        left, top, right, bottom = numbers
        if (right == left) != (bottom == top):
            raise TensorbgError(
                f"region {name!r} is a line, and a region needs an area; give left,top,right,bottom, "
                "or count what crosses it with `tensorbg count --line`"
            )
        if right <= left or bottom <= top:
            raise TensorbgError(
                f"region {name!r} is an empty rectangle; give left,top,right,bottom, not a width and height. "
                "If it is a line, use `tensorbg count --line`"
            )
        numbers = [left, top, right, top, right, bottom, left, bottom]
    if max(map(abs, numbers)) <= 1:
        raise TensorbgError(f"region {name!r} seems to be in fractions of the frame; give pixels")
    return _points_text(numbers)


def line_text(name: str, numbers: list[float]) -> str:
    """Return the text of a line, given x and y of its two ends."""
    if len(numbers) > 4 and not len(numbers) % 2:
        raise TensorbgError(
            f"line {name!r} has {len(numbers) // 2} points, so it is a region; give its two ends as x1,y1,x2,y2, "
            "or use --region"
        )
    if len(numbers) != 4 or not all(abs(n) < FARTHEST for n in numbers) or numbers[:2] == numbers[2:]:
        raise TensorbgError(f"line {name!r} needs two different ends in pixels; write NAME=x1,y1,x2,y2")
    if max(map(abs, numbers)) <= 1:
        raise TensorbgError(f"line {name!r} seems to be in fractions of the frame; give pixels")
    return _points_text(numbers)


def line_ends(name: str, text: str, shape: tuple[int, int]) -> NDArray[np.float64]:
    """Return a line's ends as two rows of (x, y) in frames of `shape`. Raises if no part of it is in the frame."""
    ends = _points(text) * scale_to(f"line {name!r}", text, shape)
    along = np.linspace(ends[0], ends[1], 1000)
    if not ((along > 0) & (along < shape[::-1])).all(axis=1).any():
        raise TensorbgError(f"line {name!r} is outside the frame, which is {shape[1]}x{shape[0]}; give x before y")
    return ends


def scale_to(what: str, text: str, shape: tuple[int, int]) -> NDArray[np.float64]:
    """Return the factors for x and y from the frames that `text` was drawn on to frames of `shape` (height, width).

    Raises `TensorbgError`, which calls the drawing `what`, if their proportions differ.
    """
    drawn = drawn_size(text) or shape
    if not same_proportions(drawn, shape):
        raise TensorbgError(
            f"{what} was drawn on frames of {drawn[1]}x{drawn[0]} and cannot be scaled to "
            f"{shape[1]}x{shape[0]}, which has other proportions; draw it on a frame of this size, "
            f"and end a list of corners with @{shape[1]}x{shape[0]}"
        )
    return np.divide(shape[::-1], drawn[::-1])


def mask_text(mask: Mask) -> str:
    """Return the text of a painted region, given its pixels (y, x)."""
    packed = base64.b64encode(zlib.compress(np.packbits(mask).tobytes())).decode()
    return f"{PACKED}{mask.shape[1]}x{mask.shape[0]} {packed}"


def drawn_on(text: str, shape: tuple[int, int]) -> str:
    """Record that a polygon was drawn on frames of `shape` (height, width).

    A text that already has a size, a painted region and an empty text are returned unchanged.
    """
    if not text or drawn_size(text):
        return text
    return f"{text} @{shape[1]}x{shape[0]}"


def drawn_size(text: str) -> tuple[int, int] | None:
    """Return the (height, width) of the frames that a region was drawn on, if its text states it."""
    if not text.startswith(PACKED):
        return split_frame_size(text)[1]
    width, height = text.split()[1].split("x")
    return int(height), int(width)


def split_frame_size(text: str) -> tuple[str, tuple[int, int] | None]:
    """Split a polygon's text into its corners and the (height, width) that it was drawn on, if it states one."""
    found = _FRAME_SIZE.search(text)
    return (text[: found.start()].rstrip(), (int(found[2]), int(found[1]))) if found else (text, None)


def same_proportions(one: tuple[int, int], other: tuple[int, int]) -> bool:
    """Whether frames of these two shapes can show the same view."""
    return abs(one[1] * other[0] / (one[0] * other[1]) - 1) <= PROPORTION_TOLERANCE


def corners(text: str, shape: tuple[int, int] | None = None) -> NDArray[np.float64] | None:
    """Return a polygon's corners as rows of (x, y), scaled to frames of `shape` if given. None for a painted region."""
    if text.startswith(PACKED):
        return None
    points, drawn = _points(text), drawn_size(text)
    return points * shape[::-1] / drawn[::-1] if shape and drawn else points


def zone_mask(name: str, text: str, shape: tuple[int, int]) -> Mask:
    """Return the pixels (y, x) of a region in frames of `shape` (height, width).

    Raises `TensorbgError`, with the region's `name`, if it holds no pixel or was drawn on frames of other proportions.
    """
    scale_to(f"region {name!r}", text, shape)
    points = corners(text, shape)
    mask = _unpack_mask(text, drawn_size(text) or shape, shape) if points is None else _fill_polygon(points, shape)
    if not mask.any():
        raise TensorbgError(
            f"region {name!r} holds no pixel of the frame, which is {shape[1]}x{shape[0]}; give x before y"
        )
    return mask


def outside(regions: dict[str, str], shape: tuple[int, int]) -> Mask:
    """Return the pixels (y, x) of frames of `shape` that are in none of `regions`, which maps names to texts."""
    rest = np.ones(shape, np.bool_)
    for name, text in regions.items():
        rest &= ~zone_mask(name, text, shape)
    return rest


def blanked_pixels(ignored: dict[str, str], shape: tuple[int, int]) -> Mask:
    """Return the (height, width) mask of the ignored regions and a margin around them."""
    from scipy.ndimage import maximum_filter  # It is slow to import, and questions about tracks do not need it.

    return maximum_filter(~outside(ignored, shape), 2 * BLANK_MARGIN + 1)


def _points_text(numbers: list[float]) -> str:
    return " ".join(f"{x:.10g},{y:.10g}" for x, y in zip(numbers[::2], numbers[1::2], strict=True))


def _points(text: str) -> NDArray[np.float64]:
    return np.array(re.findall(NUMBER, split_frame_size(text)[0]), float).reshape(-1, 2)


def _fill_polygon(points: NDArray[np.float64], shape: tuple[int, int]) -> Mask:
    """A pixel is inside if an odd number of edges lie to the left of its centre. (0, 0) is the frame's corner."""
    crossings = np.zeros((shape[0], shape[1] + 1), np.bool_)
    for (x0, y0), (x1, y1) in zip(points, np.roll(points, -1, axis=0), strict=True):
        first, stop = np.ceil(np.sort([y0, y1]) - 0.5).clip(0, shape[0]).astype(int)
        if first < stop:
            rows = np.arange(first, stop)
            x = x0 + (rows + 0.5 - y0) * (x1 - x0) / (y1 - y0)
            crossings[rows, np.ceil(x - 0.5).clip(0, shape[1]).astype(int)] ^= True
    return np.logical_xor.accumulate(crossings, axis=1)[:, :-1]


def _unpack_mask(text: str, drawn: tuple[int, int], shape: tuple[int, int]) -> Mask:
    """Decode a painted region, and scale it to `shape` by the nearest pixel."""
    (height, width), packed = drawn, text.split()[2]
    bits = np.unpackbits(np.frombuffer(zlib.decompress(base64.b64decode(packed)), np.uint8), count=width * height)
    rows, columns = ((2 * np.arange(new) + 1) * old // (2 * new) for new, old in zip(shape, drawn, strict=True))
    return bits.view(np.bool_).reshape(height, width)[np.ix_(rows, columns)]
