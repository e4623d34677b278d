"""Running a method on a unit of work, which is a tile and some frames, and joining the tiles' pieces into frames."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import cached_property, partial
from typing import NamedTuple
from weakref import WeakSet

import numpy as np

from tensorbg_core.footage import Footage, Frame
from tensorbg_core.image import run_kernels
from tensorbg_core.image.components import Components
from tensorbg_core.image.packed_masks import Mask, TileMask
from tensorbg_core.image.structure_tensor import COMPONENTS, StructureTensor
from tensorbg_core.image.tiles import Box
from tensorbg_core.methods.base import Detection, Unit
from tensorbg_core.regions import blanked_pixels, outside
from tensorbg_core.sample_cache import SampleCache
from tensorbg_core.settings import Settings
from tensorbg_core.simd.numba_internals import on_first_compile
from tensorbg_core.snapshots import SNAPSHOT_EVERY, Snapshot, mean_colours, snapshot_grid, snapshot_of
from tensorbg_core.tensor_fields import Field, FieldGrid
from tensorbg_core.tracking.blobs import TENSOR_EVERY, LogTensors, blob_shares, mean_log_tensors
from tensorbg_core.warmup import WarmupClip

__all__ = ["COMPONENTS", "Detector", "Piece", "Result"]

Fields = dict[str, Field]

DECODER_BYTES_PER_PIXEL = 40  # reference pictures (H.264 keeps up to 16), and the frame as RGB
LONGEST_SEGMENT = 9000  # frames. Losing such a unit costs minutes, and starting one is a small part of its time
SHORTEST_SEGMENT = 100
# These travel among the fields of a piece, and have the names of their places in a `Result`.
BLOB_TENSORS, STANDING, FAMILIAR = EXTRAS = "blob_tensors", "standing", "familiar"
COLOURS = "colours"  # This travels there too, and becomes the snapshot.


class Piece(NamedTuple):
    """What a unit found in one tile of one frame."""

    frame: int
    valid: bool
    cut: TileMask
    fields: Fields


class Result(NamedTuple):
    """One whole frame. A damaged one has an empty mask, and NaN in its fields."""

    frame: int
    valid: bool
    mask: Mask
    fields: Fields
    blob_tensors: LogTensors | None = None  # a row for each blob of the mask, in the frames where they are measured
    standing: Field | None = None  # the (things, 4) boxes of `Detection.standing`
    familiar: Field | None = None  # for each blob, the share of its pixels that are in `Detection.familiar`
    snapshot: Snapshot | None = None


class Detector:
    """Settings applied to some footage. Tiles are in pixels; any tiles that cover the frame give the same results."""

    def __init__(self, settings: Settings, footage: Footage) -> None:
        self.settings, self.footage = settings.for_footage(footage), footage
        self.model = self.settings.method.build(footage)
        self._tensor = StructureTensor(settings.method.sigma, settings.method.epsilon)
        self._grid = FieldGrid(footage.shape, self.settings.tensor_stride, self.settings.tensor_detail == "coarse")
        self._snapshot_grid = snapshot_grid(footage.shape, self.settings.tensor_stride)
        self._samples = SampleCache()

    def __reduce__(self) -> tuple[type, tuple[Settings, Footage]]:
        return Detector, (self.settings, self.footage)

    @property
    def tiled(self) -> bool:
        """Whether a unit may be a part of the frame. If not, the only tile is the whole frame."""
        return self.model.tiled

    @property
    def field_names(self) -> tuple[str, ...]:
        """The tensor fields that are stored."""
        if not self.settings.tensor_every:
            return ()
        return ("tensor", "background_tensor") if self.settings.method.has_background_tensor else ("tensor",)

    def segments(self, workers: int, first: int = 0) -> list[range]:
        """Divide the frames into the segments that units take.

        Unless the settings fix their length, the frames from `first` on are divided evenly among `workers`.
        """
        count, length = self.footage.count, self.settings.segment
        if length is None:
            parts = workers * -(-(count - first) // (workers * LONGEST_SEGMENT))
            length = max(SHORTEST_SEGMENT, -(-(count - first) // parts))
        else:
            first, length = 0, length or count
        return [range(start, min(count, start + length)) for start in range(first, count, length)]

    def memory(self, tile: Box) -> int:
        """Estimate the peak bytes of `run`."""
        decoder = DECODER_BYTES_PER_PIXEL * Box.whole(self.footage.shape).area
        return self.model.memory(tile) + decoder + len(self.field_names) * self._grid.memory(tile)

    def join_memory(self) -> int:
        """Estimate the peak bytes of `join`."""
        whole = Box.whole(self.footage.shape)
        return self.model.join_memory() + 3 * whole.area + len(self.field_names) * self._grid.memory(whole)

    def seconds(self, tile: Box, frames: range) -> float:
        """Estimate the core-seconds of `run`."""
        return self.model.seconds(tile, frames)

    def compile(self, announce: Callable[[], None] = lambda: None) -> None:
        """Load the kernels, by running them on a tiny clip. `announce` is called once if any has to be compiled."""
        with on_first_compile(announce):
            warmup = Detector(self.settings.model_copy(update={"segment": 0}), WarmupClip(self.footage.rate))
            list(warmup.run(Box.whole(WarmupClip.shape), range(WarmupClip.count)))
            warmup.model.load_kernels()
            run_kernels.load_storing_kernels()

    def run(self, tile: Box, frames: range, pulse: Callable[[], None] = lambda: None) -> Generator[Piece, None, None]:
        """Yield a piece for each of `frames`, which lie in one segment. `pulse` is called for each frame read."""
        if not self.tiled and tile != Box.whole(self.footage.shape):
            raise ValueError(f"method {self.settings.method.name} works on whole frames, and was given {tile}")
        unit = self._unit(tile, frames)
        with closing(_WatchedFootage(self.footage, pulse)) as footage:
            for number, found in zip(frames, self.settings.method.build(footage).detect(unit), strict=True):
                fields = self._fields(tile, found) if number in unit.field_frames else {}
                if number % TENSOR_EVERY == 0:
                    fields |= self._blob_tensors(found)
                fields |= self._comparisons(found)
                if number in unit.snapshot_frames:
                    fields |= self._colours(tile, found)
                yield Piece(number, found.mask is not None, b"" if found.mask is None else found.mask, fields)

    def join(self, tiles: Sequence[Box], pieces: Sequence[Piece]) -> Result:
        """Make one frame from a piece of each tile, and blank its ignored regions."""
        frame = pieces[0].frame
        names = [name for name in pieces[0].fields if name not in (*EXTRAS, COLOURS)]
        fields = {name: np.full((*self._grid.shape, len(COMPONENTS)), np.nan, np.float32) for name in names}
        if not all(piece.valid for piece in pieces):
            return Result(frame, False, np.zeros(self.footage.shape, np.bool_), fields)
        for name, field in fields.items():
            for tile, piece in zip(tiles, pieces, strict=True):
                field[tile.sampled(self._grid.stride).slices] = piece.fields[name]
            fields[name] = self._grid.finish(field, self._hidden_points, self._tensor.epsilon)
        mask = self.model.join(tiles, [piece.cut for piece in pieces])
        colours = next((piece.fields[COLOURS] for piece in pieces if COLOURS in piece.fields), None)
        snapshot = None if colours is None else snapshot_of(colours, self._hidden_in_snapshots)
        extras = {name: pieces[0].fields.get(name) for name in EXTRAS}
        return Result(frame, True, self._watched(mask), fields, snapshot=snapshot, **extras)

    def _colours(self, tile: Box, found: Detection) -> Fields:
        """Begin a snapshot. The first tile does that for the whole frame."""
        if found.frame is None or found.mask is None or tile.top or tile.left:
            return {}
        return {COLOURS: mean_colours(found.frame, self._snapshot_grid)}

    @cached_property
    def _hidden_in_snapshots(self) -> Mask:
        if not self.settings.ignore:
            return np.zeros(self._snapshot_grid.shape, np.bool_)
        return self._snapshot_grid.hidden_points(~self._watched_pixels, reach=1)  # Two pixels share their chroma.

    def _watched(self, mask: Mask) -> Mask:
        return mask & self._watched_pixels if self.settings.ignore else mask

    def _blob_tensors(self, found: Detection) -> Fields:
        """Describe the blobs of a frame for tracking. A tiled model has no whole mask while it has the frame."""
        if self.tiled or found.frame is None or not isinstance(found.mask, np.ndarray):
            return {}
        return {BLOB_TENSORS: mean_log_tensors(found.frame, self._watched(found.mask), self._blanked_pixels)}

    def _comparisons(self, found: Detection) -> Fields:
        """Describe what other clips tell of a frame."""
        fields = {}
        if found.standing is not None:
            fields[STANDING] = Components(self._watched(found.standing)).boxes().astype(np.float32)
        if found.familiar is not None and isinstance(found.mask, np.ndarray):
            fields[FAMILIAR] = blob_shares(self._watched(found.mask), found.familiar)
        return fields

    @cached_property
    def _blanked_pixels(self) -> Mask | None:
        return blanked_pixels(self.settings.ignore, self.footage.shape) if self.settings.ignore else None

    @cached_property
    def _watched_pixels(self) -> Mask:
        return outside(self.settings.ignore, self.footage.shape)

    @cached_property
    def _hidden_points(self) -> Mask:
        if not self.settings.ignore:
            return np.zeros(self._grid.shape, np.bool_)
        return self._grid.hidden_points(~self._watched_pixels, max(self._tensor.reach, self.model.background_reach))

    def _unit(self, tile: Box, frames: range) -> Unit:
        every, segment = self.settings.tensor_every, self.settings.segment
        segment_start = frames.start - frames.start % segment if segment else 0
        field_frames, snapshot_frames = (
            range(frames.start + -frames.start % step, frames.stop, step) if every else range(0)
            for step in (every, SNAPSHOT_EVERY)
        )
        return Unit(frames, self._samples, tile, segment_start, field_frames, self._grid, snapshot_frames)

    def _fields(self, tile: Box, found: Detection) -> Fields:
        if found.mask is None or found.frame is None:
            shape = *tile.sampled(self._grid.stride).shape, len(COMPONENTS)
            return dict.fromkeys(self.field_names, np.full(shape, np.nan, np.float32))
        fields = {"tensor": self._grid.sample(tile, partial(self._tensor.field, found.frame.rgb()))}
        if found.background is not None:
            fields["background_tensor"] = self._grid.sample(tile, found.background)
        return fields


class _WatchedFootage:
    """Footage that calls `pulse` before each frame. Closing it ends its readers, which a traceback would keep alive."""

    def __init__(self, footage: Footage, pulse: Callable[[], None]) -> None:
        self._footage, self._pulse = footage, pulse
        self.count, self.shape, self.rate, self.gaps = footage.count, footage.shape, footage.rate, footage.gaps
        self._readers: WeakSet[Generator[Frame, None, None]] = WeakSet()

    def frames(self, numbers: Iterable[int]) -> Iterator[Frame]:
        frames = self._footage.frames(numbers)
        if isinstance(frames, Generator):
            self._readers.add(frames)
        for frame in frames:
            self._pulse()
            yield frame

    def close(self) -> None:
        for reader in list(self._readers):
            reader.close()
