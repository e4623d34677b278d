"""Settings of the default method, which fits the background with frames from before and after."""

import math
import re
from typing import Annotated

from pydantic import Field, field_validator

from tensorbg_core.methods.base import FootageDefault, Method

LINES = 270  # of cells, roughly: sizes in cells then mean the same share of any frame
MOST_LINES = 330  # where a step in size is large
INGREDIENTS = (
    "shake",
    "light",
    "scenes",
    "patches",
    "outlines",
    "tensors",
    "shadows",
    "cut",
    "holes",
    "spots",
    "detail",
)


def usual_cell_size(shape: tuple[int, int]) -> int:
    """In pixels. Past 3 it is even, so that a cell holds whole samples of chroma."""
    lines = max(min(shape), (shape[0] * shape[1] / 2) ** 0.5)  # a panorama counts by its area
    return math.ceil(lines / MOST_LINES) if lines < 3 * LINES else 2 * round(lines / (2 * LINES))


class Lookahead(Method):
    """A colour Gaussian for each cell, from the parts of sample frames that show the scene itself."""

    name = "lookahead"
    implementation = "tensorbg_core.methods.lookahead.model:LookaheadModel"

    sensitivity: float = Field(1, ge=0.1, le=10, description="2 finds half the contrast, and 0.5 needs twice as much")
    min_size: float | None = Field(
        None,
        ge=1,
        le=10_000,
        description="side in pixels of a square with the area of the smallest object; if not set, 6 or two cells "
        "(8 at 1080p, 16 at 4K, more with `--scale`), under which objects need much contrast",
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
    stride: int = Field(1, ge=1, le=16, description="see this many times less detail; masks keep the full size")
    without: str = Field("", description=f"ingredients to leave out, among {', '.join(INGREDIENTS)}")

    @field_validator("without", mode="before")
    @classmethod
    def _spell(cls, given: object) -> str:
        names = set(re.findall(r"\w+", str(given).lower()))
        if unknown := sorted(names - set(INGREDIENTS)):
            raise ValueError(f"{unknown[0]!r} is not one of {', '.join(INGREDIENTS)}")
        return ",".join(sorted(names))

    def uses(self, ingredient: str) -> bool:
        return ingredient not in self.without.split(",")
