"""Settings of the default method, which fits the background with frames from before and after."""

import hashlib
import math
import re
from pathlib import Path
from typing import Annotated

from pydantic import Field, field_validator

from tensorbg_core.methods.base import FootageDefault, Method
from tensorbg_core.methods.lookahead.constants import LINES, MOST_LINES

WEIGHTS_FILE = Path(__file__).parent / "score" / "weights.npz"
INGREDIENTS = "shake", "light", "scenes", "patches", "outlines", "tensors", "skipping", "cut", "detail"


def usual_cell_size(shape: tuple[int, int]) -> int:
    """Return a cell's side in pixels for frames of this shape. Past 3 it is even, to hold whole chroma samples."""
    lines = max(min(shape), (shape[0] * shape[1] / 2) ** 0.5)  # a panorama counts by its area
    return math.ceil(lines / MOST_LINES) if lines < 3 * LINES else 2 * round(lines / (2 * LINES))


class Lookahead(Method):
    """A background fitted to frames from before and after, and a small network that compares each frame with it."""

    name = "lookahead"
    version = f"2+{hashlib.sha256(WEIGHTS_FILE.read_bytes()).hexdigest()[:8]}"
    implementation = "tensorbg_core.methods.lookahead.model:LookaheadModel"

    sensitivity: float = Field(
        1,
        ge=0.1,
        le=10,
        description="higher values find fainter objects; at 2, an object needs half the usual contrast",
    )
    min_size: float | None = Field(
        None,
        ge=1,
        le=10_000,
        description="objects with less area than a square of this many pixels on a side are dropped; if not set, 4 or "
        "two cells (8 at 1080p, 16 at 4K, more with `--scale`). Objects smaller than that need much contrast",
    )
    still_seconds: float | None = Field(
        None,
        ge=0.1,
        le=1e7,
        description="seconds, to within a sample or two, after which an object that has stopped becomes background; "
        "if not set, 60 and at least 24 frames",
    )
    cell_size: Annotated[int | None, FootageDefault(lambda footage: usual_cell_size(footage.shape))] = Field(
        None,
        ge=1,
        le=64,
        description="side in pixels of the squares that are modelled; if not set, that of the store being resumed, "
        "or else one that leaves about 270 lines of them",
    )
    stride: int = Field(
        1, ge=1, le=16, description="work at this many times lower resolution; masks keep the full size"
    )
    without: str = Field("", description=f"ingredients to leave out, among {', '.join(INGREDIENTS)}")

    @field_validator("without", mode="before")
    @classmethod
    def _spell(cls, given: object) -> str:
        names = set(re.findall(r"\w+", str(given).lower()))
        if unknown := sorted(names - set(INGREDIENTS)):
            raise ValueError(f"{unknown[0]!r} is not one of {', '.join(INGREDIENTS)}")
        return ",".join(sorted(names))

    def uses(self, ingredient: str) -> bool:
        """Tell whether one of `INGREDIENTS` is in use."""
        return ingredient not in self.without.split(",")
