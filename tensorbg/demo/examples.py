"""The drawn footage that the manual's walk-throughs use."""

import os
from pathlib import Path

from tensorbg.demo.meadow import record_card
from tensorbg.demo.riverside import record_road
from tensorbg.demo.yard import record_yard
from tensorbg.render.outputs import checked_folder, read_mark
from tensorbg_core.errors import TensorbgError

EXAMPLES = {"road": record_road, "card": record_card, "yard": record_yard}


def draw_example(name: str, output: Path) -> str:
    """Write the footage of an example into a folder that holds no one else's files. Return what to tell the user."""
    folder = checked_folder(output)
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, entry) for entry in folders + files):
            if path.is_symlink() or not (path.is_dir() or path.name.startswith(".") or read_mark(path)):
                raise TensorbgError(f"{path} exists and the demo did not write it; give another folder with -o")
    return f"Drew {EXAMPLES[name](folder)}, in {folder}"
