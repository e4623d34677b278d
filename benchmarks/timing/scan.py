"""From a video to a list of events in one command, against DVR-Scan."""

import re
import shutil
from pathlib import Path
from statistics import median

from benchmarks.tables import header, is_wanted, row
from benchmarks.timing.inputs import ROOM, motorway
from benchmarks.timing.speed import TENSORBG, timed


def _compare(name: str, video: Path, dvr_scan: str, repeats: int) -> None:
    """The two take turns, and the median of each counts."""
    ours, theirs = [], []
    for _ in range(repeats):
        elapsed, listed = timed(*TENSORBG, "events", video, "--format", "csv")
        ours.append(elapsed)
        elapsed, told = timed(dvr_scan, "-i", video, "--scan-only", "--downscale-factor", 1)
        theirs.append(elapsed)
    cells = f"{median(ours):.1f}", listed.count("\n") - 1, f"{median(theirs):.1f}", len(re.findall(r"Event\s+\d", told))
    row(name, *cells, f"**{median(theirs) / median(ours):.2f}**")


def report(data: Path) -> None:
    if not (dvr_scan := shutil.which("dvr-scan")):
        print("\ndvr-scan is not on the PATH; `uv tool install dvr-scan` installs it")
        return
    header("From video to a list of events", "Seconds", "Events", "DVR-Scan, seconds", "Its events", "Ratio")
    if is_wanted(name := "Two minutes of people indoors, 768x432"):
        _compare(name, data / ROOM, dvr_scan, repeats=3)  # The median leaves out a run that compiles.
    if is_wanted(name := "Four minutes of motorway, 1080p"):
        _compare(name, motorway(data), dvr_scan, repeats=1)
