"""The variables of a store, and how they are divided into files. Any change here needs a new `FORMAT`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.buffer.cpu import Buffer
from zarr.codecs import ZstdCodec
from zarr.storage import MemoryStore, StorePath

from tensorbg_storage.backends.folder import SNAPSHOTS

FORMAT = 3
METADATA = "zarr.json"

SHARD_FRAMES = 300  # the frames that are written, receipted and published together
CHUNK_FRAMES = 20  # the frames that a reader must decompress to see one
ZSTD_LEVEL = 1  # the fastest levels are no faster on masks, and their files are twice as large
MASK_BLOCK = (540, 960)  # smaller blocks make a day of footage slow to open with Dask
FIELD_BLOCK = (270, 480)  # 8 MB of float32
COORDINATE_CHUNK = 2**17  # the coordinates are known in advance and always read whole

MASK = ("time", "y", "x")
FIELD = ("tensor_time", "tensor_y", "tensor_x", "component")
CELLS = ("time", "cell_y", "cell_x")
HEAT = ("heat_time", "heat_y", "heat_x")
GROWING = ("time", "tensor_time", "heat_time")

HEAT_SIDE = 480  # blocks along the longer side, at most
CELL_BLOCKS = 8  # blocks along the side of a cell; at 8K a cell's count still fits in 16 bits

# xarray opens a timedelta as plain integers unless it finds both of these.
NANOSECONDS = {"units": "nanoseconds", "dtype": "timedelta64[ns]"}
SINCE_1970 = {"long_name": "clock time", "units": "nanoseconds since 1970-01-01", "calendar": "proleptic_gregorian"}


class Variable(NamedTuple):
    dimensions: tuple[str, ...]
    dtype: str
    meaning: str
    attributes: dict[str, str] | None = None


VARIABLES = {
    "mask": Variable(MASK, "bool", "foreground", {"coordinates": "frame"}),
    "valid": Variable(("time",), "bool", "false for a damaged frame, whose mask is empty"),
    "foreground_fraction": Variable(("time",), "float32", "share of the frame that is foreground"),
    "time": Variable(("time",), "int64", "time from the start", NANOSECONDS),
    "frame": Variable(("time",), "int64", "number of the frame in the timeline"),
    "source": Variable(("time",), "int32", "place of the frame's file in the attribute `sources`"),
    "source_frame": Variable(("time",), "int64", "number of the frame in its file"),
    "y": Variable(("y",), "int32", "pixel row"),
    "x": Variable(("x",), "int32", "pixel column"),
    "foreground_count": Variable(CELLS, "uint16", "foreground pixels in each cell"),
    "cell_y": Variable(("cell_y",), "int32", "first pixel row of the cell"),
    "cell_x": Variable(("cell_x",), "int32", "first pixel column of the cell"),
    "heat": Variable(HEAT, "uint32", f"foreground pixels in each block, summed over {SHARD_FRAMES} frames"),
    "heat_time": Variable(("heat_time",), "int64", "time from the start", NANOSECONDS),
    "heat_y": Variable(("heat_y",), "int32", "first pixel row of the block"),
    "heat_x": Variable(("heat_x",), "int32", "first pixel column of the block"),
    "tensor": Variable(FIELD, "float32", "structure tensor", {"coordinates": "tensor_frame"}),
    "background_tensor": Variable(FIELD, "float32", "mean tensor of the background", {"coordinates": "tensor_frame"}),
    "tensor_time": Variable(("tensor_time",), "int64", "time from the start", NANOSECONDS),
    "tensor_frame": Variable(("tensor_time",), "int64", "number of the frame in the timeline"),
    "tensor_y": Variable(("tensor_y",), "int32", "pixel row"),
    "tensor_x": Variable(("tensor_x",), "int32", "pixel column"),
    "component": Variable(("component",), "str", "entry of the upper triangle of the tensor"),
}
# The coordinates are known before any frame is decoded. The other variables are results, and have receipts.
COORDINATES = {"frame", "source", "source_frame", "tensor_frame", *MASK, *FIELD, *CELLS, *HEAT}


@dataclass(frozen=True)
class Layout:
    """The sizes of a store once all `count` frames are in it."""

    count: int
    shape: tuple[int, int]
    fields: tuple[str, ...] = ()  # the names of its tensor fields
    components: tuple[str, ...] = ()
    tensor_every: int = 0
    tensor_stride: int = 1
    dated: bool = False  # whether its times are clock times

    @property
    def names(self) -> list[str]:
        """The variables that this store has."""
        return [
            name
            for name, variable in VARIABLES.items()
            if (
                name in self.fields
                if variable.dimensions == FIELD
                else self.fields or variable.dimensions[0] not in FIELD
            )
        ]

    @property
    def block(self) -> int:
        """The side in pixels of a block of `heat`."""
        return -(-max(self.shape) // HEAT_SIDE)

    @property
    def cell(self) -> int:
        """The side in pixels of a cell of `foreground_count`."""
        return CELL_BLOCKS * self.block

    @property
    def shards(self) -> list[range]:
        return self.shards_of(range(self.count))

    def shards_of(self, frames: range) -> list[range]:
        """The frames of each shard that holds any of `frames`."""
        starts = range(frames.start - frames.start % SHARD_FRAMES, frames.stop, SHARD_FRAMES)
        return [range(start, min(start + SHARD_FRAMES, self.count)) for start in starts]

    @property
    def mask_block(self) -> tuple[int, int]:
        return _even_block(self.shape, MASK_BLOCK)

    @property
    def field_shape(self) -> tuple[int, int]:
        return self.every(self.tensor_stride)

    def every(self, step: int) -> tuple[int, int]:
        """The shape of the grid that has a point at every `step`-th pixel."""
        return -(-self.shape[0] // step), -(-self.shape[1] // step)

    @property
    def field_bytes(self) -> int:
        """The size of all the fields of one frame."""
        return 4 * len(self.fields) * self.field_shape[0] * self.field_shape[1] * len(self.components)

    def array_shape(self, name: str, frames: int) -> tuple[int, ...]:
        """The shape of a variable in a store that shows the first `frames` frames."""
        sampled = -(-frames // self.tensor_every) if self.tensor_every else 0
        lengths = (frames, *self.shape, sampled, *self.field_shape, len(self.components))
        heat_maps = -(-frames // SHARD_FRAMES) if frames == self.count else frames // SHARD_FRAMES
        summaries = (frames, *self.every(self.cell), heat_maps, *self.every(self.block))
        sizes = dict(zip(MASK + FIELD + CELLS + HEAT, lengths + summaries, strict=True))
        return tuple(sizes[dimension] for dimension in VARIABLES[name].dimensions)

    def coordinates(
        self,
        times: NDArray[np.int64],
        frame: NDArray[np.int64],
        source: NDArray[np.int64],
        source_frame: NDArray[np.int64],
    ) -> dict[str, NDArray[Any]]:
        """The values of all variables that are known before any frame is decoded."""
        y, x = (np.arange(size) for size in self.shape)
        known = {"time": times, "frame": frame, "source": source, "source_frame": source_frame, "y": y, "x": x}
        known |= {"cell_y": y[:: self.cell], "cell_x": x[:: self.cell], "heat_time": times[::SHARD_FRAMES]}
        known |= {"heat_y": y[:: self.block], "heat_x": x[:: self.block]}
        if not self.fields:
            return known
        every, stride = self.tensor_every, self.tensor_stride
        return known | {
            "tensor_time": times[::every],
            "tensor_frame": frame[::every],
            "tensor_y": y[::stride],
            "tensor_x": x[::stride],
            "component": np.array(self.components),
        }

    def rows_per_file(self, name: str) -> int:
        """How far each file of a variable reaches along the variable's first dimension."""
        chunks, shards = self._chunking(name)
        return max((shards or chunks)[0], 1)

    def shard_of_file(self, key: str) -> int | None:
        """The first frame of the shard to which a file of results belongs, or None for any other file."""
        name, *rest = key.split("/")
        if key.startswith(f"{SNAPSHOTS}/") and rest[-1].isdigit():
            return int(rest[-1])
        if name not in VARIABLES or name in COORDINATES or len(rest) < 2 or not rest[1].isdigit():
            return None
        frame = int(rest[1]) * (self.tensor_every if VARIABLES[name].dimensions == FIELD else SHARD_FRAMES)
        return frame - frame % SHARD_FRAMES

    def metadata(self, name: str, frames: int) -> dict[str, Any]:
        """The content of a variable's `zarr.json` in a store that shows the first `frames` frames."""
        document = _metadata_text(name, self.dated, *self._chunking(name))
        return json.loads(document) | {"shape": list(self.array_shape(name, frames))}

    def _chunking(self, name: str) -> tuple[tuple[int, ...], tuple[int, ...] | None]:
        """The shape of a variable's chunks, and of its Zarr shards if it has any."""
        dimensions = VARIABLES[name].dimensions
        if dimensions == MASK:
            return (CHUNK_FRAMES, *self.mask_block), (SHARD_FRAMES, *self.mask_block)
        if dimensions == FIELD:
            return (1, *_even_block(self.field_shape, FIELD_BLOCK), len(self.components)), None
        if dimensions == HEAT:
            return (1, *self.every(self.block)), None
        if name not in COORDINATES:
            return (SHARD_FRAMES, *self.array_shape(name, 0)[1:]), None
        return (COORDINATE_CHUNK,) if dimensions[0] in GROWING else self.array_shape(name, 0), None


