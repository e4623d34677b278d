"""The variables of a store, and how they are divided into files. Any change here needs a new `FORMAT`."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import ZstdCodec
from zarr.storage import MemoryStore

from tensorbg_storage.backends.folder import Folder

FORMAT = 2  # a store of format 1 lacks the summaries, and stays so

SHARD_FRAMES = 300  # the frames that are written, receipted and published together
CHUNK_FRAMES = 20  # the frames that a reader must decompress to see one
MASK_BLOCK = (540, 960)  # smaller blocks make a day of footage slow to open with Dask
FIELD_BLOCK = (270, 480)  # 8 MB of float32
LABEL_CHUNK = 2**17  # for the coordinates, which are known in advance and always read whole

MASK = ("time", "y", "x")
FIELD = ("tensor_time", "tensor_y", "tensor_x", "component")
CELLS = ("time", "cell_y", "cell_x")
HEAT = ("heat_time", "heat_y", "heat_x")
GROWING = ("time", "tensor_time", "heat_time")
SPARSE = ("mask", "foreground_count", "heat")  # a chunk of zeros is not stored

HEAT_SIDE = 480  # blocks along the longer side, at most
CELL_BLOCKS = 8  # along the side of a cell; at 8K its count still fits in 16 bits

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
# The variables that are known before any frame is decoded.
LABELS = {"frame", "source", "source_frame", "tensor_frame", *MASK, *FIELD, *CELLS, *HEAT}


@dataclass(frozen=True)
class Layout:
    """The sizes of a store once all `count` frames are in it."""

    count: int
    shape: tuple[int, int]
    fields: tuple[str, ...] = ()
    components: tuple[str, ...] = ()
    tensor_every: int = 0
    tensor_stride: int = 1
    dated: bool = False  # its times are clock times
    summarised: bool = False  # it has `foreground_count` and `heat`

    @property
    def names(self) -> list[str]:
        """The variables that this store has."""
        axes = {*MASK, *FIELD * bool(self.fields), *(CELLS + HEAT) * self.summarised}
        return [
            name
            for name, variable in VARIABLES.items()
            if (name in self.fields if variable.dimensions == FIELD else axes.issuperset(variable.dimensions))
        ]

    @property
    def block(self) -> int:
        """The side in pixels of a block of `heat`."""
        return -(-max(self.shape) // HEAT_SIDE)

    @property
    def cell(self) -> int:
        """The same of a cell of `foreground_count`."""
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
        """The shape of a grid."""
        return -(-self.shape[0] // step), -(-self.shape[1] // step)

    @property
    def field_bytes(self) -> int:
        """The size of all the fields of one frame."""
        return 4 * len(self.fields) * self.field_shape[0] * self.field_shape[1] * len(self.components)

    def array_shape(self, name: str, frames: int) -> tuple[int, ...]:
        """The shape of a variable in a store that shows the first `frames` frames."""
        sampled = -(-frames // self.tensor_every) if self.tensor_every else 0
        lengths = (frames, *self.shape, sampled, *self.field_shape, len(self.components))
        stretches = -(-frames // SHARD_FRAMES) if frames == self.count else frames // SHARD_FRAMES
        summaries = (frames, *self.every(self.cell), stretches, *self.every(self.block))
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

    def _grid(self, name: str) -> dict[str, Any]:
        dimensions = VARIABLES[name].dimensions
        if dimensions == MASK:
            return {"chunks": (CHUNK_FRAMES, *self.mask_block), "shards": (SHARD_FRAMES, *self.mask_block)}
        if dimensions == FIELD:
            return {"chunks": (1, *_even_block(self.field_shape, FIELD_BLOCK), len(self.components))}
        if dimensions == HEAT:
            return {"chunks": (1, *self.every(self.block))}
        if name in ("valid", "foreground_fraction", "foreground_count"):
            return {"chunks": (SHARD_FRAMES, *self.array_shape(name, 0)[1:])}
        return {"chunks": (LABEL_CHUNK,) if dimensions[0] in GROWING else self.array_shape(name, 0)}


class Draft:
    """A variable at its full length, in memory. Zarr encodes what is assigned to `array`; `take` yields the files.

    Zarr rewrites a shard for each part assigned to it. Drafting means that only whole shards reach the store, so
    that a task which dies, or runs twice at once, cannot leave one half written.
    """

    def __init__(self, layout: Layout, name: str) -> None:
        variable = VARIABLES[name]
        attributes = SINCE_1970 if layout.dated and variable.attributes == NANOSECONDS else variable.attributes
        self._name = name
        self._files: dict[str, Any] = {}
        self.array = zarr.create_array(
            MemoryStore(self._files),
            shape=layout.array_shape(name, layout.count),
            dtype=variable.dtype,
            fill_value=np.nan if variable.dtype == "float32" else None,
            compressors=ZstdCodec(level=1, checksum=True),
            dimension_names=variable.dimensions,
            attributes={"long_name": variable.meaning, **(attributes or {})},
            config={"write_empty_chunks": True},  # Zarr's test for emptiness costs twice as much as compressing
            **layout._grid(name),
        )
        self.metadata: bytes = self._files.pop("zarr.json").to_bytes()

    def take(self) -> dict[str, memoryview]:
        """The files written since the last call, by their keys in the store."""
        return {f"{self._name}/{key}": self._files.pop(key).as_numpy_array().data for key in sorted(self._files)}


def unpublished(folder: Folder, layout: Layout, name: str) -> Any:
    """A variable for reading, at its full length."""
    array = zarr.open_array(folder.for_zarr(), path=name, mode="r", zarr_format=3)
    return zarr.Array.from_dict(
        array.store_path, array.metadata.to_dict() | {"shape": layout.array_shape(name, layout.count)}
    )


def _even_block(shape: tuple[int, int], limit: tuple[int, int]) -> tuple[int, int]:
    """The size of the fewest equal blocks within `limit` that cover `shape`."""
    rows, columns = (-(-size // -(-size // most)) for size, most in zip(shape, limit, strict=True))
    return rows, columns
