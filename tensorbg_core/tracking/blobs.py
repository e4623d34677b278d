"""Blobs: the connected pieces of foreground in each frame, which are all that the linker sees of the masks."""

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.image.components import Regions
from tensorbg_core.image.packed_masks import Mask
from tensorbg_core.image.structure_tensor import COMPONENTS
from tensorbg_core.tracking.columns import SIDES

BLOB = np.dtype(
    [
        ("index", "<i4"),  # of its frame, along the store's time axis
        *((side, "<i4") for side in SIDES),
        ("area", "<i4"),
        ("log_tensor", "<f2", len(COMPONENTS)),  # NaN where it was not measured
    ]
)
Blobs = NDArray[np.void]


def find_blobs(index: int, mask: Mask) -> Blobs:
    """List the blobs of the (rows, columns) mask of the frame with this index."""
    regions = Regions(mask)
    blobs = np.empty(regions.count, BLOB)
    blobs["index"], blobs["area"], blobs["log_tensor"] = index, regions.areas, np.nan
    for side, values in zip(SIDES, regions.boxes().T, strict=True):
        blobs[side] = values
    return blobs
