"""The unit of work, as a pure function: a tile and some frames in, pieces out; and the joining of pieces."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from typing import NamedTuple
from weakref import WeakSet

import numpy as np
from numba.core import event
from numpy.typing import NDArray

from tensorbg_core.footage import Footage, Frame
from tensorbg_core.image.filters import count_blocks
from tensorbg_core.image.packed_masks import Mask, TileMask
from tensorbg_core.image.structure_tensor import COMPONENTS, StructureTensor
from tensorbg_core.image.tiles import Box
from tensorbg_core.methods.base import Detection, Unit
from tensorbg_core.regions import outside
from tensorbg_core.sample_cache import SampleCache
from tensorbg_core.settings import Settings
from tensorbg_core.warmup import WarmupClip

__all__ = ["COMPONENTS", "Detector", "Piece", "Result"]

Fields = dict[str, NDArray[np.float32]]

DECODER_BYTES_PER_PIXEL = 40  # reference pictures (H.264 keeps up to 16), and the frame as RGB
LONGEST_SEGMENT = 9000  # where we may choose: a lost unit costs minutes, and its start is a small part of it
SHORTEST_SEGMENT = 100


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


class Detector:
    """Settings applied to some footage. Tiles are in pixels; any tiles that cover the frame give the same results."""

    def __init__(self, settings: Settings, footage: Footage) -> None:
        self.settings, self.footage = settings.for_footage(footage), footage
        self.model = self.settings.method.build(footage)
        self._samples = SampleCache()

    def __reduce__(self) -> tuple[type, tuple[Settings, Footage]]:
        return Detector, (self.settings, self.footage)

    @cached_property
    def heeded(self) -> Mask:
        """The pixels that are not ignored."""
        return outside(self.settings.ignore, self.footage.shape)

    @property
    def tiled(self) -> bool:
        """Whether a unit may be a part of the frame. If not, the only tile is the whole frame."""
        return self.model.tiled

    @property
    def field_names(self) -> tuple[str, ...]:
        if not self.settings.tensor_every:
            return ()
        return ("tensor", "background_tensor") if self.settings.method.has_background_tensor else ("tensor",)

    @property
    def field_shape(self) -> tuple[int, int]:
        return Box.whole(self.footage.shape).sampled(self.settings.tensor_stride).shape

    def segments(self, workers: int, first: int = 0) -> list[range]:
        """The stretches of time that units take. If the settings leave it open, workers share alike from `first` on."""
        count, length = self.footage.count, self.settings.segment
        if length is None:
            parts = workers * -(-(count - first) // (workers * LONGEST_SEGMENT))
            length = max(SHORTEST_SEGMENT, -(-(count - first) // parts))
        else:
            first, length = 0, length or count
        return [range(start, min(count, start + length)) for start in range(first, count, length)]

    def memory(self, tile: Box) -> int:
        """Peak bytes of `run`."""
        fields = tile.sampled(self.settings.tensor_stride)
        decoder = DECODER_BYTES_PER_PIXEL * Box.whole(self.footage.shape).area
        return self.model.memory(tile) + decoder + 3 * self._field_bytes(fields)

    def join_memory(self) -> int:
        """Peak bytes of `join`."""
        whole = Box.whole(self.footage.shape)
        return self.model.join_memory() + 3 * whole.area + 2 * self._field_bytes(Box.whole(self.field_shape))

    def seconds(self, tile: Box, frames: range) -> float:
        """Rough core-seconds of `run`."""
        return self.model.seconds(tile, frames)

    def compile(self, announce: Callable[[], None] = lambda: None) -> None:
        """Load the kernels, by running them on a tiny clip. `announce` is called once if any has to be compiled."""
        with event.install_listener("numba:compile", _Once(announce)):
            trial = Detector(self.settings.model_copy(update={"segment": 0}), WarmupClip(self.footage.rate))
            list(trial.run(Box.whole(WarmupClip.shape), range(WarmupClip.count)))
            trial.model.load_kernels()
            count_blocks(count_blocks(np.zeros(WarmupClip.shape, np.bool_), 2), 2)

    def run(self, tile: Box, frames: range, pulse: Callable[[], None] = lambda: None) -> Generator[Piece, None, None]:
        """A piece for each of `frames`, which lie in one segment. `pulse` is called for each frame that is read."""
        if not self.tiled and tile != Box.whole(self.footage.shape):
            raise ValueError(f"method {self.settings.method.name} works on whole frames, and was given {tile}")
        unit = self._unit(tile, frames)
        with closing(_Watched(self.footage, pulse)) as footage:
            for number, found in zip(frames, self.settings.method.build(footage).detect(unit), strict=True):
                fields = self._fields(tile, found) if number in unit.field_frames else {}
                yield Piece(number, found.mask is not None, b"" if found.mask is None else found.mask, fields)

    def join(self, tiles: Sequence[Box], pieces: Sequence[Piece]) -> Result:
        """One frame from its pieces, with the seams settled."""
        fields = {name: np.empty((*self.field_shape, len(COMPONENTS)), np.float32) for name in pieces[0].fields}
        for tile, piece in zip(tiles, pieces, strict=True):
            for name, part in piece.fields.items():
                fields[name][tile.sampled(self.settings.tensor_stride).slices] = part
        if not all(piece.valid for piece in pieces):
            return Result(pieces[0].frame, False, np.zeros(self.footage.shape, np.bool_), fields)
        mask = self.model.join(tiles, [piece.cut for piece in pieces])
        return Result(pieces[0].frame, True, mask & self.heeded if self.settings.ignore else mask, fields)

    def _unit(self, tile: Box, frames: range) -> Unit:
        every = self.settings.tensor_every
        origin = frames.start - frames.start % self.settings.segment if self.settings.segment else 0
        fields = range(frames.start + -frames.start % every, frames.stop, every) if every else range(0)
        return Unit(frames, self._samples, tile, origin, fields, self.settings.tensor_stride)

    def _fields(self, tile: Box, found: Detection) -> Fields:
        method, step = self.settings.method, self.settings.tensor_stride
        points = tile.sampled(step)
        if found.mask is None or found.frame is None or not points.area:
            return dict.fromkeys(self.field_names, np.full((*points.shape, len(COMPONENTS)), np.nan, np.float32))
        tensor = StructureTensor(method.sigma, method.epsilon).field(found.frame.rgb(), points, step)
        fields = {"tensor": np.ascontiguousarray(tensor)}
        return fields if found.background is None else fields | {"background_tensor": found.background}

    def _field_bytes(self, points: Box) -> int:
        return 4 * len(COMPONENTS) * points.area * len(self.field_names)


class _Once(event.Listener):
    def __init__(self, announce: Callable[[], None]) -> None:
        self._waiting = [announce]

    def on_start(self, _: object) -> None:
        while self._waiting:
            self._waiting.pop()()

    def on_end(self, _: object) -> None:
        pass


class _Watched:
    """Footage that calls `pulse` before each frame. Closing it ends its readers, which a traceback would keep alive."""

    def __init__(self, footage: Footage, pulse: Callable[[], None]) -> None:
        self._footage, self._pulse = footage, pulse
        self.count, self.shape, self.rate = footage.count, footage.shape, footage.rate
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
