"""The models that learn frame by frame: the mixture, with covariances that it inverts, and kernel density.

These check the kernels' algebra. What is only tuning, such as the learning rates, is given to them and not worked out
again here; the tests of the mixtures' behaviour check that.
"""

import numpy as np
from scipy.stats import chi2, norm

from oracles.tensors import apply, coordinates, features, structure_tensor
from tensorbg_core.methods.mixtures.kernels import COMPONENTS, PRIOR_FRAMES
from tensorbg_core.simd.functions import SCORE_LIMIT, SCORE_SCALE


def score(ratio):
    """For evidence that is `ratio` times the threshold, before it is made a whole number."""
    with np.errstate(divide="ignore"):
        return np.clip(SCORE_SCALE * np.log(ratio), -SCORE_LIMIT, SCORE_LIMIT)


class Colours:
    def __init__(self, method):
        self.method = method

    def observe(self, picture):
        return features(picture)[..., 0 if self.method.gradients else 2 :]

    def start(self, x):
        return x

    def residual(self, mean, x):
        return x - mean

    def move(self, mean, x, rate):
        return mean + (x - mean) * rate.reshape(-1, *[1] * (x.ndim - 1))

    def value(self, mean):
        return mean


class Euclidean(Colours):
    def observe(self, picture):
        return structure_tensor(picture, self.method.sigma, self.method.epsilon)

    def residual(self, mean, x):
        return coordinates(x - mean)


class LogEuclidean(Euclidean):
    def observe(self, picture):
        return apply(np.log, super().observe(picture))

    def value(self, mean):
        return apply(np.exp, mean)


class AffineInvariant(Euclidean):
    """A mean M is kept as F, with M = F Fᵀ. F gives the covariance its axes, and moves by parallel transport."""

    def start(self, x):
        return np.linalg.cholesky(x)

    def residual(self, mean, x):
        inverse = np.linalg.inv(mean)
        return coordinates(apply(np.log, inverse @ x @ inverse.mT))

    def move(self, mean, x, rate):
        root = apply(np.sqrt, self.value(mean))
        inverse = np.linalg.inv(root)
        return root @ apply(lambda values: values ** (rate[:, None] / 2), inverse @ x @ inverse) @ inverse @ mean

    def value(self, mean):
        return mean @ mean.mT


SPACES = {"gmm": Colours, "tensor-euclid": Euclidean, "tensor-log": LogEuclidean, "tensor-affine": AffineInvariant}


class Mixture:
    """Arrays are (pixel, component, ...). A component of weight 0 is unused."""

    def __init__(self, space, method, first):
        self.space, self.method = space, method
        self.mean = np.stack([space.start(first)] * COMPONENTS, axis=1)
        self.size = space.residual(self.mean[:, 0], first).shape[-1]
        self.gate = chi2.ppf(method.match, self.size)
        self.weight, self.count = np.zeros((2, len(first), COMPONENTS))
        self.variance = np.full_like(self.weight, method.prior)
        self.covariance = self.variance[..., None, None] * np.eye(self.size)

    def step(self, x, rate, floor_axis):
        """The scores of `x` before it is learnt at this rate, with the whole variance floor going to one axis."""
        r = self.space.residual(self.mean, x[:, None])
        distance = np.einsum("pki,pkij,pkj->pk", r, np.linalg.inv(self.covariance), r)
        distance[self.weight == 0] = np.inf

        order = np.argsort(-self.weight / np.sqrt(self.variance), axis=1, kind="stable")
        weights, distances = np.take_along_axis(self.weight, order, 1), np.take_along_axis(distance, order, 1)
        is_background = weights.cumsum(axis=1) - weights < self.method.background
        nearest = np.where(is_background, distances, np.inf).min(axis=1) if self.weight.any() else np.zeros(len(x))

        matches, pixels = distances < self.gate, np.arange(len(x))
        hit, first, lightest = matches.any(axis=1), order[pixels, matches.argmax(axis=1)], self.weight.argmin(axis=1)
        self.weight *= 1 - rate
        self._update((pixels[hit], first[hit]), x[hit], r[pixels[hit], first[hit]], rate, floor_axis)
        self._replace((pixels[~hit], lightest[~hit]), x[~hit], rate)
        self.weight /= self.weight.sum(axis=1, keepdims=True)
        return score(nearest / (self.gate * self.method.threshold))

    def _update(self, at, x, r, rate, floor_axis):
        self.weight[at] += rate
        self.count[at] += 1
        self.mean[at] = self.space.move(self.mean[at], x, np.maximum(rate, 1 / self.count[at]))
        rho, floor = np.maximum(rate, 1 / (self.count[at] + PRIOR_FRAMES)), self.method.floor * self.method.prior
        self.variance[at] += rho * ((r**2).mean(axis=1) + floor - self.variance[at])
        sample = r[:, :, None] * r[:, None, :]
        sample[:, floor_axis, floor_axis] += self.size * floor
        self.covariance[at] += rho[:, None, None] * (sample - self.covariance[at])

    def _replace(self, at, x, rate):
        self.weight[at], self.count[at], self.mean[at] = rate, 1, self.space.start(x)
        self.variance[at], self.covariance[at] = self.method.prior, self.method.prior * np.eye(self.size)

    def background(self):
        return self.space.value(self.mean[np.arange(len(self.mean)), self.weight.argmax(axis=1)])


def mixture(method, pictures, rates, floor_axes):
    """The scores (time, rows, columns), and the heaviest component's mean after each frame."""
    space = SPACES[method.name](method)
    observed = np.array([space.observe(picture)[:: method.stride, :: method.stride] for picture in pictures])
    flat = observed.reshape(len(observed), -1, *observed.shape[3:])
    model = Mixture(space, method, flat[0])
    steps = zip(flat, rates.tolist(), floor_axes, strict=True)
    scores, backgrounds = zip(*((model.step(*step), model.background()) for step in steps), strict=True)
    return np.reshape(scores, observed.shape[:3]), np.reshape(backgrounds, observed.shape)


def kernel_density(method, pictures, damaged=()):
    """The scores of the undamaged frames. Gradients are rounded to whole levels."""
    values = np.array([features(picture)[:: method.stride, :: method.stride] for picture in pictures])
    values = np.minimum(np.floor(values + 0.5), [127, 127, 255, 255, 255])[..., 0 if method.gradients else 2 :]
    good, scores = [t for t in range(len(values)) if t not in damaged], []
    for t in good:
        samples = values[[past for past in good if t - method.window <= past < t]]
        changes = np.abs(np.diff(samples, axis=0))
        median = np.quantile(changes, 0.5, axis=0, method="lower") if len(changes) else 0
        kernel = norm(scale=np.clip(median, method.least_change, 63) / (0.68 * np.sqrt(2)))  # as in the paper
        kernels = (kernel.pdf(values[t] - samples) / kernel.pdf(0)).prod(axis=-1)
        density = np.maximum(kernels.mean(axis=0), 1e-300) if len(samples) else np.full(values.shape[1:3], np.inf)
        scores.append(score(method.threshold / density))
    return np.array(scores)
