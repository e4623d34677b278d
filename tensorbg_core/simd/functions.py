"""Elementary functions of float32 lanes, written in arithmetic so that they vectorise and agree everywhere."""

import math

import numpy as np

from tensorbg_core.simd.lanes import Lanes, clip

SCORE_SCALE, SCORE_LIMIT = 32, 64


def log(x: Lanes) -> Lanes:
    """The natural logarithm of positive float32 lanes, to 1e-6: split off the exponent, then the series of atanh."""
    root_half = int(np.float32(0.5**0.5).view(np.int32))
    bits = x.view(np.int32) - root_half
    mantissa = ((bits & 0x7FFFFF) + root_half).view(np.float32)  # between √½ and √2
    s = (mantissa - 1) / (mantissa + 1)
    z = s * s
    return (bits >> 23).astype(np.float32) * np.log(2) + s * (2 + z * (2 / 3 + z * (2 / 5 + z * (2 / 7))))


def exp(x: Lanes) -> Lanes:
    """e to the x, for |x| under 80, to 1e-4 of the result: a power of two, times a short series."""
    power = (x * (1 / math.log(2))).call("rint")
    r = x - power * math.log(2)
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24))))
    return (series.view(np.int32) + (power.astype(np.int32) << 23)).view(np.float32)


def log_score(ratio: Lanes) -> Lanes:
    """Score evidence that is `ratio` times the threshold as 32·ln(ratio), within ±64. NaN gives −64."""
    return clip(SCORE_SCALE * log(clip(ratio, 0.01, 100)), -SCORE_LIMIT, SCORE_LIMIT)
