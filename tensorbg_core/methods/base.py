"""What every method provides. Settings import no numba; a method's model is imported when it is first needed."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from tensorbg_core.footage import Footage, Frame
from tensorbg_core.image.tiles import Box
from tensorbg_core.sample_cache import Commons

DECODE_NS = 2.5  # to decode one pixel of H.264, for the planner's estimates

Stride = Annotated[int, Field(ge=1, le=16, description="model every stride-th pixel; masks keep the full size")]
Smooth = Annotated[int, Field(ge=0, le=1000, description="cost of outline in the cut, against gains of ±64; 0 is off")]
Gradients = Annotated[bool, Field(description="model [Ix, Iy, R, G, B] in place of [R, G, B]")]


class Method(BaseModel):
    """The settings of a method."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True)

    name: ClassVar[str]
    version: ClassVar[int] = 1  # raise it whenever the same settings would store other values
    inherited: ClassVar[tuple[str, ...]] = ()  # settings that, if not set, are those of the store being resumed
    implementation: ClassVar[str]  # "module:class" of its Model
    recursive: ClassVar[bool] = False  # its masks depend on where a segment starts
    has_background_tensor: ClassVar[bool] = False

    sigma: float = Field(0.7, ge=0.3, le=4, description="σ of the structure tensor's Gaussian, in pixels")
    epsilon: float = Field(100, ge=1, le=10_000, description="ε on the structure tensor's diagonal")

    def for_frames(self, shape: tuple[int, int]) -> Self:
        """With the `inherited` settings chosen, where they are not set."""
        return self

    def build(self, footage: Footage) -> "Model":
        model: Model = resolve_name(self.implementation)(self, footage)
        return model


class Scored(NamedTuple):
    """A model's answer for one frame. The arrays are good until the next is asked for."""

    # (layers, rows, columns) of int16, or of bool if `smooth` is 0. The mask is the union of the layers' cuts.
    gains: NDArray[Any] | None
    frame: Frame | None = None  # needed only where fields are wanted
    background: NDArray[np.float32] | None = None  # (rows, columns, 15), at the points asked for


class Request(NamedTuple):
    """What a unit of work wants of a model."""

    cells: Box  # of the model's grid
    frames: range
    origin: int  # the first frame of their segment
    fields: range  # those of them for which tensor fields are wanted
    points: tuple[NDArray[np.intp], NDArray[np.intp]]  # the fields' rows and columns within `cells`
    commons: Commons | None = None  # of the units that run beside this one


class Model(ABC):
    """A method, fitted to the size and rate of some footage.

    It scores the cells of a grid. A cell's gain must not depend on which other cells or frames are asked for.
    """

    footage: Footage
    stride: int = 1  # pixels from cell to cell
    smooth: int = 0  # the cut's cost for a unit of outline, in units of gain

    @abstractmethod
    def score(self, request: Request) -> Iterator[Scored]:
        """One answer for each frame, in order. A damaged frame has no gains."""

    @abstractmethod
    def memory(self, cells: Box) -> int:
        """Peak bytes of `score`."""

    @abstractmethod
    def seconds(self, cells: Box, frames: range) -> float:
        """Rough core-seconds of `score`, with decoding. Only the planner uses it."""

    def stable_frames(self, unchanged: int, count: int) -> int:
        """How many first frames score as they did in footage of `count` frames that began with the same `unchanged`."""
        return unchanged

    def rehearse(self) -> None:  # noqa: B027
        """Call, on tiny arrays, the kernels that `score` needs only for some footage."""

    def mask(self, cut: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The frame's mask from the cut of the whole grid. Each pixel takes the label of the nearest cell."""
        from tensorbg_core.image.filters import enlarge

        return enlarge(cut, self.stride, self.footage.shape, (self.stride - 1) // 2)
