"""The table of methods."""

from tensorbg_core.methods.base import Method
from tensorbg_core.methods.kde.settings import Kde
from tensorbg_core.methods.lookahead.settings import Lookahead
from tensorbg_core.methods.mixtures.settings import Gmm, TensorAffine, TensorEuclid, TensorLog
from tensorbg_core.methods.subspace.settings import Pca, Sparse, Subspace

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (Lookahead, TensorLog, TensorAffine, TensorEuclid, Subspace, Gmm, Kde, Pca, Sparse)
}
DEFAULT_METHOD = Lookahead.name
