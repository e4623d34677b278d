"""A rough measure of motion, by which `preview` chooses a time to show."""

from functools import cache, partial

import numpy as np
from PIL import Image

from tensorbg_core.footage import Bytes, Frame
from tensorbg_core.regions import blanked_pixels

THUMBNAIL_SIZE = 160, 120  # a width and height that are enough to see motion
CHANGE = 20  # grey levels, well above noise
LIGHT_CHANGE_SHARE = 0.3  # A change in more of the picture than this is probably one of light.


class Thumbnailer:
    """Makes small grey pictures of frames, in which the ignored regions never change."""

    def __init__(self, ignored: dict[str, str]) -> None:
        self._blanked = cache(partial(blanked_pixels, ignored))

    def __call__(self, frame: Frame) -> Bytes:
        luma = frame.yuv()[0]
        visible = np.where(self._blanked(luma.shape), 0, luma)
        return np.asarray(Image.fromarray(visible).resize(THUMBNAIL_SIZE, Image.Resampling.BOX))


def changed_share(thumbnail: np.ndarray, other: np.ndarray) -> float:
    """Return the share of the pixels that differ. A change of light ranks below any real motion."""
    difference = thumbnail.astype(np.int16) - other
    share = float(np.mean(abs(difference - np.median(difference)) > CHANGE))
    return share if share < LIGHT_CHANGE_SHARE else share / 1000
