"""Named parts of the picture, as the text that settings and stores hold: a polygon's corners, or a packed mask."""

import base64
import re
import zlib

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.errors import TensorbgError

Mask = NDArray[np.bool_]

PACKED = "mask "
MOST_CORNERS = 10_000
FARTHEST = 1e6  # pixels from the frame's corner
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def polygon_text(name: str, numbers: list[float]) -> str:
    """From x and y of each corner in turn, or from two opposite corners of a rectangle."""
    if len(numbers) % 2 or not 4 <= len(numbers) <= 2 * MOST_CORNERS or not all(abs(n) < FARTHEST for n in numbers):
        raise TensorbgError(
            f"region {name!r} has {len(numbers):,} numbers; give pixels: left,top,right,bottom for a rectangle, "
            f"or x,y for each of 3 to {MOST_CORNERS:,} corners"
        )
    if len(numbers) == 4:
        left, top, right, bottom = numbers
        if right <= left or bottom <= top:
            raise TensorbgError(
                f"region {name!r} is an empty rectangle; give left,top,right,bottom, not a width and height"
            )
        numbers = [left, top, right, top, right, bottom, left, bottom]
    if max(map(abs, numbers)) <= 1:
        raise TensorbgError(f"region {name!r} seems to be in fractions of the frame; give pixels")
    return " ".join(f"{x:.10g},{y:.10g}" for x, y in zip(numbers[::2], numbers[1::2], strict=True))


def mask_text(mask: Mask) -> str:
    packed = base64.b64encode(zlib.compress(np.packbits(mask).tobytes())).decode()
    return f"{PACKED}{mask.shape[1]}x{mask.shape[0]} {packed}"


def corners(text: str) -> NDArray[np.float64] | None:
    """(x, y) of each, or None for a mask."""
    return None if text.startswith(PACKED) else np.array(re.findall(NUMBER, text), float).reshape(-1, 2)


def zone_mask(name: str, text: str, shape: tuple[int, int]) -> Mask:
    """The pixels of a zone in frames of `shape`."""
    points = corners(text)
    mask = _unpacked(name, text, shape) if points is None else _filled(points, shape)
    if not mask.any():
        raise TensorbgError(
            f"region {name!r} holds no pixel of the frame, which is {shape[1]}x{shape[0]}; give x before y"
        )
    return mask


def outside(zones: dict[str, str], shape: tuple[int, int]) -> Mask:
    """The pixels that are in none of the zones."""
    rest = np.ones(shape, np.bool_)
    for name, text in zones.items():
        rest &= ~zone_mask(name, text, shape)
    return rest


def _filled(points: NDArray[np.float64], shape: tuple[int, int]) -> Mask:
    """A pixel is inside if an odd number of edges lie to the left of its centre. (0, 0) is the frame's corner."""
    crossings = np.zeros((shape[0], shape[1] + 1), np.bool_)
    for (x0, y0), (x1, y1) in zip(points, np.roll(points, -1, axis=0), strict=True):
        first, stop = np.ceil(np.sort([y0, y1]) - 0.5).clip(0, shape[0]).astype(int)
        if first < stop:
            rows = np.arange(first, stop)
            x = x0 + (rows + 0.5 - y0) * (x1 - x0) / (y1 - y0)
            crossings[rows, np.ceil(x - 0.5).clip(0, shape[1]).astype(int)] ^= True
    return np.logical_xor.accumulate(crossings, axis=1)[:, :-1]


def _unpacked(name: str, text: str, shape: tuple[int, int]) -> Mask:
    """One that was drawn on a smaller or larger picture of the scene is scaled."""
    _, size, packed = text.split()
    width, height = map(int, size.split("x"))
    if abs(width * shape[0] / (height * shape[1]) - 1) > 0.02:
        raise TensorbgError(
            f"the image of region {name!r} is {size} and the frames are {shape[1]}x{shape[0]}; draw it on a frame"
        )
    bits = np.unpackbits(np.frombuffer(zlib.decompress(base64.b64decode(packed)), np.uint8), count=width * height)
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new) for new, old in zip(shape, (height, width), strict=True)
    )
    return bits.view(np.bool_).reshape(height, width)[np.ix_(rows, columns)]
