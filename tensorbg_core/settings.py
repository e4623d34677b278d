"""Everything that decides the stored values, declared once for the command line, TOML files, the API and the store."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from fractions import Fraction
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SerializeAsAny, ValidationError

from tensorbg_core.errors import TensorbgError
from tensorbg_core.footage import Footage
from tensorbg_core.methods import DEFAULT_METHOD, METHODS
from tensorbg_core.methods.base import Method

MIXTURE_SEGMENT = 4500  # frames

# A fine field is about the size of 500 compressed masks, so it is stored only now and then.
FINE_STRIDE = 4
FINE_EVERY = {True: 250, False: 15_000}  # frames, by whether the method models tensors

COARSE_POINTS = 120  # along the longer side of the frame
COARSE_STRIDES = range(8, 65)  # small frames get fewer points
COARSE_SECONDS = 60
# On disk, a coarse point takes less than its stride times this share of a fine point. On real footage the shares were
# at most 0.66 at a stride of 8 and 0.93 at 16, and mostly under 0.5.
COARSE_SIZE_PER_STRIDE = 1 / 12
ROOMY_STRIDE = 16  # At closer strides the snapshots take up to three quarters of the room, so fields get less.


def coarse_stride(frame_shape: tuple[int, int]) -> int:
    """Return the usual distance in pixels between the points of a coarse field."""
    return min(max(round(max(frame_shape) / COARSE_POINTS), COARSE_STRIDES[0]), COARSE_STRIDES[-1])


def _unknown(kind: str, found: str, known: Iterable[str]) -> str:
    known = sorted(known)
    close = get_close_matches(found, known, n=1)
    return f"unknown {kind} {found!r}: " + (
        f"did you mean {close[0]!r}?" if close else f"use one of {', '.join(known)}"
    )


def _stride_for(scale: object) -> int:
    """Convert a `scale`, such as 0.5, to the stride that every method has."""
    with suppress(ValueError, ZeroDivisionError):
        inverse = 1 / Fraction(str(scale))
        if 1 <= round(inverse) <= 16 and abs(inverse / round(inverse) - 1) < 0.12:
            return round(inverse)
    raise TensorbgError(f"setting scale={scale}: use one over a whole number up to 16, such as 0.5, 0.33 or 0.25")


class Settings(BaseModel):
    """The settings that all methods share, and those of the chosen `method`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    method: SerializeAsAny[Method]
    segment: int | None = Field(
        None, ge=0, description="frames in a unit of work, in which mixtures start afresh; 0 is all of them"
    )
    sample_fps: float | None = Field(None, gt=0, description="look at only this many frames a second")
    tensor_detail: Literal["coarse", "fine"] | None = Field(
        None,
        description="`coarse` tensor fields are blurred to match their stride, and `fine` ones show the frame as a "
        "small photograph does; if not set, coarse, or fine if `tensor_stride` is given",
    )
    tensor_every: int | None = Field(
        None,
        ge=0,
        description="store tensor fields for every n-th frame; 0 is never; if not set, one a minute at 1080p if they "
        "are coarse, and else every 15,000 frames (250 for the `tensor-*` methods)",
    )
    tensor_stride: int | None = Field(
        None,
        ge=1,
        le=64,
        description="store tensor fields at every n-th pixel; if not set, at least 8 and about 120 points across if "
        "they are coarse, and else 4",
    )
    ignore: dict[str, str] = Field({}, description="regions that are background in masks, and NaN in tensor fields")

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> "Settings":
        """Read one flat mapping of our own keys and the method's. Text is converted, and None means the default."""
        given = {key.strip().lower().replace("-", "_"): value for key, value in options.items() if value is not None}
        name = str(given.pop("method", DEFAULT_METHOD)).strip().lower().replace("_", "-")
        if name not in METHODS:
            raise TensorbgError(_unknown("method", name, METHODS))
        method = METHODS[name]
        if "scale" in given:
            stride = _stride_for(given.pop("scale"))
            if str(given.setdefault("stride", stride)) != str(stride):
                raise TensorbgError(f"that scale means stride={stride}, and stride is {given['stride']}; give only one")
        known = [*cls.model_fields, *method.model_fields, "scale"]
        for key, value in given.items():
            if key not in known:
                raise TensorbgError(_unknown(f"{name} setting", key, known))
            if isinstance(value, bool) and (cls.model_fields | method.model_fields)[key].annotation is not bool:
                raise TensorbgError(f"setting {key}={value}: it is not a switch; give it a value")
        own = {key: given.pop(key) for key in cls.model_fields if key in given}
        if method.recursive:
            own.setdefault("segment", MIXTURE_SEGMENT)
        try:
            return cls(method=method(**given), **own)
        except ValidationError as error:
            fault = error.errors()[0]
            place = f"setting {fault['loc'][0]}={fault['input']}" if fault["loc"] else "settings"
            reason = fault["msg"].removeprefix("Value error, ").replace("Input", "it", 1)
            raise TensorbgError(f"{place}: {reason}") from None

    def for_footage(self, footage: Footage) -> "FootageSettings":
        """Fill in the settings whose defaults depend on the size or the rate of the frames."""
        chosen = {name: default.choose(footage) for name, default in self.method.open_defaults().items()}
        method = self.method.model_copy(update=chosen)
        return FootageSettings(**dict(self) | self._fields_for(footage) | {"method": method})

    def _fields_for(self, footage: Footage) -> dict[str, Any]:
        """Choose the detail, stride and interval of the tensor fields, where they are not set."""
        detail = self.tensor_detail or ("coarse" if self.tensor_stride is None else "fine")
        stride, every = self.tensor_stride or FINE_STRIDE, FINE_EVERY[self.method.has_background_tensor]
        if detail == "coarse":
            stride = self.tensor_stride or coarse_stride(footage.shape)
            # Coarse fields never take more space than fine ones would, so slow footage gets fewer than one a minute.
            room = min(max(stride, COARSE_STRIDES[0]) / ROOMY_STRIDE, 1) ** 2
            affordable = round(every * COARSE_SIZE_PER_STRIDE * stride * (FINE_STRIDE / stride) ** 2 / room)
            every = max(round(COARSE_SECONDS * footage.rate), affordable, 1)
        if self.tensor_every is not None:
            every = self.tensor_every
        return {"tensor_detail": detail, "tensor_stride": stride, "tensor_every": every}

    def resuming(self, recorded: Mapping[str, Any]) -> "Settings":
        """Give the settings that `for_footage` would choose the values in `recorded`, the `record` of a store."""
        recorded = {"tensor_detail": "fine", **recorded}
        method = self.method.model_copy(update={name: recorded.get(name) for name in self.method.open_defaults()})
        unset = [name for name in ("tensor_detail", "tensor_every", "tensor_stride") if getattr(self, name) is None]
        return self.model_copy(update={name: recorded.get(name) for name in unset} | {"method": method})

    def record(self) -> dict[str, Any]:
        """Return the flat mapping that a store keeps, and that is compared when the store is resumed."""
        own = self.model_dump(exclude={"method"})
        if not self.method.recursive:
            del own["segment"]
        if not self.ignore:
            del own["ignore"]
        if self.tensor_detail != "coarse":
            del own["tensor_detail"]
        return {"method": self.method.name, "method_version": self.method.version, **own, **self.method.model_dump()}


class FootageSettings(Settings):
    """Settings in which nothing is left for the footage to decide."""

    tensor_detail: Literal["coarse", "fine"]
    tensor_every: int
    tensor_stride: int
