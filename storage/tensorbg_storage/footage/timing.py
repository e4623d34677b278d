"""Turning the timestamps that recorders write into times that rise strictly from 0."""

import math
from fractions import Fraction

import numpy as np

from tensorbg_core.errors import TensorbgError
from tensorbg_storage.footage.packed import Integers

SECOND = 10**9
DEFAULT_RATE = 25.0
FASTEST_RATE = 500  # A higher rate comes from faulty timestamps, not from a camera.


def check_rate(name: str, rate: float) -> None:
    # Within these limits, nanoseconds tell frames apart and int64 holds the time of any plausible number of them.
    if not (math.isfinite(rate) and 1e-5 <= rate <= 1e6):
        raise TensorbgError(f"{name} is {rate:g}; give a number of frames a second from 0.00001 to 1000000")


def steady_times(count: int, rate: float) -> Integers:
    return np.rint(np.arange(count) * (SECOND / rate)).astype(np.int64)


def nanoseconds(stamps: Integers, unit: Fraction) -> Integers:
    """Convert timestamps that count in `unit` seconds to nanoseconds since the first."""
    scale = unit * SECOND
    # Whole and fractional parts are scaled separately, as the plain product could overflow.
    whole, rest = np.divmod(stamps - stamps[0], scale.denominator)
    return whole * scale.numerator + np.rint(rest * float(scale)).astype(np.int64)


def usual_rate(times: Integers, declared: float | None) -> float:
    """Estimate frames a second from times in nanoseconds, ignoring gaps.

    Timestamps are rounded, so the rate `declared` by the header is preferred if it agrees within 1%.
    """
    changes = np.flatnonzero(np.diff(times, prepend=times[0] - 1))
    steps = np.diff(times[changes]) / np.diff(changes)  # frames that share a time share the step to the next
    steps = np.sort(steps[steps > 0])
    if not len(steps):
        return declared or DEFAULT_RATE
    median = steps[len(steps) // 2]
    rate = float(SECOND / steps[abs(steps - median) <= median / 2].mean())
    return declared if declared and abs(rate / declared - 1) < 0.01 else rate


def unsquashed(times: Integers, tick: float, declared: float | None) -> tuple[Integers, list[str]]:
    """Spread out runs of frames that are stamped one `tick` (in nanoseconds) apart. Returns the times and notes.

    Muxers write such stamps after a camera's clock has stepped back, and for frames that arrived all at once.
    """
    steps = np.diff(times)
    least = steps[steps > 0].min(initial=SECOND)
    if least <= SECOND / 1000 and np.count_nonzero(steps > 20 * least) >= 3 and np.count_nonzero(steps == least) >= 3:
        tick = max(tick, float(least))  # The frames were copied from a container with a coarser tick.
    is_tiny = (steps > 0) & (steps <= tick + 1)
    edges = np.flatnonzero(np.diff(is_tiny, prepend=False, append=False)).reshape(-1, 2)
    runs = edges[edges[:, 1] - edges[:, 0] >= 3]
    is_plausible = declared is not None and declared <= FASTEST_RATE
    if tick > SECOND / 1000 or not len(runs) or (is_tiny.all() and tick > SECOND / 10_000 and not is_plausible):
        return times, []
    sound = steps[(np.convolve(is_tiny, [1, 1, 1], "same") == 0) & (steps > 0)]
    if len(sound) >= 3:
        step = int(np.median(sound))
    elif len(runs) > 2:  # All frames came in bursts, which keep to the clock on the whole.
        step = int((times[runs[-1, 0]] - times[runs[0, 0]]) // (runs[-1, 0] - runs[0, 0]))
    else:
        step = round(SECOND / (declared if declared and is_plausible else DEFAULT_RATE))
    for first, stop in runs.tolist():
        owed = (stop - first) * step - int(steps[first:stop].sum())
        steps[first:stop] = step
        for beside in (n for n in (stop, first - 1) if 0 <= n < len(steps)):  # A pause beside the run was its time.
            taken = min(owed, max(int(steps[beside]) - step, 0))
            steps[beside], owed = steps[beside] - taken, owed - taken
    note = (
        f"{np.diff(runs).sum()} frames are stamped one tick apart, from frame {runs[0, 0] + 1}, and were spaced evenly"
    )
    return np.append(0, steps.cumsum()), [note]


def made_rising(times: Integers, rate: float) -> tuple[Integers, list[str]]:
    """Return strictly rising times in nanoseconds, and notes for the user on what was irregular.

    Where the clock starts again, time carries on at `rate`. Frames that share a time are spread out evenly.
    """
    step = round(SECOND / rate)
    steps = np.diff(times, prepend=times[0])
    restarts = np.flatnonzero(steps < -2 * step)  # a smaller step back is jitter
    # At a steady rate any double step is a lost frame. At a variable rate only a long pause is worth a mention.
    steady = np.mean(abs(steps[1:] - step) < step / 4) > 0.9 if len(steps) > 1 else True
    gaps = np.flatnonzero(steps > (1.75 * step if steady else max(SECOND, 10 * step)))
    for restart in restarts:  # A step back that undoes a leap shortly before it shows that both were wrong.
        undone = gaps[(gaps < restart) & (abs(steps[gaps] + steps[restart]) < SECOND + 2 * step)][-1:]
        if len(undone) and steps[undone[0]] > 10 * SECOND:
            steps[undone], gaps = step, np.setdiff1d(gaps, undone)
    steps[restarts] = step
    times = steps.cumsum()
    sound = np.flatnonzero(np.diff(np.maximum.accumulate(times), prepend=-1) > 0)
    notes = []
    if len(restarts):
        notes.append(f"timestamps start again at {frames_text(restarts)}; time carries on from the frame before")
    if len(gaps):
        notes.append(
            f"frames are missing for {(steps[gaps] - step).sum() / SECOND:.2f} s in all, before {frames_text(gaps)}"
        )
    if len(sound) < len(times):
        notes.append(f"{len(times) - len(sound)} frames have no time of their own and were spaced evenly")
        every = np.arange(len(times))
        times = np.interp(every, sound, times[sound]).astype(np.int64) + step * np.maximum(every - sound[-1], 0)
        times = np.maximum.accumulate(times - every) + every
    return times, notes


def frames_text(numbers: Integers) -> str:
    return f"frame {numbers[0]}" + (f" and {len(numbers) - 1} more" if len(numbers) > 1 else "")
