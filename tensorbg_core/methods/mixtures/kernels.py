"""An online mixture of Gaussians with full covariance for each pixel (Caseiro et al. 2010, section 5).

A component holds the inverse P of its covariance and updates it by Sherman-Morrison, so nothing is factorised. A block
of pixels goes through a whole batch of frames while its state sits in the L1 cache.
"""

from collections.abc import Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.image.feature_kernels import STRIP, Floats, GaussianWindow, Grid, Workspace, observe, tensor_row
from tensorbg_core.methods.mixtures.spaces import Chart, FlatSpace
from tensorbg_core.simd import matrices
from tensorbg_core.simd.compiler import LANES, inner, kernel, unrolled
from tensorbg_core.simd.functions import log_score
from tensorbg_core.simd.lanes import Lanes, Memory, Operand, dot, maximum, minimum, total, where

COMPONENTS = 3
PRIOR_FRAMES = 30  # a new component's covariance counts as this many observations
LEAST_WEIGHT = 1e-9  # below this a component is dropped, long before its weight becomes a slow subnormal number
NEGLIGIBLE = 1e-9  # in units of the prior. Smaller entries, which arise on a constant pixel, are set to zero
SURELY = 0.999  # a margin far above rounding, within which the shortcut for usual blocks is not taken
FLUSH_EVERY = 64  # frames; too few for anything to decay from NEGLIGIBLE to subnormal

WEIGHT, COUNT, VARIANCE, MEAN = range(4)  # planes of a component; the precision follows the mean
DISTANCE, MATCHED, STARTED, RESIDUAL = range(4)  # planes of a component's scratch


class MixtureRules(NamedTuple):
    """The settings of a mixture, in the form that the kernels use."""

    gate: Operand  # squared distance within which an observation matches a component
    threshold: Operand  # squared distance at which the score is zero
    background: Operand  # the share of the weight that counts as background
    floor: Operand  # least variance, as a fraction of the prior
    chart: Chart


class LearningRates(NamedTuple):
    """How a mixture learns from each frame of a batch. It is the same for all pixels."""

    rates: Floats
    axes: NDArray[np.int64]  # the axis that gets the variance floor
    flushes: NDArray[np.bool_]  # whether negligible entries are set to zero


def component_planes(space: FlatSpace) -> int:
    return MEAN + space.mean_planes + len(matrices.triangle(space.dimensions))


def _precision(space: FlatSpace, component: Memory) -> Memory:
    return component.after(MEAN + space.mean_planes)


@unrolled()
def _embed(space: FlatSpace, rules: MixtureRules, x: Memory) -> None:
    x.write(space.embed(x.read(space.dimensions), rules.chart))


@unrolled()
def _is_alive(space: FlatSpace, component: Memory) -> Lanes:
    return component[WEIGHT] > 0


@unrolled()
def _measure(space: FlatSpace, rules: MixtureRules, component: Memory, x: Memory, scratch: Memory) -> None:
    """The residual r, and the squared Mahalanobis distance rᵀPr."""
    size = space.dimensions
    r = space.residual(component.after(MEAN).read(space.mean_planes), x.read(size), rules.chart)
    scratch.after(RESIDUAL).write(r)
    p = matrices.rows(_precision(space, component).read(len(matrices.triangle(size))))
    halves = [dot([r[i] * 0.5, *r[i + 1 :]], p[i][i:]) for i in range(size)]
    scratch[DISTANCE] = 2 * (dot(r[::2], halves[::2]) + dot(r[1::2], halves[1::2]))


def _first(wanted: Sequence[Lanes], ahead: Sequence[Sequence[Lanes]]) -> list[Lanes]:
    """Tell, for each component, whether it is the highest ranked of those that are wanted."""
    return [
        reduce(and_, [~(wanted[j] & ahead[j][k]) for j in range(len(wanted)) if j != k], wanted[k])
        for k in range(len(wanted))
    ]


def _order(keys: Sequence[Lanes]) -> list[list[Lanes]]:
    """`[j][k]` tells whether component j is ahead of k: its key is larger, or equal and it comes first."""
    return [[a >= b if j < k else a > b for k, b in enumerate(keys)] for j, a in enumerate(keys)]


def _components(space: FlatSpace, state: Memory, scratch: Memory) -> tuple[list[Memory], list[Memory]]:
    components = [state.after(k * component_planes(space)) for k in range(COMPONENTS)]
    return components, [scratch.after(k * (RESIDUAL + space.dimensions)) for k in range(COMPONENTS)]


def _ranks(components: Sequence[Memory]) -> list[list[Lanes]]:
    """Stauffer and Grimson's order, by weight / σ."""
    return _order([where(c[WEIGHT] > 0, c[WEIGHT] * c[WEIGHT] / c[VARIANCE], 0) for c in components])


