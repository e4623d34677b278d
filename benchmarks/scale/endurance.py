"""An hour of footage against six minutes: neither memory nor the rate should notice."""

from pathlib import Path

from benchmarks import footage
from benchmarks.scale.memory import measured
from benchmarks.tables import header, row


def report(data: Path) -> None:
    header("720p", "Peak, GiB", "Frames a second", "Peak against the first", "Rate against the first")
    first = None
    for minutes in 6, 60:
        count = minutes * 60 * footage.RATE
        peak, _, elapsed = measured(footage.busy(data, count, (1280, 720)), "")
        first, rate = first or (peak, count / elapsed), count / elapsed
        ratios = f"**{peak / first[0]:.2f}**", f"**{rate / first[1]:.2f}**"
        row(f"{minutes} minutes", f"{peak / 2**30:.2f}", f"{rate:.1f}", *ratios)
