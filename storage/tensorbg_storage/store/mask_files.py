"""Encoding the masks of one shard as the files of a sharded Zarr array.

Zarr's own writer copies each chunk twice and does so on one thread for the whole process, which would hold back a
machine with many cores. A file here follows Zarr's `sharding_indexed` codec: the compressed chunks, then the offset and
length of each as 64-bit integers, then a CRC-32C of those.
"""

import numpy as np
from numcodecs import CRC32C, Zstd

from tensorbg_core.image import run_kernels
from tensorbg_core.image.run_kernels import Runs
from tensorbg_storage.store.schema import CHUNK_FRAMES, SHARD_FRAMES, ZSTD_LEVEL, Layout

ABSENT = 2**64 - 1  # the offset and length of a chunk that is not stored, and so reads as False


class MaskFiles:
    """Takes the masks of a shard's frames in order, as runs of foreground. Its work grows with the foreground."""

    def __init__(self, layout: Layout, shard: range) -> None:
        self._shard, self._width = shard, layout.shape[1]
        grid = [-(-length // side) for length, side in zip(layout.shape, layout.mask_block, strict=True)]
        self._chunks = np.zeros((*grid, CHUNK_FRAMES, *layout.mask_block), np.bool_)
        self._occupied = np.zeros(grid, np.bool_)
        self._painted: dict[int, Runs] = {}  # by their place in the chunks
        self._encoded: dict[tuple[int, int], dict[int, bytes]] = {}  # by block, and then by place in the file

    def add(self, frame: int, runs: Runs) -> None:
        """Take the next frame's runs, which are those of `Components`."""
        slot = frame % CHUNK_FRAMES
        if len(runs):
            self._painted[slot] = runs.copy()
            run_kernels.paint_blocks(runs, self._width, slot, True, self._chunks, self._occupied)
        if slot == CHUNK_FRAMES - 1 or frame == self._shard[-1]:
            self._encode(frame % SHARD_FRAMES // CHUNK_FRAMES)

    def files(self) -> dict[str, memoryview]:
        """Return the finished files by their keys in the store. A block with no foreground has none."""
        number = self._shard.start // SHARD_FRAMES
        return {f"mask/c/{number}/{y}/{x}": _shard_file(chunks) for (y, x), chunks in sorted(self._encoded.items())}

    def _encode(self, place: int) -> None:
        for y, x in np.argwhere(self._occupied).tolist():
            self._encoded.setdefault((y, x), {})[place] = Zstd(ZSTD_LEVEL, checksum=True).encode(self._chunks[y, x])
        while self._painted:
            slot, runs = self._painted.popitem()
            run_kernels.paint_blocks(runs, self._width, slot, False, self._chunks, self._occupied)


def _shard_file(chunks: dict[int, bytes]) -> memoryview:
    index, offset = np.full((SHARD_FRAMES // CHUNK_FRAMES, 2), ABSENT, "<u8"), 0
    for place, content in chunks.items():
        index[place] = offset, len(content)
        offset += len(content)
    return memoryview(b"".join([*chunks.values(), bytes(CRC32C(location="end").encode(index))]))
