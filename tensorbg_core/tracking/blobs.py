"""Blobs: the connected pieces of foreground in each frame, which are all that the linker sees of the footage."""

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.footage import Bytes, Frame
from tensorbg_core.image.components import Components
from tensorbg_core.image.packed_masks import Mask
from tensorbg_core.image.structure_tensor import COMPONENTS, StructureTensor
from tensorbg_core.image.tiles import Box
from tensorbg_core.simd.compiler import kernel
from tensorbg_core.tracking.columns import Integers

BLOB = np.dtype(
    [
        ("index", "<i4"),  # of its frame, along the store's time axis
        ("box", "<i4", 4),  # left, top, right and bottom, the last two excluded
        ("area", "<i4"),
        ("log_tensor", "<f2", len(COMPONENTS)),  # NaN where it was not measured
        ("familiar", "<f2"),  # the share of it that other clips show to be scenery; NaN likewise
    ]
)
Blobs = NDArray[np.void]
LogTensors = NDArray[np.float32]
Shares = NDArray[np.float32]

MOST_BLOBS = 200  # in a frame. Beyond these it is full of specks, and the smallest are left out.
TENSOR_EVERY = 5  # frames
TENSOR = StructureTensor(sigma=0.7, epsilon=100)  # the same for every store, so that their tracks can be compared
THUMBNAIL = 14  # pixels to which both sides of a blob are scaled, so that its tensor does not change with distance
PADDED = THUMBNAIL + 2 * TENSOR.reach
STRIDE = 2  # between the thumbnail's pixels that get a tensor
LUMA_BLACK, NO_CHROMA = 16, 128
RGB_OF_YUV = np.array([[1.164, 0, 1.596], [1.164, -0.392, -0.813], [1.164, 2.017, 0]])  # ITU-R BT.601


def find_blobs(
    index: int, pieces: Components, log_tensors: LogTensors | None = None, familiar: Shares | None = None
) -> Blobs:
    """List the blobs of the frame with this index, given the components of its mask.

    `log_tensors` are their `mean_log_tensors`, and `familiar` are the `blob_shares` of scenery that other clips know.
    """
    kept = _largest(pieces)
    blobs = np.empty(len(kept), BLOB)
    blobs["index"], blobs["box"], blobs["area"] = index, pieces.boxes()[kept], pieces.areas[kept]
    blobs["log_tensor"] = np.nan if log_tensors is None else log_tensors
    blobs["familiar"] = np.nan if familiar is None else familiar
    return blobs


def blob_shares(mask: Mask, marked: Mask) -> Shares:
    """Return for each blob of a mask the share of its pixels that are `marked`."""
    pieces = Components(mask)
    kept = _largest(pieces)
    return (pieces.sums(marked) / pieces.areas)[kept].astype(np.float32)


def mean_log_tensors(frame: Frame, mask: Mask, hidden: Mask | None = None) -> LogTensors:
    """Describe each blob of a frame's mask by the Log-Euclidean mean of the structure tensors of its thumbnail.

    Returns the means' logarithms as (blobs, 15), scaled so that plain distances between them are Log-Euclidean.
    Only foreground pixels that are not `hidden` are read, and a blob with none of those gets NaN.
    """
    pieces = Components(mask)
    kept = _largest(pieces)
    if not len(boxes := pieces.boxes()[kept]):
        return np.empty((0, len(COMPONENTS)), np.float32)
    picture, used = np.empty((PADDED, len(boxes), PADDED, 3), np.uint8), np.empty((PADDED, len(boxes), PADDED), bool)
    _thumbnails(*frame.yuv(), mask if hidden is None else mask & ~hidden, boxes, picture, used)
    points = Box(0, 0, PADDED, len(boxes) * PADDED).sampled(STRIDE)
    logs = TENSOR.log_field(picture.reshape(PADDED, -1, 3), points, STRIDE)
    weights = used[::STRIDE, :, ::STRIDE]
    sums = (logs.reshape(-1, *weights.shape) * weights).sum(axis=1, dtype=np.float64).sum(axis=2)
    with np.errstate(invalid="ignore"):
        return (sums / weights.sum(axis=(0, 2))).T.astype(np.float32)


def _largest(pieces: Components) -> Integers:
    """Return the rising numbers of the components that are blobs: all, or the largest of too many."""
    return np.sort(np.argsort(-pieces.areas, kind="stable")[:MOST_BLOBS])


@kernel
def _thumbnails(luma: Bytes, blue: Bytes, red: Bytes, mask: Mask, boxes: Integers, rgb: Bytes, used: Mask) -> None:
    """Sample each box into `rgb`, which is (row, blob, column, 3), and mark the samples of foreground as `used`.

    The others, and the padding, get the blob's mean colour, so that the scene around it has no part in its tensors.
    """
    pad = (PADDED - THUMBNAIL) // 2
    for blob in range(len(boxes)):
        left, top, right, bottom = boxes[blob, 0], boxes[blob, 1], boxes[blob, 2], boxes[blob, 3]
        used[:, blob] = False
        for channel in range(3):
            of_luma, of_blue, of_red = RGB_OF_YUV[channel, 0], RGB_OF_YUV[channel, 1], RGB_OF_YUV[channel, 2]
            total = count = 0
            for row in range(THUMBNAIL):
                y = top + (2 * row + 1) * (bottom - top) // (2 * THUMBNAIL)
                for column in range(THUMBNAIL):
                    x = left + (2 * column + 1) * (right - left) // (2 * THUMBNAIL)
                    if mask[y, x]:
                        value = of_luma * (np.int64(luma[y, x]) - LUMA_BLACK)
                        value += of_blue * (np.int64(blue[y // 2, x // 2]) - NO_CHROMA)
                        value += of_red * (np.int64(red[y // 2, x // 2]) - NO_CHROMA)
                        level = min(max(int(value), 0), 255)
                        rgb[pad + row, blob, pad + column, channel], used[pad + row, blob, pad + column] = level, True
                        total, count = total + level, count + 1
            for row in range(PADDED):
                for column in range(PADDED):
                    if not used[row, blob, column]:
                        rgb[row, blob, column, channel] = total // max(count, 1)
