"""Settings of kernel density estimation (after Elgammal et al. 2000)."""

from pydantic import Field

from tensorbg_core.methods.base import Gradients, Method, Smooth, Stride


class Kde(Method):
    """A Gaussian kernel on each of a pixel's last values."""

    name = "kde"
    implementation = "tensorbg_core.methods.kde.model:KernelDensity"

    gradients: Gradients = False
    stride: Stride = 1
    window: int = Field(100, ge=1, le=250, description="past frames that serve as samples, foreground or not")
    least_change: int = Field(
        2, ge=1, le=63, description="floor on the median change from frame to frame, in levels, which sets the width"
    )
    threshold: float = Field(
        0.01, ge=1e-12, lt=1, description="mean kernel value, of 1 at its centre, under which a pixel is foreground"
    )
    smooth: Smooth = 0
