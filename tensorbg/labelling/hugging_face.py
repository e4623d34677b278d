"""Object-detection models of Hugging Face's transformers. No code that comes with a model is ever run."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image

from tensorbg_core.errors import TensorbgError

log = logging.getLogger("tensorbg")

INPUT_SIDE = 320  # pixels, for models that take any size. The object fills a third of a crop, so it needs no more.
LEAST_SCORE = 0.05


class HuggingFaceModel:
    """A model from the hub or from a folder. Calling it gives the label, score and box of each thing in a picture."""

    def __init__(self, name: str) -> None:
        log.info("Loading %s", name)
        folder = Path(name).expanduser()
        if not folder.is_dir() and (folder.exists() or name.startswith((".", "/", "~"))):
            raise TensorbgError(f"{name} is not a folder; give the one with the model's config.json, or a model's name")
        source = str(folder) if folder.is_dir() else name
        try:
            with _quietly():
                self._network = _load_network(source).to("cuda" if torch.cuda.is_available() else "cpu")
                self._processor = transformers.AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
        except Exception as error:  # Each library below raises its own kinds, for the network and for broken files.
            # With these words, transformers puts advice about folders in place of why a download failed.
            cause = (error.__cause__ or error) if str(error).startswith("Can't load") else error
            reason = " ".join(str(cause).split())[:300] or type(cause).__name__
            if "trust_remote_code" in str(error):
                reason = "it needs code of its own, which tensorbg never runs"
            raise TensorbgError(
                f"cannot load {name} as an object detector: {reason.rstrip('.')}; give the name of a Hugging Face "
                "object-detection model, or its folder if this machine is offline"
            ) from None
        self._names: dict[int, str] = self._network.config.id2label
        self.classes = [label for label in self._names.values() if label != "N/A"]

    def __call__(self, picture: Image.Image) -> list[tuple[str, float, list[float]]]:
        takes_any_size = self._processor.size.get("shortest_edge")
        size = {"size": {"shortest_edge": INPUT_SIDE, "longest_edge": 2 * INPUT_SIDE}} if takes_any_size else {}
        inputs = self._processor(images=picture, return_tensors="pt", **size).to(self._network.device)
        with torch.inference_mode():
            outputs = self._network(**inputs)
        [found] = self._processor.post_process_object_detection(
            outputs, threshold=LEAST_SCORE, target_sizes=[(picture.height, picture.width)]
        )
        rows = zip(found["labels"].tolist(), found["scores"].tolist(), found["boxes"].tolist(), strict=True)
        return [(self._names[number], score, box) for number, score, box in rows if self._names[number] != "N/A"]


def _load_network(source: str) -> Any:
    config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
    backbone: Any = getattr(config, "backbone_config", None)
    renamed = None
    if getattr(backbone, "backbone", None) == "resnet50" and not getattr(config, "dilation", False):
        config.backbone_config = transformers.ResNetConfig(out_indices=list(backbone.out_indices))
        renamed = _resnet_weight_names()
    network, report = transformers.AutoModelForObjectDetection.from_pretrained(
        source, config=config, key_mapping=renamed, trust_remote_code=False, output_loading_info=True
    )
    if missing := report["missing_keys"]:  # They would be filled with random numbers.
        raise ValueError(f"it has no weights for {min(missing)}")
    return network


def _resnet_weight_names() -> dict[str, str]:
    """Map timm's names for the weights of ResNet-50 to those of the same network in transformers.

    DETR and its relatives were saved with timm's. Using the other spares users timm and torchvision.
    """
    names = {
        r"model\.conv1\.": "model.embedder.embedder.convolution.",
        r"model\.bn1\.": "model.embedder.embedder.normalization.",
    }
    for stage in range(4):
        old, new = rf"model\.layer{stage + 1}\.(\d+)\.", rf"model.encoder.stages.{stage}.layers.\1."
        names[rf"{old}downsample\.0\."] = f"{new}shortcut.convolution."
        names[rf"{old}downsample\.1\."] = f"{new}shortcut.normalization."
        for layer in range(3):
            names[rf"{old}conv{layer + 1}\."] = f"{new}layer.{layer}.convolution."
            names[rf"{old}bn{layer + 1}\."] = f"{new}layer.{layer}.normalization."
    return names


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide the reports that transformers prints while it loads a model. What matters in them is raised."""
    verbosity, had_bars = transformers.logging.get_verbosity(), transformers.logging.is_progress_bar_enabled()
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)
        if had_bars:
            transformers.logging.enable_progress_bar()
