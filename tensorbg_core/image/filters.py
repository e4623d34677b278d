"""Shrinking, blurring and enlarging pictures. Beyond its border a picture repeats its edge."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.footage import Bytes
from tensorbg_core.image import filter_kernels as filters
from tensorbg_core.image.feature_kernels import Floats

WORD_SIZES = 2, 4, 8  # bytes that the processor can take as one number


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Return a contiguous, read-only view. numba would compile a kernel again for each other kind of array."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view


def _block_sums(
    picture: NDArray[Any], size: int, scale: float, offset: float, out: NDArray[Any], doubled: bool = False
) -> None:
    fits = picture.dtype == np.uint8 and size <= 16  # 16-bit sums cannot overflow then, and are faster
    length = max(picture.shape[-1] << doubled, out.shape[-1] * size)
    lines = np.empty((2, length), np.uint16 if fits else np.float32)
    planes, outs = (picture, out) if picture.ndim == 3 else (picture[None], out[None])
    filters.block_sums(frozen(planes), int(doubled), size, scale, offset, lines, outs)


def shrink(picture: NDArray[Any], size: int, out: Floats | None = None) -> Floats:
    """The mean of each square of `size` pixels, for (rows, columns) or (planes, rows, columns)."""
    if out is None:
        out = np.empty((*picture.shape[:-2], -(-picture.shape[-2] // size), -(-picture.shape[-1] // size)), np.float32)
    _block_sums(picture, size, 1 / size**2, 0.0, out)
    return out


def shrink_bytes(picture: Bytes, size: int, out: Bytes, doubled: bool = False) -> None:
    """Fill `out` with the rounded means of squares of `size` pixels. If `doubled`, a value stands for 2x2 pixels."""
    if size == 1 and not doubled:
        out[:] = picture[..., : out.shape[-2], : out.shape[-1]]
    elif size in WORD_SIZES and not doubled and _is_tiled(picture, size, out):
        filters.word_means(frozen(picture).view(f"u{size}"), out)
    else:
        _block_sums(picture, size, 1 / size**2, 0.5, out, doubled)


def _is_tiled(picture: Bytes, size: int, out: Bytes) -> bool:
    """Tell whether one plane is made of whole squares, and is wide enough for `word_means`."""
    return picture.shape == (len(out) * size, out.shape[-1] * size) and out.shape[-1] >= filters.WORD_RUN


def load_word_kernels() -> None:
    """Call the kernels that tiny pictures do not reach."""
    for size in WORD_SIZES:
        shrink_bytes(
            np.zeros((size, size * filters.WORD_RUN), np.uint8), size, np.empty((1, filters.WORD_RUN), np.uint8)
        )


def count_blocks(counts: NDArray[Any], size: int) -> Floats:
    """Sum each square of `size` pixels of a mask, or of an array of counts. Squares at the border may be partial."""
    counts = counts.view(np.uint8) if counts.dtype == np.bool_ else counts
    out = np.empty([-(-length // size) for length in counts.shape], np.float32)
    if any(beyond := [-length % size for length in counts.shape]):
        whole, counts = counts, np.zeros(np.add(counts.shape, beyond), counts.dtype)
        counts[: len(whole), : whole.shape[1]] = whole
    _block_sums(counts, size, 1.0, 0.0, out)
    return out


def blur(picture: NDArray[Any], radius: int) -> Floats:
    """The mean of the square within `radius` of each pixel, for (rows, columns) or (rows, columns, depth)."""
    rows = np.ascontiguousarray(picture, np.float32).reshape(len(picture), -1)
    depth, out = rows.shape[1] // picture.shape[1], np.empty_like(rows)
    filters.box_means(rows, radius, depth, np.empty(rows.shape[1] + 2 * radius * depth, np.float32), out)
    return out.reshape(picture.shape)


def dilate(mask: NDArray[np.bool_], radius: int) -> NDArray[np.bool_]:
    """Grow a (rows, columns) mask by `radius` pixels to each side. SciPy's dilation takes many times as long."""
    row = mask.shape[1] + radius
    padded = np.zeros((len(mask) + 2 * radius + 2, row), np.bool_)
    padded[radius : radius + len(mask), radius:] = mask
    flat = padded.ravel()  # NumPy is far faster on one long run than on many rows
    for step in (1, row) * (2 * radius):
        flat = flat[:-step] | flat[step:]
    return flat[: len(mask) * row].reshape(-1, row)[:, : mask.shape[1]].copy()


def erode(mask: NDArray[np.bool_], radius: int) -> NDArray[np.bool_]:
    """Shrink a (rows, columns) mask by `radius` pixels from each side, but not from the border of the picture."""
    return ~dilate(~mask, radius)


def enlarge(cells: NDArray[np.bool_], stride: int, shape: tuple[int, ...], shift: int = 0) -> NDArray[np.bool_]:
    """Make a mask of `shape` from one of cells. Pixel p gets the label of cell (p + shift) // stride, or the last."""
    if stride == 1:
        return cells
    if shift:
        cells = np.pad(cells, ((0, 1), (0, 1)), "edge")
    if stride in WORD_SIZES:  # widening each byte is ten times as fast as repeating it
        wide = np.multiply(cells, int("01" * stride, 16), dtype=f"u{stride}", order="C").view(np.bool_)
    else:
        wide = cells.repeat(stride, axis=1)
    return wide[:, shift : shift + shape[1]].repeat(stride, axis=0)[shift : shift + shape[0]]
