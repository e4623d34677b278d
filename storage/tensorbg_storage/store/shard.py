"""Writing everything that belongs to the frames of one shard, and reading it back."""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.detector import Result
from tensorbg_core.image.components import Components
from tensorbg_core.image.run_kernels import count_squares
from tensorbg_core.tracking.blobs import BLOB, find_blobs
from tensorbg_storage.backends.folder import RECEIPTS, Folder
from tensorbg_storage.store.mask_files import MaskFiles
from tensorbg_storage.store.receipts import Receipt, standing_key, write_receipt
from tensorbg_storage.store.schema import CHUNK_FRAMES, SHARD_FRAMES, Layout, MemoryArray
from tensorbg_storage.store.snapshots import decode_snapshots, encode_snapshots, snapshots_key

# The compressed size of a mask of which a quarter is pure noise. A busy scene takes a hundredth of this.
WORST_BYTES_A_PIXEL = 0.05
BLOBS = f"{RECEIPTS}/blobs"


def blobs_key(shard: range) -> str:
    """The file that lists a shard's blobs, so that tracking need not read its masks."""
    return f"{BLOBS}/{shard.start:010}"


def shard_memory(layout: Layout) -> int:
    """The most bytes that `write_shard` holds, beyond the frame that it is given."""
    area, block = layout.shape[0] * layout.shape[1], layout.mask_block[0] * layout.mask_block[1]
    encoded = WORST_BYTES_A_PIXEL * min(SHARD_FRAMES, layout.count)
    # The compressor reserves room for a whole chunk, and the encoded chunks are held twice while they are joined.
    return int(CHUNK_FRAMES * (area + block) + 2 * encoded * area) + 2 * layout.field_bytes


def write_shard(
    folder: Folder, layout: Layout, shard: range, results: Iterable[Result], check: Callable[[], None] | None = None
) -> Receipt:
    """Store one result for each frame of `shard`, then the receipt. `check` may raise to prevent any write."""
    checksums: dict[str, int] = {}

    def write(files: Mapping[str, memoryview]) -> None:
        folder.write(files, check=check)
        checksums.update({key: zlib.crc32(content) for key, content in files.items()})

    masks, summaries = MaskFiles(layout, shard), Summaries(layout, shard)
    arrays = {name: MemoryArray(layout, name) for name in ("valid", "foreground_fraction", *layout.fields)}
    valid, blobs, snapshots = np.zeros(len(shard), bool), [np.empty(0, BLOB)], {}
    standing: dict[int, list[list[int]]] = {}
    for frame, result in zip(shard, results, strict=True):
        if result.frame != frame:
            raise ValueError(f"got the result of frame {result.frame} in place of frame {frame}")
        valid[frame - shard.start] = result.valid
        pieces = Components(result.mask)
        masks.add(frame, pieces.runs)
        if pieces.count:
            summaries.add(frame, pieces)
            if result.valid:
                blobs.append(find_blobs(frame, pieces, result.blob_tensors, result.familiar))
        if result.standing is not None:
            standing[frame] = result.standing.astype(int).tolist()
        if result.snapshot is not None:
            snapshots[frame] = result.snapshot
        for name, field in result.fields.items():
            arrays[name].array[frame // layout.tensor_every] = field
            write(arrays[name].take())

    foreground = summaries.foreground()
    arrays["valid"].array[shard.start : shard.stop] = valid
    arrays["foreground_fraction"].array[shard.start : shard.stop] = foreground / np.prod(layout.shape)
    files = masks.files() | summaries.take() | arrays["valid"].take() | arrays["foreground_fraction"].take()
    if standing:
        files[standing_key(shard)] = memoryview(json.dumps(standing).encode())
    if snapshots:
        files[snapshots_key(shard)] = memoryview(encode_snapshots(snapshots))
    write(files | {blobs_key(shard): memoryview(zlib.compress(np.concatenate(blobs).tobytes(), 1))})
    # Files of zeros are not stored, so one that an earlier attempt left may not have been written over.
    sparse = ["mask"] if foreground.any() else ["mask", "foreground_count", "heat"]
    present = (key for name in sparse for key in folder.keys(f"{name}/c/{shard.start // SHARD_FRAMES}"))
    if stale := [key for key in present if key not in checksums] + _stale_snapshots(folder, shard, checksums):
        replace(folder, guard=check or folder.guard).remove(*stale)
    receipt = Receipt(shard.start, shard.stop, int((~valid).sum()), int(foreground.sum()), checksums)
    write_receipt(folder, receipt, check)
    return receipt


def _stale_snapshots(folder: Folder, shard: range, written: Mapping[str, int]) -> list[str]:
    key = snapshots_key(shard)
    return [key] if key not in written and folder.has(key) else []


def decode_shard(layout: Layout, frames: range, files: Mapping[str, bytes]) -> Iterator[Result]:
    """The results of the first `frames` of a shard, from its files. What has no file reads as background, or NaN."""
    arrays = {name: MemoryArray(layout, name, files).array for name in ("valid", "mask", *layout.fields)}
    snapshots = decode_snapshots(files[key]) if (key := snapshots_key(frames)) in files else {}
    for start in frames[::CHUNK_FRAMES]:
        chunk = np.s_[start : min(start + CHUNK_FRAMES, frames.stop)]
        for frame, (valid, mask) in enumerate(zip(arrays["valid"][chunk], arrays["mask"][chunk], strict=True), start):
            names = layout.fields if layout.fields and frame % layout.tensor_every == 0 else ()
            fields = {name: arrays[name][frame // layout.tensor_every] for name in names}
            yield Result(frame, bool(valid), mask, fields, snapshot=snapshots.get(frame))


class Summaries:
    """Adds up `foreground_count` and `heat`, which let queries pass over most masks."""

    def __init__(self, layout: Layout, shard: range) -> None:
        self._layout, self._shard = layout, shard
        self._counts = np.zeros((len(shard), *layout.every(layout.cell)), np.uint32)
        self._heat = np.zeros(layout.every(layout.block), np.uint32)

    def add(self, frame: int, pieces: Components) -> None:
        """Count the foreground of a frame, given the components of its mask."""
        layout = self._layout
        count_squares(pieces.runs, layout.shape[1], layout.block, self._heat)
        count_squares(pieces.runs, layout.shape[1], layout.cell, self._counts[frame - self._shard.start])

    def foreground(self) -> NDArray[np.int64]:
        """Return the number of foreground pixels in each frame."""
        return self._counts.sum(axis=(1, 2), dtype=np.int64)

    def take(self) -> dict[str, memoryview]:
        if not self._heat.any():
            return {}
        counts, heat = MemoryArray(self._layout, "foreground_count"), MemoryArray(self._layout, "heat")
        counts.array[self._shard.start : self._shard.stop] = self._counts.astype(np.uint16)
        heat.array[self._shard.start // SHARD_FRAMES] = self._heat
        return counts.take() | heat.take()
