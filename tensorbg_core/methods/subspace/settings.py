"""Settings of the methods that fit each grey frame with some past ones (Xue et al. 2013)."""

from typing import Annotated

from pydantic import Field

from tensorbg_core.methods.base import Method

Lambda = Annotated[
    float, Field(ge=0, le=125, description="λ₁, the weight of total variation, in grey levels; 0 is off")
]
Eigenvectors = Annotated[int, Field(ge=1, le=64, description="M, the eigenvectors that are kept")]


class Fitted(Method):
    """The settings that the methods in this folder share."""

    stride: int = Field(2, ge=1, le=16, description="frames are averaged down by this factor; masks keep the full size")
    samples: int = Field(20, ge=1, le=64, description="N, the number of training frames")
    spacing: int = Field(10, ge=1, le=100_000, description="frames from one training frame to the next")
    threshold: float = Field(
        25, ge=0, le=255, description="Th, the residual at which foreground begins, in grey levels"
    )
    sparsity: float = Field(0, ge=0, le=255, description="λ₂, the weight of the L1 term; it adds to the threshold")
    smooth: Lambda = 0


class Subspace(Fitted):
    """(2D)²PCA with object smoothing."""

    name = "subspace"
    implementation = "tensorbg_core.methods.subspace.two_directional:TwoDirectional"

    eigenvectors: Eigenvectors = 3
    smooth: Lambda = 35


class Pca(Fitted):
    """Eigenbackgrounds (after Oliver et al. 2000)."""

    name = "pca"
    implementation = "tensorbg_core.methods.subspace.combinations:Eigenbackgrounds"

    eigenvectors: Eigenvectors = 3


class Sparse(Fitted):
    """The combination of the training frames that is nearest in L1 (after Dikmen and Huang 2008)."""

    name = "sparse"
    implementation = "tensorbg_core.methods.subspace.combinations:LeastAbsolute"

    iterations: int = Field(10, ge=1, le=200, description="rounds of reweighted least squares")
