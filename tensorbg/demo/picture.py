"""The demo's picture: a frame, its structure tensor and its mask, side by side."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation

from tensorbg_core.footage import Bytes

GAP = 6  # pixels between panels
OUTLINE = (255, 255, 255)


def picture(frame: Bytes, tensor: NDArray[np.float32], mask: NDArray[np.bool_]) -> Bytes:
    """Join a (height, width, 3) frame, its tensor field at full size and its mask into one RGB image."""
    gap = np.full((len(frame), GAP, 3), 255)
    return np.hstack([frame, gap, _edges(tensor), gap, _spotlight(frame, mask)]).astype(np.uint8)


def _edges(tensor: NDArray[np.float32]) -> NDArray[np.floating]:
    """Draw the gradient block of the tensor, with its direction as hue and its anisotropy as brightness."""
    xx, xy, yy = tensor[..., 0], tensor[..., 1], tensor[..., 5]
    strength = np.hypot(xx - yy, 2 * xy) ** 0.35
    hue = np.arctan2(2 * xy, xx - yy)[..., None] + np.array([0.6, -1.2, 3.4])
    brightness = (strength / np.quantile(strength, 0.97)).clip(max=1)[..., None]
    return 12 + 243 * brightness * (0.6 + 0.4 * np.cos(hue))


def _spotlight(frame: Bytes, mask: NDArray[np.bool_]) -> NDArray[np.floating]:
    shown = np.where(mask[..., None], frame, frame.mean(axis=-1, keepdims=True) * np.array([0.2, 0.23, 0.3]))
    shown[binary_dilation(mask) & ~mask] = OUTLINE
    return shown
