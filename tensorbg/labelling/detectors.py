"""What a detector is, and how its answers are read."""

import os
from collections.abc import Callable, Mapping
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from PIL import Image

from tensorbg.keywords import ModelLike
from tensorbg.queries.tracks.labels import plain_label
from tensorbg_core.errors import TensorbgError

if TYPE_CHECKING:
    from tensorbg.labelling.hugging_face import HuggingFaceModel

# DETR takes pictures of any size, so a small crop costs it a tenth of a whole frame. Its licence is Apache 2.0.
DEFAULT_MODEL = "facebook/detr-resnet-50"


class Detection(NamedTuple):
    label: str
    score: float
    box: tuple[float, ...] | None  # left, top, right and bottom in the picture; None if it is about the whole picture


class Detector:
    """A user's function, or a Hugging Face model that is loaded when it is first called."""

    def __init__(self, model: ModelLike) -> None:
        self._model = model
        self.name: str = getattr(model, "__name__", type(model).__name__) if callable(model) else os.fspath(model)

    def __call__(self, picture: Image.Image) -> list[Detection]:
        answer = self._function(picture)
        try:
            is_single = isinstance(answer, str | Mapping) or (isinstance(answer, tuple) and _begins_with_text(answer))
            return [_detection(each) for each in ([answer] if is_single else [] if answer is None else answer)]
        except (TypeError, ValueError, KeyError):
            raise TensorbgError(
                f"the model {self.name} returned {answer!r:.200}; it must return a list of (label, score, (left, top, "
                "right, bottom)), in which the label is text and the score is from 0 to 1"
            ) from None

    @property
    def classes(self) -> list[str]:
        """The labels that the model can give. Those of a user's function are unknown."""
        return [] if callable(self._model) else list(map(plain_label, self._loaded.classes))

    @property
    def _function(self) -> Callable[[Image.Image], Any]:
        return self._model if callable(self._model) else self._loaded

    @cached_property
    def _loaded(self) -> "HuggingFaceModel":
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # The hub's client reads this when it is imported.
        os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")  # It would ask a web service to convert weights.
        from tensorbg.labelling.hugging_face import HuggingFaceModel

        return HuggingFaceModel(self.name)


def load_detector(model: ModelLike | None = None) -> Detector:
    """Return a detector that may serve many calls of `Results.label`. Raises at once if it lacks its libraries."""
    if isinstance(model, Detector):
        return model
    if callable(model):
        return Detector(model)
    if not isinstance(model, str | os.PathLike | None) or model == "":
        raise TensorbgError(f"model={model!r}: give the name of a Hugging Face model, its folder, or a function")
    if missing := [name for name in ("torch", "transformers") if not find_spec(name)]:
        raise TensorbgError(
            f"labelling needs {' and '.join(missing)}, which the base install leaves out; "
            "in your clone of tensorbg, run `uv sync --extra label` or `pip install '.[label]'`"
        )
    return Detector(DEFAULT_MODEL if model is None else model)


def _begins_with_text(values: tuple[Any, ...]) -> bool:
    return bool(values) and isinstance(values[0], str)


def _detection(found: Any) -> Detection:
    """Read a label, a tuple, or a dict as Hugging Face's pipelines give it."""
    values: Any = (found, 1) if isinstance(found, str) else found
    if isinstance(found, Mapping):
        values = found["label"], found["score"], found.get("box")
    label, score, *rest = values
    [box] = rest or [None]
    if isinstance(box, Mapping):
        box = [box[side] for side in ("xmin", "ymin", "xmax", "ymax")]
    if not isinstance(label, str) or not label.strip() or not 0 <= float(score) <= 1:
        raise ValueError(found)
    name = plain_label(label.replace(",", " "))  # In a question, commas stand between labels.
    return Detection(name, float(score), None if box is None else tuple(np.array(box, float).reshape(4).tolist()))
