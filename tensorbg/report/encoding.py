"""Pictures as data: addresses."""

import base64

import av

from tensorbg_core.footage import Bytes
from tensorbg_storage.footage.frames import from_pixels
from tensorbg_storage.footage.images import encoded

QUANTISER = 5  # of JPEG: some 6 kB for a thumbnail


def jpeg(rgb: Bytes) -> str:
    return _address(from_pixels(rgb), "mjpeg", "yuvj420p", "jpeg")


def png(rgba: Bytes) -> str:
    return _address(av.VideoFrame.from_ndarray(rgba, "rgba"), "png", "rgba", "png")


def _address(frame: av.VideoFrame, codec: str, layout: str, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(encoded(frame, codec, layout, QUANTISER)).decode()}"
