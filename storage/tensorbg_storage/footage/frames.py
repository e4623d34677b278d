"""Decoded pictures, and their conversion to upright RGB or YUV."""

import threading
from typing import NamedTuple, cast

import numpy as np
from av import VideoFrame
from av.sidedata.sidedata import SideDataContainer
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter

from tensorbg_core.errors import TensorbgError
from tensorbg_core.footage import Bytes

Shape = tuple[int, int]

MAX_PIXELS = 8192 * 4320
TOO_LARGE = "the limit is 8K (8192x4320), so scale it down first"
# Decoders apply their limit to the padded size, so theirs has a margin.
DECODER_LIMIT = {"max_pixels": str((8192 + 128) * (4320 + 128))}

# The values of AVColorSpace that the scaler accepts. Cameras also write reserved ones.
_KNOWN_MATRICES = frozenset({0, 1, 2, 4, 5, 6, 7, 9})
_UNSPECIFIED_MATRIX = 2
# These flags give JPEG images the colours that image viewers show. They are too slow to use for video.
_AS_LIBJPEG = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


def size_text(shape: Shape) -> str:
    return f"{shape[1]}x{shape[0]}"


def check_size(name: object, shape: Shape) -> None:
    if shape[0] * shape[1] > MAX_PIXELS:
        raise TensorbgError(f"{name} has frames of {size_text(shape)}; {TOO_LARGE}")


class Orientation(NamedTuple):
    """The steps that turn a stored picture upright: a transposition, then flips."""

    transpose: bool = False
    flip_y: bool = False
    flip_x: bool = False

    @classmethod
    def of(cls, frame: VideoFrame) -> "Orientation":
        """Read the frame's display matrix, which shows the point (x, y) at (a·x + c·y, b·x + d·y)."""
        # Not `frame.side_data`, which ties the frame into a reference cycle and so delays freeing it.
        matrix = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]  # the stub lacks __init__
        if matrix is None:
            return cls()
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        return cls(False, d < 0, a < 0) if abs(a) >= abs(b) else cls(True, b < 0, c < 0)

    def turned(self, shape: Shape) -> Shape:
        return (shape[1], shape[0]) if self.transpose else shape

    def apply(self, pixels: Bytes) -> Bytes:
        if not any(self):
            return pixels
        pixels = pixels.swapaxes(0, 1) if self.transpose else pixels
        return np.ascontiguousarray(pixels[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1])


UPRIGHT = Orientation()


class _Scalers(threading.local):
    """A scaler is slow to set up and unsafe to share, so each thread keeps one for each target."""

    def __init__(self) -> None:
        self.rgb = VideoReformatter()
        self.yuv = VideoReformatter()


_scalers = _Scalers()


class Picture:
    """A decoded frame, to be shown upright at `shape`."""

    __slots__ = ("_frame", "_height", "_orientation", "_still", "_width")
    valid = True

    def __init__(
        self, frame: VideoFrame, shape: Shape, orientation: Orientation = UPRIGHT, still: bool = False
    ) -> None:
        if frame.colorspace not in _KNOWN_MATRICES:
            frame.colorspace = _UNSPECIFIED_MATRIX
        self._frame, self._still = frame, still
        self._orientation = orientation
        self._height, self._width = orientation.turned(shape)

    def rgb(self) -> Bytes:
        return self._orientation.apply(cast(Bytes, self._as_rgb().to_ndarray()))

    def yuv(self) -> tuple[Bytes, Bytes, Bytes]:
        y, u, v = (self._orientation.apply(_view(plane)) for plane in self._as_yuv().planes)
        return y, u, v

    def _as_rgb(self) -> VideoFrame:
        flags = _AS_LIBJPEG if self._frame.format.name.startswith("yuvj") and self._still else None
        return _scalers.rgb.reformat(self._frame, self._width, self._height, "rgb24", interpolation=flags, threads=1)

    def _as_yuv(self) -> VideoFrame:
        frame, matrix = self._frame, None
        layout = frame.format.name
        fits = frame.width == self._width and frame.height == self._height
        if layout == "yuv420p" and fits and frame.color_range != ColorRange.JPEG:
            return frame
        if not layout.startswith(("yu", "uy", "nv")):
            # Convert through RGB, so that equal pictures give equal planes whether stored as grey, palette or colour.
            # A new frame drops the tags, such as the siting of chroma, which would change them too.
            frame, matrix = from_pixels(cast(Bytes, self._as_rgb().to_ndarray())), Colorspace.ITU601
        return _scalers.yuv.reformat(
            frame,
            self._width,
            self._height,
            "yuv420p",
            dst_colorspace=matrix,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )


class Damaged:
    """Stands in for a frame that could not be decoded. It is black, so that no value depends on the damage."""

    valid = False

    def __init__(self, shape: Shape) -> None:
        self._shape = shape

    def rgb(self) -> Bytes:
        return np.zeros((*self._shape, 3), np.uint8)

    def yuv(self) -> tuple[Bytes, Bytes, Bytes]:
        half = (self._shape[0] + 1) // 2, (self._shape[1] + 1) // 2
        return np.full(self._shape, 16, np.uint8), np.full(half, 128, np.uint8), np.full(half, 128, np.uint8)


def from_pixels(pixels: Bytes) -> VideoFrame:
    """A frame with the pixels of a (height, width, 3) or (height, width) array."""
    return VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24" if pixels.ndim == 3 else "gray")


def fitted(pixels: Bytes, width: int, height: int) -> Bytes:
    """Scale a picture to the largest size that fits in `width` by `height` pixels, keeping its proportions."""
    scale = min(height / pixels.shape[0], width / pixels.shape[1])
    height, width = (max(round(size * scale), 2) for size in pixels.shape[:2])
    way = "AREA" if scale < 1 else "BICUBIC"
    return np.array(from_pixels(pixels).reformat(width, height, interpolation=way).to_ndarray(), np.uint8)


def _view(plane: VideoPlane) -> Bytes:
    rows = np.frombuffer(cast(bytes, plane), np.uint8).reshape(plane.height, -1)
    rows.flags.writeable = False  # the decoder predicts later frames from this memory
    return rows[:: 1 if plane.line_size > 0 else -1, : plane.width]
