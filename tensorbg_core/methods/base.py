"""What every method provides: a `Method` holds its settings, and a `Model` turns frames into masks.

To add a method, make a folder here with a subclass of each, and add one line to the table in `__init__.py`.
Settings import no numba, so that the command line starts quickly; a model is imported when it is first needed.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from tensorbg_core.footage import Footage, Frame
from tensorbg_core.image.packed_masks import TileMask, unpacked
from tensorbg_core.image.tiles import Box
from tensorbg_core.sample_cache import SampleCache
from tensorbg_core.tensor_fields import FieldGrid, TensorSource

DECODE_NS = 2.5  # to decode one pixel of H.264, for the planner's estimates

Stride = Annotated[int, Field(ge=1, le=16, description="model every stride-th pixel; masks keep the full size")]
Smooth = Annotated[
    int, Field(ge=0, le=1000, description="cost of a pixel of outline in the cut, where scores reach ±64; 0 is off")
]
Gradients = Annotated[bool, Field(description="model [Ix, Iy, R, G, B] in place of [R, G, B]")]


@dataclass(frozen=True)
class FootageDefault:
    """Marks a setting, as in `Annotated[int | None, FootageDefault(choose)]`, whose default depends on the footage.

    If the setting is left as None, a resumed store keeps the value that it recorded, and a new one gets `choose`'s.
    """

    choose: Callable[[Footage], Any]


class Method(BaseModel):
    """The settings of a method."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True)

    name: ClassVar[str]
    version: ClassVar[int | str] = 1  # raise it whenever the same settings would store other values
    implementation: ClassVar[str]  # the full name of its Model, as in "tensorbg_core.methods.kde.model:KernelDensity"
    recursive: ClassVar[bool] = False  # its masks depend on where a segment starts
    has_background_tensor: ClassVar[bool] = False

    sigma: float = Field(0.7, ge=0.3, le=4, description="σ of the structure tensor's Gaussian, in pixels")
    epsilon: float = Field(100, ge=1, le=10_000, description="ε on the structure tensor's diagonal")

    def open_defaults(self) -> dict[str, FootageDefault]:
        """Return, by name, the settings that are not set and whose defaults depend on the footage."""
        return {
            name: marker
            for name, field in type(self).model_fields.items()
            for marker in field.metadata
            if isinstance(marker, FootageDefault) and getattr(self, name) is None
        }

    def build(self, footage: Footage) -> "Model":
        """Make this method's model for `footage`. No frame is read yet."""
        chosen = {name: default.choose(footage) for name, default in self.open_defaults().items()}
        model: Model = resolve_name(self.implementation)(self.model_copy(update=chosen), footage)
        return model


class Unit(NamedTuple):
    """A unit of work, as a model sees it. A whole-frame model needs only `frames` and `samples`."""

    frames: range
    samples: SampleCache  # shared with the units that run beside this one
    tile: Box  # in pixels; the whole frame unless the model is `tiled`
    segment_start: int = 0  # the first frame of the segment that holds `frames`
    field_frames: range = range(0)  # those of `frames` for which tensor fields are stored
    field_grid: FieldGrid | None = None
    snapshot_frames: range = range(0)  # those of `frames` for which a snapshot is stored


class Detection(NamedTuple):
    """A model's answer for one frame. `Detection(None)` stands for a damaged frame."""

    mask: TileMask | None  # from a whole-frame model, a new array of bool with the frame's shape
    frame: Frame | None = None  # the detector computes the `tensor` field from it
    background: TensorSource | None = None  # gives the `background_tensor` field, until the next frame is asked for
    # With the first frame of a clip that could be compared with others: a mask of what stands there and not in them.
    standing: NDArray[np.bool_] | None = None
    familiar: NDArray[np.bool_] | None = None  # in some frames of such a clip: the foreground that is their scenery too


class Model(ABC):
    """A method, set up for the size and rate of some footage.

    A frame's mask must not depend on which other frames, or which tile, a unit asks for.
    """

    footage: Footage
    tiled: ClassVar[bool] = False  # whether it can work on a part of the frame, as `PerPixelModel` does
    background_reach = 0  # how many pixels to each side can affect the background tensor of a pixel

    @abstractmethod
    def detect(self, unit: Unit) -> Iterator[Detection]:
        """Yield a detection for each of `unit.frames`, in order."""

    @abstractmethod
    def memory(self, tile: Box) -> int:
        """Estimate the peak bytes of `detect` for a tile, without the decoder's."""

    @abstractmethod
    def seconds(self, tile: Box, frames: range) -> float:
        """Estimate the core-seconds of `detect`, with decoding. Only plans and dry runs use this."""

    def join(self, tiles: Sequence[Box], masks: Sequence[TileMask]) -> NDArray[np.bool_]:
        """Return a frame's mask, given what `detect` yielded for each tile, perhaps packed as bytes on the way."""
        (mask,) = masks
        return unpacked(mask, self.footage.shape) if isinstance(mask, bytes) else mask

    def join_memory(self) -> int:
        """Estimate the peak bytes of `join`, without the mask that it returns."""
        return 0

    def stable_frames(self, unchanged: int, count: int) -> int:
        """Count the first frames whose masks stay as they were, now that the footage has changed.

        The footage had `count` frames before, and the first `unchanged` of them are still the same.
        """
        return unchanged

    def load_kernels(self) -> None:  # noqa: B027
        """Call, on tiny arrays, any kernels that detecting in the warm-up clip does not reach."""
