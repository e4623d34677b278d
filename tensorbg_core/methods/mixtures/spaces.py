"""The spaces in which a mixture models its observations. Each says how a residual is taken, and how a mean moves.

| Space | Residual | Mean update |
|---|---|---|
| `FlatSpace` | x − m | linear |
| `EuclideanSpace` | T − M | linear |
| `LogEuclideanSpace` | log T − log M | linear in logarithms |
| `AffineInvariantSpace` | log(W T Wᵀ), where W M Wᵀ = I | along the geodesic |

Residuals are divided by the prior standard deviation, so that the mixture's numbers are near 1 in every space.
"""

from dataclasses import dataclass
from typing import NamedTuple

from tensorbg_core.simd import matrices
from tensorbg_core.simd.compiler import LANES, Static
from tensorbg_core.simd.lanes import Lanes, Operand
from tensorbg_core.simd.matrices import Planes, Resolvents


class Chart(NamedTuple):
    """The numbers that a space needs while running."""

    scale: Operand  # one over the prior standard deviation
    resolvents: Resolvents


@dataclass(frozen=True)
class FlatSpace(Static):
    """Plain vectors. The other spaces override the steps in which they differ."""

    dimensions: int = 15

    @property
    def lanes(self) -> int:
        # With few dimensions a step is one short chain of dependent operations; wider blocks overlap several.
        return LANES if self.dimensions > 5 else 2 * LANES

    @property
    def mean_planes(self) -> int:
        return self.dimensions

    def embed(self, x: Planes, chart: Chart) -> Planes:
        """Transform an observation once, before it is compared with each component."""
        return [value * chart.scale for value in x]

    def start(self, x: Planes) -> Planes:
        """The mean of a component that has seen only `x`."""
        return x

    def residual(self, mean: Planes, x: Planes, chart: Chart) -> Planes:
        return [a - b for a, b in zip(x, mean, strict=True)]

    def move(self, mean: Planes, residual: Planes, rate: Lanes, chart: Chart) -> Planes:
        return [m + r * rate for m, r in zip(mean, residual, strict=True)]


@dataclass(frozen=True)
class EuclideanSpace(FlatSpace):
    def embed(self, x: Planes, chart: Chart) -> Planes:
        return matrices.coordinates(x, chart.scale)


@dataclass(frozen=True)
class LogEuclideanSpace(FlatSpace):
    def embed(self, x: Planes, chart: Chart) -> Planes:
        return matrices.coordinates(matrices.logm(x, chart.resolvents), chart.scale)


@dataclass(frozen=True)
class AffineInvariantSpace(FlatSpace):
    """A mean M is kept as a whitener W. Then W ← exp(−ρ/2 · log(W T Wᵀ)) W moves M a fraction ρ of the geodesic to T.

    That needs no square root, and it carries the covariance's axes along by parallel transport.
    """

    @property
    def mean_planes(self) -> int:
        return 25

    def embed(self, x: Planes, chart: Chart) -> Planes:
        return x

    def start(self, x: Planes) -> Planes:
        return matrices.flat(matrices.whitener(x))

    def residual(self, mean: Planes, x: Planes, chart: Chart) -> Planes:
        whitened = matrices.congruence(matrices.square(mean), x)
        return matrices.coordinates(matrices.logm(whitened, chart.resolvents), chart.scale)

    def move(self, mean: Planes, residual: Planes, rate: Lanes, chart: Chart) -> Planes:
        half_rate = rate * -0.5 / chart.scale
        step = [
            r * (half_rate if i == j else half_rate * 0.5**0.5)
            for (i, j), r in zip(matrices.triangle(5), residual, strict=True)
        ]
        # The step of a matched residual is under ½ in norm, where this is good to 3e-4; it is mostly far smaller.
        turn = matrices.expm(step, degree=4)
        return matrices.flat(matrices.product(matrices.rows(turn), matrices.square(mean)))
