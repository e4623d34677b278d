"""Settings of the online Gaussian mixtures (Caseiro et al. 2010)."""

from typing import Annotated

from pydantic import Field

from tensorbg_core.methods.base import Gradients, Method, Smooth, Stride

Threshold = Annotated[
    float, Field(gt=0, le=100, description="squared distance at which foreground begins, as a multiple of a match's")
]
Prior = Annotated[float, Field(ge=1e-4, le=1e12, description="variance of a new component")]
Floor = Annotated[float, Field(ge=1e-3, le=1, description="least variance, as a fraction of the prior")]


class Mixture(Method):
    recursive = True

    stride: Stride = 1
    lead_in: int = Field(600, ge=0, description="frames that a model sees before each segment but the first")
    rate: float = Field(0.005, ge=1e-5, le=0.1, description="learning rate α for each frame")
    background: float = Field(0.7, gt=0, le=1, description="share of a pixel's weight that counts as background")
    match: float = Field(0.999, ge=0.5, le=0.999999, description="χ² quantile within which a component matches")
    threshold: Threshold = 1.65
    prior: Prior = 0.02
    floor: Floor = 0.1
    smooth: Smooth = 48


class TensorLog(Mixture):
    """Mixtures of structure tensors under the Log-Euclidean metric."""

    name = "tensor-log"
    implementation = "tensorbg_core.methods.mixtures.model:LogEuclideanMixture"
    has_background_tensor = True


class TensorAffine(Mixture):
    """Mixtures of structure tensors under the affine-invariant metric."""

    name = "tensor-affine"
    implementation = "tensorbg_core.methods.mixtures.model:AffineMixture"
    has_background_tensor = True

    prior: Prior = 0.04  # the same change is longer in this metric than in the Log-Euclidean one


class TensorEuclid(Mixture):
    """Mixtures of structure tensors under the Euclidean metric."""

    name = "tensor-euclid"
    implementation = "tensorbg_core.methods.mixtures.model:EuclideanMixture"
    has_background_tensor = True

    prior: Prior = 1e6
    floor: Floor = 0.01


class Gmm(Mixture):
    """The same mixtures on colours (after Stauffer and Grimson 1999)."""

    name = "gmm"
    implementation = "tensorbg_core.methods.mixtures.model:ColourMixture"

    gradients: Gradients = False
    threshold: Threshold = 1
    prior: Prior = 150
    floor: Floor = 0.133
    smooth: Smooth = 0
