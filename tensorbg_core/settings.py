"""Everything that decides the stored values, declared once for the command line, TOML files, the API and the store."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from fractions import Fraction
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, SerializeAsAny, ValidationError

from tensorbg_core.errors import TensorbgError
from tensorbg_core.footage import Footage
from tensorbg_core.methods import DEFAULT_METHOD, METHODS
from tensorbg_core.methods.base import Method

# A tensor field is about the size of 500 compressed masks even at every fourth pixel, so it is stored now and then.
TENSOR_EVERY = {True: 250, False: 15_000}  # by whether the method models tensors


def _unknown(kind: str, found: str, known: Iterable[str]) -> str:
    known = sorted(known)
    close = get_close_matches(found, known, n=1)
    return f"unknown {kind} {found!r}: " + (
        f"did you mean {close[0]!r}?" if close else f"use one of {', '.join(known)}"
    )


def _stride_for(scale: object) -> int:
    """`scale` is another way to give the stride that every method has."""
    with suppress(ValueError, ZeroDivisionError):
        inverse = 1 / Fraction(str(scale))
        if 1 <= round(inverse) <= 16 and abs(inverse / round(inverse) - 1) < 0.12:
            return round(inverse)
    raise TensorbgError(f"setting scale={scale}: use one over a whole number up to 16, such as 0.5, 0.33 or 0.25")


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    method: SerializeAsAny[Method]
    segment: int | None = Field(
        None, ge=0, description="frames in a unit of work, in which mixtures start afresh; 0 is all of them"
    )
    sample_fps: float | None = Field(None, gt=0, description="look at only this many frames a second")
    tensor_every: int = Field(ge=0, description="store tensor fields for every n-th frame; 0 is never")
    tensor_stride: int = Field(4, ge=1, le=64, description="store tensor fields at every n-th pixel")
    ignore: dict[str, str] = Field({}, description="regions whose pixels are stored as background")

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
        defaults = {
            "tensor_every": TENSOR_EVERY[method.has_background_tensor],
            "segment": 4500 if method.recursive else None,
        }
        try:
            return cls(method=method(**given), **defaults | own)
        except ValidationError as error:
            fault = error.errors()[0]
            place = f"setting {fault['loc'][0]}={fault['input']}" if fault["loc"] else "settings"
            reason = fault["msg"].removeprefix("Value error, ").replace("Input", "it", 1)
            raise TensorbgError(f"{place}: {reason}") from None

    def for_footage(self, footage: Footage) -> "Settings":
        """Fill in the settings whose defaults depend on the size or the rate of the frames."""
        chosen = {name: default.choose(footage) for name, default in self.method.open_defaults().items()}
        return self.model_copy(update={"method": self.method.model_copy(update=chosen)})

    def resuming(self, recorded: Mapping[str, Any]) -> "Settings":
        """With what the method leaves to the store filled in from its record."""
        kept = {key: recorded.get(key) for key in self.method.open_defaults()}
        return self.model_copy(update={"method": self.method.model_copy(update=kept)})

    def record(self) -> dict[str, Any]:
        """What a store keeps, and compares when it is resumed."""
        own = self.model_dump(exclude={"method"} if self.method.recursive else {"method", "segment"})
        own = {key: value for key, value in own.items() if key != "ignore" or value}
        return {"method": self.method.name, "method_version": self.method.version, **own, **self.method.model_dump()}