def _reweigh(components: Sequence[Memory], rate: Lanes, matched: Sequence[Lanes], started: Sequence[Lanes]) -> None:
    weights = [where(c[WEIGHT] > LEAST_WEIGHT, c[WEIGHT] * (1 - rate), 0) for c in components]
    weights = [where(s, rate, where(m, w + rate, w)) for w, m, s in zip(weights, matched, started, strict=True)]
    share = 1 / total(weights)
    for component, weight in zip(components, weights, strict=True):
        component[WEIGHT] = weight * share


@unrolled()
def _is_unusual(space: FlatSpace, rules: MixtureRules, state: Memory, scratch: Memory) -> Lanes:
    """Find the lanes that may need all components. In the others, the first is the whole background and it matches."""
    (first, *others), (result, *_) = _components(space, state, scratch)
    lead, spread, distance = first[WEIGHT] * first[WEIGHT] * SURELY, first[VARIANCE], result[DISTANCE]
    margins = [lead * other[VARIANCE] - other[WEIGHT] * other[WEIGHT] * spread for other in others]
    margins += [first[WEIGHT] - rules.background, rules.gate * SURELY - distance, distance]  # The last passes NaN on.
    return ~(reduce(minimum, margins) >= 0)


@unrolled()
def _decide_usual(
    space: FlatSpace, rules: MixtureRules, rate: Lanes, state: Memory, scratch: Memory, scores: Memory, x: Lanes
) -> None:
    """Do the work of `_decide` for a block with no unusual lane, where only the first component matters."""
    components, results = _components(space, state, scratch)
    yes = rate.like(1) > 0
    scores.at(x).store(log_score(results[0][DISTANCE] / rules.threshold))
    _reweigh(components, rate, [yes] + [~yes] * (COMPONENTS - 1), [~yes] * COMPONENTS)
    results[0][MATCHED] = yes


@unrolled()
def _decide(
    space: FlatSpace, rules: MixtureRules, rate: Lanes, state: Memory, scratch: Memory, scores: Memory, x: Lanes
) -> None:
    """Score the observation, choose the component that it updates or replaces, and update the weights."""
    components, results = _components(space, state, scratch)
    weights = [component[WEIGHT] for component in components]
    distances = [result[DISTANCE] for result in results]
    alive = [(w > 0) & (d >= 0) for w, d in zip(weights, distances, strict=True)]  # false for NaN too
    ahead = _ranks(components)

    nearest = rate.like(np.inf)
    for k in range(COMPONENTS):
        before = total(where(ahead[j][k], weights[j], 0) for j in range(COMPONENTS) if j != k)
        nearest = where(alive[k] & (before < rules.background), minimum(distances[k], nearest), nearest)
    # With no model yet, nothing is foreground.
    scores.at(x).store(log_score(where(total(weights) > 0, nearest / rules.threshold, 0)))

    matched = _first([a & (d < rules.gate) for a, d in zip(alive, distances, strict=True)], ahead)
    unmatched = reduce(and_, [~m for m in matched])
    started = _first([unmatched] * COMPONENTS, _order([-w for w in weights]))
    _reweigh(components, rate, matched, started)
    for k in range(COMPONENTS):
        results[k][MATCHED], results[k][STARTED] = matched[k], started[k]


@unrolled()
def _is_set(space: FlatSpace, flags: Memory) -> Lanes:
    return flags[0] > 0


@unrolled()
def _absorb(
    space: FlatSpace, rules: MixtureRules, rate: Lanes, component: Memory, scratch: Memory, rates: Memory
) -> None:
    """Move the matched means, and leave the covariance's rate ρ and u = Pr for `_reshape`."""
    size, matched = space.dimensions, scratch[MATCHED] > 0
    r = [where(matched, value, 0) for value in scratch.after(RESIDUAL).read(size)]
    count = where(matched, component[COUNT] + 1, component[COUNT])
    mean = component.after(MEAN)
    mean.write(space.move(mean.read(space.mean_planes), r, maximum(1 / count, rate), rules.chart))
    rho = where(matched, maximum(1 / (count + PRIOR_FRAMES), rate), 0)
    component[COUNT] = count
    component[VARIANCE] += rho * (dot(r, r) * (1 / size) + rules.floor - component[VARIANCE])

    u: dict[int, Lanes] = {}
    for plane, (i, j) in enumerate(matrices.triangle(size)):
        entry = _precision(space, component)[plane]
        for a, b in sorted({(i, j), (j, i)}):
            u[a] = u[a] + entry * r[b] if a in u else entry * r[b]
    rates.write([rho, where(matched, scratch[DISTANCE], 0), *(u[i] for i in range(size))])


