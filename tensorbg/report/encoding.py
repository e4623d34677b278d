"""Pictures as data: addresses."""

import base64

import av
import numpy as np

from tensorbg_core.footage import Bytes
from tensorbg_storage.footage.images import encoded
from tensorbg_storage.footage.pictures import from_pixels

QUANTISER = 5  # of JPEG: some 6 kB for a thumbnail


def fitted(rgb: Bytes, width: int, height: int) -> Bytes:
    """As large as fits, in its own proportions."""
    scale = min(height / rgb.shape[0], width / rgb.shape[1])
    height, width = (max(round(size * scale), 2) for size in rgb.shape[:2])
    return np.array(from_pixels(rgb).reformat(width, height, interpolation="BICUBIC").to_ndarray())


def jpeg(rgb: Bytes) -> str:
    return _address(from_pixels(rgb), "mjpeg", "yuvj420p", "jpeg")


def png(rgba: Bytes) -> str:
    return _address(av.VideoFrame.from_ndarray(rgba, "rgba"), "png", "rgba", "png")


def _address(frame: av.VideoFrame, codec: str, layout: str, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(encoded(frame, codec, layout, QUANTISER)).decode()}"