class MemoryArray:
    """A variable whose files are held in memory, for Zarr to encode or decode through `array`.

    Zarr rewrites a shard for each part that is assigned to it. Encoding in memory means that only whole shards reach
    the store, so a task that dies, or runs twice at once, cannot leave one half written.
    """

    def __init__(
        self, layout: Layout, name: str, files: Mapping[str, bytes] | None = None, frames: int | None = None
    ) -> None:
        """`files` are its content, by their keys in the store. It has room for `frames` frames, by default all."""
        self._files = {key: Buffer.from_bytes(content) for key, content in (files or {}).items()}
        metadata: Any = layout.metadata(name, layout.count if frames is None else frames)
        # Zarr's test for empty chunks costs twice as much as compressing them.
        path, config = StorePath(MemoryStore(self._files), name), {"write_empty_chunks": True}  # type: ignore[arg-type]
        self.array: Any = zarr.Array(zarr.AsyncArray(metadata, path, config))  # type: ignore[call-overload]

    def take(self) -> dict[str, memoryview]:
        """Remove and return the files that were written since the last call, by their keys in the store."""
        return {key: self._files.pop(key).as_numpy_array().data for key in sorted(self._files)}


def encoded_variables(layout: Layout, values: Mapping[str, NDArray[Any]]) -> dict[str, bytes | memoryview]:
    """The files of whole variables, by their keys in the store."""
    files: dict[str, bytes | memoryview] = {}
    for name, value in values.items():
        variable = MemoryArray(layout, name)
        variable.array[:] = value
        files |= variable.take()
    return files


@lru_cache(256)
def _metadata_text(name: str, dated: bool, chunks: tuple[int, ...], shards: tuple[int, ...] | None) -> bytes:
    variable = VARIABLES[name]
    attributes = SINCE_1970 if dated and variable.attributes == NANOSECONDS else variable.attributes
    files: dict[str, Any] = {}
    zarr.create_array(
        MemoryStore(files),
        shape=shards or chunks,
        chunks=chunks,
        shards=shards,
        dtype=variable.dtype,
        fill_value=np.nan if variable.dtype == "float32" else None,
        compressors=ZstdCodec(level=ZSTD_LEVEL, checksum=True),
        dimension_names=variable.dimensions,
        attributes={"long_name": variable.meaning, **(attributes or {})},
    )
    return bytes(files[METADATA].to_bytes())


def _even_block(shape: tuple[int, int], limit: tuple[int, int]) -> tuple[int, int]:
    """The size of the fewest equal blocks within `limit` that cover `shape`."""
    rows, columns = (-(-size // -(-size // most)) for size, most in zip(shape, limit, strict=True))
    return rows, columns
