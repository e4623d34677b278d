"""python -m benchmarks DATA [PART...]"""

import argparse
import importlib
import os
import platform
from pathlib import Path

from benchmarks import footage, tables

FOLDERS = {
    "timing": ("kernels", "geometry", "speed", "wide", "papers", "cores", "scan", "commands"),
    "scale": (
        "memory",
        "archives",
        "dating",
        "clusters",
        "dispatch",
        "endurance",
        "queries",
        "counts",
        "sizes",
        "view",
    ),
    "accuracy": (
        "accuracy",
        "ingredients",
        "copies",
        "robustness",
        "tracks",
        "cards",
        "parked",
        "changes",
        "labels",
        "reel",
    ),
}
PARTS = {part: f"benchmarks.{folder}.{part}" for folder, parts in FOLDERS.items() for part in parts}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Print the figures as Markdown tables.")
    parser.add_argument("data", type=Path, help="a folder with labelled/ and videos/; see docs/benchmarks.md")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"among {', '.join(PARTS)}; by default all")
    parser.add_argument("--work", type=Path, default=footage.WORK, help="where generated videos are kept")
    rows = "in speed, wide, papers, cores and scan, measure only the rows whose names contain one of these"
    parser.add_argument("--rows", nargs="+", default=[], metavar="TEXT", help=rows)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()}: use {', '.join(PARTS)}")
    if not (arguments.data / "labelled").is_dir():
        parser.error(f"{arguments.data} has no folder called labelled")
    footage.WORK, tables.ROWS = arguments.work, arguments.rows
    footage.WORK.mkdir(parents=True, exist_ok=True)
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for part in arguments.parts or PARTS:
        print(f"\n## {part}")
        importlib.import_module(PARTS[part]).report(arguments.data)


if __name__ == "__main__":
    main()
