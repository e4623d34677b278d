"""Kernel density estimation on each pixel's last values (after Elgammal et al. 2000).

Features are whole numbers in bytes: the colours, and the gradients rounded and moved up by 128.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorbg_core.footage import Bytes
from tensorbg_core.image.feature_kernels import Floats, Grid, observe
from tensorbg_core.simd.compiler import Static, inner, kernel, unrolled
from tensorbg_core.simd.functions import exp, log_score
from tensorbg_core.simd.lanes import Lanes, Memory, Operand, difference, dot, maximum, minimum, where

BLOCK = 64
MEDIAN_BITS = 6  # the median change is found up to 63 levels; a kernel that wide accepts nearly everything
SIGMA_PER_MEDIAN = 1 / (0.68 * 2**0.5)  # for the difference of two Gaussian samples


@dataclass(frozen=True)
class Channels(Static):
    count: int


class SampleRing(NamedTuple):
    """For each frame of a batch: its slot in the ring of samples, and how many slots before it to use."""

    slots: NDArray[np.int64]
    counts: NDArray[np.int64]
    least_change: Operand
    threshold: Operand


@unrolled(BLOCK)
def _remember(channels: Channels, grid: Grid, picture: Memory, row: Lanes, column: Lanes, out: Memory) -> None:
    v = observe(picture, row, column, grid.stride, channels.count)
    out.write(minimum(x + 128.5, 255).astype(np.int32) for x in v[:-3])
    out.after(channels.count - 3).write(x.astype(np.int32) for x in v[-3:])


@unrolled(BLOCK)
def _fill(channels: Channels, planes: Memory, value: Lanes) -> None:
    planes.write([value] * channels.count)


@unrolled(BLOCK)
def _count_smaller(channels: Channels, a: Memory, b: Memory, medians: Memory, bit: Lanes, tally: Memory) -> None:
    for c in range(channels.count):
        tally[c] = where(difference(a[c], b[c]) < (medians[c] | bit), tally[c] + 1, tally[c])


@unrolled(BLOCK)
def _keep_bit(channels: Channels, medians: Memory, bit: Lanes, tally: Memory, rank: Lanes) -> None:
    for c in range(channels.count):
        medians[c] = where(tally[c] <= rank, medians[c] | bit, medians[c])


@unrolled(BLOCK)
def _prepare(channels: Channels, past: SampleRing, x: Memory, medians: Memory, work: Memory) -> None:
    """Set up `work`: a sum of kernels that starts at 0, then each channel's value and the inverse of its width."""
    work[0] = work[0].like(0)
    for c in range(channels.count):
        width = maximum(medians[c].astype(np.float32), past.least_change) * (SIGMA_PER_MEDIAN * 2**0.5)
        work[1 + 2 * c], work[2 + 2 * c] = x[c], 1 / width


@unrolled(BLOCK)
def _add_kernel(channels: Channels, sample: Memory, work: Memory) -> None:
    z = [(work[1 + 2 * c] - sample[c]) * work[2 + 2 * c] for c in range(channels.count)]
    work[0] += exp(-minimum(dot(z, z), 60))


@unrolled(BLOCK)
def _score(past: SampleRing, count: Lanes, work: Memory, scores: Memory, column: Lanes) -> None:
    """With no samples the ratio is 0/0, which gives the least score."""
    scores.at(column).store(log_score(work[0].like(count) * past.threshold / work[0]))


@inner
def _medians(channels: Channels, ring: Bytes, slot: int, count: int, medians: Bytes, tally: Bytes) -> None:
    """The lower median of the changes between successive samples, one bit at a time."""
    _fill(channels, medians, 0)
    if count < 2:
        return
    for power in range(MEDIAN_BITS):
        bit = 1 << (MEDIAN_BITS - 1 - power)
        _fill(channels, tally, 0)
        for back in range(1, count):
            _count_smaller(channels, ring[slot - back], ring[slot - back - 1], medians, bit, tally)
        _keep_bit(channels, medians, bit, tally, (count - 2) // 2)


@kernel
def estimate(
    channels: Channels,
    grid: Grid,
    past: SampleRing,
    pictures: Bytes,
    rings: Bytes,
    small: Bytes,
    work: Floats,
    scores: NDArray[np.int16],
) -> None:
    """Add pictures to `rings` (rows, blocks, slots, channels, BLOCK), and fill `scores` (rows, time, columns).

    Negative slots wrap round, as in Python.
    """
    for row in range(rings.shape[0]):
        for block in range(rings.shape[1]):
            ring = rings[row, block]
            for t in range(len(pictures)):
                slot, count = past.slots[t], past.counts[t]
                _remember(channels, grid, pictures[t], row, block * BLOCK, ring[slot])
                _medians(channels, ring, slot, count, small[0], small[1])
                _prepare(channels, past, ring[slot], small[0], work)
                for back in range(1, count + 1):
                    _add_kernel(channels, ring[slot - back], work)
                _score(past, count, work, scores[row, t], block * BLOCK)
