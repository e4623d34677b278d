"""Online Gaussian mixtures, run over a tile (Caseiro et al. 2010)."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from tensorbg_core import geometry
from tensorbg_core.footage import Bytes, Footage
from tensorbg_core.geometry import rational_log
from tensorbg_core.image.feature_kernels import STRIP, Floats, Grid
from tensorbg_core.image.structure_tensor import LARGEST_TRACE, StructureTensor
from tensorbg_core.image.tiles import Box
from tensorbg_core.methods.base import Unit
from tensorbg_core.methods.mixtures import kernels as mixture
from tensorbg_core.methods.mixtures import spaces
from tensorbg_core.methods.mixtures.kernels import COMPONENTS, MEAN, RESIDUAL, WEIGHT, LearningRates, MixtureRules
from tensorbg_core.methods.mixtures.settings import Gmm, Mixture
from tensorbg_core.methods.per_pixel import PerPixelModel
from tensorbg_core.simd.compiler import aligned, round_up
from tensorbg_core.tensor_fields import TensorSource

_ROWS, _COLUMNS = np.triu_indices(5)
_UNIT = np.where(_ROWS == _COLUMNS, 1, np.sqrt(2))


def floor_axes(ages: NDArray[np.int64], dimensions: int) -> NDArray[np.int64]:
    """The axis that gets the variance floor in each frame.

    Multiples of the golden ratio visit all axes evenly, even for a component that matches only every n-th frame.
    """
    return (ages * 2654435769 % 2**32 * dimensions) >> 32


class MixtureModel(PerPixelModel):
    """Three Gaussians for each cell, over the observations of `space`."""

    space: spaces.FlatSpace

    def __init__(self, method: Mixture, footage: Footage) -> None:
        self.method, self.footage = method, footage
        self.stride, self.smooth, self.lead_in = method.stride, method.smooth, method.lead_in
        self.tensor = StructureTensor(method.sigma, method.epsilon)
        self.lanes = self.space.lanes

    @property
    def eigenvalue_range(self) -> tuple[float, float]:
        """The least and largest eigenvalue of the matrices whose logarithm the space takes."""
        return self.tensor.epsilon, self.tensor.epsilon + LARGEST_TRACE

    def rules(self) -> MixtureRules:
        method = self.method
        chart = spaces.Chart(np.float32(method.prior**-0.5), rational_log.model_resolvents(*self.eigenvalue_range))
        gate = chdtri(self.space.dimensions, 1 - method.match)
        single = np.float32
        return MixtureRules(
            single(gate), single(gate * method.threshold), single(method.background), single(method.floor), chart
        )

    def schedule(self, count: int, seen: int) -> LearningRates:
        """Return the rates for the last `count` of the `seen` pictures. A young model's is at least 1 / (2·age)."""
        ages = 1 + np.arange(seen - count, seen)
        rates = np.maximum(self.method.rate, 0.5 / ages).astype(np.float32)
        return LearningRates(rates, floor_axes(ages, self.space.dimensions), ages % mixture.FLUSH_EVERY == 0)

    def new_state(self, cells: Box) -> Floats:
        """The state's axes are (strips, rows, blocks, components, planes, lanes)."""
        strips = round_up(cells.shape[1], STRIP) // STRIP
        planes = mixture.component_planes(self.space)
        return aligned((strips, cells.shape[0], STRIP // self.lanes, COMPONENTS, planes, self.lanes))

    def scratch(self) -> Floats:
        return aligned((COMPONENTS + 1, RESIDUAL + self.space.dimensions, self.lanes))

    def first_frame(self, unit: Unit) -> int:
        return unit.segment_start - self.lead_in

    def state_bytes(self) -> int:
        return 4 * COMPONENTS * mixture.component_planes(self.space)


class TensorMixture(MixtureModel):
    batch_length = 64
    nanoseconds = 50

    def __init__(self, method: Mixture, footage: Footage) -> None:
        super().__init__(method, footage)
        self.background_reach = self.reach + self.stride - 1  # a pixel takes the cell at or before it

    @property
    def reach(self) -> int:
        return self.tensor.reach

    def learn(self, state: Floats, pictures: Bytes, seen: NDArray[np.int64], scores: NDArray[np.int16]) -> None:
        rules, schedule, grid = self.rules(), self.schedule(len(pictures), len(seen)), Grid(self.stride)
        window, work = self.tensor.window(self.stride), self.tensor.workspace(self.stride, len(pictures))
        mixture.learn_tensors(self.space, rules, schedule, grid, window, pictures, work, state, self.scratch(), scores)

    def background(self, state: Floats, cells: Box) -> TensorSource:
        def at(points: Box, step: int) -> Floats:
            rows = np.arange(points.top, points.bottom) * step // self.stride - cells.top
            columns = np.arange(points.left, points.right) * step // self.stride - cells.left
            # Several points may fall in one cell, whose tensor is worked out once.
            (rows, down), (columns, across) = (np.unique(each, return_inverse=True) for each in (rows, columns))
            return self._heaviest_means(state, rows, columns)[np.ix_(down, across)]

        return at

    def _heaviest_means(self, state: Floats, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Floats:
        """Return the mean tensor of each cell's heaviest component, as (rows, columns, 15)."""
        strip, block, lane = columns // STRIP, columns % STRIP // self.lanes, columns % self.lanes
        field = np.empty((len(rows), len(columns), 15), np.float32)
        for out, row in zip(field, rows, strict=True):
            heaviest = state[strip, row, block, :, WEIGHT, lane].argmax(axis=1)
            means = state[strip, row, block, heaviest, MEAN : MEAN + self.space.mean_planes, lane]
            out[:] = geometry.to_components(self.tensors(means))
        return field

    def tensors(self, means: Floats) -> NDArray[np.float64]:
        """Convert (n, planes) means, as the space keeps them, to (n, 5, 5) tensors."""
        return geometry.from_components(means * (self.method.prior**0.5 / _UNIT))


class EuclideanMixture(TensorMixture):
    space = spaces.EuclideanSpace()


class LogEuclideanMixture(TensorMixture):
    space = spaces.LogEuclideanSpace()

    def tensors(self, means: Floats) -> NDArray[np.float64]:
        return geometry.expm(super().tensors(means))


class AffineMixture(TensorMixture):
    space = spaces.AffineInvariantSpace()
    nanoseconds = 100

    @property
    def eigenvalue_range(self) -> tuple[float, float]:
        """A tensor 64 times its mean is far outside any gate, so the logarithm may flatten out beyond that."""
        return 1 / 64, 64

    def tensors(self, means: Floats) -> NDArray[np.float64]:
        whiteners = means.reshape(-1, 5, 5).astype(np.float64)
        return geometry.inverse((whiteners[:, :, :, None] * whiteners[:, :, None, :]).sum(axis=1))


class ColourMixture(MixtureModel):
    batch_length = 16
    nanoseconds = 6

    def __init__(self, method: Gmm, footage: Footage) -> None:
        self.space = spaces.FlatSpace(5 if method.gradients else 3)
        super().__init__(method, footage)

    def learn(self, state: Floats, pictures: Bytes, seen: NDArray[np.int64], scores: NDArray[np.int16]) -> None:
        rules, schedule, grid = self.rules(), self.schedule(len(pictures), len(seen)), Grid(self.stride)
        features = aligned((len(pictures), self.space.dimensions, self.lanes))
        mixture.learn_colours(self.space, rules, schedule, grid, pictures, features, state, self.scratch(), scores)
