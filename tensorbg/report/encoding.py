"""Pictures as data: addresses."""

import base64
from typing import cast

import av
import numpy as np
from av.video.codeccontext import VideoCodecContext

from tensorbg_core.footage import Bytes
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
    encoder = cast(VideoCodecContext, av.CodecContext.create(codec, "w"))
    encoder.height, encoder.width, encoder.pix_fmt = frame.height, frame.width, layout
    encoder.thread_count, encoder.qmin, encoder.qmax = 1, QUANTISER, QUANTISER
    content = b"".join(map(bytes, encoder.encode(frame) + encoder.encode(None)))
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
