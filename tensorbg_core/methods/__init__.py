"""The table of methods. To add one, write its folder as `base.py` describes, and name its settings class here."""

from pkgutil import resolve_name

from tensorbg_core.methods.base import Method

_SETTINGS_CLASSES = (
    "lookahead.settings:Lookahead",
    "mixtures.settings:TensorLog",
    "mixtures.settings:TensorAffine",
    "mixtures.settings:TensorEuclid",
    "subspace.settings:Subspace",
    "mixtures.settings:Gmm",
    "kde.settings:Kde",
    "subspace.settings:Pca",
    "subspace.settings:Sparse",
)

METHODS: dict[str, type[Method]] = {
    method.name: method for method in (resolve_name(f"{__name__}.{path}") for path in _SETTINGS_CLASSES)
}
DEFAULT_METHOD = "lookahead"