@unrolled()
def _reshape(space: FlatSpace, rules: MixtureRules, axis: Lanes, component: Memory, rates: Memory) -> None:
    """Σ ← (1 − ρ)Σ + ρ r rᵀ + ρ·n·floor·e eᵀ, on the inverse. Over time the axes e add up to the floor on all n."""
    size, precision = space.dimensions, _precision(space, component)
    rho, distance, *u = rates.read(2 + size)
    growth = 1 / (1 - rho)
    first = growth * rho / (1 - rho + rho * distance)

    def plane(row: Lanes, column: Lanes) -> Lanes:
        low, high = minimum(row, column), maximum(row, column)
        return precision.at((low * (2 * size - 1 - low) >> 1) + high)[0]

    along = rates.after(2).at(axis)[0] * first
    v = [plane(axis, axis.like(i)) * growth - u[i] * along for i in range(size)]
    extra = rho * (rules.floor * size)
    second = extra / (1 + extra * (plane(axis, axis) * growth - rates.after(2).at(axis)[0] * along))
    for index, (i, j) in enumerate(matrices.triangle(size)):
        precision[index] = precision[index] * growth - u[i] * first * u[j] - v[i] * second * v[j]


@unrolled()
def _start(space: FlatSpace, component: Memory, x: Memory, scratch: Memory) -> None:
    started, one = scratch[STARTED] > 0, x[0].like(1)
    identity = [one.like(i == j) for i, j in matrices.triangle(space.dimensions)]
    for plane, value in enumerate([one, one, *space.start(x.read(space.dimensions)), *identity], COUNT):
        component[plane] = where(started, value, component[plane])


@unrolled()
def _flush(space: FlatSpace, plane: Memory) -> None:
    plane[0] = where(abs(plane[0]) > NEGLIGIBLE, plane[0], 0)


@inner
def _learn(
    space: FlatSpace,
    rules: MixtureRules,
    schedule: LearningRates,
    state: Floats,
    x: Floats,
    scratch: Floats,
    scores: NDArray[np.int16],
    at: int,
) -> None:
    """Take one block through a batch: `x` is (time, dimensions, lanes) and `scores` is (time, columns)."""
    for t in range(len(schedule.rates)):
        _embed(space, rules, x[t])
    for t in range(len(schedule.rates)):
        # The branches skip only work that would change no lane.
        rate, axis = schedule.rates[t], schedule.axes[t]
        _measure(space, rules, state[0], x[t], scratch[0])
        if _is_unusual(space, rules, state, scratch):
            for k in range(1, COMPONENTS):
                if _is_alive(space, state[k]):
                    _measure(space, rules, state[k], x[t], scratch[k])
            _decide(space, rules, rate, state, scratch, scores[t], at)
            for k in range(COMPONENTS):
                if _is_set(space, scratch[k, MATCHED]):
                    _absorb(space, rules, rate, state[k], scratch[k], scratch[COMPONENTS])
                    _reshape(space, rules, axis, state[k], scratch[COMPONENTS])
                if _is_set(space, scratch[k, STARTED]):
                    _start(space, state[k], x[t], scratch[k])
        else:
            _decide_usual(space, rules, rate, state, scratch, scores[t], at)
            _absorb(space, rules, rate, state[0], scratch[0], scratch[COMPONENTS])
            _reshape(space, rules, axis, state[0], scratch[COMPONENTS])
        if schedule.flushes[t]:
            for k in range(COMPONENTS):
                for plane in range(MEAN, state.shape[1]):
                    _flush(space, state[k, plane])


@kernel
def learn_tensors(
    space: FlatSpace,
    rules: MixtureRules,
    schedule: LearningRates,
    grid: Grid,
    window: GaussianWindow,
    pictures: NDArray[np.uint8],
    work: Workspace,
    state: Floats,
    scratch: Floats,
    scores: NDArray[np.int16],
) -> None:
    """Model the structure tensors of a batch of pictures.

    `state` is (strips, rows, blocks, components, planes, lanes), and `scores` is (rows, time, columns).
    """
    for strip in range(state.shape[0]):
        for row in range(state.shape[1]):
            tensor_row(grid, window, pictures, strip, row, work)
            for block in range(state.shape[2]):
                at = strip * STRIP + block * LANES
                _learn(space, rules, schedule, state[strip, row, block], work.tensors[block], scratch, scores[row], at)


@unrolled()
def _observe(space: FlatSpace, grid: Grid, picture: Memory, row: Lanes, column: Lanes, out: Memory) -> None:
    out.write(observe(picture, row, column, grid.stride, space.dimensions))


@kernel
def learn_colours(
    space: FlatSpace,
    rules: MixtureRules,
    schedule: LearningRates,
    grid: Grid,
    pictures: NDArray[np.uint8],
    x: Floats,
    state: Floats,
    scratch: Floats,
    scores: NDArray[np.int16],
) -> None:
    """Do as `learn_tensors` does for the features [R, G, B], or [Ix, Iy, R, G, B] if the space has five dimensions."""
    for row in range(state.shape[1]):
        for strip in range(state.shape[0]):
            for block in range(state.shape[2]):
                at = strip * STRIP + block * state.shape[5]
                for t in range(len(pictures)):
                    _observe(space, grid, pictures[t], row, at, x[t])
                _learn(space, rules, schedule, state[strip, row, block], x, scratch, scores[row], at)
